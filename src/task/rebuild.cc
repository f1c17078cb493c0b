#include "task/rebuild.h"

#include <ranges>

#include "base/text.h"
#include "base/time.h"
#include "catalog/commit_log.h"
#include "catalog/losses.h"
#include "catalog/staging.h"
#include "dml/rewrite.h"
#include "task/rebuild_plan.h"
#include "task/table_changes.h"
#include "task/task_run.h"

namespace ingot {
namespace {

class Rebuilder {
 public:
  Rebuilder(const RunServices& services, Engine& engine, Reporter& reporter, const std::string& root,
            const RebuildOptions& options, const std::optional<Retraction>& retraction)
      : services_(services),
        database_(services.catalog.database()),
        engine_(engine),
        reporter_(reporter),
        options_(options),
        retraction_(retraction) {
    const Snapshot start = services.catalog.Pin();
    definitions_ = start.definitions;
    root_ = definitions_->GetTable(root);
    plan_ = PlanRebuild(engine, start, root_, options.since_version);
    if (plan_.tables.empty() && !retraction)
      Fail(ErrorKind::kInvalid, "no task writes or reads {}, so there is nothing to rebuild", root);
    if (plan_.kept_version < std::min(options.since_version, start.version) && !retraction) {
      reporter.Note(std::format("that time is within what an earlier rebuild derived, so this one goes back to {}",
                                plan_.kept_version == 0 ? "the beginning" : FormatTime(plan_.kept_version)));
    }
    CheckNothingIsLost(start);
    tasks_ = plan_.tasks;
    generation_ = start.version + 1;
    for (const ReplayedTask& replayed : tasks_) bytes_total_ += Unread(start, replayed).bytes;
    Stage(start);
  }

  std::vector<TableChange> Run() {
    // First without holding anything up, and then what came meanwhile, with the live tasks waiting.
    Replay(services_.catalog.Pin(), false);
    std::vector<std::unique_ptr<AdvisoryLock>> turns;
    for (const int64_t table_id :
         options_.dry_run ? std::set<int64_t>() : std::set(plan_.tables.begin(), plan_.tables.end())) {
      turns.push_back(services_.catalog.AwaitTurn(table_id));
    }
    Snapshot before;
    Snapshot after;
    std::map<int64_t, std::pair<int64_t, int64_t>> rejects;
    RetryConflicts([&] {
      before = services_.catalog.Pin();
      CheckSameDefinitions(*before.definitions);
      CheckNothingIsLost(before);
      Replay(before, true);
      after = Staged();
      rejects = CountRejects();
      if (!options_.dry_run) Swap(before);
    });
    turns.clear();
    return Compare(before, after, rejects);
  }

 private:
  void CheckNothingIsLost(const Snapshot& snapshot) {
    const std::vector<std::string> risks = RowsAtRisk(database_, snapshot, plan_);
    if (!risks.empty() && !options_.force && !options_.dry_run) {
      Fail(ErrorKind::kInvalid, "{}\n  Nothing was changed. --force accepts the loss{}", Join(risks, "\n  "),
           retraction_ ? "" : ", and --since with a later time keeps the older rows");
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
        now.views != definitions_->views || !is_same(root_.id) || !std::ranges::all_of(plan_.tables, is_same)) {
      Fail(ErrorKind::kInvalid,
           "the pipeline's definitions changed during the rebuild, which changed nothing; run it again");
    }
  }

