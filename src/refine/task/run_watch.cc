#include "refine/task/run_watch.h"

#include "base/core/time.h"
#include "storage/catalog/definition_rows.h"
#include "storage/catalog/runs.h"

namespace ingot {

RunWatch::RunWatch(Database& database, const Task& task, const std::string& tid, Cancellation& run,
                   const Cancellation* stop)
    : database_(database), task_(task), tid_(tid), run_(run), stop_(stop), thread_([this] {
        constexpr int64_t kPauseMs = 200;
        while (done_.Pause(kPauseMs)) {
          if (!reason_) Look();
          // Again and again, since DuckDB forgets an interruption that comes between two queries.
          if (reason_) run_.Cancel("the run was ended");
        }
      }) {}

void RunWatch::FailIfEnded() {
  End();
  if (reason_) std::rethrow_exception(reason_);
}

void RunWatch::End() {
  done_.Cancel("");
  if (thread_.joinable()) thread_.join();
}

void RunWatch::Look() {
  const auto end_with = [&](const auto& error) { reason_ = std::make_exception_ptr(error); };
  const int64_t timeout_ms = task_.options.timeout_ms.value_or(kTaskTimeoutMs);
  if (!stopped_ms_ && stop_ != nullptr && stop_->IsCancelled()) stopped_ms_ = SteadyMs();
  if (stopped_ms_ && SteadyMs() - *stopped_ms_ >= kTaskStopMs)
    return end_with(Error(ErrorKind::kCancelled, "the process was asked to stop"));
  if (SteadyMs() - started_ms_ >= timeout_ms) {
    return end_with(Error(
        ErrorKind::kLimit,
        std::format("it ran for {}, which is its limit; WITH (timeout = …) sets another", FormatDuration(timeout_ms))));
  }
  try {
    if (!IsCurrent(database_, task_.id, task_.revision))
      end_with(Error(ErrorKind::kConflict, "the task was replaced or dropped meanwhile"));
    if (IsRunCancelled(database_, tid_)) end_with(RunCancelled(ErrorKind::kInvalid, "its run was cancelled"));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The run's own commit tells if the catalog stays away.
  }
}

}  // namespace ingot
