#include "storage/catalog/definition_rows.h"

#include <nlohmann/json.hpp>

#include <ranges>

#include "base/core/error.h"
#include "base/core/hash.h"

namespace ingot {
namespace {

using nlohmann::json;

json EncodeColumn(const Column& column) {
  return {{"id", column.id},
          {"name", column.name},
          {"type", column.type},
          {"not_null", column.not_null},
          {"added_revision", column.added_revision}};
}

Column DecodeColumn(const json& column) {
  return {column.at("id"), column.at("name"), column.at("type"), column.at("not_null"), column.at("added_revision")};
}

json EncodeShape(const Table& table) {
  json shape = {{"columns", json::array()},
                {"key", table.key},
                {"checks", table.checks},
                {"time_column", table.time_column},
                {"is_time_named", table.is_time_named}};
  if (table.is_append_only) shape["is_append_only"] = true;
  if (!table.is_shredded) shape["is_shredded"] = false;
  if (!table.time_path.empty()) {
    shape["time_path"] = table.time_path;
    shape["time_path_revision"] = table.time_path_revision;
  }
  for (const Column& column : table.columns) shape["columns"].push_back(EncodeColumn(column));
  for (const auto& [until_revision, column] : table.past_names)
    shape["past_names"].push_back({{"until_revision", until_revision}, {"column", EncodeColumn(column)}});
  for (const Table& state : table.states)
    shape["states"].push_back({{"id", state.id}, {"name", state.name}, {"shape", EncodeShape(state)}});
  return shape;
}

Table DecodeShape(Table table, const json& shape) {
  table.key = shape.at("key");
  table.checks = shape.at("checks");
  table.time_column = shape.at("time_column");
  table.is_time_named = shape.value("is_time_named", false);
  table.is_append_only = shape.value("is_append_only", false);
  table.is_shredded = shape.value("is_shredded", true);
  table.time_path = shape.value("time_path", "");
  table.time_path_revision = shape.value("time_path_revision", int64_t{0});
  for (const json& column : shape.at("columns")) table.columns.push_back(DecodeColumn(column));
  for (const json& former : shape.value("past_names", json::array()))
    table.past_names.push_back({former.at("until_revision"), DecodeColumn(former.at("column"))});
  for (const json& state : shape.value("states", json::array()))
    table.states.push_back(DecodeShape({state.at("id"), state.at("name"), TableKind::kState}, state.at("shape")));
  return table;
}

Table DecodeTable(const Row& row) {
  const auto* kind = std::ranges::find(kTableAbilities, row.Text(2), &TableAbilities::kind_name);
  if (kind == kTableAbilities.end())
    Fail(ErrorKind::kCorrupt, "the catalog names an unknown kind of table, {}", row.Text(2));
  return DecodeShape({row.Int(0), row.Text(1), static_cast<TableKind>(kind - kTableAbilities.begin())},
                     json::parse(row.Text(3)));
}

void WriteTables(Database& database, const Definitions& before, const Definitions& after) {
  std::map<int64_t, const Table*> old;
  for (const Table* table : before.AllTables()) old[table->id] = table;
  std::vector<const Table*> changed;
  for (const Table* table : after.AllTables()) {
    const auto was = old.extract(table->id);
    if (!was || *was.mapped() != *table) changed.push_back(table);
  }
  for (const int64_t id : std::views::keys(old))
    database.Query("UPDATE tables SET dropped_ms = $2 WHERE id = $1", {id, database.NowMs()});
  for (const Table* table : changed) {
    if (!database.Query("SELECT 1 FROM tables WHERE id = $1 AND purged = 1", {table->id}).empty()) {
      Fail(ErrorKind::kConflict, "{} was purged meanwhile", table->name);
    }
    database.Query(
        "INSERT INTO tables (id, name, kind, shape) VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET name = $2, "
        "shape = $4, dropped_ms = NULL, purged = 0",
        {table->id, table->name, std::string(KindName(table->kind)), EncodeShape(*table).dump()});
  }
  for (const Table* table : changed) {
    for (const Table& state : table->states) {
      database.Query("UPDATE tables SET retention_ms = (SELECT retention_ms FROM tables WHERE id = $2) WHERE id = $1",
                     {state.id, table->id});
    }
  }
}

void WriteTasks(Database& database, const Definitions& before, const Definitions& after) {
  database.Query("DELETE FROM tasks", {});
  for (const Task& task : std::views::values(after.tasks)) {
    const TaskOptions& options = task.options;
    database.Query("INSERT INTO tasks VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
                   {task.id, task.name, StoreCode(database, task.sql), options.rejects_bad_rows ? "reject" : "fail",
                    task.target_id, json(task.target_columns).dump(), task.revision, options.engine,
                    options.waits_for_partners ? "wait" : "drop", int64_t{options.is_per_commit ? 1 : 0},
                    Nullable(options.timeout_ms), task.defined_ms});
  }
  for (const Task& task : std::views::values(before.tasks)) {
    if (after.FindTask(task.id) != nullptr) continue;
    database.Query("INSERT INTO dropped_tasks VALUES ($1, $2)", {task.name, database.NowMs()});
    database.Query("UPDATE rejects SET state = 'dismissed' WHERE task_id = $1 AND state = 'open'", {task.id});
  }
}

}  // namespace

Definitions ReadDefinitions(Database& database) {
  const Row lake = database.Query("SELECT definitions_revision, next_definition_id FROM lake", {}).at(0);
  Definitions definitions = {.revision = lake.Int(0), .next_id = lake.Int(1)};
  for (const Row& row : database.Query(
           "SELECT id, name, kind, shape FROM tables WHERE id > 0 AND dropped_ms IS NULL AND kind <> 'state'", {})) {
    definitions.tables[row.Text(1)] = DecodeTable(row);
  }
  for (const Row& row : database.Query("SELECT name, text FROM views JOIN code ON hash = code_hash", {})) {
    definitions.views[row.Text(0)] = row.Text(1);
  }
  constexpr std::string_view kTasks = R"(
      SELECT id, name, text, on_error, unmatched, per_commit, timeout_ms, engine, target_id, target_columns, revision,
             defined_ms
        FROM tasks JOIN code ON hash = code_hash)";
  for (const Row& row : database.Query(kTasks, {})) {
    const TaskOptions options = {row.Text(3) == "reject", row.Text(4) == "wait", row.Int(5) != 0, row.OptionalInt(6),
                                 row.Text(7)};
    Task& task = definitions.tasks[row.Text(1)] = {
        row.Int(0), row.Text(1), row.Text(2), options, row.Int(8), json::parse(row.Text(9)), row.Int(10), row.Int(11)};
    task.is_view = definitions.GetTable(task.target_id).is_derived();
  }
  for (const Row& row : database.Query(
           "SELECT name, table_id, task_id, suspended, minimum_interval_ms, schedule, scheduled_since_ms FROM triggers",
           {})) {
    definitions.triggers[row.Text(0)] = {row.Text(0), row.Int(1),  row.Int(2), row.Int(3) != 0,
                                         row.Int(4),  row.Text(5), row.Int(6)};
  }
  return definitions;
}

