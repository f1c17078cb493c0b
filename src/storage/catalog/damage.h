#pragma once

#include <map>
#include <string>

#include "storage/db/database.h"

// The segments that a query, a merge or a check has found damaged, for the alert that tells of them.
namespace ingot {

// Neither fails if the catalog cannot be written: the caller has the damage itself to report.
void NoteDamagedSegment(Database& database, const std::string& object_key);
void NoteSoundSegment(Database& database, const std::string& object_key);

// By the name of their table, the keys of those that the lake still needs.
std::multimap<std::string, std::string> DamagedSegments(Database& database);

}  // namespace ingot
