#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/query/engine.h"
#include "storage/writer/run.h"

namespace ingot {

struct ExpiryPlan {
  std::vector<Segment> segments;
  int64_t rows = 0;  // Of a keyed table, only the old versions among theirs.
  // Past the cutoff, but not yet read by this task.
  int64_t held_rows = 0;
  std::string holding_task;
  int64_t read_version = 0;  // All tasks have read this far.
};

// From the catalog alone, so for a keyed table `segments` and `rows` are only what may go.
ExpiryPlan SurveyExpiry(Database& database, const Snapshot& snapshot, const Table& table);

ExpiryPlan PlanExpiry(Engine& engine, const Snapshot& snapshot, const Table& table);

// The rows past the cutoff that will go once their segments have been split. Not for a keyed table.
int64_t RowsOfPinnedSegments(Engine& engine, const Snapshot& snapshot, const Table& table, int64_t read_version);

constexpr Metric kExpiredRows = {"ingot_expired_rows_total", "Rows removed by retention"};

// Returns the number of rows that have gone. Nothing expires while a rebuild reads it.
int64_t Expire(const RunServices& services, Engine& engine, int64_t table_id);

// Lets the copies of a table's expired rows go: those in its kept generations, and its closed rejects. Returns how many
// rejects that were.
int64_t ExpireCopies(Database& database, const Snapshot& snapshot, const Table& table);

// What to tell the user if the table has several timestamp columns, and nobody has said which is its time.
std::optional<std::string> UnknownTimeOf(const Table& table);
void RequireKnownTime(const Table& table);

}  // namespace ingot
