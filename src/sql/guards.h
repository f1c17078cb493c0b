#pragma once

#include "sql/plan_host.h"
#include "sql/shape.h"

// Makes the per-row expressions of a query note their errors against the input row instead of failing.
namespace ingot {

// Whether a SELECT makes rows out of groups of rows.
bool Aggregates(duckdb::SelectNode& select, PlanHost& host);

// Guards all that a SELECT evaluates before any aggregate. `input` is the item of its FROM that has a kRowId.
void GuardSelect(duckdb::SelectNode& select, const Shape& input, PlanHost& host);

void GuardCondition(ExpressionPtr& condition, const Shape& input);

// Turns a plain SELECT DISTINCT into GROUP BY ALL where that is the same, so that it can list each row's inputs.
bool DistinctToGroups(duckdb::SelectNode& select);

// A plain DISTINCT, not DISTINCT ON.
bool IsDistinct(const duckdb::QueryNode& query);

// Whether an item of a select list may give more than one column.
bool MayExpand(const duckdb::ParsedExpression& item);

}  // namespace ingot
