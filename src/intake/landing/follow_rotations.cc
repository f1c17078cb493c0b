#include <dirent.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/core/text.h"
#include "intake/landing/input_file.h"
#include "intake/landing/land_input.h"
#include "storage/files/rotated_names.h"
#include "storage/store/bucket.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

struct FolderEntry {
  fs::path path;
  uint64_t inode;
  bool may_be_folder;
};

// std::filesystem would need a call for each entry to tell its inode.
std::vector<FolderEntry> EntriesOf(const fs::path& folder) {
  std::vector<FolderEntry> entries;
  const std::shared_ptr<DIR> listing(opendir(folder.c_str()),
                                     [](DIR* open) { return open != nullptr && closedir(open); });
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (entry->d_name[0] != '.' && IsValidUtf8(entry->d_name))
      entries.push_back({folder / entry->d_name, entry->d_ino, entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN});
  }
  return entries;
}

using SourcesByInode = std::map<uint64_t, Source>;

// What the names of one series have in common.
std::string PatternOf(const fs::path& path) {
  std::string name(UncompressedName(path.filename().native()));
  std::erase_if(name, IsDigit);
  return path.parent_path() / name;
}

// The day and time in a name such as 0.log.20260301-120000.gz, if it has those. The kubelet compresses a file when it
// rotates the next, and gives it the time of that.
std::string SecondInName(const fs::path& path) {
  constexpr std::string_view kForm = ".00000000-000000";
  const std::string_view name = UncompressedName(path.native());
  const std::string_view end = name.substr(name.size() - std::min(name.size(), kForm.size()));
  const auto fits = [](char c, char form) { return form == '0' ? IsDigit(c) : c == form; };
  return std::string(std::ranges::equal(end, kForm, fits) ? end : "");
}

class RotationFollower {
 public:
  RotationFollower(Database& database, int64_t table_id, const Selection& selection, std::vector<LandInput>& inputs)
      : database_(database), table_id_(table_id), selection_(selection), inputs_(inputs) {}

  void Follow() {
    for (const auto& [index, input] : std::views::enumerate(inputs_)) {
      if (input.pipe_name || input.object || !IsValidUtf8(input.path.native())) continue;
      places_[input.path] = index;
      AddSelectedName(input.path, input.path);
      std::error_code absent;
      if (fs::is_symlink(input.path, absent)) AddSelectedName(fs::canonical(input.path, absent), input.path);
    }
    // A rotation may leave no file under the selected name.
    for (const std::string& path : selection_.paths) {
      std::error_code absent;
      const fs::path folder =
          IsBucketUrl(path) || path.empty() ? "" : fs::canonical(fs::absolute(path).parent_path(), absent);
      if (!folder.empty() && !fs::is_directory(path, absent)) selected_.try_emplace(folder);
    }
    for (const fs::path& folder : std::views::keys(selected_)) {
      LookAround(folder);
      LookFurther(folder);
    }
    Order();
  }

 private:
  // `name` is where a file is, and `source` what it is landed as.
  void AddSelectedName(const fs::path& name, const fs::path& source) {
    selected_[name.parent_path()].emplace(name.filename(), source);
  }

  // What the file of this name is landed as, if it is selected or was while it existed.
  std::optional<fs::path> SelectedAs(const fs::path& folder, const std::string& name) const {
    const auto& names = selected_.at(folder);
    if (const auto found = names.find(name); found != names.end()) return found->second;
    const fs::path path = folder / name;
    const bool is_gone =
        !FileStatusAt(path) && FindSource(database_, table_id_, path) && selection_.filter.Admits(path) &&
        std::ranges::any_of(selection_.paths, [&](const std::string& given) { return Covers(given, path); });
    return is_gone ? std::optional(path) : std::nullopt;
  }

