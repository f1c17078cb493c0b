#include <algorithm>
#include <ranges>

#include "engine/formats/json_text.h"
#include "engine/sql/names.h"
#include "front/verbs/command.h"
#include "front/verbs/lineage_text.h"
#include "front/verbs/row_filter.h"
#include "refine/lineage/why.h"
#include "storage/catalog/erasures.h"

namespace ingot {
namespace {

constexpr size_t kShownMax = 10;

std::string WindowText(RunLog& runs, const TableInput& input) {
  return std::format("{} after version {} up to {}", runs.TableName(input.table_id), input.versions.after,
                     input.versions.up_to);
}

class TreeWriter {
 public:
  TreeWriter(const Command& command, RunLog& runs, const Explanation& explanation, bool shows_all)
      : command_(command), runs_(runs), explanation_(explanation), shown_max_(shows_all ? SIZE_MAX : kShownMax) {}

  void Write() {
    WriteLine(command_, RowLine(explanation_.row, 0));
    for (const std::string& gap : explanation_.view_gaps) WriteLine(command_, "not exact: " + gap);
    WriteRuns(explanation_.last_tids, "");
    const std::vector<const SourceRow*>& sources = explanation_.sources;
    WriteLine(command_, std::format("{} {}{}", explanation_.IsExact() ? "from exactly" : "from at least",
                                    Count(std::ssize(sources), "line"), sources.empty() ? "" : ":"));
    // Of each table, so that a price list's line is not lost among the events.
    std::map<std::string, size_t> counts;
    size_t left_out = 0;
    for (const SourceRow* source : sources) {
      if (++counts[source->table] > shown_max_) {
        ++left_out;
        continue;
      }
      const std::string entry = source->entry                                                 ? *source->entry
                                : TidsOfErasures(runs_.engine().catalog().database()).empty() ? "(expired)"
                                                                                              : "(expired or erased)";
      WriteLine(command_, std::format("  {} {}:{}  {}", source->table, source->source, source->line,
                                      shown_max_ == SIZE_MAX ? entry : Abbreviate(entry, 160)));
    }
    if (left_out > 0) WriteLine(command_, std::format("  and {} more; --all shows them", left_out));
  }

 private:
  // The runs that built up a row one after another stand side by side, newest first, rather than ever deeper.
  void WriteRuns(std::set<std::string> tids, const std::string& indent) {
    for (size_t count = 0; !tids.empty(); ++count) {
      const ChainLink& link = explanation_.chain.at(tids.extract(std::prev(tids.end())).value());
      std::set<std::string> inputs;
      const bool is_new = written_.insert(link.run->tid()).second;
      for (const std::string& tid : is_new ? link.from : std::set<std::string>()) {
        (IsOfSameTable(*explanation_.chain.at(tid).run, *link.run) && !written_.contains(tid) ? tids : inputs)
            .insert(tid);
      }
      if (count == shown_max_) return WriteLine(command_, indent + "└─ and earlier runs; --all shows them");
      const std::string below = indent + (tids.empty() ? "   " : "│  ");
      WriteLine(command_, std::format("{}{} {}{}", indent, tids.empty() ? "└─" : "├─", RunLine(*link.run),
                                      is_new || link.from.empty() ? "" : "  (as above)"));
      if (!is_new) continue;
      for (const std::string& gap : link.gaps) WriteLine(command_, std::format("{}not exact: {}", below, gap));
      for (const TableInput& input : link.gaps.empty() ? std::set<TableInput>() : link.run->inputs().tables)
        WriteLine(command_, below + "it read " + WindowText(runs_, input));
      WriteRuns(std::move(inputs), below);
    }
  }

  static bool IsOfSameTable(const RunRecord& one, const RunRecord& other) {
    return !one.outputs().empty() &&
           std::ranges::equal(std::views::keys(one.outputs()), std::views::keys(other.outputs()));
  }

