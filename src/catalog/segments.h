#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "catalog/database.h"
#include "segment/bounds.h"

// The catalog's record of segments and of the commits that added them.
namespace ingot {

// The versions v with after < v <= up_to.
struct VersionRange {
  int64_t after = 0;
  int64_t up_to = 0;

  auto operator<=>(const VersionRange&) const = default;
};

struct Segment {
  int64_t id = 0;
  std::string object_key;
  int64_t rows = 0;
  int64_t bytes = 0;
  std::string checksum;
  SegmentBounds bounds;
  int64_t version = 0;  // The `ingest_ms` of all its rows, which the file does not hold.
};

// Records a segment as pending, before its object is written, and returns its id.
int64_t RegisterSegment(Database& database, int64_t table_id, int64_t generation, const std::string& tid,
                        const Segment& segment);

// Makes sure that a pending segment is never committed. False if it is live, and so must stay.
bool CondemnPendingSegment(Database& database, int64_t id);

// For a condemned segment whose object is gone.
void ForgetSegment(Database& database, int64_t id);

// In the order they were written.
std::vector<Segment> LiveSegments(Database& database, int64_t table_id, int64_t generation, VersionRange versions);

// Its id, rows, bytes and version, if there is exactly one.
std::optional<Segment> OnlyLiveSegment(Database& database, int64_t table_id, int64_t generation, VersionRange versions);

struct CommitTotals {
  int64_t commits = 0;
  int64_t rows = 0;
  int64_t replaced_rows = 0;
  int64_t first_version = 0;
  int64_t last_version = 0;
};

CommitTotals SumCommits(Database& database, int64_t table_id, VersionRange versions);

// The longest start of `versions` within both bounds, but at least its first commit.
CommitTotals FirstCommits(Database& database, int64_t table_id, VersionRange versions, int64_t commits_max,
                          int64_t rows_max);

// The table's version before its last commit up to `version`; 0 if there is none.
int64_t PreviousVersion(Database& database, int64_t table_id, int64_t version);

int64_t CountLiveSegments(Database& database, int64_t table_id);

}  // namespace ingot
