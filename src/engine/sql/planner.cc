// The Planner's part for queries and expressions.
#include "engine/sql/planner.h"

#include "base/core/allocation_watch.h"
#include "base/core/text.h"
#include "engine/sql/allowed_functions.h"
#include "engine/sql/clock_functions.h"
#include "engine/sql/decimal_faults.h"
#include "engine/sql/duckdb_faults.h"
#include "engine/sql/guards.h"
#include "engine/sql/json_operators.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

using duckdb::LogicalType;
using duckdb::ParsedExpression;
using duckdb::Value;

bool WillBeReplaced(const ParsedExpression& expression) {
  return IsJsonOperator(expression) || MayMeetFault(expression) || ReadsClock(expression) ||
         As<duckdb::SubqueryExpression>(expression) != nullptr ||
         As<duckdb::ParameterExpression>(expression) != nullptr;
}

bool IsUnionByName(const duckdb::SetOperationNode& operation) {
  return operation.setop_type == duckdb::SetOperationType::UNION_BY_NAME;
}

// By LIMIT or DISTINCT ON, with nothing to say which.
bool PicksAnyRows(const duckdb::QueryNode& query) {
  const auto has = [&](duckdb::ResultModifierType type) {
    return std::ranges::any_of(query.modifiers, [&](const auto& modifier) { return modifier->type == type; });
  };
  using Type = duckdb::ResultModifierType;
  return !has(Type::ORDER_MODIFIER) && (has(Type::LIMIT_MODIFIER) || has(Type::LIMIT_PERCENT_MODIFIER) ||
                                        (has(Type::DISTINCT_MODIFIER) && !IsDistinct(query)));
}

// A column is named after its expression, which must be the one the user wrote.
void FixColumnNames(duckdb::SelectNode& select, bool fixes_clock) {
  for (ExpressionPtr& item : select.select_list) {
    // With that name for an alias, current_date would refer to itself.
    if (!fixes_clock && As<duckdb::ColumnRefExpression>(*item) != nullptr) continue;
    if (Contains(*item, WillBeReplaced) && !MayExpand(*item)) item->SetAlias(item->GetName());
  }
}

// What a grouped query may group by: a longer path through one of these must still be seen to be made of it.
Expressions GroupedArrows(duckdb::QueryNode& query) {
  Expressions arrows;
  if (query.type != duckdb::QueryNodeType::SELECT_NODE) return arrows;
  auto& select = query.Cast<duckdb::SelectNode>();
  if (select.groups.group_expressions.empty()) return arrows;
  for (const Expressions* list : {&select.groups.group_expressions, &select.select_list}) {
    for (const ExpressionPtr& expression : *list) {
      if (IsJsonOperator(*expression)) arrows.push_back(expression->Copy());
    }
  }
  return arrows;
}

std::set<std::string> BareNames(duckdb::SelectNode& select) {
  std::set<std::string> names;
  const DeepWalk walk = {.on_expression = [&](ExpressionPtr& expression) {
    const auto* column = As<duckdb::ColumnRefExpression>(*expression);
    if (column != nullptr && !column->IsQualified()) names.insert(Lower(column->GetColumnName()));
    if (As<duckdb::PositionalReferenceExpression>(*expression) != nullptr) names.insert("#");
  }};
  ForEachExpression(select, walk);
  return names;
}

}  // namespace

Planner::Planner(PlanHost& host, StatementContext context, InputHandling input)
    : host_(host), context_(std::move(context)), input_(std::move(input)) {}

void Planner::PlanQuery(QueryPtr& query) {
  WithinMemory([&] { Plan(query, {.system_columns = SystemColumns::kAll}); });
}

Shape Planner::PlanRows(QueryPtr& query, SystemColumns system_columns) {
  Shape shape;
  WithinMemory([&] { shape = Plan(query, {true, system_columns}); });
  return shape;
}

void Planner::AddRelation(const std::string& name, TableRefPtr planned, Shape shape) {
  relations_[name] = {std::move(planned), std::move(shape)};
}

