#include "storage/shredded/line_builder.h"

#include <absl/container/flat_hash_map.h>

#include <numeric>

#include "storage/columnar/dictionary.h"

namespace ingot {
namespace {

// In whole steps, which is quickest for short texts. It reads and writes up to kTextSlackBytes too many.
[[gnu::always_inline]] inline char* CopyWithSlack(std::string_view text, char* out) {
  const char* const from = text.data();
  size_t at = 0;
  do {
    std::memcpy(out + at, from + at, kTextSlackBytes);
    at += kTextSlackBytes;
  } while (at < text.size());
  return out + text.size();
}

}  // namespace

LineBuilder::LineBuilder(ShreddedGroup& group, std::optional<uint32_t> key)
    : line_bytes_(group.outline().line_bytes), is_of_lines_(!key), templates_(group.ReadTemplates()) {
  const Outline& outline = group.outline();
  row_templates_.assign(group.RowTemplates().begin(), group.RowTemplates().end());
  std::vector<const DecodedChunk*> chunks(outline.columns.size());
  columns_.reserve(outline.columns.size());
  for (size_t column = 0; column < outline.columns.size(); ++column) {
    const Outline::Column& described = outline.columns[column];
    const bool is_member = described.key != key || described.kind == Piece::kMembers;
    if (key && !(is_member && outline.IsWithin(described.key, *key))) continue;
    chunks[column] = &columns_.emplace_back(group.ReadTexts(column));
    has_only_dictionaries_ &= described.has_dictionary;
  }
  for (const ShreddedGroup::Token& token : templates_.tokens) {
    Step& step = steps_.emplace_back(token.bytes);
    if (token.role == TokenRole::kOpens && token.target == key) step.bytes.remove_prefix(step.bytes.size() - 1);
    if (token.role != TokenRole::kValue || chunks[token.target] == nullptr) continue;
    step.indices = chunks[token.target]->indices.data();
    step.texts = chunks[token.target]->texts;
    step.is_quoted = outline.columns[token.target].kind == Piece::kString;
  }
  const auto is_bracket = [&](uint16_t token) {
    const ShreddedGroup::Token& own = templates_.tokens[token];
    return own.target == key && (own.role == TokenRole::kOpens || own.role == TokenRole::kCloses);
  };
  for (size_t number = 0; number < outline.templates; ++number) {
    std::span<const uint16_t> tokens(templates_.sequences.data() + templates_.starts[number],
                                     templates_.sequences.data() + templates_.starts[number + 1]);
    if (key) {
      tokens = {std::ranges::find_if(tokens, is_bracket), tokens.end()};
      const auto last = tokens.empty() ? tokens.end() : std::find_if(tokens.begin() + 1, tokens.end(), is_bracket);
      tokens = {tokens.begin(), last == tokens.end() ? tokens.begin() : last + 1};
    }
    spans_.push_back(tokens);
  }
}

DecodedChunk LineBuilder::Build(std::span<const uint32_t> rows) const {
  DecodedChunk chunk = {.items = rows.size()};
  ByteWriter& bytes = chunk.bytes;
  constexpr size_t kSpareBytes = kTextSlackBytes + 1;
  bytes.Reserve((is_of_lines_ && rows.size() == this->rows() ? line_bytes_ : 64 * rows.size()) + kSpareBytes);
  std::vector<uint32_t> ends(rows.size());
  char* out = bytes.data();
  const char* room_end = out + bytes.capacity() - kSpareBytes;
  for (size_t index = 0; index < rows.size(); ++index) {
    const uint32_t row = rows[index];
    for (const uint16_t token : TokensOf(row)) {
      const Step& step = steps_[token];
      std::string_view value = step.bytes.substr(0, 0);
      if (step.indices != nullptr) {
        if (step.indices[row] >= step.texts.size()) RequireIntact(false, "a line lacks a value");
        value = step.texts[step.indices[row]];
      }
      if (const size_t size = step.bytes.size() + value.size(); std::cmp_greater(size, room_end - out)) [[unlikely]] {
        const size_t used = out - bytes.data();
        RequireIntact(used + size <= line_bytes_, "its lines are longer than they were");
        bytes.Truncate(used);
        // For as many more as are left, if they are like those so far.
        bytes.Reserve(std::min(line_bytes_, (used + size) * (rows.size() * 9 / 8 + 2) / (index + 1)) + kSpareBytes);
        out = bytes.data() + used;
        room_end = bytes.data() + bytes.capacity() - kSpareBytes;
      }
      out = CopyWithSlack(value, CopyWithSlack(step.bytes, out));
      *out = '"';
      out += step.is_quoted ? 1 : 0;
    }
    ends[index] = out - bytes.data();
  }
  bytes.Truncate(out - bytes.data());
  chunk.texts.reserve(rows.size());
  for (uint32_t start = 0; const uint32_t end : ends) {
    chunk.texts.emplace_back(bytes.data() + start, end - start);
    start = end;
  }
  return chunk;
}

DecodedChunk LineBuilder::BuildAll() const {
  constexpr uint32_t kAbsent = UINT32_MAX;
  std::vector<uint32_t> built;
  std::vector<uint32_t> indices(rows(), kAbsent);
  if (is_of_lines_ || !has_only_dictionaries_ || !NumberAlike(built, indices)) {
    built.clear();
    for (uint32_t row = 0; row < rows(); ++row) {
      if (!is_of_lines_ && TokensOf(row).empty()) continue;
      indices[row] = built.size();
      built.push_back(row);
    }
  }
  DecodedChunk chunk = Build(built);
  std::ranges::replace(indices, kAbsent, static_cast<uint32_t>(built.size()));
  chunk.items = rows();
  chunk.indices = std::move(indices);
  return chunk;
}

// Gives rows with the same tokens and the same values one index. False if the combinations are too many to number.
bool LineBuilder::NumberAlike(std::vector<uint32_t>& first_rows, std::vector<uint32_t>& indices) const {
  Dictionary shapes;
  std::vector<uint64_t> shape_numbers;
  shape_numbers.reserve(spans_.size());
  for (const std::span<const uint16_t> tokens : spans_) {
    // The first is only the brace, but has its key's bytes before that.
    const std::span<const uint16_t> rest = tokens.subspan(tokens.empty() ? 0 : 1);
    shape_numbers.push_back(shapes.IndexOf({reinterpret_cast<const char*>(rest.data()), rest.size_bytes()}));
  }
  std::vector<uint64_t> codes(rows());
  for (size_t row = 0; row < rows(); ++row) codes[row] = shape_numbers[row_templates_[row]];
  uint64_t combinations = shapes.values().size();
  for (const DecodedChunk& column : columns_) {
    const uint64_t choices = column.texts.size() + 1;
    if (__builtin_mul_overflow(combinations, choices, &combinations)) return false;
    for (size_t row = 0; row < rows(); ++row) codes[row] = codes[row] * choices + column.indices[row];
  }
  absl::flat_hash_map<uint64_t, uint32_t> numbers;
  for (uint32_t row = 0; row < rows(); ++row) {
    if (TokensOf(row).empty()) continue;
    const auto [number, is_new] = numbers.try_emplace(codes[row], first_rows.size());
    if (is_new) first_rows.push_back(row);
    indices[row] = number->second;
  }
  return true;
}

int64_t LineBuilder::memory_bytes() const {
  size_t bytes = templates_.bytes.size() + 2 * templates_.sequences.size() + 4 * rows() +
                 sizeof(Step) * (2 * steps_.size() + spans_.size());
  for (const DecodedChunk& column : columns_)
    bytes += column.bytes.capacity() + sizeof(std::string_view) * column.texts.size() + 4 * column.indices.size();
  return static_cast<int64_t>(bytes);
}

}  // namespace ingot
