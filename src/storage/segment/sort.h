#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "storage/segment/encoder.h"

namespace ingot {

// The rows of `batches` in the order of a timestamp, date or BIGINT column, NULLs last and ties as they were.
std::vector<RowPlace> SortedBy(std::optional<int> column, std::span<const Batch> batches);

struct TimeSplit {
  int64_t span;    // No piece is wider, but the first and the last.
  int64_t cutoff;  // All rows before it are the first piece.
};

// The least and the greatest value of the sort column in some rows. NULL counts as the greatest of all.
struct KeyRange {
  static constexpr int64_t kNull = INT64_MAX;

  int64_t first = INT64_MIN;
  int64_t last = kNull;

  auto operator<=>(const KeyRange&) const = default;

  static KeyRange Of(const std::optional<ColumnBounds>& bounds);
  static KeyRange Of(const SegmentLayout& layout, const StoredGroup& group);

  // Whether a piece could hold them.
  bool FitsIn(TimeSplit split) const;
};

// Stretches that are sorted by the layout's column, in pieces. `split` is in its unit. NULLs are a piece of their own.
std::vector<std::vector<Stretch>> SplitBy(const SegmentLayout& layout, std::span<const Batch> batches,
                                          std::span<const Stretch> sorted, TimeSplit split);

}  // namespace ingot
