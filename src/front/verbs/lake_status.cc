#include "front/verbs/lake_status.h"

#include <ranges>

#include "base/core/text.h"
#include "base/core/time.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "refine/janitor/expiry.h"
#include "refine/task/schedule.h"
#include "refine/task/task_request.h"
#include "storage/catalog/commit_log.h"
#include "storage/catalog/cron.h"
#include "storage/catalog/table_upkeep.h"

namespace ingot {
namespace {

// "JSON", or "JSON OBJECT" and the like if all the table's tasks that treat its lines as JSON ask for that.
std::optional<std::string> ExpectedJson(Lake& lake, const Snapshot& snapshot, const Table& table) {
  std::optional<std::string> kind;
  for (const Trigger& trigger : std::views::values(snapshot.definitions->triggers)) {
    if (trigger.table_id != table.id) continue;
    try {
      const auto of_task =
          CheckTask(lake.engine(), snapshot, snapshot.definitions->GetTask(trigger.task_id)).entry_json_kind;
      if (of_task) kind = kind.value_or(*of_task) == *of_task ? *of_task : "";
    } catch (const Error& error) {
      lake.reporter().Warn(std::format("the task of trigger {} cannot run: {}", trigger.name, error.what()));
    }
  }
  return kind.transform([](const std::string& word) { return word.empty() ? "JSON" : "JSON " + word; });
}

int64_t CountNonJson(Lake& lake, const Snapshot& snapshot, const Table& table, const std::string& test) {
  Database& database = lake.database();
  const TableState state = snapshot.StateOf(table.id);
  NonJsonCount count = CachedNonJsonCount(database, table.id, state.generation, test);
  if (count.version >= state.version) return count.lines;
  // A fragment that was counted may have been superseded since, so count again from the oldest such.
  int64_t after = count.version;
  for (const Supersession& supersession : Supersessions(database, table.id)) {
    if (supersession.version > count.version) after = std::min(after, supersession.fragment_version - 1);
  }
  const auto count_as_of = [&](int64_t version) {
    return QueryInteger(lake.engine(), snapshot,
                        std::format("SELECT count(*) FROM {} VERSION AS OF {} WHERE ingest_ms > {} AND entry IS NOT {}",
                                    NameInSql(table.name), version, after, test));
  };
  count = {state.version, count.lines - count_as_of(count.version) + count_as_of(state.version)};
  try {
    CacheNonJsonCount(database, table.id, state.generation, test, count);
  } catch (const Error& error) {
    // On a disk that is full or read-only, it is counted again next time.
    if (error.kind() != ErrorKind::kUnavailable) throw;
  }
  return count.lines;
}

TableStatus StatusOf(Lake& lake, const Snapshot& snapshot, const Table& table, bool counts_non_json) {
  const TableState state = snapshot.StateOf(table.id);
  TableStatus status = {table.name, table.kind, state.rows};
  if (state.version > 0) {
    status.last_commit_ms = state.version;
    status.age_ms = std::max<int64_t>(0, snapshot.now_ms - state.version);
  }
  ExpiryPlan expiry = SurveyExpiry(lake.database(), snapshot, table);
  status.held_rows = expiry.held_rows;
  status.holding_task = std::move(expiry.holding_task);
  if (state.retention_ms) status.retention_trouble = UnknownTimeOf(table);
  if (const auto test = counts_non_json && table.holds_lines() ? ExpectedJson(lake, snapshot, table) : std::nullopt) {
    status.json_test = *test;
    try {
      status.non_json_lines = CountNonJson(lake, snapshot, table, *test);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnavailable) throw;
      lake.reporter().Warn(
          std::format("the lines of {} that are not {} were not counted: {}", table.name, *test, error.what()));
    }
  }
  return status;
}

}  // namespace

TaskStatus ReadTaskStatus(Database& database, const Snapshot& snapshot, const Task& task) {
  TaskStatus status = {.name = task.name,
                       .state = "manual",
                       .failures = FailuresOf(database, task.id),
                       .rejects = CountOpenRejects(database, task.id)};
  for (const Trigger* trigger : snapshot.definitions->TriggersOf(task)) {
    // Until its tick, a schedule is not behind, whatever has been committed.
    if (trigger->IsScheduled() && !DueTick(database, snapshot, *trigger, snapshot.now_ms)) {
      if (trigger->suspended || status.state == "manual") status.state = trigger->suspended ? "suspended" : "scheduled";
      continue;
    }
    const CommitTotals backlog =
        SumCommits(database, snapshot.GenerationOf(trigger->table_id), Backlog(snapshot, *trigger));
    status.backlog_commits += backlog.commits;
    status.backlog_rows += backlog.rows;
    const bool owes = backlog.commits > 0 || trigger->IsScheduled();
    const int64_t since_ms =
        trigger->IsScheduled() ? Cron(trigger->schedule).Next(snapshot.LastTickOf(*trigger)) : backlog.first_version;
    if (owes) status.lag_ms = std::max(status.lag_ms, snapshot.now_ms - since_ms);
    status.owes_tick |= trigger->IsScheduled();
    if (trigger->suspended) {
      status.state = "suspended";
    } else if (owes && status.state != "suspended") {
      status.state = ThrottledForMs(snapshot, *trigger) > 0 ? "throttled" : "behind";
    } else if (status.state == "manual") {
      status.state = "ok";
    }
  }
  if (status.failures.count > 0) status.state = "failing";
  return status;
}

