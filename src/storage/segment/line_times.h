#pragma once

#include <cstdint>
#include <optional>

#include "base/json/path.h"
#include "storage/columnar/chunk_reader.h"
#include "storage/segment/bounds.h"

namespace ingot {

// The path that a bronze table names as its time. A segment's bounds have two entries for it, in microseconds.
struct TimePath {
  JsonPath path;
  int64_t revision = 0;  // Bounds that were noted for an earlier path have other ids.

  // Of what ParseLineTime makes of its values. `nulls` counts the lines for which that is nothing.
  int32_t times_field() const { return static_cast<int32_t>(-2 * revision); }
  // The same, but only there if every value is a text that casts to that time.
  int32_t casts_field() const { return times_field() - 1; }
};

class LineTimes {
 public:
  // `values` has a text or none for each row.
  void Add(const DecodedChunk& values);
  void Add(const LineTimes& other);

  void NoteIn(const TimePath& time, SegmentBounds& bounds) const;

 private:
  int64_t min_ = INT64_MAX;
  int64_t max_ = INT64_MIN;
  int64_t untimed_ = 0;
  bool are_all_casts_ = true;
};

}  // namespace ingot
