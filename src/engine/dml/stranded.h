#pragma once

#include "engine/dml/write.h"

namespace ingot {

// For a task's MERGE that may strand rows: whether those that its window replaces gave a key which the window does not.
bool StrandsRows(Engine& engine, const Snapshot& snapshot, const WriteRequest& request);

}  // namespace ingot
