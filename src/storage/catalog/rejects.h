#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/core/limits.h"
#include "storage/catalog/retractions.h"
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
  int64_t input_version = 0;       // The row's `ingest_ms`.
  bool waits = false;              // For a partner in a join.
};

// Both ends count.
struct RejectIds {
  int64_t first = 0;
  int64_t last = INT64_MAX;
};

// Some of a task's open rejects.
struct RejectChoice {
  int64_t task_id = 0;
  bool is_staged = false;  // A rebuild's, in place of the live ones.
  RejectIds ids;
  std::optional<int64_t> tried_before_ms;  // Only those that wait, and have not been tried as of this time.
  int64_t count_max = kRejectsPerRunMax;
};

// Oldest first, within the bounds of one run.
std::vector<Reject> OpenRejects(Database& database, const RejectChoice& choice);

// The ids of those that are of the same row, and were stored without a scope.
std::vector<int64_t> OpenCopiesOf(Database& database, int64_t task_id, bool is_staged, const Reject& reject);

// For rejects that wait, and still have no partner as of a time.
void MarkTried(Database& database, std::span<const int64_t> ids, int64_t time_ms);

// As Window::tried_ms, for a rebuild's rejects.
std::optional<int64_t> StagedTriedMs(Database& database, int64_t task_id);

// Gives a rebuild its own copies of the rejects that were set aside by a version, and that it must try again: those
// that wait, and those among `retried_ids` that have gone through since. None counts as tried after `time_ms`.
void StageOlderRejects(Database& database, int64_t task_id, std::span<const int64_t> retried_ids, int64_t kept_version,
                       int64_t time_ms);

// Forgets the closed rejects from before a time, of a table's rows up to a version. Returns how many they were.
int64_t DeleteClosedRejects(Database& database, int64_t table_id, int64_t up_to_version, int64_t before_ms);

// Whether the task set a fragment of a line aside, and so made nothing of it.
bool HasRejectedFragment(Database& database, int64_t task_id, const std::string& origin_tid, int64_t origin_row);

// Open or not. Nothing if its table has been purged.
std::optional<Reject> FindReject(Database& database, int64_t id);

// Of any task; 0 if there has been none.
int64_t LastRejectId(Database& database);

// One that has open ones among the rows of a table.
std::optional<int64_t> TaskWithRejectsOf(Database& database, int64_t table_id);

bool HasOpenRejects(Database& database, int64_t task_id, bool is_staged);
int64_t CountOpenRejects(Database& database, int64_t task_id);

// How many SwapRejects would leave open.
int64_t CountRejectsAfterSwap(Database& database, int64_t task_id, int64_t kept_version);

// Returns how many were open.
int64_t DismissRejects(Database& database, int64_t task_id, RejectIds ids = {});

// The `origin_row` of each dismissed reject that came from a landing.
std::vector<int64_t> DismissedLines(Database& database, const std::string& origin_tid);

// Makes what has been dismissed of one line so for another too.
void CopyDismissals(Database& database, const RetractedRow& from, const RetractedRow& to);

std::optional<SourceLine> OriginOf(Database& database, const Reject& reject);

// The rest are for the commit.

// Fails with kConflict if one is not open any more.
void CloseRetriedRejects(Database& database, std::span<const int64_t> ids, bool is_staged);

struct RejectingRun {
  int64_t task_id;
  std::string tid;
  int64_t version;
  std::string scope;
  bool is_staged;
  int64_t tried_ms;
};

// Leaves out rows that an earlier run with the same scope has set aside, as a task may read a row again and again. A
// rebuild leaves out those that have been dismissed. One that has an id has failed again, and is opened again.
void StoreRejects(Database& database, const RejectingRun& run, std::span<const Reject> rejects);

// Puts a rebuild's rejects in the place of those that a task has set aside after a version.
void SwapRejects(Database& database, int64_t task_id, int64_t kept_version);

// Closes those of a table's rows that came from retracted lines. Tasks that were not replayed still have them.
void CloseRetractedRejects(Database& database, int64_t table_id, const Retraction& retraction);

// Closes the rejects that came from a line which has been superseded.
void CloseSupersededRejects(Database& database, const std::string& origin_tid, int64_t origin_row);

}  // namespace ingot
