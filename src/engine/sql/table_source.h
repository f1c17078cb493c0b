#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "storage/catalog/visibility.h"

namespace ingot {

// Tells a stored row from all others.
constexpr auto kRowId = "__ingot_row_id";

// One reading of a table.
struct TableRead {
  const Table* table = nullptr;
  std::string scan;  // From PlanHost::AddScan.

  Visibility visibility;
  // Bounds on ingest_ms, where the scan alone does not give them.
  std::optional<int64_t> after_version;
  std::optional<int64_t> up_to_version;

  // Landings that replaced a file: those to leave out where they are stored, and those to read at another version.
  struct MovedRows {
    std::string scan;
    int64_t version = 0;
    int64_t place = 0;
  };
  std::vector<int64_t> moved_versions;
  std::vector<MovedRows> moved_rows;

  bool all_versions = false;  // Of a keyed table.
  bool has_serials = false;   // Likewise.

  // Gives rows their kRowIds, and leaves out those set aside.
  bool has_row_ids = false;

  // Rejected rows, with their stored columns and kRowId, to be read as if they had arrived at `replay_version` and not
  // before. Empty if there are none.
  std::string replay_rows;
  int64_t replay_version = 0;
};

// SQL for the rows and columns that users see. Empty if the scan is just that.
std::string TableSourceSql(const TableRead& read);

// SQL for the kRowId of a scan's row.
std::string RowIdSql();

}  // namespace ingot
