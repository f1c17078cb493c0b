#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "base/core/limits.h"
#include "base/core/reporter.h"
#include "engine/dml/row_wise_insert.h"
#include "refine/task/task_request.h"
#include "storage/catalog/catalog.h"

namespace ingot {

// Spaces out the attempts of failing tasks. Any change of the definitions may be the fix, and ends the wait.
class BackOff {
 public:
  bool Holds(const Snapshot& snapshot, int64_t task_id) const {
    const auto found = failures_.find(task_id);
    if (found == failures_.end() || found->second.revision != snapshot.definitions->revision) return false;
    const int64_t waited_ms = snapshot.now_ms - found->second.failed_ms;
    return waited_ms >= 0 && waited_ms < found->second.wait_ms;
  }

  void Failed(const Snapshot& snapshot, int64_t task_id) {
    constexpr int64_t kFirstWaitMs = 1000;
    Failure& failure = failures_[task_id];
    if (failure.revision != snapshot.definitions->revision) failure.wait_ms = 0;
    failure = {snapshot.definitions->revision, snapshot.now_ms,
               std::clamp(2 * failure.wait_ms, kFirstWaitMs, kTaskRetryMsMax)};
  }

  void Succeeded(int64_t task_id) { failures_.erase(task_id); }

 private:
  struct Failure {
    int64_t revision = 0;
    int64_t failed_ms = 0;
    int64_t wait_ms = 0;
  };

  std::map<int64_t, Failure> failures_;
};

// Runs tasks for one command. Any number of processes may do so at once: a window moves only with its run's commit.
class TaskRunner {
 public:
  // `audience` are the rights of whoever `reporter` speaks to.
  TaskRunner(const RunServices& services, Engine& engine, Reporter& reporter, const Rights& audience = {})
      : services_(services), engine_(engine), reporter_(reporter), hides_values_(audience.tables.has_value()) {}

  // Brings each trigger below `tables` up to date, unless it is suspended or throttled. A task that fails is reported
  // as a failure, and the others go on.
  void RunDue(const std::set<int64_t>& tables);

  // Does so for all triggers, and runs the schedules that were due at a time, and what they fire.
  void RunAllDue(int64_t time_ms);

  // For a runner that is called again and again: a task that has failed waits before its next attempt, and
  // ReportTotals does not tell of the tasks that wait.
  void KeepGoing() { back_off_.emplace(); }

  // Runs a task now, on its pending window unless `arguments` give one. Fails if the task does.
  void Execute(const std::string& task_name, Arguments arguments);

  // Runs the task's open rejects through its present SQL. Returns how many there were.
  int64_t RetryRejects(const std::string& task_name, RejectIds ids = {});

  // Says what each task has done since the last call, and which were held back.
  void ReportTotals();

 private:
  struct Totals {
    std::string task;
    std::string target;
    int64_t runs = 0;
    RowCounts counts;
    int64_t rejects = 0;
    std::string first_reject;
  };

  // Calls `work` unless the trigger is held back, and reports its failure. Returns whether it succeeded.
  bool Attempt(const Snapshot& snapshot, const Trigger& trigger, const std::function<bool()>& work);
  bool RunTick(const Snapshot& pinned, const Trigger& trigger, int64_t tick_ms);

  // Runs the task on its windows until they have reached what their tables had at the start. A task without a window
  // runs once, and if `forced`, even when nothing is new.
  void CatchUp(const Snapshot& start, const Task& known, const Arguments& arguments, bool forced);

  // Returns whether there is more to do. `tick` goes with the last run.
  bool RunNext(const Snapshot& snapshot, const Task& task, const Arguments& arguments, int64_t goal,
               int64_t& commits_max, const std::optional<TickMove>& tick = std::nullopt);
  int64_t RetryNext(const Snapshot& snapshot, const Task& task, RejectIds ids);

  // Calls `step` with the task and a snapshot taken once it is this process's turn, again after each conflict.
  template <typename Step>
  auto InTurn(const Task& known, const Step& step);

  WriteResult RunOnce(const Snapshot& snapshot, const Task& task, const WriteRequest& request, TaskOutcome outcome);
  void AddToTotals(const Snapshot& snapshot, const Task& task, const WriteResult& result);
  void Once(void (Reporter::*say)(std::string_view), const std::string& message);

  RunServices services_;
  Engine& engine_;
  Reporter& reporter_;
  bool hides_values_;           // A task's errors quote its input, which the audience may have no right to read.
  std::vector<Totals> totals_;  // In the order the tasks first ran.
  std::map<std::string, std::string> held_;  // Why, by task.
  std::set<std::string> said_;
  std::optional<BackOff> back_off_;
  std::map<int64_t, RowWiseInsert> row_wise_;  // By task id.
};

}  // namespace ingot
