// The Definer's part for tables and views.
#include "refine/ddl/definer.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/core/text.h"
#include "engine/query/query.h"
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
  std::visit([&](const auto& statement) { Define(statement); }, definition);
  return order_matters_;
}

void Definer::CheckDependents() {
  CheckDuplicates();
  const auto can_break = [](const Change& change) {
    return change.kind == ObjectKind::kView || (change.kind == ObjectKind::kTable && change.action != "create");
  };
  if (std::ranges::none_of(changes_, can_break)) return;
  const Definitions& old = *before_.definitions;
  for (const auto& [name, sql] : definitions_->views) {
    const auto error = ErrorOf([&] { CheckQuery(engine_, snapshot_, {sql}); });
    if (error && (!old.views.contains(name) || !ErrorOf([&] { CheckQuery(engine_, before_, {old.views.at(name)}); }))) {
      Fail(ErrorKind::kInvalid, "this would break the view {}: {}", name, *error);
    }
  }
  for (const auto& [name, task] : definitions_->tasks) {
    const auto error = ErrorOf([&] { CheckTask(engine_, snapshot_, task); });
    if (error && (!old.tasks.contains(name) || !ErrorOf([&] { CheckTask(engine_, before_, old.tasks.at(name)); }))) {
      Fail(ErrorKind::kInvalid, "this would break the task {}: {}", name, *error);
    }
  }
}

void Definer::Store() {
  if (!changes_.empty()) engine_.catalog().Define(before_, snapshot_);
}

void Definer::Define(const CreateTable& statement) {
  Table table = BuildTable(engine_, snapshot_, statement);
  if (const Table* existing = definitions_->FindTable(table.name)) {
    if (statement.if_exists == IfExists::kKeep) return;
    const bool matches = MatchesTable(*existing, table);
    if (matches && table.is_time_named && !existing->RivalTimeColumns().empty())
      NameTime(table.name, table.time_column);
    if (matches) return;
    FailAsDifferent(ObjectKind::kTable, statement.name, TableSql(*existing), TableSql(table));
  }
  At(statement.name.offset, [&] { CheckNameIsFree(*definitions_, table.name, table.kind); });
  table.id = definitions_->next_id++;
  definitions_->tables[statement.name.text] = std::move(table);
  Record("create", ObjectKind::kTable, statement.name.text);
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

void Definer::Define(const AddColumn& statement) {
  At(statement.table.offset, [&] { definitions_->GetTable(statement.table.text); });
  Table& table = definitions_->tables.at(statement.table.text);
  if (table.IsLanding()) FailAt(statement.table.offset, "the columns of a {} table are fixed", KindName(table.kind));
  Column column = BuildColumn(engine_, table, statement.column);
  if (const Column* existing = table.FindColumn(column.name)) {
    if (statement.if_exists == IfExists::kKeep || existing->type == column.type) return;
    FailAt(statement.column.offset, "{} already has the column {}, as {}", table.name, existing->name, existing->type);
  }
  column.added_revision = definitions_->next_id++;
  table.columns.push_back(std::move(column));
  Record("alter", ObjectKind::kTable, table.name);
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
  Record(existing ? "replace" : "create", ObjectKind::kView, name);
}

void Definer::Define(const Drop& statement) {
  const std::string& name = statement.name.text;
  const std::array exists = {definitions_->tables.contains(name), definitions_->views.contains(name),
                             definitions_->tasks.contains(name), definitions_->triggers.contains(name)};
  if (!exists.at(std::to_underlying(statement.kind))) {
    if (statement.if_exists) return;
    if (statement.kind == ObjectKind::kView && definitions_->FindTableOfView(name) != nullptr) {
      FailAt(statement.name.offset, "{} comes with its table, and goes with it", name);
    }
    FailAt(statement.name.offset, "there is no {} named {}", NounFor(statement.kind), name);
  }
  if (statement.kind == ObjectKind::kTable) DropTable(statement);
  if (statement.kind == ObjectKind::kView) definitions_->views.erase(name);
  if (statement.kind == ObjectKind::kTask) DropTask(statement);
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
    if (trigger.table_id == table.id) {
      FailAt(statement.name.offset, "the trigger {} is on {}; drop it first", trigger.name, table.name);
    }
  }
  definitions_->tables.erase(statement.name.text);
}

void Definer::Resurrect(Table table) {
  const std::string name = table.name;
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
         kind == ObjectKind::kTable ? "ALTER TABLE adds a column" : "CREATE OR REPLACE changes it",
         Difference(existing, wanted));
}

std::string_view NounFor(ObjectKind kind) {
  constexpr std::array<std::string_view, 4> kNouns = {"table", "view", "task", "trigger"};
  return kNouns.at(std::to_underlying(kind));
}

}  // namespace ingot
