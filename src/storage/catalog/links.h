#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "storage/catalog/segments.h"

// Each stored row of a keyed table has a serial number, which it keeps through merges. An update or a deletion links to
// the row that it replaces by that number, so the rows that count are those that nothing links to.
namespace ingot {

// A segment whose serials count up row by row does not store them: its bounds in the catalog say where they begin.
constexpr int32_t kSerialField = 10'006;
constexpr auto kSerialColumn = "__ingot_serial";
constexpr int32_t kReplacesField = 10'007;
constexpr auto kReplacesColumn = "__ingot_replaces";

struct SerialRange {
  int64_t first = 0;
  int64_t last = -1;

  int64_t size() const { return last - first + 1; }
  bool Overlaps(SerialRange other) const { return std::max(first, other.first) <= std::min(last, other.last); }
};

// Empty if the bounds are of no value.
SerialRange SerialRangeOf(const ColumnBounds& bounds);
// Of a keyed table's segment: its rows' own, and those that they link to.
SerialRange SerialsIn(const Segment& segment);
SerialRange SerialsReplacedBy(const Segment& segment);

// Above all that a table's live segments have or link to.
int64_t NextSerial(std::span<const Segment> segments);

// Links are lacking in rows of format 5, and break when a segment is given up. Until the janitor has made them again,
// reads rank each key's rows instead.

// The version of the lake from which they were incomplete, if they still were at `lake_version`.
std::optional<int64_t> UnlinkedSince(Database& database, Generation generation, int64_t lake_version);

// Does nothing if more have broken after `since_version`. The caller holds kRebuildLock.
void NoteRelinked(Database& database, Generation generation, int64_t since_version);

// These two are for a commit.
void NoteLinksBroken(Database& database, int64_t lost_segment_id, int64_t version);
void InheritBrokenLinks(Database& database, Generation live, int64_t staged_generation);

}  // namespace ingot
