#pragma once

#include <span>
#include <vector>

#include "segment/encoder.h"

namespace ingot {

// The rows of `batches` in the order of a timestamp or date column, NULLs last and ties as they were.
std::vector<Batch> SortedBy(int column, std::span<const Batch> batches);

struct TimeSplit {
  int64_t span;    // No piece is wider, but the first and the last.
  int64_t cutoff;  // All rows before it are the first piece.
};

// The rows in pieces by a timestamp, date or BIGINT column, in whose unit `split` is. NULLs are a piece of their own.
std::vector<std::vector<Batch>> SplitBy(int column, std::span<const Batch> batches, TimeSplit split);

}  // namespace ingot
