// The Definer's part for ALTER TABLE. Segments know columns by their ids, so none is rewritten.

#include <algorithm>
#include <array>
#include <ranges>

#include "base/core/text.h"
#include "engine/query/query.h"
#include "engine/sql/dialect.h"
#include "engine/sql/location.h"
#include "engine/sql/past_names.h"
#include "refine/ddl/definer.h"
#include "refine/ddl/table_builder.h"
#include "storage/catalog/rejects.h"

namespace ingot {
namespace {

// Those that Iceberg's readers can follow too.
bool IsWider(const std::string& type, const std::string& than) {
  constexpr std::array kIntegers = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT"};
  if (std::ranges::contains(kIntegers, type))
    return std::ranges::find(kIntegers, than) < std::ranges::find(kIntegers, type);
  if (!type.starts_with("DECIMAL(") || !than.starts_with("DECIMAL(") || !type.ends_with(')'))
    return type == "DOUBLE" && than == "FLOAT";
  const auto digits = [](const std::string& decimal) { return std::stoi(decimal.substr(decimal.find('(') + 1)); };
  return type.substr(type.find(',')) == than.substr(than.find(',')) && digits(type) > digits(than);
}

std::string LastPartOfName(const std::string& name) { return name.substr(name.rfind('.') + 1); }

// Returns the limit that it had.
std::optional<int64_t> DropLengthCheck(Table& table, const std::string& column) {
  for (auto check = table.checks.begin(); check != table.checks.end(); ++check) {
    const std::optional<int64_t> length = LengthLimitIn(*check, column);
    if (!length) continue;
    table.checks.erase(check);
    return length;
  }
  return std::nullopt;
}

}  // namespace

void Definer::Define(const RenameTable& statement) {
  Table table = At(statement.table.offset, [&] { return definitions_->GetTable(statement.table.text); });
  const std::string& name = statement.name.text;
  if (table.IsLanding())
    FailAt(statement.table.offset,
           "a {} table cannot be renamed, as whatever sends to its name would fill a new one; CREATE VIEW gives it a "
           "second name",
           KindName(table.kind));
  definitions_->tables.erase(table.name);
  At(statement.name.offset, [&] { CheckNameIsFree(*definitions_, name, table.kind); });
  if (table.is_derived()) {
    if (definitions_->tasks.contains(name)) FailAt(statement.name.offset, "{} is the name of a task", name);
    Task& view = definitions_->tasks[name] = std::move(definitions_->tasks.extract(table.name).mapped());
    view.name = name;
  }
  Table& renamed = definitions_->tables[name] = table;
  renamed.name = name;
  if (renamed.is_derived()) NameParts(renamed);
  NoteAltered(renamed, {.name = table.name}, name);
}

void Definer::Define(const AddColumn& statement) {
  Table& table = TableToAlter(statement.table);
  Column column = BuildColumn(engine_, table, statement.column);
  if (const Column* existing = table.FindColumn(column.name)) {
    if (statement.if_exists == IfExists::kKeep || existing->type == column.type) return;
    FailAt(statement.column.offset, "{} already has the column {}, as {}", table.name, existing->name, existing->type);
  }
  column.added_revision = definitions_->next_id++;
  AddLengthCheck(table, column.name, statement.column.type);
  table.columns.push_back(std::move(column));
  Record("alter", ObjectKind::kTable, table.name);
}

void Definer::Define(const RenameColumn& statement) {
  Table& table = TableToAlter(statement.table);
  const Column before = ColumnNamed(table, statement.column);
  const std::string name = statement.name.Unquoted();
  CheckColumnName(table, name, statement.name.offset);
  if (const Column* other = table.FindColumn(name); other != nullptr && other->id != before.id)
    FailAt(statement.name.offset, "{} already has the column {}", table.name, other->name);
  if (const std::optional<int64_t> task_id = TaskWithRejectsOf(engine_.catalog().database(), table.id);
      task_id && definitions_->FindTask(*task_id) != nullptr) {
    FailAt(statement.column.offset,
           "the open rejects of {} are rows of {}, and have its columns by name; mend or dismiss them first",
           definitions_->GetTask(*task_id).Title(), table.name);
  }
  RenameColumnOf(table, before.id, name);
  for (const std::string& check : table.checks)
    WithoutPosition([&] { CheckCondition(engine_, snapshot_, table, {check}); });
  for (Task& task : std::views::values(definitions_->tasks)) {
    if (task.target_id == table.id) std::ranges::replace(task.target_columns, before.name, name);
  }
  NoteAltered(table, before, name);
}

void Definer::Define(const DropColumn& statement) {
  Table& table = TableToAlter(statement.table);
  if (statement.if_exists && table.FindColumn(statement.column.Unquoted()) == nullptr) return;
  const Column column = ColumnNamed(table, statement.column);
  const size_t offset = statement.column.offset;
  if (std::ranges::contains(table.key, column.name)) FailAt(offset, "{} is in the key of {}", column.name, table.name);
  if (table.columns.size() == 1) FailAt(offset, "a table needs a column");
  DropLengthCheck(table, column.name);
  for (const std::string& check : table.checks) {
    if (MentionsName(check, column.name)) FailAt(offset, "CHECK ({}) of {} needs {}", check, table.name, column.name);
  }
  if (table.time_column == column.name) {
    if (snapshot_.StateOf(table.id).retention_ms)
      FailAt(offset, "the retention of {} goes by {}; ingot table retention set --by names another column", table.name,
             column.name);
    table.time_column = "ingest_ms";
  }
  std::erase(table.columns, column);
  NoteAltered(table, column, column.name);
}

void Definer::Define(const WidenColumn& statement) {
  Table& table = TableToAlter(statement.table);
  const Column before = ColumnNamed(table, statement.column);
  const std::optional<SqlText> of_postgres = InPostgresDialect(statement.type);
  const std::string type = StorableType(engine_, of_postgres.value_or(statement.type));
  if (of_postgres && type == "VARCHAR" && type == before.type) {
    const int64_t old_length = DropLengthCheck(table, before.name).value_or(INT64_MAX);
    const int64_t length = LengthLimitIn(statement.type).value_or(INT64_MAX);
    if (length < old_length)
      FailAt(statement.type.offset, "{} can take longer text, but not less; add a column instead", before.name);
    AddLengthCheck(table, before.name, statement.type);
    if (length > old_length) Record("alter", ObjectKind::kTable, table.name);
  }
  if (type == before.type) return;
  if (std::ranges::contains(table.key, before.name))
    FailAt(statement.column.offset, "{} is in the key of {}, whose index holds its values as they are stored",
           before.name, table.name);
  if (!IsWider(type, before.type)) {
    FailAt(statement.type.offset,
           "{} is {}, and cannot become {}: a signed integer can become a larger one, a FLOAT a DOUBLE, and a DECIMAL "
           "one with more "
           "digits and the same places. For any other type, add a column or make a materialized view that casts it",
           before.name, before.type, type);
  }
  table.columns[table.PlaceOf(before.name)].type = type;
  NoteAltered(table, before, before.name);
}

Table& Definer::TableToAlter(const Name& name) {
  At(name.offset, [&] { definitions_->GetTable(name.text); });
  Table& table = definitions_->tables.at(name.text);
  if (table.IsLanding()) FailAt(name.offset, "the columns of a {} table are fixed", KindName(table.kind));
  if (table.is_derived())
    FailAt(name.offset, "{} has the columns of its query, which CREATE OR REPLACE MATERIALIZED VIEW changes",
           table.name);
  return table;
}

void Definer::NoteAltered(Table& table, Column before, const std::string& new_name) {
  const int64_t revision = definitions_->next_id++;
  for (const std::string& name : {before.name, new_name})
    altered_names_.insert({table.id, {revision, before.id == 0 ? LastPartOfName(name) : name}});
  table.past_names.push_back({revision, std::move(before)});
  Record("alter", table.is_derived() ? ObjectKind::kMaterializedView : ObjectKind::kTable, table.name);
}

}  // namespace ingot
