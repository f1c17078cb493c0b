#include "intake/landing/land_all.h"

#include <fcntl.h>

#include <algorithm>
#include <deque>
#include <future>
#include <ranges>
#include <set>
#include <utility>

#include "base/core/parallel.h"
#include "base/core/patience.h"
#include "base/core/text.h"
#include "storage/files/bucket_files.h"

namespace ingot {
namespace {

constexpr auto kEditedError =
    "it was edited: it has the first line that was landed, but not the same bytes after it. --replace puts it in the "
    "place of what was landed, and --append lands all of it again beside those rows";

std::string RefusalOf(const LandedFile& landed) {
  if (landed.state == FileState::kEdited) return kEditedError;
  if (landed.state == FileState::kRotated) {
    return "it is nothing like what was landed under its name, so it may be the next file of a log, and not an edit. "
           "If so, land it without --replace. To replace all the same, pipe it in with --source-name and --replace";
  }
  return std::format(
      "it {} {}, and nothing shows whether it is the same file. --copies skip takes it for the same, and --copies land "
      "for another",
      landed.is_exact ? "has exactly the bytes of" : "begins with the bytes of", landed.known->name);
}

LandOutcome LandOne(const Lander& lander, const LandInput& input, bool replaces, LandAttempt attempt) {
  const LandOptions& options = lander.options;
  LandOutcome outcome = {input.pipe_name.value_or(input.path)};
  attempt.context = input.context;
  attempt.is_only_if_known = input.is_only_if_known;
  std::optional<InputFile> file;
  const auto land = [&](const LandOptions& how) {
    return RetryConflicts([&] {
      attempt.lake_version = LakeVersion(lander.services.catalog.database());
      if (!file || file->is_local()) file.emplace(input.Open());
      return LandFile(lander.services, lander.engine, lander.table, *file, how, attempt);
    });
  };
  try {
    attempt.progress(0);
    outcome.landed = land(options);
    if (!replaces || !outcome.landed->refused || outcome.landed->state != FileState::kEdited) return outcome;
    LandOptions beside = options;
    beside.append_edited = true;
    attempt.is_replacement = true;
    const auto land_hidden = [&] {
      outcome.landed = land(beside);
      return outcome.landed->pending_move;
    };
    options.dry_run ? void(land_hidden()) : lander.replace(Source(*outcome.landed->known), land_hidden);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    outcome.landed.reset();
    outcome.error = error.what();
    outcome.may_pass_later =
        error.kind() == ErrorKind::kUnavailable || error.kind() == ErrorKind::kConflict ||
        (input.object && (error.kind() == ErrorKind::kDenied || error.kind() == ErrorKind::kNotFound));
    outcome.has_moved = !file && !input.pipe_name && !input.object && !FileStatusAt(input.path);
  }
  return outcome;
}

// Fetches the next objects, and reads, encodes and uploads the next files, while an earlier one is landed. They are
// committed in their order all the same.
class LandingsAhead {
 public:
  LandingsAhead(const Lander& lander, std::span<const LandInput> inputs)
      : lander_(lander),
        inputs_(inputs),
        objects_(inputs.size(), [this](size_t number) { return ToFetch(inputs_[number]); }) {}

  // A copy that holds what has been fetched of it.
  LandInput Take(const LandInput& input) {
    LandInput copy = input;
    if (auto object = objects_.Take(&input - inputs_.data())) copy.object = std::move(object);
    return copy;
  }

  // `next` are the inputs after the one that is being landed.
  void Start(std::span<const LandInput> next) {
    constexpr int kLargeAheadMax = 3;
    constexpr int64_t kLargeBytesMin = 128 << 10;
    // A small file is not worth a thread, unless its segment has a long way to go.
    constexpr size_t kSmallAheadMax = 8;
    const size_t large_max = std::min(CoreCount(), kLargeAheadMax);
    const size_t small_max = lander_.services.store.is_remote() ? kSmallAheadMax : 0;
    for (size_t place = 0; place < std::min(next.size(), std::max(large_max, small_max)); ++place) {
      const LandInput& input = next[place];
      const bool is_in_reach = place < (input.Size() < kLargeBytesMin ? small_max : large_max);
      if (!is_in_reach || started_.contains(&input) || input.context.is_being_written || input.pipe_name) continue;
      Landing& landing = started_[&input];
      const LandAttempt attempt = {.await_turn = [turn = landing.turn.get_future().share()] { turn.get(); },
                                   .progress = [&bytes = landing.bytes](int64_t read) { bytes = read; }};
      landing.outcome =
          std::async(std::launch::async, [this, taken = Take(input), attempt, stops = Patience::OfThisThread()] {
            const Patience patience(stops);
            return LandOne(lander_, taken, false, attempt);
          });
    }
  }

  std::optional<LandOutcome> Finish(const LandInput& input, const std::function<void(int64_t)>& progress) {
    auto started = started_.extract(&input);
    if (!started) return std::nullopt;
    Landing& landing = started.mapped();
    landing.turn.set_value();
    while (landing.outcome.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready)
      progress(landing.bytes);
    return landing.outcome.get();
  }

 private:
  // If its turn never comes, the promise is broken first, which fails the landing, and then that is waited for.
  struct Landing {
    std::atomic<int64_t> bytes = 0;
    std::future<LandOutcome> outcome;
    std::promise<void> turn;
  };

  const BucketFile* ToFetch(const LandInput& input) const {
    if (!input.object) return nullptr;
    try {
      return IsKnownByStamp(lander_.services.catalog.database(), lander_.table.id, input.Open()) ? nullptr
                                                                                                 : input.object.get();
    } catch (const Error&) {
      return nullptr;  // Landing it will tell why.
    }
  }

