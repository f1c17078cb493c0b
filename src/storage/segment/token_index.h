#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/segment/group_words.h"
#include "storage/store/object_store.h"

namespace ingot {

// Numbers the rules by which text is cut into words, and those are hashed and stored. Another index cannot be used.
constexpr int64_t kIndexRules = 3;

// A bloom filter of a row group's words, in which a word's bits lie in one 64-byte block. Filters come in few sizes.
using WordFilter = std::vector<std::array<uint64_t, 8>>;

WordFilter FilterOf(const GroupWords& words);

// By field id; each has a filter for every row group.
using WordFilters = std::map<int32_t, std::vector<WordFilter>>;

// Which words each row group of a segment may hold. The blocks of the filters of one size lie side by side, so that
// looking a word up takes one small read for each size.
std::string EncodeIndex(const WordFilters& columns, size_t groups);

// Fails with kCorrupt.
WordFilters DecodeIndex(const ObjectReader& index);

// What every row that passes a filter has. One without a word and without parts holds for all rows.
struct WordCondition {
  struct Term {
    int32_t field;
    uint64_t hash;
    std::string text;
  };

  std::optional<Term> word;
  bool needs_all = true;  // Of the parts, or else any.
  std::vector<WordCondition> parts;

  bool IsTrivial() const { return !word && parts.empty(); }
};

// For each row group, whether it may have such rows. Fails with kCorrupt if what it reads is damaged.
std::vector<bool> GroupsThatMayHold(const ObjectReader& index, const WordCondition& condition);

}  // namespace ingot
