#include "engine/sql/duckdb_faults.h"

#include <duckdb/parser/expression/type_expression.hpp>

#include "base/core/text.h"
#include "engine/sql/decimal_faults.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

using duckdb::ExpressionType;
using duckdb::WindowBoundary;

bool IsCallOf(const duckdb::ParsedExpression& expression, std::initializer_list<std::string_view> names) {
  const auto* call = As<duckdb::FunctionExpression>(expression);
  return call != nullptr && std::ranges::contains(names, Lower(call->function_name));
}

bool IsStrptime(const duckdb::ParsedExpression& expression) {
  return IsCallOf(expression, {"strptime", "try_strptime"});
}

const duckdb::TypeExpression* WrittenType(const duckdb::LogicalType& type) {
  if (type.id() != duckdb::LogicalTypeId::UNBOUND) return nullptr;
  return As<duckdb::TypeExpression>(*duckdb::UnboundType::GetTypeExpression(type));
}

bool LacksDigits(const duckdb::TypeExpression* type) {
  return type != nullptr && type->GetTypeName() == "DECIMAL" && type->GetChildren().empty();
}

bool HasPartWithoutDigits(const duckdb::TypeExpression* type) {
  return type != nullptr && (LacksDigits(type) || std::ranges::any_of(type->GetChildren(), [](const auto& part) {
                               return HasPartWithoutDigits(As<duckdb::TypeExpression>(*part));
                             }));
}

bool IsCastWithoutDigits(const duckdb::ParsedExpression& expression) {
  const auto* cast = As<duckdb::CastExpression>(expression);
  return cast != nullptr && LacksDigits(WrittenType(cast->cast_type));
}

// `(a, b) NOT IN (SELECT …)` is NULL as soon as either side has a NULL, although another column may differ.
bool IsRowNotIn(const duckdb::ParsedExpression& expression) {
  if (expression.GetExpressionType() != ExpressionType::OPERATOR_NOT) return false;
  const auto* in = As<duckdb::SubqueryExpression>(*expression.Cast<duckdb::OperatorExpression>().children.front());
  return in != nullptr && in->child && IsCallOf(*in->child, {"row"});
}

ExpressionPtr FailingOnNull(ExpressionPtr not_in) {
  const duckdb::Value message("NOT IN over several columns has met a NULL; write NOT EXISTS");
  return duckdb::make_uniq<duckdb::OperatorExpression>(ExpressionType::OPERATOR_COALESCE, std::move(not_in),
                                                       Call("error", ListOf(Constant(message))));
}

// A subquery's own WITH is evaluated for the wrong outer row if a further subquery reads it through a derived table.
void CheckCorrelatedCtes(duckdb::SubqueryExpression& subquery) {
  duckdb::QueryNode& query = *subquery.subquery->node;
  if (query.cte_map.map.empty()) return;
  const DeepWalk in_derived_table = {.on_table = [&](duckdb::TableRef& table) {
    if (table.type != duckdb::TableReferenceType::BASE_TABLE) return;
    const std::string name = DottedName(table.Cast<duckdb::BaseTableRef>());
    if (query.cte_map.map.contains(name))
      FailAt(PositionOf(table.query_location), "read {} directly here, or move its WITH out of the subquery", name);
  }};
  const DeepWalk in_subquery = {.on_table = [&](duckdb::TableRef& table) {
    if (table.type == duckdb::TableReferenceType::SUBQUERY) in_derived_table(table);
  }};
  DeepWalk{.on_expression = [&](ExpressionPtr& part) {
    if (auto* inner = As<duckdb::SubqueryExpression>(*part)) in_subquery(*inner->subquery->node);
  }}(query);
}

// Under CASE, COALESCE, AND or OR, try() mixes up rows or crashes. A lambda's body is given all of its rows.
ExpressionPtr InLambda(ExpressionPtr body) {
  auto lambda =
      duckdb::make_uniq<duckdb::LambdaExpression>(duckdb::vector<std::string>{"__ingot_once"}, std::move(body));
  ExpressionPtr once = Call("list_value", ListOf(Constant(duckdb::Value::BOOLEAN(true))));
  return Call("list_extract", ListOf(Call("list_transform", ListOf(std::move(once), ExpressionPtr(std::move(lambda)))),
                                     Constant(duckdb::Value::BIGINT(1))));
}

