#include <algorithm>
#include <array>

#include "base/core/patience.h"
#include "base/core/text.h"
#include "engine/sql/names.h"
#include "front/verbs/command.h"
#include "front/verbs/operations.h"
#include "front/verbs/stop_signal.h"
#include "intake/landing/watch.h"
#include "refine/task/retract.h"
#include "refine/task/task_runner.h"
#include "storage/files/message_reader.h"
#include "storage/files/text_decoder.h"

namespace ingot {
namespace {

// In the order of FileState.
constexpr std::array<std::string_view, 10> kStateNames = {"new",     "unchanged", "grown",     "rotated", "edited",
                                                          "renamed", "copy",      "retracted", "copy",    "copy"};

TextResult Details(const std::vector<LandOutcome>& outcomes) {
  TextResult details = {.columns = {{"source"},
                                    {"state"},
                                    {"source_version", CellKind::kNumber},
                                    {"lines", CellKind::kNumber},
                                    {"bytes", CellKind::kNumber},
                                    {"error"}}};
  for (const auto& [source, landed, error, may_pass_later, has_moved] : outcomes) {
    if (landed) {
      details.rows.push_back({source, std::string(kStateNames.at(std::to_underlying(landed->state))),
                              std::to_string(landed->source_version), std::to_string(landed->lines),
                              std::to_string(landed->bytes), std::nullopt});
    } else {
      details.rows.push_back({ToValidUtf8(source), "failed", std::nullopt, "0", "0", ToValidUtf8(error)});
    }
  }
  return details;
}

std::string Summary(const std::string& table, const std::vector<LandOutcome>& outcomes) {
  int64_t files = 0;
  int64_t unchanged = 0;
  int64_t failed = 0;
  int64_t lines = 0;
  int64_t bytes = 0;
  for (const LandOutcome& outcome : outcomes) {
    if (!outcome.landed) {
      ++failed;
      continue;
    }
    const FileState state = outcome.landed->state;
    if (state == FileState::kRetracted) continue;
    ++(state == FileState::kUnchanged || state == FileState::kCopy || state == FileState::kCopying ? unchanged : files);
    lines += outcome.landed->lines;
    bytes += outcome.landed->bytes;
  }
  std::string summary = files == 0 ? std::format("{}: nothing landed", table)
                                   : std::format("{}: landed {} ({}) from {}", table, Count(lines, "line"),
                                                 ByteSize(bytes), Count(files, "file"));
  if (unchanged > 0) summary += std::format("; skipped {} already there", Count(unchanged, "file"));
  if (failed > 0) summary += std::format("; {} failed", Count(failed, "file"));
  return summary;
}

// One that is made for containers' logs goes by the time that their runtime noted.
Table EnsureBronzeTable(Lake& lake, const std::string& name, const LandOptions& options) {
  const bool is_of_container =
      Layout{.splitting = options.layout.splitting.value_or(Splitting::kLines)}.is_of_container();
  if (is_of_container && !options.dry_run && !lake.catalog().Pin().definitions->tables.contains(name)) {
    ResultSink unused;
    lake.Sql(std::format("CREATE BRONZE TABLE {} WITH (time = '$.time')", NameInSql(name)), {.locates_errors = false},
             unused);
  }
  return EnsureLandingTable(lake.catalog(), lake.reporter(), name, TableKind::kBronze, options.dry_run);
}

// A lander that looks after what lies below its table. `tasks` must outlive it.
Lander LanderFor(Lake& lake, const Table& table, const LandOptions& options, TaskTiming timing, TaskRunner& tasks) {
  const auto replace = [&lake, table](const Source& source,
                                      const std::function<std::optional<SourceMove>()>& land_hidden) {
    const std::vector<TableChange> changes =
        ReplaceSource(lake.services(), lake.engine(), lake.reporter(), table, source, land_hidden);
    if (!changes.empty())
      lake.reporter().Note(std::format("{} is replaced: its new lines stand where the old ones did", source.name));
    for (const auto& [name, measure, before, after] : changes) {
      if (before != after && name != table.name)
        lake.reporter().Note(
            std::format("{}: {} was {}, and is {}", name, measure, before.value_or("NULL"), after.value_or("NULL")));
    }
  };
  const auto on_landed = [=, &tasks](const LandedFile& landed) {
    if (timing == TaskTiming::kEach && landed.state != FileState::kUnchanged) tasks.RunDue({table.id});
  };
  return {lake.services(), lake.engine(), lake.reporter(), table, options, timing != TaskTiming::kEach,
          replace,         on_landed};
}

struct LandVerb final : Verb {
  std::string table_name;
  Selection selection = {.pipe_name = std::string(kUnnamedSource)};
  LandOptions land;
  TaskTiming timing = TaskTiming::kEnd;
  bool watch = false;
  int64_t idle_ms = 5000;
  std::optional<std::string> tid;

