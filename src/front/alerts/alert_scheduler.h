#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "front/alerts/lake_health.h"
#include "front/lake/lake.h"
#include "storage/catalog/alerts.h"

namespace ingot {

// Evaluates each alert when it is due, on a thread of its own, so that neither a task nor a slow alert holds it back.
// Of all servers, the one with the lock does. That only saves work: RecordEvaluation keeps two from repeating each
// other.
class AlertScheduler {
 public:
  AlertScheduler(Lake& lake, int64_t query_timeout_ms, int64_t publish_interval_ms)
      : lake_(lake), query_timeout_ms_(query_timeout_ms), health_(lake, publish_interval_ms) {}
  AlertScheduler(const AlertScheduler&) = delete;
  AlertScheduler& operator=(const AlertScheduler&) = delete;
  // Cancels the evaluations under way, which then change nothing.
  ~AlertScheduler();

  // Waits a moment for something to be due, and starts it. Always from the same thread.
  void Step();

 private:
  // What an alert's query is, under one revision of the definitions.
  struct Survey {
    int64_t revision = 0;
    std::string query;
    std::set<int64_t> table_ids;
    bool is_steady = false;
  };

  // Of a steady query. It stands while the lake has its version, and no unpublished rows.
  struct Answer {
    int64_t lake_version = 0;
    int64_t until_ms = 0;
    Evaluation evaluation;
  };

  // All times but the evaluations' own are by the steady clock.
  struct Watch {
    Alert alert;
    int64_t due_ms = 0;
    std::optional<Survey> survey;
    std::optional<Answer> answer;
  };

  struct Job {
    Watch watch;  // A copy, which is its thread's until it is done.
    int64_t started_ms = SteadyMs();
    Cancellation cancellation;
    std::atomic<bool> is_abandoned = false;  // Then its cancellation is no failure of the alert.
    std::optional<int64_t> recorded_ms;
    std::string failure;   // Why it was not recorded.
    bool is_done = false;  // Guarded by mutex_.
    std::thread thread;

    void Abandon() {
      is_abandoned = true;
      cancellation.Cancel("its answer is no longer wanted");
    }
  };

  void Reload();
  void TendJobs();
  void StartDue();
  void Start(const Watch& watch);
  bool HasRoom() const;
  bool HasNoUnpublishedRows() const;
  static bool CanAnswerAgain(const Watch& watch, const Snapshot& snapshot);
  void Work(Job& job);
  Evaluation Query(Job& job, const Snapshot& snapshot);
  void Record(const Watch& watch, const Snapshot& snapshot, Evaluation evaluation);

  Lake& lake_;
  int64_t query_timeout_ms_;
  LakeHealth health_;
  std::unique_ptr<AdvisoryLock> lock_;
  std::map<int64_t, Watch> watches_;  // By the alert's id, as the next two are.
  std::map<int64_t, Job> jobs_;
  std::map<int64_t, int64_t> unnoted_ms_;
  int64_t next_reload_ms_ = 0;
  std::string last_failure_;
  std::mutex mutex_;
  Condition job_ended_;
};

}  // namespace ingot
