#pragma once

#include "engine/query/stored_rows.h"

namespace ingot {

// For each key that one of some rows of a keyed table has: the ids of all its rows, oldest first.
std::vector<std::vector<int64_t>> RowsOfSameKeys(Engine& engine, const Snapshot& snapshot, const Table& table,
                                                 std::vector<int64_t> ids);

}  // namespace ingot
