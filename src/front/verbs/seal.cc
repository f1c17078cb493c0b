#include <fcntl.h>

#include <ranges>

#include "base/core/file.h"
#include "base/core/patience.h"
#include "base/core/text.h"
#include "engine/sql/names.h"
#include "front/verbs/command.h"
#include "front/verbs/lake_status.h"
#include "front/verbs/operations.h"
#include "front/verbs/remote.h"
#include "front/verbs/row_filter.h"
#include "refine/books/seal_export.h"
#include "refine/books/sealing.h"
#include "refine/task/task_runner.h"

namespace ingot {
namespace {

// What keeps rows from the last of some tables, each of which it is made from.
std::vector<std::string> OpenItemsOf(Lake& lake, const std::set<int64_t>& table_ids) {
  const Snapshot snapshot = lake.catalog().Pin();
  const Definitions& definitions = *snapshot.definitions;
  const LakeStatus status = ReadStatus(lake);
  std::vector<std::string> items;
  for (const TaskStatus& of_task : status.tasks) {
    const Task& task = definitions.GetTask(of_task.name);
    if (!table_ids.contains(task.target_id)) continue;
    if (of_task.failures.count > 0)
      items.push_back(std::format("{} fails, in the run {}", task.Title(), of_task.failures.last_tid));
    if (of_task.rejects > 0)
      items.push_back(std::format("{} has {}", task.Title(), Count(of_task.rejects, "open reject")));
    for (const Trigger* trigger : definitions.TriggersOf(task)) {
      if (trigger->IsScheduled() && trigger->table_id != 0 &&
          snapshot.WindowOf(*trigger).version < snapshot.StateOf(trigger->table_id).version) {
        items.push_back(
            std::format("{} has rows to read at its next tick, or at EXECUTE {}", task.Title(), NameInSql(task.name)));
      }
    }
  }
  for (const TableStatus& table : status.tables) {
    if (table.non_json_lines > 0 && table_ids.contains(definitions.GetTable(table.name).id)) {
      items.push_back(std::format("{} has {} that its tasks have passed over, as not {}", table.name,
                                  Count(*table.non_json_lines, "line"), table.json_test));
    }
  }
  return items;
}

std::vector<std::string> Settle(Lake& lake, const Table& table, const std::set<int64_t>& table_ids, bool force) {
  std::optional<std::string> backlog;
  try {
    Silence silence;  // The items tell of failures.
    TaskRunner(lake.Tasks(), silence).Settle([&] { return std::vector{table.id}; }, {}, 0, /*has_streams=*/true);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalid) throw;
    backlog = error.what();
    backlog->erase(0, backlog->find(": ") + 2);
  }
  std::vector<std::string> items = OpenItemsOf(lake, table_ids);
  if (backlog) items.push_back(std::move(*backlog));
  if (items.empty() || force) return items;
  Fail(ErrorKind::kInvalid,
       "nothing was sealed, as {} may lack rows:\n  {}\n  --force seals it all the same, and puts this on record",
       table.name, Join(items, "\n  "));
}

struct SealVerb : Verb {
  std::string name;

  void Declare(OptionList& options) override { options.Positional("NAME", name, "The seal's name").Sent("seal"); }
};

struct SealCreateVerb final : SealVerb {
  std::string table;
  std::optional<std::string> where;
  bool force = false;

  void Declare(OptionList& options) override {
    SealVerb::Declare(options);
    options.Table(table);
    options.Add("--where", where, "EXPR", "Only the rows for which this SQL is true").Sent("where");
    options.Flag("--force", force, "Seal although tasks fail or have set rows aside, and record that").Sent("force");
  }

  void Run(const Command& command) override {
    if (where) WithoutPosition([&] { ConditionIn(*where); });
    if (TimeNamed(name) || (!name.empty() && std::ranges::all_of(name, IsDigit)))
      Fail(ErrorKind::kUsage,
           "--as-of and diff would take '{0}' for a time or a version; name the seal invoices-{0} or the like", name);
    const Patience patience = Patience::Until({command.cancellation});
    Lake lake = command.Open(IfMissing::kFail);
    const Seal seal = SealTable(lake, name, ParseName(table), where.value_or(""), force);
    for (const std::string& item : seal.open_items) command.terminal.Warn("sealed although " + item);
    command.Conclude(std::format("sealed {} of {} as {}, with the SHA-256 digest {}", Count(seal.rows, "row"),
                                 seal.table().name, seal.name, seal.digest),
                     {{{"seal"}, {"table"}, {"rows", CellKind::kNumber}, {"digest"}},
                      {{seal.name, seal.table().name, std::to_string(seal.rows), seal.digest}}});
  }
};

struct SealListVerb final : Verb {
  void Run(const Command& command) override {
    command.Open(IfMissing::kFail)
        .Sql(
            "SELECT seal, table_name, condition, rows, created, caller, len(open_items) AS open_items, has_erasures, "
            "digest FROM "
            "system.seals",
            {}, *command.Results());
  }
};

struct SealVerifyVerb final : SealVerb {
  void Run(const Command& command) override {
    Lake lake = command.Open(IfMissing::kFail);
    const Snapshot keeps_objects = lake.catalog().Pin();
    const Seal seal = GetSeal(lake.database(), name);
    const auto [segments, bytes, faults] = VerifySeal(lake.engine(), seal);
    if (!faults.empty()) Fail(ErrorKind::kCorrupt, "the seal {} is broken: {}", seal.name, Join(faults, "\n  "));
    if (seal.present_digest != seal.digest)
      command.terminal.Note(std::format("an erasure has {}; it was sealed with {}",
                                        seal.table().holds_lines()
                                            ? std::format("removed some of its {}", Count(seal.rows, "line"))
                                            : "taken values out of its rows, and left their amounts",
                                        seal.digest));
    command.Conclude(
        std::format("{} is intact: {} and {} ({}) of evidence, with the SHA-256 digest {}", seal.name,
                    Count(seal.rows, "row"), Count(segments, "segment"), ByteSize(bytes), seal.present_digest),
        {{{"seal"},
          {"rows", CellKind::kNumber},
          {"segments", CellKind::kNumber},
          {"bytes", CellKind::kNumber},
          {"digest"},
          {"sealed_digest"}},
         {{seal.name, std::to_string(seal.rows), std::to_string(segments), std::to_string(bytes), seal.present_digest,
           seal.digest}}});
  }
};

struct SealDropVerb final : SealVerb {
  void Run(const Command& command) override {
    const Lake lake = command.Open(IfMissing::kFail);
    const Seal seal = GetSeal(lake.database(), name);
    RemoveSeal(lake.services(), seal);
    command.Conclude("dropped the seal " + seal.name, {{{"dropped"}}, {{seal.name}}});
  }
};

// Gathers an export, from here or from a server. Each file comes as its path and its size, on a line, and its bytes.
class ExportedFiles final : public Console {
 public:
  explicit ExportedFiles(Console& terminal) : terminal_(terminal) {}

