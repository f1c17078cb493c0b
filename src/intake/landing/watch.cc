#include "intake/landing/watch.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <map>
#include <ranges>
#include <set>

#include "base/core/text.h"
#include "storage/files/bucket_files.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kRoundMs = 250;
constexpr int64_t kListingMs = 5000;  // Each listing of a bucket costs money.
constexpr int64_t kRetryMs = 30'000;
constexpr int64_t kObjectRetryMsMax = 600'000;
constexpr int64_t kCopyRetryMs = 1000;
// A path that has changed this lately is looked at in every round. The others take turns, so many in a round, which
// keeps a watch on many files idle and works on any file system.
constexpr int64_t kActiveMs = 60'000;
constexpr size_t kQuietLooksMax = 1000;
// So many files are kept open, to be read to their end wherever they go.
constexpr size_t kHeldFilesMax = 256;

int64_t AgeMsOf(const FileStatus& status) { return SystemClock().NowMs() - status.modified_ns / 1'000'000; }

struct WatchedPath {
  FileStatus status;
  int64_t changed_ms = 0;  // By the steady clock.
  // The rest is for a file.
  LandInput input;
  size_t place = 0;  // In the order of landing.
  bool has_news = false;
  bool is_settled = false;  // It has been landed while it was idle, and so to its last byte.
  std::optional<int64_t> retry_ms;
  std::shared_ptr<const File> held;
};

struct WatchedObject {
  std::string etag;
  std::optional<int64_t> retry_ms;
  int64_t pause_ms = 0;  // It doubles with each failure.
};

class Watcher {
 public:
  Watcher(const Lander& lander, const Selection& selection, int64_t idle_ms)
      : lander_(lander), selection_(selection), idle_ms_(idle_ms) {}

  std::vector<LandOutcome> Round() {
    if (std::exchange(must_list_, false) || Poll()) List();
    std::vector<LandInput> due = TakeDepartedFiles();
    for (const WatchedPath* file : active_) {
      // The copy of a file that was truncated is finished, and has the start of what the file goes on with.
      const FileContext& context = file->input.context;
      const auto copy = context.was_truncated && context.predecessor ? paths_.find(*context.predecessor) : paths_.end();
      if (copy != paths_.end() && copy->second.retry_ms && IsDue(*file)) copy->second.has_news = true;
    }
    std::vector<WatchedPath*> files;
    for (WatchedPath* file : active_) {
      if (!file->status.is_folder && IsDue(*file)) files.push_back(file);
    }
    std::ranges::sort(files, {}, &WatchedPath::place);
    for (WatchedPath* file : files) due.push_back(TakeInput(*file));
    if (SteadyMs() >= next_listing_ms_) AddChangedObjects(due);
    if (due.empty()) return {};

    std::vector<LandOutcome> outcomes = lander_.LandAll(due);
    for (const LandOutcome& outcome : outcomes) Note(outcome);
    std::erase_if(outcomes, [](const LandOutcome& outcome) { return !outcome.landed || outcome.landed->lines == 0; });
    return outcomes;
  }

 private:
  // Looks at the active paths and some others. Returns whether names may have come, gone or moved.
  bool Poll() {
    bool names_changed = false;
    const auto poll = [&](WatchedPath& watched) {
      const std::optional<FileStatus> now = FileStatusAt(watched.input.path);
      const bool is_same = now && now->IsSameFileAs(watched.status);
      // A truncation is half of a rotation, whose copy must be seen first.
      names_changed |= !is_same || now->size < watched.status.size || (now->is_folder && *now != watched.status);
      if (is_same && !now->is_folder) Update(watched, *now);
    };
    std::erase_if(active_, [&](const WatchedPath* watched) {
      return SteadyMs() - watched->changed_ms > kActiveMs && (watched->status.is_folder || watched->is_settled) &&
             !watched->retry_ms;
    });
    // Of very many active files, the held ones are those that changed last.
    const auto is_in_every_round = [&](WatchedPath* watched) {
      return active_.size() <= kQuietLooksMax || watched->held || watched->status.is_folder;
    };
    for (WatchedPath* watched : active_ | std::views::filter(is_in_every_round)) poll(*watched);
    for (size_t looks = std::min(kQuietLooksMax, all_.size()); looks > 0; --looks) {
      WatchedPath* watched = all_[turn_++ % all_.size()];
      if (!active_.contains(watched) || !is_in_every_round(watched)) poll(*watched);
    }
    return names_changed;
  }

