#include "storage/writer/run.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <thread>

#include "base/core/clock.h"
#include "base/core/hash.h"
#include "base/core/machine.h"
#include "base/core/text.h"
#include "storage/auth/audit.h"
#include "storage/catalog/jobs.h"

namespace ingot {
namespace {

constexpr int kCommitAttempts = 3;
// On a shared catalog, a commit is tried again for long enough to outlast a restart. One that may have gone through
// waits out a failover too, as its caller could not tell whether to write again.
constexpr int64_t kCommitRetryMs = 5000;
constexpr int64_t kCommitDoubtMs = 60'000;
constexpr size_t kErrorBytesMax = 2000;
constexpr int64_t kUploadingBytesMax = 32 << 20;

constexpr Metric kTaskRuns = {"ingot_task_runs_total", "Runs of tasks in this process"};

const char* StatusAfter(const std::exception& error) {
  const ErrorKind kind = KindOf(error);
  return kind == ErrorKind::kConflict || kind == ErrorKind::kCancelled ? "abandoned" : "failed";
}

std::array<std::string, 2> ObjectsOf(const std::string& segment_key) { return {IndexKeyOf(segment_key), segment_key}; }

void AddPlaceAndCaller(const RunServices& services, std::map<std::string, std::string>& instance) {
  instance["host"] = HostName();
  instance["pid"] = std::to_string(getpid());
  instance[kCallerVariable] = services.caller;
}

// `thread_micros` is this thread's part of the run's CPU time, which the request's own meter has counted.
void ChargeRequest(const RunStart& start, const Commit& commit, Usage usage, int64_t thread_micros) {
  LoggedQuery* entry = audit::Entry();
  if (entry == nullptr) return;
  usage.cpu_micros = std::max<int64_t>(0, usage.cpu_micros - thread_micros);
  entry->usage += usage;
  entry->bytes_written += commit.totals.bytes_written;
  entry->bytes_stored += commit.totals.bytes_stored;
  if (start.kind != RunKind::kTask && start.kind != RunKind::kPublish) entry->tid = commit.tid;
  if (start.kind == RunKind::kSql || start.kind == RunKind::kUpload) entry->rows += commit.totals.rows_out;
}

}  // namespace

Run::Run(const RunServices& services, const RunStart& start)
    : services_(services),
      start_(start),
      commit_{.tid = services.ids.Next()},
      hold_(HoldRun(services.catalog.database(), commit_.tid)) {
  if (start.job) commit_.job = {*start.job, OriginsOfJob(services.catalog.database(), *start.job)};
}

int64_t Run::Execute(const RunServices& services, const RunStart& start, const std::function<void(Run&)>& work) {
  Run run(services, start);
  Database& database = services.catalog.database();
  int64_t version = 0;
  run.Record([&] {
    work(run);
    run.FinishWriting();
    CommitPersistently(database, run.tid(), [&](const std::function<void()>& last) {
      // Inside the transaction, so that the commit's own work counts.
      version = ApplyCommit(database, run.commit_, [&] {
        run.CloseAccounts();
        last();
      });
    });
  });
  return version;
}

PreparedRun Run::Prepare(const RunServices& services, const RunStart& start, const std::function<void(Run&)>& work) {
  Check(start.instance.contains(kTransactionVariable));
  Run run(services, start);
  run.Record([&] {
    work(run);
    run.FinishWriting();
    run.CloseAccounts();
  });
  return {std::move(run.commit_), std::move(run.pending_)};
}

void Run::Record(const std::function<void()>& work) {
  RunStart placed = start_;
  AddPlaceAndCaller(services_, placed.instance);
  const int64_t start_micros = ThreadCpuMicros();
  Database& database = services_.catalog.database();
  database.Transaction(Access::kNote, [&] { StartRun(database, tid(), placed, INGOT_VERSION); });
  const auto count = [&](const char* outcome) {
    if (start_.task_id) services_.metrics.Count(kTaskRuns, {{"task", start_.service}, {"outcome", outcome}});
    ChargeRequest(start_, commit_, meter_.Read(), ThreadCpuMicros() - start_micros);
  };
  try {
    work();
    count("succeeded");
  } catch (const std::exception& error) {
    RecordFailure(error);
    count(StatusAfter(error));
    throw;
  }
}

void Run::WriteSegment(EncodedSegment encoded, TableWrite& write, int64_t level) {
  const std::string_view bytes = encoded.bytes;
  Segment segment = {.object_key = std::format("tables/{}/{}.parquet", write.table_id, services_.ids.Next()),
                     .rows = encoded.rows,
                     .bytes = std::ssize(bytes),
                     .checksum = HashOf(bytes),
                     .bounds = encoded.bounds,
                     .level = level,
                     .row_bytes = encoded.row_bytes,
                     .index_bytes = std::ssize(encoded.index),
                     .index_checksum = encoded.index.empty() ? "" : HashOf(encoded.index)};
  if (level > 0) {
    const ColumnBounds versions = segment.bounds.extract(kIngestMsField).mapped();
    segment.first_version = std::get<int64_t>(versions.min.value());
    segment.version = std::get<int64_t>(versions.max.value());
  }
  // Before the object, so that there is never one that the catalog does not know.
  segment.id = RegisterSegment(services_.catalog.database(), {write.table_id, write.generation}, tid(), segment);
  pending_.push_back(segment);
  Upload(segment.object_key, std::move(encoded.bytes));
  if (!encoded.index.empty()) Upload(IndexKeyOf(segment.object_key), std::move(encoded.index));
  write.segment_ids.push_back(segment.id);
  write.rows += segment.rows;
  write.bytes += segment.bytes;
  commit_.totals.bytes_written += segment.bytes + segment.index_bytes;
}

void Run::Upload(std::string key, std::string bytes) {
  ObjectStore& store = services_.store;
  if (!store.is_remote()) return store.PutIfAbsent(key, bytes);
  const int64_t size = std::ssize(bytes);
  AwaitUploads(store.requests_at_once() - 1, kUploadingBytesMax - size);
  auto put = [&store, key = std::move(key), bytes = std::move(bytes), account = Meter::OfThisThread()]() mutable {
    const Meter meter(account);
    store.PutIfAbsent(key, std::exchange(bytes, {}));
  };
  uploads_.emplace_back(std::async(std::launch::async, std::move(put)), size);
}

void Run::AwaitUploads(size_t count_max, int64_t bytes_max) {
  while (!uploads_.empty() &&
         (uploads_.size() > count_max ||
          std::ranges::fold_left(uploads_ | std::views::values, int64_t{0}, std::plus()) > bytes_max)) {
    std::future<void> first = std::move(uploads_.front().first);
    uploads_.pop_front();
    first.get();
  }
}

void Run::DiscardSegments() {
  uploads_.clear();  // It waits for them, or one could arrive after its deletion.
  DiscardPending(services_, std::exchange(pending_, {}));
}

void Run::CloseAccounts() {
  RunTotals& totals = commit_.totals;
  totals.inputs.previous = start_.previous;
  if (!totals.instance.empty()) AddPlaceAndCaller(services_, totals.instance);
  if (start_.target_id) totals.outputs.try_emplace(*start_.target_id, 0);
  totals.usage = spent_before_;
  totals.usage += meter_.Read();
  if (!counts_cpu_) totals.usage.cpu_micros = 0;
}

void Run::FinishWriting() {
  AwaitUploads(0, 0);
  for (const TableWrite& write : commit_.writes) {
    if (!write.view_id) commit_.totals.rows_out += write.rows;
    commit_.totals.bytes_stored += write.bytes;
    commit_.totals.outputs[write.view_id.value_or(write.table_id)] += write.bytes;
  }
}

void Run::RecordFailure(const std::exception& error) noexcept {
  RunTotals& totals = commit_.totals;
  totals.rows_out = totals.bytes_stored = 0;
  totals.outputs.clear();
  uploads_.clear();
  try {
    CloseAccounts();
    Database& database = services_.catalog.database();
    // A run that was taken for dead may have written these after the janitor deleted and forgot them.
    for (const Segment& segment : pending_) {
      if (!IsKnownObject(database, segment.object_key)) services_.store.DeleteAll(ObjectsOf(segment.object_key));
    }
    database.Transaction(Access::kWrite, [&] {
      if (CommitOfRun(database, tid())) return;
      FinishRun(database, tid(), StatusAfter(error), StorableError(error.what()), std::nullopt, totals);
      if (!commit_.job) return;
      if (KindOf(error) != ErrorKind::kConflict)
        totals.messages.push_back({0, "error", std::format("a write failed: {}", error.what())});
      AddToJob(database, commit_.job->tid, totals);
    });
    DiscardSegments();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The first error is the one to report. The run then looks like one that died, which loses nothing.
  }
}

void CommitPersistently(Database& database, const std::string& tid,
                        const std::function<void(const std::function<void()>&)>& commit) {
  const int64_t start_ms = SteadyMs();
  bool is_in_doubt = false;
  for (int attempt = 1;; ++attempt) {
    try {
      return commit([&] { is_in_doubt = true; });
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnavailable) throw;
      if (attempt < kCommitAttempts) continue;
      if (!database.is_shared()) throw;
      const int64_t waited_ms = SteadyMs() - start_ms;
      if (!is_in_doubt && waited_ms >= kCommitRetryMs) throw;
      if (waited_ms >= kCommitDoubtMs) Fail(error.kind(), "{}; the run {} may have committed", error.what(), tid);
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

void DiscardPending(const RunServices& services, std::span<const Segment> segments) {
  if (segments.empty()) return;
  Database& database = services.catalog.database();
  std::vector<std::string> keys;
  std::vector<int64_t> ids;
  database.Transaction(Access::kWrite, [&] {
    for (const Segment& segment : segments) {
      // No other reader has seen a pending segment, so it needs no grace period.
      if (!CondemnPendingSegment(database, segment.id)) continue;
      std::ranges::copy(ObjectsOf(segment.object_key), std::back_inserter(keys));
      ids.push_back(segment.id);
    }
  });
  services.store.DeleteAll(keys);
  ForgetSegments(database, ids);
}

std::string StorableError(std::string_view message) {
  std::string text = Abbreviate(ToValidUtf8(message.substr(0, 2 * kErrorBytesMax)), kErrorBytesMax);
  std::ranges::replace(text, '\0', ' ');
  return text;
}

int64_t DeleteUnusedSegments(const RunServices& services, int64_t grace_ms) {
  Database& database = services.catalog.database();
  CondemnUnusedSegments(database, services.catalog.OldestPinnedVersion(), GraceCutoffMs(database, grace_ms));
  std::vector<int64_t> gone;
  std::exception_ptr failure;
  const std::vector<CondemnedSegment> condemned = CondemnedSegments(database, kDeletionsPerRoundMax);
  // A bucket fails as a whole; in a folder it may be one table's fault.
  for (const auto batch : std::views::chunk(condemned, services.store.is_remote() ? kDeletionsPerRoundMax : 1)) {
    std::vector<std::string> keys;
    for (const CondemnedSegment& segment : batch) {
      if (!segment.is_shared) std::ranges::copy(ObjectsOf(segment.object_key), std::back_inserter(keys));
    }
    try {
      services.store.DeleteAll(keys);
      for (const CondemnedSegment& segment : batch) gone.push_back(segment.id);
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  ForgetSegments(database, gone);
  services.metrics.Count(kDeletedSegments, {}, static_cast<double>(gone.size()));
  if (failure) std::rethrow_exception(failure);
  return std::ssize(gone);
}

}  // namespace ingot
