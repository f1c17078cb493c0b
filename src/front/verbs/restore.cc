#include "intake/landing/restore.h"
#include "base/core/text.h"
#include "engine/sql/names.h"
#include "front/verbs/command.h"
#include "front/verbs/operations.h"
#include "refine/janitor/repair.h"

namespace ingot {
namespace {

void RequireAllLines(Lake& lake, const Table& table, const Source& source) {
  if (HasLostLines(lake.engine(), table, source))
    Fail(ErrorKind::kNotFound, "{} cannot be restored, as ingot repair has given up lines of it", source.name);
  if (const int64_t erased = CountErasedLines(lake.database(), source))
    lake.reporter().Warn(
        std::format("{} is restored without the {} that an erasure has taken", source.name, Count(erased, "line")));
}

struct RestoreVerb final : Verb {
  NamedSource file;
  bool all = false;
  std::optional<std::string> to;

  void Declare(OptionList& options) override {
    options.Positional("TABLE", file.table, "A bronze table");
    options.Add("SOURCE", file.source, "", "The path that the file was landed from");
    options.Add("--source-version", file.source_version, "N", "An earlier version of a rotated file");
    options.Flag("--all", all, "Every source, with --to");
    options.Add("--to", to, "DIR", "Write below this folder, not to standard output");
  }

  std::vector<Source> SourcesIn(const Lake& lake, const Table& table) const {
    if (file.source) return {GetSourceNamed(lake.database(), table, *file.source, file.source_version)};
    std::vector<Source> sources = AllSources(lake.database(), table.id);
    const std::shared_ptr<const Retractions> retractions = lake.catalog().Pin().StateOf(table.id).retractions;
    std::erase_if(sources, [&](const Source& source) { return IsRetracted(source, *retractions); });
    return sources;
  }

  void Run(const Command& command) override {
    if (all == file.source.has_value()) Fail(ErrorKind::kUsage, "give either a SOURCE or --all");
    if (all && (!to || file.source_version))
      Fail(ErrorKind::kUsage, "--all needs --to DIR, and restores every version");
    file.table = ParseName(file.table);
    Lake lake = command.Open(IfMissing::kFail);
    if (!to) return RestoreFile(lake, file, [&](std::string_view bytes) { command.terminal.Write(bytes); });

    const Table table = BronzeTableNamed(lake, file.table);
    const std::vector<Source> sources = SourcesIn(lake, table);
    int64_t bytes_total = 0;
    for (const Source& source : sources) bytes_total += source.bytes;
    TextResult details = {
        .columns = {{"source"}, {"source_version", CellKind::kNumber}, {"bytes", CellKind::kNumber}, {"path"}}};
    int64_t bytes = 0;
    for (int64_t bytes_done = 0; const Source& source : sources) {
      command.terminal.Progress(source.name, std::exchange(bytes_done, bytes_done + source.bytes), bytes_total);
      try {
        RequireAllLines(lake, table, source);
        const std::filesystem::path path = RestoreInto(lake.engine(), table, source, *to);
        details.rows.push_back({source.name, std::to_string(source.source_version), std::to_string(source.bytes),
                                ToValidUtf8(path.native())});
        bytes += source.bytes;
      } catch (const Error& error) {
        command.terminal.Failure(std::format("{} was not restored: {}", source.name, error.what()));
      }
    }
    command.Conclude(
        std::format("restored {} ({}) below {}", Count(std::ssize(details.rows), "file"), ByteSize(bytes), *to),
        details);
  }
};

}  // namespace

void AddRestoreVerb(VerbList& verbs) {
  verbs.Add<RestoreVerb>({.name = "restore", .help = "Write out a landed file, byte for byte"});
}

Table BronzeTableNamed(const Lake& lake, const std::string& name) {
  Table table = lake.catalog().Pin().definitions->GetTable(name);
  if (!table.holds_lines()) Fail(ErrorKind::kInvalid, "{} is not a bronze table, so it holds no files", name);
  return table;
}

void RestoreFile(Lake& lake, const NamedSource& file, const std::function<void(std::string_view)>& write) {
  const Table table = BronzeTableNamed(lake, file.table);
  const Source source = GetSourceNamed(lake.database(), table, file.source.value(), file.source_version);
  RequireAllLines(lake, table, source);
  RestoreSource(lake.engine(), table, source, write);
}

}  // namespace ingot
