#include "storage/shredded/shredded_group.h"

#include <numeric>

#include "storage/shredded/planes.h"

namespace ingot {
namespace {

// Written so that the compiler takes many at a time.
bool AreAllBelow(std::span<const uint32_t> numbers, uint32_t limit) {
  uint32_t others = 0;
  for (const uint32_t number : numbers) others |= number >= limit ? 1 : 0;
  return others == 0;
}

}  // namespace

std::span<const uint32_t> ShreddedGroup::RowTemplates() {
  if (row_templates_.empty()) {
    std::vector<uint32_t> numbers(outline_.rows);
    ByteReader in = Read(outline_.templates_part);
    TakePlanes<uint32_t>(in, numbers);
    RequireIntact(AreAllBelow(numbers, outline_.templates), "a row has no template");
    row_templates_ = std::move(numbers);
  }
  return row_templates_;
}

ShreddedGroup::Templates ShreddedGroup::ReadTemplates() {
  // No token is shorter than its description, by more than this.
  const size_t bytes_max = 8 * (outline_.line_bytes + outline_.rows);
  Templates templates;
  ByteReader part = Read(outline_.tokens_part);
  const size_t size = TakeAtMost(part, bytes_max);
  char* const bytes = templates.bytes.Extend(size + kTextSlackBytes);
  TakePacked(part, {bytes, size});
  ByteReader in({bytes, size});
  templates.tokens.resize(TakeAtMost(in, kShreddedTokensMax));
  for (Token& token : templates.tokens) {
    token.role = static_cast<TokenRole>(TakeAtMost(in, std::to_underlying(TokenRole::kBlanks)));
    token.target = TakeAtMost(in, kShreddedColumnsMax);
    token.bytes = TakeSized(in);
    RequireIntact(token.role == TokenRole::kValue ? token.target < outline_.columns.size()
                                                  : token.target < outline_.keys.size() && !token.bytes.empty(),
                  "a token stands for nothing");
  }
  ByteWriter room;
  in = ByteReader(TakeSizedPacked(part, bytes_max, room));
  templates.sequences.reserve(room.size());
  templates.starts.push_back(0);
  std::vector<std::vector<uint16_t>> successors(templates.tokens.size() + 1);
  for (size_t last = 0; templates.starts.size() <= outline_.templates;) {
    std::vector<uint16_t>& known = successors[last];
    const size_t rank = in.TakeVarint();
    RequireIntact(rank <= known.size() + templates.tokens.size(), "a template has an unknown token");
    last = rank < known.size() ? known[rank] : rank - known.size();
    if (rank >= known.size() && known.size() < kSuccessorsMax) known.push_back(last);
    last == 0 ? templates.starts.push_back(templates.sequences.size()) : templates.sequences.push_back(last - 1);
  }
  return templates;
}

DecodedChunk ShreddedGroup::ReadTexts(size_t column) {
  DecodedChunk chunk = {.items = outline_.rows};
  const Outline::Column& described = outline_.columns[column];
  if (described.values < outline_.rows) RowTemplates();
  ByteReader in = Read(described.part);
  const size_t count = TakeIndices(in, described, chunk.indices);
  TakeTexts(in, count, outline_.line_bytes, chunk);
  return chunk;
}

DecodedChunk ShreddedGroup::ReadMeanings(size_t column) {
  const size_t rows = outline_.rows;
  const Outline::Column& described = outline_.columns[column];
  if (described.values < rows) RowTemplates();
  ByteReader in = Read(described.part);
  std::vector<uint32_t> indices;
  const size_t count = TakeIndices(in, described, indices);
  std::vector<int64_t> meanings = TakeMeanings(in, count);
  meanings.push_back(0);
  DecodedChunk chunk = {.items = rows};
  auto* const numbers = reinterpret_cast<int64_t*>(chunk.bytes.Extend(rows * sizeof(int64_t)));
  for (size_t row = 0; row < rows; ++row) numbers[row] = meanings[indices[row]];
  if (described.values == rows) return chunk;
  chunk.validity.resize((rows + 63) / 64);
  for (size_t row = 0; row < rows; ++row) chunk.validity[row / 64] |= uint64_t{indices[row] < count} << row % 64;
  return chunk;
}

void ShreddedGroup::ReadAllParts() {
  if (all_parts_.size() > 0) return;
  ByteWriter all;
  file_.ReadAt(offset_, {all.Extend(outline_.parts_bytes()), outline_.parts_bytes()});
  all_parts_ = std::move(all);
}

// Valid until the next call.
ByteReader ShreddedGroup::Read(const Outline::Part& part) {
  // Who has wanted many parts is likely to want most, and each read may be a request to a bucket.
  constexpr size_t kSeparateReadsMin = 5;
  constexpr size_t kBytesWorthARead = 64 << 10;
  ++reads_;
  if (reads_ > kSeparateReadsMin && reads_ * kBytesWorthARead > outline_.parts_bytes()) ReadAllParts();
  if (all_parts_.size() == 0) {
    part_.Truncate(0);
    file_.ReadAt(offset_ + static_cast<int64_t>(part.offset), {part_.Extend(part.size), part.size});
  }
  const std::string_view bytes =
      all_parts_.size() == 0 ? part_.view() : all_parts_.view().substr(part.offset, part.size);
  RequireIntact(ChecksumOfPart(bytes) == part.checksum, "the checksum of a column is wrong");
  return ByteReader(bytes);
}

size_t ShreddedGroup::TakeIndices(ByteReader& in, const Outline::Column& column, std::vector<uint32_t>& indices) {
  std::vector<uint32_t> has_value(column.values < outline_.rows ? outline_.templates : 0);
  TakePlanes<uint32_t>(in, has_value);
  const size_t count = column.has_dictionary ? TakeAtMost(in, column.values) : column.values;
  indices.reserve(outline_.rows + 1);
  indices.resize(outline_.rows);
  // At the end, so that they can be spread over the rows in place.
  const std::span<uint32_t> of_values = std::span(indices).last(column.values);
  if (column.has_dictionary) {
    TakePlanes<uint32_t>(in, of_values);
    RequireIntact(AreAllBelow(of_values, count), "a value is not in its dictionary");
  } else {
    std::ranges::iota(of_values, 0);
  }
  if (has_value.empty()) return count;
  RequireIntact(AreAllBelow(has_value, 2), "a column has other rows than its group");
  // One more, for the rows after the last value to look at.
  indices.push_back(count);
  uint32_t* const of_rows = indices.data();
  const uint32_t* const templates = row_templates_.data();
  const size_t rows = outline_.rows;
  size_t next = rows - column.values;
  for (size_t row = 0; row < rows; ++row) {
    const uint32_t has = has_value[templates[row]];
    const uint32_t index = of_rows[std::min(next, rows)];
    of_rows[row] = has != 0 ? index : count;
    next += has;
  }
  RequireIntact(next == rows, "a column has other rows than its group");
  indices.pop_back();
  return count;
}

}  // namespace ingot
