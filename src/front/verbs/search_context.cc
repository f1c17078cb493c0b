#include "front/verbs/search_context.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/core/text.h"
#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"

namespace ingot {
namespace {

// SQL that is true of the rows of its log.
std::string SameLogAs(const SearchRow& row) {
  const SearchTarget& target = *row.target;
  std::vector<std::string_view> columns;
  if (target.table.holds_telemetry()) {
    columns = {"signal", "service_name", "resource"};
  } else if (target.Has("source") && target.Has("line")) {
    // Each request is a source, and may have only one line.
    const bool is_posted = row["source"].value_or("").starts_with("ingot://") && target.Has("tid");
    columns =
        is_posted ? std::vector<std::string_view>{"tid"} : std::vector<std::string_view>{"source", "source_version"};
  }
  std::string condition = "true";
  for (const std::string_view name : columns) {
    if (!target.Has(name)) continue;
    const bool is_json = std::ranges::find(target.columns, name, &ResultColumn::name)->kind == CellKind::kJson;
    const std::string value = is_json ? std::format("CAST({} AS VARCHAR)", name) : std::string(name);
    condition += std::format(" AND {} {}", value, row[name] ? "= " + QuoteString(*row[name]) : "IS NULL");
  }
  return condition;
}

// The nearest first. Rows with the hit's own place are on neither side.
std::vector<SearchRow> RowsBeside(Searcher& searcher, const SearchRow& hit, bool are_before, int64_t count) {
  if (count == 0) return {};
  const SearchTarget& target = *hit.target;
  const auto& [first, tid, origin_row, hash] = hit.place;
  const std::vector<std::string> keys = target.PlaceKeys();
  const std::string order = QuoteName(target.OrderColumn());
  const std::string_view sign = are_before ? "<" : ">";
  std::string beyond = std::format("{} {} {}", keys[3], sign, hash);
  for (const auto& [key, value] :
       {std::pair(keys[2], std::to_string(origin_row)), {keys[1], QuoteString(tid)}, {keys[0], std::to_string(first)}})
    beyond = std::format("({0} {1} {2} OR ({0} = {2} AND {3}))", key, sign, value, beyond);

  std::string sorting = order + (are_before ? " DESC NULLS FIRST" : " NULLS LAST");
  for (const std::string& key : keys | std::views::drop(1)) {
    // A constant would stand for a column's number.
    if (key.contains('(')) sorting += std::format(", {}{}", key, are_before ? " DESC" : "");
  }
  const auto select = [&](const std::string& bound) {
    return searcher.Rows(target, std::format("WHERE {} AND {} AND {} ORDER BY {} LIMIT {}", SameLogAs(hit), bound,
                                             beyond, sorting, count));
  };
  // The rest only repeats `beyond` in ways that prune. One landing may be huge, and nearly always has the neighbours.
  if (target.table.holds_lines() && !target.is_view && first != INT64_MAX) {
    std::vector<SearchRow> rows = select(
        std::format("ingest_ms = {} AND origin_row BETWEEN {} AND {}", first, origin_row - count, origin_row + count));
    if (std::ssize(rows) == count) return rows;
  }
  if (first == INT64_MAX) return select("true");
  const Column* column = target.table.FindColumn(target.OrderColumn());
  const std::string value =
      column != nullptr && column->IsTimestamp() ? std::format("make_timestamp({})", first) : std::to_string(first);
  return select(are_before ? std::format("{} <= {}", order, value)
                           : std::format("({0} >= {1} OR {0} IS NULL)", order, value));
}

// A hit's part of its log.
struct Surroundings {
  SearchBlock rows;
  std::optional<SearchRow::Place> next;  // Of the row after them.
  size_t rank = 0;                       // Among the hits.
};

Surroundings Around(Searcher& searcher, std::vector<SearchRow> alike, int64_t before, int64_t after) {
  Surroundings stretch = {RowsBeside(searcher, alike.front(), /*are_before=*/true, before)};
  std::ranges::reverse(stretch.rows);
  std::vector<SearchRow> later = RowsBeside(searcher, alike.front(), /*are_before=*/false, after + 1);
  if (std::ssize(later) > after) {
    stretch.next = later.back().place;
    later.pop_back();
  }
  std::ranges::move(alike, std::back_inserter(stretch.rows));
  std::ranges::move(later, std::back_inserter(stretch.rows));
  return stretch;
}

// Joins those that meet. They must be in order.
std::vector<Surroundings> Joined(std::vector<Surroundings> stretches) {
  std::vector<Surroundings> joined;
  for (Surroundings& stretch : stretches) {
    if (joined.empty() || (joined.back().next && *joined.back().next < stretch.rows.front().place)) {
      joined.push_back(std::move(stretch));
      continue;
    }
    Surroundings& last = joined.back();
    const auto shared = std::ranges::lower_bound(last.rows, stretch.rows.front().place, {}, &SearchRow::place);
    SearchBlock rest;
    std::ranges::set_union(std::ranges::subrange(shared, last.rows.end()), stretch.rows, std::back_inserter(rest), {},
                           &SearchRow::place, &SearchRow::place);
    last.rows.erase(shared, last.rows.end());
    std::ranges::move(rest, std::back_inserter(last.rows));
    last.next = stretch.next;
    last.rank = std::min(last.rank, stretch.rank);
  }
  return joined;
}

}  // namespace

std::vector<SearchBlock> WithContext(Searcher& searcher, const std::vector<SearchRow>& hits, int64_t before,
                                     int64_t after) {
  // The ranks of the hits, by log and by place. Only rows that are wholly alike share one.
  std::map<std::pair<const SearchTarget*, std::string>, std::map<SearchRow::Place, std::vector<size_t>>> logs;
  for (const auto& [rank, hit] : std::views::enumerate(hits))
    logs[{hit.target, SameLogAs(hit)}][hit.place].push_back(rank);

  std::vector<Surroundings> all;
  for (const auto& [log, places] : logs) {
    if (log.first->OrderColumn().empty()) {
      Fail(ErrorKind::kInvalid,
           "{} has no timestamp column, ingest_ms, or source and line, so no rows are around another",
           log.first->table.name);
    }
    std::vector<Surroundings> stretches;
    for (const std::vector<size_t>& ranks : std::views::values(places)) {
      const auto alike = ranks | std::views::transform([&](size_t rank) { return hits[rank]; });
      stretches.push_back(Around(searcher, alike | std::ranges::to<std::vector>(), before, after));
      stretches.back().rank = ranks.front();
    }
    std::ranges::move(Joined(std::move(stretches)), std::back_inserter(all));
  }
  std::ranges::sort(all, {}, &Surroundings::rank);
  return all | std::views::transform([](Surroundings& stretch) { return std::move(stretch.rows); }) |
         std::ranges::to<std::vector>();
}

}  // namespace ingot
