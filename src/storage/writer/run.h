#pragma once

#include <cstdint>
#include <functional>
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
};

// One recorded and metered piece of work, which ends in one commit or in none.
class Run {
 public:
  // Records the run's start, lets `work` write segments and describe its commit, and applies that. Returns the commit's
  // version. If anything fails, the run is recorded as failed, its segments are removed, and the error goes on.
  static int64_t Execute(const RunServices& services, const RunStart& start, const std::function<void(Run&)>& work);

  const RunStart& start() const { return start_; }
  const std::string& tid() const { return commit_.tid; }
  FreshSegmentSlot& fresh() const { return services_.fresh; }
  Commit& commit() { return commit_; }

  // For work that was done for it before it began.
  void Charge(const Usage& usage) { spent_before_ += usage; }
  // For a write in a job's own process, whose CPU time the job reports.
  void LeaveCpuToJob() { counts_cpu_ = false; }

  // Stores a segment as pending and adds it to `write`. Above level 0, it holds its rows' versions.
  void WriteSegment(const EncodedSegment& encoded, TableWrite& write, int64_t level = 0);

  // Removes all segments written so far, for work that starts over.
  void DiscardSegments();

 private:
  Run(const RunServices& services, const RunStart& start);

  void DeleteObjectsOf(const Segment& segment);
  void CloseAccounts();
  int64_t Apply();
  void RecordFailure(const std::exception& error) noexcept;

  RunServices services_;
  const RunStart& start_;
  Meter meter_;
  Usage spent_before_;
  bool counts_cpu_ = true;
  Commit commit_;
  std::unique_ptr<AdvisoryLock> hold_;
  std::vector<Segment> pending_;
};

// An error's text as the catalog can hold it.
std::string StorableError(std::string_view message);

constexpr Metric kDeletedSegments = {"ingot_segments_deleted_total", "Segments whose objects have been deleted"};

// Deletes the objects of the segments that were retired at least `grace_ms` ago and before every snapshot, and of those
// whose writer has gone. Returns how many segments that were.
int64_t DeleteUnusedSegments(const RunServices& services, int64_t grace_ms);

}  // namespace ingot
