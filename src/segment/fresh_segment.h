#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "segment/encoder.h"

namespace ingot {

// A segment's rows as they were before encoding, in the file's order. Only for BIGINT, VARCHAR and BLOB columns.
class FreshSegment {
 public:
  FreshSegment(int64_t id, std::vector<Batch> batches) : id_(id), batches_(std::move(batches)) {}

  // One column of one batch. The memory is the segment's.
  struct ColumnView {
    const uint8_t* validity;  // A bit for each row, or null if no row is NULL.
    std::span<const int64_t> integers;
    std::span<const int32_t> text_offsets;  // One more than there are rows.
    const char* text;

    bool IsNull(size_t row) const { return validity != nullptr && (validity[row / 8] >> (row % 8) & 1) == 0; }
    std::string_view TextAt(size_t row) const { return {text + text_offsets[row], text + text_offsets[row + 1]}; }
  };

  int64_t id() const { return id_; }
  size_t batch_count() const { return batches_.size(); }
  size_t RowsIn(size_t batch) const;
  ColumnView ColumnOf(size_t batch, size_t column) const;

 private:
  int64_t id_;
  std::vector<Batch> batches_;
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
