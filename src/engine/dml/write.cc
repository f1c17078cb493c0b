#include "engine/dml/write.h"

#include "base/core/text.h"
#include "engine/dml/change_sink.h"
#include "engine/dml/exact_totals.h"
#include "engine/dml/keys.h"
#include "engine/dml/reject_copies.h"
#include "engine/dml/running_totals.h"
#include "engine/dml/unmatched.h"
#include "engine/dml/write_passes.h"

namespace ingot {
namespace {

// Two find the failures of expressions and of constraints, and one writes. More are needed only where leaving out a
// row makes another fail, as in a window function.
constexpr int kGuardedPassesMax = 16;

constexpr int64_t kRowsWorthThreads = 20'000;

const Table& Target(const Definitions& definitions, const WriteStatement& statement) {
  const std::string& name = statement.target;
  if (name.starts_with("system.") || definitions.views.contains(name) || definitions.FindTableOfView(name) != nullptr) {
    FailAt(statement.target_position, "{} is not a table that can be written", name);
  }
  const Table* table = At(statement.target_position, [&] { return &definitions.GetTable(name); });
  if (table->holds_telemetry()) {
    FailAt(statement.target_position, "{} is a telemetry table, which holds what is sent to ingot serve", name);
  }
  if (table->is_derived()) {
    FailAt(statement.target_position,
           "{} is a materialized view, which always equals its query: change the tables that it reads", name);
  }
  if (table->holds_lines()) {
    FailAt(statement.target_position, "{} is a bronze table, which holds files as they are: use ingot land", name);
  }
  return *table;
}

class WriteExecution {
 public:
  // Without a run, it stores nothing.
  WriteExecution(Session& session, const WriteRequest& request, Run* run)
      : session_(session), request_(request), run_(run) {
    if (!context_.now_ms) context_.now_ms = session.snapshot().now_ms;
    if (request.waits_for_partners) unmatched_.emplace(session, request);
    if (request.given_rows) TakeGivenRows();
    if (request.replayed.empty()) return;
    input_.table_id = request.context.window->table_id;
    input_.replay_rows =
        AddReplayRows(session, session.snapshot().definitions->GetTable(input_.table_id), request.replayed);
    input_.replay_beside_version = request.replay_beside_version;
    const WriteStatement statement = ParseWrite(request.sql);
    const auto* merge = std::get_if<Merge>(&statement.body);
    input_.overwrites = merge != nullptr && OnlyOverwrites(*merge);
  }

  const InputHandling& input() const { return input_; }

  WriteResult Execute() {
    const Definitions& definitions = *session_.snapshot().definitions;
    if (request_.window_rows.value_or(kRowsWorthThreads) >= kRowsWorthThreads) session_.engine().UseAllThreads();
    if (!PassPlainly()) {
      PassWithoutBadRows();
      result_.rejects = CopyRejects(session_, definitions.GetTable(input_.table_id), request_.replayed);
      for (Reject& reject : result_.rejects) reject.waits = IsWaiting(reject.error);
    }
    if (run_ == nullptr) return {};
    for (const std::string& warning : result_.facts.warnings) session_.scans().Warn(warning);
    result_.stats = session_.scans().stats();
    RunTotals& totals = run_->commit().totals;
    for (const std::string& warning : result_.stats.warnings) totals.messages.push_back({0, "warning", warning});
    totals.rows_in = request_.window_rows.value_or(result_.stats.RowsInSegmentsRead());
    totals.rows_rejected = std::ssize(result_.rejects);
    totals.rows_skipped = result_.counts.skipped;
    totals.bytes_read = result_.stats.bytes_read;
    return std::move(result_);
  }

  std::set<int64_t> StillUnmatched() {
    std::set<int64_t> ids;
    input_.guarded = true;
    SetAsideUnmatched();
    for (const auto& [row_id, error] : session_.failures().set_aside()) {
      if (row_id < 0 && IsWaiting(error)) ids.insert(request_.replayed[-1 - row_id].id);
    }
    return ids;
  }

