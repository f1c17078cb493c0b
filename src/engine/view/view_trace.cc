#include "base/core/text.h"
#include "engine/query/row_choice.h"
#include "engine/sql/parse.h"
#include "engine/sql/table_source.h"
#include "engine/sql/tree.h"
#include "engine/view/materialized_view.h"
#include "engine/view/stage_queries.h"

namespace ingot {
namespace {

// Places among a view's columns.
using Places = std::vector<size_t>;

Places ExactColumnsOf(const Table& table) {
  Places places;
  for (size_t place = 0; place < OwnColumnsOf(table).size(); ++place) {
    if (table.columns[place].type != "DOUBLE") places.push_back(place);
  }
  return places;
}

// The columns that say which group a row is. Nothing unless its rows are groups, and show all their keys.
std::optional<Places> GroupColumnsOf(const ViewPlan& plan) {
  if (plan.stages.back().rows->type != duckdb::QueryNodeType::SELECT_NODE) return std::nullopt;
  auto& select = plan.stages.back().rows->Cast<duckdb::SelectNode>();
  const duckdb::BaseTableRef* source = SourceIn(*select.from_table);
  const auto groups = std::ranges::find(plan.stages, source != nullptr ? source->table_name : "?", &Stage::name);
  if (groups == plan.stages.end() || !groups->is_grouped() ||
      select.select_list.size() != OwnColumnsOf(plan.stages.back().table).size())
    return std::nullopt;
  Places places;
  for (size_t key = 0; key < groups->key_count; ++key) {
    const ExpressionPtr of_state = ColumnRef(kStateAlias, ColumnName(key));
    const auto item = std::ranges::find_if(select.select_list, [&](const auto& one) { return one->Equals(*of_state); });
    if (item == select.select_list.end()) return std::nullopt;
    places.push_back(item - select.select_list.begin());
  }
  return places;
}

// The same as far as their types and names tell.
Places LabelColumnsOf(const Table& table) {
  Places places = ExactColumnsOf(table);
  std::erase_if(places, [&](size_t place) { return table.columns[place].IsAmount(); });
  return places;
}

std::string LikenessSql(const Table& table, const Places& compared) {
  std::vector<std::string> equalities = {"true"};
  for (const size_t place : compared)
    equalities.push_back(
        std::format("again.{0} IS NOT DISTINCT FROM wanted.{0}", QuoteName(table.columns[place].name)));
  return Join(equalities, " AND ");
}

// The rows of the view's query that are like some stored ones, each with its kRowIds last.
QueryPtr CandidatesFor(Session& session, const Table& table, const HeldRows& wanted, const Places& compared,
                       QueryPtr traced) {
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (const Column& column : OwnColumnsOf(table))
    values.push_back(
        std::format("TRY_CAST({0} AS {1}) AS {0}", names.emplace_back(QuoteName(column.name)), column.type));
  QueryPtr query =
      ParseInternalQuery(std::format("WITH traced AS (SELECT 1) FROM (SELECT {}, CAST(0 AS BIGINT), {}, {}, {} FROM "
                                     "traced AS t({})) AS again SEMI JOIN {} AS wanted ON {}",
                                     Join(values, ", "), kCarriedTid, kCarriedOriginRow, kRowIds, Join(names, ", "),
                                     wanted.sql, LikenessSql(table, compared)));
  query->cte_map.map["traced"]->query = AsStatement(std::move(traced));
  // DuckDB takes this down to the scans, where it is of a group's key.
  query->Cast<duckdb::SelectNode>().where_clause = RangeOf(session, table, *wanted.set, compared);
  return query;
}

// Each has one column more than held rows do: `wanted` a row's id, and `again` the ids of its input.
MadeOf PairByValues(Session& session, const Table& table, const HeldRows& wanted, const HeldRows& again) {
  const size_t ids_column = OwnColumnsOf(table).size() + 3;
  const std::vector<int64_t> partners = DerivedRows(session, table, 0).Partners(again, wanted, false);
  std::vector<int64_t> wanted_ids;
  for (duckdb::DataChunk& chunk : wanted.set->data->Chunks({ids_column}))
    std::copy_n(duckdb::FlatVector::GetData<int64_t>(chunk.data.front()), chunk.size(), std::back_inserter(wanted_ids));
  MadeOf made_of;
  auto partner = partners.begin();
  for (duckdb::DataChunk& chunk : again.set->data->Chunks({ids_column})) {
    for (size_t row = 0; row < chunk.size(); ++row, ++partner) {
      if (*partner >= 0) made_of[wanted_ids[*partner]] = RowIdsIn(chunk.GetValue(0, row));
    }
  }
  return made_of;
}

MadeOf PairByGroup(Session& session, const HeldRows& wanted, const HeldRows& again, const std::string& likeness) {
  // A row that is like several is none of them for sure.
  const std::string sql = std::format(
      "SELECT wanted.{}, any_value(again.{}) FROM {} AS wanted JOIN {} AS again ON {} GROUP BY ALL HAVING count(*) = 1",
      kRowId, kRowIds, wanted.sql, again.sql, likeness);
  MadeOf made_of;
  session.Stream(ParseInternalQuery(sql), [&](duckdb::DataChunk& chunk) {
    for (size_t row = 0; row < chunk.size(); ++row) {
      // An aggregate without GROUP BY gives a row even of nothing.
      if (const duckdb::Value ids = chunk.GetValue(1, row); !ids.IsNull())
        made_of[chunk.GetValue(0, row).GetValue<int64_t>()] = RowIdsIn(ids);
    }
  });
  return made_of;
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
                     const InputVersions& versions, std::span<const StoredRow> rows, bool by_group) {
  const Table& table = snapshot.definitions->GetTable(view.target_id);
  const Places compared = by_group ? GroupColumnsOf(plan).value_or(LabelColumnsOf(table)) : ExactColumnsOf(table);
  const std::map<int64_t, InputChange> inputs = InputsAt(versions);
  const std::vector<int64_t> ids = rows | std::views::transform(&StoredRow::id) | std::ranges::to<std::vector>();
  MadeOf made_of;
  PassWithoutBadRows(engine, snapshot, view.options.rejects_bad_rows, [&](Session& session, bool guarded) {
    const auto names = OwnColumnsOf(table) | std::views::transform(&Column::name) | std::views::transform(QuoteName);
    const HeldRows wanted = Hold(session, session.Materialize(ParseInternalQuery(std::format(
                                              "SELECT {}, {}, tid, origin_row, {} FROM ({})", Join(names, ", "),
                                              kBucketColumn, kRowId, ChosenRowsSql(session, table, {.ids = ids})))));
    // Bad rows are found apart, since a traced row has the ids of all that it is made of.
    if (guarded) {
      Sources sources(session, view, plan, inputs, {.guarded = true});
      DerivedRows(session, table, 0).ForEachChunk(sources.Plan(Marked(*WithoutStates(plan))), [](duckdb::DataChunk&) {
      });
      if (session.failures().HasNew()) return false;
    }
    Sources sources(session, view, plan, inputs, {.traced = true});
    const HeldRows again =
        Hold(session, session.Materialize(
                          CandidatesFor(session, table, wanted, compared, sources.Plan(Marked(*WithoutStates(plan))))));
    made_of = by_group ? PairByGroup(session, wanted, again, LikenessSql(table, compared))
                       : PairByValues(session, table, wanted, again);
    return true;
  });
  return made_of;
}

}  // namespace ingot
