#include "refine/task/timeline.h"

#include <ranges>

#include "refine/task/schedule.h"
#include "storage/catalog/cron.h"

namespace ingot {

std::optional<Event> Timeline::NextOf(const TaskNode& node) {
  const auto [known, is_new] = next_.try_emplace(node.task.id);
  std::optional<Event>& next = known->second;
  if (!is_new) return next;
  const auto consider = [&](const std::optional<Event>& event) {
    // A suspended trigger does not hold up its task's others.
    const auto order = [](const Event& one) { return std::pair(one.trigger->suspended, one); };
    if (event && (!next || order(*event) < order(*next))) next = event;
  };
  consider(NextCommits(node));
  consider(NextPartners(node));
  const Trigger* schedule = node.schedule();
  if (const std::optional<int64_t> latest =
          schedule != nullptr ? DueTick(database_, snapshot_, *schedule, time_ms_) : std::nullopt) {
    const int64_t first = std::min(*latest, Cron(schedule->schedule).Next(snapshot_.LastTickOf(*schedule)));
    consider(Event{node.runs_each_tick ? first : *latest, Event::Kind::kTick, schedule});
  }
  return next;
}

std::optional<Event> Timeline::NextCommits(const TaskNode& node) {
  std::optional<Event> next;
  for (const Trigger& trigger : node.triggers) {
    // A view has rows even before its input has any, such as a count of 0.
    if (trigger.IsFilling() && snapshot_.WindowOf(trigger).version == 0)
      return Event{1, Event::Kind::kCommits, &trigger};
    const std::optional<ChainCommit> commit =
        trigger.table_id == 0 || trigger.IsScheduled()
            ? std::nullopt
            : chain_.FirstAfter(snapshot_, trigger.table_id, snapshot_.WindowOf(trigger).version);
    if (commit &&
        (!next || std::pair(trigger.suspended, commit->arrival) < std::pair(next->trigger->suspended, next->arrival)))
      next = {commit->arrival, Event::Kind::kCommits, &trigger};
  }
  return next;
}

std::optional<Event> Timeline::NextPartners(const TaskNode& node) {
  if (node.triggers.empty() || !node.waits_for_partners()) return std::nullopt;
  const Trigger& trigger = node.triggers.front();
  const Window window = snapshot_.WindowOf(trigger);
  std::optional<Event> next;
  for (const int64_t table_id : window.tried_ms ? node.form.partners : std::set<int64_t>()) {
    const std::optional<ChainCommit> commit = chain_.FirstArrivingAfter(snapshot_, table_id, *window.tried_ms);
    // Of its own input, a retry sees only what the task has read.
    if (!commit || (table_id == trigger.table_id && commit->version > window.version)) continue;
    if (!next || commit->arrival < next->arrival) next = {commit->arrival, Event::Kind::kPartners, &trigger};
  }
  return next;
}

int64_t Timeline::SeenAtTick(const TaskNode& node, int64_t tick_ms) {
  // After a clock that was ahead, versions say nothing of the time.
  if (snapshot_.version > snapshot_.now_ms + kClockSkewMsMax) return snapshot_.version;
  int64_t seen_ms = tick_ms;
  for (const int64_t table_id : pipeline_.TablesAbove(node.Inputs())) {
    const Table* table = snapshot_.definitions->FindTable(table_id);
    if (table != nullptr && table->IsLanding())
      seen_ms = std::max(seen_ms, PublishedBy(database_, snapshot_.GenerationOf(table_id), tick_ms));
  }
  return std::min(seen_ms, std::max(tick_ms, snapshot_.version));
}

Timeline::Gate Timeline::GateFor(const TaskNode& node, const Moment& moment) {
  Gate gate;
  for (const int64_t table_id : node.Inputs()) {
    // A retry comes after its window's earlier commits, and a run for commits has all that it needs of them.
    const bool is_window = table_id == node.window_table_id() && !moment.is_timed;
    if (is_window && NextOf(node)->kind == Event::Kind::kCommits) continue;
    // Round a cycle, each task must leave the others something to do first.
    const int64_t needed = is_window ? moment.arrival - 1
                           : node.cyclic.contains(table_id)
                               ? moment.arrival - (node.fed_back.contains(table_id) ? 1 : 0)
                               : moment.SeenMs(table_id);
    const Earliest earliest = EarliestAbove(pipeline_.WritersOf(table_id), &node);
    if (earliest.arrival <= needed) return {earliest.node};
    gate.last_arrival = std::min(gate.last_arrival, earliest.arrival - 1);
  }
  if (!pipeline_.OrderCounts(node.task.target_id)) return gate;
  for (const TaskNode* writer : pipeline_.WritersOf(node.task.target_id)) {
    const Earliest earliest = EarliestAbove({writer}, &node);
    if (earliest.node != nullptr &&
        std::pair(earliest.arrival, std::max(writer->rank, earliest.node->rank)) < std::pair(moment.arrival, node.rank))
      return {earliest.node};
  }
  return gate;
}

int64_t Timeline::FirstCommonArrival(const TaskNode& view) const {
  int64_t arrival = 0;
  for (const int64_t task_id : view.views_above)
    arrival = std::max(arrival, snapshot_.windows.at({task_id, 0}).version);
  return arrival;
}

bool Timeline::MayJoin(const TaskNode& view) {
  return std::ranges::all_of(view.joining_views_below, [&](int64_t task_id) {
    const std::optional<Event> next = NextOf(*pipeline_.Find(task_id));
    return !next || next->arrival > snapshot_.windows.at({view.task.id, 0}).version;
  });
}

const TaskNode* Timeline::LaggardAbove(int64_t table_id, int64_t time_ms) {
  const Earliest earliest = EarliestAbove(pipeline_.WritersOf(table_id), nullptr);
  return earliest.arrival <= time_ms ? earliest.node : nullptr;
}

Timeline::Earliest Timeline::EarliestAbove(std::vector<const TaskNode*> nodes, const TaskNode* except) {
  Earliest earliest;
  for (std::set<const TaskNode*> seen = {except}; !nodes.empty();) {
    const TaskNode* node = nodes.back();
    nodes.pop_back();
    if (!seen.insert(node).second) continue;
    const std::optional<Event> event = NextOf(*node);
    // A suspended schedule owes no rows, unless it is to make up for each tick.
    const bool is_owed =
        event && (event->kind != Event::Kind::kTick || !event->trigger->suspended || node->runs_each_tick);
    if (is_owed && (earliest.node == nullptr ||
                    std::pair(event->arrival, node->rank) < std::pair(earliest.arrival, earliest.node->rank)))
      earliest = {event->arrival, node};
    for (const int64_t table_id : node->Causes())
      std::ranges::copy(pipeline_.WritersOf(table_id), std::back_inserter(nodes));
  }
  return earliest;
}

bool MayHaveEvent(const Snapshot& snapshot, const Trigger& trigger) {
  if (snapshot.WindowOf(trigger).tried_ms) return true;
  if (trigger.IsFilling()) return snapshot.WindowOf(trigger).version == 0;
  if (!trigger.IsScheduled()) return HasBacklog(snapshot, trigger);
  return Cron(trigger.schedule).Latest(snapshot.now_ms) != Cron(trigger.schedule).Latest(snapshot.LastTickOf(trigger));
}

}  // namespace ingot
