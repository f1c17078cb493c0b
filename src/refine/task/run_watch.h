#pragma once

#include <optional>
#include <string>
#include <thread>

#include "base/core/cancellation.h"
#include "storage/catalog/catalog.h"

namespace ingot {

// What `ingot cancel` makes a run fail with.
struct RunCancelled : Error {
  using Error::Error;
};

// Ends a task's run from another thread: at its time limit, when it is cancelled, when its task is dropped or replaced,
// and soon after its process has been asked to stop. Any process may do the first three, so it looks in the catalog.
class RunWatch {
 public:
  // All must outlive it. `stop` may be null.
  RunWatch(Database& database, const Task& task, const std::string& tid, Cancellation& run, const Cancellation* stop);
  RunWatch(const RunWatch&) = delete;
  RunWatch& operator=(const RunWatch&) = delete;
  ~RunWatch() { End(); }

  // If it has ended the run, fails with the reason.
  void FailIfEnded();

 private:
  void End();
  void Look();

  Database& database_;
  const Task& task_;
  const std::string& tid_;
  Cancellation& run_;
  const Cancellation* stop_;
  int64_t started_ms_ = SteadyMs();
  std::optional<int64_t> stopped_ms_;
  std::exception_ptr reason_;  // The thread's, until it has ended.
  Cancellation done_;
  std::thread thread_;
};

}  // namespace ingot
