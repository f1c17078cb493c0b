#include "front/verbs/search_target.h"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>

#include "base/core/text.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"

namespace ingot {
namespace {

// Of the rows that are held to be merged or put in order.
constexpr int64_t kFoundBytesMax = 512 << 20;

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

std::vector<Column> SearchedColumns(const Table& table) {
  return table.columns |
         std::views::filter([&](const Column& column) { return !column.IsHidden() && IsSearched(table, column); }) |
         std::ranges::to<std::vector>();
}

std::vector<std::string> TermConditions(const Table& table, const std::vector<std::string>& terms) {
  std::vector<std::string> conditions;
  for (const std::string& term : terms) {
    std::vector<std::string> places;
    for (const Column& column : SearchedColumns(table))
      places.push_back(std::format("has_term({}, {})", QuoteName(column.name), QuoteString(term)));
    conditions.push_back(std::format("({})", Join(places, " OR ")));
  }
  return conditions;
}

// Empty if it can be searched.
std::string_view ObstacleIn(const Table& table, const RowFilter& filter) {
  if (SearchedColumns(table).empty()) return "no text, UUID or integer column to search";
  const bool lacks_time = table.time_column.empty() && (filter.since_ms || filter.until_ms);
  return lacks_time ? "neither a timestamp column nor ingest_ms, which --since and --until would go by" : "";
}

// One that has all the columns of a kind of table, and no others, is searched as such a table is.
Table TableLike(const SearchTarget& view, const std::string& name, const std::vector<const Table*>& inputs) {
  Table table = {.name = name, .time_column = view.Has("ingest_ms") ? "ingest_ms" : ""};
  for (const ResultColumn& column : view.columns) {
    if (!std::ranges::contains(kSystemColumnNames, column.name))
      table.columns.push_back({.name = column.name, .type = column.type});
  }
  for (const Table& like : {BronzeTable(name), TelemetryTable(name)}) {
    if (std::ranges::equal(like.columns, table.columns, {}, &Column::name, &Column::name)) table.kind = like.kind;
  }
  const auto goes_by = [&](const auto& has_it) { return !inputs.empty() && std::ranges::all_of(inputs, has_it); };
  const auto has_same_path = [&](const Table* input) { return input->time_path == inputs.front()->time_path; };
  const auto has_same_time = [&](const Table* input) { return input->time_column == inputs.front()->time_column; };
  const Column* inherited = goes_by(has_same_time) ? table.FindColumn(inputs.front()->time_column) : nullptr;
  const auto first = std::ranges::find_if(table.columns, &Column::IsTimestamp);
  if (first != table.columns.end()) {
    table.time_column = inherited != nullptr && inherited->IsTimestamp() ? inherited->name : first->name;
  } else if (view.Has("entry") && view.Has("ingest_ms") && goes_by(has_same_path)) {
    table.time_path = inputs.front()->time_path;
  }
  return table;
}

// What SearchRows takes after a row's own columns.
std::string ListOfFound(const SearchTarget& target) {
  const Table& table = target.table;
  const bool is_arrival = table.time_column == "ingest_ms" && table.time_path.empty();
  const std::string time = std::format("CAST({} AS TIMESTAMP)", table.time_column.empty() ? "NULL"
                                                                : is_arrival              ? "epoch_ms(ingest_ms)"
                                                                                          : TimeOfRows(table));
  return std::format("*, {0}, epoch_us({0}), {1}, ({2}) IS TRUE", time, Join(target.PlaceKeys(), ", "),
                     target.condition);
}

class SearchRows final : public ResultSink {
 public:
  SearchRows(const SearchTarget& target, std::vector<SearchRow>& rows, int64_t& held_bytes)
      : target_(target), rows_(rows), held_bytes_(held_bytes) {}

  void Row(ResultRow row) override {
    const ResultRow own = row.first(target_.columns.size());
    const ResultRow more = row.subspan(own.size());
    const auto number = [&](size_t at) -> int64_t { return std::stoll(std::string(*more[at])); };
    const int64_t without_time = target_.table.time_column == "ingest_ms" ? INT64_MAX : INT64_MIN;
    rows_.push_back({.target = &target_,
                     .cells = {own.begin(), own.end()},
                     .time = std::optional<std::string>(more[0]),
                     .time_us = more[1] ? number(1) : without_time,
                     .place = {number(2), std::string(*more[3]), number(4), number(5)},
                     .is_hit = more[6] == "true"});
    held_bytes_ += BytesOf(rows_.back());
    if (held_bytes_ > kFoundBytesMax) {
      Fail(ErrorKind::kLimit, "the rows that were found exceed {} MiB; lower --limit, or show fewer lines around each",
           kFoundBytesMax >> 20);
    }
  }

