#pragma once

#include "refine/books/holdings.h"
#include "refine/books/table_sources.h"
#include "storage/catalog/erasures.h"

namespace ingot {

// All that an erasure goes by, as of one snapshot.
struct ErasureScope {
  RunLog& runs;
  const std::deque<Holding>& holdings;
  const TableSources& sources;
  const Erasure& erasure;

  Engine& engine() const { return runs.engine(); }
  const std::string& condition() const { return erasure.secret.value().condition; }
  // The texts in that, other than the keys of JSON, and without the wildcards at the ends of a pattern.
  std::vector<std::string> Constants() const;
  // Whether that only says which values a column has, with =, IN and OR.
  bool ListsValues() const;
  bool HasExpiredRows(int64_t table_id) const;

  // Null if none writes the table.
  const Task* TaskOf(int64_t table_id) const;
  // Whether people keep its rows, as those of a list of customers or of prices.
  bool IsKeptByHand(const Table& table) const {
    return KeepsLoadedFiles(table) || (!table.IsLanding() && !table.is_derived() && TaskOf(table.id) == nullptr);
  }
};

// The rows that an erasure takes: those that match, the lines and rows that they were copied from, and all that was
// made one for one of any of these.
struct DoomedRows {
  std::vector<FoundRows> rows;     // For each holding.
  std::set<int64_t> outlived_ids;  // Of those whose keys have a later row, which stays.
  std::set<Origin> origins;
  std::set<int64_t> table_ids;  // That have the rows, and all below those.
  std::vector<std::string> warnings;
};

// Fails with kInvalid for rows that a task would make again.
DoomedRows FindDoomedRows(const ErasureScope& scope);

}  // namespace ingot
