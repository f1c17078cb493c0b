#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "base/core/error.h"
#include "engine/sql/duck.h"

// Building and walking DuckDB's syntax trees.
namespace ingot {

// `expression` as a T, or null if it is something else.
template <typename T, typename Expression>
auto* As(Expression& expression) {
  return expression.GetExpressionClass() == T::TYPE ? &expression.template Cast<T>() : nullptr;
}

inline bool IsWindow(const duckdb::ParsedExpression& expression) {
  return expression.GetExpressionClass() == duckdb::ExpressionClass::WINDOW;
}

template <typename... Items>
Expressions ListOf(Items... items) {
  Expressions list;
  (list.push_back(std::move(items)), ...);
  return list;
}

ExpressionPtr Constant(duckdb::Value value);
ExpressionPtr ColumnRef(const std::string& column);
ExpressionPtr ColumnRef(const std::string& relation, const std::string& column);
ExpressionPtr Call(const std::string& function, Expressions arguments);
ExpressionPtr CastTo(const duckdb::LogicalType& type, ExpressionPtr value);
ExpressionPtr Compare(ExpressionPtr left, duckdb::ExpressionType comparison, ExpressionPtr right);
ExpressionPtr Operator(duckdb::ExpressionType type, ExpressionPtr operand);
ExpressionPtr Named(std::string alias, ExpressionPtr expression);

// Either side may be null.
ExpressionPtr And(ExpressionPtr left, ExpressionPtr right);

// CASE WHEN condition THEN then ELSE otherwise END.
ExpressionPtr If(ExpressionPtr condition, ExpressionPtr then, ExpressionPtr otherwise);

duckdb::unique_ptr<duckdb::SelectNode> SelectAllFrom(TableRefPtr from);
duckdb::unique_ptr<duckdb::SelectStatement> AsStatement(QueryPtr query);
TableRefPtr Subquery(QueryPtr query, std::string alias);
TableRefPtr TableNamed(const std::string& dotted_name, std::string alias);

// Without a condition, every row matches every row.
duckdb::unique_ptr<duckdb::JoinRef> JoinOf(TableRefPtr left, duckdb::JoinType type, TableRefPtr right,
                                           ExpressionPtr condition);

// The name by which columns refer to a table or subquery; empty if it has none.
std::string AliasOf(const duckdb::TableRef& ref);

// In lower case, its parts joined by dots.
std::string DottedName(const duckdb::BaseTableRef& table);

// Makes `ops.events.account` into `events.account`, given the alias of each table that went by a dotted name.
void ShortenQualifier(duckdb::ColumnRefExpression& column, const std::map<std::string, std::string>& aliases);

using ExpressionVisitor = std::function<void(ExpressionPtr&)>;

void ForEachChild(duckdb::ParsedExpression& expression, const ExpressionVisitor& visit);

// A query's own expressions: not those in its FROM, its WITH or the sides of a set operation.
void ForEachExpression(duckdb::QueryNode& query, const ExpressionVisitor& visit);

// Likewise for an item of FROM.
void ForEachExpression(duckdb::TableRef& ref, const ExpressionVisitor& visit);

// The `t` of `t.c`. Empty if there is none.
std::string QualifierOf(const duckdb::ColumnRefExpression& column);

// `:name`.
bool IsParameter(const duckdb::ParsedExpression& expression, std::string_view name);

// The terms of a chain of ANDs.
void ForEachConjunct(const duckdb::ParsedExpression& condition,
                     const std::function<void(const duckdb::ParsedExpression&)>& visit);

// Whether `test` holds for the expression or any part of it outside subqueries.
bool Contains(const duckdb::ParsedExpression& expression,
              const std::function<bool(const duckdb::ParsedExpression&)>& test);

// Visits every expression and item of FROM at any depth, each after its parts.
struct DeepWalk {
  ExpressionVisitor on_expression = [](ExpressionPtr&) {};
  std::function<void(duckdb::TableRef&)> on_table = [](duckdb::TableRef&) {};

  void operator()(ExpressionPtr& expression) const;
  void operator()(duckdb::TableRef& ref) const;
  void operator()(duckdb::QueryNode& query) const;
  void operator()(duckdb::CommonTableExpressionMap& ctes) const;
};

std::optional<size_t> PositionOf(duckdb::optional_idx location);

// DuckDB's error as ours, with its position.
Error FromDuckDb(const duckdb::ErrorData& error);

}  // namespace ingot