  void Stage(const Snapshot& start) {
    for (const int64_t table_id : plan_.tables) {
      const Table& table = definitions_->GetTable(table_id);
      const RunStart record = {.service = "stage",
                               .instance = {{"table", table.name}, {kGenerationVariable, std::to_string(generation_)}}};
      ingot::Run::Execute(services_, record, [&](ingot::Run& run) {
        std::vector<Segment> shared;
        for (Segment& segment :
             LiveSegments(database_, start.GenerationOf(table_id), start.version, {0, plan_.kept_version})) {
          if (segment.version <= plan_.kept_version) {
            shared.push_back(std::move(segment));
            continue;
          }
          run.commit().rewrites.push_back(
              Rewrite(engine_, start, {.table = table, .segments = {segment}, .up_to_version = plan_.kept_version},
                      generation_, run));
        }
        run.commit().steps.emplace_back([&, table_id, shared](Database& database, int64_t version) {
          StageTable(database, start.GenerationOf(table_id), generation_, plan_.kept_version, shared, version);
        });
      });
    }
  }

  // The lake as it would be after the swap.
  Snapshot Staged() const {
    Snapshot snapshot = services_.catalog.Pin();
    ShowStaged(database_, snapshot);
    if (retraction_) snapshot.tables[root_.id].retracted = RetractedAfter(snapshot);
    return snapshot;
  }

  std::vector<int64_t> RetractedAfter(const Snapshot& snapshot) const {
    const std::vector<int64_t> before = snapshot.StateOf(root_.id).retracted;
    std::set<int64_t> versions(before.begin(), before.end());
    for (const int64_t version : retraction_->versions)
      retraction_->undoes ? void(versions.erase(version)) : void(versions.insert(version));
    return {versions.begin(), versions.end()};
  }

  CommitTotals Unread(const Snapshot& snapshot, const ReplayedTask& replayed) const {
    if (!replayed.window_trigger) return {};
    return SumCommits(database_, snapshot.GenerationOf(replayed.window_trigger->table_id),
                      {replayed.position, INT64_MAX});
  }

  // A task without a window would repeat its rows if it ran in both passes, so it and all after it wait for the last.
  void Replay(const Snapshot& live, bool is_last_pass) {
    for (ReplayedTask& replayed : tasks_) {
      if (replayed.window_trigger) {
        ReplayWindows(live, replayed);
      } else if (!is_last_pass) {
        return;
      } else if (ran_once_.emplace(replayed.task.id, live).second) {
        RunTask(services_, engine_, Staged(), replayed.task, RequestFor(replayed.task, {}), {.is_staged = true},
                nullptr);
      }
    }
  }

  void ReplayWindows(const Snapshot& live, ReplayedTask& replayed) {
    const Trigger& trigger = *replayed.window_trigger;
    int64_t goal = trigger.suspended || trigger.IsScheduled() ? live.WindowOf(trigger).version
                                                              : live.StateOf(trigger.table_id).version;
    if (plan_.Replaces(trigger.table_id)) goal = INT64_MAX;
    for (int64_t commits_max = kWindowCommitsMax;;) {
      const Snapshot staged = Staged();
      const CommitTotals taken = FirstCommits(database_, staged.GenerationOf(trigger.table_id),
                                              {replayed.position, goal}, commits_max, kWindowRowsMax);
      if (taken.commits == 0) return;
      reporter_.Progress(replayed.task.name, bytes_done_, bytes_total_);
      WriteRequest request = RequestFor(replayed.task, {});
      request.context.window = {trigger.table_id, {replayed.position, taken.last_version}};
      request.window_rows = taken.rows;
      try {
        RunTask(services_, engine_, staged, replayed.task, request, {.is_staged = true}, nullptr);
        replayed.position = taken.last_version;
        bytes_done_ += taken.bytes;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kLimit || taken.commits == 1) throw;
        commits_max = taken.commits / 2;
      }
    }
  }

  void Swap(const Snapshot& live) {
    const RunStart record = {.service = retraction_ ? "retract" : "rebuild",
                             .instance = {{"table", root_.name}, {kGenerationVariable, std::to_string(generation_)}}};
    ingot::Run::Execute(services_, record, [&](ingot::Run& run) {
      run.commit().steps.emplace_back([&, tid = run.tid()](Database& database, int64_t version) {
        RequireDefinitions(database, live.definitions->revision);
        for (const int64_t table_id : plan_.tables)
          SwapTable(database, live, {table_id, generation_}, plan_.kept_version, tid, version);
        MoveWindows(live, version);
        if (!retraction_) return;
        SetRetracted(database, root_.id, RetractedAfter(live));
        if (!retraction_->undoes)
          RecordLoss(database, root_.id, {kRetraction, version, std::ranges::min(retraction_->versions) - 1, version});
      });
    });
  }

