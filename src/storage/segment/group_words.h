#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace ingot {

// The words of one text column in one row group, in every reading.
struct GroupWords {
  std::vector<uint64_t> hashes;  // Some of them more than once.
  bool may_hold_anything = false;
};

GroupWords WordsIn(std::span<const std::string_view> values);

}  // namespace ingot
