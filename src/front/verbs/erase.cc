#include <ranges>

#include "base/core/patience.h"
#include "base/core/text.h"
#include "engine/sql/names.h"
#include "front/verbs/command.h"
#include "front/verbs/operations.h"
#include "front/verbs/row_filter.h"
#include "refine/task/task_runner.h"

namespace ingot {
namespace {

struct EraseVerb final : Verb {
  ErasureRequest request = {.wait_ms = 15'000};
  std::optional<std::string> where;

  void Declare(OptionList& options) override {
    options.Table(request.table);
    options.Add("--where", where, "EXPR", "The rows for which this SQL is true").Sent("where");
    options.Flag("--dry-run", request.dry_run, "List what would go, but change nothing").Sent("dry_run");
    options.Flag("--force", request.force, "Erase although some totals or adjustments cannot keep their amounts")
        .Sent("force");
    options
        .Duration("--wait", request.wait_ms,
                  "For older queries and for servers, before the janitor is left to finish (default 15s)")
        .Sent("wait_ms");
  }

  void Run(const Command& command) override {
    if (!where) Fail(ErrorKind::kUsage, "say which rows, as in --where \"email = 'ann@example.com'\"");
    request.table = ParseName(request.table);
    request.condition = WithoutPosition([&] { return ConditionIn(*where); });
    const Patience patience = Patience::Until({command.cancellation});
    Lake lake = command.Open(IfMissing::kFail);
    const ErasureReport report = EraseRowsOf(lake, request);

    TextResult result = {.columns = {{"place"}, {"removed", CellKind::kNumber}, {"changed", CellKind::kNumber}}};
    for (const auto& [place, removed, changed] : report.counts)
      result.rows.push_back({place, std::to_string(removed), std::to_string(changed)});
    if (report.records > 0)
      result.rows.push_back({"records of runs, rejects and queries", "0", std::to_string(report.records)});
    result.WriteTo(*command.Results());
    Console& terminal = command.terminal;
    if (!report.values.empty()) {
      constexpr size_t kShownValuesMax = 10;
      const auto quote = [](const std::string& value) { return std::format("'{}'", Abbreviate(value, 100)); };
      terminal.Note(std::format(
          "marks stand for {}{}",
          Join(report.values | std::views::take(kShownValuesMax) | std::views::transform(quote), ", "),
          report.values.size() > kShownValuesMax ? std::format(" and {} more", report.values.size() - kShownValuesMax)
                                                 : ""));
    }
    if (request.dry_run) {
      terminal.Note("this was a dry run, and nothing was changed");
    } else if (report.obstacle) {
      terminal.Warn(
          std::format("no query finds the rows any more, but erasure {} waits for {}. The janitor will finish it, "
                      "and system.erasures shows when",
                      report.id, *report.obstacle));
    } else {
      terminal.Note(std::format("erasure {} has finished", report.id));
    }
    terminal.Note(std::format(
        "out of its reach are the files that were landed, backups, exports and logs{}",
        lake.cluster() != nullptr ? ", old versions in the bucket, and PostgreSQL's own log and backups" : ""));
  }
};

}  // namespace

void AddEraseVerb(VerbList& verbs) {
  verbs.Add<EraseVerb>({.name = "erase",
                        .help = "Remove rows from storage for good, with their versions and copies",
                        .scope = TokenScope::kAdmin,
                        .is_endless = true});
}

ErasureReport EraseRowsOf(Lake& lake, const ErasureRequest& request) {
  lake.streams().PublishForReading();
  if (!request.dry_run) {
    // Totals first get the amounts that they are to keep. A task that fails may well do so on these very rows.
    Silence silence;
    const std::set<int64_t> table_ids = std::ranges::to<std::set>(std::views::keys(lake.catalog().Pin().tables));
    TaskRunner(lake.Tasks(), silence).RunDue(table_ids);
  }
  return Erase(lake.services(), lake.engine(), lake.reporter(), request);
}

}  // namespace ingot
