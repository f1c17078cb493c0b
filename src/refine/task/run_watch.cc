#include "refine/task/run_watch.h"

#include "base/core/time.h"
#include "storage/catalog/definition_rows.h"
#include "storage/catalog/runs.h"

namespace ingot {

RunWatch::~RunWatch() {
  done_.Cancel("");
  if (thread_.joinable()) thread_.join();
}

void RunWatch::Watch(const Task& task, const std::string& tid, const std::function<void()>& run) {
  Watched watched = {task, tid};
  Begin(watched);
  try {
    run();
  } catch (...) {
    End();
    if (watched.reason) std::rethrow_exception(watched.reason);
    throw;
  }
  End();
}

void RunWatch::Begin(Watched& run) {
  const std::scoped_lock lock(mutex_);
  if (!is_looking_) {
    if (thread_.joinable()) thread_.join();
    thread_ = std::thread([this] {
      constexpr int64_t kPauseMs = 200;
      while (done_.Pause(kPauseMs)) {
        const std::scoped_lock looking(mutex_);
        is_looking_ = watched_ != nullptr;
        if (!is_looking_) return;
        if (!watched_->reason) Look(*watched_);
        // Again and again, since DuckDB forgets an interruption that comes between two queries.
        if (watched_->reason) runs_.Cancel("the run was ended");
      }
    });
  }
  is_looking_ = true;
  watched_ = &run;
}

void RunWatch::End() {
  const std::scoped_lock lock(mutex_);
  watched_ = nullptr;
}

void RunWatch::Look(Watched& run) {
  const auto end_with = [&](const auto& error) { run.reason = std::make_exception_ptr(error); };
  const int64_t timeout_ms = run.task.options.timeout_ms.value_or(kTaskTimeoutMs);
  if (!run.stopped_ms && stop_ != nullptr && stop_->IsCancelled()) run.stopped_ms = SteadyMs();
  if (run.stopped_ms && SteadyMs() - *run.stopped_ms >= kTaskStopMs)
    return end_with(Error(ErrorKind::kCancelled, "the process was asked to stop"));
  if (SteadyMs() - run.started_ms >= timeout_ms) {
    return end_with(Error(
        ErrorKind::kLimit,
        std::format("it ran for {}, which is its limit; WITH (timeout = …) sets another", FormatDuration(timeout_ms))));
  }
  try {
    if (!IsCurrent(database_, run.task.id, run.task.revision))
      end_with(Error(ErrorKind::kConflict, "the task was replaced or dropped meanwhile"));
    if (IsRunCancelled(database_, run.tid)) end_with(RunCancelled(ErrorKind::kInvalid, "its run was cancelled"));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The run's own commit tells if the catalog stays away.
  }
}

}  // namespace ingot