std::optional<double> ConstantNumber(const ExpressionPtr& value) {
  const auto* constant = value ? As<duckdb::ConstantExpression>(*value) : nullptr;
  if (constant == nullptr || constant->value.IsNull() || !constant->value.type().IsNumeric()) return std::nullopt;
  return constant->value.GetValue<double>();
}

// In rows after the current one.
std::optional<double> RowOf(WindowBoundary boundary, const ExpressionPtr& offset) {
  if (boundary == WindowBoundary::EXPR_FOLLOWING_ROWS) return ConstantNumber(offset);
  return boundary == WindowBoundary::EXPR_PRECEDING_ROWS ? ConstantNumber(offset).transform(std::negate())
                                                         : std::nullopt;
}

// DuckDB marks a descending order by the fraction's sign, and zero has none.
bool IsFirstOfDescending(const duckdb::ParsedExpression& expression) {
  if (!IsCallOf(expression, {"quantile_cont", "quantile_disc"})) return false;
  const auto& call = expression.Cast<duckdb::FunctionExpression>();
  if (call.children.size() != 1 || !call.order_bys || call.order_bys->orders.size() != 1) return false;
  const ExpressionPtr* fraction = &call.children.front();
  while (const auto* cast = As<duckdb::CastExpression>(**fraction)) fraction = &cast->child;
  return call.order_bys->orders.front().type == duckdb::OrderType::DESCENDING && ConstantNumber(*fraction) == 0.0;
}

void AvoidWindowFaults(duckdb::WindowExpression& window) {
  // A key that is given twice makes windows share partitions that differ.
  Expressions& keys = window.partitions;
  for (auto key = keys.begin(); key != keys.end();) {
    const bool is_repeated =
        std::any_of(keys.begin(), key, [&](const ExpressionPtr& earlier) { return earlier->Equals(**key); });
    key = is_repeated ? keys.erase(key) : key + 1;
  }
  // The default of lag or lead would be rounded to the places of the value.
  if (window.default_expr && !window.children.empty()) {
    ExpressionPtr& value = window.children.front();
    value = Call(kWithPlacesOfFunction, ListOf(std::move(value), window.default_expr->Copy()));
  }
  // RANGE 0 PRECEDING misses the row's peers.
  for (const auto& [boundary, offset] :
       {std::tie(window.start, window.start_expr), std::tie(window.end, window.end_expr)}) {
    const bool is_range =
        boundary == WindowBoundary::EXPR_PRECEDING_RANGE || boundary == WindowBoundary::EXPR_FOLLOWING_RANGE;
    if (!is_range || ConstantNumber(offset) != 0.0) continue;
    boundary = WindowBoundary::CURRENT_ROW_RANGE;
    offset.reset();
  }

  const std::optional<size_t> position = PositionOf(window.GetQueryLocation());
  const ExpressionType type = window.GetExpressionType();
  const std::optional<double> first = RowOf(window.start, window.start_expr);
  const std::optional<double> last = RowOf(window.end, window.end_expr);
  if (first && last && *first > *last) FailAt(position, "this frame ends before it starts");
  if (type == ExpressionType::WINDOW_FIRST_VALUE && window.orders.empty() && keys.empty() &&
      window.start != WindowBoundary::UNBOUNDED_PRECEDING) {
    FailAt(position, "first_value over a moving frame needs an ORDER BY in its window");
  }
  const bool ranks = type == ExpressionType::WINDOW_RANK || type == ExpressionType::WINDOW_PERCENT_RANK ||
                     type == ExpressionType::WINDOW_CUME_DIST;
  if (!window.arg_orders.empty() && (ranks || (window.distinct && !window.orders.empty()))) {
    FailAt(position, "{}{} cannot have an ORDER BY of its own here; put it in OVER (…), or sort the result",
           window.function_name, window.distinct ? " with DISTINCT" : "");
  }
}

}  // namespace

