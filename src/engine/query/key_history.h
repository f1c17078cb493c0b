#pragma once

#include <unordered_map>

#include "engine/query/stored_rows.h"

namespace ingot {

// By the id of each update or deletion, the row that it replaced.
using ReplacedVersions = std::unordered_map<int64_t, StoredRow>;

// For some rows of a keyed table, and for all earlier versions of their keys.
ReplacedVersions VersionsReplacedBy(Engine& engine, const Snapshot& snapshot, const Table& table,
                                    std::span<const StoredRow> rows);

// The same for rows of one commit, which need not have the origins of those that they replaced.
ReplacedVersions VersionsJustBefore(Engine& engine, const Snapshot& snapshot, const Table& table,
                                    std::span<const StoredRow> rows);

}  // namespace ingot
