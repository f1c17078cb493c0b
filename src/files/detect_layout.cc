#include "files/detect_layout.h"

#include <algorithm>
#include <iterator>
#include <string>

#include "base/error.h"
#include "files/record_reader.h"

namespace ingot {
namespace {

constexpr std::string_view kBlanks = " \t\r";
constexpr std::string_view kHalfACharacter = "\uFFFD";  // As it is decoded at the end of a file that is being written.

// The first lines that are not blank, without their blanks, until they have `bytes`.
std::string SqueezedStart(RecordReader& lines, std::string start, size_t bytes) {
  std::erase_if(start, [](char c) { return kBlanks.contains(c); });
  while (start.size() < bytes) {
    const std::optional<Record> line = lines.Next();
    if (!line) break;
    std::string_view text = line->text;
    if (!line->is_whole() && text.ends_with(kHalfACharacter)) text.remove_suffix(kHalfACharacter.size());
    std::ranges::copy_if(text, std::back_inserter(start), [](char c) { return !kBlanks.contains(c); });
  }
  return start;
}

// Whether the first record is valid, and any other that begins on line `number`.
bool BeginsWithRecords(RecordReader records, int64_t number, bool allows_scalars) {
  bool has_any = false;
  while (const std::optional<Record> record = records.Next()) {
    if (has_any && record->line > number) break;
    const bool is_nested = record->text.starts_with('{') || record->text.starts_with('[');
    if (record->is_bad_json || !(is_nested || allows_scalars)) return false;
    has_any = true;
  }
  return has_any;
}

// A line that is JSON by itself, or that begins no JSON, shows a file of lines.
bool HoldsJsonRecords(LineReader input, const ContentOpener& open, const std::string& encoding) {
  RecordReader lines(std::move(input), {encoding});
  std::optional<Record> first = lines.Next();
  while (first && first->text.find_first_not_of(kBlanks) == std::string_view::npos) first = lines.Next();
  if (!first) return false;
  const std::string_view text = first->text.substr(first->text.find_first_not_of(kBlanks));
  if (!text.starts_with('{') && !text.starts_with('[')) return false;
  if (JsonExtractor().Extract(text) != JsonKind::kInvalid) {
    return text.starts_with("[]") && SqueezedStart(lines, std::string(text), 3) == "[]";
  }
  const bool is_only_brackets = first->is_whole() && text.find_first_not_of("[{ \t\r") == std::string_view::npos;
  if (is_only_brackets) {
    // The first record may be damaged, or not all there yet.
    const std::string start = SqueezedStart(lines, std::string(text), 3);
    for (const std::string_view usual : {"{\"", "[{\"", "[]"}) {
      if (start.starts_with(usual) || usual.starts_with(start)) return true;
    }
  }
  return BeginsWithRecords({open(), {encoding, Splitting::kJson}}, first->line, is_only_brackets);
}

}  // namespace

Layout DetectLayout(const ContentOpener& open, const LayoutChoice& choice) {
  constexpr size_t kLongestMark = 4;
  LineReader input = open();
  Layout layout;
  layout.encoding = EncodingMarkedIn(input.Peek(kLongestMark)).value_or(choice.encoding.value_or(layout.encoding));
  layout.splitting = choice.splitting.value_or(Splitting::kLines);
  try {
    if (!choice.splitting && HoldsJsonRecords(std::move(input), open, layout.encoding))
      layout.splitting = Splitting::kJson;
  } catch (const Error& error) {
    // Reading it as lines will tell whether one of them is too long.
    if (error.kind() != ErrorKind::kLimit) throw;
  }
  return layout;
}

}  // namespace ingot
