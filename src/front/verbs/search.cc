#include "base/core/text.h"
#include "engine/query/query.h"
#include "engine/scan/scan_stats.h"
#include "engine/sql/names.h"
#include "front/verbs/command.h"
#include "front/verbs/row_filter.h"
#include "front/verbs/text_formats.h"
#include "storage/segment/words.h"

namespace ingot {
namespace {

struct SearchOptions {
  std::vector<std::string> words;
  RowFilter filter;
  int64_t limit = 100;
  bool stats = false;
};

// A telemetry table has its ids as text, and its integers are measurements.
bool IsSearched(const Table& table, const Column& column) {
  const bool may_be_id = column.type == "UUID" || column.type.ends_with("INT") || column.type.ends_with("INTEGER");
  return table.IsIndexed(column) || (may_be_id && !table.IsLanding());
}

// Blanks part terms, except within double quotes that enclose a whole term.
std::vector<std::string> TermsOf(const std::vector<std::string>& arguments) {
  constexpr std::string_view kSpaces = " \t\r\n";
  std::vector<std::string> terms;
  for (const std::string& argument : arguments) {
    if (!IsValidUtf8(argument) || StripBlanks(argument).empty())
      Fail(ErrorKind::kUsage, "'{}' is no text to search for", Printable(argument, false));
    for (std::string_view rest = StripBlanks(argument); !rest.empty(); rest = StripBlanks(rest)) {
      const size_t quote = rest.starts_with('"') ? rest.find('"', 1) : std::string_view::npos;
      const bool is_phrase = quote != std::string_view::npos && !StripBlanks(rest.substr(1, quote - 1)).empty() &&
                             (quote + 1 == rest.size() || kSpaces.contains(rest[quote + 1]));
      const size_t end = is_phrase ? quote + 1 : std::min(rest.find_first_of(kSpaces), rest.size());
      terms.emplace_back(is_phrase ? rest.substr(1, quote - 1) : rest.substr(0, end));
      rest.remove_prefix(end);
    }
  }
  return terms;
}

std::vector<std::string> TermConditions(const Table& table, const std::vector<std::string>& arguments) {
  std::vector<std::string> conditions;
  for (const std::string& term : TermsOf(arguments)) {
    std::vector<std::string> places;
    for (const Column& column : table.columns) {
      if (!column.IsHidden() && IsSearched(table, column))
        places.push_back(std::format("has_term({}, {})", QuoteName(column.name), QuoteString(term)));
    }
    if (places.empty()) Fail(ErrorKind::kInvalid, "{} has no text, UUID or integer column to search", table.name);
    conditions.push_back(std::format("({})", Join(places, " OR ")));
  }
  return conditions;
}

// The rows that hold all the terms in their text and ids, newest first.
void Search(Lake& lake, const std::string& table_name, const SearchOptions& options, ResultSink& sink) {
  lake.rights().RequireTable(table_name);
  Engine engine = lake.EngineForCaller();
  const auto [snapshot, tail] = RetryConflicts([&] {
    const Snapshot pinned = lake.catalog().Pin();
    return std::pair(pinned, lake.streams().TailAbove(pinned, pinned.definitions->GetTable(table_name)));
  });
  const Table& table = snapshot.definitions->GetTable(table_name);
  WithoutPosition([&] {
    std::vector<std::string> conditions = TermConditions(table, options.words);
    std::ranges::move(options.filter.Conditions(table, tail), std::back_inserter(conditions));
    const std::string time = TimeOfRows(table);
    Continuation result(sink);
    const auto find = [&](std::string_view more, const TailReader& read_tail) {
      const std::string sql =
          std::format("FROM {} WHERE {}{} ORDER BY {} DESC, tid DESC, origin_row DESC LIMIT {}", NameInSql(table.name),
                      Join(conditions, " AND "), more, time, options.limit - result.rows());
      return RunQuery(engine, snapshot, {sql}, result, {}, read_tail);
    };
    const TailReader read_tail = [&](const Table& read) { return tail.RowsOf(read.id); };
    // Unpublished lines without a time of their own are the newest.
    const bool has_untimed_tail = table.time_column == "ingest_ms" && !tail.RowsOf(table.id).empty();
    if (has_untimed_tail) find(std::format(" AND ingest_ms IS NULL AND {} IS NULL", time), read_tail);
    const bool has_timed_tail = table.time_column != "ingest_ms" || !table.time_path.empty();
    const ScanStats stats = find(has_untimed_tail && has_timed_tail ? std::format(" AND {} IS NOT NULL", time) : "",
                                 has_timed_tail ? read_tail : nullptr);
    sink.End();
    ReportScans(lake.database(), lake.reporter(), stats, options.stats);
    if (result.rows() == 0) lake.reporter().Note(std::format("no row of {} has those words", table.name));
    if (result.rows() == options.limit)
      lake.reporter().Note(std::format("these are the newest {}; --limit shows more", options.limit));
  });
}

struct SearchVerb final : Verb {
  std::string table;
  SearchOptions search;

  void Declare(OptionList& options) override {
    options.Table(table);
    options.Positional("WORD", search.words, "Whole words, addresses, paths or quoted phrases, in any case")
        .Sent("words");
    options.Add("--where", search.filter.where, "EXPR", "Only rows for which this SQL is true").Sent("where");
    options.Time("--since", search.filter.since_ms, "Only rows from this time on: 10m for 10 minutes ago, or RFC 3339")
        .Sent("since_ms");
    options.Time("--until", search.filter.until_ms, "Only rows before this time").Sent("until_ms");
    options.Flag("--stats", search.stats, "Say what was pruned and read").Sent("stats");
    options.Count("--limit", search.limit, "At most this many rows (default 100)").Sent("limit");
  }

  void Run(const Command& command) override {
    const Output output = [&](std::string_view bytes) { command.terminal.Write(bytes); };
    const auto sink = command.options.format == Format::kTable ? LineFormat(output) : command.Results();
    Lake lake = command.Open(IfMissing::kFail);
    Search(lake, ParseName(table), search, *sink);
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
