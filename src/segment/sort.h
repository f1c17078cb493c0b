#pragma once

#include <span>
#include <vector>

#include "segment/encoder.h"

namespace ingot {

// The rows of `batches` in the order of a timestamp or date column, NULLs last and ties as they were.
std::vector<Batch> SortedBy(int column, std::span<const Batch> batches);

}  // namespace ingot
