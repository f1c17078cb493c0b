#include "engine/query/history.h"

#include "base/core/text.h"
#include "engine/query/session.h"
#include "engine/sql/parse.h"
#include "storage/catalog/definition_rows.h"
#include "storage/catalog/query_log.h"
#include "storage/catalog/runs.h"

namespace ingot {
namespace {

// `column` is flat.
Cell CellOf(duckdb::Vector& column, size_t row) {
  using duckdb::FlatVector;
  if (FlatVector::IsNull(column, row)) return {};
  switch (column.GetType().id()) {
    case duckdb::LogicalTypeId::TIMESTAMP:
      return FlatVector::GetData<int64_t>(column)[row] / 1000;
    case duckdb::LogicalTypeId::BIGINT:
      return FlatVector::GetData<int64_t>(column)[row];
    case duckdb::LogicalTypeId::DOUBLE:
      return FlatVector::GetData<double>(column)[row];
    default:
      return FlatVector::GetData<duckdb::string_t>(column)[row].GetString();
  }
}

std::vector<ArchivedCommit> ReadArchivedCommits(Engine& engine, int64_t table_id) {
  enum { kVersion = 1, kTid = 4, kGeneration = 8 };
  std::vector<ArchivedCommit> commits;
  const Snapshot snapshot = engine.catalog().Pin();
  ForEachArchivedRow(
      engine, kArchivedCommits, snapshot.version, std::format("of_table_id = {}", table_id),
      [&](const Row& row) { commits.push_back({row.Int(kGeneration), row.Int(kVersion), row.Text(kTid)}); });
  return commits;
}

}  // namespace

void CompleteRuns(Engine& engine, std::vector<Row>& runs, bool with_previous_tids) {
  Database& database = engine.catalog().database();
  const std::map<int64_t, std::string> names =
      runs.empty() ? std::map<int64_t, std::string>() : AllTableNames(database);
  const auto named = [&](const auto& table_ids) {
    std::set<std::string> found;
    for (const int64_t table_id : table_ids) found.insert(names.at(table_id));
    return Join(found, "\n");
  };
  std::map<int64_t, std::vector<ArchivedCommit>> archived;
  const auto read_archive = [&](int64_t table_id) -> const std::vector<ArchivedCommit>& {
    return archived.contains(table_id) ? archived[table_id]
                                       : archived[table_id] = ReadArchivedCommits(engine, table_id);
  };
  for (Row& run : runs) {
    const RunInputs inputs = DecodeInputs(run.cells[RunColumn::kInputs]);
    run.cells[RunColumn::kInputTables] = named(inputs.tables | std::views::transform(&TableInput::table_id));
    run.cells[RunColumn::kOutputTables] = named(std::views::keys(DecodeOutputs(run.cells[RunColumn::kOutputs])));
    if (!with_previous_tids) continue;
    std::set<std::string> previous = PreviousTids(database, inputs, read_archive);
    // A job may read what it has written.
    previous.erase(run.Text(RunColumn::kTid));
    run.cells[RunColumn::kPrevTids] = Join(previous, "\n");
  }
}

SystemTable ReadHistory(Engine& engine, const HistoryChoice& runs, bool with_previous_tids) {
  SystemTable table = runs.Read(engine.catalog().database());
  CompleteRuns(engine, table.rows, with_previous_tids);
  return table;
}

void ForEachArchivedRow(Engine& engine, int64_t archive_id, int64_t lake_version, const std::string& condition,
                        const std::function<void(Row)>& visit) {
  const Snapshot snapshot = engine.catalog().Pin();
  std::vector<Segment> segments =
      LiveSegments(engine.catalog().database(), snapshot.GenerationOf(archive_id), lake_version);
  if (segments.empty()) return;
  const Table archive = ArchiveTable(archive_id);
  Session session(engine, snapshot);
  const std::string sql = std::format("FROM {} WHERE {}", session.AddScanOf(archive, std::move(segments)), condition);
  session.Stream(ParseInternalQuery(sql), [&](duckdb::DataChunk& chunk) {
    chunk.Flatten();
    for (size_t index = 0; index < chunk.size(); ++index) {
      Row row;
      row.cells.reserve(archive.columns.size());
      for (size_t column = 0; column < archive.columns.size(); ++column)
        row.cells.push_back(CellOf(chunk.data[column], index));
      visit(std::move(row));
    }
  });
}

Table ArchiveTable(int64_t archive_id) {
  Table table = {.id = archive_id, .name = archive_id == kArchivedRuns ? "system.service_tracker" : "system.commits"};
  for (const auto& [name, type] : HistoryColumns(archive_id)) {
    table.columns.push_back(
        {static_cast<int32_t>(table.columns.size() + 1), "of_" + name, type.ends_with("[]") ? "VARCHAR" : type});
  }
  return table;
}

std::string ArchivedRowsSql(int64_t archive_id, const std::string& scan, const Definitions& definitions) {
  std::vector<std::string> columns;
  for (const auto& [name, type] : HistoryColumns(archive_id)) {
    const std::string list = std::format("CASE of_{0} WHEN '' THEN [] ELSE string_split(of_{0}, chr(10)) END", name);
    columns.push_back(std::format("{} AS {}", type.ends_with("[]") ? list : "of_" + name, QuoteName(name)));
  }
  std::string table_ids = "0";
  for (const Table& table : std::views::values(definitions.tables)) table_ids += std::format(", {}", table.id);
  return std::format("SELECT {} FROM {}{}", Join(columns, ", "), scan,
                     archive_id == kArchivedCommits ? std::format(" WHERE of_table_id IN ({})", table_ids) : "");
}

std::string ShownRunsSql(const std::string& runs, bool of_jobs, const Rates& rates) {
  std::vector<std::string> prices;
  for (const auto& [resource, usd] : std::views::zip(kResources, rates)) {
    prices.push_back(std::format("coalesce({}, 0) * CAST('{}' AS DOUBLE)", resource.column, usd / resource.per_unit));
  }
  return std::format(
      "(SELECT * EXCLUDE (inputs, outputs, messages, job_timeout_ms, kind{}) REPLACE (coalesce(cost_usd, {}) AS "
      "cost_usd), json_extract_string(instance, '/{}') AS caller FROM {} WHERE job_tid IS {})",
      of_jobs ? "" : ", job_tid", Join(prices, " + "), kCallerVariable, runs, of_jobs ? "NOT NULL" : "NULL");
}

}  // namespace ingot
