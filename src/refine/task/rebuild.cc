#include "refine/task/rebuild.h"

#include <ranges>

#include "base/core/text.h"
#include "engine/dml/rewrite.h"
#include "engine/sql/names.h"
#include "refine/task/rebuild_plan.h"
#include "refine/task/replay.h"
#include "refine/task/table_changes.h"
#include "refine/task/task_run.h"
#include "storage/catalog/staging.h"

namespace ingot {
namespace {

// The lake with the definitions that the rebuild goes by.
Snapshot PinFor(Catalog& catalog, const RebuildRequest& request) {
  Snapshot snapshot = catalog.Pin();
  if (!request.redefinition) return snapshot;
  const auto& [before, after] = *request.redefinition;
  if (snapshot.definitions->revision != before.definitions->revision)
    Fail(ErrorKind::kInvalid,
         "another process changed the definitions meanwhile, so nothing was changed; run it again");
  snapshot.definitions = after.definitions;
  std::erase_if(snapshot.windows, [&](const auto& window) { return !after.windows.contains(window.first); });
  snapshot.windows.insert(after.windows.begin(), after.windows.end());
  return snapshot;
}

// So that no other table gets the ids under which new ones are staged.
void TakeIdsOf(Catalog& catalog, Redefine& redefinition) {
  catalog.Reserve(redefinition.before, redefinition.after);
  for (Snapshot* snapshot : {&redefinition.before, &redefinition.after}) {
    auto definitions = std::make_shared<Definitions>(*snapshot->definitions);
    ++definitions->revision;
    snapshot->definitions = definitions;
    snapshot->hold = nullptr;
  }
}

class Rebuilder {
 public:
  Rebuilder(const RunServices& services, Engine& engine, Reporter& reporter, RebuildRequest& request,
            const Snapshot& start)
      : services_(services),
        engine_(engine),
        reporter_(reporter),
        request_(request),
        definitions_(start.definitions),
        root_(definitions_->GetTable(request.root)),
        plan_(engine, start, request) {
    if (plan_.tables().empty() && !request.retraction)
      Fail(ErrorKind::kInvalid, "no task writes or reads {}, so there is nothing to rebuild", root_.name);
    CheckNothingIsLost(start);
  }

  std::vector<TableChange> Run() {
    if (request_.land_hidden) {
      source_move_ = request_.land_hidden(request_.retraction.value());
      if (!source_move_) return {};
      request_.land_hidden = [move = source_move_](Retraction& /*complete*/) { return move; };
    }
    Stage(Live());
    Replay replay(services_, engine_, reporter_, plan_, [this] { return Staged(); });
    // First without holding anything up, and then what came meanwhile, with the live tasks waiting.
    ReplayUpTo(Live(), replay);
    std::vector<std::unique_ptr<AdvisoryLock>> turns;
    for (const int64_t table_id :
         options_.dry_run ? std::set<int64_t>() : std::set(plan_.tables().begin(), plan_.tables().end()))
      turns.push_back(services_.catalog.AwaitTurn(table_id));
    Snapshot before;
    Snapshot after;
    std::map<int64_t, std::pair<int64_t, int64_t>> rejects;
    RetryConflicts([&] {
      ReplayUpTo(before = Live(), replay);
      after = Staged();
      rejects = CountRejects();
      if (!options_.dry_run) Swap(before, replay);
    });
    turns.clear();
    replay.Report();
    if (request_.redefinition) before.definitions = request_.redefinition->before.definitions;
    for (const TaskNode& node : plan_.pipeline().nodes()) {
      const auto is_replaced = [&](int64_t table_id) { return plan_.Replaces(table_id); };
      if (!request_.redefinition || is_replaced(node.task.target_id) ||
          std::ranges::none_of(node.Inputs(), is_replaced))
        continue;
      const std::string target = NameInSql(definitions_->GetTable(node.task.target_id).name);
      reporter_.Note(std::format("{0} keeps the rows that task {1} has written; ingot rebuild {0} derives them again",
                                 target, node.task.name));
    }
    return request_.reports ? Compare(before, after, rejects) : std::vector<TableChange>();
  }

 private:
  Snapshot Live() const { return PinFor(services_.catalog, request_); }

  // A table, and its states if it is a materialized view.
  std::vector<const Table*> PartsOf(int64_t table_id) const {
    std::vector<const Table*> parts = {&definitions_->GetTable(table_id)};
    for (const Table& state : parts.front()->states) parts.push_back(&state);
    return parts;
  }

