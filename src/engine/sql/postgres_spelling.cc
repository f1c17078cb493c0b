#include "engine/sql/postgres_spelling.h"

#include <array>

#include "base/core/text.h"
#include "engine/sql/clock_functions.h"
#include "engine/sql/shape.h"

namespace ingot::postgres {
namespace {

using duckdb::ExpressionType;
using duckdb::FunctionExpression;
using duckdb::ParsedExpression;

// From DuckDB's names of types to those by which PostgreSQL names a column.
constexpr auto kTypeNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"bigint", "int8"},
    {"blob", "bytea"},
    {"boolean", "bool"},
    {"decimal", "numeric"},
    {"double", "float8"},
    {"float", "float4"},
    {"integer", "int4"},
    {"smallint", "int2"},
    {"time with time zone", "timetz"},
    {"timestamp with time zone", "timestamptz"},
    {"timestamp_ms", "timestamp"},
    {"timestamp_s", "timestamp"},
});

}  // namespace

Spelling::Spelling(std::span<const Token> tokens) : tokens_(tokens) {
  for (const Token& token : tokens) {
    if (token.kind == TokenKind::kQuotedName) quoted_names_.insert(token.Unquoted());
  }
}

std::span<const Token> Spelling::TokensAt(const ParsedExpression& expression) const {
  const std::optional<size_t> position = PositionOf(expression.GetQueryLocation());
  if (!position) return {};
  return {std::ranges::lower_bound(tokens_, *position, {}, &Token::offset), tokens_.end()};
}

bool Spelling::IsWrittenAs(const ParsedExpression& expression, std::string_view word) const {
  const std::span<const Token> tokens = TokensAt(expression);
  return !tokens.empty() && tokens.front().Is(word);
}

std::string Spelling::OwnNameOf(const ParsedExpression& item) const {
  if (const auto* column = As<duckdb::ColumnRefExpression>(item)) {
    // As an alias, current_date would refer to itself.
    return ReadsClock(item) ? "" : Folded(column->GetColumnName());
  }
  if (const auto* cast = As<duckdb::CastExpression>(item)) return OwnNameOf(*cast->child);
  if (const auto* collated = As<duckdb::CollateExpression>(item)) return OwnNameOf(*collated->child);
  if (const auto* choice = As<duckdb::CaseExpression>(item)) return OwnNameOf(*choice->else_expr);
  if (const auto* subquery = As<duckdb::SubqueryExpression>(item)) return NameOfSubquery(*subquery);
  const ExpressionType type = item.GetExpressionType();
  if (type == ExpressionType::OPERATOR_COALESCE) return "coalesce";
  if (type == ExpressionType::ARRAY_CONSTRUCTOR) return "array";
  if (type == ExpressionType::ARRAY_EXTRACT || type == ExpressionType::ARRAY_SLICE)
    return OwnNameOf(*item.Cast<duckdb::OperatorExpression>().children.front());
  if (IsWindow(item)) return item.Cast<duckdb::WindowExpression>().function_name;
  const auto* call = As<FunctionExpression>(item);
  if (call == nullptr || call->is_operator) return "";
  if (call->function_name == "timezone" || call->function_name == "row") return call->function_name;
  if (call->function_name.starts_with("to_") && !IsWrittenAs(item, call->function_name) && call->schema.empty())
    return "interval";
  if (IsWrittenAs(item, "trim")) return call->function_name == "trim" ? "btrim" : call->function_name;
  const std::span<const Token> tokens = TokensAt(item);
  if (tokens.size() > 1 && tokens[1].Is(".")) return call->function_name;
  const bool is_call = tokens.size() > 1 && tokens[0].IsName() && tokens[1].Is("(") && !tokens[0].Is("LIKE");
  return is_call ? Lower(tokens[0].Unquoted()) : "";
}

std::string Spelling::NameOfSubquery(const duckdb::SubqueryExpression& subquery) const {
  if (subquery.subquery_type == duckdb::SubqueryType::EXISTS) return "exists";
  const duckdb::QueryNode& query = *subquery.subquery->node;
  if (subquery.subquery_type != duckdb::SubqueryType::SCALAR || query.type != duckdb::QueryNodeType::SELECT_NODE)
    return "";
  const ParsedExpression& first = *query.Cast<duckdb::SelectNode>().select_list.front();
  // The parser makes ARRAY(query) into a CASE.
  if (As<duckdb::CaseExpression>(first) != nullptr && TokensAt(first).empty()) return "array";
  return first.HasAlias() ? first.GetAlias() : OwnNameOf(first);
}

std::string Spelling::NameOf(const ParsedExpression& item) const {
  if (std::string own = OwnNameOf(item); !own.empty()) return own;
  if (As<duckdb::CaseExpression>(item) != nullptr) return "case";
  const auto* cast = As<duckdb::CastExpression>(item);
  if (cast != nullptr && cast->cast_type == duckdb::LogicalType::INTERVAL) return "interval";
  const duckdb::TypeExpression* type = cast != nullptr ? WrittenTypeOf(*cast) : nullptr;
  while (type != nullptr && EqualsIgnoringCase(type->GetTypeName(), "list") && !type->GetChildren().empty())
    type = As<duckdb::TypeExpression>(*type->GetChildren().front());
  // TRUE and FALSE are casts too.
  if (type == nullptr || IsWrittenAs(*cast->child, "true") || IsWrittenAs(*cast->child, "false")) return "?column?";
  const std::string name = Lower(type->GetTypeName());
  const std::span<const Token> tokens = TokensAt(item);
  if (name == "varchar" && type->GetChildren().empty() && !(tokens.size() > 1 && tokens[1].Is("varchar")))
    return "text";
  return std::string(Lookup(kTypeNames, name).value_or(name));
}

std::string Spelling::Folded(const std::string& name) const {
  return quoted_names_.contains(name) ? name : Lower(name);
}

void Spelling::NameColumns(duckdb::SelectNode& select) const {
  for (const ExpressionPtr& item : select.select_list) {
    if (item->HasAlias()) {
      item->SetAlias(Folded(item->GetAlias()));
    } else if (As<duckdb::ColumnRefExpression>(*item) == nullptr && !Contains(*item, IsStar)) {
      item->SetAlias(NameOf(*item));
    }
  }
  if (select.from_table->type != duckdb::TableReferenceType::EXPRESSION_LIST) return;
  duckdb::TableRef& values = *select.from_table;
  const size_t columns = values.Cast<duckdb::ExpressionListRef>().values.front().size();
  while (values.column_name_alias.size() < columns)
    values.column_name_alias.push_back(std::format("column{}", values.column_name_alias.size() + 1));
  values.Cast<duckdb::ExpressionListRef>().expected_names = values.column_name_alias;
}

const duckdb::TypeExpression* WrittenTypeOf(const duckdb::CastExpression& cast) {
  if (cast.cast_type.id() != duckdb::LogicalTypeId::UNBOUND) return nullptr;
  return As<duckdb::TypeExpression>(*duckdb::UnboundType::GetTypeExpression(cast.cast_type));
}

}  // namespace ingot::postgres
