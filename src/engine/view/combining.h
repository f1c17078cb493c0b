#pragma once
// SQL for the state of a grouped stage.

#include "engine/view/derived_rows.h"
#include "engine/view/view_plan.h"

namespace ingot {

// The groups that are left when those of some rows are added and those of others removed, as DerivedRows::Collect takes
// them. Those whose measures cannot be had that way have a `tid`, and no others do. Unless it
// `has_all_input`, a rounding error is better than starting over.
std::string CombinedSql(const Stage& stage, const HeldRows& stored, const HeldRows& added, const HeldRows& removed,
                        bool has_all_input);

// For a join: rows of two aliases have the same key.
std::string SameKeySql(const Stage& stage, std::string_view left, std::string_view right);

// The names of a state's own columns.
std::string ColumnsSql(const Stage& stage);

// For groups that have lost rows to an erasure: what can be combined keeps their amounts, and the rest is of the rows
// that are left, as `again` has it for the groups in doubt.
std::string PartlyRecomputedSql(const Stage& stage, const HeldRows& combined, const HeldRows& again, bool has_removals);

}  // namespace ingot
