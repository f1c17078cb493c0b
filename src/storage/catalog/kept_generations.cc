#include "storage/catalog/kept_generations.h"

namespace ingot {

std::vector<KeptGeneration> KeptGenerations(Database& database) {
  std::vector<KeptGeneration> all;
  for (const Row& row :
       database.Query("SELECT table_id, generation, version, reader_id FROM kept_generations ORDER BY 1, 2", {})) {
    if (all.empty() || all.back().generation.table_id != row.Int(0) || all.back().generation.number != row.Int(1))
      all.push_back({{row.Int(0), row.Int(1)}, row.Int(2)});
    all.back().reader_ids.insert(row.Int(3));
  }
  return all;
}

std::vector<KeptGeneration> KeptGenerationsOfSeal(Database& database, int64_t seal_id) {
  std::vector<KeptGeneration> all;
  for (const Row& row : database.Query(R"(SELECT DISTINCT table_id, generation, retired_version FROM segments
                                           WHERE seal_id = $1 AND state = 'sealed' AND retired_version < $2)",
                                       {seal_id, kNever}))
    all.push_back({{row.Int(0), row.Int(1), seal_id}, row.Int(2)});
  return all;
}

std::vector<Segment> KeptSegments(Database& database, const KeptGeneration& kept) {
  std::set<int64_t> ids;
  for (const Row& row :
       database.Query("SELECT id FROM segments WHERE table_id = $1 AND retired_version = $2 AND retired_ms IS NULL",
                      {kept.generation.table_id, kept.replaced_version}))
    ids.insert(row.Int(0));
  std::vector<Segment> segments = LiveSegments(database, kept.generation, kept.replaced_version - 1);
  std::erase_if(segments, [&](const Segment& segment) { return !ids.contains(segment.id); });
  return segments;
}

void ReleaseKeptSegments(Database& database, const std::vector<int64_t>& ids) {
  if (ids.empty()) return;
  database.Transaction(Access::kWrite, [&] {
    for (const int64_t id : ids)
      database.Query("UPDATE segments SET retired_ms = $2 WHERE id = $1 AND retired_ms IS NULL",
                     {id, database.NowMs()});
  });
}

void KeepGeneration(Database& database, const KeptGeneration& kept) {
  const int64_t table_id = kept.generation.table_id;
  if (kept.reader_ids.empty()) return;
  for (const int64_t reader_id : kept.reader_ids)
    database.Query("INSERT INTO kept_generations VALUES ($1, $2, $3, $4)",
                   {table_id, kept.generation.number, kept.replaced_version, reader_id});
  database.Query("UPDATE segments SET retired_ms = NULL WHERE table_id = $1 AND retired_version = $2",
                 {table_id, kept.replaced_version});
}

void ForgetReader(Database& database, int64_t table_id) {
  database.Query("DELETE FROM kept_generations WHERE reader_id = $1", {table_id});
  database.Query(R"(UPDATE segments SET retired_ms = $1
                     WHERE state = 'retired' AND retired_ms IS NULL
                       AND NOT EXISTS (SELECT 1 FROM kept_generations AS kept
                                        WHERE kept.table_id = segments.table_id AND kept.generation = segments.generation))",
                 {database.NowMs()});
}

void ForgetKeptGenerations(Database& database, int64_t table_id) {
  database.Query("DELETE FROM kept_generations WHERE table_id = $1", {table_id});
  ForgetReader(database, table_id);
}

}  // namespace ingot
