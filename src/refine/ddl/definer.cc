// The Definer's part for tables and views.
#include "refine/ddl/definer.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/core/text.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "refine/ddl/definition_text.h"
#include "refine/ddl/table_builder.h"
#include "refine/task/task_request.h"

namespace ingot {
namespace {

template <typename Call>
std::optional<std::string> ErrorOf(const Call& call) {
  try {
    call();
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

bool CanBreakOthers(std::span<const Definer::Change> changes) {
  return std::ranges::any_of(changes, [](const Definer::Change& change) {
    const bool holds_rows = change.kind == ObjectKind::kTable || change.kind == ObjectKind::kMaterializedView;
    return change.kind == ObjectKind::kView || (holds_rows && change.action != "create");
  });
}

}  // namespace

Definer::Definer(Engine& engine, Snapshot before)
    : engine_(engine),
      before_(std::move(before)),
      definitions_(std::make_shared<Definitions>(*before_.definitions)),
      snapshot_(before_) {
  ++definitions_->revision;
  snapshot_.definitions = definitions_;
}

bool Definer::Apply(const Definition& definition) {
  order_matters_ = false;
  const size_t known_changes = changes_.size();
  std::visit([&](const auto& statement) { Define(statement); }, definition);
  if (CanBreakOthers(std::span(changes_).subspan(known_changes))) FollowChanges(/*may_fail=*/false);
  return order_matters_;
}

void Definer::ApplyOrLeave(const Definition& definition) {
  const Definitions definitions = *definitions_;
  const auto rest =
      std::tuple(snapshot_.windows, changes_, rederived_ids_, altered_names_, view_revisions_, started_now_);
  try {
    Apply(definition);
  } catch (const Error&) {
    *definitions_ = definitions;
    std::tie(snapshot_.windows, changes_, rederived_ids_, altered_names_, view_revisions_, started_now_) = rest;
    throw;
  }
}

void Definer::CheckDependents() {
  CheckDuplicates();
  if (!CanBreakOthers(changes_)) return;
  FollowChanges(/*may_fail=*/true);
  const Definitions& old = *before_.definitions;
  for (const auto& [name, sql] : definitions_->views) {
    const auto error = ErrorOf([&] { CheckQuery(engine_, snapshot_, {sql}); });
    if (error && (!old.views.contains(name) || !ErrorOf([&] { CheckQuery(engine_, before_, {old.views.at(name)}); }))) {
      Fail(ErrorKind::kInvalid, "this would break the view {}: {}", name, *error);
    }
  }
  for (const auto& [name, task] : definitions_->tasks) {
    const auto error = task.is_view ? std::nullopt : ErrorOf([&] { CheckTask(engine_, snapshot_, task); });
    if (error && (!old.tasks.contains(name) || !ErrorOf([&] { CheckTask(engine_, before_, old.tasks.at(name)); }))) {
      Fail(ErrorKind::kInvalid, "this would break the task {}: {}", name, *error);
    }
  }
  CheckAlerts();
}

void Definer::Store() {
  Check(!needs_rebuild());
  if (changes_.empty()) return;
  Database& database = engine_.catalog().database();
  database.Transaction(Access::kWrite, [&] {
    StoreDefinitions(database, before_, snapshot_);
    if (alerts_) StoreAlerts(database, stored_alerts_, *alerts_);
  });
}

std::optional<RebuildRequest> Definer::RequestToRebuild(const RebuildOptions& options) const {
  RebuildRequest request = {.options = options, .redefinition = Redefine{before_, snapshot_}};
  for (const Task& task : std::views::values(definitions_->tasks)) {
    const bool fills_new_table =
        task.target_id >= before_.definitions->next_id && !definitions_->TriggersOf(task).empty();
    if (!fills_new_table && !rederived_ids_.contains(task.id)) continue;
    request.fresh_task_ids.insert(task.id);
    request.root = definitions_->GetTable(task.target_id).name;
  }
  return request.root.empty() ? std::nullopt : std::optional(std::move(request));
}

void Definer::Define(const CreateTable& statement) {
  Table table = BuildTable(engine_, snapshot_, statement);
  if (const Table* existing = definitions_->FindTable(table.name)) {
    if (statement.if_exists == IfExists::kKeep) return;
    if (existing->is_derived()) FailAt(statement.name.offset, "{} is the name of a materialized view", table.name);
    // An option that it leaves out may have been set since.
    const bool matches = MatchesTable(*existing, table) && WithBronzeOptions(*existing, statement.bronze) == *existing;
    if (matches && table.is_time_named && !existing->RivalTimeColumns().empty())
      NameTime(table.name, table.time_column);
    if (matches) return;
    FailAsDifferent(ObjectKind::kTable, statement.name, TableSql(*existing), TableSql(table));
  }
  AddTable(std::move(table), statement.name);
}

void Definer::Define(const SetBronzeOptions& statement) {
  const Table before = At(statement.table.offset, [&] { return definitions_->GetTable(statement.table.text); });
  if (!before.holds_lines())
    FailAt(statement.table.offset, "only a bronze table has a layout and a time to set, and {} is none", before.name);
  Table table = WithBronzeOptions(before, statement.options);
  if (table == before) return;
  if (table.time_path != before.time_path) table.time_path_revision = definitions_->next_id++;
  definitions_->tables[before.name] = std::move(table);
  Record("alter", ObjectKind::kTable, before.name);
}

void Definer::Define(const CreateTableAs& statement) {
  if (statement.if_exists == IfExists::kKeep && definitions_->tables.contains(statement.name.text)) return;
  const std::vector<Column> columns = ColumnsToHold(engine_, snapshot_, statement.query, {});
  CreateTable spelled_out = {statement.name};
  for (const Column& column : columns)
    spelled_out.columns.push_back({column.name, statement.query.offset, {column.type, statement.query.offset}});
  AddTable(BuildTable(engine_, snapshot_, spelled_out), statement.name);
  // It must not be left empty by a statement before it that fails.
  order_matters_ = true;
}

void Definer::AddTable(Table table, const Name& name) {
  At(name.offset, [&] { CheckNameIsFree(*definitions_, table.name, table.kind); });
  table.id = definitions_->next_id++;
  if (!table.time_path.empty()) table.time_path_revision = table.id;
  definitions_->tables[name.text] = std::move(table);
  Record("create", ObjectKind::kTable, name.text);
}

void Definer::NameTime(const std::string& table, const std::string& column) {
  const Table& before = definitions_->GetTable(table);
  if (before.IsLanding() && EqualsIgnoringCase(before.time_column, column)) return;
  if (before.IsLanding())
    Fail(ErrorKind::kInvalid, "the time of a {} table is always {}", KindName(before.kind), before.time_column);
  Table named = before;
  NameTimeColumn(named, column);
  if (named == before) return;
  definitions_->tables[table] = std::move(named);
  Record("alter", ObjectKind::kTable, table);
}

void Definer::Define(const CreateView& statement) {
  const std::string& name = statement.name.text;
  const std::string query(statement.query.text);
  const std::optional<std::string> existing = QueryOfView(*definitions_, name);
  if (existing && (statement.if_exists == IfExists::kKeep || SameSql(*existing, query))) return;
  if (existing && statement.if_exists != IfExists::kReplace) {
    FailAsDifferent(ObjectKind::kView, statement.name, ViewSql(name, *existing), ViewSql(name, query));
  }
  At(statement.name.offset, [&] { CheckNameIsFree(*definitions_, name, std::nullopt); });
  // Defined first, so that a view which would read itself is found out.
  definitions_->views[name] = query;
  if (Tokenize(statement.query).front().Is("EXPLAIN")) FailAt(statement.query.offset, "expected a query");
  CheckQuery(engine_, snapshot_, statement.query);
  view_revisions_[name] = definitions_->next_id++;
  Record(existing ? "replace" : "create", ObjectKind::kView, name);
}

void Definer::Define(const Drop& statement) {
  if (statement.kind == ObjectKind::kAlert) return DropAlert(statement);
  const std::string& name = statement.name.text;
  const bool is_materialized = definitions_->tables.contains(name) && definitions_->GetTable(name).is_derived();
  if (is_materialized && statement.kind != ObjectKind::kMaterializedView && statement.kind != ObjectKind::kTrigger)
    FailAt(statement.name.offset, "{0} is a materialized view: DROP MATERIALIZED VIEW {0}", NameInSql(name));
  const std::array exists = {definitions_->tables.contains(name), definitions_->views.contains(name),
                             definitions_->tasks.contains(name), definitions_->triggers.contains(name),
                             is_materialized};
  if (!exists.at(std::to_underlying(statement.kind))) {
    if (statement.if_exists) return;
    if (statement.kind == ObjectKind::kView && definitions_->FindTableOfView(name) != nullptr) {
      FailAt(statement.name.offset, "{} comes with its table, and goes with it", name);
    }
    FailAt(statement.name.offset, "there is no {} named {}", NounFor(statement.kind), name);
  }
  if (statement.kind == ObjectKind::kTask || statement.kind == ObjectKind::kMaterializedView) DropTask(statement);
  if (statement.kind == ObjectKind::kTable || statement.kind == ObjectKind::kMaterializedView) DropTable(statement);
  if (statement.kind == ObjectKind::kView) definitions_->views.erase(name);
  if (statement.kind == ObjectKind::kTrigger) {
    TriggerNamed(statement.name, statement.table);
    definitions_->triggers.erase(name);
  }
  Record("drop", statement.kind, name);
}

void Definer::DropTable(const Drop& statement) {
  const Table& table = definitions_->GetTable(statement.name.text);
  for (const Task& task : std::views::values(definitions_->tasks)) {
    if (task.target_id == table.id)
      FailAt(statement.name.offset, "the task {} writes {}; drop it first", task.name, table.name);
  }
  for (const Trigger& trigger : std::views::values(definitions_->triggers)) {
    if (trigger.table_id != table.id) continue;
    if (const Task& task = definitions_->GetTask(trigger.task_id); task.is_view)
      FailAt(statement.name.offset, "the {} reads {}; drop it first", task.Title(), table.name);
    FailAt(statement.name.offset, "the trigger {} is on {}; drop it first", trigger.name, table.name);
  }
  definitions_->tables.erase(statement.name.text);
}

void Definer::Resurrect(Table table) {
  const std::string name = table.name;
  if (table.is_derived())
    Fail(ErrorKind::kInvalid, "{} was a materialized view; CREATE MATERIALIZED VIEW derives it again", name);
  CheckNameIsFree(*definitions_, name, table.kind);
  definitions_->tables[name] = std::move(table);
  Record("create", ObjectKind::kTable, name);
}

void Definer::Record(const std::string& action, ObjectKind kind, const std::string& name) {
  changes_.push_back({action, kind, name});
  order_matters_ |= action != "create";
}

void Definer::FailAsDifferent(ObjectKind kind, const Name& name, const std::string& existing,
                              const std::string& wanted) {
  FailAt(name.offset, "the {} {} exists and differs; {}:{}", NounFor(kind), name.text,
         kind == ObjectKind::kTable ? "ALTER TABLE changes it" : "CREATE OR REPLACE changes it",
         Difference(existing, wanted));
}

std::string_view NounFor(ObjectKind kind) {
  constexpr std::array<std::string_view, 6> kNouns = {"table", "view", "task", "trigger", "materialized view", "alert"};
  return kNouns.at(std::to_underlying(kind));
}

}  // namespace ingot
