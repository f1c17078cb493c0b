#include <ranges>
#include "base/core/patience.h"
#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"
#include "front/verbs/command.h"
#include "front/verbs/operations.h"
#include "intake/landing/restore.h"
#include "refine/janitor/repair.h"
#include "refine/task/retract.h"
#include "refine/task/task_runner.h"

namespace ingot {
namespace {

void DeclareCaution(OptionList& options, RebuildOptions& rebuild) {
  options.Flag("--dry-run", rebuild.dry_run, "Do all the work and report it, but change nothing").Sent("dry_run");
  options.Flag("--force", rebuild.force, "Go on although rows would be lost that no task can write again")
      .Sent("force");
  options.Add("--keep", rebuild.kept_tables, "TABLE", "Leave a table below as it is; may be repeated").Sent("keep");
}

RebuildOptions WithNamesParsed(RebuildOptions rebuild) {
  for (std::string& name : rebuild.kept_tables) name = ParseName(name);
  return rebuild;
}

// What kept a task from getting on may be gone.
std::vector<TableChange> ThenRunTasks(Lake& lake, const std::string& root, const RebuildOptions& options,
                                      std::vector<TableChange> changes) {
  if (options.dry_run) return changes;
  const std::shared_ptr<const Definitions> definitions = lake.catalog().Pin().definitions;
  std::set<int64_t> tables = {definitions->GetTable(root).id};
  for (const Trigger& trigger : std::views::values(definitions->triggers)) {
    const std::string& target = definitions->GetTable(definitions->GetTask(trigger.task_id).target_id).name;
    if (std::ranges::contains(changes, target, &TableChange::table)) tables.insert(trigger.table_id);
  }
  TaskRunner tasks(lake.Tasks(), lake.reporter());
  tasks.RunDue(tables);
  tasks.ReportTotals();
  return changes;
}

void Report(const Command& command, const RebuildOptions& rebuild, const std::vector<TableChange>& changes) {
  if (!changes.empty() || command.options.format != Format::kTable) ReportOf(changes).WriteTo(*command.Results());
  if (rebuild.dry_run) command.terminal.Note("this was a dry run, and nothing was changed");
}

enum class Lookups { kThen, kNow };

struct RebuildVerb final : Verb {
  std::string table;
  std::optional<int64_t> since_ms;
  Lookups lookups = Lookups::kThen;
  RebuildOptions rebuild;

  void Declare(OptionList& options) override {
    options.Table(table);
    options.Time("--since", since_ms, "Keep the rows that the tables had at this time").Sent("since_ms");
    options
        .Choice("--lookups", lookups, {"then", "now"},
                "Read other tables as each run did, or as they are (default then)")
        .Sent("lookups");
    DeclareCaution(options, rebuild);
  }

  void Run(const Command& command) override {
    rebuild.since_version = since_ms.value_or(1) - 1;
    rebuild.uses_present_lookups = lookups == Lookups::kNow;
    const Patience patience = Patience::Until({command.cancellation});
    Lake lake = command.Open(IfMissing::kFail);
    Report(command, rebuild, RebuildTable(lake, ParseName(table), WithNamesParsed(rebuild)));
  }
};

struct RetractVerb final : Verb {
  NamedSource file;
  std::optional<std::string> condition;
  bool undo = false;
  RebuildOptions rebuild;

  void Declare(OptionList& options) override {
    options.Table(file.table);
    options.Add("SOURCE", file.source, "", "The path that the file was landed from");
    options.Add("--source-version", file.source_version, "N", "An earlier version of a rotated file");
    options.Add("--where", condition, "EXPR", "In place of a file: the rows, from any source, for which this holds");
    options.Flag("--undo", undo, "Bring it back");
    DeclareCaution(options, rebuild);
  }

  void Run(const Command& command) override {
    file.table = ParseName(file.table);
    if (file.source.has_value() == condition.has_value()) Fail(ErrorKind::kUsage, "give either a SOURCE or --where");
    if (condition && file.source_version) Fail(ErrorKind::kUsage, "--source-version goes with a SOURCE");
    // The lines of a request have a source, but are no file. A note may follow the request's name.
    if (file.source && file.source->starts_with("ingot://"))
      condition =
          (file.source->contains(' ') ? "source = " : "split_part(source, ' ', 1) = ") + QuoteString(*file.source);
    rebuild = WithNamesParsed(rebuild);
    const Patience patience = Patience::Until({command.cancellation});
    Lake lake = command.Open(IfMissing::kFail);
    Report(command, rebuild, condition ? RetractWhere(lake) : RetractFile(lake, file, undo, rebuild));
  }

  std::vector<TableChange> RetractWhere(Lake& lake) const {
    const Table table = lake.catalog().Pin().definitions->GetTable(file.table);
    if (!table.IsLanding())
      Fail(ErrorKind::kInvalid,
           "{} is not a bronze or telemetry table; retract the lines that its rows came from, which ingot why shows",
           table.name);
    lake.streams().PublishForReading();
    return ThenRunTasks(
        lake, table.name, rebuild,
        RetractRows(lake.services(), lake.engine(), lake.reporter(), table, condition.value(), undo, rebuild));
  }
};

}  // namespace

TextResult ReportOf(const std::vector<TableChange>& changes) {
  TextResult report = {
      .columns = {{"table"}, {"measure"}, {"before", CellKind::kNumber}, {"after", CellKind::kNumber}}};
  for (const TableChange& change : changes)
    report.rows.push_back({change.table, change.measure, change.before, change.after});
  return report;
}

void AddRebuildVerbs(VerbList& verbs) {
  verbs.Add<RebuildVerb>({.name = "rebuild",
                          .help = "Derive a table and all below it again, with today's tasks",
                          .scope = TokenScope::kWrite,
                          .is_endless = true});
  verbs.Add<RetractVerb>(
      {.name = "retract", .help = "Take a wrong file, or wrong lines, out of a table and all below it"});
}

std::vector<TableChange> RebuildTable(Lake& lake, const std::string& table, const RebuildOptions& options) {
  return ThenRunTasks(lake, table, options, Rebuild(lake.services(), lake.engine(), lake.reporter(), {table, options}));
}

std::vector<TableChange> RetractFile(Lake& lake, const NamedSource& file, bool undo, const RebuildOptions& options) {
  const Table table = BronzeTableNamed(lake, file.table);
  const Source source = GetSourceNamed(lake.database(), table, file.source.value(), file.source_version);
  const Source whole = LastContinuationOf(lake.database(), source);
  const bool makes_way = !undo && !options.dry_run && HasLostLines(lake.engine(), table, whole);
  std::vector<TableChange> changes =
      RetractSource(lake.services(), lake.engine(), lake.reporter(), table, source, undo, options);
  if (makes_way) {
    ForgetContent(lake.database(), whole);
    lake.reporter().Note(std::format("{} had lost lines, so ingot land will take it again", whole.name));
  }
  return ThenRunTasks(lake, table.name, options, std::move(changes));
}

}  // namespace ingot
