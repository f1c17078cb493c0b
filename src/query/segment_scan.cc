// __ingot_scan: DuckDB's Parquet scan, over the segments that the catalog lists for a table. The catalog gives the
// columns, so binding opens no file, and the list is made when the scan starts, with all its filters known.
#include <duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp>
#include <duckdb/common/multi_file/multi_file_reader.hpp>
#include <duckdb/common/multi_file/multi_file_states.hpp>

#include "query/extensions.h"
#include "query/pruning.h"
#include "query/session.h"

namespace ingot {
namespace {

using duckdb::column_t;
using duckdb::make_uniq;
using duckdb::MultiFileList;
using duckdb::OpenFileInfo;
using duckdb::Value;

constexpr column_t kSegmentColumnId = duckdb::MultiFileReader::COLUMN_IDENTIFIER_FILE_INDEX + 100;

// The filters on a scan, by the index of the column among the stored ones, or kSegmentColumnId.
using Filters = std::vector<std::pair<column_t, const duckdb::TableFilter*>>;

bool MayHoldRows(const Segment& segment, const TableScan& scan, const Filters& filters) {
  return std::ranges::all_of(filters, [&](const auto& entry) {
    const auto& [column, filter] = entry;
    if (column == kSegmentColumnId) return MayPass(*filter, {segment.id, segment.id}, segment.rows);
    if (column >= scan.columns.size()) return true;
    const int32_t field = scan.columns[column].id;
    if (field == kIngestMsField) return MayPass(*filter, {segment.version, segment.version}, segment.rows);
    const auto bounds = segment.bounds.find(field);
    return bounds == segment.bounds.end() || MayPass(*filter, bounds->second, segment.rows);
  });
}

duckdb::vector<OpenFileInfo> ListSegments(Session& session, const TableScan& scan, const Filters& filters) {
  VersionRange versions = {0, scan.up_to_version};
  for (const auto& [column, filter] : filters) {
    if (column < scan.columns.size() && scan.columns[column].id == kIngestMsField) NarrowVersions(*filter, versions);
  }
  duckdb::vector<OpenFileInfo> files;
  std::vector<Segment> segments = LiveSegments(session.database(), scan.table_id, scan.state.generation, versions);
  std::erase_if(segments, [&](const Segment& segment) { return !MayHoldRows(segment, scan, filters); });
  for (const Segment& segment : segments) {
    OpenFileInfo& file = files.emplace_back(std::string(kStoreScheme) + segment.object_key);
    file.extended_info = duckdb::make_shared_ptr<duckdb::ExtendedOpenFileInfo>();
    file.extended_info->options = {{"ingest_ms", Value::BIGINT(segment.version)},
                                   {kSegmentColumn, Value::BIGINT(segment.id)}};
  }
  session.UpdateStats([&](ScanStats& stats) {
    stats.tables.insert(scan.table_id);
    for (const Segment& segment : segments) {
      if (stats.segments.insert(segment.id).second) stats.rows_in_segments_read += segment.rows;
    }
  });
  return files;
}

// All of a table's segments, listed only if a scan without filters asks.
class SegmentList final : public MultiFileList {
 public:
  SegmentList(Session& session, const TableScan& scan) : session_(session), scan_(scan) {}

  const TableScan& scan() const { return scan_; }

  duckdb::unique_ptr<MultiFileList> DynamicFilterPushdown(duckdb::ClientContext& /*context*/,
                                                          const duckdb::MultiFileOptions& /*options*/,
                                                          const duckdb::vector<std::string>& /*names*/,
                                                          const duckdb::vector<duckdb::LogicalType>& /*types*/,
                                                          const duckdb::vector<column_t>& column_ids,
                                                          duckdb::TableFilterSet& filter_set) const override {
    Filters filters;
    for (const auto& [index, filter] : filter_set.filters) filters.emplace_back(column_ids[index], filter.get());
    return make_uniq<duckdb::SimpleMultiFileList>(ListSegments(session_, scan_, filters));
  }

  duckdb::vector<OpenFileInfo> GetAllFiles() const override { return All(); }
  idx_t GetTotalFileCount() const override { return All().size(); }
  duckdb::FileExpandResult GetExpandResult() const override { return duckdb::FileExpandResult::MULTIPLE_FILES; }
  duckdb::vector<OpenFileInfo> GetDisplayFileList(duckdb::optional_idx /*max*/) const override { return {}; }
  duckdb::unique_ptr<MultiFileList> Copy() const override { return make_uniq<SegmentList>(session_, scan_); }

  duckdb::unique_ptr<duckdb::NodeStatistics> GetCardinality(duckdb::ClientContext& /*context*/) const override {
    return make_uniq<duckdb::NodeStatistics>(scan_.state.rows);
  }

 protected:
  OpenFileInfo GetFile(idx_t index) const override { return index < All().size() ? All()[index] : OpenFileInfo(); }

