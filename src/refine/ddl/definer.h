#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "engine/query/engine.h"
#include "engine/sql/statement.h"
#include "engine/view/materialized_view.h"
#include "refine/task/rebuild.h"
#include "storage/catalog/alerts.h"

namespace ingot {

// Applies CREATE, ALTER and DROP to a copy of the definitions, checking each, so that all can be stored at once or
// none at all.
class Definer {
 public:
  Definer(Engine& engine, Snapshot before);

  // Returns whether it changed or removed something that existed, or depends on the moment: if so, it must not be
  // moved ahead of a statement that reads or writes rows.
  bool Apply(const Definition& definition);

  // The same, but if it fails, nothing has changed.
  void ApplyOrLeave(const Definition& definition);

  // Makes a column its table's time, as if CREATE TABLE had named it.
  void NameTime(const std::string& table, const std::string& column);

  // Brings back a table that was dropped.
  void Resurrect(Table table);

  // Fails if a view, task or alert that worked before does not work with the changes.
  void CheckDependents();

  // Fails with kConflict if another process has changed the definitions meanwhile.
  void Store();

  // Whether a materialized view that has rows must be derived again. Then only a rebuild may store the definitions.
  bool needs_rebuild() const { return !rederived_ids_.empty(); }
  // For that rebuild, or for a dry run of what is new. Nothing if there is no table to derive.
  std::optional<RebuildRequest> RequestToRebuild(const RebuildOptions& options) const;

  // A rebuild stores only the other definitions.
  void StoreAlertsAfterRebuild();

  // Those that users have made, as they would be.
  Alerts& alerts();
  // Once they are stored: why those that it has made would reach nobody.
  std::vector<std::string> AlertWarnings();

  // For checking a script: later statements see that the table has rows.
  void AssumeWritten(const Table& table) { ++snapshot_.tables[table.id].rows; }

  const Snapshot& before() const { return before_; }
  // The lake as it would be.
  const Snapshot& snapshot() const { return snapshot_; }

  struct Change {
    std::string action;  // "create", "replace", "alter" or "drop".
    ObjectKind kind;
    std::string name;
  };
  const std::vector<Change>& changes() const { return changes_; }

  // The tables whose triggers were named, directly or by their task, and may now have work.
  const std::set<int64_t>& tables_to_fire() const { return tables_to_fire_; }

  // The triggers that begin FROM NOW, each by its table and its task's target.
  const std::vector<std::pair<int64_t, int64_t>>& started_now() const { return started_now_; }

 private:
  // definer.cc
  void Define(const CreateTable& statement);
  void Define(const CreateTableAs& statement);
  void Define(const SetBronzeOptions& statement);
  void Define(const CreateView& statement);
  void Define(const Drop& statement);
  void AddTable(Table table, const Name& name);
  void DropTable(const Drop& statement);
  void Record(const std::string& action, ObjectKind kind, const std::string& name);
  [[noreturn]] static void FailAsDifferent(ObjectKind kind, const Name& name, const std::string& existing,
                                           const std::string& wanted);

  // definer_columns.cc
  void Define(const RenameTable& statement);
  void Define(const AddColumn& statement);
  void Define(const RenameColumn& statement);
  void Define(const DropColumn& statement);
  void Define(const WidenColumn& statement);
  Table& TableToAlter(const Name& name);
  void NoteAltered(Table& table, Column before, const std::string& new_name);

  // definer_views.cc
  void Define(const CreateMaterializedView& statement);
  void Derive(Task& view, const ViewDesign& design, int64_t minimum_interval_ms);
  void NameParts(Table& table);
  bool IsOutdated(const Task& view, const ViewDesign& design) const;
  void FollowChanges(bool may_fail);
  void RefuseIfOfView(const Name& name, int64_t task_id) const;

  // definer_tasks.cc
  void Define(const CreateTask& statement);
  void Define(const CreateTrigger& statement);
  void Define(const AlterTrigger& statement);
  void DropTask(const Drop& statement);
  Trigger& TriggerNamed(const Name& name, const std::optional<Name>& table);
  void OpenWindow(const CreateTrigger& statement, const Trigger& trigger);
  void CheckTriggersOf(Task& task);
  void CheckDuplicates() const;

  // definer_alerts.cc
  void Define(const CreateAlert& statement);
  void DropAlert(const Drop& statement);
  void CheckAlerts();

  Engine& engine_;
  Snapshot before_;
  std::shared_ptr<Definitions> definitions_;
  Snapshot snapshot_;  // Shows definitions_.
  std::vector<Change> changes_;
  std::set<int64_t> tables_to_fire_;
  std::vector<std::pair<int64_t, int64_t>> started_now_;
  std::set<int64_t> rederived_ids_;  // Of views' tasks.
  // Each name that has been given to a table or taken from it, or whose column has changed: by the table's id, with the
  // revision at which it was.
  std::multimap<int64_t, std::pair<int64_t, std::string>> altered_names_;
  std::map<std::string, int64_t> view_revisions_;  // At which plain views were replaced.
  Alerts stored_alerts_;
  std::optional<Alerts> alerts_;  // Read when they are first needed.
  bool order_matters_ = false;
};

// `reason` is from ViewDesign::kept_inputs.
std::string RefusalOfRetention(const Task& view, const Table& input, const std::string& reason);

std::string_view NounFor(ObjectKind kind);

}  // namespace ingot
