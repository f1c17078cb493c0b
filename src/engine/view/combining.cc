#include "engine/view/combining.h"

#include "base/core/text.h"

namespace ingot {
namespace {

using Kind = Measure::Kind;

// The rows that it is made of have a `part`: 0 if they are stored, 1 if they are added and -1 if removed.
std::string CombinedMeasure(const Stage& stage, size_t place) {
  const Measure& measure = stage.measures[place];
  const std::string name = MeasureName(place);
  std::string sum = std::format("sum(CASE WHEN part < 0 THEN -{0} ELSE {0} END)", name);
  const auto unless_empty = [&](const std::string& value) {
    return std::format("CASE WHEN {} > 0 THEN {} END", CombinedMeasure(stage, measure.count), value);
  };
  switch (measure.kind) {
    case Kind::kCount:
      return sum;
    case Kind::kSum:
    case Kind::kFloatSum:
      return unless_empty(sum);
    case Kind::kAverage:
      return unless_empty(std::format("{}({}, CAST({} AS BIGINT))",
                                      stage.measures[measure.sum].kind == Kind::kSum ? kAverageFunction : "\"/\"",
                                      CombinedMeasure(stage, measure.sum), CombinedMeasure(stage, measure.count)));
    case Kind::kMin:
    case Kind::kFirstVersion:
      return std::format("min({}) FILTER (part >= 0)", name);
    case Kind::kMax:
      return std::format("max({}) FILTER (part >= 0)", name);
    case Kind::kOther:
      // Without a GROUP BY, each part has a row even if it is of no rows.
      return std::format(
          "CASE WHEN bool_or(part > 0 AND m0 > 0) THEN first({0}) FILTER (part > 0) ELSE first({0}) FILTER (part = 0) "
          "END",
          name);
  }
  std::unreachable();
}

// Empty if it never is.
std::string NeedsRecomputing(const Measure& measure, const std::string& name) {
  if (measure.kind == Kind::kFloatSum) return std::format("count({}) FILTER (part < 0) > 0", name);
  if (measure.kind == Kind::kOther) return "(bool_or(part <> 0 AND m0 > 0) AND bool_or(part = 0 AND m0 > 0))";
  if (measure.kind != Kind::kMin && measure.kind != Kind::kMax) return "";
  // The extreme is among the rows that go, and none of those that come is as far out.
  return std::format("({0}({1}) FILTER (part < 0) = {0}({1}) AND {0}({1}) FILTER (part > 0) IS DISTINCT FROM {0}({1}))",
                     measure.kind == Kind::kMin ? "min" : "max", name);
}

}  // namespace

std::string CombinedSql(const Stage& stage, const HeldRows& stored, const HeldRows& added, const HeldRows& removed,
                        bool has_all_input) {
  std::vector<std::string> parts;
  for (const auto& [part, rows] : {std::pair(0, &stored), std::pair(1, &added), std::pair(-1, &removed)}) {
    if (rows->size() > 0)
      parts.push_back(std::format("SELECT {} AS part, {} FROM {}", part, ColumnsSql(stage), rows->sql));
  }
  const auto keys =
      std::views::iota(size_t{0}, stage.key_count) | std::views::transform(ColumnName) | std::ranges::to<std::vector>();
  std::vector<std::string> items = keys;
  std::vector<std::string> doubts = {"false"};
  for (size_t place = 0; place < stage.measures.size(); ++place) {
    items.push_back(CombinedMeasure(stage, place));
    if (stage.measures[place].kind == Kind::kFloatSum && !has_all_input) continue;
    std::string doubt = NeedsRecomputing(stage.measures[place], MeasureName(place));
    if (!doubt.empty() && (removed.size() > 0 || stage.measures[place].kind == Kind::kOther))
      doubts.push_back(std::move(doubt));
  }
  return std::format(
      "SELECT {}, bool_or({}), CASE WHEN {} THEN '' END, NULL FROM ({}) {}", Join(items, ", "), kClosedColumn,
      Join(doubts, " OR "), Join(parts, " UNION ALL "),
      keys.empty() ? "" : std::format("GROUP BY {} HAVING {} <> 0", Join(keys, ", "), CombinedMeasure(stage, 0)));
}

std::string PartlyRecomputedSql(const Stage& stage, const HeldRows& combined, const HeldRows& again,
                                bool has_removals) {
  std::vector<std::string> items;
  items.reserve(stage.types.size());
  for (size_t place = 0; place < stage.key_count; ++place) items.push_back("counted." + ColumnName(place));
  for (const auto& [place, measure] : std::views::enumerate(stage.measures)) {
    const bool is_recomputed =
        measure.kind == Kind::kOther || (has_removals && (measure.kind == Kind::kMin || measure.kind == Kind::kMax));
    items.push_back(std::format("CASE WHEN {1} AND counted.tid IS NOT NULL THEN found.{0} ELSE counted.{0} END",
                                MeasureName(place), is_recomputed));
  }
  return std::format("SELECT {}, counted.{}, NULL, NULL FROM {} AS counted LEFT JOIN {} AS found ON {}",
                     Join(items, ", "), kClosedColumn, combined.sql, again.sql, SameKeySql(stage, "counted", "found"));
}

std::string SameKeySql(const Stage& stage, std::string_view left, std::string_view right) {
  std::vector<std::string> terms = {"true"};
  for (size_t place = 0; place < stage.key_count; ++place)
    terms.push_back(std::format("{0}.{2} IS NOT DISTINCT FROM {1}.{2}", left, right, ColumnName(place)));
  return Join(terms, " AND ");
}

std::string ColumnsSql(const Stage& stage) {
  return Join(OwnColumnsOf(stage.table) | std::views::transform(&Column::name), ", ");
}

}  // namespace ingot
