#pragma once

#include "engine/dml/window_flow.h"

namespace ingot {

// A MERGE that keeps totals: it aggregates its window, and combines each group with what its target has.

// Whether an update's value for a column is computed from the old one.
bool BuildsOnOldValue(const Merge& merge, const std::string& column, const duckdb::ParsedExpression& value);

bool ReadsOldRow(const Merge& merge, const Table& target, const duckdb::ParsedExpression& value);

// Whether it has no update that builds on an old value.
bool OnlyOverwrites(const Merge& merge);

// The operands of a chain of + and -.
void ForEachTerm(ExpressionPtr& value, const ExpressionVisitor& visit);

// Null unless the source is a subquery whose SELECT names its columns.
const duckdb::SelectNode* SelectOf(const duckdb::TableRef& source);

// The source's column for each of the target's that the condition compares. Empty unless that is all it does.
std::map<std::string, std::string> MatchedColumns(const Merge& merge, const Table& target);

// Whether all that it writes beside the key are sums that it adds, and minima and maxima that it compares.
bool CombinesParts(const Merge& merge, const Table& target, const Flow& source);

}  // namespace ingot
