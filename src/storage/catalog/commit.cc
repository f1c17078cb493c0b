#include "storage/catalog/commit.h"

#include <algorithm>

#include "storage/catalog/commit_log.h"
#include "storage/catalog/definition_rows.h"
#include "storage/catalog/jobs.h"
#include "storage/catalog/transactions.h"

namespace ingot {
namespace {

void Require(bool holds, std::string_view otherwise) {
  if (!holds) Fail(ErrorKind::kConflict, "the commit was refused: {}", otherwise);
}

// Where the catalog keeps a generation's state, and its version.
struct FoundGeneration {
  const char* records;
  int64_t version;
  int64_t erased_version = 0;
};

FoundGeneration RequireGeneration(Database& database, int64_t table_id, int64_t generation) {
  const std::vector<Row> live = database.Query(
      "SELECT version, erased_version FROM tables WHERE id = $1 AND generation = $2 AND (dropped_ms IS NULL OR purged "
      "= $3)",
      {table_id, generation, kReservedTable});
  if (!live.empty()) return {"tables", live.front().Int(0), live.front().Int(1)};
  const std::vector<Row> staged =
      database.Query("SELECT version FROM staged_tables WHERE id = $1 AND generation = $2", {table_id, generation});
  Require(!staged.empty(), "a table was dropped or rebuilt meanwhile");
  return {"staged_tables", staged.front().Int(0)};
}

// What the run made of an erased row would bring it back.
void RequireNoErasure(int64_t erased_version, const Commit& commit) {
  const int64_t pinned_version = commit.totals.inputs.pinned_version;
  Require(pinned_version == 0 || erased_version <= pinned_version, "rows that it read were erased meanwhile");
}

void ApplyWrite(Database& database, const TableWrite& write, const Commit& commit, int64_t version) {
  const auto [records, parent, erased_version] = RequireGeneration(database, write.table_id, write.generation);
  if (write.read_version) RequireNoErasure(erased_version, commit);
  Require(write.read_version.value_or(parent) == parent, "another writer changed the table meanwhile");
  // A table's version moves only with its rows, so that nothing fires for an empty write.
  if (write.rows == 0) return;
  Check(version > parent);  // Or the rows would lie behind a window.
  MakeLive(database, write.segment_ids, version);
  database.Query(std::format("UPDATE {} SET version = $2, row_count = row_count + $3, first_replacement = "
                             "coalesce(first_replacement, $4) WHERE id = $1",
                             records),
                 {write.table_id, version, write.rows, write.replaced_rows > 0 ? Cell(version) : Cell()});
  if (IsArchive(write.table_id)) return;
  const int64_t received_ms = commit.totals.inputs.received_ms;
  const RunInputs& inputs = commit.totals.inputs;
  const int64_t said = inputs.moment.arrival != 0 ? inputs.moment.arrival : inputs.transaction_version;
  int64_t arrival = said == 0 ? version : std::min(said, version);
  if (arrival <= parent) {
    const int64_t last_arrival = LastArrival(database, {write.table_id, write.generation});
    if (arrival == last_arrival && inputs.transaction_version != 0)
      JoinTransactionPart(database, {write.table_id, write.generation}, arrival, {parent, version});
    arrival = std::max(arrival, last_arrival);
  }
  database.Query("INSERT INTO commits VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 0, $10)",
                 {write.table_id, write.generation, version, parent, commit.writer_tid(), write.rows,
                  write.replaced_rows, write.bytes, arrival, received_ms != 0 ? Cell(received_ms) : Cell()});
}

void ApplyRewrite(Database& database, const TableRewrite& rewrite, int64_t version) {
  const int64_t table_id = rewrite.generation.table_id;
  const char* records = RequireGeneration(database, table_id, rewrite.generation.number).records;
  Retire(database, rewrite.retired_ids, version);
  MakeLive(database, rewrite.added_ids, version);
  database.Query(std::format("UPDATE {} SET row_count = row_count + $2 WHERE id = $1", records),
                 {table_id, rewrite.added_rows});
}

void ApplySourceMove(Database& database, const SourceMove& move, const std::string& tid, int64_t version) {
  SourcePart part = move.part;
  if (part.tid.empty()) {
    part.tid = tid;
    part.version = version;
  }
  MoveSource(database, move.source, part, move.relied_on_version);
  if (!part.supersedes_version) return;
  for (const auto& [fragment_tid, origin_row] : FragmentsOf(database, move.source.table_id, *part.supersedes_version))
    CloseSupersededRejects(database, fragment_tid, origin_row);
}

void ApplyTaskOutcome(Database& database, const TaskOutcome& task, const std::string& tid, int64_t version) {
  // A rebuild's swap checks the definitions.
  Require(task.is_staged || IsCurrent(database, task.task_id, task.revision),
          "the task was replaced or dropped meanwhile");
  for (const WindowMove& move : task.windows) {
    if (task.is_staged) break;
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
  CloseRetriedRejects(database, task.retried_rejects, task.is_staged);
  StoreRejects(database, {task.task_id, tid, version, task.reject_scope, task.is_staged, task.tried_ms}, task.rejects);
}

// What holds for every commit, whatever the lake is like.
void CheckShape(const Commit& commit) {
  std::set<int64_t> tables;
  std::set<int64_t> segments;
  const auto name_once = [&](const std::vector<int64_t>& ids) {
    for (const int64_t id : ids) Check(segments.insert(id).second);
  };
  for (const TableWrite& write : commit.writes) {
    // A table has one version for each commit, and a segment that is not made live here would be deleted.
    Check(tables.insert(write.table_id).second);
    Check((write.rows == 0) == write.segment_ids.empty());
    Check(write.replaced_rows <= write.rows && write.new_origins <= write.rows);
    name_once(write.segment_ids);
  }
  for (const TableRewrite& rewrite : commit.rewrites) {
    name_once(rewrite.retired_ids);
    name_once(rewrite.added_ids);
  }
  // Cursors only move on, or rows would be taken twice.
  for (const StreamMove& move : commit.streams)
    Check(move.to.offset >= move.from.offset && move.to.rows >= move.from.rows);
  if (!commit.task) return;
  for (const WindowMove& move : commit.task->windows) Check(move.versions.after <= move.versions.up_to);
}

void ApplyJobWrite(Database& database, const JobWrite& job, const Commit& commit) {
  int64_t new_origins = 0;
  for (const TableWrite& write : commit.writes) new_origins += write.new_origins;
  Require(OriginsOfJob(database, job.tid) == job.origins || new_origins == 0, "the job wrote other rows meanwhile");
  AddToJob(database, job.tid, commit.totals, new_origins);
}

}  // namespace

int64_t AllocateVersion(Database& database) {
  // It rises even if the clock goes back, so that no row can appear behind a window.
  const int64_t version = std::max(database.NowMs(), LakeVersion(database) + 1);
  database.Query("UPDATE lake SET version = $1", {version});
  return version;
}

int64_t TakeVersion(Database& database) {
  int64_t version = 0;
  database.Transaction(Access::kWrite, [&] { version = AllocateVersion(database); });
  return version;
}

void ApplyAt(Database& database, const Commit& commit, int64_t version, const std::function<void()>& close_accounts) {
  CheckShape(commit);
  for (const Edit& edit : commit.edits)
    std::visit([&](const auto& typed) { Apply(typed, {database, commit.tid, version}); }, edit);
  // Rows made from a generation that a rebuild has replaced would outlive their input.
  for (const TableInput& input : commit.totals.inputs.tables)
    RequireNoErasure(RequireGeneration(database, input.table_id, input.generation).erased_version, commit);
  for (const TableWrite& write : commit.writes) ApplyWrite(database, write, commit, version);
  for (const TableRewrite& rewrite : commit.rewrites) ApplyRewrite(database, rewrite, version);
  if (commit.source) ApplySourceMove(database, *commit.source, commit.tid, version);
  if (commit.task) ApplyTaskOutcome(database, *commit.task, commit.tid, version);
  for (const StreamMove& move : commit.streams) MoveStream(database, move, version, commit.tid);
  RecordRequests(database, commit.streams, version);
  if (commit.idempotency_key) UseKey(database, *commit.idempotency_key);
  close_accounts();
  if (commit.job) ApplyJobWrite(database, *commit.job, commit);
  FinishRun(database, commit.tid, "succeeded", std::nullopt, version, commit.totals);
}

int64_t ApplyCommit(Database& database, const Commit& commit, const std::function<void()>& close_accounts) {
  std::optional<int64_t> version;
  database.Transaction(Access::kWrite, [&] {
    // An earlier attempt may have gone through although its reply was lost.
    version = CommitOfRun(database, commit.tid);
    if (version) return;
    version = AllocateVersion(database);
    ApplyAt(database, commit, *version, close_accounts);
  });
  return *version;
}

}  // namespace ingot