 private:
  bool IsWaiting(const std::string& error) const { return unmatched_ && unmatched_->IsOwn(error); }

  void SetAsideUnmatched() {
    if (unmatched_) unmatched_->Note(input_);
    session_.failures().SetAside();
  }

  // False if there are rows to set aside.
  bool PassPlainly() {
    if (unmatched_ && unmatched_->MayExist(input_)) return false;
    try {
      return Pass();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kData || !request_.rejects_bad_rows || result_.facts.tables.empty()) throw;
      return false;
    }
  }

  // Runs the statement once. False if it found bad rows, and so has written nothing.
  bool Pass() {
    if (run_ != nullptr) run_->DiscardSegments();
    WriteStatement statement = ParseWrite(request_.sql);
    const auto* insert = std::get_if<Insert>(&statement.body);
    // The order in which a window's rows are read depends on merges.
    const bool goes_by_origin = context_.task_revision && insert != nullptr && !IsSorted(statement);
    Planner planner(session_, context_, input_);
    if (!given_rows_.empty()) planner.AddRelation(kGivenRows, InternalTableRef(given_rows_), given_shape_);
    const ChangeBuilder builder = BuilderFor(session_, planner, request_, statement, true);
    ChangeSink sink(session_, builder.target, run_, insert != nullptr && insert->skips_conflicts, input_.guarded);
    QueryPtr changes;
    try {
      changes = PlanChanges(builder, std::move(statement));
    } catch (const Error&) {
      // Planning a MERGE runs its source, which may be where a bad row is.
      NoteFacts(planner, builder.target);
      throw;
    }
    NoteFacts(planner, builder.target);
    if (builder.target.has_key())
      changes = WithKeyConflicts(session_, builder.target, std::move(changes), goes_by_origin);
    const PlanFacts& facts = result_.facts;
    if (!builder.target.has_key() && !input_.guarded && facts.tables.size() == 1 && !facts.aggregates) {
      session_.RunInSteps(std::move(changes), [&](duckdb::DataChunk& chunk) { return sink.Prepare(chunk); });
    } else {
      session_.Stream(std::move(changes), [&](duckdb::DataChunk& chunk) { sink.Add(chunk); });
    }
    const std::optional<TableWrite> write = sink.Finish();
    if (write && run_ != nullptr) run_->commit().writes.push_back(*write);
    result_.counts = sink.counts();
    return write.has_value();
  }

  void NoteFacts(const Planner& planner, const Table& target) {
    result_.facts = planner.facts();
    const bool has_key = target.has_key();
    if (has_key)
      std::ranges::stable_partition(result_.facts.tables, [&](int64_t table_id) { return table_id != target.id; });
    if (run_ == nullptr) return;
    RunInputs& inputs = run_->commit().totals.inputs = planner.facts().inputs;
    inputs.pinned_version = session_.snapshot().version;
    inputs.revision = request_.context.task_revision.value_or(session_.snapshot().definitions->next_id - 1);
    for (const Reject& reject : request_.replayed) inputs.rejects.push_back(reject.id);
    inputs.retried_beside_version = request_.replay_beside_version;
    inputs.names_revision = session_.snapshot().definitions->NamesRevision();
    inputs.lookups = context_.lookups;
    if (context_.window) inputs.hindsight = context_.window->hindsight;
    inputs.nets_changes = context_.window && context_.window->nets_changes;
    inputs.now_ms = context_.now_ms.value();
    inputs.waits_for_partners = request_.waits_for_partners;
    // The commit's parent version says what was read of the target.
    if (has_key) std::erase_if(inputs.tables, [&](const TableInput& input) { return input.table_id == target.id; });
  }

  void TakeGivenRows() {
    RowSet rows = request_.given_rows(session_);
    if (std::ranges::contains(rows.names, "tid") && std::ranges::contains(rows.names, "origin_row")) {
      given_shape_ = {.system = {"tid", "origin_row"}, .tid = "tid", .origin_row = "origin_row"};
    }
    given_rows_ = session_.AddRows(std::move(rows));
  }

