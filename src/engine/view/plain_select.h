#pragma once

#include "engine/query/session.h"

namespace ingot {

// Binds a query that is yet to be planned, and gives its own columns.
using Describer = std::function<ResultHeader(const duckdb::QueryNode&)>;

// Spells a SELECT out, so that each of its expressions means the same wherever it is moved to: stars become columns,
// and aliases, places and ALL become the expressions that they stand for. Each item gets its name as its alias. Fails
// with kInvalid if it cannot.
void SpellOut(duckdb::SelectNode& select, PlanHost& host, const Describer& describe);

// Of the expressions of a GROUP BY, the one that an expression is, with or without its columns' qualifiers.
std::optional<size_t> FindGroup(const Expressions& groups, const duckdb::ParsedExpression& expression);

}  // namespace ingot
