#include "refine/task/task_pool.h"

#include <ranges>

namespace ingot {

TaskPool::TaskPool(const TaskServices& services, Reporter& reporter, const Cancellation* stop,
                   std::optional<TaskRunner::Goal> goal)
    : services_(services), stop_(stop), goal_(goal), reporter_(reporter) {}

TaskPool::~TaskPool() {
  {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
  }
  changed_.NotifyAll();
  for (std::thread& thread : threads_) thread.join();
}

void TaskPool::StartDue() {
  const Snapshot snapshot = services_.runs.catalog.Pin();
  std::set<int64_t> due;
  for (const Trigger& trigger : std::views::values(snapshot.definitions->triggers)) {
    if (MayHaveEvent(snapshot, trigger)) due.insert(trigger.task_id);
  }
  if (due.empty()) return;
  services_.engine.UseAllThreads();
  const std::shared_ptr<const Pipeline> pipeline = services_.pipelines.Of(services_.engine, snapshot);
  const std::scoped_lock lock(mutex_);
  if (!stopped_ms_ && stop_ != nullptr && stop_->IsCancelled()) stopped_ms_ = SteadyMs();
  if (is_ending_ || (stopped_ms_ && SteadyMs() - *stopped_ms_ >= kTaskStopMs)) return;
  std::erase_if(slots_, [&](const auto& slot) {
    return stop_ != nullptr && !slot.second.is_busy && pipeline->Find(slot.first) == nullptr;
  });
  for (const TaskNode& node : pipeline->nodes()) {
    if (!due.contains(node.task.id)) continue;
    Slot& slot = slots_[node.task.id];
    slot.rank = node.rank;
    if (!slot.runner) {
      slot.runner = std::make_unique<TaskRunner>(services_, static_cast<Reporter&>(*this));
      if (stop_ != nullptr) slot.runner->KeepGoing(*stop_);
    }
    slot.is_due_again = std::exchange(slot.is_busy, true);
    if (!slot.is_due_again) waiting_.push_back(node.task.id);
  }
  while (std::ssize(threads_) < std::min<int64_t>(running_ + std::ssize(waiting_), kRunningTasksMax))
    threads_.emplace_back([this] { Work(); });
  changed_.NotifyAll();
}

void TaskPool::Finish() {
  std::unique_lock lock(mutex_);
  changed_.Wait(lock, [&] { return running_ == 0 && waiting_.empty(); });
  std::multimap<int, TaskRunner*> by_rank;
  for (const Slot& slot : std::views::values(slots_)) by_rank.emplace(slot.rank, slot.runner.get());
  for (TaskRunner* runner : std::views::values(by_rank)) runner->ReportTotals();
  if (const Cancellation* cancellation = services_.engine.cancellation()) cancellation->FailIfCancelled();
}

void TaskPool::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.Wait(lock, [&] { return is_ending_ || !waiting_.empty(); });
    if (is_ending_) return;
    const int64_t task_id = waiting_.front();
    waiting_.pop_front();
    Slot& slot = slots_.at(task_id);
    slot.is_due_again = false;
    const int running_tasks = ++running_;
    lock.unlock();
    Run(task_id, *slot.runner, running_tasks);
    lock.lock();
    --running_;
    slot.is_busy = slot.is_due_again;
    if (slot.is_busy) waiting_.push_back(task_id);
    changed_.NotifyAll();
  }
}

void TaskPool::Run(int64_t task_id, TaskRunner& runner, int running_tasks) {
  try {
    const TaskRunner::Goal goal = goal_ ? *goal_ : TaskRunner::Present(services_.runs.catalog.Pin());
    const bool has_run = runner.RunOne(task_id, goal, running_tasks);
    if (stop_ != nullptr) runner.ReportTotals();
    if (has_run) StartDue();
  } catch (const std::exception& error) {
    if (KindOf(error) != ErrorKind::kCancelled) Failure(error.what());
  }
}

void TaskPool::Note(std::string_view message) {
  const std::scoped_lock lock(reporter_mutex_);
  reporter_.Note(message);
}

void TaskPool::Warn(std::string_view message) {
  const std::scoped_lock lock(reporter_mutex_);
  reporter_.Warn(message);
}

void TaskPool::Failure(std::string_view message) {
  const std::scoped_lock lock(reporter_mutex_);
  reporter_.Failure(message);
}

}  // namespace ingot
