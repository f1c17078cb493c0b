#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "engine/scan/scan_stats.h"
#include "front/lake/lake.h"
#include "front/verbs/row_filter.h"

namespace ingot {

struct SearchRequest {
  std::string tables;  // Names and globs, parted by commas.
  std::vector<std::string> words;
  RowFilter filter;
  int64_t limit = 100;

  // Whether it may name several.
  bool has_list() const { return tables.find_first_of("*?,") != std::string::npos; }
};

// A table or a view to search.
struct SearchTarget {
  Table table;  // For a view, what its columns suggest. Its `time_column` is empty if it has no time.
  bool is_view = false;
  std::vector<ResultColumn> columns;  // Those that * gives.
  std::string condition;              // SQL that is true of a hit.
  bool has_unpublished_rows = false;

  bool Has(std::string_view column) const;
  // SQL for a row's place among its neighbours. See SearchRow::Place.
  std::vector<std::string> PlaceKeys() const;
  // The first of those, bare so that scans can be pruned by it. Empty if its rows have no order.
  std::string OrderColumn() const;
};

struct SearchRow {
  // Its line, version or time; its origin; and a hash of its values, unless the origin is its own.
  using Place = std::tuple<int64_t, std::string, int64_t, int64_t>;

  const SearchTarget* target = nullptr;
  TextResult::Cells cells;
  std::optional<std::string> time;
  int64_t time_us = 0;  // The greatest for a row that has not been published, and the least for one without a time.
  Place place;
  bool is_hit = false;

  // Of a column that its target has.
  const std::optional<std::string>& operator[](std::string_view column) const;
};

// One search's queries, which all see the same state of the lake, with the caller's rights.
class Searcher {
 public:
  Searcher(Lake& lake, const SearchRequest& request);

  const std::vector<SearchTarget>& targets() const { return targets_; }
  const ScanStats& stats() const { return stats_; }

  // Newest first. Returns how many.
  int64_t WriteHits(const SearchTarget& target, ResultSink& sink);
  // Of all targets, newest first.
  std::vector<SearchRow> Hits();
  // `rest` is what follows FROM and the target's name.
  std::vector<SearchRow> Rows(const SearchTarget& target, const std::string& rest);

 private:
  std::vector<std::string> Names(const std::string& item) const;
  SearchTarget Describe(const std::string& name, Unpublished& tail);
  int64_t SelectHits(const SearchTarget& target, const std::string& list, ResultSink& sink);
  void Run(const std::string& sql, ResultSink& sink, bool reads_unpublished);

  Lake& lake_;
  const SearchRequest& request_;
  Engine engine_ = lake_.EngineForCaller();
  Snapshot snapshot_;
  std::map<int64_t, Unpublished> tails_;  // By table.
  std::vector<SearchTarget> targets_;
  ScanStats stats_;
  int64_t held_bytes_ = 0;
};

}  // namespace ingot
