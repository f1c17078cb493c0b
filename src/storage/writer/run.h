#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <string>
#include <vector>

#include "base/core/ids.h"
#include "base/core/meter.h"
#include "base/core/metrics.h"
#include "storage/catalog/catalog.h"
#include "storage/catalog/commit.h"
#include "storage/segment/encoder.h"
#include "storage/store/object_store.h"

namespace ingot {

// What a run needs of the lake.
struct RunServices {
  Catalog& catalog;
  ObjectStore& store;
  IdSource& ids;
  FreshSegmentSlot& fresh;
  Metrics& metrics;
  std::string caller;  // As in Rights.
};

// A run that has done all but commit. It counts as running while its transaction is held.
struct PreparedRun {
  Commit commit;
  std::vector<Segment> segments;  // Pending.
};

// One recorded and metered piece of work, which ends in one commit or in none.
class Run {
 public:
  // Records the run's start, lets `work` write segments and describe its commit, and applies that. Returns the commit's
  // version. If anything fails, the run is recorded as failed, its segments are removed, and the error goes on.
  static int64_t Execute(const RunServices& services, const RunStart& start, const std::function<void(Run&)>& work);

  // The same up to the commit, which is left to the transaction that `start` names.
  static PreparedRun Prepare(const RunServices& services, const RunStart& start, const std::function<void(Run&)>& work);

  const RunStart& start() const { return start_; }
  const std::string& tid() const { return commit_.tid; }
  FreshSegmentSlot& fresh() const { return services_.fresh; }
  Commit& commit() { return commit_; }

  // For work that was done for it before it began.
  void Charge(const Usage& usage) { spent_before_ += usage; }
  // For a write in a job's own process, whose CPU time the job reports.
  void LeaveCpuToJob() { counts_cpu_ = false; }

  // Stores a segment as pending and adds it to `write`. Above level 0, it holds its rows' versions. To a store that is
  // far away it is sent while the run goes on.
  void WriteSegment(EncodedSegment encoded, TableWrite& write, int64_t level = 0);

  // Removes all segments written so far, for work that starts over.
  void DiscardSegments();

 private:
  Run(const RunServices& services, const RunStart& start);

  void Upload(std::string key, std::string bytes);
  // Until at most so many objects and bytes are under way.
  void AwaitUploads(size_t count_max, int64_t bytes_max);
  void CloseAccounts();
  void Record(const std::function<void()>& work);
  void FinishWriting();
  void RecordFailure(const std::exception& error) noexcept;

  RunServices services_;
  const RunStart& start_;
  Meter meter_;
  Usage spent_before_;
  bool counts_cpu_ = true;
  Commit commit_;
  std::unique_ptr<AdvisoryLock> hold_;
  std::vector<Segment> pending_;
  std::deque<std::pair<std::future<void>, int64_t>> uploads_;  // Each with its size.
};

// Calls `commit`, which does nothing the second time, until it is known whether the run `tid` has committed. It calls
// its argument last in its transaction.
void CommitPersistently(Database& database, const std::string& tid,
                        const std::function<void(const std::function<void()>&)>& commit);

// Removes pending segments, other than those whose commit went through.
void DiscardPending(const RunServices& services, std::span<const Segment> segments);

// An error's text as the catalog can hold it.
std::string StorableError(std::string_view message);

constexpr Metric kDeletedSegments = {"ingot_segments_deleted_total", "Segments whose objects have been deleted"};

// Deletes the objects of the segments that were retired at least `grace_ms` ago and before every snapshot, and of those
// whose writer has gone. Returns how many segments that were, which is kDeletionsPerRoundMax at most.
int64_t DeleteUnusedSegments(const RunServices& services, int64_t grace_ms);

}  // namespace ingot
