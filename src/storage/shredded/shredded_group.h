#pragma once

#include <memory>
#include <span>
#include <vector>

#include "storage/shredded/outline.h"
#include "storage/store/object_store.h"

namespace ingot {

// Reads the parts of one shredded row group. It refers to its arguments. Not thread-safe; fails with kCorrupt.
class ShreddedGroup {
 public:
  struct Token {
    std::string_view bytes;  // Followed by kTextSlackBytes.
    TokenRole role;
    uint32_t target;
  };

  struct Templates {
    ByteWriter bytes;
    std::vector<Token> tokens;
    std::vector<uint16_t> sequences;  // Of all templates, one after another.
    std::vector<uint32_t> starts;     // In those, and one more for the end.
  };

  // The parts lie in `file` from `offset`.
  ShreddedGroup(const Outline& outline, const ObjectReader& file, int64_t offset)
      : outline_(outline), file_(file), offset_(offset) {}

  const Outline& outline() const { return outline_; }

  // At once, for one who will want them all.
  void ReadAllParts();

  // Which template each row has.
  std::span<const uint32_t> RowTemplates();
  Templates ReadTemplates();

  // `texts` has each value, or each distinct one, and `indices` is for each row. It has no `validity`.
  DecodedChunk ReadTexts(size_t column);

  // Of a column whose values have a meaning, in `bytes` and `validity`.
  DecodedChunk ReadMeanings(size_t column);

 private:
  ByteReader Read(const Outline::Part& part);
  // Returns the number of texts that follow, which is also the index of a row without a value.
  size_t TakeIndices(ByteReader& in, const Outline::Column& column, std::vector<uint32_t>& indices);

  const Outline& outline_;
  const ObjectReader& file_;
  int64_t offset_;
  size_t reads_ = 0;
  ByteWriter all_parts_;
  ByteWriter part_;
  std::vector<uint32_t> row_templates_;
};

}  // namespace ingot
