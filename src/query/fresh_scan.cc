// __ingot_fresh: what __ingot_scan would give, when that is the one segment which the process still has in memory.
#include "query/extensions.h"
#include "query/session.h"

namespace ingot {
namespace {

struct BoundScan final : duckdb::TableFunctionData {
  explicit BoundScan(const TableScan& scan) : scan(scan) {}

  duckdb::unique_ptr<FunctionData> Copy() const override { return duckdb::make_uniq<BoundScan>(scan); }

  const TableScan& scan;
};

struct Progress final : duckdb::GlobalTableFunctionState {
  duckdb::vector<duckdb::column_t> columns;
  size_t batch = 0;
  size_t row = 0;
};

duckdb::unique_ptr<duckdb::FunctionData> Bind(duckdb::ClientContext& context, duckdb::TableFunctionBindInput& input,
                                              duckdb::vector<duckdb::LogicalType>& types,
                                              duckdb::vector<std::string>& names) {
  const TableScan& scan = Session::Of(context).scan(input.inputs[0].GetValue<int64_t>());
  types = scan.types;
  for (const Column& column : scan.columns) names.push_back(column.name);
  return duckdb::make_uniq<BoundScan>(scan);
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> Start(duckdb::ClientContext& /*context*/,
                                                           duckdb::TableFunctionInitInput& input) {
  auto progress = duckdb::make_uniq<Progress>();
  progress->columns = input.column_ids;
  return progress;
}

// The text is not copied: the session keeps the segment for as long as any result of its queries is in use.
void Fill(duckdb::Vector& values, const FreshSegment::ColumnView& column, size_t first_row, size_t rows) {
  for (size_t index = 0; index < rows; ++index) {
    const size_t row = first_row + index;
    if (column.IsNull(row)) {
      duckdb::FlatVector::SetNull(values, index, true);
    } else if (column.text_offsets.empty()) {
      duckdb::FlatVector::GetData<int64_t>(values)[index] = column.integers[row];
    } else {
      const std::string_view text = column.TextAt(row);
      duckdb::FlatVector::GetData<duckdb::string_t>(values)[index] = {text.data(), static_cast<uint32_t>(text.size())};
    }
  }
}

void Scan(duckdb::ClientContext& /*context*/, duckdb::TableFunctionInput& input, duckdb::DataChunk& output) {
  const TableScan& scan = input.bind_data->Cast<BoundScan>().scan;
  auto& progress = input.global_state->Cast<Progress>();
  if (progress.batch == scan.fresh->segment->batch_count()) return;
  const size_t batch_rows = scan.fresh->segment->RowsIn(progress.batch);
  const size_t rows = std::min<size_t>(STANDARD_VECTOR_SIZE, batch_rows - progress.row);
  // The segment has all the stored columns but this one.
  const size_t version_column = std::ranges::find(scan.columns, kIngestMsField, &Column::id) - scan.columns.begin();
  for (const auto& [column, values] : std::views::zip(progress.columns, output.data)) {
    if (column == version_column) {
      values.Reference(duckdb::Value::BIGINT(scan.fresh->version));
    } else if (column < scan.columns.size()) {
      Fill(values, scan.fresh->segment->ColumnOf(progress.batch, column - (column > version_column ? 1 : 0)),
           progress.row, rows);
    }
  }
  output.SetCardinality(rows);
  progress.row = (progress.row + rows) % batch_rows;
  if (progress.row == 0) ++progress.batch;
}

}  // namespace

void RegisterFreshScan(duckdb::ExtensionLoader& loader) {
  duckdb::TableFunction function(kFreshScanFunction, {duckdb::LogicalType::BIGINT}, Scan, Bind, Start);
  function.projection_pushdown = true;
  loader.RegisterFunction(std::move(function));
}

}  // namespace ingot
