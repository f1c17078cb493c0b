#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/core/limits.h"
#include "storage/columnar/batch.h"
#include "storage/segment/bounds.h"

namespace ingot {

struct SegmentField {
  int32_t id;
  std::string name;
  bool ascends = false;  // Mostly in small steps, like a line number.
  bool is_indexed = false;
};

struct SegmentLayout {
  std::vector<SegmentField> fields;  // One for each column of the batches.
  std::optional<int> sort_column;    // A timestamp, a date or a BIGINT.
  int64_t row_group_bytes = kRowGroupBytesMax;
  bool is_for_long = false;  // Worth more time for fewer bytes.
  // The batches then end with one more column, which is not stored: the hash of each row's key.
  bool has_keys = false;
};

struct EncodedSegment {
  std::string bytes;
  int64_t rows = 0;
  SegmentBounds bounds;
  int64_t row_bytes = 0;
  std::string index;  // Empty if there is nothing to index.
};

// One Parquet file holding some rows of `batches`, at least one, in the order given.
EncodedSegment EncodeSegment(const SegmentLayout& layout, std::span<const Batch> batches,
                             std::span<const RowPlace> rows);

// Gathers the rows of one segment. If it needs neither sorting nor an index, each row group is encoded as soon as it is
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
