#pragma once
// Makes a view a function of its input's rows alone, whatever order they are read in.

#include "engine/query/session.h"

namespace ingot {

// "a materialized view cannot have `what`; `way_out`".
[[noreturn]] void RefuseInView(std::optional<size_t> position, const std::string& what, std::string_view way_out);

// Refuses what depends on the time, on chance or on an order that nobody has given, at any depth. Where an aggregate
// leaves a choice among ties, it makes that by the values.
void RequireDeterminism(const Definitions& definitions, duckdb::QueryNode& query);

// Has the windows of a SELECT tell peers apart by all the columns that it uses.
void BreakTiesOfWindows(duckdb::SelectNode& select, PlanHost& host);

// Has a LIMIT or a DISTINCT ON choose among ties by the first `columns` of the result.
void BreakTiesOfOrder(duckdb::QueryNode& query, size_t columns);

bool HasModifier(const duckdb::QueryNode& query, duckdb::ResultModifierType type);
bool HasLimit(const duckdb::QueryNode& query);

// Null if it has no ORDER BY.
duckdb::vector<duckdb::OrderByNode>* OrdersOf(duckdb::QueryNode& query);

duckdb::OrderByNode Ascending(ExpressionPtr value);

}  // namespace ingot