  // The last files that had the selected names of a folder.
  SourcesByInode FormerFilesIn(const fs::path& folder) const {
    SourcesByInode files;
    for (const fs::path& name : std::views::values(selected_.at(folder))) {
      const std::optional<Source> latest = FindSource(database_, table_id_, name);
      if (!latest) continue;
      files[InodeIn(latest->file.id)] = *latest;
      // Its writer may not have let go of it yet.
      if (latest->source_version == 1) continue;
      if (const auto before = FindSource(database_, table_id_, name, latest->source_version - 1))
        files[InodeIn(before->file.id)] = *before;
    }
    return files;
  }

  void LookAround(const fs::path& folder) {
    if (selection_.filter.on_folder) selection_.filter.on_folder(folder);
    const std::vector<FolderEntry> entries = EntriesOf(folder);
    const bool has_others =
        std::ranges::any_of(entries, [&](const auto& entry) { return !places_.contains(entry.path); });
    const SourcesByInode former_files = has_others ? FormerFilesIn(folder) : SourcesByInode();
    for (const FolderEntry& entry : entries) {
      if (!places_.contains(entry.path) && IsKnownRotation(entry, folder))
        proven_patterns_.insert(PatternOf(entry.path));
    }
    for (const FolderEntry& entry : entries) {
      Consider(entry, folder, former_files);
      // Old logs may have a folder of their own.
      std::error_code absent;
      if (!entry.may_be_folder || former_files.empty() || fs::equivalent(entry.path, selection_.filter.avoid, absent))
        continue;
      for (const FolderEntry& below : EntriesOf(entry.path)) Consider(below, folder, former_files);
    }
    // A file that is being compressed may itself be only a rotation of a selected one.
    for (const FolderEntry& entry : entries) {
      const std::string plain(UncompressedName(entry.path.native()));
      if (plain != entry.path && places_.contains(entry.path) && places_.contains(plain))
        AddOriginal(entry.path, plain);
    }
  }

  // A file that has been replaced, and is not near, may be in a folder beside its own, or have moved with that.
  void LookFurther(const fs::path& folder) {
    SourcesByInode lost_files;
    for (const fs::path& name : std::views::values(selected_.at(folder))) {
      const std::optional<Source> latest = FindSource(database_, table_id_, name);
      const std::optional<FileStatus> now = latest && !latest->continued ? FileStatusAt(name) : std::nullopt;
      if (now && IsUniqueFileId(latest->file.id) && FileIdOf(*now) != latest->file.id)
        lost_files[InodeIn(latest->file.id)] = *latest;
    }
    if (lost_files.empty()) return;
    for (const FolderEntry& sibling : EntriesOf(folder.parent_path())) {
      if (!sibling.may_be_folder || sibling.path == folder) continue;
      for (const FolderEntry& entry : EntriesOf(sibling.path)) AddIfAmong(entry, lost_files);
    }
  }

  // Of a file whose name leaves that open, as log4j's app-1.log does.
  bool IsKnownRotation(const FolderEntry& entry, const fs::path& folder) const {
    return std::ranges::any_of(FormerNamesOf(entry.path.filename().native()), [&](const FormerName& former) {
      const std::optional<fs::path> live = former.is_sure ? std::nullopt : SelectedAs(folder, former.name);
      if (!live) return false;
      const std::optional<FileStatus> status = FileStatusAt(entry.path);
      const std::optional<Source> latest = FindSource(database_, table_id_, *live);
      if (status && latest && FileIdOf(*status) == latest->file.id) return true;
      const std::optional<Source> source = FindSource(database_, table_id_, entry.path);
      return source && source->continues_id && GetSource(database_, *source->continues_id).name == *live;
    });
  }

  void Consider(const FolderEntry& entry, const fs::path& folder, const SourcesByInode& former_files) {
    for (const auto& [name, is_sure] : FormerNamesOf(entry.path.filename().native())) {
      const std::optional<fs::path> live = SelectedAs(folder, name);
      const fs::path beside = entry.path.parent_path() / name;
      if (live && (entry.path.parent_path() == folder || !FileStatusAt(beside)))
        Add(entry.path, *live, is_sure || proven_patterns_.contains(PatternOf(entry.path)));
    }
    AddIfAmong(entry, former_files);
  }

