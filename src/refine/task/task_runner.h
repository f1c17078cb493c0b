#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "base/core/limits.h"
#include "base/core/reporter.h"
#include "refine/task/task_services.h"
#include "refine/task/task_worker.h"
#include "refine/task/timeline.h"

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

  void Failed(const Snapshot& snapshot, int64_t task_id, bool was_cancelled) {
    const int64_t least_ms = was_cancelled ? kTaskRetryMsMax : 1000;
    Failure& failure = failures_[task_id];
    if (failure.revision != snapshot.definitions->revision) failure.wait_ms = 0;
    failure = {snapshot.definitions->revision, snapshot.now_ms,
               std::clamp(2 * failure.wait_ms, least_ms, kTaskRetryMsMax)};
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

// Decides which runs of the live tasks are due, and makes them one after another. Any number of runners may do so at
// once, in any processes: a window moves only with its run's commit.
class TaskRunner {
 public:
  // `audience` are the rights of whoever `reporter` speaks to.
  TaskRunner(const TaskServices& services, Reporter& reporter, const Rights& audience = {});
  TaskRunner(const TaskRunner&) = delete;
  TaskRunner& operator=(const TaskRunner&) = delete;

  // Brings each task below `tables` up to date, with those that it has to wait for, unless it is suspended or
  // throttled. A task that fails is reported as a failure, and the others go on.
  void RunDue(const std::set<int64_t>& tables);

  // How far a catch-up goes.
  struct Goal {
    int64_t arrival = 0;
    int64_t tick_ms = 0;
    bool is_published = false;  // All that was acknowledged by that tick.
  };
  static Goal Present(const Snapshot& snapshot) {
    return {std::max(snapshot.version, snapshot.now_ms), snapshot.now_ms};
  }

  // Does so for all tasks, and their schedules.
  void RunAllDue(const Goal& goal);

  // One task alone, as far as it need not wait for others. Returns whether it has got any further.
  bool RunOne(int64_t task_id, Goal goal, int running_tasks = 1);

  // For a statement that reads some tables and writes one: has all that was acknowledged reach them. Fails, naming the
  // task, if one above those that it reads stays behind. A task that is itself the statement is not run. Returns the
  // tables that others may have written.
  std::set<int64_t> Settle(const std::function<std::vector<int64_t>()>& tables_read, const Table& target,
                           int64_t own_task_id, bool has_streams);

  // Runs a task now, on its pending window unless `arguments` give one. Fails if the task does.
  void Execute(const std::string& task_name, const Arguments& arguments);

  // Runs the task's open rejects through its present SQL. Returns how many there were.
  int64_t RetryRejects(const std::string& task_name, RejectIds ids = {});

  // For a runner that is called again and again: a task that has failed waits before its next attempt, and
  // ReportTotals does not tell of the tasks that wait. Once `stop` is cancelled, which must outlive it, runs go on for
  // kTaskStopMs.
  void KeepGoing(const Cancellation& stop);

  // Says what each task has done since the last call, and which were held back.
  void ReportTotals();

 private:
  struct SetAside {
    int64_t rows = 0;
    std::string first;
  };
  struct Totals {
    std::string task;
    std::string target;
    bool is_view = false;
    int64_t runs = 0;
    RowCounts counts;
    SetAside rejects;
    SetAside waiting;
  };
  // What became of an attempt to take a task's next event.
  struct Step {
    bool has_run = false;
    bool may_have_more = false;
    bool needs_publication = false;
    int64_t laggard_id = 0;  // A task that must go first.
  };
  enum class Urge {
    kNone,
    kPastThrottle,
    kPastSuspension,
  };

  // task_runner.cc
  void Drain(std::set<int64_t> task_ids, Goal goal, Urge urge, std::optional<Snapshot> snapshot = std::nullopt);
  Step Attempt(const Snapshot& snapshot, const TaskNode& node, Goal& goal, Urge urge);
  static std::optional<std::string> WhyHeld(const Snapshot& snapshot, const Trigger& trigger, Urge urge);
  void AddToTotals(const Snapshot& snapshot, const TaskNode& node, const WriteResult& result);
  bool HasStopped();

  // task_steps.cc
  void CatchUp(const TaskNode& known, Goal& goal, Urge urge, Step& all);
  Step TakeNext(const Snapshot& snapshot, const Pipeline& pipeline, const TaskNode& node, const Goal& goal, Urge urge);
  RunPlan PlanFor(const Snapshot& snapshot, const TaskNode& node, const Event& event, Timeline& timeline,
                  const Goal& goal) const;
  bool Take(const Snapshot& snapshot, const TaskNode& node, const Event& event, const RunPlan& plan,
            int64_t last_arrival);
  void TakeRefresh(const Snapshot& snapshot, const TaskNode& node, const Event& event, Timeline& timeline,
                   int64_t first_arrival, int64_t last_arrival);
  void RunTimedNow(const TaskNode& known, const Arguments& arguments);
  // Calls `step` with a snapshot taken once it is this process's turn, its pipeline and the task in that. It starts
  // again after each conflict, and after it has taken back what the task made of a fragment.
  Step InTurn(const Task& known, const std::function<Step(const Snapshot&, const Pipeline&, const TaskNode&)>& step);

  TaskServices services_;
  Catalog& catalog_ = services_.runs.catalog;
  Reporter& reporter_;
  bool hides_values_;  // A task's errors quote its input, which the audience may have no right to read.
  int64_t began_ms_;
  int64_t published_ms_ = 0;
  int running_tasks_ = 1;
  TaskWorker worker_;
  std::vector<Totals> totals_;               // In the order the tasks first ran.
  std::map<std::string, std::string> held_;  // Why, by task.
  std::set<std::string> said_;
  std::set<std::pair<int64_t, int64_t>> failed_;  // Each task is tried once for a goal.
  std::optional<BackOff> back_off_;
  const Cancellation* stop_ = nullptr;
  std::optional<int64_t> stopped_ms_;
};

}  // namespace ingot
