#include "storage/writer/run.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/core/hash.h"
#include "base/core/machine.h"
#include "base/core/text.h"
#include "storage/catalog/jobs.h"

namespace ingot {
namespace {

constexpr int kCommitAttempts = 3;
constexpr int64_t kCommitDoubtMs = 5000;
constexpr size_t kErrorBytesMax = 2000;

constexpr Metric kTaskRuns = {"ingot_task_runs_total", "Runs of tasks in this process"};

const char* StatusAfter(const std::exception& error) {
  const ErrorKind kind = KindOf(error);
  return kind == ErrorKind::kConflict || kind == ErrorKind::kCancelled ? "abandoned" : "failed";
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
  RunStart placed = start;
  placed.instance["host"] = HostName();
  placed.instance["pid"] = std::to_string(getpid());
  Database& database = services.catalog.database();
  database.Transaction(Access::kNote, [&] { StartRun(database, run.tid(), placed, INGOT_VERSION); });
  const auto count = [&](const char* outcome) {
    if (start.task_id) services.metrics.Count(kTaskRuns, {{"task", start.service}, {"outcome", outcome}});
  };
  try {
    work(run);
    const int64_t version = run.Apply();
    count("succeeded");
    return version;
  } catch (const std::exception& error) {
    run.RecordFailure(error);
    count(StatusAfter(error));
    throw;
  }
}

void Run::WriteSegment(const EncodedSegment& encoded, TableWrite& write, int64_t level) {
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
  services_.store.PutIfAbsent(segment.object_key, bytes);
  if (!encoded.index.empty()) services_.store.PutIfAbsent(IndexKeyOf(segment.object_key), encoded.index);
  write.segment_ids.push_back(segment.id);
  write.rows += segment.rows;
  write.bytes += segment.bytes;
  commit_.totals.bytes_written += segment.bytes + segment.index_bytes;
}

void Run::DiscardSegments() {
  Database& database = services_.catalog.database();
  for (const Segment& segment : std::exchange(pending_, {})) {
    // No reader has seen a pending segment, so it needs no grace period. One whose commit went through is live.
    if (!CondemnPendingSegment(database, segment.id)) continue;
    DeleteObjectsOf(segment);
    ForgetSegments(database, {segment.id});
  }
}

void Run::DeleteObjectsOf(const Segment& segment) {
  services_.store.Delete(segment.object_key);
  services_.store.Delete(IndexKeyOf(segment.object_key));
}

void Run::CloseAccounts() {
  RunTotals& totals = commit_.totals;
  totals.inputs.previous = start_.previous;
  if (start_.target_id) totals.outputs.try_emplace(*start_.target_id, 0);
  totals.usage = spent_before_;
  totals.usage += meter_.Read();
  if (!counts_cpu_) totals.usage.cpu_micros = 0;
}

int64_t Run::Apply() {
  for (const TableWrite& write : commit_.writes) {
    if (!write.view_id) commit_.totals.rows_out += write.rows;
    commit_.totals.bytes_stored += write.bytes;
    commit_.totals.outputs[write.view_id.value_or(write.table_id)] += write.bytes;
  }
  Database& database = services_.catalog.database();
  // A server that restarts may have committed first, and only a further attempt can tell.
  const int64_t end_ms = SteadyMs() + (database.is_shared() ? kCommitDoubtMs : 0);
  for (int attempt = 1;; ++attempt) {
    try {
      // Inside the transaction, so that the commit's own work counts.
      return ApplyCommit(database, commit_, [this] { CloseAccounts(); });
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnavailable) throw;
      if (attempt < kCommitAttempts) continue;
      if (!database.is_shared()) throw;
      if (SteadyMs() >= end_ms) Fail(error.kind(), "{}; the run {} may have committed", error.what(), tid());
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

void Run::RecordFailure(const std::exception& error) noexcept {
  RunTotals& totals = commit_.totals;
  totals.rows_out = totals.bytes_stored = 0;
  totals.outputs.clear();
  try {
    CloseAccounts();
    Database& database = services_.catalog.database();
    // A run that was taken for dead may have written these after the janitor deleted and forgot them.
    for (const Segment& segment : pending_) {
      if (!IsKnownObject(database, segment.object_key)) DeleteObjectsOf(segment);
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
  for (const CondemnedSegment& segment : CondemnedSegments(database)) {
    try {
      if (!segment.is_shared) {
        services.store.Delete(IndexKeyOf(segment.object_key));
        services.store.Delete(segment.object_key);
      }
      gone.push_back(segment.id);
    } catch (const Error&) {
      failure = std::current_exception();
      // A bucket fails as a whole, and slowly; in a folder it may be one table's.
      if (services.store.is_remote()) break;
    }
  }
  ForgetSegments(database, gone);
  services.metrics.Count(kDeletedSegments, {}, static_cast<double>(gone.size()));
  if (failure) std::rethrow_exception(failure);
  return std::ssize(gone);
}

}  // namespace ingot