  void AddIfAmong(const FolderEntry& entry, const SourcesByInode& sources) {
    const auto source = sources.find(entry.inode);
    if (source == sources.end() || places_.contains(entry.path)) return;
    // The inode may have gone to a stranger since.
    const std::optional<FileStatus> status = FileStatusAt(entry.path);
    if (status && FileIdOf(*status) == source->second.file.id) Add(entry.path, source->second.name, false);
  }

  void Add(const fs::path& path, const fs::path& live, bool is_sure) {
    const std::optional<FileStatus> status = FileStatusAt(path);
    if (!status || !status->is_regular || path == live) return;
    if (!places_.contains(path)) {
      const std::optional<int64_t> first_ms = FirstLandingOf(database_, table_id_, live);
      if (!first_ms || !FileFilter{.exclude = selection_.filter.exclude}.Admits(path)) return;
      // One that came and went between two landings was never seen under the selected name.
      constexpr int64_t kFileClockLagMs = 10;
      const int64_t since_ms = std::min(status->born_ns.value_or(INT64_MAX), status->modified_ns) / 1'000'000;
      places_[path] = inputs_.size();
      inputs_.push_back({.path = path, .is_only_if_known = !is_sure || since_ms + kFileClockLagMs < *first_ms});
      is_sure = true;
    }
    AddOriginal(path, live);
    if (is_sure) rotations_[path] = {live, status->modified_ns};
  }

  void AddOriginal(const fs::path& path, const fs::path& original) {
    std::vector<fs::path>& originals = inputs_[places_.at(path)].context.originals;
    if (!std::ranges::contains(originals, original)) originals.push_back(original);
  }

  // A log's rotations go before it, oldest first. All else stays in its order.
  void Order() {
    if (rotations_.empty()) return;
    std::vector<std::tuple<size_t, bool, std::string, int64_t, int64_t>> keys;
    for (const auto& [index, input] : std::views::enumerate(inputs_)) {
      size_t place = index;
      for (auto step = rotations_.find(input.path); step != rotations_.end(); step = rotations_.find(step->second.live))
        place = places_.contains(step->second.live) ? places_.at(step->second.live) : 0;
      const auto own = rotations_.find(input.path);
      const bool is_live = own == rotations_.end();
      keys.emplace_back(place, is_live, SecondInName(input.path), is_live ? 0 : own->second.modified_ns, -index);
    }
    std::ranges::sort(keys);
    std::vector<LandInput> ordered;
    ordered.reserve(keys.size());
    std::map<fs::path, fs::path> last_files;  // By log.
    for (const auto& key : keys) {
      LandInput& input = ordered.emplace_back(std::move(inputs_[-std::get<4>(key)]));
      fs::path log = input.path;
      while (rotations_.contains(log)) log = rotations_.at(log).live;
      if (const fs::path last = std::exchange(last_files[log], input.path); !last.empty())
        input.context.predecessor = last;
    }
    inputs_ = std::move(ordered);
  }

  struct Rotation {
    fs::path live;
    int64_t modified_ns;
  };

  Database& database_;
  int64_t table_id_;
  const Selection& selection_;
  std::vector<LandInput>& inputs_;
  std::map<std::string, size_t> places_;                          // In `inputs_`, by path.
  std::map<fs::path, std::map<std::string, fs::path>> selected_;  // See AddSelectedName. By folder and name.
  std::set<std::string> proven_patterns_;                         // Of names that a rotation is known to have given.
  std::map<std::string, Rotation> rotations_;                     // By path.
};

}  // namespace

void FollowRotations(Database& database, int64_t table_id, const Selection& selection, std::vector<LandInput>& inputs) {
  RotationFollower(database, table_id, selection, inputs).Follow();
}

}  // namespace ingot
