#include "engine/dml/trace.h"

#include "base/core/text.h"
#include "engine/dml/write_passes.h"
#include "engine/query/row_choice.h"
#include "engine/sql/parse.h"
#include "engine/sql/table_source.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

// Compares rows whose columns are called c0, c1 and so on, then `from_tid` and `from_row`.
struct Likeness {
  std::vector<std::string> equal = {"from_tid", "from_row"};
  std::vector<std::string> close;  // Sums of these depend on the order of adding.

  explicit Likeness(const ChangeBuilder& builder) {
    for (size_t index = 0; const Column& column : builder.target.columns) {
      const std::string name = std::format("c{}", index++);
      if (!builder.unrepeatable->contains(column.id))
        (column.type == "DOUBLE" || column.type == "FLOAT" ? close : equal).push_back(name);
    }
  }

  std::string Between(std::string_view left, std::string_view right, bool with_close) const {
    std::vector<std::string> terms;
    terms.reserve(equal.size() + close.size());
    for (const std::string& name : equal)
      terms.push_back(std::format("{0}.{2} IS NOT DISTINCT FROM {1}.{2}", left, right, name));
    for (const std::string& name : with_close ? close : std::vector<std::string>()) {
      terms.push_back(
          std::format("({0}.{2} IS NOT DISTINCT FROM {1}.{2} OR abs({0}.{2} - {1}.{2}) <= 1e-9 * abs({0}.{2}))", left,
                      right, name));
    }
    return Join(terms, " AND ");
  }

  // Rows that are alike are told apart by their rank, which pairs each with one other.
  std::string Ranked(std::string_view rows, std::string_view order) const {
    std::vector<std::string> keys = close;
    keys.emplace_back(order);
    return std::format(
        "(SELECT {0}.*, row_number() OVER (PARTITION BY {1} ORDER BY {2}) AS rank FROM {0} SEMI JOIN wanted ON {3})",
        rows, Join(equal, ", "), Join(keys, ", "), Between(rows, "wanted", false));
  }
};

// A query that pairs the ids of stored rows with those of their input, given the write's own query as `changes`.
std::string MatchSql(const ChangeBuilder& builder, std::span<const StoredRow> rows, bool is_sorted) {
  const Table& target = builder.target;
  std::vector<std::string> own;
  own.reserve(target.columns.size());
  for (size_t index = 0; index < target.columns.size(); ++index) own.push_back(std::format("c{}", index));
  const std::string columns = Join(own, ", ");
  // A row that began in this write got its place there by chance.
  const std::string origin = std::format("coalesce(t, {0}) AS from_tid, CASE WHEN t <> {0} THEN r END AS from_row",
                                         QuoteString(rows.front().last_tid));
  const auto stored = [&](const RowChoice& choice) {
    return std::format("(SELECT id, {0}, r, {1} FROM ({2}) AS s(id, {0}, {3}v, t, r))", columns, origin,
                       ChosenRowsSql(builder.session, target, choice), target.has_key() ? "d, " : "");
  };
  const VersionRange commit = {rows.front().version - 1, rows.front().version};
  std::vector<int64_t> ids(rows.size());
  std::ranges::transform(rows, ids.begin(), &StoredRow::id);

  const Likeness likeness(builder);
  return std::format(
      R"(WITH changes AS (SELECT 1), wanted AS {0}, written AS {1},
              again AS (SELECT {2}, {3}, ids, {4} AS place FROM changes AS c({2}, operation, violation, t, r, ids))
         SELECT was.id, came.ids FROM {5} AS was JOIN {6} AS came ON {7} AND was.rank = came.rank
          WHERE was.id IN (SELECT id FROM wanted))",
      stored({commit, ids}), stored({commit}), columns, origin, is_sorted ? "row_number() OVER ()" : "list_min(ids)",
      likeness.Ranked("written", "r, written.id"), likeness.Ranked("again", "place"),
      likeness.Between("was", "came", true));
}

}  // namespace

TraceFacts PlanTrace(Engine& engine, const PastWrite& write) {
  Session session(engine, write.snapshot);
  WriteStatement statement = ParseWrite(write.request.sql);
  const bool merges = std::holds_alternative<Merge>(statement.body);
  Planner planner(session, write.request.context, {.traced = true});
  const ChangeBuilder builder = BuilderFor(session, planner, write.request, statement, false);
  PlanChanges(builder, std::move(statement));
  TraceFacts facts = planner.facts().trace;
  facts.combines_rows |= merges;
  return facts;
}

std::map<int64_t, std::vector<int64_t>> TraceRows(Engine& engine, const PastWrite& write,
                                                  std::span<const StoredRow> rows) {
  Session session(engine, write.snapshot);
  InputHandling input = PrepareInput(session, write.request, write.had_rejects);
  input.traced = true;
  WriteStatement statement = ParseWrite(write.request.sql);
  const bool is_sorted = IsSorted(statement);
  Planner planner(session, write.request.context, input);
  const ChangeBuilder builder = BuilderFor(session, planner, write.request, statement, true);
  QueryPtr changes = PlanChanges(builder, std::move(statement));
  QueryPtr query = ParseInternalQuery(MatchSql(builder, rows, is_sorted));
  query->cte_map.map["changes"]->query = AsStatement(std::move(changes));

  std::map<int64_t, std::vector<int64_t>> made_of;
  session.Stream(std::move(query), [&](duckdb::DataChunk& chunk) {
    for (size_t row = 0; row < chunk.size(); ++row)
      made_of[chunk.GetValue(0, row).GetValue<int64_t>()] = RowIdsIn(chunk.GetValue(1, row));
  });
  return made_of;
}

}  // namespace ingot
