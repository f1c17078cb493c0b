#include "landing/recognize.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "base/error.h"

namespace ingot {
namespace {

// Reads on to the end of `source`, which must not lie behind the reader.
bool BeginsWith(LineReader& lines, const Source& source) {
  return lines.SkipTo(source.bytes) && lines.Hash() == source.hash;
}

// A file's first record in each layout that is asked for, as a source keeps the layout that it was first landed in.
class Heads {
 public:
  explicit Heads(const InputFile& file) : file_(file) {}

  const std::optional<std::string>& In(const Layout& layout) {
    if (!heads_.contains(layout)) heads_.emplace(layout, file_.Head(layout));
    return heads_.at(layout);
  }

  bool Match(const Source& source) {
    if (source.lines == 0 || !In(source.layout)) return false;
    const std::string_view head = *In(source.layout);
    const bool was_cut_short = source.lines == 1 && source.fragment_bytes > 0;
    return HashOf(was_cut_short ? head.substr(0, source.head_bytes) : head) == source.head_hash;
  }

  // The sources that the file could begin with, shortest first.
  std::vector<Source> Lookalikes(Database& database, int64_t table_id, const Layout& layout, bool also_as_lines) {
    std::map<std::pair<int64_t, int64_t>, Source> found;
    for (const Layout& tried : std::set{layout, also_as_lines ? Layout() : layout}) {
      if (!In(tried)) continue;
      for (const Source& source : SourcesBeginningLike(database, table_id, HashOf(*In(tried))))
        found.emplace(std::pair(source.bytes, source.id), source);
    }
    return std::views::values(found) | std::ranges::to<std::vector>();
  }

 private:
  const InputFile& file_;
  std::map<Layout, std::optional<std::string>> heads_;
};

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

Recognition Recognize(Database& database, int64_t table_id, const InputFile& file, const LayoutChoice& choice) {
  const std::optional<Source> latest = FindSource(database, table_id, file.name());
  const bool has_its_stamp = latest && !file.stamp().empty() && latest->file_stamp == file.stamp();
  const Layout layout = has_its_stamp && !choice.encoding && !choice.splitting ? latest->layout : file.LayoutBy(choice);
  const auto found = [&](FileState state, const std::optional<Source>& original = std::nullopt) {
    return Recognition{state, latest, original, layout};
  };
  Heads heads(file);
  if (has_its_stamp || (latest && latest->bytes == 0 && !heads.In(layout))) return found(FileState::kUnchanged);
  const bool same_first_line = latest && heads.Match(*latest);
  if (same_first_line || (latest && latest->lines == 0 && latest->bytes > 0)) {
    LineReader lines = file.Lines();
    if (BeginsWith(lines, *latest)) {
      if (lines.AtEnd()) return found(FileState::kUnchanged);
      if (!latest->continued) return found(FileState::kGrown);
    }
  }

  LineReader lines = file.Lines();
  std::vector<Source> prefixes;
  // A file that needs --split may be one line, and too long for that.
  for (const Source& source : heads.Lookalikes(database, table_id, layout, !choice.splitting)) {
    if (heads.Match(source) && BeginsWith(lines, source)) prefixes.push_back(source);
  }
  for (const Source& source : prefixes | std::views::reverse) {
    if (HasMovedTo(source, file)) return found(FileState::kRenamed, source);
  }

  if (same_first_line && !latest->continued) return found(FileState::kEdited);
  if (!prefixes.empty()) return found(FileState::kCopy, prefixes.back());
  if (!latest) return found(FileState::kNew);
  return found(latest->bytes == 0 ? FileState::kGrown : FileState::kRotated);
}

bool HoldBackFragment(Database& database, int64_t table_id, InputFile& file, const LayoutChoice& choice) {
  const int64_t whole = file.size();
  Layout layout;
  if (!file.is_compressed()) {
    const std::optional<Source> latest = FindSource(database, table_id, file.name());
    layout = latest && Heads(file).Match(*latest) ? latest->layout : file.LayoutBy(choice);
  }
  file.CutOffFragment(layout);
  if (file.size() == 0) return whole == 0;
  return std::ranges::none_of(Heads(file).Lookalikes(database, table_id, layout, false), [&](const Source& source) {
    return source.fragment_bytes > 0 && source.bytes - source.fragment_bytes == file.size() && source.bytes <= whole;
  });
}

bool HoldsExactly(const InputFile& file, const Source& source) {
  LineReader lines = file.Lines();
  return BeginsWith(lines, source) && lines.AtEnd();
}

}  // namespace ingot
