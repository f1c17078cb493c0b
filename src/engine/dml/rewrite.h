#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/query/engine.h"
#include "storage/segment/sort.h"
#include "storage/writer/run.h"

namespace ingot {

// Which of a keyed table's rows expire: of those in some segments, the versions that had been replaced by
// `replaced_by`, and the deletions up to it that then have nothing to hide.
struct OldVersions {
  std::vector<int64_t> segment_ids;
  int64_t replaced_by = 0;
};

// Changes to the rows of one segment, each by its place in it.
struct RowEdits {
  std::set<int64_t> removed;
  std::set<int64_t> scrubbed;
  // By column: other text, or NULL.
  std::map<int64_t, std::map<std::string, std::optional<std::string>>> cells;

  bool operator==(const RowEdits&) const = default;
};

struct RewriteRequest {
  const Table& table;
  std::vector<Segment> segments;  // Their rows must fit in memory.
  // In the unit of the table's time column.
  std::optional<TimeSplit> split;
  // Only the rows up to this version are kept.
  std::optional<int64_t> up_to_version;
  // Of a keyed table: these rows are left out, and each of the others is linked anew to its key's row before it. One
  // commit must rewrite all the segments that this changes.
  std::optional<OldVersions> relinks_without;
  // For a single segment. `scrub` gets each text of the rows that are scrubbed, also within lists, and each UUID as
  // text.
  RowEdits edits;
  std::function<std::string(std::string_view text, bool is_json)> scrub;
};

// Writes the rows of some segments again, as they are, into pending segments of a generation. What it returns retires
// nothing yet.
TableRewrite Rewrite(Engine& engine, const Snapshot& snapshot, const RewriteRequest& request, int64_t generation,
                     Run& run);

// By the id of each segment that has any, how many rows expire.
std::map<int64_t, int64_t> CountOldVersions(Engine& engine, const Snapshot& snapshot, const Table& table,
                                            const OldVersions& old);

// Likewise, how many of the other rows lack the link to their key's row before them.
std::map<int64_t, int64_t> CountMissingLinks(Engine& engine, const Snapshot& snapshot, const Table& table,
                                             const OldVersions& old);

// By the table's time column.
int64_t CountRowsBefore(Engine& engine, const Snapshot& snapshot, const Table& table, std::vector<Segment> segments,
                        int64_t time_ms);

}  // namespace ingot
