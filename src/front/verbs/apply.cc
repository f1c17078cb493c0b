#include "refine/ddl/apply.h"

#include <filesystem>
#include <format>
#include <ranges>

#include "base/core/text.h"
#include "engine/sql/names.h"
#include "front/verbs/command.h"
#include "front/verbs/operations.h"
#include "front/verbs/remote.h"
#include "refine/task/task_runner.h"
#include "storage/files/find_files.h"

namespace ingot {
namespace {

struct ApplyVerb final : Verb {
  std::vector<std::string> paths;
  std::vector<std::string> names;
  std::vector<std::string> texts;
  bool prunes = false;
  RebuildOptions rebuild;

  void Declare(OptionList& options) override {
    options.Positional("PATH", paths, "SQL files, or folders whose .sql files are meant");
    options.Add("", names, "", "").Sent("names");
    options.Add("", texts, "", "").Sent("texts");
    options.Flag("--dry-run", rebuild.dry_run, "Show the plan and how the rows would change, but change nothing")
        .Sent("dry_run");
    options.Flag("--prune", prunes, "Drop what the files lack").Sent("prune");
    options.Flag("--force", rebuild.force, "Derive a view again although rows would be lost").Sent("force");
    options.Add("--keep", rebuild.kept_tables, "TABLE", "Leave a task's table below a view as it is; may be repeated")
        .Sent("keep");
  }

  void ReadFiles() {
    for (const std::string& path : paths) {
      const bool is_file = std::filesystem::is_regular_file(path);
      for (const std::filesystem::path& file :
           is_file ? std::vector<std::filesystem::path>{path} : FindFiles(path, {.include = {"*.sql"}})) {
        const std::string name = std::filesystem::proximate(file);
        if (std::ranges::contains(names, name)) continue;
        names.push_back(name);
        texts.push_back(ReadScript(file));
      }
    }
    if (names.empty()) Fail(ErrorKind::kNotFound, "there is no .sql file in {}", Join(paths, ", "));
  }

  void Run(const Command& command) override {
    if (!command.open_served) ReadFiles();
    if (command.options.server) return RunThroughServer(command.invocation, command.terminal);
    Lake lake = command.Open(rebuild.dry_run ? IfMissing::kPretendEmpty : IfMissing::kCreate);
    for (std::string& name : rebuild.kept_tables) name = ParseName(name);
    std::vector<SqlFile> files;
    for (const auto& [name, text] : std::views::zip(names, texts)) files.push_back({name, text});
    RetryConflicts([&] { Apply(command, lake, files); });
    if (rebuild.dry_run) return command.terminal.Note("this was a dry run, and nothing was changed");
    TaskRunner tasks(lake.Tasks(), lake.reporter());
    tasks.RunDue(fired);
    tasks.ReportTotals();
  }

  void Apply(const Command& command, Lake& lake, std::span<const SqlFile> files) {
    Engine engine = lake.EngineForCaller();
    Definer definer(engine, lake.catalog().Pin());
    const std::vector<std::string> lacking = ApplyFiles(definer, files, prunes);
    definer.CheckDependents();
    const std::optional<RebuildRequest> request = definer.RequestToRebuild(rebuild);
    // What is only new needs no swap, and an empty lake has no rows to show.
    const bool rebuilds = request && (definer.needs_rebuild() || (rebuild.dry_run && definer.snapshot().version > 0));
    const std::vector<TableChange> changes =
        rebuilds ? Rebuild(lake.services(), lake.engine(), lake.reporter(), *request) : std::vector<TableChange>();
    if (!rebuilds && !rebuild.dry_run) definer.Store();
    if (rebuilds && !rebuild.dry_run) definer.StoreAlertsAfterRebuild();
    fired = definer.tables_to_fire();
    Report(command, definer, changes);
    for (const std::string& warning : rebuild.dry_run ? std::vector<std::string>() : definer.AlertWarnings())
      command.terminal.Warn(warning);
    if (!lacking.empty())
      command.terminal.Note(std::format("the files lack {}; --prune drops what they lack", Join(lacking, ", ")));
  }

  static void Report(const Command& command, const Definer& definer, const std::vector<TableChange>& changes) {
    TextResult plan = {.columns = {{"action"}, {"kind"}, {"name"}}};
    for (const auto& [action, kind, name] : definer.changes()) {
      const TextResult::Cells row = {action, std::string(NounFor(kind)), name};
      if (!std::ranges::contains(plan.rows, row)) plan.rows.push_back(row);
      if (action != "replace" || kind != ObjectKind::kTask) continue;
      const Definitions& definitions = *definer.snapshot().definitions;
      const std::string& target = definitions.GetTable(definitions.GetTask(name).target_id).name;
      if (!std::ranges::contains(changes, target, &TableChange::table))
        command.terminal.Note(
            std::format("task {} takes its new SQL for new rows; ingot rebuild {} derives the old ones again", name,
                        NameInSql(target)));
    }
    if (plan.rows.empty()) command.terminal.Note("the definitions are already as given");
    const std::unique_ptr<ResultSink> results = command.Results();
    if (command.options.format == Format::kTable) {
      if (!plan.rows.empty()) plan.WriteTo(*results);
      if (!changes.empty()) ReportOf(changes).WriteTo(*results);
      return;
    }
    // Programs get one result.
    TextResult report = ReportOf(changes);
    plan.columns.insert(plan.columns.end(), report.columns.begin() + 1, report.columns.end());
    for (TextResult::Cells& row : plan.rows) row.resize(plan.columns.size());
    for (TextResult::Cells& row : report.rows) {
      row.insert(row.begin(), {"derive", "table"});
      plan.rows.push_back(std::move(row));
    }
    plan.WriteTo(*results);
  }

  std::set<int64_t> fired;
};

}  // namespace

void AddApplyVerb(VerbList& verbs) {
  verbs.Add<ApplyVerb>({.name = "apply",
                        .help = "Make the lake's definitions those of some SQL files",
                        .scope = TokenScope::kWrite,
                        .is_endless = true,
                        .sends_itself = true});
}

}  // namespace ingot
