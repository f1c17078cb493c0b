#pragma once

#include <cstdint>
#include <set>

namespace ingot {

// What a statement's scans touched.
struct ScanStats {
  std::set<int64_t> tables;
  std::set<int64_t> segments;  // Those that pruning left.
  int64_t rows_in_segments_read = 0;
  int64_t unpublished_rows = 0;
  int64_t bytes_read = 0;
};

}  // namespace ingot