  static int64_t BytesOf(const SearchRow& row) {
    size_t bytes = sizeof(row);
    for (const std::optional<std::string>& cell : row.cells) bytes += sizeof(cell) + (cell ? cell->size() : 0);
    return static_cast<int64_t>(bytes);
  }

 private:
  const SearchTarget& target_;
  std::vector<SearchRow>& rows_;
  int64_t& held_bytes_;
};

}  // namespace

bool SearchTarget::Has(std::string_view column) const {
  return std::ranges::contains(columns, column, &ResultColumn::name);
}

std::string SearchTarget::OrderColumn() const {
  const bool has_lines = Has("source") && Has("line");
  if (has_lines && Has("ingest_ms") && Has("origin_row") && (is_view || table.holds_lines())) return "ingest_ms";
  const Column* line = table.FindColumn("line");
  return has_lines && is_view && line->IsNumber() ? "line" : table.time_column;
}

std::vector<std::string> SearchTarget::PlaceKeys() const {
  const std::string order = OrderColumn();
  const Column* column = table.FindColumn(order);
  const std::string first = order.empty()                                ? "NULL"
                            : column != nullptr && column->IsTimestamp() ? std::format("epoch_us({})", QuoteName(order))
                                                                         : std::format("CAST({} AS BIGINT)", order);
  const auto names = columns | std::views::transform([](const ResultColumn& each) { return QuoteName(each.name); });
  return {std::format("coalesce({}, {})", first, INT64_MAX), Has("tid") ? "coalesce(CAST(tid AS VARCHAR), '')" : "''",
          Has("origin_row") ? "coalesce(CAST(origin_row AS BIGINT), 0)" : "0",
          table.IsLanding() && !is_view ? "0" : std::format("CAST(hash({}) >> 1 AS BIGINT)", Join(names, ", "))};
}

const std::optional<std::string>& SearchRow::operator[](std::string_view column) const {
  return cells.at(std::ranges::find(target->columns, column, &ResultColumn::name) - target->columns.begin());
}

Searcher::Searcher(Lake& lake, const SearchRequest& request) : lake_(lake), request_(request) {
  const std::vector<std::string> terms = TermsOf(request.words);
  RetryConflicts([&] {
    snapshot_ = lake_.catalog().Pin();
    tails_.clear();
    targets_.clear();
    for (const std::string& item : request.has_list() ? Split(request.tables, ',') : std::vector{request.tables}) {
      for (const std::string& name : Names(std::string(StripBlanks(item)))) {
        if (std::ranges::any_of(targets_, [&](const SearchTarget& known) { return known.table.name == name; }))
          continue;
        Unpublished tail;
        SearchTarget target = Describe(name, tail);
        if (const std::string_view obstacle = ObstacleIn(target.table, request.filter); !obstacle.empty()) {
          if (item.find_first_of("*?") == std::string::npos) Fail(ErrorKind::kInvalid, "{} has {}", name, obstacle);
          lake_.reporter().Note(std::format("{} was left out, as it has {}", name, obstacle));
          continue;
        }
        std::vector<std::string> conditions = TermConditions(target.table, terms);
        std::ranges::move(request.filter.Conditions(target.table, tail), std::back_inserter(conditions));
        target.condition = Join(conditions, " AND ");
        targets_.push_back(std::move(target));
      }
    }
  });
}

// A glob stands only for what the caller may use, so that it tells nothing of the rest.
std::vector<std::string> Searcher::Names(const std::string& item) const {
  const Rights& rights = lake_.rights();
  if (item.find_first_of("*?") == std::string::npos) {
    const std::string name = ParseName(item);
    rights.RequireTable(name);
    return {name};
  }
  const std::string glob = Lower(item);
  std::vector<std::string> names;
  const auto is_meant = [&](const std::string& name) {
    return rights.MayUse(name) && fnmatch(glob.c_str(), name.c_str(), 0) == 0;
  };
  std::ranges::copy_if(std::views::keys(snapshot_.definitions->tables), std::back_inserter(names), is_meant);
  std::ranges::copy_if(std::views::keys(snapshot_.definitions->views), std::back_inserter(names), is_meant);
  if (!names.empty()) return names;
  rights.RequireTable(glob);
  Fail(ErrorKind::kNotFound, "no table or view matches {}; ingot table list shows the tables", item);
}

SearchTarget Searcher::Describe(const std::string& name, Unpublished& tail) {
  const Definitions& definitions = *snapshot_.definitions;
  SearchTarget target = {.is_view = definitions.FindTable(name) == nullptr &&
                                    (definitions.views.contains(name) || definitions.FindTableOfView(name) != nullptr)};
  std::vector<const Table*> inputs;
  const std::string all = "FROM " + NameInSql(name);
  if (!target.is_view) inputs.push_back(&definitions.GetTable(name));
  target.columns = CheckQuery(engine_, snapshot_, {all});
  for (const int64_t id : target.is_view ? TablesReadBy(engine_, snapshot_, {all}, {}) : std::vector<int64_t>()) {
    if (const Table* input = definitions.FindTable(id)) inputs.push_back(input);
  }
  target.table = target.is_view ? TableLike(target, name, inputs) : *inputs.front();
  for (const Table* input : inputs) {
    if (!tails_.contains(input->id)) tails_[input->id] = lake_.streams().TailAbove(snapshot_, *input);
    std::ranges::copy(tails_[input->id].parts, std::back_inserter(tail.parts));
    target.has_unpublished_rows |= !tails_[input->id].RowsOf(input->id).empty();
  }
  return target;
}

int64_t Searcher::WriteHits(const SearchTarget& target, ResultSink& sink) { return SelectHits(target, "*", sink); }

std::vector<SearchRow> Searcher::Hits() {
  std::vector<SearchRow> hits;
  for (const SearchTarget& target : targets_) {
    SearchRows sink(target, hits, held_bytes_);
    try {
      SelectHits(target, ListOfFound(target), sink);
    } catch (const Error& error) {
      if (targets_.size() == 1 || error.kind() != ErrorKind::kInvalid) throw;
      Fail(error.kind(), "in {}: {}", target.table.name, error.what());
    }
    std::ranges::stable_sort(hits, std::greater(), &SearchRow::time_us);
    for (; std::ssize(hits) > request_.limit; hits.pop_back()) held_bytes_ -= SearchRows::BytesOf(hits.back());
  }
  return hits;
}

std::vector<SearchRow> Searcher::Rows(const SearchTarget& target, const std::string& rest) {
  std::vector<SearchRow> rows;
  SearchRows sink(target, rows, held_bytes_);
  Run(std::format("SELECT {} FROM {} {}", ListOfFound(target), NameInSql(target.table.name), rest), sink, true);
  return rows;
}

int64_t Searcher::SelectHits(const SearchTarget& target, const std::string& list, ResultSink& sink) {
  const Table& table = target.table;
  const std::string time = table.time_column.empty() ? "" : TimeOfRows(table);
  std::vector<std::string> keys;
  for (const std::string& key : {time, std::string("tid"), std::string("origin_row")}) {
    if (key == time ? !key.empty() : target.Has(key)) keys.push_back(key + " DESC");
  }
  Continuation result(sink);
  const auto find = [&](std::string_view more, bool reads_unpublished) {
    Run(std::format("SELECT {} FROM {} WHERE {}{}{}{} LIMIT {}", list, NameInSql(table.name), target.condition, more,
                    keys.empty() ? "" : " ORDER BY ", Join(keys, ", "), request_.limit - result.rows()),
        result, reads_unpublished);
  };
  // Unpublished lines without a time of their own are the newest.
  const bool has_untimed_tail = table.time_column == "ingest_ms" && target.has_unpublished_rows;
  if (has_untimed_tail) find(std::format(" AND ingest_ms IS NULL AND {} IS NULL", time), true);
  const bool has_timed_tail = table.time_column != "ingest_ms" || !table.time_path.empty() || target.is_view;
  find(has_untimed_tail && has_timed_tail ? std::format(" AND {} IS NOT NULL", time) : "", has_timed_tail);
  return result.rows();
}

void Searcher::Run(const std::string& sql, ResultSink& sink, bool reads_unpublished) {
  const TailReader read_tail = [&](const Table& table) {
    // A condition may read other tables.
    if (!tails_.contains(table.id)) tails_[table.id] = lake_.streams().TailAbove(snapshot_, table);
    return tails_[table.id].RowsOf(table.id);
  };
  ScanStats stats = RunQuery(engine_, snapshot_, {sql}, sink, {}, reads_unpublished ? read_tail : nullptr);
  stats_.Add(stats);
  stats_.unpublished_rows += stats.unpublished_rows;
  stats_.bytes_read += stats.bytes_read;
  stats_.gathered_bytes += stats.gathered_bytes;
  stats_.warnings.merge(stats.warnings);
}

}  // namespace ingot
