#include "catalog/segments.h"

namespace ingot {

int64_t RegisterSegment(Database& database, int64_t table_id, int64_t generation, const std::string& tid,
                        const Segment& segment) {
  int64_t id = 0;
  database.Transaction(Access::kNote, [&] {
    id =
        database
            .Query(
                R"(INSERT INTO segments (object_key, table_id, generation, tid, state, row_count, bytes, checksum, bounds)
                       VALUES ($1, $2, $3, $4, 'pending', $5, $6, $7, $8) RETURNING id)",
                {segment.object_key, table_id, generation, tid, segment.rows, segment.bytes, segment.checksum,
                 EncodeBounds(segment.bounds)})
            .at(0)
            .Int(0);
  });
  return id;
}

bool CondemnPendingSegment(Database& database, int64_t id) {
  bool condemned = false;
  database.Transaction(Access::kWrite, [&] {
    condemned =
        !database
             .Query("UPDATE segments SET state = 'condemned' WHERE id = $1 AND state = 'pending' RETURNING id", {id})
             .empty();
  });
  return condemned;
}

void ForgetSegment(Database& database, int64_t id) {
  database.Transaction(Access::kNote,
                       [&] { database.Query("DELETE FROM segments WHERE id = $1 AND state = 'condemned'", {id}); });
}

std::vector<Segment> LiveSegments(Database& database, int64_t table_id, int64_t generation, VersionRange versions) {
  constexpr std::string_view kSelect = R"(
      SELECT id, object_key, row_count, bytes, checksum, bounds, version FROM segments
       WHERE table_id = $1 AND generation = $2 AND state = 'live' AND version > $3 AND version <= $4
       ORDER BY version, id)";
  std::vector<Segment> segments;
  for (const Row& row : database.Query(kSelect, {table_id, generation, versions.after, versions.up_to})) {
    segments.push_back(
        {row.Int(0), row.Text(1), row.Int(2), row.Int(3), row.Text(4), DecodeBounds(row.Text(5)), row.Int(6)});
  }
  return segments;
}

std::optional<Segment> OnlyLiveSegment(Database& database, int64_t table_id, int64_t generation,
                                       VersionRange versions) {
  constexpr std::string_view kSelect = R"(
      SELECT id, row_count, bytes, version FROM segments
       WHERE table_id = $1 AND generation = $2 AND state = 'live' AND version > $3 AND version <= $4 LIMIT 2)";
  const std::vector<Row> rows = database.Query(kSelect, {table_id, generation, versions.after, versions.up_to});
  if (rows.size() != 1) return std::nullopt;
  const Row& row = rows.front();
  return Segment{.id = row.Int(0), .rows = row.Int(1), .bytes = row.Int(2), .version = row.Int(3)};
}

CommitTotals SumCommits(Database& database, int64_t table_id, VersionRange versions) {
  constexpr std::string_view kSelect = R"(
      SELECT count(*), CAST(sum(row_count) AS BIGINT), CAST(sum(replaced_rows) AS BIGINT), min(version), max(version)
        FROM commits WHERE table_id = $1 AND version > $2 AND version <= $3)";
  const Row row = database.Query(kSelect, {table_id, versions.after, versions.up_to}).at(0);
  return row.Int(0) == 0 ? CommitTotals{} : CommitTotals{row.Int(0), row.Int(1), row.Int(2), row.Int(3), row.Int(4)};
}

CommitTotals FirstCommits(Database& database, int64_t table_id, VersionRange versions, int64_t commits_max,
                          int64_t rows_max) {
  constexpr std::string_view kSelect = R"(
      SELECT version, row_count, replaced_rows FROM commits
       WHERE table_id = $1 AND version > $2 AND version <= $3 ORDER BY version LIMIT $4)";
  CommitTotals totals;
  for (const Row& row : database.Query(kSelect, {table_id, versions.after, versions.up_to, commits_max})) {
    if (totals.commits > 0 && totals.rows + row.Int(1) > rows_max) break;
    if (totals.commits++ == 0) totals.first_version = row.Int(0);
    totals.last_version = row.Int(0);
    totals.rows += row.Int(1);
    totals.replaced_rows += row.Int(2);
  }
  return totals;
}

int64_t PreviousVersion(Database& database, int64_t table_id, int64_t version) {
  const std::vector<Row> rows = database.Query(
      "SELECT parent_version FROM commits WHERE table_id = $1 AND version <= $2 ORDER BY version DESC LIMIT 1",
      {table_id, version});
  return rows.empty() ? 0 : rows.front().Int(0);
}

int64_t CountLiveSegments(Database& database, int64_t table_id) {
  return database.Query("SELECT count(*) FROM segments WHERE table_id = $1 AND state = 'live'", {table_id})
      .at(0)
      .Int(0);
}

}  // namespace ingot
