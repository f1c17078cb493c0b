#pragma once
// Tells which rows of two sets are the same, without holding their values.

#include "engine/query/session.h"

namespace ingot {

struct RowMark {
  std::pair<uint64_t, uint64_t> values;  // A hash of them.
  uint64_t bucket = 0;
  uint64_t origin = 0;
};

// For rows that have `width` values, and then a bucket, `tid` and `origin_row`. If it `rounds`, floating-point numbers
// count with the precision of a FLOAT.
std::vector<RowMark> MarksOf(std::span<const RowSet* const> sets, size_t width, bool rounds);

// Gives each row at most one partner on the other side, in rounds that ask for less and less.
class Pairing {
 public:
  Pairing(size_t left_rows, size_t right_rows) : of_left_(left_rows, kNone), of_right_(right_rows, kNone) {}

  static constexpr int64_t kNone = -1;

  struct Likeness {
    bool values = false;
    bool bucket = false;
    bool origin = false;
  };

  // Pairs those that have no partner yet, and are alike.
  void Pair(std::span<const RowMark> left, std::span<const RowMark> right, Likeness likeness);

  const std::vector<int64_t>& of_left() const { return of_left_; }
  const std::vector<int64_t>& of_right() const { return of_right_; }

 private:
  std::vector<int64_t> of_left_;
  std::vector<int64_t> of_right_;
};

}  // namespace ingot