  // Rows are rejected from the table whose window the task reads, or else from the first that it names.
  void PassWithoutBadRows() {
    const std::vector<int64_t>& tables = result_.facts.tables;
    const std::optional<TaskWindow>& window = request_.context.window;
    const bool is_of_window = window && (unmatched_ || std::ranges::contains(tables, window->table_id));
    input_.table_id = is_of_window ? window->table_id : tables.front();
    input_.guarded = true;
    RowFailures& failures = session_.failures();
    try {
      SetAsideUnmatched();
      for (int pass = 1; !Pass(); ++pass) {
        failures.SetAside();
        if (pass == kGuardedPassesMax) {
          Fail(ErrorKind::kLimit, "each row that is set aside makes another fail; one of the errors: {}",
               failures.set_aside().begin()->second);
        }
      }
    } catch (const Error& error) {
      // DuckDB hands on only the text of an error from inside a function.
      throw Error(failures.IsFull() ? ErrorKind::kLimit : error.kind(), error.what(), error.position());
    }
    for (const std::string& error : std::views::values(failures.set_aside())) {
      if ((!request_.rejects_bad_rows && !IsWaiting(error)) || IsOfRoundedTotal(error))
        throw Error(ErrorKind::kData, error);
    }
  }

  Session& session_;
  const WriteRequest& request_;
  Run* run_;
  StatementContext context_ = request_.context;
  std::optional<UnmatchedRows> unmatched_;
  std::string given_rows_;
  Shape given_shape_;
  InputHandling input_;
  WriteResult result_;
};

}  // namespace

RowCounts& RowCounts::operator+=(const RowCounts& other) {
  inserted += other.inserted;
  updated += other.updated;
  deleted += other.deleted;
  skipped += other.skipped;
  repeated += other.repeated;
  return *this;
}

std::string RowCounts::Describe() const {
  std::vector<std::string> parts;
  for (const auto& [count, what] :
       {std::pair(inserted, "inserted"), std::pair(updated, "updated"), std::pair(deleted, "deleted"),
        std::pair(skipped, "skipped for a key already there")}) {
    if (count > 0) parts.push_back(std::format("{} {}", Count(count, "row"), what));
  }
  return parts.empty() ? "no rows written" : Join(parts, ", ");
}

std::string TargetNameOf(SqlText sql) { return ParseWrite(sql).target; }

const Table& TargetOf(const Definitions& definitions, SqlText sql) { return Target(definitions, ParseWrite(sql)); }

PlanFacts CheckWrite(Engine& engine, const Snapshot& snapshot, const WriteRequest& request) {
  Session session(engine, snapshot);
  WriteStatement statement = ParseWrite(request.sql);
  Planner planner(session, request.context);
  const ChangeBuilder builder = BuilderFor(session, planner, request, statement, false);
  session.Describe(*PlanChanges(builder, std::move(statement)));
  if (request.waits_for_partners) const UnmatchedRows can_be_told(session, request);
  return planner.facts();
}

std::set<int64_t> StillUnmatched(Engine& engine, const Snapshot& snapshot, const WriteRequest& request) {
  Session session(engine, snapshot);
  return WriteExecution(session, request, nullptr).StillUnmatched();
}

WriteResult ExecuteWrite(Engine& engine, const Snapshot& snapshot, const WriteRequest& request, Run& run) {
  Session session(engine, snapshot);
  return WriteExecution(session, request, &run).Execute();
}

ChangeBuilder BuilderFor(Session& session, Planner& planner, const WriteRequest& request,
                         const WriteStatement& statement, bool may_execute) {
  const Table& target = Target(*session.snapshot().definitions, statement);
  ChangeBuilder builder = {session,    planner, request.sql, target, request.default_columns, statement.target_position,
                           may_execute};
  if (request.default_columns.empty()) {
    for (const Column& column : target.columns) builder.default_columns.push_back(column.name);
  }
  return builder;
}

InputHandling PrepareInput(Session& session, const WriteRequest& request, bool finds_rejects) {
  WriteExecution execution(session, request, nullptr);
  if (finds_rejects) execution.Execute();
  return execution.input();
}

}  // namespace ingot
