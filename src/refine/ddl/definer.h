#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "engine/query/engine.h"
#include "engine/sql/statement.h"

namespace ingot {

// Applies CREATE, ALTER and DROP to a copy of the definitions, checking each, so that all can be stored at once or
// none at all.
class Definer {
 public:
  Definer(Engine& engine, Snapshot before);

  // Returns whether it changed or removed something that existed, or depends on the moment: if so, it must not be
  // moved ahead of a statement that reads or writes rows.
  bool Apply(const Definition& definition);

  // Makes a column its table's time, as if CREATE TABLE had named it.
  void NameTime(const std::string& table, const std::string& column);

  // Brings back a table that was dropped.
  void Resurrect(Table table);

  // Fails if a view or task that worked before does not work with the changes.
  void CheckDependents();

  // Fails with kConflict if another process has changed the definitions meanwhile.
  void Store();

  // For checking a script: later statements see that the table has rows.
  void AssumeWritten(const Table& table) { ++snapshot_.tables[table.id].rows; }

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
  void Define(const AddColumn& statement);
  void Define(const CreateView& statement);
  void Define(const Drop& statement);
  void DropTable(const Drop& statement);
  void Record(const std::string& action, ObjectKind kind, const std::string& name);
  [[noreturn]] static void FailAsDifferent(ObjectKind kind, const Name& name, const std::string& existing,
                                           const std::string& wanted);

  // definer_tasks.cc
  void Define(const CreateTask& statement);
  void Define(const CreateTrigger& statement);
  void Define(const AlterTrigger& statement);
  void DropTask(const Drop& statement);
  Trigger& TriggerNamed(const Name& name, const std::optional<Name>& table);
  void OpenWindow(const CreateTrigger& statement, const Trigger& trigger);
  void CheckTriggersOf(Task& task);
  void CheckDuplicates() const;

  Engine& engine_;
  Snapshot before_;
  std::shared_ptr<Definitions> definitions_;
  Snapshot snapshot_;  // Shows definitions_.
  std::vector<Change> changes_;
  std::set<int64_t> tables_to_fire_;
  std::vector<std::pair<int64_t, int64_t>> started_now_;
  bool order_matters_ = false;
};

std::string_view NounFor(ObjectKind kind);

}  // namespace ingot
