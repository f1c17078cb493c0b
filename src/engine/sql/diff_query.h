#pragma once

#include "engine/sql/plan_host.h"
#include "engine/sql/tree.h"

namespace ingot {

// The table that a call of DIFF names. Nothing for any other item of FROM.
std::optional<std::string> TableOfDiff(const duckdb::TableRef& ref);

// Replaces a call of DIFF by the subquery that it stands for, which is yet to be planned. `bind` makes a parameter into
// its value.
void ExpandDiff(TableRefPtr& ref, PlanHost& host, const ExpressionVisitor& bind);

}  // namespace ingot
