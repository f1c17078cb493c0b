// The Definer's part for materialized views.

#include <algorithm>
#include <format>
#include <ranges>

#include "engine/sql/location.h"
#include "engine/sql/names.h"
#include "engine/sql/past_names.h"
#include "refine/ddl/definer.h"
#include "refine/ddl/definition_text.h"
#include "refine/ddl/table_builder.h"

namespace ingot {
namespace {

bool HasShapeOf(const Table& table, const ViewDesign& design) {
  return table.columns == design.table.columns && table.is_append_only == design.table.is_append_only &&
         std::ranges::equal(table.states, design.table.states, {}, &Table::columns, &Table::columns);
}

void RequireKeptInputs(const Snapshot& snapshot, const Task& view, const ViewDesign& design) {
  for (const auto& [table_id, reason] : design.kept_inputs) {
    if (snapshot.StateOf(table_id).retention_ms)
      Fail(ErrorKind::kInvalid, "{}", RefusalOfRetention(view, snapshot.definitions->GetTable(table_id), reason));
  }
}

}  // namespace

void Definer::Define(const CreateMaterializedView& statement) {
  const std::string& name = statement.name.text;
  const Table* existing = definitions_->FindTable(name);
  const bool exists = existing != nullptr && existing->is_derived();
  if (exists && statement.if_exists == IfExists::kKeep) return;
  if (existing != nullptr && !exists)
    FailAt(statement.name.offset, "{} is the name of a table; DROP TABLE makes way, once no task writes or reads it",
           name);
  if (!exists) At(statement.name.offset, [&] { CheckNameIsFree(*definitions_, name, TableKind::kView); });
  if (!exists && definitions_->tasks.contains(name)) FailAt(statement.name.offset, "{} is the name of a task", name);

  Task view = {
      .name = name, .sql = std::string(statement.query.text), .options = {statement.rejects_bad_rows}, .is_view = true};
  const Task* old = exists ? &definitions_->GetTask(name) : nullptr;
  // Only OR REPLACE gives its `*` the columns that have been added since.
  const bool is_as_written = exists && statement.if_exists != IfExists::kReplace && SameSql(old->sql, view.sql);
  ViewDesign design =
      DesignView(engine_, snapshot_, statement.query, is_as_written ? old->revision : definitions_->next_id);
  // Also if it stays as it is, it may have commits to read.
  tables_to_fire_.insert(design.inputs.empty() ? 0 : design.inputs.front());
  design.table.name = name;
  SetTimeColumn(design.table, statement.time_column);
  if (!exists) {
    view.id = definitions_->next_id++;
    view.target_id = definitions_->tables[name].id = definitions_->next_id++;
    Derive(definitions_->tasks[name] = view, design, statement.minimum_interval_ms);
    return Record("create", ObjectKind::kMaterializedView, name);
  }

  // `table retention set --by` names a time column too.
  if (existing->is_time_named && !statement.time_column && design.table.FindColumn(existing->time_column) != nullptr)
    NameTimeColumn(design.table, existing->time_column);
  const int64_t old_interval_ms = definitions_->TriggersOf(*old).front()->minimum_interval_ms;
  const bool has_same_rows = SameSql(old->sql, view.sql) && old->options == view.options && !IsOutdated(*old, design);
  if (has_same_rows && old_interval_ms == statement.minimum_interval_ms &&
      existing->time_column == design.table.time_column)
    return;
  if (statement.if_exists != IfExists::kReplace) {
    FailAsDifferent(ObjectKind::kMaterializedView, statement.name,
                    MaterializedViewSql(*old, *existing, old_interval_ms),
                    MaterializedViewSql(view, design.table, statement.minimum_interval_ms));
  }
  Task& kept = definitions_->tasks.at(name);
  if (has_same_rows) {
    for (const Trigger* trigger : definitions_->TriggersOf(kept))
      definitions_->triggers.at(trigger->name).minimum_interval_ms = statement.minimum_interval_ms;
    definitions_->tables.at(name).time_column = design.table.time_column;
    definitions_->tables.at(name).is_time_named = design.table.is_time_named;
    return Record("alter", ObjectKind::kMaterializedView, name);
  }
  kept.sql = view.sql;
  kept.options = view.options;
  Derive(kept, design, statement.minimum_interval_ms);
}

// Gives a view the table, the states and the triggers of a design.
void Definer::Derive(Task& view, const ViewDesign& design, int64_t minimum_interval_ms) {
  RequireKeptInputs(snapshot_, view, design);
  const bool existed = view.revision != 0;
  view.revision = definitions_->next_id++;
  Table& table = definitions_->tables.at(view.name);
  const std::vector<PastName> past_names = table.past_names;
  table = design.table;
  table.id = view.target_id;
  table.name = view.name;
  table.past_names = past_names;
  for (Table& state : table.states) state.id = definitions_->next_id++;

  std::erase_if(definitions_->triggers, [&](const auto& trigger) { return trigger.second.task_id == view.id; });
  std::erase_if(snapshot_.windows, [&](const auto& window) {
    return window.first.task_id == view.id && window.first.table_id != 0 &&
           !std::ranges::contains(design.inputs, window.first.table_id);
  });
  std::vector<int64_t> table_ids = design.inputs;
  table_ids.push_back(0);
  for (const int64_t table_id : table_ids) {
    const std::string name = std::format("{} {}", view.id, table_id);
    definitions_->triggers[name] = {name, table_id, view.id, false, minimum_interval_ms};
    snapshot_.windows.try_emplace({view.id, table_id});
  }
  NameParts(table);
  CheckTriggersOf(view);
  if (before_.definitions->FindTask(view.id) != nullptr) rederived_ids_.insert(view.id);
  const auto is_known = [&](const Change& change) {
    return change.name == view.name && change.action != "alter" && change.action != "drop";
  };
  if (existed && std::ranges::none_of(changes_, is_known)) Record("replace", ObjectKind::kMaterializedView, view.name);
  order_matters_ |= existed;
}

// With names that no statement can give.
void Definer::NameParts(Table& table) {
  for (int number = 0; Table& state : table.states) state.name = NameOfState(table.name, ++number);
  for (const Trigger* trigger : definitions_->TriggersOf(definitions_->GetTask(table.name))) {
    auto renamed = definitions_->triggers.extract(trigger->name);
    renamed.key() = renamed.mapped().name =
        std::format("{} ({})", table.name,
                    trigger->IsFilling() ? "first refresh" : "on " + definitions_->GetTable(trigger->table_id).name);
    definitions_->triggers.insert(std::move(renamed));
  }
}

// Whether its SQL has come to mean something else.
bool Definer::IsOutdated(const Task& view, const ViewDesign& design) const {
  std::vector<std::string> texts = {view.sql};
  for (const std::string& name : std::views::keys(design.facts.inputs.views)) {
    if (view_revisions_.contains(name) && view_revisions_.at(name) > view.revision) return true;
    texts.push_back(definitions_->views.at(name));
  }
  for (const int64_t table_id : design.inputs) {
    for (auto [at, end] = altered_names_.equal_range(table_id); at != end; ++at) {
      const auto& [revision, name] = at->second;
      if (revision > view.revision &&
          std::ranges::any_of(texts, [&](const std::string& sql) { return MentionsName(sql, name); }))
        return true;
    }
  }
  return !HasShapeOf(definitions_->GetTable(view.target_id), design) ||
         !std::ranges::is_permutation(std::views::keys(VersionsReadBy(snapshot_, view)), design.inputs);
}

// Derives again the views that other changes have outdated. One that is broken may yet be mended by a later statement.
void Definer::FollowChanges(bool may_fail) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (Task& view : std::views::values(definitions_->tasks)) {
      if (!view.is_view) continue;
      ViewDesign design;
      try {
        design = DesignView(engine_, snapshot_, {view.sql}, view.revision);
        // A view that it reads may have come to lose rows to its retention.
        RequireKeptInputs(snapshot_, view, design);
        if (!IsOutdated(view, design)) continue;
        design = DesignView(engine_, snapshot_, {view.sql}, definitions_->next_id);
      } catch (const Error& error) {
        if (!may_fail) continue;
        Fail(ErrorKind::kInvalid, "this would break the {}: {}\n  Replace it in the same script", view.Title(),
             error.what());
      }
      const Table& old = definitions_->GetTable(view.target_id);
      SetTimeColumn(design.table, std::nullopt);
      if (old.is_time_named && design.table.FindColumn(old.time_column) != nullptr)
        NameTimeColumn(design.table, old.time_column);
      Derive(view, design, definitions_->TriggersOf(view).front()->minimum_interval_ms);
      has_changed = true;
    }
  }
}

void Definer::RefuseIfOfView(const Name& name, int64_t task_id) const {
  const Task& task = definitions_->GetTask(task_id);
  if (task.is_view)
    FailAt(name.offset, "that is the {}, which only CREATE OR REPLACE MATERIALIZED VIEW changes", task.Title());
}

std::string RefusalOfRetention(const Task& view, const Table& input, const std::string& reason) {
  return std::format(
      "{0} cannot have a retention while the {1} reads it: {2}. Put a materialized view between them that reads {0} "
      "alone, and filters it or sums it up; that one keeps what it has derived",
      input.name, view.Title(), reason);
}

}  // namespace ingot
