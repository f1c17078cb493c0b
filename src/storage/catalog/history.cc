#include "storage/catalog/history.h"

#include <algorithm>
#include <format>

#include "storage/catalog/commit_log.h"
#include "storage/catalog/runs.h"

namespace ingot {
namespace {

// A column's place is its field id in the archive, so a new one goes last.
// The archive's segments know these by their places, so a new column goes last.
constexpr std::string_view kRunColumns =
    "tid, prev_tids VARCHAR[], service, version, instance JSON, status, error, started TIMESTAMP, finished TIMESTAMP, "
    "rows_in BIGINT, rows_out BIGINT, rows_rejected BIGINT, rows_skipped BIGINT, cpu_seconds DOUBLE, "
    "bytes_read BIGINT, bytes_written BIGINT, cost_usd DOUBLE, commit_version BIGINT, sql, "
    "input_tables VARCHAR[], output_tables VARCHAR[], object_reads BIGINT, object_writes BIGINT, bytes_stored BIGINT, "
    "job_tid, inputs, outputs, messages, job_timeout_ms BIGINT, kind";
constexpr std::string_view kCommitColumns =
    "table_name, version BIGINT, parent_version BIGINT, committed TIMESTAMP, tid, rows BIGINT, replaced_rows BIGINT, "
    "bytes BIGINT, generation BIGINT, table_id BIGINT, arrival BIGINT";

constexpr std::string_view kSelectRuns = R"(
    SELECT tid, '', service, code_version, instance, status, error, started_ms, finished_ms, rows_in, rows_out,
           rows_rejected, rows_skipped, cpu_seconds, bytes_read, bytes_written, stated_cost_usd, commit_version, text, '', '',
           object_reads, object_writes, bytes_stored, job_tid, inputs, outputs, messages, timeout_ms, kind
      FROM runs LEFT JOIN code ON hash = code_version AND timeout_ms IS NULL WHERE {} ORDER BY id)";
constexpr std::string_view kSelectCommits = R"(
    SELECT name, commits.version, parent_version, commits.version, tid, commits.row_count, replaced_rows, bytes,
           commits.generation, table_id, arrival
      FROM commits JOIN tables ON tables.id = table_id WHERE tid IS NOT NULL AND {} ORDER BY commits.version, name)";

constexpr int64_t kRowsPerCommitMax = 20'000;

// `status` needs the last run of each task and recent job, and a retry the run of each open reject.
constexpr std::string_view kFinishedRun = R"(
    status <> 'running' AND tid NOT IN (SELECT run_tid FROM rejects WHERE state IN ('open', 'staged'))
    AND id NOT IN (SELECT max(id) FROM runs WHERE task_id IS NOT NULL GROUP BY task_id)
    AND id NOT IN (SELECT max(id) FROM runs WHERE timeout_ms IS NOT NULL GROUP BY service
                   HAVING max(heard_ms) > (SELECT version FROM lake) - {}))";

std::string FinishedRun() { return std::format(kFinishedRun, kJobFailureMs); }

// The highest `key` among the rows of `from` that are to go next, if too many are there.
std::optional<int64_t> LastToGo(Database& database, std::string_view key, std::string_view from, int64_t recent_rows) {
  const int64_t count = database.Query(std::format("SELECT count(*) FROM {}", from), {}).at(0).Int(0);
  if (count <= 2 * recent_rows) return std::nullopt;
  const int64_t going = std::min(count - recent_rows, kRowsPerCommitMax);
  const std::vector<Row> last =
      database.Query(std::format("SELECT {0} FROM {1} ORDER BY {0} LIMIT 1 OFFSET $1", key, from), {going - 1});
  return last.empty() ? std::nullopt : last.front().OptionalInt(0);
}

}  // namespace

std::vector<SystemTable::Field> HistoryColumns(int64_t archive_id) {
  return ParseColumns(archive_id == kArchivedRuns ? kRunColumns : kCommitColumns);
}

