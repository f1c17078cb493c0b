#include "engine/view/view_plan.h"

#include "base/core/limits.h"
#include "base/core/text.h"
#include "engine/query/storable.h"
#include "engine/sql/guards.h"
#include "engine/sql/location.h"
#include "engine/sql/parse.h"
#include "engine/sql/planner.h"
#include "engine/sql/tree.h"
#include "engine/view/deltas.h"
#include "engine/view/determinism.h"
#include "engine/view/inlining.h"
#include "engine/view/stages.h"

namespace ingot {
namespace {

using duckdb::ResultModifierType;
using duckdb::SelectNode;

bool IsDistinctOn(const duckdb::QueryNode& query) {
  return HasModifier(query, ResultModifierType::DISTINCT_MODIFIER) && !IsDistinct(query);
}

// A table has no order, so one counts only where it chooses rows.
void DropNeedlessOrder(duckdb::QueryNode& query) {
  if (HasLimit(query) || IsDistinctOn(query)) return;
  std::erase_if(query.modifiers,
                [](const auto& modifier) { return modifier->type == ResultModifierType::ORDER_MODIFIER; });
}

ExpressionPtr IsFirst(ExpressionPtr number) {
  return Compare(std::move(number), duckdb::ExpressionType::COMPARE_EQUAL, Constant(1));
}

// Tells the subquery of `FROM (SELECT …, row_number() OVER … AS n) WHERE n = 1` that it need give no other rows.
void HandDownFirstRows(SelectNode& select) {
  if (!select.where_clause || select.from_table->type != duckdb::TableReferenceType::SUBQUERY ||
      !select.from_table->column_name_alias.empty())
    return;
  duckdb::QueryNode& inner = *select.from_table->Cast<duckdb::SubqueryRef>().subquery->node;
  if (inner.type != duckdb::QueryNodeType::SELECT_NODE || HasLimit(inner) || IsDistinctOn(inner)) return;
  auto& numbered = inner.Cast<SelectNode>();
  ForEachConjunct(*select.where_clause, [&](const duckdb::ParsedExpression& term) {
    const duckdb::ParsedExpression* operand = ComparedWithFirst(term);
    const auto* column = operand != nullptr ? As<duckdb::ColumnRefExpression>(*operand) : nullptr;
    for (const ExpressionPtr& item : numbered.select_list) {
      if (column != nullptr && item->type == duckdb::ExpressionType::WINDOW_ROW_NUMBER &&
          EqualsIgnoringCase(item->GetAlias(), column->GetColumnName()))
        numbered.qualify = And(std::move(numbered.qualify), IsFirst(Named("", item->Copy())));
    }
  });
}

// For a SELECT that is spelled out.
void DistinctOnToQualify(SelectNode& select) {
  const auto comes_later = [](const ExpressionPtr& item) { return Contains(*item, IsUnnest); };
  if (HasWindow(select) || std::ranges::any_of(select.select_list, comes_later))
    Fail(ErrorKind::kInvalid, "DISTINCT ON after a window or unnest");
  const auto distinct =
      std::ranges::find(select.modifiers, ResultModifierType::DISTINCT_MODIFIER, &duckdb::ResultModifier::type);
  auto number =
      duckdb::make_uniq<duckdb::WindowExpression>(duckdb::ExpressionType::WINDOW_ROW_NUMBER, "", "", "row_number");
  number->partitions = std::move((*distinct)->Cast<duckdb::DistinctModifier>().distinct_on_targets);
  number->start = duckdb::WindowBoundary::UNBOUNDED_PRECEDING;
  number->end = duckdb::WindowBoundary::CURRENT_ROW_RANGE;
  select.modifiers.erase(distinct);
  if (const duckdb::vector<duckdb::OrderByNode>* orders = OrdersOf(select)) {
    for (const duckdb::OrderByNode& order : *orders)
      number->orders.emplace_back(order.type, order.null_order, order.expression->Copy());
  }
  select.qualify = IsFirst(std::move(number));
  DropNeedlessOrder(select);
}

class ViewPlanner {
 public:
  ViewPlanner(Engine& engine, const Snapshot& snapshot, int64_t revision)
      : session_(engine, snapshot), plan_{.revision = revision} {}

  ViewPlan Plan(SqlText sql) && {
    QueryPtr query = ParseQuery(sql);
    const ResultHeader header = Describe(*query, &plan_.facts);
    plan_.inputs = InlineSources(*session_.snapshot().definitions, query);
    RequireDeterminism(*session_.snapshot().definitions, *query);
    QueryPtr rows = query->Copy();
    Cut(rows);
    // What cannot be moved without changing its meaning stays where it is, and is recomputed.
    if (!Holds([&] { return staged_.empty() || Describe(*rows).types == header.types; })) {
      may_stage_ = false;
      plan_.stages.clear();
      Cut(rows = std::move(query));
    }
    plan_.stages.push_back(
        {.part = "the rows", .rows = std::move(rows), .types = header.types, .table = TableFor(header)});
    return std::move(plan_);
  }

