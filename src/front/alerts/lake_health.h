#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "front/verbs/lake_status.h"
#include "storage/catalog/alerts.h"

namespace ingot {

// What is wrong with the lake itself, as findings. It keeps what it reads for a moment, as many alerts ask.
// Thread-safe.
class LakeHealth {
 public:
  LakeHealth(Lake& lake, int64_t publish_interval_ms) : lake_(lake), publish_interval_ms_(publish_interval_ms) {}

  // Why tasks may not have brought some tables up to date.
  std::vector<Finding> StallsAbove(const Snapshot& snapshot, const std::set<int64_t>& table_ids);

  // For one of the alerts that have no query.
  std::vector<Finding> FindingsOf(const Snapshot& snapshot, const Alert& built_in);

 private:
  TaskStatus StatusOf(const Snapshot& snapshot, const Task& task);
  std::vector<StreamBacklog> Backlogs();
  std::optional<Finding> FailureOf(const Snapshot& snapshot, const Task& task);
  std::optional<Finding> LagOf(const Snapshot& snapshot, const Task& task);
  std::optional<Finding> LagOfStreams(const Snapshot& snapshot);
  std::vector<Finding> Damage();

  Lake& lake_;
  int64_t publish_interval_ms_;
  std::mutex tasks_mutex_;
  std::map<int64_t, TaskStatus> tasks_;  // By id.
  int64_t tasks_until_ms_ = 0;
  std::mutex streams_mutex_;
  std::vector<StreamBacklog> streams_;
  int64_t streams_until_ms_ = 0;
};

}  // namespace ingot
