#pragma once

#include <span>

#include "engine/sql/plan_host.h"
#include "engine/sql/shape.h"

// Makes the per-row expressions of a query note their errors against the input row instead of failing.
namespace ingot {

bool IsAggregateCall(const duckdb::ParsedExpression& expression, PlanHost& host);
bool HasAggregate(const duckdb::ParsedExpression& expression, PlanHost& host);
bool IsUnnest(const duckdb::ParsedExpression& expression);

// Whether a SELECT makes rows out of groups of rows.
bool Aggregates(duckdb::SelectNode& select, PlanHost& host);

// The item of FROM, with kRowIds, that errors are noted against.
struct GuardedInput {
  std::string alias;
  std::vector<std::string> names;
  // It belongs to a query around this one. Then only the expressions that mention its columns are guarded.
  bool is_enclosing = false;
  // An expression that mentions one of these, and not the item itself, is noted against that.
  std::vector<GuardedInput> others;
};

// Guards all that a SELECT evaluates before any aggregate.
void GuardSelect(duckdb::SelectNode& select, const GuardedInput& input, PlanHost& host);

void GuardCondition(ExpressionPtr& condition, const GuardedInput& input);
void GuardExpression(ExpressionPtr& expression, const GuardedInput& input);

// USING may cast a column to compare it, out of any guard's reach. This filters `side`, one item of FROM, by the same
// comparisons with `other_side`.
void GuardUsing(TableRefPtr& side, const GuardedInput& input, duckdb::TableRef& other_side,
                std::span<const std::string> columns);

// json_each and json_tree parse their argument out of any guard's reach. This casts it to JSON first.
void ExposeJsonParsing(duckdb::TableFunctionRef& ref);

// Turns a UNION into a SELECT DISTINCT over UNION ALL, for DistinctToGroups.
void UnionToDistinct(QueryPtr& query);

// Turns a plain SELECT DISTINCT into GROUP BY ALL where that is the same, so that it can list each row's inputs.
bool DistinctToGroups(duckdb::SelectNode& select);

// A plain DISTINCT, not DISTINCT ON.
bool IsDistinct(const duckdb::QueryNode& query);

// Whether an item of a select list may give more than one column.
bool MayExpand(const duckdb::ParsedExpression& item);

}  // namespace ingot