  void ReplayUpTo(const Snapshot& live, Replay& replay) {
    CheckSameDefinitions(*live.definitions);
    plan_.journal().ReadOn(live);
    CheckNothingIsLost(live);
    replay.Pass(live);
  }

  void CheckNothingIsLost(const Snapshot& snapshot) {
    const std::set<std::string> risks = plan_.RowsAtRisk(snapshot);
    if (!risks.empty() && !options_.force && !options_.dry_run) {
      Fail(ErrorKind::kInvalid, "{}{}", Join(risks, "\n  "),
           request_.retraction
               ? "\n  Nothing was changed. ingot retract --force accepts that, and --keep leaves a table out"
           : request_.redefinition ? "\n  Nothing was changed. ingot apply --force accepts that"
           : plan_.keeps_code() ? ""
                                : "\n  Nothing was changed. --force accepts that, --since with a later time keeps the "
                                  "older rows, and --keep leaves a table out");
    }
    for (const std::string& risk : risks) {
      if (warned_.insert(risk).second) reporter_.Warn(risk);
    }
  }

  void CheckSameDefinitions(const Definitions& now) const {
    const auto is_same = [&](int64_t table_id) {
      return now.FindTable(table_id) != nullptr && *now.FindTable(table_id) == definitions_->GetTable(table_id);
    };
    if (now.tasks != definitions_->tasks || now.triggers != definitions_->triggers ||
        now.views != definitions_->views || !is_same(root_.id) || !std::ranges::all_of(plan_.tables(), is_same)) {
      Fail(ErrorKind::kInvalid,
           "the pipeline's definitions changed during the rebuild, which changed nothing; run it again");
    }
  }

  void Stage(const Snapshot& start) {
    // Above the first generation and all since, as staging takes a version.
    generation_ = start.version + 2;
    for (const int64_t table_id : plan_.tables()) {
      for (const Table* table : PartsOf(table_id)) Stage(start, *table, plan_.KeptVersionOf(table_id));
    }
  }

  void Stage(const Snapshot& start, const Table& table, int64_t kept_version) {
    const RunStart record = {.kind = RunKind::kStage,
                             .instance = {{"table", table.name}, {kGenerationVariable, std::to_string(generation_)}}};
    ingot::Run::Execute(services_, record, [&](ingot::Run& run) {
      std::vector<Segment> shared;
      for (Segment& segment : LiveSegments(database_, start.GenerationOf(table.id), start.version, {0, kept_version})) {
        if (segment.version <= kept_version) {
          shared.push_back(std::move(segment));
          continue;
        }
        run.commit().rewrites.push_back(Rewrite(
            engine_, start, {.table = table, .segments = {segment}, .up_to_version = kept_version}, generation_, run));
      }
      run.commit().edits.emplace_back(StageTable{start.GenerationOf(table.id), generation_, kept_version,
                                                 plan_.chain().ArrivalOf(start, table.id, kept_version),
                                                 std::move(shared)});
    });
  }

  // The lake as it would be after the swap.
  Snapshot Staged() {
    Snapshot snapshot = Live();
    CheckSameDefinitions(*snapshot.definitions);
    ShowStaged(database_, snapshot);
    // Or the replay would write to the live table.
    for (const int64_t table_id : plan_.tables()) {
      if (snapshot.StateOf(table_id).generation != generation_)
        Fail(ErrorKind::kInvalid, "the rebuild was taken for dead, and changed nothing; run it again");
    }
    if (!request_.retraction) return snapshot;
    TableState& state = snapshot.tables[root_.id];
    if (!retractions_ || retractions_version_ != state.retractions_version)
      retractions_ = std::make_shared<const Retractions>(state.retractions->With(*request_.retraction));
    retractions_version_ = state.retractions_version;
    state.retractions = retractions_;
    return snapshot;
  }

