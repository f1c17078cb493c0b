#include "engine/sql/tree.h"

#include <charconv>

#include "base/core/text.h"
#include "storage/catalog/table.h"

namespace ingot {
namespace {

using duckdb::ExceptionType;
using duckdb::make_uniq;
using duckdb::ParsedExpression;
using duckdb::TableReferenceType;

void VisitPresent(ExpressionPtr& expression, const ExpressionVisitor& visit) {
  if (expression) visit(expression);
}

// DuckDB offers the names nearest to a wrong one, and the columns that the Planner added may be among them.
std::string WithoutHiddenCandidates(std::string message) {
  const size_t list = message.find("Candidate bindings: ");
  for (size_t at = 0; (at = message.find(kReservedPrefix, list)) != std::string::npos;) {
    const size_t begin = message.rfind('"', at);
    const size_t end = std::min(message.find('"', at), message.size() - 1) + 1;
    if (begin == std::string::npos || begin < list) break;
    const bool is_first = message[begin - 2] != ',';
    message.erase(is_first ? begin : begin - 2, end - begin + 2);
  }
  return message.ends_with("Candidate bindings: ") ? message.substr(0, list) : message;
}

ErrorKind KindOf(ExceptionType type) {
  switch (type) {
    case ExceptionType::CONVERSION:
    case ExceptionType::OUT_OF_RANGE:
    case ExceptionType::INVALID_INPUT:
    case ExceptionType::DIVIDE_BY_ZERO:
    case ExceptionType::DECIMAL:
    case ExceptionType::NOT_IMPLEMENTED:  // As for an unknown time zone.
      return ErrorKind::kData;
    case ExceptionType::OUT_OF_MEMORY:
      return ErrorKind::kLimit;
    case ExceptionType::IO:
      return ErrorKind::kUnavailable;
    default:
      return ErrorKind::kInvalid;
  }
}

}  // namespace

ExpressionPtr Constant(duckdb::Value value) { return make_uniq<duckdb::ConstantExpression>(std::move(value)); }

ExpressionPtr ColumnRef(const std::string& column) { return make_uniq<duckdb::ColumnRefExpression>(column); }

ExpressionPtr ColumnRef(const std::string& relation, const std::string& column) {
  return make_uniq<duckdb::ColumnRefExpression>(column, relation);
}

ExpressionPtr Call(const std::string& function, Expressions arguments) {
  return make_uniq<duckdb::FunctionExpression>(function, std::move(arguments));
}

ExpressionPtr CastTo(const duckdb::LogicalType& type, ExpressionPtr value) {
  const duckdb::optional_idx location = value->GetQueryLocation();
  auto cast = make_uniq<duckdb::CastExpression>(type, std::move(value));
  cast->SetQueryLocation(location);
  return cast;
}

ExpressionPtr Compare(ExpressionPtr left, duckdb::ExpressionType comparison, ExpressionPtr right) {
  return make_uniq<duckdb::ComparisonExpression>(comparison, std::move(left), std::move(right));
}

ExpressionPtr Operator(duckdb::ExpressionType type, ExpressionPtr operand) {
  return make_uniq<duckdb::OperatorExpression>(type, std::move(operand));
}

ExpressionPtr Named(std::string alias, ExpressionPtr expression) {
  expression->SetAlias(std::move(alias));
  return expression;
}

ExpressionPtr And(ExpressionPtr left, ExpressionPtr right) {
  if (!left || !right) return left ? std::move(left) : std::move(right);
  return make_uniq<duckdb::ConjunctionExpression>(duckdb::ExpressionType::CONJUNCTION_AND, std::move(left),
                                                  std::move(right));
}

ExpressionPtr If(ExpressionPtr condition, ExpressionPtr then, ExpressionPtr otherwise) {
  auto choice = make_uniq<duckdb::CaseExpression>();
  choice->case_checks.push_back({std::move(condition), std::move(then)});
  choice->else_expr = std::move(otherwise);
  return choice;
}

duckdb::unique_ptr<duckdb::SelectNode> SelectAllFrom(TableRefPtr from) {
  auto select = make_uniq<duckdb::SelectNode>();
  select->select_list.push_back(make_uniq<duckdb::StarExpression>());
  select->from_table = std::move(from);
  return select;
}

duckdb::unique_ptr<duckdb::SelectStatement> AsStatement(QueryPtr query) {
  auto statement = make_uniq<duckdb::SelectStatement>();
  statement->node = std::move(query);
  return statement;
}

TableRefPtr Subquery(QueryPtr query, std::string alias) {
  return make_uniq<duckdb::SubqueryRef>(AsStatement(std::move(query)), std::move(alias));
}

TableRefPtr TableNamed(const std::string& dotted_name, std::string alias) {
  auto table = make_uniq<duckdb::BaseTableRef>();
  // DottedName gives back the same, however the parts are shared out.
  const size_t dot = dotted_name.rfind('.');
  table->table_name = dotted_name.substr(dot + 1);
  if (dot != std::string::npos) table->schema_name = dotted_name.substr(0, dot);
  table->alias = std::move(alias);
  return table;
}

duckdb::unique_ptr<duckdb::JoinRef> JoinOf(TableRefPtr left, duckdb::JoinType type, TableRefPtr right,
                                           ExpressionPtr condition) {
  auto join = make_uniq<duckdb::JoinRef>();
  join->left = std::move(left);
  join->type = type;
  join->right = std::move(right);
  join->condition = condition ? std::move(condition) : Constant(duckdb::Value::BOOLEAN(true));
  return join;
}

std::string AliasOf(const duckdb::TableRef& ref) {
  const bool goes_by_name = ref.alias.empty() && ref.type == TableReferenceType::BASE_TABLE;
  return goes_by_name ? ref.Cast<duckdb::BaseTableRef>().table_name : ref.alias;
}

std::string DottedName(const duckdb::BaseTableRef& table) {
  std::string name = table.table_name;
  for (const std::string& part : {table.schema_name, table.catalog_name}) {
    if (!part.empty()) name.insert(0, part + ".");
  }
  return Lower(name);
}

void ShortenQualifier(duckdb::ColumnRefExpression& column, const std::map<std::string, std::string>& aliases) {
  auto& parts = column.column_names;
  for (size_t length = std::min<size_t>(3, parts.size() - 1); length >= 2; --length) {
    const auto found = aliases.find(Lower(Join(parts | std::views::take(length), ".")));
    if (found == aliases.end()) continue;
    parts.erase(parts.begin() + 1, parts.begin() + static_cast<ptrdiff_t>(length));
    parts.front() = found->second;
    return;
  }
}

void ForEachChild(ParsedExpression& expression, const ExpressionVisitor& visit) {
  duckdb::ParsedExpressionIterator::EnumerateChildren(expression, visit);
}

void ForEachExpression(duckdb::QueryNode& query, const ExpressionVisitor& visit) {
  if (query.type == duckdb::QueryNodeType::SELECT_NODE) {
    auto& select = query.Cast<duckdb::SelectNode>();
    std::ranges::for_each(select.select_list, visit);
    std::ranges::for_each(select.groups.group_expressions, visit);
    for (ExpressionPtr* clause : {&select.where_clause, &select.having, &select.qualify}) VisitPresent(*clause, visit);
  }
  duckdb::ParsedExpressionIterator::EnumerateQueryNodeModifiers(query, visit);
}

void ForEachExpression(duckdb::TableRef& ref, const ExpressionVisitor& visit) {
  if (ref.type == TableReferenceType::JOIN) {
    VisitPresent(ref.Cast<duckdb::JoinRef>().condition, visit);
  } else if (ref.type == TableReferenceType::EXPRESSION_LIST) {
    for (auto& row : ref.Cast<duckdb::ExpressionListRef>().values) std::ranges::for_each(row, visit);
  } else if (ref.type == TableReferenceType::TABLE_FUNCTION) {
    ForEachChild(*ref.Cast<duckdb::TableFunctionRef>().function, visit);
  } else if (ref.type == TableReferenceType::PIVOT) {
    auto& pivot = ref.Cast<duckdb::PivotRef>();
    std::ranges::for_each(pivot.aggregates, visit);
    for (duckdb::PivotColumn& column : pivot.pivots) {
      std::ranges::for_each(column.pivot_expressions, visit);
      for (duckdb::PivotColumnEntry& entry : column.entries) VisitPresent(entry.expr, visit);
    }
  }
}

std::string QualifierOf(const duckdb::ColumnRefExpression& column) {
  return column.IsQualified() ? column.column_names[column.column_names.size() - 2] : "";
}

bool IsParameter(const ParsedExpression& expression, std::string_view name) {
  const auto* parameter = As<duckdb::ParameterExpression>(expression);
  return parameter != nullptr && EqualsIgnoringCase(parameter->identifier, name);
}

void ForEachConjunct(const ParsedExpression& condition, const std::function<void(const ParsedExpression&)>& visit) {
  if (condition.GetExpressionType() != duckdb::ExpressionType::CONJUNCTION_AND) {
    visit(condition);
    return;
  }
  for (const auto& term : condition.Cast<duckdb::ConjunctionExpression>().children) ForEachConjunct(*term, visit);
}

bool Contains(const ParsedExpression& expression, const std::function<bool(const ParsedExpression&)>& test) {
  bool found = test(expression);
  duckdb::ParsedExpressionIterator::EnumerateChildren(
      expression, [&](const ParsedExpression& child) { found = found || Contains(child, test); });
  return found;
}

void DeepWalk::operator()(ExpressionPtr& expression) const {
  if (!expression) return;
  ForEachChild(*expression, std::cref(*this));
  if (auto* subquery = As<duckdb::SubqueryExpression>(*expression)) (*this)(*subquery->subquery->node);
  on_expression(expression);
}

void DeepWalk::operator()(duckdb::TableRef& ref) const {
  if (ref.type == TableReferenceType::JOIN) {
    (*this)(*ref.Cast<duckdb::JoinRef>().left);
    (*this)(*ref.Cast<duckdb::JoinRef>().right);
  } else if (ref.type == TableReferenceType::SUBQUERY) {
    (*this)(*ref.Cast<duckdb::SubqueryRef>().subquery->node);
  } else if (ref.type == TableReferenceType::PIVOT) {
    (*this)(*ref.Cast<duckdb::PivotRef>().source);
  } else if (ref.type == TableReferenceType::SHOW_REF && ref.Cast<duckdb::ShowRef>().query) {
    (*this)(*ref.Cast<duckdb::ShowRef>().query);
  }
  ForEachExpression(ref, std::cref(*this));
  on_table(ref);
}

void DeepWalk::operator()(duckdb::QueryNode& query) const {
  (*this)(query.cte_map);
  if (query.type == duckdb::QueryNodeType::SELECT_NODE) {
    (*this)(*query.Cast<duckdb::SelectNode>().from_table);
  } else if (query.type == duckdb::QueryNodeType::SET_OPERATION_NODE) {
    for (auto& side : query.Cast<duckdb::SetOperationNode>().children) (*this)(*side);
  } else if (query.type == duckdb::QueryNodeType::RECURSIVE_CTE_NODE) {
    (*this)(*query.Cast<duckdb::RecursiveCTENode>().left);
    (*this)(*query.Cast<duckdb::RecursiveCTENode>().right);
  }
  ForEachExpression(query, std::cref(*this));
}

void DeepWalk::operator()(duckdb::CommonTableExpressionMap& ctes) const {
  for (auto& cte : ctes.map) (*this)(*cte.second->query->node);
}

std::optional<size_t> PositionOf(duckdb::optional_idx location) {
  return location.IsValid() ? std::optional<size_t>(location.GetIndex()) : std::nullopt;
}

Error FromDuckDb(const duckdb::ErrorData& error) {
  std::optional<size_t> position;
  if (const auto found = error.ExtraInfo().find("position"); found != error.ExtraInfo().end()) {
    std::from_chars(found->second.data(), found->second.data() + found->second.size(), position.emplace());
  }
  std::string message = error.RawMessage();
  if (error.Type() == ExceptionType::OUT_OF_MEMORY) {
    // The rest is advice about DuckDB's settings.
    message = "the statement needs more memory than --memory-limit allows: " + message.substr(0, message.find('\n'));
  }
  message = WithoutHiddenCandidates(duckdb::StringUtil::Replace(message, "\n\t", "\n  "));
  // DuckDB calls every subquery so, and the Planner has made one of each table.
  if (constexpr std::string_view kSubquery = "Values list \""; message.starts_with(kSubquery))
    message.erase(0, kSubquery.size() - 1);
  message.erase(message.find_last_not_of(" \n") + 1);
  return {KindOf(error.Type()), message, position};
}

}  // namespace ingot
