#include "front/server/status_metrics.h"

#include "base/core/metrics.h"

namespace ingot {

std::string StatusAsMetrics(const LakeStatus& status) {
  Metrics metrics;
  const auto set = [&](const char* name, const char* help, const Labels& labels, int64_t value, double unit = 1) {
    metrics.Set({name, help}, labels, static_cast<double>(value) / unit);
  };
  for (const TableStatus& table : status.tables) {
    const Labels labels = {{"table", table.name}};
    set("ingot_table_rows", "Rows stored", labels, table.rows);
    if (table.age_ms) set("ingot_table_age_seconds", "Time since the last commit", labels, *table.age_ms, 1000);
  }
  for (const TaskStatus& task : status.tasks) {
    const Labels labels = {{"task", task.name}};
    set("ingot_task_backlog_rows", "Rows that the task has yet to read", labels, task.backlog_rows);
    set("ingot_task_lag_seconds", "Age of the oldest work that the task owes", labels, task.lag_ms, 1000);
    set("ingot_task_failures", "Failed runs since the last that succeeded", labels, task.failures.count);
    set("ingot_task_rejects", "Open rejects", labels, task.rejects);
  }
  for (const AlertStatus& alert : status.alerts)
    set("ingot_alert_firing", "Instances that are firing", {{"alert", alert.alert.name}}, alert.CountFiring());
  for (const ReceiverStatus& receiver : status.receivers)
    set("ingot_receiver_waiting_notices", "Notices yet to be delivered", {{"receiver", receiver.name}},
        receiver.waiting_notices);
  int64_t objects = 0;
  int64_t age_ms = 0;
  for (const StreamBacklog& stream : status.streams) {
    objects += stream.objects;
    age_ms = std::max(age_ms, status.now_ms - stream.oldest_ms);
  }
  set("ingot_unpublished_objects", "Stream objects that are not yet published", {}, objects);
  set("ingot_unpublished_age_seconds", "Age of the oldest unpublished request", {}, age_ms, 1000);
  set("ingot_failed_jobs", "Jobs whose last run failed or died", {}, std::ssize(status.failed_jobs));
  set("ingot_nodes", "Live servers", {}, std::ssize(status.nodes));
  return metrics.Text();
}

}  // namespace ingot