Shape Planner::Plan(QueryPtr& query, Role role) {
  const Scope outer = scope_;
  if (role.carries && (input_.guarded || input_.traced)) UnionToDistinct(query);
  const bool is_select = query->type == duckdb::QueryNodeType::SELECT_NODE;
  const bool is_set_operation = query->type == duckdb::QueryNodeType::SET_OPERATION_NODE;
  if (!is_select && !is_set_operation && query->type != duckdb::QueryNodeType::RECURSIVE_CTE_NODE) {
    FailAt(std::nullopt, "only a query can stand inside a query");
  }
  // At the top, a row that comes again is explained whichever others do.
  facts_.trace.is_volatile |=
      role.carries && role.system_columns == SystemColumns::kOfFirstTable && PicksAnyRows(*query);
  PlanCtes(*query, role);
  Shape shape;
  if (is_select) {
    shape = PlanSelect(query->Cast<duckdb::SelectNode>(), role);
  } else if (is_set_operation) {
    shape = PlanSetOperation(query->Cast<duckdb::SetOperationNode>(), role);
  } else {
    PlanRecursion(query->Cast<duckdb::RecursiveCTENode>());
    AvoidRecursionFaults(query);
  }
  // The carried columns must be there, and last, where UNION BY NAME would not leave them.
  const bool by_name = is_set_operation && IsUnionByName(query->Cast<duckdb::SetOperationNode>());
  if (role.carries && (shape.hidden.empty() || by_name)) {
    shape.alias = "combined";
    const std::vector<Shape> from = {shape};
    auto select = SelectAllFrom(Subquery(std::move(query), shape.alias));
    shape = ConfineStars(*select, from, SystemColumns::kNone);
    Carry(*select, from, shape);
    query = std::move(select);
  }
  scope_ = outer;
  return shape;
}

void Planner::PlanCtes(duckdb::QueryNode& query, Role role) {
  for (auto& [name, cte] : query.cte_map.map) {
    const bool recursive = cte->query->node->type == duckdb::QueryNodeType::RECURSIVE_CTE_NODE;
    NoteGap(role.carries && recursive, "a recursive query");
    Shape shape = Plan(cte->query->node, {.carries = role.carries && !recursive});
    for (const std::string& alias : cte->aliases) shape.names.push_back(Lower(alias));
    scope_.ctes[Lower(name)] = std::move(shape);
  }
}

Shape Planner::PlanSelect(duckdb::SelectNode& select, Role role) {
  if (!role.carries && !input_.guarded && !input_.traced) OfferToScatter(select);
  FromScope from = {.filter = select.where_clause.get(), .carries = role.carries};
  if (role.carries || input_.guarded || input_.traced) from.bare_names = BareNames(select);
  PlanFrom(select.from_table, from);
  FixColumnNames(select, context_.now_ms.has_value());
  Expressions looked_up = role.carries && input_.traced ? TraceLookups(select) : Expressions();
  facts_.trace.is_volatile |= select.sample != nullptr;
  const std::optional<GuardedInput> input = InputOf(from.shapes);
  if (input && Aggregates(select, host_)) {
    // Elsewhere in a grouped query, a subquery cannot name the input row.
    ExpressionPtr filter = std::exchange(select.where_clause, nullptr);
    scope_.enclosing.reset();
    PlanExpressions(select);
    scope_.enclosing = input;
    if (filter) PlanExpression(filter);
    select.where_clause = std::move(filter);
  } else {
    scope_.enclosing = input;
    PlanExpressions(select);
  }
  Shape shape = ConfineStars(select, from.shapes, IsDistinct(select) ? SystemColumns::kNone : role.system_columns);
  if (input) GuardSelect(select, *input, host_);
  if (role.carries) Carry(select, from.shapes, shape, std::move(looked_up));
  return shape;
}

Shape Planner::PlanSetOperation(duckdb::SetOperationNode& operation, Role role) {
  const bool keeps_rows =
      operation.setop_all && (IsUnionByName(operation) || operation.setop_type == duckdb::SetOperationType::UNION);
  NoteGap(role.carries && !keeps_rows, "INTERSECT, EXCEPT or a UNION that is sorted or by name");
  Shape shape;
  for (QueryPtr& side : operation.children) {
    const Shape other = Plan(side, {role.carries && keeps_rows, SystemColumns::kNone});
    shape.names.insert(shape.names.end(), other.names.begin(), other.names.end());
    shape.hidden = other.hidden;
    shape.tid = other.tid;
    shape.origin_row = other.origin_row;
    shape.bucket = other.bucket;
    shape.is_guardable |= other.is_guardable;
    shape.has_row_ids |= other.has_row_ids;
  }
  PlanExpressions(operation);
  return shape;
}