  void Update(WatchedPath& watched, const FileStatus& now) {
    if (now == watched.status) return;
    const bool is_same = now.IsSameFileAs(watched.status);
    FileContext& context = watched.input.context;
    context.was_truncated = is_same && (context.was_truncated || now.size < watched.status.size);
    watched.changed_ms = SteadyMs() - (is_same ? 0 : std::max<int64_t>(0, AgeMsOf(now)));
    watched.status = now;
    watched.has_news = true;
    watched.is_settled = false;
    active_.insert(&watched);
  }

  void List() {
    std::map<std::string, WatchedPath> before = std::exchange(paths_, {});
    // Its node is kept, and so what points to it.
    const auto keep = [&](const fs::path& path) -> WatchedPath* {
      const std::optional<FileStatus> now = paths_.contains(path) ? std::nullopt : FileStatusAt(path);
      if (!now) return nullptr;
      paths_.insert(before.extract(path));
      WatchedPath& watched = paths_[path];
      if (!now->IsSameFileAs(watched.status)) Release(watched);
      watched.input.path = path;
      Update(watched, *now);
      return &watched;
    };

    Selection selection = selection_;
    selection.filter.on_unreadable = [&](const std::string& message) { SayOnce(message); };
    selection.filter.on_folder = [&](const fs::path& folder) {
      // File times are coarse, so a change just after this look might leave them as they are.
      constexpr int64_t kCoarseMs = 20;
      if (const WatchedPath* watched = keep(folder)) must_list_ |= std::abs(AgeMsOf(watched->status)) < kCoarseMs;
    };
    std::vector<LandInput> inputs;
    for (const std::string& path : selection.paths) {
      try {
        if (!IsBucketUrl(path)) std::ranges::move(InputsAt(path, selection), std::back_inserter(inputs));
      } catch (const Error& error) {
        SayOnce(std::format("{}; waiting for it", error.what()));
      }
    }
    std::erase_if(inputs, [](const LandInput& input) { return input.pipe_name.has_value(); });
    DropRepeatedInputs(inputs);
    FollowRotations(lander_.services.catalog.database(), lander_.table.id, selection, inputs);
    for (size_t place = 0; LandInput& input : inputs) {
      WatchedPath* file = keep(input.path);
      must_list_ |= file == nullptr;
      if (file == nullptr) continue;
      file->place = place++;
      input.context.was_truncated = file->input.context.was_truncated;
      file->input = std::move(input);
    }

    for (WatchedPath& gone : std::views::values(before)) {
      Release(gone);
      active_.erase(&gone);
    }
    all_.clear();
    for (WatchedPath& watched : std::views::values(paths_)) all_.push_back(&watched);
    // One that is found under another name is followed there.
    std::erase_if(departed_, [&](const WatchedPath& file) {
      return std::ranges::any_of(all_,
                                 [&](const WatchedPath* found) { return found->status.IsSameFileAs(file.status); });
    });
    must_list_ |= all_.empty();
  }

  // For a file that is no longer at its path.
  void Release(WatchedPath& file) {
    if (!file.held) return;
    std::erase(holders_, &file);
    departed_.push_back(file);
    departed_.back().changed_ms = SteadyMs();
    departed_.back().has_news |= !file.is_settled;
    file.held.reset();
  }

  // Their writers may go on for a while, so each is let go once it is idle.
  std::vector<LandInput> TakeDepartedFiles() {
    for (WatchedPath& file : departed_) {
      if (const FileStatus now = file.held->Status(); now.size != std::exchange(file.status, now).size) {
        file.changed_ms = SteadyMs();
        file.has_news = true;
        file.is_settled = false;
      }
    }
    std::erase_if(departed_, [&](const WatchedPath& file) { return file.is_settled && IsIdle(file); });
    std::vector<LandInput> due;
    for (WatchedPath& file : departed_) {
      if (!IsDue(file)) continue;
      due.push_back(TakeInput(file));
      due.back().held = file.held;
      due.back().is_only_if_known = due.back().context.has_departed = true;
    }
    return due;
  }

  bool IsIdle(const WatchedPath& file) const { return SteadyMs() - file.changed_ms >= idle_ms_; }

