#pragma once

#include "engine/dml/window_flow.h"

namespace ingot {

// A MERGE that keeps totals: it aggregates its window, and combines each group with what its target has.

// Whether an update's value for a column is computed from the old one.
bool BuildsOnOldValue(const Merge& merge, const std::string& column, const duckdb::ParsedExpression& value);

// Whether all that it writes beside the key are sums that it adds, and minima and maxima that it compares.
bool CombinesParts(const Merge& merge, const Table& target, const Flow& source);

// A sum of NULLs alone is NULL, and adding that would wipe out a total just if they had a window to themselves. This
// makes each such addition skip NULL, as sum does.
void SkipNullSums(Merge& merge);

}  // namespace ingot
