#include "catalog/commit.h"

#include <algorithm>

namespace ingot {
namespace {

void Require(bool holds, std::string_view otherwise) {
  if (!holds) Fail(ErrorKind::kConflict, "the commit was refused: {}", otherwise);
}

// Returns the table's version.
int64_t RequireTable(Database& database, int64_t table_id, int64_t generation) {
  const std::vector<Row> rows = database.Query(
      "SELECT version FROM tables WHERE id = $1 AND generation = $2 AND dropped_ms IS NULL", {table_id, generation});
  Require(!rows.empty(), "a table was dropped or rebuilt meanwhile");
  return rows.front().Int(0);
}

int64_t AllocateVersion(Database& database) {
  const int64_t version = std::max(database.NowMs(), database.Query("SELECT version FROM lake", {}).at(0).Int(0) + 1);
  database.Query("UPDATE lake SET version = $1", {version});
  return version;
}

void ApplyWrite(Database& database, const TableWrite& write, const std::string& tid, int64_t version) {
  const int64_t parent = RequireTable(database, write.table_id, write.generation);
  Require(write.read_version.value_or(parent) == parent, "another writer changed the table meanwhile");
  // A table's version moves only with its rows, so that nothing fires for an empty write.
  if (write.rows == 0) return;
  for (const int64_t id : write.segment_ids) {
    const std::vector<Row> published = database.Query(
        "UPDATE segments SET state = 'live', version = $2 WHERE id = $1 AND state = 'pending' RETURNING id",
        {id, version});
    Require(!published.empty(), "a segment was cleaned up before it was committed");
  }
  database.Query(R"(UPDATE tables SET version = $2, row_count = row_count + $3,
                                      first_replacement = coalesce(first_replacement, $4)
                     WHERE id = $1)",
                 {write.table_id, version, write.rows, write.replaced_rows > 0 ? Cell(version) : Cell()});
  database.Query("INSERT INTO commits VALUES ($1, $2, $3, $4, $5, $6, $7)",
                 {write.table_id, version, parent, tid, write.rows, write.replaced_rows, write.bytes});
}

void ApplySourceMove(Database& database, const SourceMove& move, const std::string& tid, int64_t version) {
  SourcePart part = move.part;
  part.tid = tid;
  part.version = version;
  MoveSource(database, move.source, part, move.relied_on_version);
  if (!part.supersedes_version) return;
  const Row fragment = database
                           .Query("SELECT tid, row_count FROM commits WHERE table_id = $1 AND version = $2",
                                  {move.source.table_id, *part.supersedes_version})
                           .at(0);
  CloseSupersededRejects(database, fragment.Text(0), fragment.Int(1));
}

void ApplyTaskOutcome(Database& database, const TaskOutcome& task, const std::string& tid) {
  Require(!database.Query("SELECT 1 FROM tasks WHERE id = $1 AND revision = $2", {task.task_id, task.revision}).empty(),
          "the task was replaced or dropped meanwhile");
  for (const WindowMove& move : task.windows) {
    const std::vector<Row> moved =
        database.Query(R"(UPDATE windows SET version = $4, last_run_ms = $5
                           WHERE task_id = $1 AND table_id = $2 AND version = $3 RETURNING version)",
                       {task.task_id, move.table_id, move.versions.after, move.versions.up_to, database.NowMs()});
    Require(!moved.empty(), "another process ran the task meanwhile");
  }
  if (const std::optional<TickMove>& tick = task.tick) {
    const std::vector<Row> moved = database.Query(
        "UPDATE windows SET tick_ms = $4 WHERE task_id = $1 AND table_id = $2 AND tick_ms = $3 RETURNING tick_ms",
        {task.task_id, tick->table_id, tick->from_ms, tick->to_ms});
    Require(!moved.empty(), "another process ran the schedule meanwhile");
  }
  CloseRetriedRejects(database, task.retried_rejects);
  StoreRejects(database, task.task_id, tid, task.rejects, task.reject_scope);
}

}  // namespace

int64_t ApplyCommit(Database& database, const Commit& commit) {
  std::optional<int64_t> version;
  database.Transaction(Access::kWrite, [&] {
    version = CommitOfRun(database, commit.tid);
    if (version) return;
    version = AllocateVersion(database);
    for (const TableInput& input : commit.totals.inputs.tables)
      RequireTable(database, input.table_id, input.generation);
    for (const TableWrite& write : commit.writes) ApplyWrite(database, write, commit.tid, *version);
    if (commit.source) ApplySourceMove(database, *commit.source, commit.tid, *version);
    if (commit.task) ApplyTaskOutcome(database, *commit.task, commit.tid);
    for (const StreamMove& move : commit.streams) MoveStream(database, move, *version, commit.tid);
    if (commit.idempotency_key) UseKey(database, *commit.idempotency_key);
    FinishRun(database, commit.tid, "succeeded", std::nullopt, version, commit.totals);
  });
  return *version;
}

}  // namespace ingot
