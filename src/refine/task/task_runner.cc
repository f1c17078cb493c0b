#include "refine/task/task_runner.h"

#include <algorithm>
#include <ranges>

#include "base/core/text.h"
#include "base/core/time.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "refine/task/schedule.h"
#include "refine/task/task_run.h"
#include "storage/catalog/commit_log.h"
#include "storage/catalog/nodes.h"

namespace ingot {
namespace {

// The trigger whose table a task reads by window.
const Trigger& WindowTrigger(const Snapshot& snapshot, const Task& task) {
  const std::vector<const Trigger*> triggers = snapshot.definitions->TriggersOf(task);
  if (triggers.empty()) {
    Fail(ErrorKind::kInvalid,
         "task {} has no trigger, so it has no window: create one, or give the window as in "
         "USING 0 AS parent_version, 123 AS current_version",
         task.name);
  }
  return *triggers.front();
}

void CheckArguments(const Task& task, const Arguments& arguments) {
  const std::vector<std::string> parameters = ParameterNames(task.sql);
  for (const std::string& name : std::views::keys(arguments)) {
    const bool of_window = UsesWindow(task) && (name == kParentVersion || name == kCurrentVersion);
    if (!of_window && !std::ranges::contains(parameters, name)) {
      Fail(ErrorKind::kInvalid, "task {} has no parameter :{}", task.name, name);
    }
  }
}

int64_t HighestVersion(const Snapshot& snapshot) {
  int64_t highest = 0;
  for (const TableState& state : std::views::values(snapshot.tables)) highest = std::max(highest, state.version);
  return highest;
}

}  // namespace

template <typename Step>
auto TaskRunner::InTurn(const Task& known, const Step& step) {
  const int64_t task_id = known.id;
  const int64_t target_id = known.target_id;
  return RetryConflicts([&] {
    // A cluster's runners share the tasks out by passing over those that another has.
    const bool passes_over = back_off_ && services_.catalog.database().is_shared();
    const auto turn = passes_over ? services_.catalog.database().TryLock(TurnLockOf(target_id))
                                  : services_.catalog.AwaitTurn(target_id);
    const Snapshot snapshot = services_.catalog.Pin();
    const Task& task = snapshot.definitions->GetTask(task_id);
    return passes_over && !turn ? decltype(step(snapshot, task))() : step(snapshot, task);
  });
}

void TaskRunner::RunDue(const std::set<int64_t>& tables) {
  std::optional<Snapshot> pinned = services_.catalog.Pin();
  const std::shared_ptr<const Definitions> definitions = pinned->definitions;
  for (const Trigger* listed : definitions->TriggersBelow(tables)) {
    const Snapshot& snapshot = pinned ? *pinned : pinned.emplace(services_.catalog.Pin());
    const auto found = snapshot.definitions->triggers.find(listed->name);
    if (found == snapshot.definitions->triggers.end() || !HasBacklog(snapshot, found->second)) continue;
    const Trigger& trigger = found->second;
    if (trigger.IsScheduled()) continue;
    Attempt(snapshot, trigger, [&] {
      CatchUp(snapshot, snapshot.definitions->GetTask(trigger.task_id), {}, false);
      return true;
    });
    pinned.reset();
  }
}

void TaskRunner::RunAllDue(int64_t time_ms) {
  std::optional<Snapshot> before = services_.catalog.Pin();
  const std::shared_ptr<const Definitions> definitions = before->definitions;
  std::set<int64_t> tables;
  std::vector<const Trigger*> scheduled;
  for (const Trigger& trigger : std::views::values(definitions->triggers)) {
    if (!trigger.IsScheduled() && HasBacklog(*before, trigger)) tables.insert(trigger.table_id);
    if (DueTick(services_.catalog.database(), *before, trigger, time_ms)) scheduled.push_back(&trigger);
  }
  before.reset();
  if (!tables.empty()) RunDue(tables);
  // One schedule may be what another waits for.
  std::set<std::string> tried;
  for (bool again = true; std::exchange(again, false);) {
    for (const Trigger* due : scheduled) {
      const Trigger& trigger = *due;
      if (tried.contains(trigger.name)) continue;
      const Snapshot snapshot = services_.catalog.Pin();
      const std::optional<int64_t> tick_ms = snapshot.definitions == definitions
                                                 ? DueTick(services_.catalog.database(), snapshot, trigger, time_ms)
                                                 : std::nullopt;
      if (!tick_ms) continue;
      if (Attempt(snapshot, trigger, [&] { return RunTick(snapshot, trigger, *tick_ms); })) {
        RunDue({definitions->GetTask(trigger.task_id).target_id});
        again = true;
      }
      if (!held_.contains(definitions->GetTask(trigger.task_id).name)) tried.insert(trigger.name);
    }
  }
}

bool TaskRunner::Attempt(const Snapshot& snapshot, const Trigger& trigger, const std::function<bool()>& work) {
  const std::string& task = snapshot.definitions->GetTask(trigger.task_id).name;
  held_.erase(task);
  if (trigger.suspended) {
    held_[task] = std::format("its trigger {} is suspended", trigger.name);
  } else if (!snapshot.definitions->GetTask(trigger.task_id).engine.empty() && engine_.options().trino_url.empty()) {
    held_[task] = "it runs on Trino, and this command has no --trino";
  } else if (const int64_t wait_ms = ThrottledForMs(snapshot, trigger); wait_ms > 0) {
    held_[task] = std::format("it is due in {}; ingot serve or ingot maintain runs it then", FormatDuration(wait_ms));
  } else if (!back_off_ || !back_off_->Holds(snapshot, trigger.task_id)) {
    try {
      const bool done = work();
      if (back_off_) back_off_->Succeeded(trigger.task_id);
      return done;
    } catch (const Error& error) {
      Once(&Reporter::Failure,
           hides_values_ ? std::format("task {} failed; ingot status tells why", task) : error.what());
      if (back_off_) back_off_->Failed(services_.catalog.Pin(), trigger.task_id);
    }
  }
  return false;
}

bool TaskRunner::RunTick(const Snapshot& pinned, const Trigger& trigger, int64_t tick_ms) {
  const Task& scheduled = pinned.definitions->GetTask(trigger.task_id);
  if (const std::optional<std::string> laggard = UpstreamLaggard(engine_, pinned, trigger, tick_ms)) {
    held_[scheduled.name] = std::format("task {} is upstream of it, and behind", *laggard);
    return false;
  }
  Arguments arguments;
  if (!OwnParameters(scheduled).empty()) arguments[kScheduledTime] = TimestampInSql(tick_ms);
  int64_t commits_max = kWindowCommitsMax;
  for (bool more = true; more;) {
    more = InTurn(scheduled, [&](const Snapshot& snapshot, const Task& task) {
      const auto present = snapshot.definitions->triggers.find(trigger.name);
      if (present == snapshot.definitions->triggers.end() || present->second != trigger) return false;
      const TickMove tick = {trigger.table_id, snapshot.WindowOf(trigger).tick_ms, tick_ms};
      return DueTick(services_.catalog.database(), snapshot, trigger, tick_ms) &&
             RunNext(snapshot, task, arguments, pinned.version, commits_max, tick);
    });
  }
  return true;
}

void TaskRunner::Execute(const std::string& task_name, Arguments arguments) {
  const Snapshot pinned = services_.catalog.Pin();
  const Task& named = pinned.definitions->GetTask(task_name);
  CheckArguments(named, arguments);
  if (std::ranges::contains(OwnParameters(named), kScheduledTime))
    arguments.try_emplace(kScheduledTime, TimestampInSql(pinned.now_ms));
  if (arguments.contains(kParentVersion) || arguments.contains(kCurrentVersion)) {
    InTurn(named, [&](const Snapshot& snapshot, const Task& task) {
      WriteRequest request = RequestFor(task, arguments);
      const std::vector<const Trigger*> triggers = snapshot.definitions->TriggersOf(task);
      if (!triggers.empty() && arguments.contains(kParentVersion) && arguments.contains(kCurrentVersion)) {
        const auto version = [&](const char* name) {
          return QueryInteger(engine_, snapshot, std::format("SELECT CAST(({}) AS BIGINT)", arguments.at(name)));
        };
        request.context.window = {triggers.front()->table_id, {version(kParentVersion), version(kCurrentVersion)}};
      }
      return RunOnce(snapshot, task, request, {.is_by_hand = true});
    });
  } else if (UsesWindow(named) && !HasBacklog(pinned, WindowTrigger(pinned, named))) {
    reporter_.Note(std::format("{}: nothing is new in its window", named.name));
  } else {
    CatchUp(pinned, named, arguments, true);
  }
}

void TaskRunner::CatchUp(const Snapshot& start, const Task& known, const Arguments& arguments, bool forced) {
  const int64_t goal = HighestVersion(start);
  int64_t commits_max = kWindowCommitsMax;
  for (bool more = true; more;) {
    more = InTurn(known, [&](const Snapshot& snapshot, const Task& task) {
      const bool due = std::ranges::any_of(snapshot.definitions->TriggersOf(task), [&](const Trigger* trigger) {
        return !trigger->suspended && !trigger->IsScheduled() && HasBacklog(snapshot, *trigger) &&
               Backlog(snapshot, *trigger).after < goal;
      });
      return (forced || due) && RunNext(snapshot, task, arguments, goal, commits_max);
    });
  }
}

bool TaskRunner::RunNext(const Snapshot& snapshot, const Task& task, const Arguments& arguments, int64_t goal,
                         int64_t& commits_max, const std::optional<TickMove>& tick) {
  WriteRequest request = RequestFor(task, arguments);
  TaskOutcome outcome = {.tick = tick};
  if (!UsesWindow(task)) {
    for (const Trigger* trigger : snapshot.definitions->TriggersOf(task)) {
      outcome.windows.push_back({trigger->table_id, Backlog(snapshot, *trigger)});
    }
    RunOnce(snapshot, task, request, std::move(outcome));
    return false;
  }

  const Trigger& trigger = WindowTrigger(snapshot, task);
  const VersionRange backlog = Backlog(snapshot, trigger);
  const CommitTotals taken = FirstCommits(services_.catalog.database(), snapshot.GenerationOf(trigger.table_id),
                                          backlog, commits_max, kWindowRowsMax);
  if (taken.commits == 0 && !tick) return false;
  const int64_t end = std::max(taken.last_version, backlog.after);
  const bool more = end < std::min(goal, backlog.up_to) && taken.commits > 0;
  if (more) outcome.tick.reset();
  request.context.window = {trigger.table_id, {backlog.after, end}};
  request.window_rows = taken.rows;
  outcome.windows.push_back({trigger.table_id, request.context.window->versions});
  try {
    const WriteResult result = RunOnce(snapshot, task, request, std::move(outcome));
    if (result.facts.aggregates && taken.replaced_rows > 0) {
      Once(&Reporter::Warn,
           std::format("task {} aggregates its window of {}, in which keys were updated or deleted: an "
                       "updated row counts again, and a deleted one stays counted",
                       task.name, snapshot.definitions->GetTable(trigger.table_id).name));
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kLimit || taken.commits <= 1) throw;
    commits_max = taken.commits / 2;
    return true;
  }
  return more;
}

int64_t TaskRunner::RetryRejects(const std::string& task_name, RejectIds ids) {
  const Task known = services_.catalog.Pin().definitions->GetTask(task_name);
  // Those that fail again get higher ids.
  ids.last = std::min(ids.last, LastRejectId(services_.catalog.database()));
  const auto retry_next = [&](const Snapshot& snapshot, const Task& task) { return RetryNext(snapshot, task, ids); };
  int64_t retried = 0;
  while (const int64_t count = InTurn(known, retry_next)) retried += count;
  return retried;
}

int64_t TaskRunner::RetryNext(const Snapshot& snapshot, const Task& task, RejectIds ids) {
  Database& database = services_.catalog.database();
  std::vector<Reject> rejects = OpenRejects(database, task.id, ids);
  if (rejects.empty()) return 0;
  // One run takes the rejects of one table that share their arguments.
  const std::vector<std::string> parameters = OwnParameters(task);
  const Reject first = rejects.front();
  std::erase_if(rejects, [&](const Reject& reject) {
    return reject.table_id != first.table_id || (!parameters.empty() && reject.run_tid != first.run_tid);
  });
  Arguments arguments;
  for (const auto& [key, value] : InstanceOfRun(database, first.run_tid)) {
    const std::string name = key.substr(kArgumentMark.size());
    if (key.starts_with(kArgumentMark) && std::ranges::contains(parameters, name)) arguments[name] = value;
  }
  const PlanFacts facts = CheckTask(engine_, snapshot, task);
  if (!std::ranges::contains(facts.tables, first.table_id)) {
    Fail(ErrorKind::kInvalid, "task {} no longer reads the table that its rejects came from; dismiss them", task.name);
  }

  WriteRequest request = RequestFor(task, std::move(arguments));
  request.rejects_bad_rows = true;
  TaskOutcome outcome;
  for (const Reject& reject : rejects) outcome.retried_rejects.push_back(reject.id);
  // A task that aggregates a whole table meets the rows again by itself. Any other gets them as a window that no real
  // commit is in, beside the rows that it has already read.
  if (UsesWindow(task) || !facts.aggregates) {
    const int64_t highest = HighestVersion(snapshot);
    request.context.window = {first.table_id, {highest, highest + 1}};
    request.replayed = rejects;
    request.window_rows = std::ssize(rejects);
    const auto window = snapshot.windows.find({task.id, first.table_id});
    if (UsesWindow(task))
      request.replay_beside_version = window != snapshot.windows.end() ? window->second.version : highest;
  }
  RunOnce(snapshot, task, request, std::move(outcome));
  return std::ssize(rejects);
}

WriteResult TaskRunner::RunOnce(const Snapshot& snapshot, const Task& task, const WriteRequest& request,
                                TaskOutcome outcome) {
  WriteResult result = RunTask(services_, engine_, snapshot, task, request, std::move(outcome), &row_wise_[task.id]);
  AddToTotals(snapshot, task, result);
  return result;
}

void TaskRunner::AddToTotals(const Snapshot& snapshot, const Task& task, const WriteResult& result) {
  auto totals = std::ranges::find(totals_, task.name, &Totals::task);
  if (totals == totals_.end())
    totals = totals_.insert(totals, {task.name, snapshot.definitions->GetTable(task.target_id).name});
  ++totals->runs;
  totals->counts += result.counts;
  totals->rejects += std::ssize(result.rejects);
  if (result.rejects.empty() || !totals->first_reject.empty()) return;
  const Reject& reject = result.rejects.front();
  const std::optional<SourceLine> origin = OriginOf(services_.catalog.database(), reject);
  totals->first_reject = (origin ? std::format("{} line {}: ", origin->source, origin->line) : "") + reject.error;
}

void TaskRunner::ReportTotals() {
  for (const Totals& totals : std::exchange(totals_, {})) {
    if (hides_values_ && totals.rejects > 0) reporter_.Warn(std::format("task {} rejected rows", totals.task));
    if (hides_values_) continue;
    reporter_.Note(std::format("{} -> {}: {}{}", totals.task, totals.target, totals.counts.Describe(),
                               totals.runs > 1 ? std::format(" in {}", Count(totals.runs, "run")) : ""));
    if (totals.rejects == 0) continue;
    reporter_.Warn(std::format(
        "task {0} rejected {1}{2} {3}\n  See system.rejects; after a fix: ingot rejects retry {0}", totals.task,
        Count(totals.rejects, "row"), totals.rejects > 1 ? "; the first:" : ":", totals.first_reject));
  }
  if (back_off_) held_.clear();
  for (const auto& [task, reason] : std::exchange(held_, {})) reporter_.Note(std::format("{} waits: {}", task, reason));
  said_.clear();
}

void TaskRunner::Once(void (Reporter::*say)(std::string_view), const std::string& message) {
  if (said_.insert(message).second) (reporter_.*say)(message);
}

}  // namespace ingot
