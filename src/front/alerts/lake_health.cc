#include "front/alerts/lake_health.h"

#include <algorithm>
#include <ranges>

#include "base/core/text.h"
#include "base/core/time.h"
#include "front/alerts/row_findings.h"
#include "refine/task/pipeline.h"
#include "storage/catalog/damage.h"

namespace ingot {
namespace {

// How long work may be overdue.
constexpr int64_t kLagMsMax = 5 * 60'000;
// A server that has been down has this long to catch up.
constexpr int64_t kCatchUpMs = 60'000;

constexpr int64_t kTaskStatusLifeMs = 1000;
// In a bucket, a listing costs money.
constexpr int64_t kStreamStatusLifeMs = 10'000;

}  // namespace

std::vector<Finding> LakeHealth::StallsAbove(const Snapshot& snapshot, const std::set<int64_t>& table_ids) {
  std::vector<Finding> stalls;
  if (snapshot.definitions->triggers.empty()) return stalls;
  const std::shared_ptr<const Pipeline> pipeline = lake_.Tasks().pipelines.Of(lake_.engine(), snapshot);
  const std::set<int64_t> above = pipeline->TablesAbove(table_ids);
  bool awaits_publication = false;
  for (const TaskNode& node : pipeline->nodes()) {
    if (!above.contains(node.task.target_id) || node.triggers.empty()) continue;
    if (auto stall = FailureOf(snapshot, node.task).or_else([&] { return LagOf(snapshot, node.task); }))
      stalls.push_back(std::move(*stall));
    awaits_publication |= std::ranges::any_of(node.Inputs(), [&](int64_t id) {
      const Table* table = snapshot.definitions->FindTable(id);
      return table != nullptr && table->IsLanding();
    });
  }
  if (auto stall = awaits_publication ? LagOfStreams(snapshot) : std::nullopt) stalls.push_back(std::move(*stall));
  for (Finding& stall : stalls) stall.reason = kStalledReason;
  return stalls;
}

std::vector<Finding> LakeHealth::FindingsOf(const Snapshot& snapshot, const Alert& built_in) {
  if (built_in.name == kDamageAlert) return Damage();
  std::vector<Finding> findings;
  const auto add = [&](std::optional<Finding> finding) {
    if (finding) findings.push_back(std::move(*finding));
  };
  const auto tasks = std::views::values(snapshot.definitions->tasks);
  if (built_in.name == kFailingTaskAlert) {
    for (const Task& task : tasks) add(FailureOf(snapshot, task));
  } else if (built_in.name == kBacklogAlert) {
    for (const Task& task : tasks) {
      if (StatusOf(snapshot, task).state != "suspended") add(LagOf(snapshot, task));
    }
    add(LagOfStreams(snapshot));
  } else if (built_in.name == kDeliveryAlert) {
    for (const ReceiverStatus& receiver : ReadReceivers(lake_.database())) {
      add(receiver.Trouble().transform([&](const std::string& trouble) {
        return Finding{.labels = {{"receiver", receiver.name}}, .details = {{"error", trouble}}, .for_ms = kCatchUpMs};
      }));
    }
  }
  return findings;
}

TaskStatus LakeHealth::StatusOf(const Snapshot& snapshot, const Task& task) {
  const std::scoped_lock lock(tasks_mutex_);
  if (SteadyMs() >= tasks_until_ms_) {
    tasks_.clear();
    tasks_until_ms_ = SteadyMs() + kTaskStatusLifeMs;
  }
  if (!tasks_.contains(task.id)) tasks_.emplace(task.id, ReadTaskStatus(lake_.database(), snapshot, task));
  return tasks_.at(task.id);
}

std::vector<StreamBacklog> LakeHealth::Backlogs() {
  const std::scoped_lock lock(streams_mutex_);
  if (SteadyMs() >= streams_until_ms_) {
    streams_ = StreamBacklogs(lake_.database(), lake_.store());
    streams_until_ms_ = SteadyMs() + kStreamStatusLifeMs;
  }
  return streams_;
}

// Whoever runs a task by hand sees its error.
std::optional<Finding> LakeHealth::FailureOf(const Snapshot& snapshot, const Task& task) {
  if (snapshot.definitions->TriggersOf(task).empty()) return std::nullopt;
  const TaskFailures failures = StatusOf(snapshot, task).failures;
  if (failures.count == 0) return std::nullopt;
  return Finding{.labels = {{"task", task.name}}, .details = {{"error", FieldText(failures.last_error)}}};
}

std::optional<Finding> LakeHealth::LagOf(const Snapshot& snapshot, const Task& task) {
  const TaskStatus status = StatusOf(snapshot, task);
  int64_t allowed_ms = kLagMsMax;
  for (const Trigger* trigger : snapshot.definitions->TriggersOf(task))
    allowed_ms = std::max(allowed_ms, kLagMsMax + trigger->minimum_interval_ms);
  // A new task does not owe old rows since they came.
  const int64_t lag_ms = std::min(status.lag_ms, snapshot.now_ms - task.defined_ms);
  if (lag_ms < allowed_ms) return std::nullopt;
  const bool is_suspended = status.state == "suspended";
  return Finding{.labels = {{"task", task.name}},
                 .details = {{"error", std::format("it is {}behind by {}", is_suspended ? "suspended, and " : "",
                                                   FormatDuration(lag_ms))}},
                 .for_ms = kCatchUpMs};
}

std::optional<Finding> LakeHealth::LagOfStreams(const Snapshot& snapshot) {
  int64_t lag_ms = 0;
  for (const StreamBacklog& stream : Backlogs()) {
    if (stream.oldest_ms > 0) lag_ms = std::max(lag_ms, snapshot.now_ms - stream.oldest_ms);
  }
  if (lag_ms < kLagMsMax + publish_interval_ms_) return std::nullopt;
  return Finding{.labels = {{"role", "nursery"}},
                 .details = {{"error", std::format("rows have been unpublished for {}", FormatDuration(lag_ms))}},
                 .for_ms = kCatchUpMs};
}

std::vector<Finding> LakeHealth::Damage() {
  std::vector<Finding> findings;
  const std::multimap<std::string, std::string> damaged = DamagedSegments(lake_.database());
  for (auto one = damaged.begin(); one != damaged.end(); one = damaged.upper_bound(one->first)) {
    findings.push_back(
        {.labels = {{"table", one->first}},
         .details = {
             {"error", std::format("{} damaged or missing, such as {}; ingot repair tells what can be done",
                                   Count(static_cast<int64_t>(damaged.count(one->first)), "segment"), one->second)}}});
  }
  for (const StreamBacklog& stream : Backlogs()) {
    if (!stream.trouble.empty())
      findings.push_back(
          {.labels = {{"stream", stream.stream_tid}}, .details = {{"error", FieldText(stream.trouble)}}});
  }
  return findings;
}

}  // namespace ingot
