#pragma once

#include "lake/parts.h"
#include "query/scan_stats.h"

namespace ingot {

// Passes on a statement's warnings, and if asked, what it read and skipped.
void ReportScans(LakeParts& lake, const ScanStats& stats, bool in_full);

}  // namespace ingot
