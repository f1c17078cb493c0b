#include <algorithm>
#include <ranges>

#include "engine/sql/names.h"
#include "front/verbs/command.h"
#include "front/verbs/lineage_text.h"
#include "refine/lineage/cost.h"

namespace ingot {
namespace {

// Rounds the numbers, and says what they add up to.
void WriteCosts(const Command& command, TextResult costs) {
  double total = 0;
  for (TextResult::Cells& row : costs.rows) {
    for (const auto& [column, cell] : std::views::zip(costs.columns, row)) {
      if (!cell) cell = "(no table)";
      if (column.kind != CellKind::kNumber) continue;
      const double number = std::stod(*cell);
      if (column.name == "usd" || column.name == "final_usd") total += number;
      if (column.name.contains("usd")) cell = Dollars(number);
      if (column.name == "share" || column.name == "fraction") cell = std::format("{:.1f}%", number * 100);
      if (column.name.starts_with("bytes")) cell = ByteSize(static_cast<int64_t>(number));
      if (column.name == "cpu_seconds") cell = std::format("{:.3f}", number);
    }
  }
  costs.WriteTo(*command.Results());
  WriteLine(command, "");
  WriteLine(command, std::format("{} in all, by system.rates", Dollars(total)));
}

struct CostVerb final : Verb {
  std::string table;
  std::string by = "service";
  std::optional<int64_t> since_ms;
  std::optional<int64_t> until_ms;
  std::optional<int64_t> every_ms;

  void Declare(OptionList& options) override {
    options.Add("TABLE", table, "", "Show this table's share of everything upstream").Sent("table");
    options.Choice("--by", by, kCostKeyNames, "What to add up by (default service)").Sent("by");
    options.Time("--since", since_ms, "Only what happened from this time on").Sent("since_ms");
    options.Time("--until", until_ms, "Only what happened before this time").Sent("until_ms");
    options.Duration("--every", every_ms, "Give the dollars of each such interval, such as 1h").Sent("every_ms");
  }

  void Run(const Command& command) override {
    const auto* key = std::ranges::find(kCostKeyNames, by);
    if (key == kCostKeyNames.end()) Fail(ErrorKind::kUsage, "by is one of {}", Join(kCostKeyNames, ", "));
    if (every_ms == 0) Fail(ErrorKind::kUsage, "the interval must be longer than 0");
    if (every_ms && !table.empty()) Fail(ErrorKind::kUsage, "a table's upstream cost has no intervals; use --by table");
    const auto cost_key = static_cast<CostKey>(key - kCostKeyNames.begin());
    const int64_t since = since_ms.value_or(0);
    const int64_t until = until_ms.value_or(INT64_MAX);
    Lake lake = command.Open(IfMissing::kFail);
    RunLog runs = lake.Runs();
    TextResult costs;
    if (every_ms) {
      costs = CostOverTime(runs, cost_key, since, until, *every_ms);
    } else {
      costs =
          table.empty() ? CostBy(runs, cost_key, since, until) : CostUpstreamOf(runs, ParseName(table), since, until);
    }
    command.options.format == Format::kTable ? WriteCosts(command, std::move(costs))
                                             : costs.WriteTo(*command.Results());
  }
};

}  // namespace

void AddCostVerb(VerbList& verbs) {
  verbs.Add<CostVerb>(
      {.name = "cost", .help = "Show what runs cost, by system.rates", .scope = TokenScope::kRead, .has_route = true});
}

}  // namespace ingot