 private:
  template <typename Test>
  static bool Holds(const Test& test) {
    try {
      return test();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInvalid) throw;
      return false;
    }
  }

  ResultHeader Describe(const duckdb::QueryNode& query, PlanFacts* facts = nullptr) {
    Planner planner(session_, {.task_revision = plan_.revision});
    for (const Stage& stage : plan_.stages) {
      auto row = SelectAllFrom(duckdb::make_uniq<duckdb::EmptyTableRef>());
      row->select_list.clear();
      for (const auto& [column, type] : std::views::zip(stage.table.columns, stage.types))
        row->select_list.push_back(Named(column.name, CastTo(type, Constant(duckdb::Value()))));
      planner.AddRelation(stage.name, Subquery(std::move(row), ""), {});
    }
    QueryPtr planned = query.Copy();
    const size_t hidden = planner.PlanRows(planned, SystemColumns::kNone).hidden.size();
    ResultHeader header = session_.Describe(*planned);
    if (facts != nullptr) *facts = planner.facts();
    header.names.resize(header.names.size() - hidden);
    header.types.resize(header.names.size());
    return header;
  }

  // From the inside out.
  void Cut(QueryPtr& query) {
    DropNeedlessOrder(*query);
    UnionToDistinct(query);
    const bool is_select = query->type == duckdb::QueryNodeType::SELECT_NODE;
    if (is_select) HandDownFirstRows(query->Cast<SelectNode>());
    for (auto& cte : query->cte_map.map) Cut(cte.second->query->node);
    ForEachInnerQuery(*query, [&](QueryPtr& inner, duckdb::SubqueryExpression* /*in*/) { Cut(inner); });
    if (WhyRecomputed(*query, session_).empty()) return;
    if (is_select && may_stage_ && TryToStage(query)) return;
    size_t columns = is_select ? query->Cast<SelectNode>().select_list.size() : 0;
    if (is_select) BreakTiesOfWindows(query->Cast<SelectNode>(), session_);
    if (!HasLimit(*query) && !IsDistinctOn(*query)) return;
    // A correlated subquery cannot be bound by itself.
    Holds([&] { return (columns = Describe(*query).types.size()) > 0; });
    BreakTiesOfOrder(*query, columns);
  }

  bool TryToStage(QueryPtr& query) {
    // A CTE that is used twice keeps one state.
    const auto known = std::ranges::find_if(staged_, [&](const auto& one) {
      return one.first->Equals(query.get()) && one.first->ToString() == query->ToString();
    });
    if (known != staged_.end()) {
      query = known->second->Copy();
      return true;
    }
    QueryPtr staged = query->Copy();
    const size_t stage_count = plan_.stages.size();
    const auto stage = [&] {
      StageSelect(staged->Cast<SelectNode>());
      return !Describe(*staged).types.empty();
    };
    if (!Holds(stage)) {
      plan_.stages.resize(stage_count);
      return false;
    }
    std::swap(query, staged);
    staged_.emplace_back(std::move(staged), query->Copy());
    return true;
  }

  void StageSelect(SelectNode& select) {
    const Staging staging = {session_, [this](const duckdb::QueryNode& query) { return Describe(query); },
                             plan_.stages};
    const bool aggregates = Aggregates(select, session_);
    SpellOut(select, session_, staging.describe);
    if (IsDistinctOn(select)) DistinctOnToQualify(select);
    if (aggregates) StageAggregates(select, staging);
    if (HasWindow(select) && !StageWindows(select, staging)) BreakTiesOfWindows(select, session_);
    if (IsDistinct(select)) StageDistinct(select, staging);
    if (!HasLimit(select) || OrdersOf(select) == nullptr) return;
    // By its name, a column would be taken for the item that has that alias.
    for (duckdb::OrderByNode& order : *OrdersOf(select)) {
      const auto item = std::ranges::find_if(select.select_list,
                                             [&](const ExpressionPtr& one) { return one->Equals(*order.expression); });
      if (item != select.select_list.end())
        order.expression = Constant(static_cast<int32_t>(item - select.select_list.begin() + 1));
    }
    BreakTiesOfOrder(select, select.select_list.size());
  }

  static Table TableFor(const ResultHeader& header) {
    if (header.names.size() > kColumnsMax) Fail(ErrorKind::kInvalid, "a table has at most {} columns", kColumnsMax);
    std::vector<Column> columns;
    for (const auto& [name, type] : std::views::zip(header.names, header.types)) {
      const std::string lower = Lower(name);
      if (std::ranges::contains(kSystemColumnNames, lower) || lower == "deleted" || lower.starts_with(kReservedPrefix))
        Fail(ErrorKind::kInvalid, "{} is the name of a column that Ingot fills; give it another with AS", name);
      if (std::ranges::contains(columns, lower, [](const Column& column) { return Lower(column.name); }))
        Fail(ErrorKind::kInvalid, "there are two columns named {}; give one another name with AS", name);
      columns.push_back({.name = name, .type = TypeToHold(name, type)});
    }
    return DerivedTable(TableKind::kView, std::move(columns));
  }

