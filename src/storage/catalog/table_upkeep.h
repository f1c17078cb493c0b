#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "storage/catalog/segments.h"
#include "storage/db/database.h"

namespace ingot {

// Nothing clears the setting.
void SetRetention(Database& database, int64_t table_id, std::optional<int64_t> ms);
void SetMergeSpan(Database& database, int64_t table_id, std::optional<int64_t> ms);

struct StoredTable {
  std::string name;
  int64_t rows;
  std::vector<Segment> segments;
};

// All that have live segments or should have: deleted ones and the archives too. Then each seal, with the segments
// that none before it has.
std::vector<StoredTable> StoredTables(Database& database);

// For the catalog of a backup: forgets what only the original's store and processes have.
void DetachCopy(Database& copy);

struct NonJsonCount {
  int64_t version = 0;  // The table's, when it was counted.
  int64_t lines = 0;
};

NonJsonCount CachedNonJsonCount(Database& database, int64_t table_id, int64_t generation, const std::string& test);
void CacheNonJsonCount(Database& database, int64_t table_id, int64_t generation, const std::string& test,
                       NonJsonCount count);

// For a commit. What a seal needs to explain the table's rows stays until the seal is dropped.
void ForgetPurgedTable(Database& database, int64_t table_id);

}  // namespace ingot
