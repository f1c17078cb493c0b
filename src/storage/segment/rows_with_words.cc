#include "storage/segment/rows_with_words.h"

#include <algorithm>

#include "storage/segment/words.h"

namespace ingot {
namespace {

std::vector<uint8_t> RowsWithWord(const LineBuilder& lines, WordTest word) {
  const bool is_in_template =
      std::ranges::any_of(lines.tokens(), [&](const ShreddedGroup::Token& token) { return word.MayBeIn(token.bytes); });
  std::vector<uint8_t> rows(lines.rows(), is_in_template ? 1 : 0);
  if (is_in_template) return rows;
  for (const DecodedChunk& column : lines.columns()) {
    if (!word.MayBeInAny(column.bytes.view())) continue;
    std::vector<uint8_t> texts(column.texts.size() + 1);
    std::ranges::transform(column.texts, texts.begin(), [&](std::string_view text) { return word.MayBeIn(text); });
    for (size_t row = 0; row < rows.size(); ++row) rows[row] |= texts[column.indices[row]];
  }
  return rows;
}

}  // namespace

std::vector<uint8_t> RowsThatMayHold(const LineBuilder& lines, int32_t field, const WordCondition& condition) {
  // Past these, building the lines and testing them takes less time.
  constexpr size_t kPartsMax = 8;
  if (condition.word && condition.word->field == field)
    return RowsWithWord(lines, {condition.word->text, condition.word->hash});
  const bool tells_nothing = condition.parts.empty() || (!condition.needs_all && condition.parts.size() > kPartsMax);
  std::vector<uint8_t> rows(lines.rows(), condition.needs_all || tells_nothing ? 1 : 0);
  for (const WordCondition& part :
       std::span(condition.parts).first(tells_nothing ? 0 : std::min(kPartsMax, condition.parts.size()))) {
    if (condition.needs_all && std::ranges::count(rows, 1) <= 1) break;
    const std::vector<uint8_t> of_part = RowsThatMayHold(lines, field, part);
    for (size_t row = 0; row < rows.size(); ++row)
      rows[row] = condition.needs_all ? rows[row] & of_part[row] : rows[row] | of_part[row];
  }
  return rows;
}

}  // namespace ingot
