#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/object_store.h"

namespace ingot {

// Which words each row group of a segment may hold: a bloom filter for each text column and group. A word's bits lie in
// one 64-byte block, and the groups' blocks for it lie side by side, so that looking it up takes one small read.

class TokenIndexBuilder {
 public:
  TokenIndexBuilder();
  TokenIndexBuilder(const TokenIndexBuilder&) = delete;
  TokenIndexBuilder& operator=(const TokenIndexBuilder&) = delete;
  ~TokenIndexBuilder();

  // Column after column, and in each the same number of groups. A value must last until its group ends.
  void Add(std::string_view value);
  void EndGroup();
  void EndColumn(int32_t field);

  std::string Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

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
