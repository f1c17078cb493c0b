#include "storage/catalog/segments.h"

#include <algorithm>
#include <format>

#include "base/core/error.h"
#include "storage/catalog/schema.h"

namespace ingot {

int64_t GraceCutoffMs(Database& database, int64_t grace_ms) {
  return grace_ms == 0 ? INT64_MAX : std::max<int64_t>(0, database.NowMs() - grace_ms);
}

int64_t LakeVersion(Database& database) {
  const Row lake = database.Query("SELECT version, format_version FROM lake", {}).at(0);
  // Every snapshot and commit passes here, so a process stops working on a lake that is upgraded under it.
  if (const int64_t newest = FormatVersionAfter(); lake.Int(1) > newest) {
    Fail(ErrorKind::kUnavailable,
         "the lake now has format version {}, and this Ingot knows versions up to {}: upgrade Ingot", lake.Int(1),
         newest);
  }
  return lake.Int(0);
}

int64_t RegisterSegment(Database& database, Generation generation, const std::string& tid, const Segment& segment) {
  constexpr std::string_view kInsert = R"(
      INSERT INTO segments (object_key, table_id, generation, tid, state, row_count, bytes, checksum, bounds, version,
                            first_version, level, row_bytes, index_bytes, index_checksum, index_rules)
      VALUES ($1, $2, $3, $4, 'pending', $5, $6, $7, $8, nullif($9, 0), nullif($10, 0), $11, $12, $13, $14, $15)
      RETURNING id)";
  int64_t id = 0;
  database.Transaction(Access::kNote, [&] {
    const std::vector<Cell> cells = {
        segment.object_key,  generation.table_id,    generation.number,  tid,
        segment.rows,        segment.bytes,          segment.checksum,   EncodeBounds(segment.bounds),
        segment.version,     segment.first_version,  segment.level,      segment.row_bytes,
        segment.index_bytes, segment.index_checksum, segment.index_rules};
    id = database.Query(kInsert, cells).at(0).Int(0);
  });
  return id;
}

bool CondemnPendingSegment(Database& database, int64_t id) {
  constexpr std::string_view kUpdate =
      "UPDATE segments SET state = 'condemned' WHERE id = $1 AND state IN ('pending', 'condemned') RETURNING id";
  return !database.Query(kUpdate, {id}).empty();
}

void CondemnUnusedSegments(Database& database, int64_t version, int64_t time_ms) {
  constexpr std::string_view kUnused = R"(
      (state = 'retired' AND retired_version <= $1 AND retired_ms <= $2)
      OR (state = 'pending' AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.tid = segments.tid AND status = 'running')))";
  if (database.Query(std::format("SELECT 1 FROM segments WHERE {} LIMIT 1", kUnused), {version, time_ms}).empty())
    return;
  database.Transaction(Access::kWrite, [&] {
    database.Query(std::format("UPDATE segments SET state = 'condemned' WHERE {}", kUnused), {version, time_ms});
  });
}

std::vector<CondemnedSegment> CondemnedSegments(Database& database, int64_t count_max) {
  constexpr std::string_view kSelect = R"(
      SELECT id, object_key,
             CASE WHEN object_key IN (SELECT object_key FROM segments WHERE state <> 'condemned') THEN 1 ELSE 0 END
        FROM segments WHERE state = 'condemned' LIMIT $1)";
  std::vector<CondemnedSegment> segments;
  for (const Row& row : database.Query(kSelect, {count_max}))
    segments.push_back({row.Int(0), row.Text(1), row.Int(2) != 0});
  return segments;
}

bool IsKnownObject(Database& database, const std::string& object_key) {
  return !database.Query("SELECT 1 FROM segments WHERE object_key = $1 LIMIT 1", {object_key}).empty();
}

void ForgetSegments(Database& database, const std::vector<int64_t>& ids) {
  if (ids.empty()) return;
  database.Transaction(Access::kNote, [&] {
    for (const int64_t id : ids) database.Query("DELETE FROM segments WHERE id = $1 AND state = 'condemned'", {id});
  });
}

std::vector<Segment> LiveSegments(Database& database, Generation generation, int64_t lake_version,
                                  VersionRange versions) {
  // In two halves, so that the index passes over the old versions in one and those long retired in the other.
  static const std::string kSelect = std::format(
      "{0} AND retired_version = $6 UNION ALL {0} AND retired_version > $3 AND retired_version < $6 ORDER BY 8, 7, 1",
      R"(SELECT id, object_key, row_count, bytes, checksum, bounds, version, first_version, level, row_bytes, index_bytes,
                index_checksum, index_rules
           FROM segments
          WHERE table_id = $1 AND seal_id = $7 AND generation = $2 AND added_version <= $3 AND version > $4
            AND first_version <= $5)");
  std::vector<Segment> segments;
  for (const Row& row : database.Query(kSelect, {generation.table_id, generation.number, lake_version, versions.after,
                                                 versions.up_to, kNever, generation.seal_id})) {
    segments.push_back({row.Int(0), row.Text(1), row.Int(2), row.Int(3), row.Text(4), DecodeBounds(row.Text(5)),
                        row.Int(6), row.Int(7), row.Int(8), row.Int(9), row.Int(10), row.Text(11), row.Int(12)});
  }
  return segments;
}

