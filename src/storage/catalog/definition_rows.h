#pragma once

#include <string>

#include "storage/catalog/definitions.h"
#include "storage/db/database.h"

// Definitions to and from the catalog's rows. Each function runs inside its caller's transaction.
namespace ingot {

Definitions ReadDefinitions(Database& database);

// As one text. It names the SQL of tasks and views by its hash, and so needs the catalog to be read.
std::string EncodeDefinitions(const Definitions& definitions);
Definitions DecodeDefinitions(Database& database, const std::string& text);

// Stores what differs.
void WriteDefinitions(Database& database, const Definitions& before, const Definitions& after);

// Takes the ids of `after` and its revision, but defines nothing. Its new tables can be staged, and have this in place
// of `purged`.
constexpr int64_t kReservedTable = 2;
void ReserveIds(Database& database, const Definitions& before, const Definitions& after);

// False if the task has been replaced or dropped.
bool IsCurrent(Database& database, int64_t task_id, int64_t revision);

// Keeps SQL for as long as the lake lasts, and returns the hash by which runs name it.
std::string StoreCode(Database& database, const std::string& text);
std::optional<std::string> FindCode(Database& database, const std::string& hash);

struct DeletedTable {
  Table table;
  int64_t deleted_ms;
};

// Those not yet purged, oldest first.
std::vector<DeletedTable> DeletedTables(Database& database);

// By id, with those that have been dropped.
std::map<int64_t, std::string> AllTableNames(Database& database);

// By the time at which each was dropped.
std::multimap<int64_t, std::string> DroppedTasks(Database& database);

}  // namespace ingot
