#pragma once

#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "refine/task/task_runner.h"

namespace ingot {

// Runs tasks side by side, so that a slow one holds up only those below it. It only decides which may have work; each
// has a TaskRunner of its own, and all that is known of them is in the catalog. Thread-safe.
class TaskPool final : private Reporter {
 public:
  // With `stop`, it is a server's: see TaskRunner::KeepGoing. Otherwise it works up to `goal`.
  TaskPool(const TaskServices& services, Reporter& reporter, const Cancellation* stop,
           std::optional<TaskRunner::Goal> goal);
  TaskPool(const TaskPool&) = delete;
  TaskPool& operator=(const TaskPool&) = delete;
  ~TaskPool() override;

  // Sets going each task that may have work, and returns. They set going those below them.
  void StartDue();

  // Waits until none is running, and says what they have done. Fails if the caller has been cancelled.
  void Finish();

 private:
  struct Slot {
    std::unique_ptr<TaskRunner> runner;
    int rank = 0;
    bool is_busy = false;  // Waiting or running.
    bool is_due_again = false;
  };

  void Work();
  void Run(int64_t task_id, TaskRunner& runner, int running_tasks);

  void Note(std::string_view message) override;
  void Warn(std::string_view message) override;
  void Failure(std::string_view message) override;

  TaskServices services_;
  const Cancellation* stop_;
  std::optional<TaskRunner::Goal> goal_;
  std::mutex reporter_mutex_;
  Reporter& reporter_;  // Guarded by reporter_mutex_.
  std::mutex mutex_;    // Guards the rest.
  Condition changed_;
  std::map<int64_t, Slot> slots_;  // By task id.
  std::deque<int64_t> waiting_;
  int running_ = 0;
  bool is_ending_ = false;
  std::optional<int64_t> stopped_ms_;
  std::list<std::thread> threads_;
};

}  // namespace ingot
