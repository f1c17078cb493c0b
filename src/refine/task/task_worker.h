#pragma once

#include <functional>
#include <map>
#include <set>

#include "refine/task/commit_chain.h"
#include "refine/task/task_run.h"

namespace ingot {

// Consecutive commits of a table, for one run.
struct TakenCommits {
  VersionRange versions;
  int64_t first_arrival = 0;
  int64_t last_arrival = 0;
  int64_t commits = 0;  // That have rows which count. The steps of a transaction are one.
  int64_t rows = 0;
  int64_t bytes = 0;
  bool has_replacements = false;
  bool has_steps = false;  // Of a transaction.
  bool is_all = true;      // Nothing is left within the reach.
};

// How far one run may go.
struct Reach {
  int64_t last_arrival = INT64_MAX;
  bool is_whole = false;  // It takes all that at once.
  // A task that has read nothing yet takes a keyed table as it was at this time, and not its changes until then.
  int64_t settled_ms = 0;
  int64_t rows_max = kWindowRowsMax;
};

// What a run is given, beside its commits.
struct RunPlan {
  Moment moment;
  int64_t clock_floor_ms = 0;  // now() is the later of this and the moment's last input.
  Arguments arguments;
  std::optional<TickMove> tick;
  std::string refusal;
};

// Makes the runs of tasks, for the live tables or for a rebuild's. It decides nothing about when, and keeps nothing
// but what saves time. Each call makes at most one commit, on the snapshot and the windows that it is given.
class TaskWorker {
 public:
  using RunVisitor = std::function<void(const Snapshot&, const TaskNode&, const TaskRun&, const WriteResult&)>;

  // `on_run` hears of each run that has committed. A staged run moves no window in the catalog.
  TaskWorker(const RunServices& services, Engine& engine, bool is_staged, RunVisitor on_run)
      : services_(services), engine_(engine), is_staged_(is_staged), on_run_(std::move(on_run)) {}

  CommitChain& chain() { return chain_; }
  void StopWith(const Cancellation& stop) { stop_ = &stop; }

  // How far a window may reach, so that all its commits see the same lookups and the same time.
  int64_t LastAlike(const Snapshot& snapshot, const TaskNode& node, const RunPlan& plan);

  // For a task with a window. Unless the plan is timed, this fills in its moment's inputs.
  TakenCommits RunWindow(const Snapshot& snapshot, const TaskNode& node, Reach reach,
                         const std::function<RunPlan(const TakenCommits&)>& plan_for);

  // For a task without one: a run for all its triggers' commits up to an arrival.
  void RunWhole(const Snapshot& snapshot, const TaskNode& node, int64_t last_arrival, RunPlan plan);

  // For a materialized view: a run for all its inputs' commits up to an arrival. If that has trouble, it takes fewer,
  // but all up to `first_arrival`.
  void Refresh(const Snapshot& snapshot, const TaskNode& node, int64_t first_arrival, int64_t last_arrival);

  // A timed run, or the next of them if the task goes commit by commit. Returns whether more are to come.
  bool RunTimed(const Snapshot& snapshot, const TaskNode& node, const RunPlan& plan, int64_t settled_ms,
                const std::function<void(const TakenCommits&)>& check = nullptr);

  // With the window that the arguments give.
  void RunByHand(const Snapshot& snapshot, const TaskNode& node, const Arguments& arguments);

  // Tries the oldest rows that wait, and have not been tried as of the plan's arrival.
  void RetryWaiting(const Snapshot& snapshot, const TaskNode& node, const RunPlan& plan);

  // Runs the first of some open rejects, as many as go together. Returns how many that were.
  size_t Retry(const Snapshot& snapshot, const TaskNode& node, const RunPlan& plan, std::span<const Reject> rejects);

  // Records a failure.
  [[noreturn]] void Refuse(const Snapshot& snapshot, const TaskNode& node, const std::string& reason);

 private:
  // Halved when a run has to be split, and doubled again after some that have not.
  struct WindowSize {
    int64_t commits_max = kWindowCommitsMax;
    int successes = 0;
  };

  TakenCommits Take(const Snapshot& snapshot, const TaskNode& node, const Trigger& trigger, const Reach& reach,
                    int64_t commits_max);
  TaskRun Prepare(const Snapshot& snapshot, const TaskNode& node, RunPlan plan);
  TaskRun PrepareRefresh(const Snapshot& snapshot, const TaskNode& node, int64_t last_arrival);
  TaskRun PrepareRetry(const Snapshot& snapshot, const TaskNode& node, RunPlan plan, std::span<const Reject> rejects);
  void Make(const Snapshot& snapshot, const TaskNode& node, const TaskRun& planned);

  RunServices services_;
  Database& database_ = services_.catalog.database();
  Engine& engine_;
  bool is_staged_;
  RunVisitor on_run_;
  const Cancellation* stop_ = nullptr;
  CommitChain chain_{engine_};
  std::map<int64_t, WindowSize> sizes_;                // By task id.
  std::map<int64_t, std::unique_ptr<KeptPlan>> kept_;  // Likewise.
};

}  // namespace ingot
