#pragma once

#include "refine/books/holdings.h"
#include "refine/books/table_sources.h"
#include "storage/catalog/erasures.h"

namespace ingot {

// The rows that an erasure takes: those that match, the lines and rows that they were copied from, and all that was
// made one for one of any of these.
struct DoomedRows {
  std::vector<FoundRows> rows;  // For each holding.
  // Origins that have also given rows which stay, as a line with several records does. Of their copies, only those
  // that have one of the erased values go.
  std::set<Origin> shared_origins;
  std::set<Origin> origins;     // Those, and all the others.
  std::set<int64_t> table_ids;  // That have the rows, and all below those.
};

// Fails with kNotFound if no row matches, and with kInvalid for totals that a task would make again.
DoomedRows FindDoomedRows(RunLog& runs, const std::deque<Holding>& holdings, const TableSources& sources,
                          const Erasure& erasure);

}  // namespace ingot
