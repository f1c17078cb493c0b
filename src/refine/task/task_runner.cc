#include "refine/task/task_runner.h"

#include <ranges>

#include "base/core/text.h"
#include "base/core/time.h"
#include "refine/task/run_watch.h"
#include "refine/task/schedule.h"
#include "storage/catalog/commit.h"

namespace ingot {
namespace {

bool MayHaveEvents(const Snapshot& snapshot) {
  return std::ranges::any_of(std::views::values(snapshot.definitions->triggers),
                             [&](const Trigger& trigger) { return MayHaveEvent(snapshot, trigger); });
}

bool MayHaveEvents(const Snapshot& snapshot, const Task& task) {
  return std::ranges::any_of(snapshot.definitions->TriggersOf(task),
                             [&](const Trigger* trigger) { return MayHaveEvent(snapshot, *trigger); });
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

}  // namespace

TaskRunner::TaskRunner(const TaskServices& services, Reporter& reporter, const Rights& audience)
    : services_(services),
      reporter_(reporter),
      hides_values_(audience.tables.has_value()),
      began_ms_(catalog_.database().NowMs()),
      worker_(services.runs, services.engine, /*is_staged=*/false,
              [this](const Snapshot& snapshot, const TaskNode& node, const TaskRun& /*run*/,
                     const WriteResult& result) { AddToTotals(snapshot, node, result); }) {}

void TaskRunner::RunDue(const std::set<int64_t>& tables) {
  Snapshot snapshot = catalog_.Pin();
  if (!MayHaveEvents(snapshot)) return;
  const Goal goal = Present(snapshot);
  std::set<int64_t> task_ids = services_.pipelines.Of(services_.engine, snapshot)->TasksBelow(tables);
  Drain(std::move(task_ids), goal, Urge::kNone, std::move(snapshot));
}

void TaskRunner::RunAllDue(const Goal& goal) {
  Snapshot snapshot = catalog_.Pin();
  std::set<int64_t> task_ids;
  if (!MayHaveEvents(snapshot)) return;
  for (const Task& task : std::views::values(snapshot.definitions->tasks)) task_ids.insert(task.id);
  Drain(std::move(task_ids), goal, Urge::kNone, std::move(snapshot));
}

bool TaskRunner::RunOne(int64_t task_id, Goal goal, int running_tasks) {
  running_tasks_ = running_tasks;
  Snapshot snapshot = catalog_.Pin();
  snapshot.hold = nullptr;
  const std::shared_ptr<const Pipeline> pipeline = services_.pipelines.Of(services_.engine, snapshot);
  const TaskNode* node = pipeline->Find(task_id);
  return node != nullptr && Attempt(snapshot, *node, goal, Urge::kNone).has_run;
}

void TaskRunner::Drain(std::set<int64_t> task_ids, Goal goal, Urge urge, std::optional<Snapshot> snapshot) {
  std::set<int64_t> begun;  // A throttle does not stop a task half way.
  for (bool again = true; std::exchange(again, false); snapshot.reset()) {
    if (!snapshot) snapshot = catalog_.Pin();
    const std::shared_ptr<const Pipeline> pipeline = services_.pipelines.Of(services_.engine, *snapshot);
    bool has_run = false;
    bool has_waited = false;
    for (const TaskNode& node : pipeline->nodes()) {
      if (!task_ids.contains(node.task.id)) continue;
      if (!snapshot) snapshot = catalog_.Pin();
      snapshot->hold = nullptr;  // No segment is read by it.
      const Step step = Attempt(*snapshot, node, goal, begun.contains(node.task.id) ? Urge::kPastThrottle : urge);
      if (step.has_run) begun.insert(node.task.id);
      has_run |= step.has_run;
      // Another process may have made the run, and the tasks below must see that too.
      if (MayHaveEvents(*snapshot, node.task)) snapshot.reset();
      // Rows that wait may be in a task that comes earlier.
      has_waited |= step.laggard_id != 0 || !node.fed_back.empty();
      if (step.laggard_id == 0 || !task_ids.insert(step.laggard_id).second) continue;
      again = true;
      if (const TaskNode* laggard = pipeline->Find(step.laggard_id))
        task_ids.merge(pipeline->TasksBelow({laggard->task.target_id}));
    }
    again |= has_run && has_waited;
  }
}

TaskRunner::Step TaskRunner::Attempt(const Snapshot& snapshot, const TaskNode& node, Goal& goal, Urge urge) {
  const Task& task = node.task;
  held_.erase(task.name);
  if (!MayHaveEvents(snapshot, task)) return {};
  if (back_off_ ? back_off_->Holds(snapshot, task.id) : failed_.contains({task.id, goal.arrival})) return {};
  // Before its turn, which a long run of another process may have.
  if (task.RunsOnTrino() && services_.engine.options().trino_url.empty()) {
    held_[task.name] = "it runs on Trino, and this command has no --trino";
    return {};
  }
  Step step;
  try {
    CatchUp(node, goal, urge, step);
    if (back_off_ && step.has_run) back_off_->Succeeded(task.id);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    const std::string message = hides_values_ ? task.Title() + " failed; ingot status tells why" : error.what();
    if (said_.insert(message).second) reporter_.Failure(message);
    if (back_off_) {
      back_off_->Failed(catalog_.Pin(), task.id, dynamic_cast<const RunCancelled*>(&error) != nullptr);
    } else {
      failed_.emplace(task.id, goal.arrival);
    }
  }
  return step;
}

std::optional<std::string> TaskRunner::WhyHeld(const Snapshot& snapshot, const Trigger& trigger, Urge urge) {
  if (urge == Urge::kPastSuspension) return std::nullopt;
  if (trigger.suspended) return std::format("its trigger {} is suspended", trigger.name);
  const int64_t wait_ms = urge == Urge::kNone ? ThrottledForMs(snapshot, trigger) : 0;
  if (wait_ms == 0) return std::nullopt;
  return std::format("it is due in {}; ingot serve or ingot maintain runs it then", FormatDuration(wait_ms));
}

std::set<int64_t> TaskRunner::Settle(const std::function<std::vector<int64_t>()>& tables_read, const Table& target,
                                     int64_t own_task_id, bool has_streams) {
  std::optional<Snapshot> snapshot = catalog_.Pin();
  if (!has_streams && !MayHaveEvents(*snapshot)) return {};
  const std::shared_ptr<const Definitions> definitions = snapshot->definitions;
  const std::shared_ptr<const Pipeline> pipeline = services_.pipelines.Of(services_.engine, *snapshot);
  snapshot.reset();
  std::set<int64_t> read = tables_read() | std::ranges::to<std::set>();
  read.erase(target.id);
  // What the statement writes must also come after all that was acknowledged, wherever that order counts.
  std::set<int64_t> needed = read;
  if (target.has_key() || pipeline->OrderCounts(target.id)) needed.insert(target.id);
  needed = pipeline->TablesAbove(std::move(needed));
  const auto is_landing = [&](int64_t table_id) {
    return definitions->FindTable(table_id) != nullptr && definitions->GetTable(table_id).IsLanding();
  };
  if (has_streams && (std::ranges::any_of(needed, is_landing) || pipeline->OrderCounts(target.id))) services_.publish();

  std::set<int64_t> task_ids;
  for (const int64_t table_id : needed) {
    for (const TaskNode* writer : pipeline->WritersOf(table_id)) task_ids.insert(writer->task.id);
  }
  task_ids.erase(own_task_id);
  if (task_ids.empty()) return {};
  const Goal goal = Present(catalog_.Pin());
  Drain(std::move(task_ids), goal, Urge::kPastThrottle);
  const Snapshot after = catalog_.Pin();
  const std::shared_ptr<const Pipeline> present = services_.pipelines.Of(services_.engine, after);
  Timeline timeline(catalog_.database(), worker_.chain(), *present, after, goal.tick_ms);
  for (const int64_t table_id : read) {
    const TaskNode* laggard = timeline.LaggardAbove(table_id, goal.arrival);
    if (laggard == nullptr) continue;
    const std::string& name = laggard->task.name;
    Fail(ErrorKind::kInvalid, "{} lacks rows that have been acknowledged, so nothing was written: {} is behind, as {}",
         definitions->GetTable(table_id).name, laggard->task.Title(),
         held_.contains(name) ? held_.at(name) : "it fails; ingot status tells why");
  }
  std::erase_if(needed, [&](int64_t table_id) { return pipeline->WritersOf(table_id).empty(); });
  return needed;
}

void TaskRunner::Execute(const std::string& task_name, const Arguments& arguments) {
  Snapshot snapshot = catalog_.Pin();
  snapshot.hold = nullptr;
  const std::shared_ptr<const Pipeline> pipeline = services_.pipelines.Of(services_.engine, snapshot);
  const TaskNode& node = *pipeline->Find(snapshot.definitions->GetTask(task_name).id);
  if (node.task.is_view)
    Fail(ErrorKind::kInvalid, "{} refreshes itself as its input changes; ingot maintain runs what is due",
         node.task.Title());
  CheckArguments(node.task, arguments);
  if (arguments.contains(kParentVersion) || arguments.contains(kCurrentVersion)) {
    InTurn(node.task, [&](const Snapshot& pinned, const Pipeline& /*pipeline*/, const TaskNode& present) {
      worker_.RunByHand(pinned, present, arguments);
      return Step();
    });
  } else if (node.form.uses_window && node.triggers.empty()) {
    Fail(ErrorKind::kInvalid,
         "task {} has no trigger, so it has no window: create one, or give the window as in USING 0 AS parent_version, "
         "123 AS current_version",
         task_name);
  } else if (node.form.uses_window && !HasBacklog(snapshot, node.triggers.front())) {
    reporter_.Note(std::format("{}: nothing is new in its window", task_name));
  } else if (!node.form.uses_window || node.schedule() != nullptr) {
    RunTimedNow(node, arguments);
  } else {
    Goal goal = Present(snapshot);
    for (Step step = {.has_run = true}; std::exchange(step.has_run, false);) {
      CatchUp(node, goal, Urge::kPastSuspension, step);
      if (step.laggard_id == 0) break;
      const int64_t version = LakeVersion(catalog_.database());
      Drain({step.laggard_id}, goal, Urge::kPastThrottle);
      step.has_run = LakeVersion(catalog_.database()) > version;
      if (!step.has_run) Fail(ErrorKind::kInvalid, "task {} cannot run, as {}", task_name, held_[task_name]);
    }
    held_.erase(task_name);
  }
}

int64_t TaskRunner::RetryRejects(const std::string& task_name, RejectIds ids) {
  const Task known = catalog_.Pin().definitions->GetTask(task_name);
  if (known.is_view) {
    Fail(ErrorKind::kInvalid,
         "the rejects of {} close by themselves when their rows are mended or retracted, or when CREATE OR REPLACE "
         "changes its query",
         known.Title());
  }
  Database& database = catalog_.database();
  const bool takes_all = ids.first == 0 && ids.last == INT64_MAX;
  ids.last = std::min(ids.last, LastRejectId(database));
  const int64_t now_ms = TakeVersion(database);
  const RunPlan plan = {.moment = {.arrival = now_ms, .last_input = now_ms, .is_timed = true, .is_whole = takes_all}};
  int64_t retried = 0;
  for (std::vector<Reject> rejects; !(rejects = OpenRejects(database, {.task_id = known.id, .ids = ids})).empty();) {
    // They are read once, unless another process closes some meanwhile.
    for (std::span<const Reject> rest = rejects; !rest.empty();) {
      bool is_first_attempt = true;
      size_t count = 0;
      InTurn(known, [&](const Snapshot& snapshot, const Pipeline& /*pipeline*/, const TaskNode& node) {
        if (std::exchange(is_first_attempt, false)) count = worker_.Retry(snapshot, node, plan, rest);
        return Step();
      });
      if (count == 0) break;
      retried += static_cast<int64_t>(count);
      ids.first = rest[count - 1].id + 1;
      rest = rest.subspan(count);
    }
  }
  return retried;
}

void TaskRunner::KeepGoing(const Cancellation& stop) {
  back_off_.emplace();
  stop_ = &stop;
  worker_.StopWith(stop);
}

bool TaskRunner::HasStopped() {
  if (!stopped_ms_ && stop_ != nullptr && stop_->IsCancelled()) stopped_ms_ = SteadyMs();
  return stopped_ms_ && SteadyMs() - *stopped_ms_ >= kTaskStopMs;
}

void TaskRunner::AddToTotals(const Snapshot& snapshot, const TaskNode& node, const WriteResult& result) {
  auto totals = std::ranges::find(totals_, node.task.name, &Totals::task);
  if (totals == totals_.end())
    totals = totals_.insert(
        totals, {node.task.name, snapshot.definitions->GetTable(node.task.target_id).name, node.task.is_view});
  ++totals->runs;
  totals->counts += result.counts;
  for (const Reject& reject : result.rejects) {
    SetAside& set_aside = reject.waits ? totals->waiting : totals->rejects;
    if (set_aside.rows++ == 0) set_aside.first = Described(catalog_.database(), reject);
  }
}

void TaskRunner::ReportTotals() {
  for (const Totals& totals : std::exchange(totals_, {})) {
    const auto warn = [&](const SetAside& set_aside, std::string_view verb, const std::string& advice) {
      if (set_aside.rows == 0) return;
      const std::string title = Task{.name = totals.task, .is_view = totals.is_view}.Title();
      reporter_.Warn(hides_values_ ? std::format("{} {} rows", title, verb)
                                   : std::format("{} {} {}{} {}\n  See system.rejects; {}", title, verb,
                                                 Count(set_aside.rows, "row"),
                                                 set_aside.rows > 1 ? "; the first:" : ":", set_aside.first, advice));
    };
    if (!hides_values_) {
      reporter_.Note(std::format("{}{}: {}{}", totals.is_view ? "" : totals.task + " -> ", totals.target,
                                 totals.counts.Describe(),
                                 totals.runs > 1 ? std::format(" in {}", Count(totals.runs, "run")) : ""));
    }
    warn(totals.rejects, "rejected",
         totals.is_view ? "they are left out until they or the query are mended"
                        : "after a fix: ingot rejects retry " + totals.task);
    warn(totals.waiting, "held back", "WITH (unmatched = 'drop') makes the join a filter");
  }
  if (back_off_) held_.clear();
  for (const auto& [task, reason] : std::exchange(held_, {})) reporter_.Note(std::format("{} waits: {}", task, reason));
  said_.clear();
}

}  // namespace ingot
