#pragma once

#include <deque>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/planner/table_filter.hpp>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/core/meter.h"
#include "engine/scan/path_column.h"
#include "engine/scan/scan_cache.h"
#include "engine/scan/scan_stats.h"
#include "engine/sql/duck.h"
#include "storage/catalog/catalog.h"
#include "storage/segment/encoder.h"
#include "storage/store/object_store.h"

namespace ingot {

// A fresh segment, or unpublished rows.
struct RowsInMemory {
  std::vector<Batch> batches;
  std::optional<int64_t> version;  // Nothing while they are unpublished.
  int64_t stored_bytes = 0;        // A run is charged for these, so that its cost does not depend on who ran it.
};

class KeySet;

struct TableScan {
  int64_t table_id;
  std::string table_name;
  TableState state;
  int64_t up_to_version;
  std::vector<Column> columns;
  duckdb::vector<duckdb::LogicalType> types;
  std::string time_column;
  int64_t lake_version = 0;
  std::optional<std::vector<Segment>> segments;      // If not all that were live.
  std::set<std::pair<int64_t, int>> skipped_groups;  // Each by its segment's id and its number.
  std::optional<RowsInMemory> in_memory;

  std::vector<PathColumn> paths;  // They are numbered on from the stored columns.

  // Of a bronze table.
  std::optional<duckdb::column_t> lines_column;
  bool is_shredded = false;
  std::optional<TimePath> time_path;

  // Of a keyed table.
  std::vector<duckdb::column_t> key_columns;
  bool only_current = false;           // Without deletions, and the rows that had been replaced by `up_to_version`.
  std::shared_ptr<const KeySet> keys;  // If not null, the rows with other keys are not needed.

  // Null unless it is one of `paths`.
  const PathColumn* PathAt(duckdb::column_t column) const {
    return column - columns.size() < paths.size() ? &paths[column - columns.size()] : nullptr;
  }

  duckdb::column_t PlaceOf(int32_t field) const {
    return std::ranges::find(columns, field, &Column::id) - columns.begin();
  }
};

// The filters on a scan, by the index of the column among the stored ones, or the id of a virtual one.
using ScanFilters = std::vector<std::pair<duckdb::column_t, duckdb::unique_ptr<duckdb::TableFilter>>>;

// What a statement's scans are for.
enum class ScanPurpose {
  kRows,
  kExplain,  // They only say which segments they would read.
  kSurvey,   // Likewise, but by the bounds alone, and they note those segments in the stats.
};

constexpr int64_t kLookedUpBytesMax = 64 << 20;

// The scans of one statement, and what they share. DuckDB's threads reach it through their connection.
class Scans final : public duckdb::ClientContextState {
 public:
  // All must outlive it. Unless it `prunes`, every segment is read, without bounds and index.
  Scans(Database& database, const ObjectStore& store, ScanCache& cache, bool prunes)
      : database(database), store(store), cache(cache), prunes(prunes) {}

  static constexpr auto kKey = "ingot_scans";
  static Scans& Of(duckdb::ClientContext& context) { return *context.registered_state->Get<Scans>(kKey); }

  // Returns SQL that can stand in FROM.
  std::string Add(TableScan scan);

  // LiveSegments, which the catalog is asked for once, and then the uncommitted ones. They last as long as this does.
  const std::vector<Segment>& SegmentsOf(Generation generation, int64_t lake_version, VersionRange versions);

  ScanStats stats();
  void UpdateStats(const std::function<void(ScanStats&)>& update);
  void Warn(std::string message);

  // DuckDB's threads work for any query, and are charged to the run whose task they have.
  void OnTaskStart(duckdb::ClientContext& context) override;
  void OnTaskStop(duckdb::ClientContext& context) override;

  Database& database;
  const ObjectStore& store;
  ScanCache& cache;
  const bool prunes;
  // A write looks the same keys up several times. This has what it has decoded for them.
  ScanCache looked_up{kLookedUpBytesMax};

  // These change only while no query runs.
  std::deque<TableScan> all;
  std::shared_ptr<const std::vector<UncommittedSegments>> uncommitted;  // May be null.
  ScanPurpose purpose = ScanPurpose::kRows;
  std::shared_ptr<Meter::Account> account;  // May be null.

 private:
  std::mutex mutex_;  // Guards the rest.
  ScanStats stats_;
  std::map<std::tuple<Generation, int64_t, VersionRange>, std::vector<Segment>> listed_;
};

constexpr auto kScanFunction = "__ingot_scan";
constexpr auto kMemoryScanFunction = "__ingot_memory";

void RegisterSegmentScan(duckdb::ExtensionLoader& loader);
void RegisterMemoryScan(duckdb::ExtensionLoader& loader);

}  // namespace ingot
