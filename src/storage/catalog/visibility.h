#pragma once

#include <optional>
#include <vector>

#include "storage/catalog/catalog.h"

namespace ingot {

// Which of a table's stored rows count for one read. It is worked out here alone; DuckDB's SQL, Trino's SQL and
// Iceberg's delete files each only spell it.
struct Visibility {
  // Set if the table has later rows than the read's, which a merged segment may hold beside earlier ones.
  std::optional<int64_t> up_to_version;
  // Only each key's latest row counts, unless that is a deletion. False as long as no key has had two.
  bool hides_old_versions = false;
  // Versions of landings, in order: those that count for nothing, and those whose last line does not, as it had no
  // ending and has been landed again since.
  std::vector<int64_t> retracted;
  std::vector<int64_t> superseded_fragments;
  std::vector<RetractedRow> retracted_rows;  // In order.
};

// The table's latest version that a snapshot shows.
int64_t VisibleVersion(const Snapshot& snapshot, int64_t table_id);

// For a read as of `version`. `window` is that of a task, if it is on this table. With `stored_version`, the rows
// after that are left out too, because the read brings its own. The reader itself drops the rows up to
// `after_version`.
Visibility VisibilityOf(Database& database, const Snapshot& snapshot, const Table& table, int64_t version,
                        std::optional<VersionRange> window, std::optional<int64_t> stored_version = std::nullopt,
                        int64_t after_version = 0);

}  // namespace ingot