  void Declare(OptionList& options) override {
    options.Positional("TABLE", table_name, "Made if it is missing");
    options.Positional("PATH", selection.paths, "Files, folders, globs, or - for standard input");
    DeclareTasks(options, timing);
    options.Add("--include", selection.filter.include, "GLOB", "Only files that match; may be repeated");
    options.Add("--exclude", selection.filter.exclude, "GLOB", "No files that match; may be repeated");
    options.Add("--source-name", selection.pipe_name, "NAME", "The source that piped lines belong to (default -)");
    options.Add("--encoding", land.layout.encoding, "NAME", "Of files without a byte order mark (default utf-8)");
    options.Choice(
        "--split", land.layout.splitting, kSplittingNames,
        "What makes a row: a line, a JSON record, a line ended by CR, or a container's line as Kubernetes or "
        "Docker logs it (default: told from the file)");
    options.Add("--multiline", land.layout.multiline, "REGEX",
                "A line that matches begins a row, and any other continues it");
    options.Flag("--append", land.append_edited, "Land an edited file again, whole, beside the rows already there");
    options.Flag("--replace", land.replace_edited, "Put an edited file in the place of what was landed of it");
    options.Choice("--copies", land.copies, {"land", "skip"},
                   "For a file with exactly another's bytes, where nothing shows whether it is the same file");
    options.Flag("--watch", watch, "Keep landing what appears or grows, until interrupted");
    options.Duration("--idle", idle_ms, "For --watch: when an unfinished last line or message is landed (default 5s)");
    options.Flag("--dry-run", land.dry_run, "Say what would be landed");
    options.Add("--tid", tid, "TID", "The run that the landings follow");
  }

  void RunWatch(const Command& command, const std::string& name) const {
    const StopSignal stop;
    const Patience patience = Patience::Until({&stop.cancellation()});
    Lake lake = command.Open(IfMissing::kCreate);
    const Table table = EnsureBronzeTable(lake, name, land);
    TaskRunner tasks(lake.Tasks(), lake.reporter());
    tasks.KeepGoing(stop.cancellation());
    const auto end_round = [&](const std::vector<LandOutcome>& outcomes) {
      if (!outcomes.empty()) {
        command.Conclude(Summary(name, outcomes), Details(outcomes));
        command.terminal.Flush();
      }
      if (timing != TaskTiming::kNone) tasks.RunDue({table.id});
      tasks.ReportTotals();
    };
    Watch(LanderFor(lake, table, land, timing, tasks), selection, idle_ms, stop.cancellation(), end_round);
  }

  void Run(const Command& command) override {
    const std::string table = ParseName(table_name);
    // `land *.log` would otherwise make a table of the first file's name, and skip that file.
    if (std::filesystem::is_regular_file(table_name) &&
        !command.Open(IfMissing::kPretendEmpty).catalog().Pin().definitions->tables.contains(table)) {
      Fail(ErrorKind::kUsage, "{} is a file, and not a table; the table comes first: ingot land TABLE PATH…",
           table_name);
    }
    if (land.append_edited && land.replace_edited) Fail(ErrorKind::kUsage, "give either --append or --replace");
    if (selection.pipe_name.empty()) Fail(ErrorKind::kUsage, "--source-name is empty");
    if (watch && (land.dry_run || std::ranges::contains(selection.paths, "-")))
      Fail(ErrorKind::kUsage, "--watch is for files, and has no --dry-run");
    land.layout.encoding = land.layout.encoding.transform(EncodingNamed);
    if (land.layout.multiline) CheckMultiline(*land.layout.multiline);
    if (land.layout.multiline &&
        (land.layout.splitting == Splitting::kJson || land.layout.splitting == Splitting::kReturns))
      Fail(ErrorKind::kUsage, "--multiline goes with --split lines, cri or docker");
    selection.filter.avoid = command.options.lake.objects;
    if (watch) return RunWatch(command, table);

    const Patience patience = Patience::Until({});
    if (tid) land.previous = {*tid};
    const std::vector<LandInput> inputs = FindInputs(selection, command.terminal);
    // A mistyped path makes no lake and no table.
    if (inputs.empty() && command.terminal.failed()) return;
    Lake lake = command.Open(land.dry_run ? IfMissing::kPretendEmpty : IfMissing::kCreate);
    const std::vector<LandOutcome> outcomes = LandFiles(lake, table, selection, inputs, land, timing);
    if (land.dry_run) return Details(outcomes).WriteTo(*command.Results());
    command.Conclude(Summary(table, outcomes), Details(outcomes));
  }
};

}  // namespace

void AddLandVerb(VerbList& verbs) {
  verbs.Add<LandVerb>({.name = "land",
                       .help = "Land files in a bronze table, and run the tasks that this fires",
                       .instead_of_server = "POST /api/v1/lines/TABLE takes lines"});
}

std::vector<LandOutcome> LandFiles(Lake& lake, const std::string& table, const Selection& selection,
                                   std::vector<LandInput> inputs, const LandOptions& options, TaskTiming timing) {
  for (const std::string& tid : options.previous) lake.Runs().Get(tid);
  const Table target = EnsureBronzeTable(lake, table, options);
  FollowRotations(lake.database(), target.id, selection, inputs);
  if (options.dry_run) timing = TaskTiming::kNone;
  TaskRunner tasks(lake.Tasks(), lake.reporter());
  std::vector<LandOutcome> outcomes = LanderFor(lake, target, options, timing, tasks).LandAll(inputs);
  // Also when nothing is new: an earlier command may have died, or been told not to run them.
  const auto has_run_them = [&](const LandOutcome& outcome) {
    return timing == TaskTiming::kEach && outcome.landed && outcome.landed->state != FileState::kUnchanged;
  };
  if (timing != TaskTiming::kNone && std::ranges::none_of(outcomes, has_run_them)) tasks.RunDue({target.id});
  tasks.ReportTotals();
  return outcomes;
}

}  // namespace ingot
