#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "front/lake/lake.h"
#include "intake/stream/stream_upkeep.h"
#include "storage/catalog/alerts.h"
#include "storage/catalog/jobs.h"
#include "storage/catalog/nodes.h"

namespace ingot {

struct TableStatus {
  std::string name;
  TableKind kind = TableKind::kPlain;
  int64_t rows = 0;
  std::optional<int64_t> last_commit_ms;
  std::optional<int64_t> age_ms;
  std::optional<int64_t> non_json_lines;  // Of a bronze table whose tasks take its lines to be JSON.
  std::string json_test;                  // What those lines are not, as in "JSON OBJECT".
  int64_t held_rows = 0;                  // Past its retention, but kept for a task that has yet to read them.
  std::string holding_task;
  std::optional<std::string> retention_trouble;
};

struct TaskStatus {
  std::string name;
  // "ok", "running", "behind", "throttled", "suspended", "failing", "scheduled", or "manual" if it has no trigger.
  std::string state;
  std::optional<RunningTask> run;
  int64_t backlog_commits = 0;
  int64_t backlog_rows = 0;
  int64_t lag_ms = 0;  // The age of the oldest commit that it has not read.
  bool owes_tick = false;
  TaskFailures failures;
  int64_t rejects = 0;  // Open ones.
};

struct LakeStatus {
  std::vector<TableStatus> tables;
  std::vector<TaskStatus> tasks;
  std::vector<StreamBacklog> streams;
  std::vector<Node> nodes;
  int64_t rerouted_rows = 0;
  int64_t now_ms = 0;
  std::vector<FailedJob> failed_jobs;
  int64_t version = 0;
  std::vector<AlertStatus> alerts;
  std::vector<ReceiverStatus> receivers;

  // Why alerts cannot do their job. That a row of one is firing is no such trouble.
  std::vector<std::string> AlertTroubles() const;
  std::optional<std::string> ClockTrouble() const;

  // Failures, open rejects, and backlogs older than `max_lag_ms`; if that is given, also bronze tables whose last
  // commit is older.
  std::vector<std::string> Troubles(std::optional<int64_t> max_lag_ms) const;
};

// Without its running run.
TaskStatus ReadTaskStatus(Database& database, const Snapshot& snapshot, const Task& task);

// Counting the lines that are not JSON is the one part that reads rows.
LakeStatus ReadStatus(Lake& lake, bool counts_non_json = true);

}  // namespace ingot
