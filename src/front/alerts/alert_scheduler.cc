#include "front/alerts/alert_scheduler.h"

#include <algorithm>
#include <ranges>

#include "base/core/time.h"
#include "engine/query/query.h"
#include "engine/sql/unattended_query.h"
#include "front/alerts/row_findings.h"

namespace ingot {
namespace {

constexpr Metric kAlertQueries = {"ingot_alert_queries_total", "Queries run for alerts"};

constexpr int64_t kSchedulerPauseMs = 200;
constexpr int64_t kReloadMs = 1000;
// A job that has run for longer than kQuickJobMs makes way for another.
constexpr size_t kQuickJobsMax = 2;
constexpr int64_t kQuickJobMs = 100;
constexpr size_t kJobsMax = 32;
// So that a query still meets damage that no commit announces.
constexpr int64_t kAnswerLifeMs = 5 * 60'000;

Evaluation FailedEvaluation(int64_t started_ms, std::string_view error) {
  return {.started_ms = started_ms,
          .findings = {{.reason = kErrorReason, .details = {{"error", FieldText(error)}}}},
          .doubtful_reasons = {kRowReason, kOverflowReason, kStalledReason}};
}

}  // namespace

AlertScheduler::~AlertScheduler() {
  for (std::unique_lock lock(mutex_); Job& job : std::views::values(jobs_)) {
    // DuckDB forgets an interruption that comes between two of its steps.
    while (!job.is_done) {
      for (Job& any : std::views::values(jobs_)) any.Abandon();
      job_ended_.WaitFor(lock, std::chrono::milliseconds(kQuickJobMs));
    }
  }
  for (Job& job : std::views::values(jobs_)) job.thread.join();
}

void AlertScheduler::Step() {
  int64_t wait_ms = jobs_.empty() ? kSchedulerPauseMs : kQuickJobMs;
  const bool has_room = HasRoom();
  for (const auto& [id, watch] : watches_) {
    if (has_room && !jobs_.contains(id)) wait_ms = std::clamp<int64_t>(watch.due_ms - SteadyMs(), 0, wait_ms);
  }
  {
    std::unique_lock lock(mutex_);
    job_ended_.WaitFor(lock, std::chrono::milliseconds(wait_ms),
                       [&] { return std::ranges::any_of(std::views::values(jobs_), &Job::is_done); });
  }
  TendJobs();
  try {
    if (SteadyMs() >= next_reload_ms_) Reload();
    StartDue();
  } catch (const Error& error) {
    // This process has lost the lock without knowing, or cannot reach the catalog. Another may do better.
    if (error.kind() == ErrorKind::kConflict) watches_.clear();
    lock_.reset();
    next_reload_ms_ = 0;
    throw;
  }
}

void AlertScheduler::Reload() {
  Database& database = lake_.database();
  next_reload_ms_ = SteadyMs() + kReloadMs;
  if (!unnoted_ms_.empty()) NoteEvaluations(database, std::exchange(unnoted_ms_, {}));
  const Alerts alerts = ReadAlerts(database);
  if (!lock_ && !alerts.empty()) lock_ = database.TryLock("alerts");
  std::map<int64_t, Watch> old = std::exchange(watches_, {});
  if (!lock_) return;
  const int64_t now_ms = SteadyMs();
  for (const Alert& alert : std::views::values(alerts)) {
    Watch& watch = watches_[alert.id] = old.contains(alert.id) ? std::move(old.at(alert.id)) : Watch{.due_ms = now_ms};
    watch.alert = alert;
  }
}

void AlertScheduler::TendJobs() {
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    auto& [id, job] = *next;
    const auto watch = watches_.find(id);
    if (std::unique_lock lock(mutex_); !job.is_done) {
      lock.unlock();
      if (watch == watches_.end()) job.Abandon();
      if (SteadyMs() - job.started_ms > query_timeout_ms_) {
        job.cancellation.Cancel(std::format("the query took longer than {}, which is the server's --query-timeout",
                                            FormatExactDuration(query_timeout_ms_)));
      }
      ++next;
      continue;
    }
    job.thread.join();
    if (job.recorded_ms) unnoted_ms_[id] = *job.recorded_ms;
    if (watch != watches_.end()) {
      watch->second.survey = std::move(job.watch.survey);
      watch->second.answer = std::move(job.watch.answer);
      if (!job.recorded_ms) watch->second.due_ms = SteadyMs() + kReloadMs;
    }
    if (!job.failure.empty() && std::exchange(last_failure_, job.failure) != job.failure)
      lake_.reporter().Failure(
          std::format("the state of the alert {} was not stored: {}", job.watch.alert.name, job.failure));
    next = jobs_.erase(next);
  }
}

bool AlertScheduler::HasRoom() const {
  const auto is_quick = [](const Job& job) { return SteadyMs() - job.started_ms < kQuickJobMs; };
  return jobs_.size() < kJobsMax &&
         std::cmp_less(std::ranges::count_if(std::views::values(jobs_), is_quick), kQuickJobsMax);
}