  const Lander& lander_;
  std::span<const LandInput> inputs_;
  ObjectsAhead objects_;
  std::map<const LandInput*, Landing> started_;
};

std::string AsOptions(const Layout& layout) {
  return std::format("--encoding {} --split {}{}", layout.encoding,
                     kSplittingNames.at(std::to_underlying(layout.splitting)),
                     layout.multiline.empty() ? "" : std::format(" --multiline '{}'", layout.multiline));
}

void Remark(Reporter& reporter, const std::string& source, const LandedFile& landed) {
  if (landed.state == FileState::kRenamed) {
    reporter.Note(std::format("{} is the former {}, renamed or compressed: {}", source, landed.known->name,
                              Count(landed.lines, "new line")));
  } else if (landed.state == FileState::kRetracted) {
    reporter.Warn(
        std::format("{} was skipped, as it has the content of {} version {}, which was retracted; ingot retract --undo "
                    "brings that back",
                    source, landed.known->name, landed.source_version));
  } else if (landed.state == FileState::kRotated) {
    reporter.Note(std::format("{} has other content than before: it is version {}", source, landed.source_version));
  }
  for (const std::string& warning : landed.format_warnings.Warnings(landed.layout))
    reporter.Warn(std::format("{} {}", source, warning));
  if (landed.erased_lines > 0)
    reporter.Warn(std::format("{}: left out {} that had been erased", source, Count(landed.erased_lines, "line")));
  if (landed.wanted_layout) {
    reporter.Warn(std::format("{} began to be landed with {}, and keeps that; {} --replace lands it again", source,
                              AsOptions(landed.layout), AsOptions(*landed.wanted_layout)));
  }
}

}  // namespace

std::vector<std::future<std::vector<LandInput>>> SearchesOf(const std::vector<std::string>& paths,
                                                            const Selection& selection) {
  std::vector<std::future<std::vector<LandInput>>> searches;
  std::vector<size_t> of_buckets;
  for (const std::string& path : paths) {
    if (IsBucketUrl(path)) of_buckets.push_back(searches.size());
    searches.push_back(std::async(std::launch::deferred, [path, &selection] { return InputsAt(path, selection); }));
  }
  InParallel(of_buckets.size(), kRequestsAtOnceMax, [&](size_t number) { searches[of_buckets[number]].wait(); });
  return searches;
}

std::vector<LandInput> FindInputs(Selection selection, Reporter& reporter) {
  selection.filter.on_unreadable = [&](const std::string& message) { reporter.Failure(message); };
  std::vector<LandInput> inputs;
  std::vector<std::future<std::vector<LandInput>>> searches = SearchesOf(selection.paths, selection);
  for (size_t number = 0; const std::string& path : selection.paths) {
    try {
      std::vector<LandInput> found = searches[number++].get();
      if (found.empty()) reporter.Warn(std::format("{} holds no file to land", path));
      std::ranges::move(found, std::back_inserter(inputs));
    } catch (const Error& error) {
      reporter.Failure(error.what());
    }
  }
  DropRepeatedInputs(inputs);
  return inputs;
}

std::vector<LandOutcome> Lander::LandAll(const std::vector<LandInput>& inputs) const {
  int64_t bytes_total = 0;
  for (const LandInput& input : inputs) bytes_total += input.Size();

  std::vector<LandOutcome> outcomes;
  int64_t bytes_done = 0;
  std::deque<const LandInput*> waiting;
  for (const LandInput& input : inputs) waiting.push_back(&input);
  LandingsAhead ahead(*this, inputs);
  const bool looks_ahead = may_read_ahead && !options.dry_run && !options.replace_edited;
  for (size_t turn = 0; !waiting.empty(); ++turn) {
    const LandInput& input = *waiting.front();
    waiting.pop_front();
    const bool is_last_turn = turn >= inputs.size() || waiting.empty();
    const auto progress = [&](int64_t bytes) {
      reporter.Progress(input.path.native(), bytes_done + bytes, bytes_total);
    };
    const LandInput taken = ahead.Take(input);
    if (looks_ahead && turn < inputs.size()) ahead.Start(std::span(inputs).subspan(turn + 1));
    LandOutcome outcome;
    try {
      std::optional<LandOutcome> early = ahead.Finish(input, progress);
      outcome = early ? std::move(*early)
                      : LandOne(*this, taken, options.replace_edited && is_last_turn, {.progress = progress});
    } catch (const Error& error) {
      // A watch was stopped while it waited for a bucket. What it has landed is still told.
      if (error.kind() != ErrorKind::kCancelled) throw;
      break;
    }
    if (outcome.landed && outcome.landed->refused) {
      // It may be a new file with the old one's header line, and the old one may be yet to come under its new name.
      if (!is_last_turn) {
        waiting.push_back(&input);
        continue;
      }
      outcome = {outcome.source, std::nullopt, RefusalOf(*outcome.landed)};
    }
    bytes_done += input.Size();
    // Whatever has become of a file since it was listed, the next listing finds it.
    if (outcome.has_moved) continue;
    if (input.is_only_if_known && outcome.landed && outcome.landed->state == FileState::kUnchanged) continue;
    outcomes.push_back(outcome);
    if (!outcome.landed) reporter.Failure(std::format("{} was not landed: {}", outcome.source, outcome.error));
    if (!outcome.landed) continue;
    Remark(reporter, outcome.source, *outcome.landed);
    on_landed(*outcome.landed);
  }
  return outcomes;
}

}  // namespace ingot
