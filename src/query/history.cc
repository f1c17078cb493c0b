#include "query/history.h"

#include "base/text.h"
#include "query/session.h"
#include "sql/parse.h"

namespace ingot {
namespace {

// A column's place is its field id in the archive, so a new one goes last.
constexpr std::string_view kRunColumns =
    "tid, prev_tids VARCHAR[], service, version, instance JSON, status, error, started TIMESTAMP, finished TIMESTAMP, "
    "rows_in BIGINT, rows_out BIGINT, rows_rejected BIGINT, rows_skipped BIGINT, cpu_seconds DOUBLE, "
    "bytes_read BIGINT, bytes_written BIGINT, cost_usd DOUBLE, commit_version BIGINT, sql";
constexpr std::string_view kCommitColumns =
    "table_name, version BIGINT, parent_version BIGINT, committed TIMESTAMP, tid, rows BIGINT, replaced_rows BIGINT, "
    "bytes BIGINT, generation BIGINT, table_id BIGINT";

constexpr std::string_view kSelectRuns = R"(
    SELECT tid, inputs, service, code_version, instance, status, error, started_ms, finished_ms, rows_in, rows_out,
           rows_rejected, rows_skipped, cpu_seconds, bytes_read, bytes_written, NULL, commit_version, text
      FROM runs LEFT JOIN code ON hash = code_version WHERE {} ORDER BY id)";
constexpr std::string_view kSelectCommits = R"(
    SELECT name, commits.version, parent_version, commits.version, tid, commits.row_count, replaced_rows, bytes,
           commits.generation, table_id
      FROM commits JOIN tables ON tables.id = table_id WHERE tid IS NOT NULL AND {} ORDER BY commits.version, name)";

constexpr size_t kPreviousTidsColumn = 1;

std::vector<ArchivedCommit> ReadArchivedCommits(Engine& engine, int64_t table_id) {
  std::vector<ArchivedCommit> commits;
  const Snapshot snapshot = engine.catalog().Pin();
  if (snapshot.StateOf(kArchivedCommits).rows == 0) return commits;
  Session session(engine, snapshot);
  const std::string scan = session.AddScan(ArchiveTable(kArchivedCommits), INT64_MAX, false);
  session.Stream(ParseInternalQuery(std::format(
                     "SELECT of_generation, of_version, of_tid FROM {} WHERE of_table_id = {}", scan, table_id)),
                 [&](duckdb::DataChunk& chunk) {
                   for (size_t row = 0; row < chunk.size(); ++row) {
                     commits.push_back({chunk.GetValue(0, row).GetValue<int64_t>(),
                                        chunk.GetValue(1, row).GetValue<int64_t>(), chunk.GetValue(2, row).ToString()});
                   }
                 });
  return commits;
}

}  // namespace

std::vector<SystemTable::Field> HistoryColumns(int64_t archive_id) {
  return ParseColumns(archive_id == kArchivedRuns ? kRunColumns : kCommitColumns);
}

SystemTable ReadHistory(Engine& engine, int64_t archive_id, const std::string& condition,
                        const std::vector<Cell>& parameters) {
  Database& database = engine.catalog().database();
  SystemTable table = {.columns = HistoryColumns(archive_id), .archive_id = archive_id};
  database.Transaction(Access::kRead, [&] {
    table.rows = database.Query(
        archive_id == kArchivedRuns ? std::format(kSelectRuns, condition) : std::format(kSelectCommits, condition),
        parameters);
    table.lake_version = LakeVersion(database);
  });
  if (archive_id != kArchivedRuns) return table;
  std::map<int64_t, std::vector<ArchivedCommit>> archived;
  const auto read_archive = [&](int64_t table_id) -> const std::vector<ArchivedCommit>& {
    return archived.contains(table_id) ? archived[table_id]
                                       : archived[table_id] = ReadArchivedCommits(engine, table_id);
  };
  for (Row& row : table.rows) {
    row.cells[kPreviousTidsColumn] =
        row.IsNull(kPreviousTidsColumn)
            ? ""
            : Join(PreviousTids(database, row.Text(kPreviousTidsColumn), read_archive), "\n");
  }
  return table;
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

}  // namespace ingot
