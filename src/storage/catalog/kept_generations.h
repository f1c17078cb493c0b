#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "storage/catalog/segments.h"

namespace ingot {

// A generation that a rebuild has replaced stays readable while other tables have rows that were made of it, so that
// those can be explained. Its segments are retired, but their grace period has not begun.

struct KeptGeneration {
  Generation generation;
  int64_t replaced_version = 0;
  std::set<int64_t> reader_ids;
};

std::vector<KeptGeneration> KeptGenerations(Database& database);
// Those that a seal holds, without their readers.
std::vector<KeptGeneration> KeptGenerationsOfSeal(Database& database, int64_t seal_id);

// Those that retention has not let go.
std::vector<Segment> KeptSegments(Database& database, const KeptGeneration& kept);

// Begins their grace period.
void ReleaseKeptSegments(Database& database, const std::vector<int64_t>& ids);

// The rest are for a commit.

// After its segments have been retired.
void KeepGeneration(Database& database, const KeptGeneration& kept);

// For a table that has lost all its rows: lets go of what was kept for it alone.
void ForgetReader(Database& database, int64_t table_id);

// For a table that is purged: its own generations go too.
void ForgetKeptGenerations(Database& database, int64_t table_id);

}  // namespace ingot