std::vector<std::string> LakeStatus::AlertTroubles() const {
  std::vector<std::string> troubles;
  const bool has_own = std::ranges::any_of(alerts, [](const AlertStatus& one) { return !one.alert.is_built_in(); });
  if (has_own && NodesWithRole(nodes, "tasks").empty())
    troubles.emplace_back("no server is evaluating the alerts; ingot serve does, with the tasks role");
  for (const AlertStatus& status : alerts) {
    for (const AlertInstance& instance : status.instances) {
      if (instance.reason == kErrorReason)
        troubles.push_back(
            std::format("alert {} fails: {}", instance.alert, Join(std::views::values(instance.details), "; ")));
    }
  }
  for (const ReceiverStatus& receiver : receivers) {
    if (const std::optional<std::string> trouble = receiver.Trouble()) troubles.push_back(*trouble);
  }
  return troubles;
}

std::optional<std::string> LakeStatus::ClockTrouble() const {
  if (version <= now_ms + kClockSkewMsMax) return std::nullopt;
  return std::format(
      "the clock is behind, or was ahead: the lake's version is that of {}, which is {} from now. New rows get that as "
      "their ingest_ms, so what expires by it is kept that much longer",
      FormatTime(version), FormatDuration(version - now_ms));
}

std::vector<std::string> LakeStatus::Troubles(std::optional<int64_t> max_lag_ms) const {
  std::vector<std::string> troubles = AlertTroubles();
  if (const std::optional<std::string> trouble = ClockTrouble()) troubles.push_back(*trouble);
  for (const TableStatus& table : tables) {
    if (table.retention_trouble) troubles.push_back(*table.retention_trouble);
    if (AbilitiesOf(table.kind).holds_lines && max_lag_ms && table.age_ms > max_lag_ms) {
      troubles.push_back(std::format("nothing has landed in {} for {}", table.name, FormatDuration(*table.age_ms)));
    }
  }
  for (const TaskStatus& task : tasks) {
    if (task.failures.count > 0)
      troubles.push_back(std::format("task {} fails: {}", task.name, task.failures.last_error));
    if (task.rejects > 0)
      troubles.push_back(std::format("task {} has {}", task.name, Count(task.rejects, "open reject")));
    if (task.backlog_commits > 0 && task.lag_ms >= max_lag_ms.value_or(0)) {
      troubles.push_back(std::format("task {} is behind by {}, for {}", task.name,
                                     Count(task.backlog_commits, "commit"), FormatDuration(task.lag_ms)));
    } else if (task.owes_tick && task.lag_ms >= max_lag_ms.value_or(0)) {
      troubles.push_back(std::format("task {} was due {} ago", task.name, FormatDuration(task.lag_ms)));
    }
  }
  for (const FailedJob& job : failed_jobs)
    troubles.push_back(std::format("job {} {}{}{}", job.service, job.status, job.error.empty() ? "" : ": ", job.error));
  // A live server always has some rows to publish.
  constexpr int64_t kUsualStreamLagMs = 60'000;
  for (const StreamBacklog& stream : streams) {
    if (!stream.trouble.empty()) {
      troubles.push_back(stream.trouble);
    } else if (now_ms - stream.oldest_ms >= max_lag_ms.value_or(nodes.empty() ? 0 : kUsualStreamLagMs)) {
      troubles.push_back(std::format("stream {} has had unpublished rows for {}", stream.stream_tid,
                                     FormatDuration(now_ms - stream.oldest_ms)));
    }
  }
  return troubles;
}

LakeStatus ReadStatus(Lake& lake, bool counts_non_json) {
  const Snapshot snapshot = lake.catalog().Pin();
  Database& database = lake.database();
  LakeStatus status = {.streams = StreamBacklogs(database, lake.store()),
                       .nodes = LiveNodes(database),
                       .rerouted_rows = CountReroutedRows(database),
                       .now_ms = database.NowMs(),
                       .failed_jobs = FailedJobs(database),
                       .version = snapshot.version,
                       .alerts = ReadAlertStatuses(database),
                       .receivers = ReadReceivers(database)};
  for (const Table& table : std::views::values(snapshot.definitions->tables)) {
    status.tables.push_back(StatusOf(lake, snapshot, table, counts_non_json));
  }
  const std::map<int64_t, RunningTask> running = RunningTasks(database);
  for (const Task& task : std::views::values(snapshot.definitions->tasks)) {
    TaskStatus& of_task = status.tasks.emplace_back(ReadTaskStatus(database, snapshot, task));
    if (!running.contains(task.id)) continue;
    of_task.run = running.at(task.id);
    if (of_task.failures.count == 0) of_task.state = "running";
  }
  return status;
}

}  // namespace ingot