  void MoveWindows(const Snapshot& live, int64_t version) {
    for (const WindowKey& key : std::views::keys(live.windows)) {
      const auto replayed = std::ranges::find(tasks_, key.task_id, [](const ReplayedTask& one) { return one.task.id; });
      if (plan_.Replaces(key.table_id) &&
          std::ranges::contains(plan_.tables, definitions_->GetTask(key.task_id).target_id)) {
        SetWindow(database_, key, version);
      } else if (replayed != tasks_.end() && !replayed->window_trigger) {
        SetWindow(database_, key, ran_once_.at(key.task_id).StateOf(key.table_id).version);
      } else if (replayed != tasks_.end() && replayed->window_trigger->table_id == key.table_id) {
        SetWindow(database_, key, replayed->position);
      }
    }
    for (const ReplayedTask& replayed : tasks_) SwapRejects(database_, replayed.task.id, plan_.kept_version);
  }

  // Before and after, by target.
  std::map<int64_t, std::pair<int64_t, int64_t>> CountRejects() const {
    std::map<int64_t, std::pair<int64_t, int64_t>> rejects;
    for (const ReplayedTask& replayed : tasks_) {
      rejects[replayed.task.target_id].first += CountOpenRejects(database_, replayed.task.id);
      rejects[replayed.task.target_id].second += CountRejectsAfterSwap(database_, replayed.task.id, plan_.kept_version);
    }
    return rejects;
  }

  std::vector<TableChange> Compare(const Snapshot& before, const Snapshot& after,
                                   std::map<int64_t, std::pair<int64_t, int64_t>>& rejects) {
    std::vector<TableChange> changes;
    if (retraction_) changes = CompareTable(engine_, before, after, root_);
    for (const int64_t table_id : plan_.tables) {
      const Table& table = definitions_->GetTable(table_id);
      std::ranges::move(CompareTable(engine_, before, after, table), std::back_inserter(changes));
      changes.push_back(
          {table.name, "rejects", std::to_string(rejects[table_id].first), std::to_string(rejects[table_id].second)});
    }
    return changes;
  }

  const RunServices& services_;
  Database& database_;
  Engine& engine_;
  Reporter& reporter_;
  const RebuildOptions& options_;
  const std::optional<Retraction>& retraction_;
  std::shared_ptr<const Definitions> definitions_;
  Table root_;
  RebuildPlan plan_;
  std::vector<ReplayedTask> tasks_;       // The plan's, as far as they have come.
  std::map<int64_t, Snapshot> ran_once_;  // What each task without a window has read at least.
  int64_t generation_ = 0;
  int64_t bytes_done_ = 0;
  int64_t bytes_total_ = 0;
  std::set<std::string> warned_;
};

}  // namespace

std::vector<TableChange> Rebuild(const RunServices& services, Engine& engine, Reporter& reporter,
                                 const std::string& root, const RebuildOptions& options,
                                 const std::optional<Retraction>& retraction) {
  Database& database = services.catalog.database();
  // The janitor takes it too, for a moment.
  const std::unique_ptr<AdvisoryLock> lock = services.catalog.AwaitLock(kRebuildLock, 1000);
  if (!lock) Fail(ErrorKind::kBusy, "another rebuild or retraction is running; there is one at a time");
  DiscardStaging(database);
  try {
    std::vector<TableChange> changes = Rebuilder(services, engine, reporter, root, options, retraction).Run();
    DiscardStaging(database);
    return changes;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnavailable) DiscardStaging(database);
    throw;
  }
}

}  // namespace ingot