  void Write(std::string_view bytes) override { received_ += bytes; }
  void Flush() override {}
  void Note(std::string_view message) override { terminal_.Note(message); }
  void Warn(std::string_view message) override { terminal_.Warn(message); }
  void Failure(std::string_view message) override { terminal_.Failure(message); }

  TextResult SaveBelow(const std::filesystem::path& folder) const {
    TextResult saved = {.columns = {{"file"}, {"bytes", CellKind::kNumber}}};
    for (std::string_view rest = received_; !rest.empty();) {
      const std::string head(rest.substr(0, rest.find('\n')));
      const std::string size = head.substr(head.rfind(' ') + 1);
      // Made absolute first, so that no `..` in a name can lead out of the folder.
      const std::filesystem::path path =
          folder / std::filesystem::path("/" + head.substr(0, head.rfind(' '))).lexically_normal().relative_path();
      const std::string_view bytes = rest.substr(head.size() + 1, std::stoull(size));
      CreateDirectoriesDurably(path.parent_path());
      File::Open(path, O_WRONLY | O_CREAT | O_EXCL).Write(bytes);
      saved.rows.push_back({ToValidUtf8(path.native()), size});
      rest.remove_prefix(head.size() + 1 + bytes.size());
    }
    return saved;
  }

 private:
  Console& terminal_;
  std::string received_;
};

struct SealExportVerb final : SealVerb {
  std::optional<std::string> where;
  std::optional<std::string> to;

  void Declare(OptionList& options) override {
    SealVerb::Declare(options);
    options.Add("--where", where, "EXPR", "One customer's rows: those for which this SQL is true").Sent("where");
    options.Add("--to", to, "DIR", "A folder that is missing or empty");
  }

  void Export(const Command& command, Console& console) const {
    const std::string condition = WithoutPosition([&] { return ConditionIn(*where); });
    const Lake lake = command.Open(IfMissing::kFail);
    RunLog runs = lake.Runs();
    for (const auto& [path, bytes] : ExportSeal(runs, name, condition, console)) {
      console.Write(std::format("{} {}\n", path, bytes.size()));
      console.Write(bytes);
    }
  }

  void Run(const Command& command) override {
    if (!where) Fail(ErrorKind::kUsage, "say whose rows, as in --where \"account = 'acme'\"");
    if (command.open_served) return Export(command, command.terminal);
    if (!to) Fail(ErrorKind::kUsage, "say where the files are to go, with --to DIR");
    // Or another customer's files could be sent along.
    if (std::filesystem::exists(*to) && (!std::filesystem::is_directory(*to) || !std::filesystem::is_empty(*to)))
      Fail(ErrorKind::kAlreadyExists, "{} is not an empty folder", *to);
    ExportedFiles files(command.terminal);
    command.options.server ? RunThroughServer(command.invocation, files) : Export(command, files);
    const TextResult saved = files.SaveBelow(*to);
    command.Conclude(std::format("wrote {} to {}", Count(std::ssize(saved.rows), "file"), *to), saved);
  }
};

}  // namespace

void AddSealVerbs(VerbList& verbs) {
  verbs.push_back({"seal", "Fix rows and their evidence under a name, such as a month's invoices"});
  verbs.Add<SealCreateVerb>({.name = "seal create",
                             .help = "Wait for all that was acknowledged to reach a table, and fix its rows",
                             .scope = TokenScope::kWrite,
                             .is_endless = true});
  verbs.Add<SealListVerb>({.name = "seal list", .help = "List the seals", .scope = TokenScope::kRead});
  verbs.Add<SealVerifyVerb>({.name = "seal verify",
                             .help = "Check a seal's digest and its evidence",
                             .scope = TokenScope::kRead,
                             .has_route = true});
  verbs.Add<SealExportVerb>({.name = "seal export",
                             .help = "Write one customer's sealed rows, raw lines and SQL as plain files",
                             .scope = TokenScope::kRead,
                             .is_endless = true,
                             .sends_itself = true});
  verbs.Add<SealDropVerb>(
      {.name = "seal drop", .help = "Give a seal and its evidence up", .scope = TokenScope::kAdmin});
}

Seal SealTable(Lake& lake, const std::string& name, const std::string& table, const std::string& condition,
               bool force) {
  const auto settle = [&](const Table& sealed, const std::set<int64_t>& table_ids) {
    return Settle(lake, sealed, table_ids, force);
  };
  return MakeSeal(lake.services(), lake.engine(), {name, table, condition, settle});
}

}  // namespace ingot
