#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "storage/catalog/segments.h"

namespace ingot {

// The chain of each table's commits. Where they have moved to the archive, one row stands for a stretch of them, and
// counts as one commit here.

struct CommitTotals {
  int64_t commits = 0;
  int64_t rows = 0;
  int64_t replaced_rows = 0;
  int64_t first_version = 0;
  int64_t last_version = 0;
  int64_t bytes = 0;
};

CommitTotals SumCommits(Database& database, Generation generation, VersionRange versions);

struct ChainCommit {
  int64_t version = 0;
  int64_t parent_version = 0;
  // Its place in the lake's order of events: the version of the landing or statement that it stems from, or the time
  // of its tick. It never falls along a chain, and a rebuild keeps it.
  int64_t arrival = 0;
  int64_t rows = 0;
  int64_t replaced_rows = 0;
  int64_t bytes = 0;
  bool is_stretch = false;  // Then the version and the arrival are those of its last commit.
};

// In order. The last may be a stretch that ends after `versions`.
std::vector<ChainCommit> FirstCommits(Database& database, Generation generation, VersionRange versions,
                                      int64_t count_max);

std::optional<ChainCommit> FirstCommitArrivingAfter(Database& database, Generation generation, int64_t arrival);

// Of the last row up to a version. Zero if there is none.
int64_t LastArrival(Database& database, Generation generation, int64_t version = INT64_MAX);

// The last of `versions` that updated or deleted a key, or where a stretch with such a one ends. Zero if none did.
int64_t LastReplacement(Database& database, Generation generation, VersionRange versions);

// Those of any generation of a table that have not moved to the archive, each with its generation.
std::vector<std::pair<int64_t, ChainCommit>> ToldCommits(Database& database, int64_t table_id, VersionRange versions);

// The version by which all that servers had received for the table at a time was published, if that is later.
int64_t PublishedBy(Database& database, Generation generation, int64_t time_ms);

// The table's version before its last commit up to `version`; 0 if there is none.
int64_t PreviousVersion(Database& database, Generation generation, int64_t version);

// The highest version of a generation's commits that may move to the archive: all its tasks have read them, and its
// last one stays.
int64_t ArchivableVersion(Database& database, Generation generation);

// Puts as few rows as a task's window allows in the place of the commits up to a version.
void SumUpCommits(Database& database, Generation generation, int64_t up_to_version);

}  // namespace ingot
