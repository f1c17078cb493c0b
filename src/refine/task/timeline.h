#pragma once

#include <map>
#include <optional>

#include "refine/task/commit_chain.h"
#include "refine/task/pipeline.h"

namespace ingot {

// Something that gives a task work. A lake's events have one order, by their arrival and then by the task's rank, and
// tasks give what they would if each event were taken through all of them before the next.
struct Event {
  enum class Kind {
    kPartners,  // A commit to a table in which rows of the task wait for a partner.
    kCommits,
    kTick,
  };

  int64_t arrival = 0;
  Kind kind = Kind::kCommits;
  const Trigger* trigger = nullptr;

  bool operator<(const Event& other) const { return std::pair(arrival, kind) < std::pair(other.arrival, other.kind); }
};

// Where the tasks of one snapshot stand among their events. It only reads.
class Timeline {
 public:
  // All must outlive it. No tick after `time_ms` is due.
  Timeline(Database& database, CommitChain& chain, const Pipeline& pipeline, const Snapshot& snapshot, int64_t time_ms)
      : database_(database), chain_(chain), pipeline_(pipeline), snapshot_(snapshot), time_ms_(time_ms) {}

  // The earliest that a task has yet to take: of any kind, and of each.
  std::optional<Event> NextOf(const TaskNode& node);
  std::optional<Event> NextCommits(const TaskNode& node);
  std::optional<Event> NextPartners(const TaskNode& node);

  // The time as of which a tick's run reads, so that it sees all that servers had acknowledged at the tick.
  int64_t SeenAtTick(const TaskNode& node, int64_t tick_ms);

  struct Gate {
    const TaskNode* laggard = nullptr;  // A task that must go first.
    int64_t last_arrival = INT64_MAX;   // Otherwise, how far the tables that it reads are complete.
  };
  Gate GateFor(const TaskNode& node, const Moment& moment);

  // From this arrival on, the views above one have a version for each.
  int64_t FirstCommonArrival(const TaskNode& view) const;
  // Whether a view may take several arrivals at once. It does so once for each refresh of those below it that join it
  // with others, or they might never find an arrival that suits all their inputs.
  bool MayJoin(const TaskNode& view);

  // A task that may yet write a table with something that arrived by a time. Null if there is none.
  const TaskNode* LaggardAbove(int64_t table_id, int64_t time_ms);

  // The earliest arrival that a task may yet be run for. INT64_MAX if nothing is on its way.
  int64_t EarliestFor(const TaskNode& node) { return EarliestAbove({&node}, nullptr).arrival; }

 private:
  struct Earliest {
    int64_t arrival = INT64_MAX;
    const TaskNode* node = nullptr;
  };

  // Of the events that may yet lead to a run of some tasks, other than through `except`.
  Earliest EarliestAbove(std::vector<const TaskNode*> nodes, const TaskNode* except);

  Database& database_;
  CommitChain& chain_;
  const Pipeline& pipeline_;
  const Snapshot& snapshot_;
  int64_t time_ms_;
  std::map<int64_t, std::optional<Event>> next_;  // By task id.
};

// False only if a trigger's task has no event by it. It asks nothing of the catalog.
bool MayHaveEvent(const Snapshot& snapshot, const Trigger& trigger);

}  // namespace ingot
