#pragma once

#include <string>

#include "storage/catalog/definitions.h"

namespace ingot {

// In its key, its checks and its time column too.
void RenameColumnOf(Table& table, int32_t column_id, const std::string& name);

// Gives tables and columns the names that they had at a NamesRevision, for SQL that ran then. The table that it wrote
// also gets back the columns that have been dropped; nothing reads what it writes to them.
void RestoreNames(Definitions& definitions, int64_t names_revision, int64_t target_id);

// Whether some SQL has a name among its words.
bool MentionsName(std::string_view sql, std::string_view name);

}  // namespace ingot
