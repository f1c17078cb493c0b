#include "storage/files/detect_layout.h"

#include <algorithm>
#include <iterator>
#include <string>

#include "base/core/error.h"
#include "base/core/limits.h"
#include "storage/files/record_reader.h"

namespace ingot {
namespace {

constexpr std::string_view kBlanks(" \t\r\0", 4);       // A hole may end in a few NULs.
constexpr std::string_view kHalfACharacter = "\uFFFD";  // As it is decoded at the end of a file that is being written.

// So that no record is too long, which is for the reader of the whole file to say.
void TakeOnlyTheStart(LineReader& input) {
  input.SkipHole();
  input.EndAfter(kLineBytesMax);
}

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

bool BeginsArrayOfObjects(LineReader& input, CodeUnit unit) {
  UnitView units(input, unit);
  size_t index = units.MarkAt(0);
  const auto takes = [&](int wanted) {
    while (units[index] == '\n' ||
           (units[index] >= 0 && units[index] < 0x80 && kBlanks.contains(static_cast<char>(units[index]))))
      ++index;
    return units[index++] == wanted;
  };
  return takes('[') && takes('{');
}

// False if an array that begins the file ends on its first line and is followed by more, as in a file of such lines.
bool IsOneArray(RecordReader records) {
  std::optional<Record> record = records.Next();
  // An element with a NaN is still one, whereas "[{main}]" begins a line of text.
  if (!record || (record->is_bad_json && record->is_whole() && !record->text.starts_with("{\""))) return false;
  for (const int64_t first_line = record->line; record && record->line == first_line;) {
    record = records.Next();
    if (record && record->content().substr(0, record->bytes.find('{')).contains(']')) return false;
  }
  return true;
}

// A line that is JSON by itself, or that begins no JSON, shows a file of lines.
bool HoldsJsonRecords(LineReader input, const ContentOpener& open, const std::string& encoding) {
  if (BeginsArrayOfObjects(input, TextDecoder(encoding).unit()) && IsOneArray({open(), {encoding, Splitting::kJson}}))
    return true;
  TakeOnlyTheStart(input);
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
  LineReader again = open();
  TakeOnlyTheStart(again);
  return BeginsWithRecords({std::move(again), {encoding, Splitting::kJson}}, first->line, is_only_brackets);
}

}  // namespace

Layout DetectLayout(const ContentOpener& open, const LayoutChoice& choice) {
  LineReader input = open();
  const std::string_view head = input.Peek(kPackedHeadBytes);
  // Split into lines, it would look like success and give nonsense.
  if (const std::string_view format = PackedFormatOf(head); !format.empty()) {
    Fail(ErrorKind::kInvalid, "it holds {} data, and not text; unpack it first, as Ingot undoes only one gzip or zstd",
         format);
  }
  Layout layout;
  layout.encoding = EncodingMarkedIn(head).value_or(choice.encoding.value_or(layout.encoding));
  layout.splitting = choice.splitting.value_or(Splitting::kLines);
  layout.multiline = choice.multiline.value_or("");
  input.SkipHole();
  if (!choice.splitting && !choice.multiline && HoldsJsonRecords(std::move(input), open, layout.encoding))
    layout.splitting = Splitting::kJson;
  return layout;
}

}  // namespace ingot