  Session session_;
  ViewPlan plan_;
  bool may_stage_ = true;
  std::vector<std::pair<QueryPtr, QueryPtr>> staged_;  // Each SELECT before and after.
};

void ReplaceStates(const ViewPlan& plan, duckdb::QueryNode& query) {
  for (auto& cte : query.cte_map.map) ReplaceStates(plan, *cte.second->query->node);
  ForEachInnerQuery(query, [&](QueryPtr& inner, duckdb::SubqueryExpression* /*in*/) { ReplaceStates(plan, *inner); });
  if (query.type != duckdb::QueryNodeType::SELECT_NODE) return;
  TableRefPtr& from = query.Cast<SelectNode>().from_table;
  if (SourceIn(*from) == nullptr || from->alias != kStateAlias) return;
  const Stage& stage = *std::ranges::find(plan.stages, DottedName(*SourceIn(*from)), &Stage::name);
  QueryPtr rows = stage.rows->Copy();
  ReplaceStates(plan, *rows);
  from = Subquery(stage.is_grouped() ? GroupsOf(stage, std::move(rows)) : std::move(rows), kStateAlias);
}

}  // namespace

duckdb::BaseTableRef* SourceIn(duckdb::TableRef& ref) {
  auto* table = ref.type == duckdb::TableReferenceType::BASE_TABLE ? &ref.Cast<duckdb::BaseTableRef>() : nullptr;
  return table != nullptr && table->at_clause ? table : nullptr;
}

void MarkAsSource(duckdb::BaseTableRef& table, const std::string& unit) {
  table.at_clause = duckdb::make_uniq<duckdb::AtClause>(unit, Constant(0));
}

std::vector<std::string> SourcesOf(duckdb::QueryNode& query) {
  std::vector<std::string> names;
  DeepWalk{.on_table = [&](duckdb::TableRef& ref) {
    if (const duckdb::BaseTableRef* source = SourceIn(ref)) names.push_back(DottedName(*source));
  }}(query);
  return names;
}

duckdb::unique_ptr<SelectNode> GroupsOf(const Stage& stage, QueryPtr rows) {
  auto groups = SelectAllFrom(Subquery(std::move(rows), kStateAlias));
  groups->select_list.clear();
  for (size_t place = 0; place < stage.key_count; ++place) {
    groups->select_list.push_back(ColumnRef(kStateAlias, ColumnName(place)));
    groups->groups.group_expressions.push_back(ColumnRef(kStateAlias, ColumnName(place)));
    groups->groups.grouping_sets.resize(1);
    groups->groups.grouping_sets.front().insert(place);
  }
  for (size_t place = 0; const Measure& measure : stage.measures)
    groups->select_list.push_back(Named(MeasureName(place++), measure.call->Copy()));
  return groups;
}

QueryPtr WithoutStates(const ViewPlan& plan) {
  QueryPtr query = plan.stages.back().rows->Copy();
  ReplaceStates(plan, *query);
  return query;
}

const Table& TableOf(const Snapshot& snapshot, const Task& view, size_t stage) {
  const Table& table = snapshot.definitions->GetTable(view.target_id);
  return stage < table.states.size() ? table.states[stage] : table;
}

ViewPlan PlanQueryOfView(Engine& engine, const Snapshot& snapshot, SqlText query, int64_t revision) {
  return ViewPlanner(engine, snapshot, revision).Plan(query);
}

std::shared_ptr<const ViewPlan> PlanView(Engine& engine, const Snapshot& snapshot, const Task& view) {
  auto plan = std::make_shared<const ViewPlan>(PlanQueryOfView(engine, snapshot, {view.sql}, view.revision));
  const Table& table = snapshot.definitions->GetTable(view.target_id);
  bool fits = plan->stages.size() == table.states.size() + 1;
  for (size_t place = 0; fits && place < plan->stages.size(); ++place)
    fits = plan->stages[place].table.columns == TableOf(snapshot, view, place).columns;
  if (!fits)
    Fail(ErrorKind::kInvalid,
         "its query no longer gives the columns that it holds; CREATE OR REPLACE derives it again");
  return plan;
}

InputVersions VersionsReadBy(const Snapshot& snapshot, const Task& view) {
  InputVersions versions;
  for (const Trigger* trigger : snapshot.definitions->TriggersOf(view)) {
    if (!trigger->IsFilling()) versions[trigger->table_id] = snapshot.WindowOf(*trigger).version;
  }
  return versions;
}

}  // namespace ingot
