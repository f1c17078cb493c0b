#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/columnar/batch.h"
#include "storage/segment/layout.h"
#include "storage/segment/stored_segment.h"

namespace ingot {

// Some of a segment's rows: either rows of batches, or a row group of another segment.
struct Stretch {
  std::span<const RowPlace> rows;
  StoredGroup copied;
};

// Whether a segment that had these lines would be shredded.
bool WouldShred(const SegmentLayout& layout, std::span<const Batch> batches);

// One Parquet file holding the stretches, at least one row, in the order given. The first batch gives the columns'
// types, and may be empty.
EncodedSegment EncodeSegment(const SegmentLayout& layout, bool shreds, std::span<const Batch> batches,
                             std::span<const Stretch> stretches);

// Gathers the rows of one segment. If they need no sorting and have no key, each row group is encoded as soon as it is
// full, by another thread, and its rows are let go.
class SegmentEncoder {
 public:
  // `layout` must outlive it.
  explicit SegmentEncoder(const SegmentLayout& layout);
  SegmentEncoder(const SegmentEncoder&) = delete;
  SegmentEncoder& operator=(const SegmentEncoder&) = delete;
  ~SegmentEncoder();

  void Append(Batch batch);

  // Of all the rows so far, were no value shared.
  int64_t bytes() const { return bytes_; }

  // After at least one row.
  EncodedSegment Finish();

 private:
  struct EarlyGroups;

  const SegmentLayout& layout_;
  std::vector<Batch> waiting_;
  int64_t waiting_bytes_ = 0;
  int64_t bytes_ = 0;
  std::unique_ptr<EarlyGroups> early_;
};

// A bronze segment's rows as they were before encoding, in the file's order.
struct FreshSegment {
  int64_t id;
  std::vector<Batch> batches;
};

// Holds the last small bronze segment that this process wrote, so that the tasks it fires need not read it back and
// decompress it. Thread-safe.
class FreshSegmentSlot {
 public:
  void Put(std::shared_ptr<const FreshSegment> segment) {
    const std::scoped_lock lock(mutex_);
    segment_ = std::move(segment);
  }

  // May be null.
  std::shared_ptr<const FreshSegment> Get() const {
    const std::scoped_lock lock(mutex_);
    return segment_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const FreshSegment> segment_;
};

}  // namespace ingot
