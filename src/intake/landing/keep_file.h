#pragma once

#include <set>
#include <string>

#include "storage/writer/run.h"

namespace ingot {

// Adds a file that is in memory to the run's commit, whole, as the next version of its name in a bronze table. Each of
// `continuing_lines` goes into the row of the line before it. A row's `origin_row` is the number of its first record.
void KeepFile(Database& database, Run& run, const Snapshot& snapshot, const Table& table, const std::string& name,
              std::string_view bytes, const Layout& layout, const std::set<int64_t>& continuing_lines);

}  // namespace ingot
