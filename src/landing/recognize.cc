#include "landing/recognize.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"

namespace ingot {
namespace {

// Reads on to the end of `source`, which must not lie behind the reader.
bool BeginsWith(LineReader& lines, const Source& source) {
  return lines.SkipTo(source.bytes) && lines.Hash() == source.hash;
}

bool HasSameFirstLine(const std::optional<Line>& head, const Source& source) {
  if (!head || source.lines == 0) return false;
  const bool was_cut_short = source.lines == 1 && source.fragment_bytes > 0;
  return HashOf(was_cut_short ? head->content.substr(0, source.head_bytes) : head->content) == source.head_hash;
}

bool HasMovedTo(const Source& source, const InputFile& file) {
  const std::filesystem::path original = source.name;
  if (file.is_piped() || source.continued || !original.is_absolute() ||
      original.parent_path() != std::filesystem::path(file.name()).parent_path()) {
    return false;
  }
  if (source.name == file.name() || !std::filesystem::is_regular_file(original)) return true;
  try {
    const InputFile in_place = InputFile::Open(original);
    LineReader lines = in_place.Lines();
    return !BeginsWith(lines, source);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnavailable) throw;
    return true;
  }
}

}  // namespace

Recognition Recognize(Database& database, int64_t table_id, const InputFile& file) {
  const std::optional<Source> latest = FindSource(database, table_id, file.name());
  if (latest && !file.stamp().empty() && latest->file_stamp == file.stamp()) return {FileState::kUnchanged, latest};

  LineReader first_line = file.Lines();
  const std::optional<Line> head = first_line.Next();
  if (latest && !head && latest->bytes == 0) return {FileState::kUnchanged, latest};
  const bool same_first_line = latest && HasSameFirstLine(head, *latest);
  if (same_first_line) {
    LineReader lines = file.Lines();
    if (BeginsWith(lines, *latest)) {
      if (lines.AtEnd()) return {FileState::kUnchanged, latest};
      if (!latest->continued) return {FileState::kGrown, latest};
    }
  }

  std::vector<Source> beginnings;
  if (head) beginnings = SourcesBeginningLike(database, table_id, HashOf(head->content));
  std::ranges::sort(beginnings, {}, [](const Source& source) { return std::pair(source.bytes, source.id); });
  LineReader lines = file.Lines();
  std::vector<Source> prefixes;
  for (const Source& source : beginnings) {
    if (HasSameFirstLine(head, source) && BeginsWith(lines, source)) prefixes.push_back(source);
  }
  for (const Source& source : prefixes | std::views::reverse) {
    if (HasMovedTo(source, file)) return {FileState::kRenamed, latest, source};
  }

  if (same_first_line && !latest->continued) return {FileState::kEdited, latest};
  if (!prefixes.empty()) return {FileState::kCopy, latest, prefixes.back()};
  if (!latest) return {FileState::kNew};
  return {latest->bytes == 0 ? FileState::kGrown : FileState::kRotated, latest};
}

bool HoldBackFragment(Database& database, int64_t table_id, InputFile& file) {
  const int64_t whole = file.size();
  file.CutOffFragment();
  if (file.size() == 0) return whole == 0;
  LineReader lines = file.Lines();
  const std::optional<Line> head = lines.Next();
  return head && std::ranges::none_of(
                     SourcesBeginningLike(database, table_id, HashOf(head->content)), [&](const Source& source) {
                       return source.fragment_bytes > 0 && source.bytes - source.fragment_bytes == file.size() &&
                              source.bytes <= whole;
                     });
}

bool HoldsExactly(const InputFile& file, const Source& source) {
  LineReader lines = file.Lines();
  return BeginsWith(lines, source) && lines.AtEnd();
}

}  // namespace ingot