std::string EncodeDefinitions(const Definitions& definitions) {
  json all = {{"revision", definitions.revision}, {"next_id", definitions.next_id}};
  for (const char* list : {"tables", "views", "tasks", "triggers"}) all[list] = json::array();
  for (const Table& table : std::views::values(definitions.tables))
    all["tables"].push_back({table.id, table.name, KindName(table.kind), EncodeShape(table).dump()});
  for (const auto& [name, sql] : definitions.views) all["views"].push_back(json::array({name, HashOf(sql)}));
  for (const Task& task : std::views::values(definitions.tasks)) {
    all["tasks"].push_back({task.id, task.name, HashOf(task.sql), task.options.rejects_bad_rows, task.target_id,
                            task.target_columns, task.revision, task.defined_ms});
  }
  for (const Trigger& trigger : std::views::values(definitions.triggers))
    all["triggers"].push_back({trigger.name, trigger.table_id, trigger.task_id, trigger.schedule});
  return all.dump();
}

Definitions DecodeDefinitions(Database& database, const std::string& text) {
  const json all = json::parse(text);
  Definitions definitions = {.revision = all.at("revision"), .next_id = all.at("next_id")};
  for (const json& table : all.at("tables")) {
    definitions.tables[table.at(1)] = DecodeTable({{table.at(0).get<int64_t>(), table.at(1).get<std::string>(),
                                                    table.at(2).get<std::string>(), table.at(3).get<std::string>()}});
  }
  for (const json& view : all.at("views")) definitions.views[view.at(0)] = FindCode(database, view.at(1)).value();
  for (const json& task : all.at("tasks")) {
    definitions.tasks[task.at(1)] = {task.at(0),
                                     task.at(1),
                                     FindCode(database, task.at(2)).value(),
                                     {.rejects_bad_rows = task.at(3)},
                                     task.at(4),
                                     task.at(5),
                                     task.at(6),
                                     task.at(7),
                                     definitions.GetTable(task.at(4).get<int64_t>()).is_derived()};
  }
  for (const json& trigger : all.at("triggers")) {
    definitions.triggers[trigger.at(0)] = {
        .name = trigger.at(0), .table_id = trigger.at(1), .task_id = trigger.at(2), .schedule = trigger.at(3)};
  }
  return definitions;
}

