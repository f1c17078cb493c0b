// The TaskRunner's part for one task's next event.
#include <ranges>

#include "engine/sql/names.h"
#include "refine/task/fragments.h"
#include "refine/task/schedule.h"
#include "refine/task/task_runner.h"
#include "storage/catalog/commit.h"
#include "storage/catalog/nodes.h"

namespace ingot {

TaskRunner::Step TaskRunner::InTurn(
    const Task& known, const std::function<Step(const Snapshot&, const Pipeline&, const TaskNode&)>& step) {
  const auto attempt = [&] {
    // A cluster's runners share the tasks out by passing over those that another has.
    const bool passes_over = back_off_ && catalog_.database().is_shared();
    const auto turn =
        passes_over ? catalog_.database().TryLock(TurnLockOf(known.target_id)) : catalog_.AwaitTurn(known.target_id);
    const Snapshot snapshot = catalog_.Pin();
    const std::shared_ptr<const Pipeline> pipeline = services_.pipelines.Of(services_.engine, snapshot);
    const TaskNode* node = pipeline->Find(known.id);
    if (node == nullptr && !back_off_) Fail(ErrorKind::kNotFound, "task {} has been dropped", known.name);
    return node == nullptr || (passes_over && !turn) ? Step() : step(snapshot, *pipeline, *node);
  };
  while (true) {
    try {
      return RetryConflicts(attempt);
    } catch (const UsedFragment& fragment) {
      // Outside the turn, which the rebuild takes.
      if (const std::optional<std::string> obstacle =
              TakeBack(services_.runs, services_.engine, reporter_, known, fragment)) {
        const Snapshot snapshot = catalog_.Pin();
        worker_.Refuse(snapshot, NodeOf(services_.engine, snapshot, snapshot.definitions->GetTask(known.id)),
                       *obstacle);
      }
    }
  }
}

void TaskRunner::CatchUp(const TaskNode& known, Goal& goal, Urge urge, Step& all) {
  for (bool more = true; more && !HasStopped();) {
    const Step step = InTurn(known.task, [&](const Snapshot& snapshot, const Pipeline& pipeline, const TaskNode& node) {
      return TakeNext(snapshot, pipeline, node, goal, all.has_run ? std::max(urge, Urge::kPastThrottle) : urge);
    });
    if (step.needs_publication) {
      // The version comes first: every commit from before the tick has then ended, and so is seen.
      TakeVersion(catalog_.database());
      if (!goal.is_published) services_.publish();
      published_ms_ = goal.tick_ms;
      goal.arrival = std::max(goal.arrival, LakeVersion(catalog_.database()));
    }
    all.has_run |= step.has_run;
    all.laggard_id = step.laggard_id;
    more = step.may_have_more || step.needs_publication;
  }
}

TaskRunner::Step TaskRunner::TakeNext(const Snapshot& snapshot, const Pipeline& pipeline, const TaskNode& node,
                                      const Goal& goal, Urge urge) {
  Timeline timeline(catalog_.database(), worker_.chain(), pipeline, snapshot, std::min(goal.tick_ms, snapshot.now_ms));
  const std::optional<Event> event = timeline.NextOf(node);
  if (!event || event->arrival > goal.arrival) return {};
  if (std::optional<std::string> reason = WhyHeld(snapshot, *event->trigger, urge)) {
    held_[node.task.name] = std::move(*reason);
    return {};
  }
  if (!node.refusal.empty()) worker_.Refuse(snapshot, node, node.refusal);
  if (event->kind == Event::Kind::kTick && (published_ms_ < event->arrival || published_ms_ > goal.tick_ms))
    return {.needs_publication = true};
  RunPlan plan = PlanFor(snapshot, node, *event, timeline, goal);
  plan.moment.floor_ms = std::max(plan.moment.floor_ms, timeline.FirstCommonArrival(node));
  const Timeline::Gate gate = timeline.GateFor(node, plan.moment);
  if (gate.laggard != nullptr) {
    held_[node.task.name] = gate.laggard->task.Title() + " is upstream of it, and behind";
    return {.laggard_id = gate.laggard->task.id};
  }
  if (node.task.is_view) {
    TakeRefresh(snapshot, node, *event, timeline, plan.moment.SeenMs(0), std::min(gate.last_arrival, goal.arrival));
    return {true, true};
  }
  try {
    return {true, Take(snapshot, node, *event, plan, std::min(gate.last_arrival, goal.arrival))};
  } catch (const Error& error) {
    // A lookup may have been mended since.
    const auto has_changed = [&](int64_t table_id) {
      return table_id != node.window_table_id() &&
             worker_.chain().FirstArrivingAfter(snapshot, table_id, plan.moment.SeenMs(table_id));
    };
    if ((error.kind() != ErrorKind::kData && error.kind() != ErrorKind::kLimit) ||
        std::ranges::none_of(node.form.lookups, has_changed))
      throw;
  }
  plan.moment.floor_ms = snapshot.version;
  Take(snapshot, node, *event, plan, event->arrival);
  return {true, true};
}

RunPlan TaskRunner::PlanFor(const Snapshot& snapshot, const TaskNode& node, const Event& event, Timeline& timeline,
                            const Goal& goal) const {
  RunPlan plan = {.moment = {.arrival = event.arrival, .last_input = event.arrival}};
  const int64_t defined_ms = node.task.defined_ms;
  if (event.kind == Event::Kind::kTick) {
    plan.moment.last_input = timeline.SeenAtTick(node, event.arrival);
    plan.moment.is_timed = true;
    plan.tick = {event.trigger->table_id, snapshot.WindowOf(*event.trigger).tick_ms, event.arrival};
    if (!node.own_parameters.empty()) plan.arguments[kScheduledTime] = TimestampInSql(event.arrival);
  } else if (event.arrival <= defined_ms) {
    // Rows that are older than the task meet the lake as it was left by the script that defined it.
    plan.moment.floor_ms = !back_off_ && defined_ms >= began_ms_
                               ? std::max(defined_ms, std::min(goal.arrival, snapshot.version))
                               : defined_ms;
    plan.clock_floor_ms = defined_ms;
  }
  return plan;
}

// Returns whether the task may have more to do.
bool TaskRunner::Take(const Snapshot& snapshot, const TaskNode& node, const Event& event, const RunPlan& plan,
                      int64_t last_arrival) {
  const int64_t defined_ms = node.task.defined_ms;
  const auto check_fragments = [&](const TakenCommits& taken) {
    ThrowIfFragmentWasUsed(services_.engine, snapshot, node, taken.versions);
  };
  if (event.kind == Event::Kind::kTick) {
    worker_.RunTimed(snapshot, node, plan, defined_ms, check_fragments);
    return true;
  }
  if (event.kind == Event::Kind::kPartners) {
    worker_.RetryWaiting(snapshot, node, plan);
    return true;
  }
  const bool is_older = event.arrival <= defined_ms;
  if (!node.form.uses_window) {
    const bool takes_one = node.goes_by_commit && event.trigger->minimum_interval_ms == 0;
    const int64_t of_one = std::max(event.arrival, is_older ? plan.moment.floor_ms : 0);
    worker_.RunWhole(snapshot, node, takes_one ? of_one : std::max(of_one, last_arrival), plan);
    return true;
  }
  if (is_older && (!node.form.lookups.empty() || node.form.reads_clock))
    last_arrival = std::min(last_arrival, defined_ms);
  const Reach reach = {
      .last_arrival = std::max(event.arrival, std::min(last_arrival, worker_.LastAlike(snapshot, node, plan))),
      .settled_ms = defined_ms,
      .rows_max = kWindowRowsMax / running_tasks_};
  const TakenCommits taken = worker_.RunWindow(snapshot, node, reach, [&](const TakenCommits& commits) {
    check_fragments(commits);
    return plan;
  });
  return taken.versions.up_to < snapshot.StateOf(node.window_table_id()).version || node.waits_for_partners();
}

// It may stop at any arrival from the first to the last.
void TaskRunner::TakeRefresh(const Snapshot& snapshot, const TaskNode& node, const Event& event, Timeline& timeline,
                             int64_t first_arrival, int64_t last_arrival) {
  last_arrival = std::max(first_arrival, last_arrival);
  const bool is_throttled = event.trigger->minimum_interval_ms > 0;
  const bool takes_one = (node.goes_by_commit && !is_throttled) || !timeline.MayJoin(node);
  try {
    worker_.Refresh(snapshot, node, first_arrival, takes_one ? first_arrival : last_arrival);
  } catch (const Error& error) {
    // A later commit may mend what fails, such as a total that is too large.
    const auto has_later = [&](int64_t table_id) {
      const std::optional<ChainCommit> next = worker_.chain().FirstArrivingAfter(snapshot, table_id, first_arrival);
      return next && next->arrival <= last_arrival;
    };
    if (!takes_one || error.kind() != ErrorKind::kData || std::ranges::none_of(node.Inputs(), has_later)) throw;
    worker_.Refresh(snapshot, node, last_arrival, last_arrival);
  }
}

void TaskRunner::RunTimedNow(const TaskNode& known, const Arguments& arguments) {
  RunPlan plan = {.moment = {.is_timed = true}, .arguments = arguments};
  plan.moment.arrival = plan.moment.last_input = TakeVersion(catalog_.database());
  if (std::ranges::contains(known.own_parameters, kScheduledTime))
    plan.arguments.try_emplace(kScheduledTime, TimestampInSql(catalog_.database().NowMs()));
  const auto run_next = [&](const Snapshot& snapshot, const Pipeline& /*pipeline*/, const TaskNode& node) {
    const auto check_fragments = [&](const TakenCommits& taken) {
      ThrowIfFragmentWasUsed(services_.engine, snapshot, node, taken.versions);
    };
    if (node.form.uses_window && !node.refusal.empty()) worker_.Refuse(snapshot, node, node.refusal);
    return Step{true, worker_.RunTimed(snapshot, node, plan, node.task.defined_ms, check_fragments)};
  };
  while (InTurn(known.task, run_next).may_have_more) {
  }
}

}  // namespace ingot
