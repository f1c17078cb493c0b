#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "storage/catalog/catalog.h"

namespace ingot {

// A rebuild writes the next generation of its tables by ordinary commits, which no snapshot shows until the swap. There
// is one staging at a time.

// Held by whoever stages.
constexpr auto kRebuildLock = "rebuild";

// Makes the snapshot show the staged generations in place of the live ones.
void ShowStaged(Database& database, Snapshot& snapshot);

bool IsAnythingStaged(Database& database);

// Its segments have no grace period.
void DiscardStaging(Database& database);

}  // namespace ingot
