#pragma once

#include "engine/dml/changes.h"

namespace ingot {

// Rewrites a task's MERGE that adds its window's sums to totals, so that those do not depend on where windows fall:
// - A sum of NULLs alone is NULL, and would wipe out a total just if they had a window to themselves. It is skipped.
// - A sum that its column or a cast would round fails the run.
void KeepTotalsExact(const ChangeBuilder& builder, WriteStatement& statement);

// Whether an error is that failure, for which no row is to blame.
bool IsOfRoundedTotal(std::string_view error);

}  // namespace ingot
