#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"
#include "front/verbs/command.h"
#include "front/verbs/lineage_text.h"

namespace ingot {
namespace {

struct DiffVerb final : Verb {
  std::string table;
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::optional<std::string> key;

  void Declare(OptionList& options) override {
    options.Table(table);
    options.Add("--from", from, "SEAL|VERSION", "A seal's name, a version or a time").Sent("from");
    options.Add("--to", to, "SEAL|VERSION", "Likewise (default: now)").Sent("to");
    options.Add("--key", key, "COLUMNS", "The columns that say which row it is, with commas between").Sent("key");
  }

  void Run(const Command& command) override {
    if (!from) Fail(ErrorKind::kUsage, "say since when, as in --from invoices-2026-03");
    Lake lake = command.Open(IfMissing::kFail);
    std::string arguments = QuoteString(ParseName(table));
    for (const std::optional<std::string>& moment : {from, to}) {
      if (!moment) continue;
      const PointInPast point = PointNamed(lake.database(), *moment);
      arguments += ", " + (point.seal ? QuoteString(*point.seal) : std::to_string(point.version.value()));
    }
    if (key) arguments += ", key := " + QuoteString(*key);
    WithoutPosition([&] {
      lake.Sql(std::format("FROM DIFF({}) ORDER BY COLUMNS(* EXCLUDE (change))", arguments), {.locates_errors = false},
               *command.Results());
    });
  }
};

}  // namespace

void AddDiffVerb(VerbList& verbs) {
  verbs.Add<DiffVerb>({.name = "diff",
                       .help = "Show the rows added, removed and changed since a seal or a version",
                       .scope = TokenScope::kRead,
                       .checks_tables = true});
}

}  // namespace ingot
