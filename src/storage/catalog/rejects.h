#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/catalog/sources.h"
#include "storage/db/database.h"

// The catalog's record of the input rows that tasks have set aside.
namespace ingot {

struct Reject {
  int64_t id = 0;        // Zero until it is stored.
  int64_t table_id = 0;  // Of the input row.
  std::string error;
  std::string input;  // A JSON object with each of the row's columns as text.
  std::string origin_tid;
  int64_t origin_row = 0;
  std::string run_tid;             // Once it is stored.
  std::optional<SourceLine> line;  // If the row is a bronze one, and so names it.
};

// Both ends count.
struct RejectIds {
  int64_t first = 0;
  int64_t last = INT64_MAX;
};

// Oldest first, within the bounds of one run.
std::vector<Reject> OpenRejects(Database& database, int64_t task_id, RejectIds ids);

// Open or not. Nothing if its table has been purged.
std::optional<Reject> FindReject(Database& database, int64_t id);

// Of any task; 0 if there has been none.
int64_t LastRejectId(Database& database);

int64_t CountOpenRejects(Database& database, int64_t task_id);

// How many SwapRejects would leave open.
int64_t CountRejectsAfterSwap(Database& database, int64_t task_id, int64_t kept_version);

// Returns how many were open.
int64_t DismissRejects(Database& database, int64_t task_id, RejectIds ids = {});

std::optional<SourceLine> OriginOf(Database& database, const Reject& reject);

// The rest are for the commit.

// Fails with kConflict if one is not open any more. Returns the version at which the first was set aside.
std::optional<int64_t> CloseRetriedRejects(Database& database, std::span<const int64_t> ids);

struct RejectingRun {
  int64_t task_id;
  std::string tid;
  int64_t version;
  std::string scope;
  bool is_staged;
};

// Leaves out rows that an earlier run with the same scope has set aside, as a task may read a row again and again. A
// rebuild leaves out those that have been dismissed.
void StoreRejects(Database& database, const RejectingRun& run, std::span<const Reject> rejects);

// Puts a rebuild's rejects in the place of those that a task has set aside after a version.
void SwapRejects(Database& database, int64_t task_id, int64_t kept_version);

// Closes the rejects that came from a line which has been superseded.
void CloseSupersededRejects(Database& database, const std::string& origin_tid, int64_t origin_row);

}  // namespace ingot
