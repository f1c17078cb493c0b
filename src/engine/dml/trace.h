#pragma once

#include <map>
#include <vector>

#include "engine/dml/write.h"
#include "engine/query/key_history.h"
#include "engine/query/stored_rows.h"

// Finds what a write made each row of by running it again, so that the write itself need keep nothing.
namespace ingot {

struct PastWrite {
  Snapshot snapshot;  // Rewound, and with the views as they were.
  WriteRequest request;
  bool had_rejects = false;
};

// Reads no row.
TraceFacts PlanTrace(Engine& engine, const PastWrite& write);

// By the id of a row, those of the rows that it is made of.
using MadeOf = std::map<int64_t, std::vector<int64_t>>;

// Runs it again, and finds among what it gives the stored `rows`, all of which it wrote. Those that do not come again
// are left out. The n-th of the rejects that it retried has the id -n. `by_group` compares only the columns that say
// what a row is of, for input that has lost rows.
MadeOf TraceRows(Engine& engine, const PastWrite& write, std::span<const StoredRow> rows, bool by_group = false);

struct PastRun {
  VersionRange window;
  int64_t commit_version = 0;
};

// The same in one query for many runs of a task, up to `last`, that rejected nothing and read the same of other tables.
// It also leaves out the rows that a MERGE inserted, and all if the statement does not allow it.
MadeOf TraceRowsOfRuns(Engine& engine, const PastWrite& last, std::span<const PastRun> runs,
                       std::span<const StoredRow> rows, const ReplacedVersions& replaced);

// Whether each row that a write updates or deletes is plainly made of the row that it replaces.
bool KeepsOldRows(SqlText sql, const Table& target);
// Whether it is, and of no other.
bool ReadsOnlyOldRows(SqlText sql, const Table& target);

}  // namespace ingot
