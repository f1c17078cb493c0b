#include "storage/catalog/links.h"

#include <algorithm>

#include "storage/catalog/commit.h"

namespace ingot {

SerialRange SerialRangeOf(const ColumnBounds& bounds) {
  if (!bounds.min || !bounds.max) return {};
  return {std::get<int64_t>(*bounds.min), std::get<int64_t>(*bounds.max)};
}

SerialRange SerialsIn(const Segment& segment) { return SerialRangeOf(segment.bounds.at(kSerialField)); }

SerialRange SerialsReplacedBy(const Segment& segment) {
  const auto bounds = segment.bounds.find(kReplacesField);
  return bounds != segment.bounds.end() ? SerialRangeOf(bounds->second) : SerialRange();
}

int64_t NextSerial(std::span<const Segment> segments) {
  int64_t last = -1;
  for (const Segment& segment : segments)
    last = std::max({last, SerialsIn(segment).last, SerialsReplacedBy(segment).last});
  return last + 1;
}

std::optional<int64_t> UnlinkedSince(Database& database, Generation generation, int64_t lake_version) {
  const std::vector<Row> rows = database.Query(R"(
      SELECT since_version FROM broken_links
       WHERE table_id = $1 AND generation = $2 AND (mended_version IS NULL OR mended_version > $3))",
                                               {generation.table_id, generation.number, lake_version});
  return rows.empty() ? std::nullopt : std::optional(rows.front().Int(0));
}

void NoteRelinked(Database& database, Generation generation, int64_t since_version) {
  database.Transaction(Access::kWrite, [&] {
    database.Query(
        "UPDATE broken_links SET mended_version = $4 WHERE table_id = $1 AND generation = $2 AND since_version = $3",
        {generation.table_id, generation.number, since_version, AllocateVersion(database)});
  });
}

void NoteLinksBroken(Database& database, int64_t lost_segment_id, int64_t version) {
  database.Query(R"(
      INSERT INTO broken_links (table_id, generation, since_version)
      SELECT table_id, segments.generation, $2 FROM segments JOIN tables ON tables.id = table_id
       WHERE segments.id = $1 AND kind IN ('keyed', 'materialized view', 'state')
          ON CONFLICT (table_id, generation) DO UPDATE SET since_version = $2, mended_version = NULL)",
                 {lost_segment_id, version});
}

void InheritBrokenLinks(Database& database, Generation live, int64_t staged_generation) {
  database.Query(R"(
      INSERT INTO broken_links (table_id, generation, since_version)
      SELECT table_id, $3, since_version FROM broken_links
       WHERE table_id = $1 AND generation = $2 AND mended_version IS NULL)",
                 {live.table_id, live.number, staged_generation});
}

}  // namespace ingot