std::optional<Segment> OnlyLiveSegment(Database& database, Generation generation, VersionRange versions) {
  constexpr std::string_view kSelect = R"(
      SELECT id, row_count, bytes, version FROM segments
       WHERE table_id = $1 AND seal_id = 0 AND generation = $2 AND state = 'live' AND retired_version = $5
         AND version > $3 AND first_version <= $4 LIMIT 2)";
  const std::vector<Row> rows =
      database.Query(kSelect, {generation.table_id, generation.number, versions.after, versions.up_to, kNever});
  if (rows.size() != 1) return std::nullopt;
  const Row& row = rows.front();
  return Segment{.id = row.Int(0), .rows = row.Int(1), .bytes = row.Int(2), .version = row.Int(3)};
}

int64_t CountLiveSegments(Database& database, int64_t table_id) {
  constexpr std::string_view kSelect = R"(
      SELECT count(*) FROM segments JOIN tables ON tables.id = table_id AND tables.generation = segments.generation
       WHERE table_id = $1 AND seal_id = 0 AND retired_version = $2 AND state = 'live')";
  return database.Query(kSelect, {table_id, kNever}).at(0).Int(0);
}

Generation GenerationOfSegment(Database& database, int64_t id) {
  const Row row = database.Query("SELECT table_id, generation, seal_id FROM segments WHERE id = $1", {id}).at(0);
  return {row.Int(0), row.Int(1), row.Int(2)};
}

void MakeLive(Database& database, const std::vector<int64_t>& pending_ids, int64_t version) {
  constexpr std::string_view kUpdate = R"(
      UPDATE segments SET state = 'live', added_version = $2, version = coalesce(version, $2),
                          first_version = coalesce(first_version, $2)
       WHERE id = $1 AND state = 'pending' RETURNING id)";
  for (const int64_t id : pending_ids) {
    if (database.Query(kUpdate, {id, version}).empty()) {
      Fail(ErrorKind::kConflict, "the commit was refused: a segment was cleaned up before it was committed");
    }
  }
}

void Retire(Database& database, const std::vector<int64_t>& live_ids, int64_t version) {
  constexpr std::string_view kUpdate = R"(
      UPDATE segments SET state = 'retired', retired_version = $2, retired_ms = $3 WHERE id = $1 AND state = 'live' RETURNING id)";
  const int64_t now_ms = database.NowMs();
  for (const int64_t id : live_ids) {
    if (database.Query(kUpdate, {id, version, now_ms}).empty()) {
      Fail(ErrorKind::kConflict, "the commit was refused: a segment was merged or expired meanwhile");
    }
  }
}

void ShareSegment(Database& database, int64_t id, const SegmentPlace& place) {
  constexpr std::string_view kShare = R"(
      INSERT INTO segments (object_key, table_id, generation, seal_id, state, added_version, retired_version, tid, row_count,
                            bytes, checksum, bounds, version, first_version, level, row_bytes, index_bytes, index_checksum,
                            index_rules)
      SELECT object_key, table_id, $2, $3, $4, $5, $6, tid, row_count, bytes, checksum, bounds, version, first_version, level,
             row_bytes, index_bytes, index_checksum, index_rules
        FROM segments WHERE id = $1 AND state <> 'condemned' RETURNING id)";
  const auto& [generation, state, added_version, retired_version] = place;
  if (database.Query(kShare, {id, generation.number, generation.seal_id, state, added_version, retired_version})
          .empty())
    Fail(ErrorKind::kConflict, "the commit was refused: a segment was cleaned up meanwhile");
}

void RetireAll(Database& database, Generation generation, int64_t version, int64_t time_ms) {
  database.Query(R"(UPDATE segments SET state = 'retired', retired_version = $3, retired_ms = $4
                     WHERE table_id = $1 AND generation = $2 AND state = 'live')",
                 {generation.table_id, generation.number, version, time_ms});
}

std::vector<std::string> KnownObjects(Database& database) {
  std::vector<std::string> keys;
  for (const Row& row : database.Query("SELECT object_key FROM segments", {})) keys.push_back(row.Text(0));
  return keys;
}

void ForgetIndex(Database& database, int64_t id) {
  database.Transaction(Access::kWrite, [&] {
    database.Query("UPDATE segments SET index_bytes = 0, index_checksum = '' WHERE id = $1", {id});
  });
}

}  // namespace ingot
