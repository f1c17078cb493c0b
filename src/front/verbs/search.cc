#include "base/core/text.h"
#include "engine/formats/json_text.h"
#include "front/verbs/command.h"
#include "front/verbs/search_context.h"
#include "front/verbs/text_formats.h"

namespace ingot {
namespace {

constexpr int64_t kContextRowsMax = 10'000;

std::vector<std::optional<std::string_view>> ViewsOf(const TextResult::Cells& cells) {
  return {cells.begin(), cells.end()};
}

// As grep prints: what tells where a row is, each part with a colon after it for a hit, and else with a dash.
void PrintBlocks(const std::vector<SearchBlock>& blocks, bool names_tables, bool has_context, Console& terminal) {
  for (const SearchBlock& block : blocks) {
    if (has_context && &block != blocks.data()) terminal.Write("--\n");
    for (const SearchRow& row : block) {
      const SearchTarget& target = *row.target;
      const bool names_line = has_context && target.table.holds_lines();
      std::string start;
      const auto add = [&](std::string_view part) { start += Printable(part, false) + (row.is_hit ? ':' : '-'); };
      if (names_tables || !names_line) add(target.table.name);
      for (const std::string_view column : {"source", "line"}) {
        if (names_line) add(row[column].value_or(""));
      }
      const auto line = LineFormat([&](std::string_view text) { terminal.Write(start.append(text)); });
      line->Begin(target.columns);
      line->Row(ViewsOf(row.cells));
    }
  }
}

// Tables differ in their columns, so each row's own are in one.
void WriteBlocks(const std::vector<SearchBlock>& blocks, ResultSink& sink) {
  sink.Begin(std::vector<ResultColumn>{
      {"table_name"}, {"time"}, {"block", CellKind::kNumber}, {"hit", CellKind::kBoolean}, {"row", CellKind::kJson}});
  for (int64_t number = 0; const SearchBlock& block : blocks) {
    ++number;
    for (const SearchRow& row : block) {
      sink.Row(ViewsOf({row.target->table.name, row.time, std::to_string(number), row.is_hit ? "true" : "false",
                        JsonOfRow(row.target->columns, ViewsOf(row.cells))}));
    }
  }
  sink.End();
}

struct SearchVerb final : Verb {
  SearchRequest request;
  std::optional<int64_t> context;
  std::optional<int64_t> before;
  std::optional<int64_t> after;
  bool stats = false;

  void Declare(OptionList& options) override {
    options.Table(request.tables).help = "A table or a view, a quoted glob such as 'k8s.*', or several with commas";
    options.Positional("WORD", request.words, "Whole words, addresses, paths or quoted phrases, in any case")
        .Sent("words");
    options.Add("--where", request.filter.where, "EXPR", "Only rows for which this SQL is true").Sent("where");
    options.Time("--since", request.filter.since_ms, "Only rows from this time on: 10m for 10 minutes ago, or RFC 3339")
        .Sent("since_ms");
    options.Time("--until", request.filter.until_ms, "Only rows before this time").Sent("until_ms");
    options.Count("-C,--context", context, "Show so many lines before and after each hit")
        .Within(0, kContextRowsMax)
        .Sent("context");
    options.Count("-B,--before-context", before, "Show so many before").Within(0, kContextRowsMax).Sent("before");
    options.Count("-A,--after-context", after, "Show so many after").Within(0, kContextRowsMax).Sent("after");
    options.Flag("--stats", stats, "Say what was pruned and read").Sent("stats");
    options.Count("--limit", request.limit, "At most this many hits (default 100)").Sent("limit");
  }

  bool has_context() const { return context || before || after; }

  // Returns the number of hits.
  int64_t Show(const Command& command, Searcher& searcher) const {
    const bool is_text = command.options.format == Format::kTable;
    if (!request.has_list() && !has_context()) {
      const auto sink =
          is_text ? LineFormat([&](std::string_view bytes) { command.terminal.Write(bytes); }) : command.Results();
      const int64_t count = searcher.WriteHits(searcher.targets().front(), *sink);
      sink->End();
      return count;
    }
    std::vector<SearchRow> hits = searcher.Hits();
    std::vector<SearchBlock> blocks;
    if (has_context()) {
      blocks = WithContext(searcher, hits, before.value_or(context.value_or(0)), after.value_or(context.value_or(0)));
    } else {
      for (SearchRow& hit : hits) blocks.emplace_back().push_back(std::move(hit));
    }
    is_text ? PrintBlocks(blocks, request.has_list(), has_context(), command.terminal)
            : WriteBlocks(blocks, *command.Results());
    return std::ssize(hits);
  }

  void Run(const Command& command) override {
    Lake lake = command.Open(IfMissing::kFail);
    WithoutPosition([&] {
      Searcher searcher(lake, request);
      const int64_t hits = Show(command, searcher);
      Reporter& reporter = lake.reporter();
      ReportScans(lake.database(), reporter, searcher.stats(), stats);
      if (hits == 0) reporter.Note(std::format("no row of {} has those words", Lower(request.tables)));
      if (hits == request.limit) reporter.Note(std::format("these are the newest {}; --limit shows more", hits));
    });
  }
};

}  // namespace

void AddSearchVerb(VerbList& verbs) {
  verbs.Add<SearchVerb>({.name = "search",
                         .help = "Find the rows that hold all the words, newest first",
                         .scope = TokenScope::kRead,
                         .has_route = true,
                         .checks_tables = true});
}

}  // namespace ingot