void RequireDecimalDigits(const duckdb::LogicalType& type, std::optional<size_t> position) {
  if (HasPartWithoutDigits(WrittenType(type))) FailAt(position, kMissingDigitsError);
}

bool MayMeetFault(const duckdb::ParsedExpression& expression) {
  return expression.GetExpressionType() == ExpressionType::OPERATOR_TRY || IsStrptime(expression) ||
         IsWindow(expression) || IsCastWithoutDigits(expression) || IsRowNotIn(expression) ||
         IsFirstOfDescending(expression);
}

void AvoidFaults(ExpressionPtr& expression) {
  auto* cast = As<duckdb::CastExpression>(*expression);
  if (cast != nullptr && !IsCastWithoutDigits(*cast))
    RequireDecimalDigits(cast->cast_type, PositionOf(cast->GetQueryLocation()));
  if (auto* subquery = As<duckdb::SubqueryExpression>(*expression)) CheckCorrelatedCtes(*subquery);
  if (!MayMeetFault(*expression)) return;
  if (auto* window = As<duckdb::WindowExpression>(*expression)) return AvoidWindowFaults(*window);
  const std::string alias = expression->GetAlias();
  expression->ClearAlias();
  if (cast != nullptr) {
    expression =
        Call(kToDecimalFunction, ListOf(std::move(cast->child), Constant(duckdb::Value::BOOLEAN(cast->try_cast))));
  } else if (IsStrptime(*expression)) {
    const bool gives_null = IsCallOf(*expression, {"try_strptime"});
    expression = Call(kFullYearFunction, ListOf(std::move(expression), Constant(duckdb::Value::BOOLEAN(gives_null))));
  } else if (IsRowNotIn(*expression)) {
    expression = FailingOnNull(std::move(expression));
  } else if (auto* quantile = As<duckdb::FunctionExpression>(*expression)) {
    quantile->order_bys->orders.front().type = duckdb::OrderType::ASCENDING;
    quantile->children.front() = Constant(duckdb::Value::DOUBLE(1));
  } else {
    expression = InLambda(std::move(expression));
  }
  expression->SetAlias(alias);
}

void AvoidFaults(const duckdb::JoinRef& join) {
  if (join.ref_type != duckdb::JoinRefType::ASOF || !join.condition) return;
  ForEachConjunct(*join.condition, [](const duckdb::ParsedExpression& term) {
    // It would match no NULL.
    if (term.GetExpressionType() == ExpressionType::COMPARE_NOT_DISTINCT_FROM)
      FailAt(PositionOf(term.GetQueryLocation()), "an ASOF JOIN takes = here; coalesce both sides to match NULLs");
  });
}

// DuckDB casts the second SELECT to the types of the first, even if nothing recurs.
void AvoidRecursionFaults(QueryPtr& query) {
  auto& recursion = query->Cast<duckdb::RecursiveCTENode>();
  bool recurs = !recursion.key_targets.empty();
  DeepWalk{.on_table = [&](duckdb::TableRef& table) {
    recurs |= table.type == duckdb::TableReferenceType::BASE_TABLE &&
              EqualsIgnoringCase(table.Cast<duckdb::BaseTableRef>().table_name, recursion.ctename);
  }}(*recursion.right);
  if (recurs) {
    // Those casts then stand by themselves, where the optimiser's guards find them.
    recursion.right = SelectAllFrom(Subquery(std::move(recursion.right), "__ingot_step"));
    return;
  }
  auto both = duckdb::make_uniq<duckdb::SetOperationNode>();
  both->setop_type = duckdb::SetOperationType::UNION;
  both->setop_all = recursion.union_all;
  both->children.push_back(std::move(recursion.left));
  both->children.push_back(std::move(recursion.right));
  both->cte_map = std::move(recursion.cte_map);
  both->modifiers = std::move(recursion.modifiers);
  query = std::move(both);
}

}  // namespace ingot