 private:
  const duckdb::vector<OpenFileInfo>& All() const {
    std::call_once(listed_, [&] { all_ = ListSegments(session_, scan_, {}); });
    return all_;
  }

  Session& session_;
  const TableScan& scan_;
  mutable std::once_flag listed_;
  mutable duckdb::vector<OpenFileInfo> all_;
};

struct SegmentReader final : duckdb::MultiFileReader {
  // The one "path" is the number of the scan in its session.
  using MultiFileReader::CreateFileList;
  duckdb::shared_ptr<MultiFileList> CreateFileList(duckdb::ClientContext& context,
                                                   const duckdb::vector<std::string>& paths,
                                                   const duckdb::FileGlobInput& /*glob*/) override {
    Session& session = Session::Of(context);
    return duckdb::make_shared_ptr<SegmentList>(session, session.scan(std::stoul(paths.at(0))));
  }

  bool Bind(duckdb::MultiFileOptions& options, MultiFileList& files, duckdb::vector<duckdb::LogicalType>& types,
            duckdb::vector<std::string>& names, duckdb::MultiFileReaderBindData& /*bind_data*/) override {
    const TableScan& scan = files.Cast<SegmentList>().scan();
    types = scan.types;
    for (const Column& column : scan.columns) names.push_back(column.name);
    options.auto_detect_hive_partitioning = false;
    return true;
  }

  // Supplies what a file does not hold: its version, its id, and NULL for the columns added since.
  void FinalizeBind(duckdb::MultiFileReaderData& file, const duckdb::MultiFileOptions& /*options*/,
                    const duckdb::MultiFileReaderBindData& /*bind_data*/,
                    const duckdb::vector<duckdb::MultiFileColumnDefinition>& columns,
                    const duckdb::vector<duckdb::ColumnIndex>& wanted, duckdb::ClientContext& /*context*/,
                    duckdb::optional_ptr<duckdb::MultiFileReaderGlobalState> /*state*/) override {
    const auto& known = file.file_to_be_opened.extended_info->options;
    for (size_t index = 0; index < wanted.size(); ++index) {
      const column_t id = wanted[index].GetPrimaryIndex();
      const duckdb::MultiFileGlobalIndex place(index);
      if (id == kSegmentColumnId) file.constant_map.Add(place, known.at(kSegmentColumn));
      if (duckdb::IsVirtualColumn(id)) continue;
      const duckdb::MultiFileColumnDefinition& column = columns[id];
      if (std::ranges::contains(file.reader->GetColumns(), column.name, &duckdb::MultiFileColumnDefinition::name))
        continue;
      file.constant_map.Add(place, column.name == "ingest_ms" ? known.at(column.name) : Value(column.type));
    }
  }

  duckdb::unique_ptr<MultiFileReader> Copy() const override { return make_uniq<SegmentReader>(); }
};

duckdb::virtual_column_map_t VirtualColumns(duckdb::ClientContext& /*context*/,
                                            duckdb::optional_ptr<duckdb::FunctionData> bind_data) {
  return bind_data->Cast<duckdb::MultiFileBindData>().virtual_columns = {
             {duckdb::COLUMN_IDENTIFIER_EMPTY, {"", duckdb::LogicalType::BOOLEAN}},
             {kSegmentColumnId, {kSegmentColumn, duckdb::LogicalType::BIGINT}},
             {duckdb::MultiFileReader::COLUMN_IDENTIFIER_FILE_ROW_NUMBER,
              {kSegmentRowColumn, duckdb::LogicalType::BIGINT}}};
}

duckdb::InsertionOrderPreservingMap<std::string> Explain(duckdb::TableFunctionToStringInput& input) {
  const TableScan& scan = input.bind_data->Cast<duckdb::MultiFileBindData>().file_list->Cast<SegmentList>().scan();
  duckdb::InsertionOrderPreservingMap<std::string> lines;
  lines["Table"] = scan.table_name;
  return lines;
}

}  // namespace

void RegisterSegmentScan(duckdb::ExtensionLoader& loader) {
  duckdb::TableFunction scan = loader.GetTableFunction("parquet_scan").functions.GetFunctionByOffset(0);
  scan.name = kScanFunction;
  scan.get_multi_file_reader = [](const duckdb::TableFunction&) -> duckdb::unique_ptr<duckdb::MultiFileReader> {
    return make_uniq<SegmentReader>();
  };
  scan.get_virtual_columns = VirtualColumns;
  scan.to_string = Explain;
  // These would list every segment while planning. Without `serialize`, a copy of a plan binds the scan again.
  scan.serialize = nullptr;
  scan.deserialize = nullptr;
  scan.get_partition_stats = nullptr;
  // This finds rows again by a file's place in the list, which differs between scans with different filters.
  scan.late_materialization = false;
  scan.get_row_id_columns = nullptr;
  loader.RegisterFunction(std::move(scan));
}

}  // namespace ingot
