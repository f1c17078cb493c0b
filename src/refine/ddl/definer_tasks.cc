// The Definer's part for tasks and triggers.
#include <algorithm>
#include <ranges>

#include "base/core/text.h"
#include "refine/ddl/definer.h"
#include "refine/ddl/definition_text.h"
#include "refine/task/pipeline.h"
#include "refine/task/task_request.h"
#include "scale/trino/write.h"

namespace ingot {
namespace {

// Extends `path` by triggers from the table `from` to the table `to`, if there is a way.
bool FindPath(const Definitions& definitions, int64_t from, int64_t to, std::set<int64_t>& seen,
              std::vector<std::string>& path) {
  path.push_back(definitions.GetTable(from).name);
  if (from == to) return true;
  if (seen.insert(from).second) {
    for (const Trigger& trigger : std::views::values(definitions.triggers)) {
      const int64_t next = definitions.GetTask(trigger.task_id).target_id;
      if (trigger.table_id == from && FindPath(definitions, next, to, seen, path)) return true;
    }
  }
  path.pop_back();
  return false;
}

}  // namespace

void Definer::Define(const CreateTask& statement) {
  Task task = {.name = statement.name.text, .sql = std::string(statement.statement.text), .options = statement.options};
  const auto existing = definitions_->tasks.find(task.name);
  const bool exists = existing != definitions_->tasks.end();
  if (exists) {
    const Task& old = existing->second;
    RefuseIfOfView(statement.name, old.id);
    for (const Trigger* trigger : definitions_->TriggersOf(old)) tables_to_fire_.insert(trigger->table_id);
    const bool same = SameSql(old.sql, task.sql) && old.options == task.options;
    if (same || statement.if_exists == IfExists::kKeep) return;
    if (statement.if_exists != IfExists::kReplace)
      FailAsDifferent(ObjectKind::kTask, statement.name, TaskSql(old), TaskSql(task));
  }
  const Table& target = (task.RunsOnTrino() ? TargetOfTrinoWrite : TargetOf)(*definitions_, statement.statement);
  task.id = exists ? existing->second.id : definitions_->next_id++;
  task.revision = definitions_->next_id++;
  task.target_id = target.id;
  for (const Column& column : target.columns) task.target_columns.push_back(column.name);
  CheckTask(engine_, snapshot_, task, statement.statement.offset);
  CheckTriggersOf(definitions_->tasks[task.name] = task);
  Record(exists ? "replace" : "create", ObjectKind::kTask, task.name);
}

void Definer::Define(const CreateTrigger& statement) {
  const std::optional<Name>& table = statement.table;
  const int64_t table_id = table ? At(table->offset, [&] { return definitions_->GetTable(table->text).id; }) : 0;
  const Task* task = At(statement.task.offset, [&] { return &definitions_->GetTask(statement.task.text); });
  RefuseIfOfView(statement.task, task->id);
  tables_to_fire_.insert(table_id);
  Trigger trigger = {
      .name = statement.name.text, .table_id = table_id, .task_id = task->id, .schedule = statement.schedule};
  if (trigger.IsScheduled()) trigger.scheduled_since_ms = snapshot_.now_ms;
  const auto existing = definitions_->triggers.find(trigger.name);
  const bool exists = existing != definitions_->triggers.end();
  if (exists) {
    const Trigger& old = existing->second;
    RefuseIfOfView(statement.name, old.task_id);
    const bool same = old.table_id == table_id && old.task_id == task->id && old.schedule == trigger.schedule;
    if (same || statement.if_exists == IfExists::kKeep) return;
    if (statement.if_exists != IfExists::kReplace) {
      FailAsDifferent(ObjectKind::kTrigger, statement.name, TriggerSql(old, *definitions_),
                      TriggerSql(trigger, *definitions_));
    }
  }
  for (const Trigger* other : definitions_->TriggersOf(*task)) {
    if (other->table_id == table_id && other->name != trigger.name) {
      FailAt(statement.name.offset, "the trigger {} already runs {} on {}", other->name, task->name,
             table ? table->text : "a schedule");
    }
  }
  definitions_->triggers[trigger.name] = trigger;
  CheckTriggersOf(definitions_->tasks.at(task->name));
  OpenWindow(statement, trigger);
  Record(exists ? "replace" : "create", ObjectKind::kTrigger, trigger.name);
}

void Definer::OpenWindow(const CreateTrigger& statement, const Trigger& trigger) {
  const WindowKey key = {trigger.task_id, trigger.table_id};
  if (!snapshot_.windows.try_emplace(key).second || !statement.table) return;
  const Task& task = definitions_->GetTask(trigger.task_id);
  const bool is_new = UsesWindow(task) || definitions_->TriggersOf(task).size() == 1;
  if (statement.start == TriggerStart::kUnsaid && is_new && snapshot_.StateOf(task.target_id).rows > 0) {
    FailAt(statement.task.offset,
           "{0} already has rows, which {1} might write again: add FROM BEGINNING to run it on all of {2}, or FROM NOW "
           "to run it on new rows only",
           definitions_->GetTable(task.target_id).name, task.name, statement.table->text);
  }
  order_matters_ |= statement.start == TriggerStart::kNow;
  if (statement.start == TriggerStart::kNow) started_now_.emplace_back(trigger.table_id, task.target_id);
  snapshot_.windows[key].version =
      statement.start == TriggerStart::kNow ? snapshot_.StateOf(trigger.table_id).version : 0;
}

void Definer::Define(const AlterTrigger& statement) {
  Trigger& trigger = TriggerNamed(statement.name, statement.table);
  const Trigger old = trigger;
  trigger.suspended = statement.suspended.value_or(old.suspended);
  trigger.minimum_interval_ms = statement.minimum_interval_ms.value_or(old.minimum_interval_ms);
  tables_to_fire_.insert(trigger.table_id);
  if (trigger != old) Record("alter", ObjectKind::kTrigger, trigger.name);
}

void Definer::DropTask(const Drop& statement) {
  const int64_t id = definitions_->GetTask(statement.name.text).id;
  std::erase_if(definitions_->triggers, [&](const auto& trigger) { return trigger.second.task_id == id; });
  std::erase_if(snapshot_.windows, [&](const auto& window) { return window.first.task_id == id; });
  rederived_ids_.erase(id);
  definitions_->tasks.erase(statement.name.text);
}

Trigger& Definer::TriggerNamed(const Name& name, const std::optional<Name>& table) {
  const auto found = definitions_->triggers.find(name.text);
  if (found == definitions_->triggers.end()) FailAt(name.offset, "there is no trigger named {}", name.text);
  RefuseIfOfView(name, found->second.task_id);
  const std::string actual =
      found->second.table_id != 0 ? definitions_->GetTable(found->second.table_id).name : "a schedule";
  if (table && table->text != actual) FailAt(table->offset, "the trigger {} is on {}", name.text, actual);
  return found->second;
}

void Definer::CheckTriggersOf(Task& task) {
  task.defined_ms = std::max(snapshot_.version, snapshot_.now_ms);
  const std::vector<const Trigger*> triggers = definitions_->TriggersOf(task);
  if (triggers.size() > 1 && UsesWindow(task)) {
    Fail(ErrorKind::kInvalid, "the task {} uses a window, so it can have only one trigger, not {}", task.name,
         Join(triggers | std::views::transform(&Trigger::name), " and "));
  }
  for (const Trigger* trigger : triggers) {
    for (const std::string& parameter : OwnParameters(task)) {
      if (parameter == kScheduledTime && trigger->IsScheduled()) continue;
      Fail(ErrorKind::kInvalid, "the task {} uses :{}, but a trigger binds only :{} and :{}, and a schedule also :{}",
           task.name, parameter, kParentVersion, kCurrentVersion, kScheduledTime);
    }
    if (trigger->table_id == 0 && UsesWindow(task)) {
      Fail(ErrorKind::kInvalid, "the task {} uses a window, so its schedule needs OVER and a table", task.name);
    }
    if (trigger->table_id == 0) continue;
    std::set<int64_t> seen;
    std::vector<std::string> path = {definitions_->GetTable(trigger->table_id).name};
    if (FindPath(*definitions_, task.target_id, trigger->table_id, seen, path)) {
      Fail(ErrorKind::kInvalid, "this would make a cycle{}: {}", task.is_view ? "" : " of triggers",
           Join(path, " -> "));
    }
  }
  if (triggers.empty() || task.is_view) return;
  const TaskNode node = NodeOf(engine_, snapshot_, task);
  if (!node.refusal.empty()) Fail(ErrorKind::kInvalid, "{}", node.refusal);
  if (node.waits_for_partners())
    WithoutPosition([&] { CheckTask(engine_, snapshot_, task, 0, /*waits_for_partners=*/true); });
  // Rows that are older than the task meet its lookups as they are by then.
  order_matters_ |= !node.form.lookups.empty();
}

void Definer::CheckDuplicates() const {
  for (const Task& task : std::views::values(definitions_->tasks)) {
    const Task* old = before_.definitions->FindTask(task.id);
    const std::string duplication = DuplicationOf(*definitions_, task);
    if (!duplication.empty() && (old == nullptr || DuplicationOf(*before_.definitions, *old).empty()))
      Fail(ErrorKind::kInvalid, "{}", duplication);
  }
}

}  // namespace ingot
