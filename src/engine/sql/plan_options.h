#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "storage/catalog/runs.h"

namespace ingot {

constexpr auto kParentVersion = "parent_version";
constexpr auto kCurrentVersion = "current_version";

constexpr auto kScheduledTime = "scheduled_time";

// Each value is a constant expression in SQL.
using Arguments = std::map<std::string, std::string>;

struct TaskWindow {
  int64_t table_id = 0;
  VersionRange versions;  // The table reads as of its end, and the two parameters are bound to it.
  Hindsight hindsight;
  bool nets_changes = false;  // It is one transaction, of which ALL VERSIONS shows only what became of each key.
};

// What a statement means beyond its text.
struct StatementContext {
  Arguments parameters;
  std::optional<TaskWindow> window;

  // A task's `*` leaves out the columns that were added after this, its own revision.
  std::optional<int64_t> task_revision;

  // By table id: the version that counts as the present one. The window has the last word on its own table.
  std::map<int64_t, int64_t> lookups;
  std::optional<int64_t> now_ms;  // What now() and its like give.
  // Whether a replaced file's rows are read at the version of those that they replaced, as tasks read them.
  bool reads_in_place = false;
};

// What a traced plan can tell of the rows that each of its rows is made of.
struct TraceFacts {
  std::set<int64_t> tables;    // Whose rows may be among them.
  bool combines_rows = false;  // Otherwise there is at most one, whose origin the row carries.
  bool is_volatile = false;    // Running it again need not give the same rows.
  std::set<std::string> gaps;  // Why there may be others, as in "a window function".
};

// What planning found out.
struct PlanFacts {
  RunInputs inputs;
  std::vector<int64_t> tables;  // Those read, in the order they are named.
  bool aggregates = false;
  std::set<std::string> warnings;

  // Set if a column named `entry` is treated as JSON: to "OBJECT", "ARRAY" or "SCALAR" if it is tested for that.
  std::optional<std::string> entry_json_kind;
  TraceFacts trace;
};

}  // namespace ingot