void WriteDefinitions(Database& database, const Definitions& before, const Definitions& after) {
  database.Query("UPDATE lake SET definitions_revision = $1, next_definition_id = $2", {after.revision, after.next_id});
  WriteTables(database, before, after);
  if (before.tasks != after.tasks) WriteTasks(database, before, after);
  if (before.views != after.views) {
    database.Query("DELETE FROM views", {});
    for (const auto& [name, sql] : after.views) {
      database.Query("INSERT INTO views VALUES ($1, $2)", {name, StoreCode(database, sql)});
    }
  }
  if (before.triggers != after.triggers) {
    database.Query("DELETE FROM triggers", {});
    for (const Trigger& trigger : std::views::values(after.triggers)) {
      database.Query("INSERT INTO triggers VALUES ($1, $2, $3, $4, $5, $6, $7)",
                     {trigger.name, trigger.table_id, trigger.task_id, int64_t{trigger.suspended ? 1 : 0},
                      trigger.minimum_interval_ms, trigger.schedule, trigger.scheduled_since_ms});
    }
  }
}

void ReserveIds(Database& database, const Definitions& before, const Definitions& after) {
  database.Query("UPDATE lake SET definitions_revision = $1, next_definition_id = $2", {after.revision, after.next_id});
  for (const Table* table : after.AllTables()) {
    if (table->id < before.next_id) continue;
    database.Query("INSERT INTO tables (id, name, kind, shape, dropped_ms, purged) VALUES ($1, $2, $3, '', 0, $4)",
                   {table->id, table->name, std::string(KindName(table->kind)), kReservedTable});
  }
}

bool IsCurrent(Database& database, int64_t task_id, int64_t revision) {
  return !database.Query("SELECT 1 FROM tasks WHERE id = $1 AND revision = $2", {task_id, revision}).empty();
}

std::string StoreCode(Database& database, const std::string& text) {
  std::string hash = HashOf(text);
  // An erasure may have taken a value out of the same text.
  database.Query("INSERT INTO code VALUES ($1, $2) ON CONFLICT (hash) DO UPDATE SET text = $2 WHERE code.text <> $2",
                 {hash, text});
  return hash;
}

std::vector<DeletedTable> DeletedTables(Database& database) {
  std::vector<DeletedTable> tables;
  for (const Row& row : database.Query("SELECT id, name, kind, shape, dropped_ms FROM tables WHERE dropped_ms IS NOT "
                                       "NULL AND purged = 0 ORDER BY dropped_ms, id",
                                       {})) {
    tables.push_back({DecodeTable(row), row.Int(4)});
  }
  return tables;
}

std::optional<std::string> FindCode(Database& database, const std::string& hash) {
  const std::vector<Row> found = database.Query("SELECT text FROM code WHERE hash = $1", {hash});
  return found.empty() ? std::nullopt : std::optional(found.front().Text(0));
}

std::map<int64_t, std::string> AllTableNames(Database& database) {
  std::map<int64_t, std::string> names;
  for (const Row& row : database.Query("SELECT id, name FROM tables", {})) names[row.Int(0)] = row.Text(1);
  return names;
}

std::multimap<int64_t, std::string> DroppedTasks(Database& database) {
  std::multimap<int64_t, std::string> tasks;
  for (const Row& row : database.Query("SELECT dropped_ms, name FROM dropped_tasks", {}))
    tasks.emplace(row.Int(0), row.Text(1));
  return tasks;
}

}  // namespace ingot
