#include "refine/janitor/table_settings.h"

#include <ranges>

#include "refine/ddl/definer.h"
#include "refine/janitor/janitor.h"
#include "storage/catalog/definition_rows.h"
#include "storage/catalog/query_log.h"
#include "storage/catalog/table_upkeep.h"

namespace ingot {
namespace {

std::optional<DeletedTable> LastDeleted(Database& database, const std::string& name) {
  std::vector<DeletedTable> all = DeletedTables(database);
  for (DeletedTable& deleted : all | std::views::reverse) {
    if (deleted.table.name == name) return std::move(deleted);
  }
  return std::nullopt;
}

void RequireNoViewNeeds(Engine& engine, const Snapshot& snapshot, const Table& table) {
  for (const Task& view : std::views::values(snapshot.definitions->tasks)) {
    if (!view.is_view || !VersionsReadBy(snapshot, view).contains(table.id)) continue;
    const ViewDesign design = DesignView(engine, snapshot, {view.sql}, view.revision);
    if (design.kept_inputs.contains(table.id))
      throw Error(ErrorKind::kInvalid, RefusalOfRetention(view, table, design.kept_inputs.at(table.id)));
  }
}

}  // namespace

ExpiryPlan SetTableRetention(Engine& engine, const std::string& table, std::optional<int64_t> ms,
                             const std::optional<std::string>& by, bool dry_run) {
  if (ms == 0)
    Fail(ErrorKind::kUsage, "a retention of nothing would remove every row; table retention clear keeps them all");
  if (table == kQueryLog) {
    if (by.value_or("started") != "started") Fail(ErrorKind::kUsage, "the time column of {} is started", table);
    if (!dry_run) SetQueryLogRetention(engine.catalog().database(), ms);
    return {.rows = ms ? CountQueriesOlderThan(engine.catalog().database(), *ms) : 0};
  }
  return RetryConflicts([&] {
    Definer definer(engine, engine.catalog().Pin());
    const Table before = definer.snapshot().definitions->GetTable(table);
    if (ms && !by) RequireKnownTime(before);
    if (ms) RequireNoViewNeeds(engine, definer.snapshot(), before);
    // So that a timestamp column that is added later raises no doubt.
    if (ms) definer.NameTime(table, by.value_or(before.time_column));
    Snapshot snapshot = definer.snapshot();
    const Table& named = snapshot.definitions->GetTable(table);
    snapshot.tables[named.id].retention_ms = ms;
    ExpiryPlan plan = PlanExpiry(engine, snapshot, named);
    plan.rows += RowsOfPinnedSegments(engine, snapshot, named, plan.read_version);
    if (dry_run) return plan;
    // No sweep may go by the new column and the old retention.
    if (!before.RivalTimeColumns().empty() || named.time_column != before.time_column)
      SetRetention(engine.catalog().database(), named.id, std::nullopt);
    definer.Store();
    SetRetention(engine.catalog().database(), named.id, ms);
    for (const Table& state : named.states) SetRetention(engine.catalog().database(), state.id, ms);
    return plan;
  });
}

void SetTableMergeSpan(Catalog& catalog, const std::string& table, std::optional<int64_t> ms) {
  if (ms == 0) Fail(ErrorKind::kUsage, "a merge span must be longer than nothing");
  SetMergeSpan(catalog.database(), catalog.Pin().definitions->GetTable(table).id, ms);
}

void DeleteTable(const RunServices& services, Engine& engine, const std::string& table, bool immediate) {
  Database& database = engine.catalog().database();
  RetryConflicts([&] {
    Definer definer(engine, engine.catalog().Pin());
    if (immediate && definer.snapshot().definitions->FindTable(table) == nullptr && LastDeleted(database, table))
      return;
    const Table* found = definer.snapshot().definitions->FindTable(table);
    WithoutPosition([&] {
      definer.Apply(
          Drop{found != nullptr && found->is_derived() ? ObjectKind::kMaterializedView : ObjectKind::kTable, {table}});
    });
    definer.CheckDependents();
    definer.Store();
  });
  const std::optional<DeletedTable> deleted = immediate ? LastDeleted(database, table) : std::nullopt;
  if (!deleted) return;
  for (const Table& state : deleted->table.states) Purge(services, state);
  Purge(services, deleted->table);
}

void ResurrectTable(Engine& engine, const std::string& table) {
  RetryConflicts([&] {
    Definer definer(engine, engine.catalog().Pin());
    std::optional<DeletedTable> deleted = LastDeleted(engine.catalog().database(), table);
    if (!deleted || definer.snapshot().now_ms - deleted->deleted_ms >= kResurrectMs) {
      Fail(ErrorKind::kNotFound,
           "no table named {} was deleted in the last 7 days and not purged; system.deleted_tables lists them", table);
    }
    if (definer.snapshot().definitions->FindTable(table) != nullptr) {
      Fail(ErrorKind::kAlreadyExists, "another table is named {} now; table delete {} --immediate makes way", table,
           table);
    }
    WithoutPosition([&] { definer.Resurrect(std::move(deleted->table)); });
    definer.Store();
  });
}

}  // namespace ingot
