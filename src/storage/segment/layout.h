#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/core/limits.h"
#include "storage/segment/line_times.h"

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
  int64_t indexed_bytes_min = 0;  // Of rows. A smaller segment gets no index of words.
  bool is_for_long = false;       // Worth more time for fewer bytes.
  // The batches then end with one more column, which is not stored: the hash of each row's key.
  bool has_keys = false;

  int32_t version_field = 0;  // The one that a fresh segment does not store.

  // Of a bronze table.
  std::optional<int> lines_column;
  bool may_shred = false;  // A segment then is, if enough of its lines are JSON.
  std::optional<TimePath> time_path;
};

struct EncodedSegment {
  std::string bytes;
  int64_t rows = 0;
  SegmentBounds bounds;
  int64_t row_bytes = 0;
  std::string index;  // Empty if there is nothing to index.
};

}  // namespace ingot
