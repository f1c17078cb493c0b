#pragma once

#include <cstdint>

#include "engine/query/engine.h"
#include "storage/writer/run.h"

namespace ingot {

// Moves old runs and commits from the catalog into segments, if there are many. Returns how many.
int64_t ArchiveHistory(const RunServices& services, Engine& engine, int64_t recent_rows = kRecentHistoryRows);

}  // namespace ingot
