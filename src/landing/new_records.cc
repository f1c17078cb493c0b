#include "landing/new_records.h"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"

namespace ingot {

void NewRecords::Read(const Visitor& visit) {
  LineReader& input = records_.input();
  input.Expect(source_.bytes, source_.hash);
  // No row before this can change. Other layouts are split from the start, which spares recording the splitter's state.
  const int64_t settled = source_.bytes - source_.fragment_bytes;
  if (has_plain_lines_) records_.SkipLines(source_.lines - (source_.fragment_bytes > 0 ? 1 : 0), settled);
  while (const std::optional<Record> record = records_.Next()) {
    const int64_t begin = input.offset() - std::ssize(record->bytes);
    if (begin > settled) {
      Add(*record, record->bytes, visit);
    } else if (input.offset() > settled) {
      Resume(*record, settled - begin, visit);
    }
  }
  if (input.offset() < source_.bytes) Fail(ErrorKind::kConflict, "the file changed while it was being read");
  source_.bytes = input.offset();
  source_.hash = input.Hash();
}

// For the first record that has bytes which are not settled.
void NewRecords::Resume(const Record& record, size_t settled_bytes, const Visitor& visit) {
  const std::string_view rest = record.bytes.substr(settled_bytes);
  const bool is_only_ending =
      record.content_bytes <= settled_bytes && (settled_bytes > 0 || source_.layout.splitting == Splitting::kJson);
  if (source_.fragment_bytes == 0) return is_only_ending ? AddLateEnding(rest) : Add(record, rest, visit);

  const auto landed = static_cast<size_t>(source_.fragment_bytes);
  if (rest.size() >= landed &&
      record.content_bytes == settled_bytes + records_.ContentBytesOfFragment(rest.substr(0, landed))) {
    // Only its ending has come. Its row stands, and must not be given to tasks a second time.
    AddLateEnding(rest.substr(landed));
    source_.fragment_bytes = record.is_whole() ? 0 : std::ssize(rest);
    return;
  }
  part_.supersedes_version = source_.last_row_version;
  part_.first_line = source_.lines--;
  // Half a character has turned out to be part of an ending. Only a row can take its row's place.
  Add(is_only_ending ? Record{.line = record.line, .eol = "\n"} : record, rest, visit);
}

void NewRecords::Add(const Record& record, std::string_view new_bytes, const Visitor& visit) {
  const std::string_view content = record.content();
  if (++source_.lines == 1) {
    source_.head_bytes = std::ssize(content);
    source_.head_hash = HashOf(content);
  }
  ++part_.lines;
  source_.fragment_bytes = record.is_whole() ? 0 : std::ssize(new_bytes);
  if (!has_plain_lines_) return visit(record, new_bytes);
  const bool text_is_content =
      record.text.size() == content.size() && (record.text.data() == content.data() || record.text == content);
  visit(record, text_is_content ? std::nullopt : std::optional(content));
}

void NewRecords::AddLateEnding(std::string_view bytes) {
  has_plain_lines_ ? void(part_.late_ending += bytes) : AppendHex(bytes, part_.late_ending);
}

std::string LateEndingOf(const SourcePart& part, const Layout& layout) {
  std::string bytes = part.late_ending;
  if (!HasPlainLines(layout) && !absl::HexStringToBytes(part.late_ending, &bytes)) {
    Fail(ErrorKind::kCorrupt, "the catalog's record of landing {} is damaged", part.tid);
  }
  return bytes;
}

}  // namespace ingot
