// DuckDB orders its threads with atomics, which ThreadSanitizer cannot see in a compiled library. These stand in front
// of the library's functions and tell it of that order. Tasks that run side by side stay unordered, so races between
// them are still found.
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include <duckdb/execution/executor.hpp>
#include <duckdb/parallel/event.hpp>
#include <duckdb/parallel/executor_task.hpp>
#include <duckdb/parallel/task_scheduler.hpp>

namespace duckdb {
namespace {

template <typename Function>
Function* Original(const char* symbol) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbol));  // NOLINT(cppcoreguidelines-pro-type-reinterpret-cast)
}

}  // namespace

// A task runs after whatever scheduled it.
void TaskScheduler::ScheduleTask(ProducerToken& producer, shared_ptr<Task> task) {
  static auto* const kOriginal = Original<void(TaskScheduler*, ProducerToken&, shared_ptr<Task>)>(
      "_ZN6duckdb13TaskScheduler12ScheduleTaskERNS_13ProducerTokenENS_10shared_ptrINS_4TaskELb1EEE");
  __tsan_release(task.get());
  kOriginal(this, producer, std::move(task));
}

void TaskScheduler::ScheduleTasks(ProducerToken& producer, vector<shared_ptr<Task>>& tasks) {
  static auto* const kOriginal = Original<void(TaskScheduler*, ProducerToken&, vector<shared_ptr<Task>>&)>(
      "_ZN6duckdb13TaskScheduler13ScheduleTasksERNS_13ProducerTokenERNS_6vectorINS_10shared_ptrINS_"
      "4TaskELb1EEELb1ESaIS6_"
      "EEE");
  for (const shared_ptr<Task>& task : tasks) __tsan_release(task.get());
  kOriginal(this, producer, tasks);
}

TaskExecutionResult ExecutorTask::Execute(TaskExecutionMode mode) {
  static auto* const kOriginal = Original<TaskExecutionResult(ExecutorTask*, TaskExecutionMode)>(
      "_ZN6duckdb12ExecutorTask7ExecuteENS_17TaskExecutionModeE");
  __tsan_acquire(this);
  const TaskExecutionResult result = kOriginal(this, mode);
  __tsan_release(this);
  __tsan_release(&executor);
  return result;
}

// An event finishes after all its tasks, and before the events that depend on it.
void Event::FinishTask() {
  static auto* const kOriginal = Original<void(Event*)>("_ZN6duckdb5Event10FinishTaskEv");
  __tsan_release(&executor);
  kOriginal(this);
}

void Event::Finish() {
  static auto* const kOriginal = Original<void(Event*)>("_ZN6duckdb5Event6FinishEv");
  __tsan_acquire(&executor);
  kOriginal(this);
}

// A query is taken apart after its tasks have ended.
void Executor::CancelTasks() {
  static auto* const kOriginal = Original<void(Executor*)>("_ZN6duckdb8Executor11CancelTasksEv");
  __tsan_acquire(this);
  kOriginal(this);
  __tsan_acquire(this);
}

}  // namespace duckdb
