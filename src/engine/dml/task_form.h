#pragma once

#include <set>
#include <string>

#include "engine/query/engine.h"

namespace ingot {

// Whether one run may take several commits, and still give what a run for each would.
enum class Joining {
  kFree,
  kIfKeysDiffer,  // Unless a key of the target comes twice.
  kNever,
};

// What the tree of a task's statement shows. Tables are named by id. Where it shows nothing for sure, the order counts.
struct TaskForm {
  bool uses_window = false;
  Joining joining = Joining::kNever;

  std::set<int64_t> windowed;  // Those that it compares with :parent_version.
  std::set<int64_t> lookups;   // Those that it reads beyond a window, but for its target.
  std::set<int64_t> timed;     // The lookups that it reads AS OF :current_version.
  std::set<int64_t> partners;  // The lookups that the window's rows meet in an inner join.
  std::set<int64_t> repeated;  // Those whose old rows it adds to its target again in each run.
  std::set<int64_t> totaled;   // Those of whose rows it computes totals that replace earlier ones.
  std::set<int64_t> bypassed;  // Those whose window filter an OR goes around.
  std::set<int64_t> clocked;   // Those whose `ingest_ms` it compares with the time.

  // Why what it gives depends on where its windows fall, as in "count(DISTINCT …)". Empty if it does not.
  std::string per_window;
  bool is_row_for_row = false;  // An INSERT whose rows each keep the origin of a row of the window.
  bool appends_aggregates = false;
  bool accumulates = false;  // An update adds to what the key had.
  // Whether it stays right when a row of a keyed table comes into its window again, and when one leaves the table.
  bool takes_updates = true;
  bool takes_deletes = true;
  // An update may take a row out of its source, or to another key, and so strand what it wrote of that row.
  bool may_strand = false;

  bool reads_target = false;  // Beyond what a MERGE matches.
  bool reads_clock = false;
  bool needs_each_tick = false;  // A run for the latest would not make up for those before it.
  bool is_repeatable = true;     // Given the same tables and time, it writes the same.
};

// Binds nothing, and so fails only if the statement does not parse.
TaskForm FormOf(Engine& engine, const Snapshot& snapshot, const std::string& sql);

// The query of an INSERT or of a MERGE's source, without its window. Empty if there is none.
std::string QueryWithoutWindow(std::string_view sql);

}  // namespace ingot
