#pragma once

#include <span>
#include <vector>

#include "storage/catalog/segments.h"
#include "storage/store/object_store.h"

namespace ingot {

// Finds where a keyed table's segments have the rows that are not current.
class OldVersionFinder {
 public:
  // `store` must outlive it. The segments are all that are live, and their links must be whole.
  OldVersionFinder(const ObjectStore& store, std::span<const Segment> segments);

  // Of the replaced rows and the deletions, in order.
  std::vector<int64_t> PositionsIn(const Segment& segment) const;

 private:
  const ObjectStore& store_;
  std::vector<int64_t> replaced_;  // Serials, in order.
};

}  // namespace ingot
