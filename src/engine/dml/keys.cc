#include "engine/dml/keys.h"

#include "base/core/text.h"
#include "engine/dml/changes.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"

namespace ingot {

QueryPtr WithKeyConflicts(Session& session, const Table& target, QueryPtr changes, bool goes_by_origin) {
  const std::string rows_sql = session.AddRows(session.Materialize(std::move(changes)));
  std::vector<KeyColumnMatch> matches;
  std::vector<std::string> keys;
  std::vector<std::string> equalities;
  for (const std::string& column : target.key) {
    matches.push_back({column, column});
    keys.push_back("change." + QuoteName(column));
    equalities.push_back(std::format("change.{0} = existing.{0}", QuoteName(column)));
  }

  auto in_range = SelectAllFrom(TableNamed(target.name, ""));
  in_range->where_clause = KeyRange(session, rows_sql, matches);
  QueryPtr existing = std::move(in_range);
  Planner(session, {}).PlanQuery(existing);

  QueryPtr query = ParseInternalQuery(std::format(
      R"(SELECT change.*,
                CASE WHEN {} = {} AND existing.last_tid IS NOT NULL THEN {}
                     WHEN row_number() OVER (PARTITION BY {}, {} IS NULL ORDER BY {}__ingot_place) > 1
                     THEN {} ELSE {} END
           FROM (SELECT *, row_number() OVER () AS __ingot_place FROM {}) AS change
                LEFT JOIN existing ON {}
          ORDER BY __ingot_place)",
      kOperationColumn, std::to_underlying(Operation::kInsert), std::to_underlying(KeyConflict::kExists),
      Join(keys, ", "), kViolationColumn, goes_by_origin ? std::format("{}, {}, ", kCarriedTid, kCarriedOriginRow) : "",
      std::to_underlying(KeyConflict::kRepeated), std::to_underlying(KeyConflict::kNone), rows_sql,
      Join(equalities, " AND ")));
  auto cte = duckdb::make_uniq<duckdb::CommonTableExpressionInfo>();
  cte->query = AsStatement(std::move(existing));
  query->cte_map.map["existing"] = std::move(cte);
  return query;
}

ExpressionPtr KeyRange(Session& session, const std::string& rows_sql, std::span<const KeyColumnMatch> matches) {
  if (matches.empty()) return nullptr;
  const auto extremes = matches | std::views::transform([](const KeyColumnMatch& match) {
                          return std::format("min({0}), max({0})", QuoteName(match.rows_column));
                        });
  ExpressionPtr range;
  const std::string sql = std::format("SELECT {} FROM {}", Join(extremes, ", "), rows_sql);
  session.Stream(ParseInternalQuery(sql), [&](duckdb::DataChunk& chunk) {
    for (size_t column = 0; column < chunk.ColumnCount(); ++column) {
      const auto comparison = column % 2 == 0 ? duckdb::ExpressionType::COMPARE_GREATERTHANOREQUALTO
                                              : duckdb::ExpressionType::COMPARE_LESSTHANOREQUALTO;
      range = And(std::move(range),
                  Compare(ColumnRef(matches[column / 2].key_column), comparison, Constant(chunk.GetValue(column, 0))));
    }
  });
  return range;
}

}  // namespace ingot
