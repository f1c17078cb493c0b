#include "testing/support/shredding_faults.h"

#include <set>

#include "base/core/text.h"
#include "base/core/time.h"
#include "storage/segment/rows_with_words.h"
#include "storage/segment/words.h"
#include "storage/shredded/path_reader.h"
#include "storage/shredded/shredder.h"
#include "storage/store/object_readers.h"

namespace ingot {
namespace {

using Fault = std::optional<std::string>;
using Lines = std::span<const std::string_view>;

std::optional<std::string_view> ValueIn(const DecodedChunk& column, size_t row) {
  return column.indices[row] < column.texts.size() ? std::optional(column.TextAt(row)) : std::nullopt;
}

Fault FaultInNumbers(ShreddedGroup& group, size_t column) {
  const Outline::Column& described = group.outline().columns[column];
  const Meanings& meanings = described.meanings;
  const DecodedChunk texts = group.ReadTexts(column);
  const DecodedChunk numbers = meanings.kind != Meaning::kNone ? group.ReadMeanings(column) : DecodedChunk();
  for (size_t row = 0; row < texts.items; ++row) {
    const std::optional<std::string_view> text = ValueIn(texts, row);
    if (text && described.text_bounds &&
        (*text < described.text_bounds->first || *text > described.text_bounds->second))
      return std::format("{} is outside of its bounds", *text);
    if (meanings.kind == Meaning::kNone) continue;
    if (numbers.IsNull(row) == text.has_value()) return "a number is NULL in another row than its text";
    const auto number = ByteReader(numbers.bytes.view().substr(8 * row)).TakeFixed<int64_t>();
    if (text &&
        (number < meanings.min || number > meanings.max ||
         (meanings.kind == Meaning::kInteger ? std::to_string(number) != *text : ParseTimestamp(*text) != number)))
      return std::format("{} means {}", *text, number);
  }
  return std::nullopt;
}

Fault FaultInPaths(ShreddedGroup& group, Lines lines, std::span<const JsonPath> paths) {
  PathReader shredded(group, paths);
  PathReader plain({.items = lines.size(), .texts = {lines.begin(), lines.end()}}, paths);
  if (shredded.Kinds() != plain.Kinds()) return "a line is another kind of JSON";
  for (size_t path = 0; path < paths.size(); ++path) {
    for (const bool as_text : {false, true}) {
      const DecodedChunk found = shredded.Read(path, as_text);
      const DecodedChunk expected = plain.Read(path, as_text);
      for (size_t row = 0; row < lines.size(); ++row) {
        if (ValueIn(found, row) != ValueIn(expected, row))
          return std::format("path {} of {} is {}", path, lines[row], ValueIn(found, row).value_or("NULL"));
      }
    }
  }
  return std::nullopt;
}

Fault FaultInWords(const ShreddedLines& shredded, const LineBuilder& builder, Lines lines) {
  const GroupWords indexed = WordsIn(shredded.pieces);
  const std::set hashes(indexed.hashes.begin(), indexed.hashes.end());
  Fault fault;
  int searches_left = 30;  // Each reads all the columns.
  for (size_t row = 0; row < lines.size() && !indexed.may_hold_anything; ++row) {
    ForEachReading(lines[row], [&](std::string_view reading, bool /*has_codes*/) {
      ForEachWord(reading, [&](const Word& word) {
        const WordCondition condition = {.word = WordCondition::Term{0, word.hash, std::string(word.text)}};
        if (!hashes.contains(word.hash) ||
            (row + 1 == lines.size() && --searches_left >= 0 && RowsThatMayHold(builder, 0, condition)[row] == 0))
          fault = std::format("{} lacks the word {}", lines[row], word.text);
      });
      return false;
    });
  }
  return fault;
}

}  // namespace

Fault FaultInShredding(Lines lines, std::span<const JsonPath> paths) {
  const ShreddedLines shredded = ShredLines(lines, Effort::kQuick);
  const Outline outline = Outline::Decode(shredded.outline);
  const ObjectInMemory parts{std::string(shredded.parts.view())};
  ShreddedGroup group(outline, parts, 0);
  const LineBuilder builder = LineBuilder::OfLines(group);
  const DecodedChunk built = builder.BuildAll();
  for (uint32_t row = 0; row < lines.size(); ++row) {
    if (built.TextAt(row) != lines[row] || builder.Build({&row, 1}).texts.front() != lines[row])
      return std::format("{} comes back as {}", lines[row], built.TextAt(row));
  }
  for (size_t column = 0; column < outline.columns.size(); ++column) {
    if (Fault fault = FaultInNumbers(group, column)) return fault;
  }
  // No table's lines are anything else.
  if (!std::ranges::all_of(lines, IsValidUtf8)) return std::nullopt;
  return FaultInPaths(group, lines, paths).or_else([&] { return FaultInWords(shredded, builder, lines); });
}

}  // namespace ingot
