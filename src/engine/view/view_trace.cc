#include "base/core/text.h"
#include "engine/query/row_choice.h"
#include "engine/sql/parse.h"
#include "engine/sql/table_source.h"
#include "engine/sql/tree.h"
#include "engine/view/materialized_view.h"
#include "engine/view/stage_queries.h"

namespace ingot {
namespace {

// The rows of the view's query that may be among some stored ones, each with its kRowIds last.
QueryPtr CandidatesFor(Session& session, const Table& table, const HeldRows& wanted, QueryPtr traced) {
  std::vector<std::string> names;
  std::vector<std::string> values;
  std::vector<std::string> equalities = {"true"};
  std::vector<size_t> exact;
  for (const Column& column : OwnColumnsOf(table)) {
    const std::string& name = names.emplace_back(QuoteName(column.name));
    values.push_back(std::format("TRY_CAST({0} AS {1}) AS {0}", name, column.type));
    if (column.type == "DOUBLE") continue;
    equalities.push_back(std::format("again.{0} IS NOT DISTINCT FROM wanted.{0}", name));
    exact.push_back(names.size() - 1);
  }
  QueryPtr query = ParseInternalQuery(std::format(
      "WITH traced AS (SELECT 1) FROM (SELECT {}, CAST(0 AS BIGINT), {}, {}, {} FROM traced AS t({})) AS again SEMI JOIN {} AS wanted ON {}",
      Join(values, ", "), kCarriedTid, kCarriedOriginRow, kRowIds, Join(names, ", "), wanted.sql, Join(equalities, " AND ")));
  query->cte_map.map["traced"]->query = AsStatement(std::move(traced));
  // DuckDB takes this down to the scans, where it is of a group's key.
  query->Cast<duckdb::SelectNode>().where_clause = RangeOf(session, table, *wanted.set, exact);
  return query;
}

}  // namespace

TraceFacts PlanViewTrace(Engine& engine, const Snapshot& snapshot, const Task& view, const ViewPlan& plan) {
  Session session(engine, snapshot);
  const std::map<int64_t, InputChange> inputs = InputsAt(VersionsReadBy(snapshot, view));
  Sources sources(session, view, plan, inputs, {.traced = true});
  sources.Plan(Marked(*WithoutStates(plan)));
  TraceFacts facts = sources.trace();
  facts.tables = {plan.inputs.begin(), plan.inputs.end()};
  facts.is_volatile = false;
  return facts;
}

MadeOf TraceViewRows(Engine& engine, const Snapshot& snapshot, const Task& view, const ViewPlan& plan,
                     const InputVersions& versions, std::span<const StoredRow> rows) {
  const Table& table = snapshot.definitions->GetTable(view.target_id);
  const std::map<int64_t, InputChange> inputs = InputsAt(versions);
  const std::vector<int64_t> ids = rows | std::views::transform(&StoredRow::id) | std::ranges::to<std::vector>();
  const size_t width = OwnColumnsOf(table).size();
  MadeOf made_of;
  PassWithoutBadRows(engine, snapshot, view.options.rejects_bad_rows, [&](Session& session, bool guarded) {
    const auto names = OwnColumnsOf(table) | std::views::transform(&Column::name) | std::views::transform(QuoteName);
    const HeldRows wanted = Hold(session, session.Materialize(ParseInternalQuery(std::format(
        "SELECT {}, {}, tid, origin_row, {} FROM ({})", Join(names, ", "), kBucketColumn, kRowId, ChosenRowsSql(session, table, {.ids = ids})))));
    // Bad rows are found apart, since a traced row has the ids of all that it is made of.
    if (guarded) {
      Sources sources(session, view, plan, inputs, {.guarded = true});
      DerivedRows(session, table, 0).ForEachChunk(sources.Plan(Marked(*WithoutStates(plan))), [](duckdb::DataChunk&) {});
      if (session.failures().HasNew()) return false;
    }
    Sources sources(session, view, plan, inputs, {.traced = true});
    const HeldRows again = Hold(session, session.Materialize(CandidatesFor(session, table, wanted, sources.Plan(Marked(*WithoutStates(plan))))));
    const std::vector<int64_t> partners = DerivedRows(session, table, 0).Partners(again, wanted, false);
    std::vector<int64_t> wanted_ids;
    for (duckdb::DataChunk& chunk : wanted.set->data->Chunks({width + 3}))
      std::copy_n(duckdb::FlatVector::GetData<int64_t>(chunk.data.front()), chunk.size(), std::back_inserter(wanted_ids));
    auto partner = partners.begin();
    for (duckdb::DataChunk& chunk : again.set->data->Chunks({width + 3})) {
      for (size_t row = 0; row < chunk.size(); ++row, ++partner) {
        if (*partner >= 0) made_of[wanted_ids[*partner]] = RowIdsIn(chunk.GetValue(0, row));
      }
    }
    return true;
  });
  return made_of;
}

}  // namespace ingot