  void Swap(const Snapshot& live, Replay& replay) {
    SwapTables swap = {
        .definitions_revision = live.definitions->revision, .generation = generation_, .windows = replay.Windows(live)};
    std::map<int64_t, std::set<int64_t>> readers = plan_.Readers();
    for (const int64_t table_id : plan_.tables()) {
      for (const Table* part : PartsOf(table_id) | std::views::reverse)
        swap.tables.push_back(
            {live.GenerationOf(part->id), live.StateOf(part->id).version, plan_.KeptVersionOf(table_id)});
      for (const TaskNode* node : plan_.TasksOf(table_id)) {
        swap.tables.back().task_ids.push_back(node->task.id);
        // Its old rows have another query's columns.
        if (request_.fresh_task_ids.contains(node->task.id)) readers.erase(table_id);
      }
      swap.tables.back().reader_ids = readers[table_id];
    }
    const RunStart record = {.kind = plan_.keeps_code() ? RunKind::kRetract : RunKind::kRebuild,
                             .instance = {{"table", root_.name}, {kGenerationVariable, std::to_string(generation_)}}};
    ingot::Run::Execute(services_, record, [&](ingot::Run& run) {
      if (request_.redefinition) run.commit().edits.emplace_back(*request_.redefinition);
      run.commit().edits.emplace_back(swap);
      if (request_.retraction)
        run.commit().edits.emplace_back(RetractLandings{root_.id, *request_.retraction, plan_.tables()});
      run.commit().source = source_move_;
    });
  }

  // Before and after, by target.
  std::map<int64_t, std::pair<int64_t, int64_t>> CountRejects() const {
    std::map<int64_t, std::pair<int64_t, int64_t>> rejects;
    for (const int64_t table_id : plan_.tables()) {
      for (const TaskNode* node : plan_.TasksOf(table_id)) {
        rejects[table_id].first += CountOpenRejects(database_, node->task.id);
        rejects[table_id].second += CountRejectsAfterSwap(database_, node->task.id, plan_.KeptVersionOf(table_id));
      }
    }
    return rejects;
  }

  std::vector<TableChange> Compare(const Snapshot& before, const Snapshot& after,
                                   std::map<int64_t, std::pair<int64_t, int64_t>>& rejects) {
    std::vector<TableChange> changes;
    if (request_.retraction) changes = CompareTable(engine_, reporter_, before, after, root_);
    for (const int64_t table_id : plan_.tables()) {
      const Table& table = definitions_->GetTable(table_id);
      std::ranges::move(CompareTable(engine_, reporter_, before, after, table), std::back_inserter(changes));
      changes.push_back(
          {table.name, "rejects", std::to_string(rejects[table_id].first), std::to_string(rejects[table_id].second)});
    }
    for (const auto& [table, measure, was, is] : changes) {
      if (request_.retraction || request_.redefinition || measure != "rows" || !was ||
          std::stoll(is.value()) >= std::stoll(*was))
        continue;
      reporter_.Warn(std::format("{} has fewer rows when rebuilt: {}, and {} before", table, *is, *was));
    }
    return changes;
  }

  const RunServices& services_;
  Database& database_ = services_.catalog.database();
  Engine& engine_;
  Reporter& reporter_;
  RebuildRequest& request_;
  const RebuildOptions& options_ = request_.options;
  std::shared_ptr<const Definitions> definitions_;
  Table root_;
  RebuildPlan plan_;
  std::optional<SourceMove> source_move_;
  // The root's as they will be, and the version of those that they were made from.
  std::shared_ptr<const Retractions> retractions_;
  int64_t retractions_version_ = 0;
  int64_t generation_ = 0;
  std::set<std::string> warned_;
};

}  // namespace

std::vector<TableChange> Rebuild(const RunServices& services, Engine& engine, Reporter& reporter,
                                 RebuildRequest request) {
  Database& database = services.catalog.database();
  // The janitor takes it too, for a moment.
  const std::unique_ptr<AdvisoryLock> lock =
      services.catalog.AwaitLock(kRebuildLock, request.reports ? 1000 : kTurnWaitMsMax);
  if (!lock) Fail(ErrorKind::kBusy, "another rebuild or retraction is running; there is one at a time");
  DiscardStaging(database);
  if (request.redefinition) TakeIdsOf(services.catalog, *request.redefinition);
  try {
    const auto rebuild = [&] {
      Rebuilder rebuilder(services, engine, reporter, request, PinFor(services.catalog, request));
      return rebuilder.Run();
    };
    std::vector<TableChange> changes;
    try {
      changes = rebuild();
    } catch (const NeedsWholeHistory&) {
      DiscardStaging(database);
      request.options.since_version = 0;
      changes = rebuild();
    }
    DiscardStaging(database);
    // What it staged has no grace period, and all else keeps its own.
    if (request.options.dry_run) DeleteUnusedSegments(services, INT64_MAX);
    return changes;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnavailable) DiscardStaging(database);
    throw;
  }
}

}  // namespace ingot
