#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "engine/query/engine.h"
#include "engine/query/json_group.h"
#include "engine/query/row_failures.h"
#include "engine/query/streaming.h"
#include "engine/scan/scans.h"
#include "engine/sql/duck.h"
#include "engine/sql/plan_host.h"
#include "storage/catalog/system_tables.h"

namespace ingot {

// The fresh segment, if it is all that `table` has in `versions`.
std::optional<RowsInMemory> FindFreshRows(Engine& engine, const Snapshot& snapshot, const Table& table,
                                          VersionRange versions);

// Rows held between the queries of one statement. They spill to disk when memory is short.
struct RowSet {
  duckdb::vector<std::string> names;
  std::unique_ptr<duckdb::ColumnDataCollection> data;
};

class Gathering;

// One statement's view of the lake and its connection to DuckDB: it hosts the statement's plans and executes them, one
// at a time. DuckDB's errors come out as Error.
class Session final : public PlanHost {
 public:
  // Without `read_tail`, it sees published rows only.
  Session(Engine& engine, Snapshot snapshot, TailReader read_tail = nullptr);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override;

  const Snapshot& snapshot() const override { return snapshot_; }
  Database& database() override { return engine_.catalog().database(); }
  const Rights& rights() const override { return engine_.rights(); }
  const Seal& SealNamed(const std::string& name) override;
  std::string AddScan(const Table& table, int64_t up_to_version) override {
    return scans_->Add(ScanOf(table, up_to_version));
  }
  std::string AddSealedScan(const Seal& seal, const Table& table) override;
  std::optional<std::string> AddCurrentScan(const Table& table, int64_t up_to_version) override;
  std::optional<std::string> AddFreshScan(const Table& table, VersionRange versions) override;
  std::optional<std::string> AddTailScan(const Table& table) override;
  std::string AddSystemTable(const std::string& name) override;
  int64_t JsonGroupNamed(const std::string& name) override;
  int64_t AddJsonPath(int64_t group, const JsonPath& path) override;
  const duckdb::LogicalType& TypeNamed(const std::string& sql);
  bool IsAggregate(const std::string& function) override;
  std::optional<int64_t> ParseTimeMs(const std::string& text) override;
  std::optional<std::string> Scatter(duckdb::SelectNode& select, const Table& table,
                                     const Arguments& parameters) override;

  void AllowScatter() { may_scatter_ = true; }
  // Makes every later scan read just these.
  void ConfineTo(std::vector<Segment> segments) { only_segments_ = std::move(segments); }
  // As AddScan, for some segments alone.
  std::string AddScanOf(const Table& table, std::vector<Segment> segments);

  // Binds a planned query without running it.
  ResultHeader Describe(const duckdb::QueryNode& query);

  // Streams the result of a planned statement, in bounded memory.
  void Stream(duckdb::unique_ptr<duckdb::SQLStatement> statement, const HeaderVisitor& begin,
              const ChunkVisitor& visit);
  void Stream(QueryPtr query, const ChunkVisitor& visit);

  // See RunInOrderedSteps.
  void RunInSteps(QueryPtr query, const ChunkPreparer& prepare);

  // For a planned query whose one scan is a fresh one, and which is to run again after each MoveOn.
  duckdb::unique_ptr<duckdb::PreparedStatement> Prepare(QueryPtr query);
  void RunInSteps(duckdb::PreparedStatement& prepared, const ChunkPreparer& prepare);

  // Points that scan at other rows. `snapshot` must have the same definitions.
  void MoveOn(Snapshot snapshot, RowsInMemory rows);

  RowSet Materialize(QueryPtr query);
  RowSet MakeRowSet(const ResultHeader& header, const std::vector<std::vector<duckdb::Value>>& rows);

  // Returns SQL that can stand in FROM.
  std::string AddRows(RowSet rows);

  duckdb::ClientContext& context() { return *connection_.context; }
  Engine& engine() { return engine_; }
  Scans& scans() { return *scans_; }

  // For Ingot's functions inside DuckDB, on any thread.
  static Session& Of(duckdb::ClientContext& context);
  const RowSet& row_set(size_t index) const { return row_sets_.at(index); }
  const RowSet& last_row_set() const { return row_sets_.back(); }
  Gathering& gathering(size_t index) { return *gatherings_.at(index); }
  JsonGroup& json_group(size_t index) { return json_groups_.at(index); }

  RowFailures& failures() { return failures_; }
  std::vector<duckdb::unique_ptr<duckdb::Expression>>& guarded_expressions() { return guarded_expressions_; }
  // The destructor calls `finish`, which must not throw.
  void AtEnd(std::function<void()> finish);

 private:
  StartQuery Starter(duckdb::unique_ptr<duckdb::SQLStatement>& statement);
  void Execute(const std::function<void()>& execute);
  std::string WithArchive(const SystemTable& table, const std::string& recent_rows);
  const std::vector<Batch>& TailOf(const Table& table);
  TableScan ScanOf(const Table& table, int64_t up_to_version);

  Engine& engine_;
  Snapshot snapshot_;
  TailReader read_tail_;
  std::map<int64_t, std::vector<Batch>> tails_;  // By table id, so that all readings of a table agree.
  std::map<std::string, Seal> seals_;
  duckdb::Connection connection_;
  std::optional<Cancellation::Hook> interruption_;
  duckdb::shared_ptr<Scans> scans_;

  std::deque<RowSet> row_sets_;
  std::deque<JsonGroup> json_groups_;
  std::map<std::string, int64_t> json_group_indexes_;
  std::vector<duckdb::unique_ptr<duckdb::Expression>> guarded_expressions_;
  RowFailures failures_;
  bool may_scatter_ = false;
  bool reads_hidden_rows_ = false;
  std::optional<std::vector<Segment>> only_segments_;
  std::vector<std::shared_ptr<Gathering>> gatherings_;
  std::mutex mutex_;  // Guards the rest.
  std::vector<std::function<void()>> at_end_;
};

}  // namespace ingot