void Planner::PlanRecursion(duckdb::RecursiveCTENode& recursion) {
  Plan(recursion.left, {.system_columns = SystemColumns::kNone});
  scope_.ctes[Lower(recursion.ctename)] = {};
  Plan(recursion.right, {.system_columns = SystemColumns::kNone});
  PlanExpressions(recursion);
}

// The first item of a FROM that can be guarded, or else the input row of the query that this one stands in.
std::optional<GuardedInput> Planner::InputOf(std::span<const Shape> from) const {
  if (const Shape* own = InputAmong(from, &Shape::is_guardable)) {
    GuardedInput input = {own->alias, own->names};
    for (const Shape& other : from) {
      if (other.is_guardable && &other != own && input_.carries_buckets)
        input.others.push_back({other.alias, other.names});
    }
    return input;
  }
  std::optional<GuardedInput> enclosing = scope_.enclosing;
  if (!enclosing) return enclosing;
  enclosing->is_enclosing = true;
  enclosing->others.clear();
  for (const Shape& shape : from) {
    if (EqualsIgnoringCase(shape.alias, enclosing->alias)) return std::nullopt;
    std::erase_if(enclosing->names, [&](const std::string& name) { return std::ranges::contains(shape.names, name); });
  }
  return enclosing;
}

void Planner::Carry(duckdb::SelectNode& select, const std::vector<Shape>& from, Shape& result, Expressions looked_up) {
  const Shape* input = InputAmong(from, &Shape::has_row_ids);
  const bool aggregates = Aggregates(select, host_);
  facts_.aggregates |= aggregates;
  const bool grouped = aggregates || (input != nullptr && DistinctToGroups(select));
  const bool distinct = IsDistinct(select);
  const auto add = [&](const char* name, const LogicalType& type, ExpressionPtr value) {
    select.select_list.push_back(Named(name, value ? std::move(value) : CastTo(type, Constant(Value()))));
    result.hidden.emplace_back(name);
  };

  const bool has_origin = !grouped && !distinct && !from.empty() && !from.front().tid.empty();
  add(kCarriedTid, LogicalType::VARCHAR, has_origin ? ColumnRef(from.front().alias, from.front().tid) : nullptr);
  add(kCarriedOriginRow, LogicalType::BIGINT,
      has_origin ? ColumnRef(from.front().alias, from.front().origin_row) : nullptr);
  result.tid = kCarriedTid;
  result.origin_row = kCarriedOriginRow;
  if (input_.carries_buckets) {
    const bool has_bucket = has_origin && !from.front().bucket.empty();
    add(kCarriedBucket, LogicalType::BIGINT, has_bucket ? ColumnRef(from.front().alias, from.front().bucket) : nullptr);
    result.bucket = kCarriedBucket;
  }
  if (!input_.guarded && !input_.traced) return;

  ExpressionPtr row_ids = input != nullptr ? ColumnRef(input->alias, kRowIds) : nullptr;
  if (input_.traced) row_ids = TracedRowIds(select, from, std::move(looked_up));
  NoteGap(row_ids && distinct, "a DISTINCT that is sorted, limited or over unnest");
  if (distinct) row_ids = nullptr;
  facts_.trace.combines_rows |= grouped;
  result.has_row_ids = row_ids != nullptr;
  result.is_windowed = row_ids && input != nullptr && input->is_windowed;
  result.is_guardable = row_ids && !aggregates && InputAmong(from, &Shape::is_guardable) != nullptr &&
                        (input_.traced || input->is_guardable);
  if (row_ids && grouped) row_ids = Call("flatten", ListOf(Call("list", ListOf(std::move(row_ids)))));
  add(kRowIds, LogicalType::LIST(LogicalType::BIGINT), std::move(row_ids));
}

