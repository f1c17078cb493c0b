#pragma once

#include <functional>
#include <mutex>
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

// Ends a task's runs from another thread: at their time limit, when they are cancelled, when the task is dropped or
// replaced, and soon after its process has been asked to stop. Any process may do the first three, so it looks in the
// catalog. The thread lasts for as long as runs follow one another, as starting one would cost a small run a tenth.
class RunWatch {
 public:
  // All must outlive it. `stop` may be null.
  RunWatch(Database& database, Cancellation& runs, const Cancellation* stop)
      : database_(database), runs_(runs), stop_(stop) {}
  RunWatch(const RunWatch&) = delete;
  RunWatch& operator=(const RunWatch&) = delete;
  ~RunWatch();

  // One run at a time. If that fails since this has ended it, it fails with the reason.
  void Watch(const Task& task, const std::string& tid, const std::function<void()>& run);

 private:
  struct Watched {
    const Task& task;
    const std::string& tid;
    int64_t started_ms = SteadyMs();
    std::optional<int64_t> stopped_ms;
    std::exception_ptr reason;
  };

  void Begin(Watched& run);
  void End();
  void Look(Watched& run);

  Database& database_;
  Cancellation& runs_;
  const Cancellation* stop_;
  Cancellation done_;
  std::thread thread_;
  std::mutex mutex_;  // Guards the rest.
  Watched* watched_ = nullptr;
  bool is_looking_ = false;
};

}  // namespace ingot
