#include "intake/landing/new_records.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <sstream>

#include "base/core/error.h"
#include "base/core/hash.h"
#include "base/core/text.h"

namespace ingot {
namespace {

// So much is read again each time, and must be as it was. A short file is read again whole.
constexpr int64_t kResumeLagBytes = 4 << 10;
constexpr int64_t kShortFileBytes = 64 << 10;

template <typename Point, typename Visit>
void ForEachNumber(Point& point, const Visit& visit) {
  visit(point.position.offset);
  visit(point.position.lines);
  visit(point.position.json.line);
  visit(point.position.json.indent);
  visit(point.position.json.in_indent);
  visit(point.position.json.in_array);
  visit(point.hash.bytes);
  visit(point.hash.stripes);
  for (auto& lane : point.hash.lanes) visit(lane);
}

}  // namespace

bool ResumePoints::IsDueAt(int64_t offset) const { return offset - next_.position.offset >= kResumeLagBytes; }

void ResumePoints::MoveCursor(LineReader& input) {
  if (input.offset() < source_.bytes) Fail(ErrorKind::kConflict, "the file changed while it was being read");
  source_.bytes = input.offset();
  source_.hash = input.Hash();
  if (chosen_ && chosen_->position.offset >= kShortFileBytes) source_.resume_point = chosen_->Encode();
}

void NewRecords::Read(const Visitor& visit) {
  LineReader& input = records_.input();
  input.Expect(source_.bytes, source_.hash);
  if (const auto point = ResumePoint::Decode(source_.resume_point)) records_.SkipTo(point->position);
  ResumePoints resume(source_, {records_.position(), input.checkpoint()});
  // No row before this can change.
  const int64_t settled = source_.bytes - source_.fragment_bytes;
  for (int64_t begin = input.offset(); const std::optional<Record> record = records_.Next(); begin = input.offset()) {
    if (begin > settled) {
      Add(*record, record->hole_bytes, record->bytes, visit);
    } else if (input.offset() > settled) {
      Resume(*record, settled - begin, visit);
    }
    if (resume.IsDueAt(input.offset())) resume.Add({records_.position(), input.checkpoint()});
  }
  resume.MoveCursor(input);
}

// For the first record that has bytes which are not settled. Those that are include its hole.
void NewRecords::Resume(const Record& record, int64_t settled_bytes, const Visitor& visit) {
  const int64_t hole = std::max<int64_t>(0, record.hole_bytes - settled_bytes);
  const auto kept = static_cast<size_t>(std::max<int64_t>(0, settled_bytes - record.hole_bytes));
  const std::string_view rest = record.bytes.substr(kept);
  const bool is_only_ending =
      hole == 0 && record.content_bytes <= kept && (kept > 0 || source_.layout.splitting == Splitting::kJson);
  if (source_.fragment_bytes == 0) return is_only_ending ? AddLateEnding(rest) : Add(record, hole, rest, visit);
  const int64_t landed = source_.fragment_bytes - hole;
  if (landed > 0 && std::ssize(rest) >= landed &&
      record.content_bytes == kept + records_.ContentBytesOfFragment(rest.substr(0, landed))) {
    // Only its ending has come. Its row stands, and must not be given to tasks a second time.
    AddLateEnding(rest.substr(landed));
    source_.fragment_bytes = record.is_whole() ? 0 : hole + std::ssize(rest);
    return;
  }
  part_.supersedes_version = source_.last_row_version;
  part_.first_line = source_.lines--;
  // Half a character has turned out to be part of an ending. Only a row can take its row's place.
  Add(is_only_ending ? Record{.line = record.line, .eol = "\n"} : record, hole, rest, visit);
}

void NewRecords::Add(const Record& record, int64_t new_hole_bytes, std::string_view new_bytes, const Visitor& visit) {
  const std::string_view content = record.content();
  if (++source_.lines == 1) {
    source_.head_bytes = std::ssize(content);
    source_.head_hash = HashOf(content);
  }
  ++part_.lines;
  if (new_hole_bytes > 0) part_.holes[part_.lines] = new_hole_bytes;
  source_.fragment_bytes = record.is_whole() ? 0 : new_hole_bytes + std::ssize(new_bytes);
  if (!has_plain_lines_) return visit(record, new_bytes);
  const bool text_is_content =
      record.text.size() == content.size() && (record.text.data() == content.data() || record.text == content);
  visit(record, text_is_content ? std::nullopt : std::optional(content));
}

void NewRecords::AddLateEnding(std::string_view bytes) {
  part_.late_ending += has_plain_lines_ ? std::string(bytes) : Hex(bytes);
}

std::string LateEndingOf(const SourcePart& part, const Layout& layout) {
  std::string bytes = part.late_ending;
  if (!HasPlainLines(layout) && !absl::HexStringToBytes(part.late_ending, &bytes)) {
    Fail(ErrorKind::kCorrupt, "the catalog's record of landing {} is damaged", part.tid);
  }
  return bytes;
}

std::string ResumePoint::Encode() const {
  std::ostringstream text;
  ForEachNumber(*this, [&](const auto& number) { text << std::hex << number << ' '; });
  return text.str();
}

std::optional<ResumePoint> ResumePoint::Decode(const std::string& text) {
  if (text.empty()) return std::nullopt;
  ResumePoint point;
  std::istringstream numbers(text);
  ForEachNumber(point, [&](auto& number) { numbers >> std::hex >> number; });
  return numbers ? std::optional(point) : std::nullopt;
}

}  // namespace ingot