void Planner::OfferToScatter(duckdb::SelectNode& select) {
  if (select.from_table->type != duckdb::TableReferenceType::BASE_TABLE || context_.window || context_.task_revision ||
      scope_.view_point.is_named)
    return;
  auto& named = select.from_table->Cast<duckdb::BaseTableRef>();
  // Other nodes are given the live segments.
  if (named.at_clause && named.at_clause->Unit().ends_with(kAtVersion)) {
    duckdb::unique_ptr<duckdb::TableRef> copy = named.Copy();
    if (ReadPointOf(copy->Cast<duckdb::BaseTableRef>()).seal != nullptr) return;
  }
  const std::string name = DottedName(named);
  const Definitions& definitions = *host_.snapshot().definitions;
  const Table* table =
      definitions.tables.contains(name) ? definitions.FindTable(name) : definitions.FindTableOfView(name);
  if (table == nullptr || scope_.ctes.contains(name) || definitions.views.contains(name)) return;
  if (!host_.rights().MayUse(table->name)) return;
  const std::string alias = AliasOf(*select.from_table);
  const std::optional<std::string> gathered = host_.Scatter(select, *table, context_.parameters);
  if (!gathered) return;
  const std::string relation = std::format("{}_gathered_{}", kReservedPrefix, relations_.size());
  AddRelation(relation, InternalTableRef(*gathered),
              {.system = {kSystemColumnNames.begin(), kSystemColumnNames.end()}});
  select.from_table = TableNamed(relation, alias);
}

void Planner::PlanExpressions(duckdb::QueryNode& query) {
  const Expressions keep_whole = GroupedArrows(query);
  ForEachExpression(query, [&](ExpressionPtr& expression) { PlanExpression(expression, keep_whole); });
}

void Planner::PlanExpression(ExpressionPtr& expression, const Expressions& keep_whole) {
  const ExpressionVisitor plan_part = [&](ExpressionPtr& part) { PlanExpression(part, keep_whole); };
  if (IsJsonOperator(*expression)) {
    const std::string kind = JsonKindTested(*expression);
    PlanJsonOperator(expression, host_, keep_whole, plan_part);
    const auto* document = As<duckdb::ColumnRefExpression>(*expression->Cast<duckdb::FunctionExpression>().children[0]);
    if (document != nullptr && EqualsIgnoringCase(document->GetColumnName(), "entry") &&
        facts_.entry_json_kind.value_or("").empty()) {
      facts_.entry_json_kind = kind;
    }
    return;
  }
  if (const auto* parameter = As<duckdb::ParameterExpression>(*expression)) {
    expression = Named(expression->GetAlias(), ParameterValue(*parameter));
    return;
  }
  if (context_.now_ms) FixClock(expression, *context_.now_ms);
  facts_.trace.is_volatile |= input_.traced && IsVolatile(*expression);
  if (const auto* call = As<duckdb::FunctionExpression>(*expression)) CheckScalarFunction(*call);
  if (auto* column = As<duckdb::ColumnRefExpression>(*expression)) ShortenQualifier(*column, scope_.aliases);
  if (auto* subquery = As<duckdb::SubqueryExpression>(*expression)) Plan(subquery->subquery->node, {});
  ForEachChild(*expression, plan_part);
  AvoidFaults(expression);
}

ExpressionPtr Planner::ParameterValue(const duckdb::ParameterExpression& parameter) {
  const std::string name = Lower(parameter.identifier);
  if (context_.window && (name == kParentVersion || name == kCurrentVersion)) {
    const VersionRange& versions = context_.window->versions;
    return Constant(Value::BIGINT(name == kParentVersion ? versions.after : versions.up_to));
  }
  const auto found = context_.parameters.find(name);
  if (found == context_.parameters.end()) {
    FailAt(PositionOf(parameter.GetQueryLocation()),
           ":{} has no value; parameters belong in tasks, which a trigger or EXECUTE … USING binds, or come with a "
           "request as params",
           name);
  }
  ExpressionPtr value = ParseStoredExpression(found->second);
  if (value->HasParameter()) FailAt(std::nullopt, "the value of :{} cannot use a parameter", name);
  PlanExpression(value);
  return value;
}

}  // namespace ingot