  const Command& command_;
  RunLog& runs_;
  const Explanation& explanation_;
  size_t shown_max_;
  std::set<std::string> written_;
};

TextResult::Cells ExplanationAsJson(RunLog& runs, const Explanation& explanation) {
  std::vector<std::string> gaps;
  const auto add_gap = [&](const RunRecord* run, const std::string& reason) {
    const std::string inputs =
        JsonOfEach(run != nullptr ? run->inputs().tables : std::set<TableInput>(), [&](const TableInput& input) {
          return JsonObject()
              .Text("table", runs.TableName(input.table_id))
              .Integer("after", input.versions.after)
              .Integer("up_to", input.versions.up_to)
              .json();
        });
    gaps.push_back(JsonObject()
                       .Raw("tid", run != nullptr ? JsonOfText(run->tid()) : "null")
                       .Text("reason", reason)
                       .Raw("inputs", inputs)
                       .json());
  };
  for (const std::string& reason : explanation.view_gaps) add_gap(nullptr, reason);
  const std::string chain =
      JsonOfEach(std::views::values(explanation.chain) | std::views::reverse, [&](const ChainLink& link) {
        for (const std::string& reason : link.gaps) add_gap(link.run, reason);
        return JsonObject(JsonOfRow(link.run->Shown())).Raw("from", JsonOfTexts(link.from)).json();
      });
  const std::string sources = JsonOfEach(explanation.sources, [](const SourceRow* source) {
    return JsonObject()
        .Text("table", source->table)
        .Text("source", source->source)
        .Integer("line", source->line)
        .Text("entry", source->entry)
        .Text("tid", source->tid)
        .Integer("origin_row", source->origin_row)
        .json();
  });
  return {JsonOfRow(explanation.row), explanation.IsExact() ? "true" : "false", chain, sources,
          JsonOfEach(gaps, std::identity())};
}

struct WhyVerb final : Verb {
  std::string table;
  std::optional<std::string> where;
  std::optional<std::string> as_of;
  bool all = false;
  std::optional<int64_t> limit;

  void Declare(OptionList& options) override {
    options.Table(table);
    options.Add("--where", where, "EXPR", "The rows for which this SQL is true").Sent("where");
    options.Add("--as-of", as_of, "V", "As they stood in a seal, at a version or at a time").Sent("as_of");
    options.Flag("--all", all, "Show every run and line, not the first few").Sent("all");
    options.Count("--limit", limit, "Explain at most this many rows (default 10 as text, else 1000)").Sent("limit");
  }

  void Run(const Command& command) override {
    if (!where) Fail(ErrorKind::kUsage, "say which rows, as in --where \"account = 'acme'\"");
    const bool is_text = command.options.format == Format::kTable;
    WhyRequest request = {.table = ParseName(table),
                          .condition = WithoutPosition([&] { return ConditionIn(*where); }),
                          .limit = limit.value_or(is_text ? kShownMax : 1000)};
    Lake lake = command.Open(IfMissing::kFail);
    RunLog runs = lake.Runs();
    if (as_of) {
      const PointInPast point = PointNamed(lake.database(), *as_of);
      request.as_of = point.version;
      request.seal = point.seal;
    }

    constexpr CellKind kJson = CellKind::kJson;
    TextResult result = {
        .columns = {
            {"row", kJson}, {"exact", CellKind::kBoolean}, {"runs", kJson}, {"sources", kJson}, {"gaps", kJson}}};
    if (command.options.format == Format::kCsv)
      result.columns = {{"row"}, {"exact"}, {"table"}, {"source"}, {"line", CellKind::kNumber}, {"entry"}};
    bool is_first = true;
    Why(runs, request, command.terminal, [&](const Explanation& explanation) {
      if (is_text && !std::exchange(is_first, false)) WriteLine(command, "");
      if (is_text) return TreeWriter(command, runs, explanation, all).Write();
      if (command.options.format != Format::kCsv) return result.rows.push_back(ExplanationAsJson(runs, explanation));
      const std::string row = JsonOfRow(explanation.row);
      for (const SourceRow* source : explanation.sources) {
        result.rows.push_back({row, explanation.IsExact() ? "true" : "false", source->table, source->source,
                               std::to_string(source->line), source->entry});
      }
    });
    if (!is_text) result.WriteTo(*command.Results());
  }
};

}  // namespace

void AddWhyVerb(VerbList& verbs) {
  verbs.Add<WhyVerb>({.name = "why",
                      .help = "Show the runs and the raw lines behind rows",
                      .scope = TokenScope::kRead,
                      .has_route = true});
}

}  // namespace ingot
