#pragma once

#include <string>
#include <vector>

#include "catalog/runs.h"
#include "query/engine.h"
#include "query/system_tables.h"

namespace ingot {

// system.service_tracker and system.commits, whose older rows are in segments. `archive_id` says which.

std::vector<SystemTable::Field> HistoryColumns(int64_t archive_id);

// The rows in the catalog for which a condition on its `runs` or `commits` holds, oldest first.
SystemTable ReadHistory(Engine& engine, int64_t archive_id, const std::string& condition,
                        const std::vector<Cell>& parameters);

// It has the same columns under other names, and a list as lines of text.
Table ArchiveTable(int64_t archive_id);

// A query that gives the rows of its `scan` as users see them.
std::string ArchivedRowsSql(int64_t archive_id, const std::string& scan, const Definitions& definitions);

}  // namespace ingot
