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
  int64_t row_id_offset = 0;

  // Rejected rows, with their stored columns and kRowId, to be read as if they had arrived at `replay_version` and not
  // before. Empty if there are none.
  std::string replay_rows;
  int64_t replay_version = 0;
  bool skips_outdated = false;  // Those of which a keyed table has a later version.
  int64_t rebuilt_version = 0;  // Of the table's last rebuild, which may have given them other versions.
};

// SQL for the rows and columns that users see. Empty if the scan is just that.
std::string TableSourceSql(const TableRead& read);

// These take and give an item of FROM with a keyed table's rows. `stored` is a scan of all its versions.

// Those that were inserted within some versions, each with that version as its `ingest_ms`.
std::string AsInsertedSql(const Table& table, const std::string& rows, const std::string& stored,
                          VersionRange versions);

// Those whose key is not deleted within some versions.
std::string NotDeletedSql(const Table& table, const std::string& rows, const std::string& stored,
                          VersionRange versions);

// Those that are replaced within some versions, as if they had arrived at their end.
std::string ReplacedSql(const Table& table, const std::string& rows, const std::string& stored, VersionRange versions);

// All versions, less those that a window both makes and replaces. `before` has the rows that it began with.
std::string NettedSql(const Table& table, const std::string& rows, const std::string& stored, const std::string& before,
                      VersionRange versions);

// SQL for the kRowId of a scan's row.
std::string RowIdSql();

}  // namespace ingot
