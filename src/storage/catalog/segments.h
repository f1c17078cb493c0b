#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "storage/db/database.h"
#include "storage/segment/bounds.h"
#include "storage/segment/token_index.h"

namespace ingot {

// The catalog's record of segments. One is pending while it is written, then live, then retired while old snapshots may
// read it, and condemned while its objects are deleted. A seal has records of its own, which share the objects.

// The versions v with after < v <= up_to.
struct VersionRange {
  int64_t after = 0;
  int64_t up_to = 0;

  auto operator<=>(const VersionRange&) const = default;
};

constexpr VersionRange kAllVersions = {0, INT64_MAX};

// As the retired_version of a segment that has not been.
constexpr int64_t kNever = INT64_MAX;

// A table's rows between two rebuilds.
struct Generation {
  int64_t table_id = 0;
  int64_t number = 0;
  int64_t seal_id = 0;  // Unless it is zero: as that seal holds them.

  auto operator<=>(const Generation&) const = default;
};

struct Segment {
  int64_t id = 0;
  std::string object_key;
  int64_t rows = 0;
  int64_t bytes = 0;
  std::string checksum;
  SegmentBounds bounds;
  // The last and the first `ingest_ms` of its rows. At level 0 they are one, which the file does not hold.
  int64_t version = 0;
  int64_t first_version = 0;
  int64_t level = 0;      // How often its most rewritten row has been.
  int64_t row_bytes = 0;  // In memory.
  int64_t index_bytes = 0;
  std::string index_checksum;
  int64_t index_rules = kIndexRules;
};

// What one statement of an open transaction has written to a table.
struct UncommittedSegments {
  int64_t table_id = 0;
  int64_t version = 0;  // Stands in for the one that they will get.
  std::shared_ptr<const std::vector<Segment>> segments;
};

inline std::string IndexKeyOf(const std::string& object_key) { return object_key + ".index"; }

// What was retired by this time has had its grace. With none, it does not matter that the clock was set back.
int64_t GraceCutoffMs(Database& database, int64_t grace_ms);

// The highest version committed.
int64_t LakeVersion(Database& database);

// Records a segment as pending, before its object is written, and returns its id.
int64_t RegisterSegment(Database& database, Generation generation, const std::string& tid, const Segment& segment);

// Makes sure that a pending segment is never committed, inside the caller's transaction. False if it is live, and so
// must stay.
bool CondemnPendingSegment(Database& database, int64_t id);

// Condemns the pending segments of runs that have ended, and those retired by both a version and a time.
void CondemnUnusedSegments(Database& database, int64_t version, int64_t time_ms);

struct CondemnedSegment {
  int64_t id;
  std::string object_key;
  bool is_shared;  // Another generation still has its objects.
};

std::vector<CondemnedSegment> CondemnedSegments(Database& database, int64_t count_max);

// For condemned segments whose objects are gone.
void ForgetSegments(Database& database, const std::vector<int64_t>& ids);

bool IsKnownObject(Database& database, const std::string& object_key);

// Those that were live at `lake_version` and may have rows of `versions`, in the order of their rows' arrival.
std::vector<Segment> LiveSegments(Database& database, Generation generation, int64_t lake_version,
                                  VersionRange versions = kAllVersions);

// Its id, rows, bytes and version, if there is exactly one now.
std::optional<Segment> OnlyLiveSegment(Database& database, Generation generation, VersionRange versions);

int64_t CountLiveSegments(Database& database, int64_t table_id);

// The keys of all segments, whatever their state.
std::vector<std::string> KnownObjects(Database& database);

void ForgetIndex(Database& database, int64_t id);

// For a segment that a snapshot holds.
Generation GenerationOfSegment(Database& database, int64_t id);

// These are for a commit of `version`, and fail with kConflict if a segment is not as they expect.
void MakeLive(Database& database, const std::vector<int64_t>& pending_ids, int64_t version);
void Retire(Database& database, const std::vector<int64_t>& live_ids, int64_t version);

// Where a segment's record stands.
struct SegmentPlace {
  Generation generation;
  std::string state;
  int64_t added_version = 0;
  int64_t retired_version = kNever;
};

// Makes another record of the same objects. A shared object is deleted with its last record.
void ShareSegment(Database& database, int64_t id, const SegmentPlace& place);

// Their grace period begins at `time_ms`.
void RetireAll(Database& database, Generation generation, int64_t version, int64_t time_ms);

}  // namespace ingot
