#pragma once

#include "engine/dml/write_statement.h"
#include "engine/query/session.h"

// Rewrites a task's write so that one query gives what many of its runs gave, each from its own window.
namespace ingot {

// The rewritten write joins its window's rows with the relation kWindows, which has a row for each version that a run
// read: that version, and the one that the run committed. It keeps the runs apart in every group, partition and match,
// and writes kCommitColumn as the last column of its target, which for a MERGE must be part of the key.
constexpr auto kWindows = "__ingot_windows";
constexpr auto kReadVersionColumn = "read version";
constexpr auto kCommitColumn = "commit version";

struct ManyWindows {
  bool reads_all_versions = false;
  // How often the planner will meet the window's table. A MERGE's WITH is planned for its source, and again for the
  // rest.
  int plannings = 1;
};

// Nothing, and `statement` is spoilt, unless it is plain that a run's rows depend on its own window alone, and not on
// when it ran. A MERGE keeps only its clauses for rows that match. The caller must check that views do not read the
// window's table again.
std::optional<ManyWindows> ExtendToManyWindows(Session& session, WriteStatement& statement, const Table& window_table);

}  // namespace ingot
