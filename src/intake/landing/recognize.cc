#include "intake/landing/recognize.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/core/error.h"
#include "intake/landing/compare.h"
#include "storage/files/rotated_names.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// A file's first record in each layout that is asked for, as a source keeps the layout that it was first landed in.
class Heads {
 public:
  explicit Heads(const InputFile& file) : file_(file) {}

  const std::optional<std::string>& In(const Layout& layout) {
    try {
      if (!heads_.contains(layout)) heads_.emplace(layout, file_.Head(layout));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kLimit) throw;
      heads_.emplace(layout, std::nullopt);  // No source begins with a record that is too long.
    }
    return heads_.at(layout);
  }

  bool Match(const Source& source) {
    if (source.lines == 0 || !In(source.layout)) return false;
    const std::string_view head = *In(source.layout);
    const bool was_cut_short = source.lines == 1 && source.fragment_bytes > 0;
    return HashOf(was_cut_short ? head.substr(0, source.head_bytes) : head) == source.head_hash;
  }

  // The sources that the file could begin with, shortest first.
  std::vector<Source> Lookalikes(Database& database, int64_t table_id, const Layout& layout) {
    std::map<std::pair<int64_t, int64_t>, Source> found;
    for (const Layout& tried : std::set{layout, Layout()}) {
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

// Tests the file that is at `path` now. False if none is, or if it changes under the test or is no text.
bool HoldsAt(const fs::path& path, const std::function<bool(const InputFile&)>& test) {
  if (!path.is_absolute() || !FileStatusAt(path).value_or(FileStatus()).is_regular) return false;
  try {
    return test(InputFile::Open(path));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnavailable && FileStatusAt(path)) throw;
    return false;
  }
}

bool IsInPlace(const Source& source) {
  return HoldsAt(source.name, [&](const InputFile& there) {
    LineReader lines = there.Lines();
    return (source.file.id.empty() || there.marks().id == source.file.id) && BeginsWith(lines, source);
  });
}

// Whether `rotated` is a name that rotation gives the file `live`, beside it or in a folder for old logs.
bool IsRotatedName(const fs::path& rotated, const fs::path& live) {
  if (!std::ranges::contains(FormerNamesOf(rotated.filename().native()), live.filename().native(), &FormerName::name))
    return false;
  const fs::path beside = rotated.parent_path() / live.filename();
  return beside == live || (rotated.is_absolute() && live.is_absolute() && !FileStatusAt(beside));
}

// The evidence is weighed from the strongest to the weakest: what the file is, what its name says, and what it holds.
class Recognizer {
 public:
  Recognizer(Engine& engine, const Table& table, const InputFile& file, const FileContext& context)
      : engine_(engine), table_(table), file_(file), context_(context) {}

  Recognition Recognize(const LayoutChoice& choice, bool expects_edits) {
    const std::optional<Source>& latest = found_.latest = FindSource(database_, table_.id, file_.name());
    const bool is_chosen = !choice.empty();
    if (context_.has_departed) return RecognizeDeparted(choice);
    if (latest && HasStamp(latest->file.stamp)) {
      found_.layout = is_chosen ? file_.LayoutBy(choice) : latest->layout;
      return Found(FileState::kUnchanged, latest);
    }
    if (file_.is_local()) found_.of_file = FindSourceOfFile(database_, table_.id, file_.marks().id);
    if (context_.is_watched && IsSameFile(/*near_end=*/true)) {
      found_.layout = is_chosen && found_.state != FileState::kGrown ? file_.LayoutBy(choice) : found_.known->layout;
      return found_;
    }
    const bool is_unnamed = file_.is_piped() && file_.name() == kUnnamedSource;
    const bool is_same = !context_.is_watched && IsSameFile(/*near_end=*/false);
    // First, as a copy that is being compressed cannot be read yet.
    if (!is_same && !is_unnamed && (IsSkippedCopy() || IsBeingCopied(context_.originals))) return found_;
    found_.layout = file_.LayoutBy(choice);
    if (is_same) return found_;
    if (is_unnamed) return Found(FileState::kNew);

    FindLookalikes();
    if (IsBeingCopied(PathsOfLookalikes()) || ContinuesByName() || IsShortCopy() || IsEdited(expects_edits) || IsTwin())
      return found_;
    if (!latest) return Found(FileState::kNew);
    if (latest->bytes > 0 || latest->continued) return Found(FileState::kRotated);
    return Found(file_.Lines().AtEnd() ? FileState::kUnchanged : FileState::kGrown, latest);
  }

 private:
  // A source that the file begins with.
  struct Prefix {
    const Source* source;
    bool is_exact;
  };

  const Recognition& Found(FileState state, const std::optional<Source>& known = std::nullopt, bool is_exact = false) {
    found_.state = state;
    found_.known = known;
    found_.is_exact = is_exact || state == FileState::kUnchanged;
    return found_;
  }

  bool Is(FileState state, const std::optional<Source>& known, bool is_exact = false) {
    Found(state, known, is_exact);
    return true;
  }

  bool GoesOnFrom(const Source& source, bool is_exact, bool keeps_name) {
    if (!keeps_name) return Is(FileState::kRenamed, source, is_exact);
    return Is(is_exact ? FileState::kUnchanged : FileState::kGrown, source);
  }

  // It can only go on from what was read of this very file, or from what rotation has made of that since.
  const Recognition& RecognizeDeparted(const LayoutChoice& choice) {
    found_.of_file = FindSourceOfFile(database_, table_.id, file_.marks().id);
    if (!found_.of_file) return Found(FileState::kNew);
    const Source source = LastContinuationOf(database_, *found_.of_file);
    found_.layout = source.bytes > 0 ? source.layout : file_.LayoutBy(choice);
    LineReader lines = file_.LinesNearEndOf(source);
    if ((source.bytes > 0 && !BeginsWith(lines, source)) || lines.AtEnd()) return Found(FileState::kNew);
    return Found(found_.of_file->continued ? FileState::kRenamed : FileState::kGrown, source);
  }

  bool HasStamp(const std::string& stamp) const { return !stamp.empty() && stamp == file_.marks().stamp; }

  const Digest& digest() { return digest_ ? *digest_ : digest_.emplace(DigestOf(file_)); }

  bool IsCopyOf(const Source& source) {
    found_.hash = digest().hash;
    return Is(FileState::kCopy, source, digest().bytes == source.bytes);
  }

  bool IsAlsoAt(const fs::path& path) const {
    const std::optional<FileStatus> status = FileStatusAt(path);
    return status && status->IsSameFileAs(file_.status());
  }

  bool IsSameFile(bool near_end) {
    const std::optional<Source>& source = found_.of_file;
    // That it was empty says nothing of what it has been filled with.
    if (!source || source->continued || source->bytes == 0) return false;
    // A link and its target go by the name that was landed first.
    const bool keeps_name = source->name == file_.name() || IsAlsoAt(source->name);
    if (!keeps_name && !IsUniqueFileId(source->file.id) && !IsRotationOf(*source)) return false;
    if (keeps_name && HasStamp(source->file.stamp)) return Is(FileState::kUnchanged, source);
    LineReader lines = near_end ? file_.LinesNearEndOf(*source) : file_.Lines();
    return BeginsWith(lines, *source) && GoesOnFrom(*source, lines.AtEnd(), keeps_name);
  }

  bool IsSkippedCopy() {
    const std::optional<SkippedCopy> copy = FindSkippedCopy(database_, table_.id, file_.name());
    if (!copy) return false;
    try {
      if (!HasStamp(copy->file_stamp) && digest().hash != copy->hash) return false;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInvalid) throw;
      return false;
    }
    found_.hash = copy->hash;
    return Is(FileState::kCopy, GetSource(database_, copy->source_id));
  }

  void FindLookalikes() {
    lookalikes_ = heads_.Lookalikes(database_, table_.id, found_.layout);
    std::erase_if(lookalikes_, [&](const Source& source) { return !heads_.Match(source); });
    // There may be too many others, and it may have another layout or no record.
    const std::optional<Source>& latest = found_.latest;
    if (latest && latest->bytes > 0 && !std::ranges::contains(lookalikes_, latest->id, &Source::id) &&
        (latest->lines == 0 || heads_.Match(*latest))) {
      lookalikes_.insert(std::ranges::upper_bound(lookalikes_, latest->bytes, {}, &Source::bytes), *latest);
    }
    if (lookalikes_.empty()) return;
    LineReader lines = file_.Lines();
    for (const Source& source : lookalikes_) {
      if (BeginsWith(lines, source)) prefixes_.push_back({&source, lines.AtEnd()});
    }
    std::ranges::reverse(prefixes_);
  }

  // Where the originals may be of a copy that rotation, or anyone under --watch, is making.
  std::vector<fs::path> PathsOfLookalikes() const {
    constexpr size_t kStrangersMax = 8;
    std::vector<fs::path> paths;
    for (const Source& source : lookalikes_ | std::views::reverse) {
      const bool may_be_original = IsRotatedName(file_.name(), source.name) ||
                                   (context_.is_being_written && source.bytes > file_.size() &&
                                    paths.size() < kStrangersMax && !IsRotatedName(source.name, file_.name()));
      if (may_be_original && !std::ranges::contains(paths, fs::path(source.name)) &&
          !std::ranges::contains(context_.originals, fs::path(source.name)))
        paths.emplace_back(source.name);
    }
    return paths;
  }

  // Compression makes a new file, but keeps the time of its last change.
  bool IsOlderThan(const FileStatus& other) const {
    const FileStatus& own = file_.status();
    return own.born_ns < other.born_ns ||
           (other.born_ns && own.modified_ns < std::min(*other.born_ns, other.modified_ns));
  }

  // Not if it holds what was at the original's path before.
  bool MayBeCopyOf(const InputFile& original, const std::optional<Source>& landed) {
    if (file_.status().IsSameFileAs(original.status()) || IsOlderThan(original.status())) return false;
    const bool is_replaced =
        landed && !landed->continued && IsUniqueFileId(landed->file.id) && landed->file.id != original.marks().id;
    return !is_replaced || !HoldsAt(file_.name(), [&](const InputFile& /*file*/) { return heads_.Match(*landed); });
  }

  bool IsBeingCopied(const std::vector<fs::path>& originals) {
    for (const fs::path& path : file_.is_local() ? originals : std::vector<fs::path>()) {
      const std::optional<Source> source = FindSource(database_, table_.id, path);
      const auto is_copied = [&](const InputFile& original) {
        return MayBeCopyOf(original, source) && IsStartOf(file_, original);
      };
      if (!HoldsAt(path, is_copied)) continue;
      const auto is_all_landed = [&](const InputFile& /*file*/) { return digest().bytes <= source->bytes; };
      if (source && !context_.is_being_written && HoldsAt(file_.name(), is_all_landed) && IsInPlace(*source))
        return IsCopyOf(*source);
      return Is(FileState::kCopying, source);
    }
    return false;
  }

  // Whether the file's name is one that rotation or compression would give to the source's file.
  bool IsRotationOf(const Source& source) {
    const fs::path name = file_.name();
    if (file_.is_piped()) return false;
    if (std::ranges::contains(context_.originals, fs::path(source.name)) || IsRotatedName(name, source.name))
      return true;
    // From app.log.1 to app.log.2.gz. Unless it has become another file on the way, its id would have told.
    const bool is_remade = UncompressedName(name.native()) != name.native() || !IsUniqueFileId(source.file.id);
    if (is_remade && std::ranges::any_of(FormerNamesOf(name.filename().native()), [&](const FormerName& former) {
          constexpr size_t kNumberBytesMax = 4;
          return former.is_sure &&
                 UncompressedName(name.filename().native()).size() <= former.name.size() + kNumberBytesMax &&
                 IsRotatedName(source.name, name.parent_path() / former.name);
        }))
      return true;
    return is_remade && source.continues_id && IsRotationOf(GetSource(database_, *source.continues_id));
  }

  // As `mv` leaves a file on another file system.
  bool WasCarriedFrom(const Source& source) const {
    return file_.is_local() && source.file.modified_ns == file_.marks().modified_ns &&
           fs::path(source.name).filename() == fs::path(file_.name()).filename();
  }

  // As app.log.done.gz is to app.log.
  bool ExtendsNameOf(const Source& source) const {
    return file_.is_local() && file_.name().starts_with(source.name + ".");
  }

  bool ContinuesByName() {
    for (const auto& [source, is_exact] : prefixes_) {
      const bool is_latest = found_.latest && source->id == found_.latest->id;
      // A file that took the place of one that was moved is another, even with the same bytes.
      if (source->continued && !(is_latest && is_exact && !file_.is_local())) continue;
      if (is_latest) return GoesOnFrom(*source, is_exact, /*keeps_name=*/true);
      const bool is_unpacked =
          !file_.is_piped() && source->name != file_.name() && UncompressedName(source->name) == file_.name();
      const bool has_moved = IsRotationOf(*source) || (is_exact && (WasCarriedFrom(*source) || ExtendsNameOf(*source)));
      if (is_unpacked || (has_moved && !IsInPlace(*source))) return GoesOnFrom(*source, is_exact, /*keeps_name=*/false);
    }
    return false;
  }

  // Compression keeps the time of the last change, and that lies within the life of the source's file.
  bool IsEarlierStateOf(const Source& source) const {
    const int64_t modified_ns = file_.status().modified_ns;
    return IsUniqueFileId(source.file.id) && BirthIn(source.file.id) <= modified_ns &&
           modified_ns < source.file.modified_ns;
  }

  // Lines that were written after the copying or the compression may have been landed, and are not in the copy.
  bool IsShortCopy() {
    constexpr int kTriesMax = 2;
    std::vector<const Source*> newest_first;
    for (const Source& source : lookalikes_) {
      if (IsRotationOf(source) && digest().bytes <= source.bytes) newest_first.push_back(&source);
    }
    std::ranges::sort(newest_first, std::greater(), &Source::id);
    for (const Source* source : newest_first) {
      if (std::ranges::contains(SkippedCopiesOf(database_, *source), digest().hash, &SkippedCopy::hash))
        return IsCopyOf(*source);
    }
    // The file that was truncated is still there, whereas one that was renamed may be like the next one's start.
    for (const Source* source : newest_first | std::views::take(kTriesMax)) {
      const std::optional<FileStatus> there = FileStatusAt(source->name);
      const bool is_live = IsRotatedName(file_.name(), source->name) ||
                           std::ranges::contains(context_.originals, fs::path(source->name));
      const bool is_truncated = is_live && there && FileIdOf(*there) == source->file.id && !IsOlderThan(*there);
      if ((is_truncated || IsEarlierStateOf(*source)) && IsStartOf(digest(), engine_, table_, *source))
        return IsCopyOf(*source);
    }
    return false;
  }

  bool IsEdited(bool expects_edits) {
    const bool is_moved = !found_.latest && IsUniqueFileId(file_.marks().id);
    const std::optional<Source>& source = is_moved ? found_.of_file : found_.latest;
    if (!source || source->continued || context_.was_truncated || !heads_.Match(*source)) return false;
    // An editor may save a file as another, so it takes more than that to show a rotation.
    const bool may_be_rotated = (file_.is_local() && !source->file.id.empty() && source->file.id != file_.marks().id) ||
                                !SkippedCopiesOf(database_, *source).empty();
    if (may_be_rotated && !expects_edits && SharesOnlyBanner(file_, engine_, table_, *source, /*has_same_first=*/true))
      return false;
    return Is(FileState::kEdited, source);
  }

  bool IsTwin() {
    const bool is_rotated = found_.latest && found_.latest->continued;
    for (const auto& [source, is_exact] : prefixes_) {
      // Each of one log's files is another file, even if they hold the same.
      const auto is_its_log = [&](const fs::path& live) { return IsRotatedName(source->name, live); };
      if (std::ranges::any_of(context_.originals, is_its_log)) continue;
      if (is_rotated || source->name == file_.name() || IsRotatedName(source->name, file_.name()) ||
          IsRotationOf(*source))
        continue;
      // Without an id, a file that has grown after a move looks like any that begins alike.
      const bool may_have_moved = file_.is_local() && !source->continued && !IsUniqueFileId(source->file.id) &&
                                  fs::path(source->name).is_absolute() && !IsInPlace(*source);
      if (!is_exact && !may_have_moved) continue;
      if (is_exact) found_.hash = source->hash;
      return Is(FileState::kTwin, *source, is_exact);
    }
    return false;
  }

  Engine& engine_;
  Database& database_ = engine_.catalog().database();
  const Table& table_;
  const InputFile& file_;
  const FileContext& context_;
  Heads heads_{file_};
  std::optional<Digest> digest_;
  std::vector<Source> lookalikes_;  // The sources with its first record, shortest first.
  std::vector<Prefix> prefixes_;    // Among those, longest first.
  Recognition found_;
};

}  // namespace

bool IsKnownByStamp(Database& database, int64_t table_id, const InputFile& file) {
  const std::string& stamp = file.marks().stamp;
  if (stamp.empty()) return false;
  if (const std::optional<Source> latest = FindSource(database, table_id, file.name());
      latest && latest->file.stamp == stamp)
    return true;
  const std::optional<SkippedCopy> copy = FindSkippedCopy(database, table_id, file.name());
  return copy && copy->file_stamp == stamp;
}

Recognition Recognize(Engine& engine, const Table& table, const InputFile& file, const LayoutChoice& choice,
                      const FileContext& context, bool expects_edits) {
  return Recognizer(engine, table, file, context).Recognize(choice, expects_edits);
}

}  // namespace ingot
