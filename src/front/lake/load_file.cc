#include "front/lake/load_file.h"

#include <algorithm>
#include <ranges>

#include "base/core/text.h"
#include "front/lake/transaction.h"
#include "front/lake/writes.h"
#include "intake/landing/keep_file.h"
#include "refine/task/task_runner.h"

namespace ingot {
namespace {

constexpr int64_t kChangesShownMax = 50;

std::string NameOfKeptFiles(std::string table) {
  // A name has at most three parts.
  if (std::ranges::count(table, '.') == 2) table[table.find('.')] = '_';
  return "loads." + table;
}

// Makes it within the transaction, if it is missing.
Table TableOfKeptFiles(Lake& lake, Transaction& transaction, const Table& target) {
  const std::string name = NameOfKeptFiles(target.name);
  const Snapshot before = transaction.Pin(lake.catalog());
  if (const Table* table = before.definitions->FindTable(name)) {
    if (table->holds_lines()) return *table;
    Fail(ErrorKind::kInvalid, "the files of {} are kept in {}, which must be a bronze table; rename that table",
         target.name, name);
  }
  CheckNameIsFree(*before.definitions, name, TableKind::kBronze);
  const auto definitions = std::make_shared<Definitions>(*before.definitions);
  Table& made = definitions->tables[name] = BronzeTable(name);
  made.id = definitions->next_id++;
  Snapshot after = before;
  after.definitions = definitions;
  transaction.Define(lake.services(), before, after);
  return made;
}

// A landing, and a write that has read it: so lineage goes from a row to its line as it does for any copy.
std::set<int64_t> CommitLoad(Lake& lake, const FileToKeep& file, const Snapshot& planned, const Table& target,
                             LoadPlan& plan) {
  Transaction transaction;
  transaction.Control({TransactionControl::Verb::kBegin});
  const Table kept = TableOfKeptFiles(lake, transaction, target);
  std::string landing_tid;
  int64_t version_before = 0;
  transaction.Write(lake.services(), lake.transaction_turns(), kept,
                    {.kind = RunKind::kLand, .instance = {{"table", kept.name}, {"source", file.name}}},
                    [&](const Snapshot& snapshot, Run& run) {
                      landing_tid = run.tid();
                      version_before = snapshot.StateOf(kept.id).version;
                      KeepFile(lake.database(), run, snapshot, kept, file, plan.erased_records());
                    });
  const RunStart start = {.kind = RunKind::kUpload,
                          .instance = {{"load", plan.MissingColumns().empty() ? "all columns" : "some columns"}}};
  transaction.Write(lake.services(), lake.transaction_turns(), target, start, [&](const Snapshot& snapshot, Run& run) {
    const Table* present = snapshot.definitions->FindTable(target.id);
    if (present == nullptr || *present != target ||
        snapshot.GenerationOf(target.id) != planned.GenerationOf(target.id) ||
        snapshot.StateOf(target.id).version != planned.StateOf(target.id).version)
      Fail(ErrorKind::kConflict, "another writer has changed {} meanwhile", target.name);
    plan.Write(run, landing_tid);
    const TableState landed = snapshot.StateOf(kept.id);
    run.commit().totals.inputs.tables = {{kept.id, landed.generation, {version_before, landed.version}}};
    // So that an erasure since then is a conflict.
    run.commit().totals.inputs.pinned_version = planned.version;
  });
  return transaction.Control({TransactionControl::Verb::kCommit});
}

// What the user may not have meant.
void Remark(Reporter& reporter, const Table& target, const Sheet& sheet, const LoadPlan& plan) {
  if (sheet.lines.empty()) return reporter.Warn(std::format("{} has no rows", sheet.name));
  if (const int64_t erased = std::ssize(plan.erased_records()); erased > 0)
    reporter.Warn(std::format("left out {} that had been erased", Count(erased, "row")));
  if (sheet.lines_above_header > 0)
    reporter.Note(std::format("passed over {} above the header", Count(sheet.lines_above_header, "line")));
  if (!sheet.unknown_columns.empty()) {
    reporter.Warn(std::format("left out {}, as {} has no such column",
                              Abbreviate(Join(sheet.unknown_columns | std::views::transform(ShownCell), ", "), 300),
                              target.name));
  }
  if (const std::vector<std::string> missing = plan.MissingColumns(); !missing.empty()) {
    reporter.Warn(std::format("{} lacks {}: new rows get NULL there, and the others keep what they have", sheet.name,
                              Join(missing, ", ")));
  }
  if (plan.other_rows() > 0)
    reporter.Note(std::format("{} also keeps {} that the file lacks", target.name, Count(plan.other_rows(), "row")));
}

}  // namespace

LoadOutcome LoadFile(Lake& lake, const LoadRequest& request) {
  lake.rights().RequireWriting("load a file");
  lake.rights().RequireTable(request.table);
  Engine engine = lake.EngineForCaller();
  LoadOutcome outcome;
  std::set<int64_t> tables;
  RetryConflicts([&] {
    const Table target = TableToLoad(*lake.catalog().Pin().definitions, request.table, request.mode);
    const Sheet sheet = ReadSheet(engine, request.shown_name, request.bytes, request.options, target.columns);
    const auto turn = request.dry_run ? nullptr : lake.catalog().AwaitTurn(target.id);
    const Snapshot snapshot = lake.catalog().Pin();
    if (snapshot.definitions->GetTable(request.table) != target)
      Fail(ErrorKind::kConflict, "{} was altered meanwhile", target.name);
    const FileToKeep file = {request.source, request.bytes, sheet.layout, sheet.continuing_lines};
    const Table* kept = snapshot.definitions->FindTable(NameOfKeptFiles(target.name));
    LoadPlan plan(engine, snapshot, target, sheet, request.mode,
                  kept != nullptr ? ErasedRowsOf(file, {lake.database(), kept->id}) : std::set<int64_t>());
    const auto erased =
        std::ranges::count_if(sheet.records, [&](int64_t record) { return plan.erased_records().contains(record); });
    const RowCounts& counts = plan.counts();
    outcome = {counts, std::ssize(sheet.lines) - erased - counts.inserted - counts.updated};
    // Also when nothing differs: an earlier command may have died, or been told not to run them.
    tables = {target.id};
    if (request.dry_run) {
      outcome.changes = plan.Changes(kChangesShownMax);
    } else if (counts.inserted + counts.updated + counts.deleted > 0) {
      tables = CommitLoad(lake, file, snapshot, target, plan);
    }
    Remark(lake.reporter(), target, sheet, plan);
  });
  if (request.dry_run || request.tasks == TaskTiming::kNone) return outcome;
  TaskRunner tasks(lake.Tasks(), lake.reporter(), lake.rights());
  Attempt(lake.reporter(), kAfterCommitting, [&] { tasks.RunDue(tables); });
  tasks.ReportTotals();
  return outcome;
}

}  // namespace ingot
