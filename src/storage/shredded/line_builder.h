#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "storage/shredded/shredded_group.h"

namespace ingot {

// Puts a shredded group's lines together again, or the objects that they have under one key. It reads all that it needs
// at once, and may then be used by any number of threads. Fails with kCorrupt.
class LineBuilder {
 public:
  static LineBuilder OfLines(ShreddedGroup& group) {
    group.ReadAllParts();
    return {group, std::nullopt};
  }
  static LineBuilder OfObjects(ShreddedGroup& group, uint32_t key) { return {group, key}; }

  size_t rows() const { return row_templates_.size(); }

  // A text for each of those rows, in `texts` and `bytes`.
  DecodedChunk Build(std::span<const uint32_t> rows) const;

  // As ShreddedGroup::ReadTexts gives a column. An object that only has values from dictionaries is built once.
  DecodedChunk BuildAll() const;

  // What the texts are made of: the bytes of all tokens, and the columns.
  std::span<const ShreddedGroup::Token> tokens() const { return templates_.tokens; }
  std::span<const DecodedChunk> columns() const { return columns_; }

  int64_t memory_bytes() const;

 private:
  struct Step {
    std::string_view bytes;
    const uint32_t* indices = nullptr;  // Null if no value follows.
    std::span<const std::string_view> texts;
    bool is_quoted = false;
  };

  LineBuilder(ShreddedGroup& group, std::optional<uint32_t> key);

  std::span<const uint16_t> TokensOf(size_t row) const { return spans_[row_templates_[row]]; }
  bool NumberAlike(std::vector<uint32_t>& first_rows, std::vector<uint32_t>& indices) const;

  size_t line_bytes_;
  bool is_of_lines_;
  bool has_only_dictionaries_ = true;
  std::vector<uint32_t> row_templates_;
  ShreddedGroup::Templates templates_;
  std::vector<std::span<const uint16_t>> spans_;  // What is wanted of each template. Empty if it has no such object.
  std::vector<DecodedChunk> columns_;
  std::vector<Step> steps_;  // One for each token.
};

}  // namespace ingot