RunKind KindOfRun(const Row& run) {
  if (!run.IsNull(RunColumn::kKind))
    return static_cast<RunKind>(std::ranges::find(kRunKindNames, run.Text(RunColumn::kKind)) - kRunKindNames.begin());
  // Format 5 did not record it.
  if (!run.IsNull(RunColumn::kJobTimeoutMs)) return RunKind::kJob;
  return KindOfOwnService(run.Text(RunColumn::kService)).value_or(RunKind::kTask);
}

HistoryChoice HistoryChoice::Commits() {
  return {kArchivedCommits, "dropped_ms IS NULL AND commits.generation <= tables.generation"};
}

HistoryChoice HistoryChoice::RunsStartedIn(int64_t since_ms, int64_t until_ms) {
  return {kArchivedRuns, "started_ms >= $1 AND started_ms < $2", {since_ms, until_ms}};
}

HistoryChoice HistoryChoice::WritesAfter(int64_t version) {
  return {kArchivedRuns, "commit_version > $1 AND service NOT IN ('land', 'publish', 'merge')", {version}};
}

std::optional<HistoryChoice> HistoryChoice::OldRuns(Database& database, int64_t recent_rows) {
  return LastToGo(database, "id", "runs WHERE " + FinishedRun(), recent_rows).transform([](int64_t last_id) {
    return HistoryChoice(kArchivedRuns, "id <= $1 AND " + FinishedRun(), {last_id});
  });
}

SystemTable HistoryChoice::Read(Database& database) const {
  const bool of_runs = archive_id_ == kArchivedRuns;
  SystemTable table = {.columns = HistoryColumns(archive_id_), .archive_id = archive_id_};
  const auto read = [&] {
    table.rows = database.Query(
        of_runs ? std::format(kSelectRuns, condition_) : std::format(kSelectCommits, condition_), parameters_);
    table.lake_version = LakeVersion(database);
  };
  database.Transaction(Access::kRead, read);
  const auto is_running = [](const Row& run) { return run.Text(RunColumn::kStatus) == "running"; };
  if (!of_runs || std::ranges::none_of(table.rows, is_running)) return table;
  const std::vector<std::string> unheld = UnheldRuns(database);
  // One of them may have ended since it was read.
  if (!unheld.empty()) database.Transaction(Access::kRead, read);
  for (Row& run : table.rows) {
    if (is_running(run) && std::ranges::contains(unheld, run.Text(RunColumn::kTid)))
      run.cells[RunColumn::kStatus] = "died";
  }
  return table;
}

std::optional<OldCommits> FindOldCommits(Database& database, int64_t lake_version, int64_t recent_rows) {
  if (!LastToGo(database, "version", "commits WHERE tid IS NOT NULL", recent_rows)) return std::nullopt;
  const std::vector<Row> recent = database.Query(
      "SELECT version FROM commits WHERE tid IS NOT NULL ORDER BY version DESC LIMIT 1 OFFSET $1", {recent_rows});
  const std::string select =
      std::format(kSelectCommits, "table_id = $1 AND commits.generation = $2 AND commits.version <= $3");
  OldCommits old;
  for (const Row& row : database.Query("SELECT DISTINCT table_id, generation FROM commits WHERE tid IS NOT NULL", {})) {
    if (recent.empty() || std::ssize(old.rows) >= kRowsPerCommitMax) break;
    const Generation generation = {row.Int(0), row.Int(1)};
    const int64_t end = std::min({lake_version, ArchivableVersion(database, generation), recent.front().Int(0)});
    old.edit.up_to_versions.emplace_back(generation, end);
    std::ranges::move(database.Query(select, {generation.table_id, generation.number, end}),
                      std::back_inserter(old.rows));
  }
  // Tasks may have yet to read most of them.
  if (std::ssize(old.rows) < recent_rows / 2) return std::nullopt;
  std::ranges::stable_sort(old.rows, {}, [](const Row& commit) { return commit.Int(1); });
  return old;
}

void Apply(const ForgetRuns& edit, const EditScope& in) {
  for (const std::string& tid : edit.tids) in.database.Query("DELETE FROM runs WHERE tid = $1", {tid});
}

void Apply(const ForgetCommits& edit, const EditScope& in) {
  for (const auto& [generation, version] : edit.up_to_versions) SumUpCommits(in.database, generation, version);
}

}  // namespace ingot
