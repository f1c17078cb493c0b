#include "storage/catalog/damage.h"

#include "base/core/error.h"

namespace ingot {
namespace {

void SetDamaged(Database& database, const std::string& object_key, bool is_damaged) {
  try {
    if (database.Query("SELECT 1 FROM damaged_segments WHERE object_key = $1", {object_key}).empty() != is_damaged)
      return;
    database.Transaction(Access::kNote, [&] {
      database.Query(
          "DELETE FROM damaged_segments WHERE object_key = $1 OR object_key NOT IN (SELECT object_key FROM segments)",
          {object_key});
      if (is_damaged) database.Query("INSERT INTO damaged_segments VALUES ($1)", {object_key});
    });
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
  }
}

}  // namespace

void NoteDamagedSegment(Database& database, const std::string& object_key) { SetDamaged(database, object_key, true); }

void NoteSoundSegment(Database& database, const std::string& object_key) { SetDamaged(database, object_key, false); }

std::multimap<std::string, std::string> DamagedSegments(Database& database) {
  std::multimap<std::string, std::string> damaged;
  // No index finds a segment by its key.
  if (database.Query("SELECT 1 FROM damaged_segments LIMIT 1", {}).empty()) return damaged;
  constexpr std::string_view kSelect = R"(
      SELECT DISTINCT name, object_key FROM segments JOIN tables ON tables.id = table_id
       WHERE object_key IN (SELECT object_key FROM damaged_segments)
         AND (state = 'sealed' OR (state = 'live' AND dropped_ms IS NULL)) ORDER BY 1, 2)";
  for (const Row& row : database.Query(kSelect, {})) damaged.emplace(row.Text(0), row.Text(1));
  return damaged;
}

}  // namespace ingot
