#pragma once

#include <memory>
#include <string>

#include "storage/segment/checksums.h"
#include "storage/segment/token_index.h"

namespace ingot {

// A segment whose row groups are to be copied into another.
struct StoredSegment {
  std::unique_ptr<ObjectReader> file;
  CheckedFooter checked;
  WordFilters filters;  // Those that its index could give.
  int64_t row_bytes = 0;
  bool is_fresh = false;
  int64_t version = 0;  // Of all its rows, if it is fresh.

  const Footer& footer() const { return checked.footer; }
};

struct StoredGroup {
  const StoredSegment* segment = nullptr;
  size_t number = 0;

  int64_t rows() const { return segment->footer().groups[number].rows; }
  // Its share of the segment's, which is near enough.
  int64_t row_bytes() const { return segment->row_bytes * rows() / segment->footer().rows(); }
};

}  // namespace ingot
