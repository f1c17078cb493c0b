#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/dml/task_form.h"

namespace ingot {

// A task with all that follows from its form and from its place among the others.
struct TaskNode {
  Task task;
  TaskForm form;
  std::vector<std::string> own_parameters;
  std::vector<Trigger> triggers;
  int64_t code_revision = 0;  // Of its SQL. Only a replay has another than the task's.
  std::string refusal;        // Why its triggers cannot run it. Empty if they can.

  int rank = 0;  // Orders the tasks, each after those that write what it reads.
  bool goes_by_commit = false;
  bool runs_each_tick = false;
  // The lookups that are themselves made of its target, and those of them whose tasks come after it.
  std::set<int64_t> cyclic;
  std::set<int64_t> fed_back;

  // By task id. A view of several inputs must find all the views above it at one arrival, so it takes none that lies
  // within a refresh of theirs: these are such views above it, and such views below it.
  std::set<int64_t> views_above;
  std::set<int64_t> joining_views_below;

  const Trigger* schedule() const;
  int64_t window_table_id() const { return form.uses_window && !triggers.empty() ? triggers.front().table_id : 0; }
  bool waits_for_partners() const {
    return form.uses_window && task.options.waits_for_partners && !form.partners.empty();
  }

  // The tables whose commits give it something to do.
  std::set<int64_t> Causes() const;
  // All that it reads or is fired by, but for its target.
  std::set<int64_t> Inputs() const;
};

// A task that does not parse, or runs elsewhere in a dialect of its own, gets a form that promises nothing.
TaskNode NodeOf(Engine& engine, const Snapshot& snapshot, const Task& task);

// Says what is wrong if a task before it has the same SQL, input and target. Empty if none has.
std::string DuplicationOf(const Definitions& definitions, const Task& task);

// The tasks of one revision of the definitions.
class Pipeline {
 public:
  Pipeline(Engine& engine, const Snapshot& snapshot);

  const std::vector<TaskNode>& nodes() const { return nodes_; }  // By rank.
  const TaskNode* Find(int64_t task_id) const;
  std::vector<const TaskNode*> WritersOf(int64_t table_id) const;

  // Whether it matters in which commits and in what order the table gets its rows.
  bool OrderCounts(int64_t table_id) const { return ordered_tables_.contains(table_id); }

  // The tasks that commits to some tables can set off, directly or not.
  std::set<int64_t> TasksBelow(std::set<int64_t> table_ids) const;
  // Some tables, and all from which tasks fill them.
  std::set<int64_t> TablesAbove(std::set<int64_t> table_ids) const;

 private:
  void Rank();
  void FindJoiningViews();
  void FindOrderedTables(const Definitions& definitions);

  std::vector<TaskNode> nodes_;
  std::map<int64_t, size_t> places_;        // By task id.
  std::multimap<int64_t, size_t> writers_;  // By table id.
  std::set<int64_t> ordered_tables_;
};

// Keeps the pipeline of the last definitions that were asked for. Thread-safe.
class PipelineCache {
 public:
  std::shared_ptr<const Pipeline> Of(Engine& engine, const Snapshot& snapshot);

 private:
  std::mutex mutex_;  // Guards the rest.
  int64_t revision_ = 0;
  std::shared_ptr<const Pipeline> pipeline_;
};

}  // namespace ingot