  bool IsDue(const WatchedPath& file) const {
    return file.has_news || (!file.is_settled && IsIdle(file)) || file.retry_ms.value_or(INT64_MAX) <= SteadyMs();
  }

  LandInput TakeInput(WatchedPath& file) {
    file.has_news = false;
    file.is_settled = IsIdle(file);
    file.retry_ms.reset();
    if (!file.held) Hold(file);
    LandInput input = file.input;
    input.context.is_watched = true;
    input.context.is_being_written = !file.is_settled;
    return input;
  }

  void Hold(WatchedPath& file) {
    if (holders_.size() == kHeldFilesMax) {
      const auto quietest = std::ranges::min_element(holders_, {}, &WatchedPath::changed_ms);
      if ((*quietest)->changed_ms >= file.changed_ms) return;
      (*quietest)->held.reset();
      holders_.erase(quietest);
    }
    try {
      file.held = std::make_shared<const File>(File::Open(file.input.path, O_RDONLY));
      holders_.push_back(&file);
    } catch (const Error&) {
      return;  // Landing it will tell why.
    }
  }

  void Note(const LandOutcome& outcome) {
    if (const auto failed = objects_.find(outcome.source); failed != objects_.end() && outcome.may_pass_later) {
      WatchedObject& object = failed->second;
      // The first time, it is tried again at the next listing.
      object.retry_ms = SteadyMs() + object.pause_ms;
      object.pause_ms = std::clamp(2 * object.pause_ms, kListingMs, kObjectRetryMsMax);
    }
    const auto found = paths_.find(outcome.source);
    if (found == paths_.end()) return;
    WatchedPath& file = found->second;
    if (!outcome.landed) file.is_settled = true;
    if (outcome.may_pass_later) file.retry_ms = SteadyMs() + kRetryMs;
    if (!outcome.landed) return;
    if (outcome.landed->state == FileState::kCopying) file.retry_ms = SteadyMs() + kCopyRetryMs;
    if (outcome.landed->lines > 0) file.input.context.was_truncated = false;
  }

  void AddChangedObjects(std::vector<LandInput>& due) {
    next_listing_ms_ = SteadyMs() + kListingMs;
    std::map<std::string, WatchedObject> before = std::exchange(objects_, {});
    const auto urls = selection_.paths | std::views::filter(IsBucketUrl) | std::ranges::to<std::vector>();
    bool is_complete = true;
    for (std::future<std::vector<LandInput>>& search : SearchesOf(urls, selection_)) {
      try {
        for (LandInput& input : search.get()) {
          if (objects_.contains(input.path)) continue;
          const std::string& etag = input.object->object.etag;
          const auto known = before.find(input.path);
          const bool is_known = known != before.end() && known->second.etag == etag;
          WatchedObject& object = objects_[input.path] = is_known ? known->second : WatchedObject{etag};
          if (is_known && object.retry_ms.value_or(INT64_MAX) > SteadyMs()) continue;
          object.retry_ms.reset();
          due.push_back(std::move(input));
        }
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kCancelled) return;
        is_complete &= error.kind() == ErrorKind::kNotFound;
        SayOnce(std::format("{}; waiting for it", error.what()));
      }
    }
    if (!is_complete) objects_.merge(before);
  }

  void SayOnce(const std::string& message) {
    if (said_.insert(message).second) lander_.reporter.Warn(message);
  }

  const Lander& lander_;
  const Selection& selection_;
  int64_t idle_ms_;

  std::map<std::string, WatchedPath> paths_;  // The files and folders of the last listing. The next three point here.
  std::vector<WatchedPath*> all_;
  std::set<WatchedPath*> active_;
  std::vector<WatchedPath*> holders_;
  std::vector<WatchedPath> departed_;  // Held files that have been deleted, or moved out of sight.
  size_t turn_ = 0;
  bool must_list_ = true;

  std::map<std::string, WatchedObject> objects_;  // Of the last listing, by URL.
  int64_t next_listing_ms_ = 0;
  std::set<std::string> said_;
};

}  // namespace

void Watch(const Lander& lander, const Selection& selection, int64_t idle_ms, const Cancellation& stop,
           const std::function<void(const std::vector<LandOutcome>&)>& end_round) {
  Watcher watcher(lander, selection, idle_ms);
  for (bool goes_on = true; goes_on; goes_on = stop.Pause(kRoundMs)) end_round(watcher.Round());
}

}  // namespace ingot
