#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/query/engine.h"
#include "engine/scan/scan_stats.h"
#include "engine/sql/plan_options.h"
#include "engine/sql/tokenizer.h"
#include "storage/writer/run.h"

// INSERT, MERGE, UPDATE and DELETE. Positions in errors are offsets from that of the SqlText.
namespace ingot {

class Session;
struct RowSet;

constexpr auto kGivenRows = "system.given_rows";

struct WriteRequest {
  SqlText sql;
  StatementContext context;

  // What a write without a list of columns fills; if empty, all of the target's.
  std::vector<std::string> default_columns;

  // Whether input rows on which an expression or a constraint fails are set aside, or fail the write.
  bool rejects_bad_rows = false;

  // Whether the window's rows that find no partner in an inner join are set aside, or left out.
  bool waits_for_partners = false;

  // The rows in the context's window, if they are known.
  std::optional<int64_t> window_rows;

  // Rejects of the window's table, to be read as if they had arrived at the window's end, beside that table's rows up
  // to `replay_beside_version`.
  std::span<const Reject> replayed;
  int64_t replay_beside_version = 0;
  // If set, the statement can read these rows as kGivenRows. They keep their `tid` and `origin_row`, if they have both.
  std::function<RowSet(Session&)> given_rows;
};

struct RowCounts {
  int64_t inserted = 0;
  int64_t updated = 0;
  int64_t deleted = 0;
  int64_t skipped = 0;   // By ON CONFLICT DO NOTHING.
  int64_t repeated = 0;  // Those of them whose key came earlier in the same statement.

  RowCounts& operator+=(const RowCounts& other);

  // "3 rows inserted, 1 updated".
  std::string Describe() const;
};

struct WriteResult {
  RowCounts counts;
  std::vector<Reject> rejects;
  PlanFacts facts;
  ScanStats stats;
};

std::string TargetNameOf(SqlText sql);

// Fails if it is not a table that SQL can write.
const Table& TargetOf(const Definitions& definitions, SqlText sql);

// Fails as the write would before it reads a row.
PlanFacts CheckWrite(Engine& engine, const Snapshot& snapshot, const WriteRequest& request);

// The ids of the rejects that it would replay, and that would wait again.
std::set<int64_t> StillUnmatched(Engine& engine, const Snapshot& snapshot, const WriteRequest& request);

// Writes the run's segments and adds them, with what was read, to its commit. The rejects are the caller's to add.
WriteResult ExecuteWrite(Engine& engine, const Snapshot& snapshot, const WriteRequest& request, Run& run);

}  // namespace ingot
