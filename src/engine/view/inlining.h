#pragma once

#include "engine/query/session.h"

namespace ingot {

// The joins of a FROM, and its other items.
void ForEachJoin(duckdb::TableRef& from, const std::function<void(duckdb::JoinRef&)>& visit);
void ForEachItem(TableRefPtr& from, const std::function<void(TableRefPtr&)>& visit);

// The queries that stand directly in one: in its FROM, in its expressions, or as its sides. The second argument is
// null, or the expression that it is.
void ForEachInnerQuery(duckdb::QueryNode& query,
                       const std::function<void(QueryPtr&, duckdb::SubqueryExpression*)>& visit);

// Puts views and CTEs where they are used, unless they are recursive, and marks each table as a source. Returns their
// ids in the order that they are named. Fails if the query reads anything but the present rows of tables.
std::vector<int64_t> InlineSources(const Definitions& definitions, QueryPtr& query);

}  // namespace ingot
