#include "base/core/time.h"
#include "engine/sql/names.h"
#include "front/verbs/command.h"
#include "refine/janitor/table_settings.h"
#include "storage/catalog/query_log.h"

namespace ingot {
namespace {

std::optional<std::string> ExactSeconds(std::optional<int64_t> ms) {
  return ms.transform([](int64_t value) { return std::format("{}", static_cast<double>(value) / 1000); });
}

struct TableListVerb final : Verb {
  void Run(const Command& command) override {
    command.Open(IfMissing::kFail).Sql("SHOW TABLES", {}, *command.Results());
  }
};

struct TableShowVerb final : Verb {
  std::string name;

  void Declare(OptionList& options) override { options.Table(name); }

  void Run(const Command& command) override {
    const std::string table = ParseName(name);
    command.Open(IfMissing::kFail).Sql("DESCRIBE " + NameInSql(table), {}, *command.Results());
  }
};

template <bool Sets>
struct RetentionVerb final : Verb {
  std::string name;
  std::optional<int64_t> duration_ms;
  std::optional<std::string> time_column;
  bool dry_run = false;

  void Declare(OptionList& options) override {
    options.Table(name);
    if (!Sets) return;
    options.Duration("DURATION", duration_ms, "Such as 12h or 30d").Required().Sent("duration_ms");
    options.Add("--by", time_column, "COLUMN", "The time column, if the table has several timestamps")
        .Sent("time_column");
    options.Flag("--dry-run", dry_run, "Only say how many rows would go").Sent("dry_run");
  }

  void Run(const Command& command) override {
    const std::string table = ParseName(name);
    Lake lake = command.Open(IfMissing::kFail);
    if (table == kQueryLog && !lake.rights().is_admin)
      Fail(ErrorKind::kDenied, "it takes the admin scope to change the retention of {}", table);
    const ExpiryPlan plan = SetTableRetention(lake.engine(), table, duration_ms, time_column, dry_run);
    std::string sentence = table + " keeps all its rows";
    if (duration_ms) {
      const bool only_grows = table == kQueryLog || lake.catalog().Pin().definitions->GetTable(table).only_grows();
      sentence = std::format("{} {} {} for {}: {} {} go at the next sweep", table, dry_run ? "would keep" : "keeps",
                             only_grows ? "rows" : "its current rows, and old versions",
                             FormatExactDuration(*duration_ms), Count(plan.rows, "row"), dry_run ? "would" : "will");
    }
    if (plan.held_rows > 0)
      sentence += std::format(", and {} more once task {} has read them", plan.held_rows, plan.holding_task);
    command.Conclude(sentence,
                     {{{"table"},
                       {"retention_seconds", CellKind::kNumber},
                       {"expiring_rows", CellKind::kNumber},
                       {"held_rows", CellKind::kNumber}},
                      {{table, ExactSeconds(duration_ms), std::to_string(plan.rows), std::to_string(plan.held_rows)}}});
  }
};

template <bool Sets>
struct MergeSpanVerb final : Verb {
  std::string name;
  std::optional<int64_t> duration_ms;

  void Declare(OptionList& options) override {
    options.Table(name);
    if (Sets) options.Duration("DURATION", duration_ms, "Such as 12h or 30d").Required().Sent("duration_ms");
  }

  void Run(const Command& command) override {
    const std::string table = ParseName(name);
    SetTableMergeSpan(command.Open(IfMissing::kFail).catalog(), table, duration_ms);
    command.Conclude(
        std::format("merged segments of {} span at most {}", table,
                    duration_ms ? FormatExactDuration(*duration_ms) : "a tenth of its retention, if it has one"),
        {{{"table"}, {"merge_span_seconds", CellKind::kNumber}}, {{table, ExactSeconds(duration_ms)}}});
  }
};

struct DeleteVerb final : Verb {
  std::string name;
  bool immediate = false;

  void Declare(OptionList& options) override {
    options.Table(name);
    options.Flag("--immediate", immediate, "Skip the 7 days, so that it cannot be resurrected").Sent("immediate");
  }

  void Run(const Command& command) override {
    const std::string table = ParseName(name);
    Lake lake = command.Open(IfMissing::kFail);
    const std::shared_ptr<const Definitions> before = lake.catalog().Pin().definitions;
    const bool is_view = before->FindTable(table) != nullptr && before->GetTable(table).is_derived();
    DeleteTable(lake.services(), lake.engine(), table, immediate);
    command.Conclude(is_view && !immediate ? "dropped materialized view " + table
                     : immediate
                         ? std::format("deleted {} for good; its objects go after the grace period", table)
                         : std::format("deleted {0}; for 7 days, ingot table resurrect {0} brings it back", table),
                     {{{"deleted"}}, {{table}}});
  }
};

struct ResurrectVerb final : Verb {
  std::string name;

  void Declare(OptionList& options) override { options.Table(name); }

  void Run(const Command& command) override {
    const std::string table = ParseName(name);
    ResurrectTable(command.Open(IfMissing::kFail).engine(), table);
    command.Conclude("resurrected " + table, {{{"resurrected"}}, {{table}}});
  }
};

}  // namespace

void AddTableVerbs(VerbList& verbs) {
  constexpr auto kRetentionHelp = "How long a table keeps rows, by its time column";
  constexpr auto kSpanHelp = "The longest time that a merged segment may cover";
  verbs.push_back({"table", "List, show, delete or resurrect tables, and set their retention"});
  verbs.Add<TableListVerb>(
      {.name = "table list", .help = "List the tables", .scope = TokenScope::kRead, .checks_tables = true});
  verbs.Add<TableShowVerb>(
      {.name = "table show", .help = "Show a table's columns", .scope = TokenScope::kRead, .checks_tables = true});
  verbs.push_back({"table retention", kRetentionHelp});
  verbs.Add<RetentionVerb<true>>({"table retention set", kRetentionHelp, TokenScope::kWrite});
  verbs.Add<RetentionVerb<false>>({"table retention clear", "Keep all rows", TokenScope::kWrite});
  verbs.push_back({"table merge-span", kSpanHelp});
  verbs.Add<MergeSpanVerb<true>>({"table merge-span set", kSpanHelp, TokenScope::kWrite});
  verbs.Add<MergeSpanVerb<false>>(
      {"table merge-span clear", "Go back to a tenth of the retention", TokenScope::kWrite});
  verbs.Add<DeleteVerb>({"table delete", "Hide a table now, and remove it after 7 days", TokenScope::kWrite});
  verbs.Add<ResurrectVerb>({"table resurrect", "Bring back a table deleted in the last 7 days", TokenScope::kWrite});
}

}  // namespace ingot