void AlertScheduler::StartDue() {
  if (!HasRoom()) return;
  std::vector<Watch*> due;
  for (const int64_t now_ms = SteadyMs(); auto& [id, watch] : watches_) {
    if (watch.due_ms <= now_ms && !jobs_.contains(id)) due.push_back(&watch);
  }
  std::ranges::stable_sort(due, {}, &Watch::due_ms);
  // The streams first: rows that leave them meanwhile then show in the version.
  const std::optional<Snapshot> quiet_lake =
      std::ranges::any_of(due, [](const Watch* watch) { return watch->answer.has_value(); }) && HasNoUnpublishedRows()
          ? std::optional(lake_.catalog().Pin())
          : std::nullopt;
  for (Watch* watch : due) {
    if (quiet_lake && CanAnswerAgain(*watch, *quiet_lake)) {
      Evaluation evaluation = watch->answer.value().evaluation;
      unnoted_ms_[watch->alert.id] = evaluation.started_ms = quiet_lake->now_ms;
      Record(*watch, *quiet_lake, std::move(evaluation));
    } else {
      watch->answer.reset();
      if (!HasRoom()) continue;
      Start(*watch);
    }
    // It keeps its beat, and makes up for no turn that it has missed.
    const int64_t every_ms = watch->alert.every_ms;
    watch->due_ms += ((SteadyMs() - watch->due_ms) / every_ms + 1) * every_ms;
  }
}

void AlertScheduler::Start(const Watch& watch) {
  Job& job = jobs_[watch.alert.id];
  try {
    job.watch = watch;
    job.thread = std::thread([this, &job] { Work(job); });
  } catch (const std::exception&) {
    jobs_.erase(watch.alert.id);
    throw;
  }
}

bool AlertScheduler::HasNoUnpublishedRows() const {
  try {
    return StreamBacklogs(lake_.database(), lake_.store()).empty();
  } catch (const Error&) {
    // The queries then fail, and fire as such.
    return false;
  }
}

bool AlertScheduler::CanAnswerAgain(const Watch& watch, const Snapshot& snapshot) {
  return watch.answer && watch.answer->lake_version == snapshot.version && SteadyMs() < watch.answer->until_ms &&
         watch.survey && watch.survey->revision == snapshot.definitions->revision &&
         watch.survey->query == watch.alert.query;
}

void AlertScheduler::Work(Job& job) {
  try {
    Snapshot snapshot;  // Held to the end, as an erasure waits for it before it searches the labels.
    Evaluation evaluation;
    try {
      evaluation = RetryConflicts([&] { return Query(job, snapshot = lake_.catalog().Pin()); });
    } catch (const std::exception& error) {
      if (snapshot.definitions == nullptr) throw;
      evaluation = FailedEvaluation(snapshot.now_ms, error.what());
    }
    if (!job.is_abandoned) {
      Record(job.watch, snapshot, std::move(evaluation));
      job.recorded_ms = snapshot.now_ms;
    }
  } catch (const std::exception& error) {
    job.failure = error.what();
  }
  const std::scoped_lock lock(mutex_);
  job.is_done = true;
  job_ended_.NotifyAll();
}

Evaluation AlertScheduler::Query(Job& job, const Snapshot& snapshot) {
  Watch& watch = job.watch;
  const Alert& alert = watch.alert;
  if (alert.is_built_in()) return {.started_ms = snapshot.now_ms, .findings = health_.FindingsOf(snapshot, alert)};
  Silence silence;
  Lake lake =
      lake_.For(silence, {.may_write = false, .folders = std::vector<std::filesystem::path>(), .is_admin = false},
                &job.cancellation);
  if (!watch.survey || watch.survey->revision != snapshot.definitions->revision || watch.survey->query != alert.query) {
    watch.survey.reset();
    const bool is_steady = CheckUnattendedQuery(*snapshot.definitions, {alert.query});
    const std::vector<int64_t> tables = TablesReadBy(lake.engine(), snapshot, {alert.query}, {});
    watch.survey = {snapshot.definitions->revision, alert.query, {tables.begin(), tables.end()}, is_steady};
  }
  lake_.metrics().Count(kAlertQueries);
  Evaluation evaluation = FindRows(lake, snapshot, alert);
  if (watch.survey->is_steady && evaluation.findings.size() <= kAlertInstancesMax)
    watch.answer = {snapshot.version, SteadyMs() + kAnswerLifeMs, evaluation};
  return evaluation;
}

void AlertScheduler::Record(const Watch& watch, const Snapshot& snapshot, Evaluation evaluation) {
  // Unless the query has failed, which says enough.
  if (watch.survey && evaluation.doubtful_reasons.empty()) {
    try {
      for (Finding& stall : health_.StallsAbove(snapshot, watch.survey->table_ids)) {
        evaluation.findings.push_back(std::move(stall));
        // A row that has gone may only be late.
        evaluation.doubtful_reasons = {kRowReason, kOverflowReason};
      }
    } catch (const Error& error) {
      Evaluation failed = FailedEvaluation(evaluation.started_ms, error.what());
      evaluation.findings.push_back(std::move(failed.findings.front()));
      evaluation.doubtful_reasons = std::move(failed.doubtful_reasons);
    }
  }
  RecordEvaluation(lake_.database(), lake_.services().ids, watch.alert, evaluation);
}

}  // namespace ingot
