#include "engine/view/determinism.h"

#include "base/core/text.h"
#include "engine/sql/allowed_functions.h"
#include "engine/sql/clock_functions.h"
#include "engine/sql/guards.h"
#include "engine/sql/location.h"
#include "engine/sql/shape.h"
#include "engine/sql/tree.h"
#include "engine/view/inlining.h"
#include "engine/view/view_plan.h"

namespace ingot {
namespace {

using duckdb::ExpressionType;
using duckdb::ParsedExpression;
using duckdb::ResultModifierType;

constexpr auto kOrderedAggregates =
    std::to_array<std::string_view>({"array_agg", "first", "group_concat", "json_group_array", "json_group_object",
                                     "last", "list", "listagg", "string_agg"});
constexpr auto kPicksByMax = std::to_array<std::string_view>({"arg_max", "argmax", "max_by"});
constexpr auto kPicksByMin = std::to_array<std::string_view>({"arg_min", "argmin", "min_by"});
constexpr auto kPicksAmongTies =
    std::to_array<std::string_view>({"any_value", "arbitrary", "arg_max_null", "arg_min_null", "mode"});
constexpr auto kSamplingAggregates =
    std::to_array<std::string_view>({"approx_quantile", "approx_top_k", "reservoir_quantile"});

bool MeetsTies(const std::string& aggregate) {
  const auto is_among = [&](const auto& names) { return std::ranges::contains(names, aggregate); };
  return is_among(kOrderedAggregates) || is_among(kPicksByMax) || is_among(kPicksByMin) || is_among(kPicksAmongTies);
}

// As the extreme of a pair, which can be put together from parts.
ExpressionPtr PickAsExtreme(duckdb::FunctionExpression& call, const char* extreme) {
  ExpressionPtr filter = std::move(call.filter);
  for (const ExpressionPtr& argument : call.children)
    filter = And(std::move(filter), Operator(ExpressionType::OPERATOR_IS_NOT_NULL, argument->Copy()));
  ExpressionPtr best = Call(extreme, ListOf(Call("struct_pack", ListOf(Named("by", std::move(call.children[1])),
                                                                       Named("value", std::move(call.children[0]))))));
  best->Cast<duckdb::FunctionExpression>().filter = std::move(filter);
  return Call("struct_extract", ListOf(std::move(best), Constant("value")));
}

void SettleAggregate(ExpressionPtr& expression) {
  auto& call = expression->Cast<duckdb::FunctionExpression>();
  const std::string name = Lower(call.function_name);
  if (!MeetsTies(name)) return;
  duckdb::vector<duckdb::OrderByNode>& orders = call.order_bys->orders;
  const bool picks_by_max = std::ranges::contains(kPicksByMax, name);
  if (orders.empty() && call.children.size() == 2 && (picks_by_max || std::ranges::contains(kPicksByMin, name))) {
    std::string alias = expression->GetAlias();
    expression = Named(std::move(alias), PickAsExtreme(call, picks_by_max ? "max" : "min"));
    return;
  }
  if (orders.empty() && name == "any_value") {
    call.function_name = "min";
    return;
  }
  if (name.starts_with("json_") ||
      (orders.empty() && !call.distinct && std::ranges::contains(kOrderedAggregates, name))) {
    RefuseInView(PositionOf(call.GetQueryLocation()),
                 name + "(…), whose result depends on the order in which rows are read",
                 name.starts_with("json_") ? "write to_json(list(x ORDER BY …))"
                                           : std::format("give it one, as in {}(x ORDER BY …)", name));
  }
  for (const ExpressionPtr& argument : call.children) {
    if (!argument->IsScalar()) orders.push_back(Ascending(argument->Copy()));
  }
}

// DuckDB's parser makes list_sort(list(x)) of list(x ORDER BY x).
void RestoreOrderOfList(ExpressionPtr& expression) {
  const auto* sort = As<duckdb::FunctionExpression>(*expression);
  auto* list = sort != nullptr && sort->function_name == "list_sort" && !sort->children.empty()
                   ? As<duckdb::FunctionExpression>(*sort->children.front())
                   : nullptr;
  if (list != nullptr && (list->function_name == "list" || list->function_name == "array_agg") &&
      list->order_bys->orders.empty())
    list->order_bys->orders.push_back(Ascending(list->children.front()->Copy()));
}

bool IgnoresFrame(const duckdb::WindowExpression& window) {
  constexpr std::array kTypes = {ExpressionType::WINDOW_ROW_NUMBER, ExpressionType::WINDOW_NTILE,
                                 ExpressionType::WINDOW_LAG, ExpressionType::WINDOW_LEAD};
  return std::ranges::contains(kTypes, window.type);
}

bool CountsRows(const duckdb::WindowExpression& window) {
  using Boundary = duckdb::WindowBoundary;
  constexpr std::array kBoundaries = {Boundary::CURRENT_ROW_ROWS, Boundary::EXPR_PRECEDING_ROWS,
                                      Boundary::EXPR_FOLLOWING_ROWS};
  return std::ranges::contains(kBoundaries, window.start) || std::ranges::contains(kBoundaries, window.end);
}

bool IsRank(const duckdb::WindowExpression& window) {
  constexpr std::array kTypes = {ExpressionType::WINDOW_RANK, ExpressionType::WINDOW_RANK_DENSE,
                                 ExpressionType::WINDOW_PERCENT_RANK, ExpressionType::WINDOW_CUME_DIST};
  return std::ranges::contains(kTypes, window.type);
}

bool DependsOnOrderInFrame(const duckdb::WindowExpression& window) {
  return window.type == ExpressionType::WINDOW_AGGREGATE ? MeetsTies(Lower(window.function_name))
                                                         : !IsRank(window) && !IgnoresFrame(window);
}

void CheckWindow(const duckdb::WindowExpression& window) {
  if (!window.orders.empty() || !window.arg_orders.empty() || IsRank(window)) return;
  const std::string name = Lower(window.function_name);
  // Numbering the rows of a partition in any order is how repeats are dropped.
  const bool needs_order = window.type == ExpressionType::WINDOW_AGGREGATE
                               ? CountsRows(window) || std::ranges::contains(kOrderedAggregates, name)
                               : window.type != ExpressionType::WINDOW_ROW_NUMBER || window.partitions.empty();
  if (!needs_order) return;
  RefuseInView(PositionOf(window.GetQueryLocation()), name + "(…) over a window whose rows have no order",
               "give the window an ORDER BY");
}

void SettleExpression(ExpressionPtr& expression) {
  const std::optional<size_t> position = PositionOf(expression->GetQueryLocation());
  if (ReadsClock(*expression)) {
    RefuseInView(position, expression->ToString() + ", as it would change while its input does not",
                 "keep the times in the view and compare them when you read it, or use a scheduled task");
  }
  if (DrawsLots(*expression))
    RefuseInView(position, expression->ToString() + ", which gives another value each time",
                 "use a hash of the row's values, or a task");
  if (const auto* window = As<duckdb::WindowExpression>(*expression)) CheckWindow(*window);
  const auto* call = As<duckdb::FunctionExpression>(*expression);
  if (call == nullptr) return;
  if (std::ranges::contains(kSamplingAggregates, Lower(call->function_name))) {
    RefuseInView(position,
                 Lower(call->function_name) + "(…), whose estimate depends on the order in which rows are read",
                 "use an exact one, such as quantile_cont");
  }
  SettleAggregate(expression);
}

void CheckItem(duckdb::TableRef& item) {
  const std::optional<size_t> position = PositionOf(item.query_location);
  if (item.sample)
    RefuseInView(position, "a sample, which has other rows each time", "filter on a hash of the row's values");
  if (item.type == duckdb::TableReferenceType::JOIN &&
      item.Cast<duckdb::JoinRef>().ref_type == duckdb::JoinRefType::POSITIONAL)
    RefuseInView(position, "a POSITIONAL JOIN, as tables have no order", "join on a column");
  if (item.type == duckdb::TableReferenceType::SHOW_REF)
    RefuseInView(position, "DESCRIBE or SUMMARIZE", "use a plain view");
  if (item.type != duckdb::TableReferenceType::TABLE_FUNCTION) return;
  if (const std::string_view function = FileFunctionOf(item.Cast<duckdb::TableFunctionRef>()); !function.empty())
    RefuseInView(position, std::format("{}, as files change without commits", function),
                 "land them, and read the bronze table");
}

void CheckChoices(duckdb::QueryNode& query, bool is_only_tested) {
  if (query.type == duckdb::QueryNodeType::SELECT_NODE) {
    auto& select = query.Cast<duckdb::SelectNode>();
    if (select.sample)
      RefuseInView({}, "a sample, which has other rows each time", "filter on a hash of the row's values");
    // A column is named after what the user wrote.
    for (ExpressionPtr& item : select.select_list) {
      if (As<duckdb::ColumnRefExpression>(*item) == nullptr && !MayExpand(*item)) item->SetAlias(item->GetName());
    }
  }
  if (HasLimit(query) && OrdersOf(query) == nullptr && !is_only_tested)
    RefuseInView({}, "a LIMIT without ORDER BY, which may take any rows", "say which come first");
  for (auto& cte : query.cte_map.map) CheckChoices(*cte.second->query->node, false);
  ForEachInnerQuery(query, [](QueryPtr& inner, const duckdb::SubqueryExpression* in) {
    CheckChoices(*inner, in != nullptr && in->subquery_type == duckdb::SubqueryType::EXISTS);
  });
}

// A table that an item of FROM may have its system columns from, and that a task or a view writes.
std::optional<std::string> RefinedTableIn(const Definitions& definitions, duckdb::TableRef& item) {
  std::optional<std::string> refined;
  DeepWalk{.on_table = [&](duckdb::TableRef& ref) {
    const Table* table = SourceIn(ref) != nullptr ? definitions.FindTable(DottedName(*SourceIn(ref))) : nullptr;
    if (table != nullptr && std::ranges::contains(std::views::values(definitions.tasks), table->id, &Task::target_id))
      refined = table->name;
  }}(item);
  return refined;
}

void CheckVersionColumns(const Definitions& definitions, duckdb::QueryNode& query) {
  for (auto& cte : query.cte_map.map) CheckVersionColumns(definitions, *cte.second->query->node);
  ForEachInnerQuery(
      query, [&](QueryPtr& inner, duckdb::SubqueryExpression* /*in*/) { CheckVersionColumns(definitions, *inner); });
  if (query.type != duckdb::QueryNodeType::SELECT_NODE) return;
  TableRefPtr& from = query.Cast<duckdb::SelectNode>().from_table;
  const ExpressionVisitor check = [&](ExpressionPtr& part) {
    ForEachChild(*part, check);
    const auto* column = As<duckdb::ColumnRefExpression>(*part);
    const std::string name = column != nullptr ? Lower(column->GetColumnName()) : "";
    if (name != "ingest_ms" && name != "last_tid") return;
    ForEachItem(from, [&](TableRefPtr& item) {
      const bool is_meant = !column->IsQualified() || EqualsIgnoringCase(QualifierOf(*column), AliasOf(*item));
      if (const std::optional<std::string> table = is_meant ? RefinedTableIn(definitions, *item) : std::nullopt) {
        RefuseInView(
            PositionOf(part->GetQueryLocation()),
            std::format("the {} of {}, which tells when it was refined, and so changes with a backlog or a rebuild",
                        name, *table),
            "use a time that the rows carry, such as the raw line's ingest_ms under a name of its own");
      }
    });
  };
  ForEachExpression(query, check);
  ForEachJoin(*from, [&](duckdb::JoinRef& join) { ForEachExpression(join, check); });
}

// Rows that are equal in these can take each other's place.
Expressions TieBreakersOf(duckdb::SelectNode& select, PlanHost& host) {
  Expressions values;
  const auto add = [&](const ParsedExpression& value) {
    ExpressionPtr copy = Named("", value.Copy());
    if (std::ranges::none_of(values, [&](const ExpressionPtr& known) { return known->Equals(*copy); }))
      values.push_back(std::move(copy));
  };
  const bool is_grouped = Aggregates(select, host);
  std::set<std::string> window_names;
  for (const ExpressionPtr& item : select.select_list) {
    if (item->IsWindow()) window_names.insert(Lower(item->GetAlias()));
    if (is_grouped && !item->IsWindow() && !item->IsScalar() && !MayExpand(*item)) add(*item);
  }
  const ExpressionVisitor find = [&](ExpressionPtr& part) {
    const auto* column = As<duckdb::ColumnRefExpression>(*part);
    if (column != nullptr && (column->IsQualified() || !window_names.contains(Lower(column->GetColumnName()))))
      add(*column);
    if (As<duckdb::LambdaExpression>(*part) == nullptr) ForEachChild(*part, find);
  };
  if (is_grouped) return values;
  std::ranges::for_each(select.select_list, find);
  if (select.qualify) find(select.qualify);
  return values;
}

}  // namespace

void RefuseInView(std::optional<size_t> position, const std::string& what, std::string_view way_out) {
  FailAt(position, "a materialized view cannot have {}; {}", what, way_out);
}

void RequireDeterminism(const Definitions& definitions, duckdb::QueryNode& query) {
  CheckVersionColumns(definitions, query);
  CheckChoices(query, false);
  DeepWalk{RestoreOrderOfList}(query);
  DeepWalk{SettleExpression, CheckItem}(query);
}

void BreakTiesOfWindows(duckdb::SelectNode& select, PlanHost& host) {
  std::optional<Expressions> breakers;
  const auto break_ties = [&](duckdb::vector<duckdb::OrderByNode>& orders) {
    if (!breakers) breakers = TieBreakersOf(select, host);
    for (const ExpressionPtr& value : *breakers) {
      if (std::ranges::none_of(orders, [&](const auto& order) { return order.expression->Equals(*value); }))
        orders.push_back(Ascending(value->Copy()));
    }
  };
  const ExpressionVisitor visit = [&](ExpressionPtr& part) {
    auto* window = As<duckdb::WindowExpression>(*part);
    if (window == nullptr) return ForEachChild(*part, visit);
    const bool orders_rows = IgnoresFrame(*window) || (CountsRows(*window) && !IsRank(*window));
    if (orders_rows) break_ties(window->orders);
    if (window->arg_orders.empty() ? orders_rows || !DependsOnOrderInFrame(*window) : IsRank(*window)) return;
    // More keys in the window's own order would change which rows are peers, and so its frame.
    if (window->arg_orders.empty() && !window->distinct) {
      for (const duckdb::OrderByNode& order : window->orders)
        window->arg_orders.emplace_back(order.type, order.null_order, order.expression->Copy());
    }
    window->distinct ? void(window->arg_orders.push_back(Ascending(window->children.front()->Copy())))
                     : break_ties(window->arg_orders);
  };
  ForEachExpression(select, visit);
}

void BreakTiesOfOrder(duckdb::QueryNode& query, size_t columns) {
  if (OrdersOf(query) == nullptr) {
    const auto distinct =
        std::ranges::find(query.modifiers, ResultModifierType::DISTINCT_MODIFIER, &duckdb::ResultModifier::type);
    if (distinct == query.modifiers.end()) return;
    query.modifiers.insert(distinct + 1, duckdb::make_uniq<duckdb::OrderModifier>());
  }
  duckdb::vector<duckdb::OrderByNode>& orders = *OrdersOf(query);
  if (!orders.empty() && IsStar(*orders.front().expression)) return;
  for (size_t place = 1; place <= columns; ++place) orders.push_back(Ascending(Constant(static_cast<int32_t>(place))));
}

bool HasModifier(const duckdb::QueryNode& query, ResultModifierType type) {
  return std::ranges::contains(query.modifiers, type, &duckdb::ResultModifier::type);
}

bool HasLimit(const duckdb::QueryNode& query) {
  return HasModifier(query, ResultModifierType::LIMIT_MODIFIER) ||
         HasModifier(query, ResultModifierType::LIMIT_PERCENT_MODIFIER);
}

duckdb::vector<duckdb::OrderByNode>* OrdersOf(duckdb::QueryNode& query) {
  const auto found =
      std::ranges::find(query.modifiers, ResultModifierType::ORDER_MODIFIER, &duckdb::ResultModifier::type);
  return found == query.modifiers.end() ? nullptr : &(*found)->Cast<duckdb::OrderModifier>().orders;
}

duckdb::OrderByNode Ascending(ExpressionPtr value) {
  return {duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_LAST, std::move(value)};
}

}  // namespace ingot
