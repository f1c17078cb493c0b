#include "storage/catalog/table_upkeep.h"

#include <format>

#include "base/core/error.h"
#include "storage/catalog/commit.h"
#include "storage/catalog/kept_generations.h"
#include "storage/catalog/seals.h"
#include "storage/catalog/segments.h"
#include "storage/catalog/staging.h"

namespace ingot {

void SetRetention(Database& database, int64_t table_id, std::optional<int64_t> ms) {
  database.Transaction(Access::kWrite, [&] {
    AllocateVersion(database);
    database.Query("UPDATE tables SET retention_ms = $2 WHERE id = $1", {table_id, Nullable(ms)});
  });
}

void SetMergeSpan(Database& database, int64_t table_id, std::optional<int64_t> ms) {
  database.Transaction(Access::kWrite, [&] {
    AllocateVersion(database);
    database.Query("UPDATE tables SET merge_span_ms = $2 WHERE id = $1", {table_id, Nullable(ms)});
  });
}

void Apply(const PurgeTable& edit, const EditScope& in) {
  const int64_t table_id = edit.table_id;
  Database& database = in.database;
  const std::vector<Row> purged = database.Query(
      "UPDATE tables SET purged = 1, row_count = 0 WHERE id = $1 AND dropped_ms IS NOT NULL RETURNING generation",
      {table_id});
  if (purged.empty()) Fail(ErrorKind::kConflict, "the commit was refused: the table was resurrected meanwhile");
  RetireAll(database, {table_id, purged.front().Int(0)}, in.version, database.NowMs());
  ForgetKeptGenerations(database, table_id);
  ForgetPurgedTable(database, table_id);
}

void ForgetPurgedTable(Database& database, int64_t table_id) {
  if (IsSealed(database, table_id)) return;
  // Rejects are copies of its rows.
  for (const char* records :
       {"windows", "sources", "source_parts", "skipped_copies", "non_json_counts", "retractions", "retraction_changes",
        "losses", "broken_links", "rejects", "transaction_parts", "erased_rows", "tombstones"}) {
    database.Query(std::format("DELETE FROM {} WHERE table_id = $1", records), {table_id});
  }
}

std::vector<StoredTable> StoredTables(Database& database) {
  std::vector<StoredTable> tables;
  database.Transaction(Access::kRead, [&] {
    const int64_t version = LakeVersion(database);
    for (const Row& row :
         database.Query("SELECT id, generation, name, row_count FROM tables WHERE purged = 0 ORDER BY name", {})) {
      tables.push_back({row.Text(2), row.Int(3), LiveSegments(database, {row.Int(0), row.Int(1)}, version)});
    }
    std::set<std::string> listed;
    for (const StoredTable& table : tables) {
      for (const Segment& segment : table.segments) listed.insert(segment.object_key);
    }
    for (const Seal& seal : AllSeals(database)) {
      StoredTable& held = tables.emplace_back("the seal " + seal.name);
      for (Segment& segment : SegmentsOfSeal(database, seal) | std::views::values | std::views::join) {
        if (!listed.insert(segment.object_key).second) continue;
        held.rows += segment.rows;
        held.segments.push_back(std::move(segment));
      }
    }
  });
  return tables;
}

void DetachCopy(Database& copy) {
  DiscardStaging(copy);
  copy.Transaction(Access::kWrite, [&] {
    copy.Query(
        "DELETE FROM segments WHERE state NOT IN ('live', 'sealed') AND (state <> 'retired' OR retired_ms IS NOT NULL)",
        {});
    for (const char* sql : {"DELETE FROM published_objects", "DELETE FROM nodes", "DELETE FROM pins",
                            "DELETE FROM iceberg_objects", "UPDATE lake SET node_secret = ''"})
      copy.Query(sql, {});
  });
}

NonJsonCount CachedNonJsonCount(Database& database, int64_t table_id, int64_t generation, const std::string& test) {
  const std::vector<Row> rows =
      database.Query("SELECT version, lines FROM non_json_counts WHERE table_id = $1 AND generation = $2 AND test = $3",
                     {table_id, generation, test});
  return rows.empty() ? NonJsonCount{} : NonJsonCount{rows.front().Int(0), rows.front().Int(1)};
}

void CacheNonJsonCount(Database& database, int64_t table_id, int64_t generation, const std::string& test,
                       NonJsonCount count) {
  database.Transaction(Access::kNote, [&] {
    database.Query(R"(INSERT INTO non_json_counts VALUES ($1, $2, $3, $4, $5)
                          ON CONFLICT (table_id, generation, test) DO UPDATE SET version = $4, lines = $5)",
                   {table_id, generation, test, count.version, count.lines});
  });
}

}  // namespace ingot
