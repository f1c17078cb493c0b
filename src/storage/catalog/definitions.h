#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "storage/catalog/table.h"

namespace ingot {

// What its WITH says.
struct TaskOptions {
  bool rejects_bad_rows = true;    // on_error = 'reject'.
  bool waits_for_partners = true;  // unmatched = 'wait'.
  bool is_per_commit = false;
  std::optional<int64_t> timeout_ms;
  std::string engine;  // "trino", or empty for Ingot's own.

  bool operator==(const TaskOptions&) const = default;
};

struct Task {
  int64_t id = 0;
  std::string name;
  std::string sql;
  TaskOptions options;
  int64_t target_id = 0;
  std::vector<std::string> target_columns;  // The target's when the task was defined.
  int64_t revision = 0;                     // From Definitions::next_id, when it was last defined.
  int64_t defined_ms = 0;                   // When it or a trigger of it last was.

  bool is_view = false;  // It keeps the materialized view of its name, and `sql` is that view's query.

  // For messages.
  std::string Title() const { return (is_view ? "materialized view " : "task ") + name; }
  bool RunsOnTrino() const { return !options.engine.empty(); }

  bool operator==(const Task&) const = default;
};

struct Trigger {
  std::string name;
  int64_t table_id = 0;  // Zero for a schedule that is over no table.
  int64_t task_id = 0;
  bool suspended = false;
  int64_t minimum_interval_ms = 0;
  std::string schedule;  // A cron expression, if the clock fires it rather than commits.
  int64_t scheduled_since_ms = 0;

  // A materialized view has a trigger on each input, and this one. The version of its window is zero until the view
  // is filled, and then the last arrival that a refresh took together with earlier ones.
  bool IsFilling() const { return table_id == 0 && schedule.empty(); }
  bool IsScheduled() const { return !schedule.empty(); }

  bool operator==(const Trigger&) const = default;
};

// All that CREATE, ALTER and DROP define, as one value. Names are lower case, their parts joined by dots.
struct Definitions {
  int64_t revision = 0;
  int64_t next_id = 1;  // Numbers tables, tasks, and changes to them, in the order they were made.
  std::map<std::string, Table> tables;
  std::map<std::string, std::string> views;  // Their queries.
  std::map<std::string, Task> tasks;
  std::map<std::string, Trigger> triggers;

  bool operator==(const Definitions&) const = default;

  // The Find functions return null, and the Get functions fail with kNotFound.
  const Table* FindTable(const std::string& name) const;
  const Table* FindTable(int64_t id) const;
  const Table& GetTable(const std::string& name) const;
  const Table& GetTable(int64_t id) const;
  const Task* FindTask(int64_t id) const;
  const Task& GetTask(const std::string& name) const;
  const Task& GetTask(int64_t id) const;

  // With the states of materialized views.
  std::vector<const Table*> AllTables() const;

  // Rises with each name that is changed or dropped.
  int64_t NamesRevision() const;

  // The table `ns.t` for the name `ns.v_t`.
  const Table* FindTableOfView(const std::string& view_name) const;

  std::vector<const Trigger*> TriggersOf(const Task& task) const;

  // The triggers that a commit to the tables `roots` can set off, directly or not, each after all that feed it.
  std::vector<const Trigger*> TriggersBelow(const std::set<int64_t>& roots) const;
};

// "ns.v_t" for "ns.t".
std::string ViewNameOf(const std::string& table_name);

// Fails unless a new table, or else a view, may have the name. A view may take the place of another.
void CheckNameIsFree(const Definitions& definitions, const std::string& name, std::optional<TableKind> of_table);

}  // namespace ingot
