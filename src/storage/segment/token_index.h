#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/store/object_store.h"

namespace ingot {

// Numbers the rules by which text is cut into words. An index from other rules may lack words that its rows have.
constexpr int64_t kIndexRules = 2;

// The words of one text column in one row group.
struct GroupWords {
  std::vector<uint64_t> hashes;  // Each once.
  bool may_hold_anything = false;
};

GroupWords WordsIn(std::span<const std::string_view> values);

// Which words each row group of a segment may hold: a bloom filter for each text column and group. A word's bits lie in
// one 64-byte block, and the groups' blocks for it lie side by side, so that looking it up takes one small read.
// By field id; each has the words of all the groups.
std::string EncodeIndex(const std::map<int32_t, std::vector<GroupWords>>& columns, size_t groups);

// What every row that passes a filter has. One without a word and without parts holds for all rows.
struct WordCondition {
  struct Term {
    int32_t field;
    uint64_t hash;
  };

  std::optional<Term> word;
  bool needs_all = true;  // Of the parts, or else any.
  std::vector<WordCondition> parts;

  bool IsTrivial() const { return !word && parts.empty(); }
};

// For each row group, whether it may have such rows. Fails with kCorrupt if what it reads is damaged.
std::vector<bool> GroupsThatMayHold(const ObjectReader& index, const WordCondition& condition);

}  // namespace ingot
