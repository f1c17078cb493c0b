#include "storage/catalog/system_tables.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/core/error.h"
#include "base/core/limits.h"
#include "base/core/text.h"
#include "storage/catalog/alerts.h"
#include "storage/catalog/cron.h"
#include "storage/catalog/history.h"
#include "storage/catalog/nodes.h"
#include "storage/catalog/query_log.h"
#include "storage/catalog/rates.h"
#include "storage/catalog/runs.h"

namespace ingot {
namespace {

// Fills in what the catalog's SQL cannot.
using Completion = void (*)(std::vector<Row>& rows, const Snapshot& snapshot, Database& database);

struct Recipe {
  std::string_view name;
  std::string_view columns;
  std::string_view sql;
  Completion complete = nullptr;
};

void AddKeys(std::vector<Row>& rows, const Snapshot& snapshot, Database& /*database*/) {
  std::erase_if(rows, [&](const Row& row) { return snapshot.definitions->FindTable(row.Text(0)) == nullptr; });
  for (Row& row : rows) {
    const Table& table = snapshot.definitions->GetTable(row.Text(0));
    row.cells.emplace_back(table.is_derived() ? "" : Join(table.key, "\n"));
    row.cells.emplace_back(table.time_column);
    const TableState state = snapshot.StateOf(table.id);
    for (const std::optional<int64_t> ms : {state.retention_ms, state.MergeSpanMs()}) {
      row.cells.push_back(ms ? Cell(static_cast<double>(*ms) / 1000) : Cell());
    }
    row.cells.push_back(table.holds_lines() ? Cell(table.is_shredded ? "shredded" : "plain") : Cell());
    row.cells.push_back(table.time_path.empty() ? Cell() : Cell(table.time_path));
  }
}

void ListColumns(std::vector<Row>& rows, const Snapshot& snapshot, Database& /*database*/) {
  for (const Table& table : std::views::values(snapshot.definitions->tables)) {
    for (int64_t position = 1; const Column& column : table.StoredColumns()) {
      if (column.id == kDeletedField || column.IsHidden()) continue;
      const auto flag = [](bool value) { return int64_t{value ? 1 : 0}; };
      rows.push_back({{table.name, position++, column.name, column.type, flag(!column.not_null),
                       flag(std::ranges::contains(table.key, column.name)), flag(column.id >= kIngestMsField)}});
    }
  }
}

void AddAutomaticViews(std::vector<Row>& rows, const Snapshot& snapshot, Database& /*database*/) {
  for (const std::string& table : std::views::keys(snapshot.definitions->tables)) {
    const std::string view = ViewNameOf(table);
    if (!snapshot.definitions->views.contains(view)) rows.push_back({{view, int64_t{1}, "SELECT * FROM " + table}});
  }
  std::ranges::sort(rows, {}, [](const Row& row) { return row.Text(0); });
}

void MarkRetracted(std::vector<Row>& rows, const Snapshot& snapshot, Database& /*database*/) {
  constexpr size_t kVersionColumn = 6;
  constexpr size_t kRetractedColumn = 9;  // It comes with the table's id.
  for (Row& row : rows) {
    const TableState state = snapshot.StateOf(row.Int(kRetractedColumn));
    row.cells.at(kRetractedColumn) = int64_t{state.retractions->Hides(row.Int(kVersionColumn)) ? 1 : 0};
  }
}

void AddPurgeTimes(std::vector<Row>& rows, const Snapshot& /*snapshot*/, Database& /*database*/) {
  for (Row& row : rows) row.cells.emplace_back(row.Int(2) + kResurrectMs);
}

void AddNextRuns(std::vector<Row>& rows, const Snapshot& snapshot, Database& /*database*/) {
  std::erase_if(rows, [&](const Row& row) {
    const auto trigger = snapshot.definitions->triggers.find(row.Text(0));
    return trigger == snapshot.definitions->triggers.end() || trigger->second.IsFilling();
  });
  for (Row& row : rows) {
    const Trigger& trigger = snapshot.definitions->triggers.at(row.Text(0));
    const int64_t last_ms = snapshot.LastTickOf(trigger);
    row.cells.push_back(
        trigger.IsScheduled()
            ? Cell(Cron(trigger.schedule).Next(last_ms > snapshot.now_ms + kClockSkewMsMax ? snapshot.now_ms : last_ms))
            : Cell());
  }
}

void ListNodes(std::vector<Row>& rows, const Snapshot& /*snapshot*/, Database& database) {
  for (const Node& node : LiveNodes(database)) {
    rows.push_back(
        {{node.id, node.host, node.pid, node.roles, node.address, node.version, node.started_ms, node.heartbeat_ms}});
  }
}

void AddOwners(std::vector<Row>& rows, const Snapshot& /*snapshot*/, Database& database) {
  const std::vector<Node> nodes =
      database.is_shared() ? NodesWithRole(LiveNodes(database), "query") : std::vector<Node>();
  for (Row& row : rows) row.cells.push_back(nodes.empty() ? Cell() : Cell(OwnerOf(row.Text(1), nodes)->id));
}

void ListRates(std::vector<Row>& rows, const Snapshot& /*snapshot*/, Database& database) {
  const Rates rates = ReadRates(database);
  for (const auto& [resource, usd] : std::views::zip(kResources, rates))
    rows.push_back({{std::string(resource.name), usd, std::string(resource.unit)}});
}

void ListAlerts(std::vector<Row>& rows, const Snapshot& /*snapshot*/, Database& database) {
  rows = AlertRows(database);
}

constexpr auto kRecipes = std::to_array<Recipe>({
    {"system.tables",
     "table_name, kind, version BIGINT, rows BIGINT, segments BIGINT, bytes BIGINT, last_commit TIMESTAMP, "
     "primary_key VARCHAR[], time_column, retention_seconds DOUBLE, merge_span_seconds DOUBLE, layout, time_path",
     R"(SELECT name, kind, tables.version, tables.row_count, count(segments.id),
               CAST(coalesce(sum(bytes), 0) AS BIGINT), nullif(tables.version, 0)
          FROM tables LEFT JOIN segments ON table_id = tables.id AND segments.generation = tables.generation AND state = 'live'
         WHERE dropped_ms IS NULL GROUP BY tables.id ORDER BY name)",
     AddKeys},
    {"system.columns",
     "table_name, position BIGINT, column_name, column_type, nullable BOOLEAN, in_key BOOLEAN, is_system BOOLEAN", "",
     ListColumns},
    {"system.views", "view_name, automatic BOOLEAN, sql",
     "SELECT name, 0, text FROM views JOIN code ON hash = code_hash", AddAutomaticViews},
    {"system.segments",
     "table_name, object_key, version BIGINT, rows BIGINT, bytes BIGINT, tid, checksum, bounds JSON, first_version "
     "BIGINT, level BIGINT, index_bytes BIGINT, owner",
     R"(SELECT name, object_key, segments.version, segments.row_count, bytes, tid, checksum, bounds, first_version, level,
               index_bytes
          FROM segments JOIN tables ON tables.id = table_id AND tables.generation = segments.generation
         WHERE state = 'live' AND table_id > 0 AND dropped_ms IS NULL ORDER BY name, segments.version, segments.id)",
     AddOwners},
    {"system.deleted_tables", "table_name, rows BIGINT, deleted TIMESTAMP, purge_after TIMESTAMP",
     "SELECT name, row_count, dropped_ms FROM tables WHERE dropped_ms IS NOT NULL AND purged = 0 AND kind NOT IN "
     "('materialized view', 'state') ORDER BY dropped_ms",
     AddPurgeTimes},
    {"system.sources",
     "table_name, source, source_version BIGINT, lines BIGINT, bytes BIGINT, hash, version BIGINT, landed TIMESTAMP, "
     "continues, retracted BOOLEAN, encoding, split, multiline",
     R"(SELECT tables.name, sources.name, sources.source_version, sources.lines, sources.bytes, sources.hash,
               sources.version, sources.version, earlier.name, tables.id, sources.encoding, sources.splitting,
               nullif(sources.multiline, '')
          FROM sources JOIN tables ON tables.id = sources.table_id
               LEFT JOIN sources AS earlier ON earlier.id = sources.continues_id
         WHERE dropped_ms IS NULL ORDER BY 1, 2, 3)",
     MarkRetracted},
    {"system.tasks",
     "task, target, on_error, version, sql, engine, unmatched, per_commit BOOLEAN, timeout_seconds DOUBLE",
     R"(SELECT tasks.name, tables.name, on_error, code_hash, text, nullif(engine, ''), unmatched, per_commit,
               CAST(timeout_ms AS DOUBLE PRECISION) / 1000
          FROM tasks JOIN tables ON tables.id = target_id JOIN code ON hash = code_hash ORDER BY 1)"},
    {"system.triggers",
     "trigger_name, table_name, task, suspended BOOLEAN, minimum_interval_seconds BIGINT, window_version BIGINT, "
     "last_run TIMESTAMP, schedule, next_run TIMESTAMP",
     R"(SELECT triggers.name, tables.name, tasks.name, suspended, minimum_interval_ms / 1000, windows.version,
               last_run_ms, nullif(schedule, '')
          FROM triggers JOIN windows USING (task_id, table_id)
               LEFT JOIN tables ON tables.id = table_id JOIN tasks ON tasks.id = task_id ORDER BY 1)",
     AddNextRuns},
    {"system.streams",
     "tid, published_objects BIGINT, published_rows BIGINT, rerouted_rows BIGINT, closed BOOLEAN, last_published "
     "TIMESTAMP, repeated_rows BIGINT",
     "SELECT tid, objects, row_count - repeated_rows, rerouted_rows, closed, version, repeated_rows FROM streams ORDER "
     "BY tid"},
    {"system.nodes",
     "node, host, pid BIGINT, roles VARCHAR[], address, version, started TIMESTAMP, heartbeat TIMESTAMP", "",
     ListNodes},
    {"system.alerts", kAlertColumns, "", ListAlerts},
    {"system.rates", "resource, usd DOUBLE, unit", "", ListRates},
    {"system.seals",
     "seal, table_name, condition, rows BIGINT, digest, version BIGINT, created TIMESTAMP, caller, tid, "
     "open_items VARCHAR[], has_erasures BOOLEAN, evidence_bytes BIGINT",
     R"(SELECT name, coalesce((SELECT name FROM tables WHERE id = table_id AND dropped_ms IS NULL), table_name),
               nullif(condition_sql, ''), row_count, digest, version, created_ms, caller, tid, open_items,
               CASE WHEN present_digest = digest THEN 0 ELSE 1 END,
               (SELECT CAST(coalesce(sum(bytes + index_bytes), 0) AS BIGINT) FROM segments
                 WHERE seal_id = seals.id AND state = 'sealed')
          FROM seals ORDER BY id)"},
    {"system.erasures", "erasure BIGINT, table_name, caller, started TIMESTAMP, rows BIGINT, tid, finished TIMESTAMP",
     "SELECT id, table_name, caller, started_ms, row_count, tid, finished_ms FROM erasures ORDER BY id"},
    {"system.rejects",
     "task, source, line BIGINT, error, input_table, input JSON, tid, origin_row BIGINT, run_tid, rejected TIMESTAMP, "
     "id BIGINT, waiting BOOLEAN",
     R"(SELECT tasks.name, source, line, error, tables.name, input, origin_tid, origin_row, run_tid, rejected_ms,
               rejects.id, CASE WHEN tried_ms IS NULL THEN 0 ELSE 1 END
          FROM rejects JOIN tasks ON tasks.id = task_id JOIN tables ON tables.id = table_id
         WHERE state = 'open' ORDER BY rejects.id)"},
    {"system.closed_rejects",
     "task, source, line BIGINT, error, input_table, input JSON, tid, origin_row BIGINT, run_tid, rejected TIMESTAMP, "
     "outcome, id BIGINT",
     R"(SELECT coalesce(tasks.name, service), source, line, rejects.error, tables.name, input, origin_tid, origin_row,
               run_tid, rejected_ms, state, rejects.id
          FROM rejects JOIN tables ON tables.id = table_id LEFT JOIN runs ON tid = run_tid
               LEFT JOIN tasks ON tasks.id = rejects.task_id
         WHERE state NOT IN ('open', 'staged', 'staged_retried') ORDER BY rejects.id)"},
});

}  // namespace

std::vector<SystemTable::Field> ParseColumns(std::string_view columns) {
  std::vector<SystemTable::Field> fields;
  for (const auto part : std::views::split(columns, std::string_view(", "))) {
    const std::string column(part.begin(), part.end());
    const size_t space = column.find(' ');
    fields.push_back({column.substr(0, space), space == std::string::npos ? "VARCHAR" : column.substr(space + 1)});
  }
  return fields;
}

std::vector<std::string> SystemTableNames() {
  std::vector<std::string> names = {"system.service_tracker", kJobSteps, "system.commits", kQueryLog};
  for (const Recipe& recipe : kRecipes) names.emplace_back(recipe.name);
  return names;
}

SystemTable ReadSystemTable(const std::string& name, const Snapshot& snapshot, Database& database) {
  if (name == "system.service_tracker") return HistoryChoice::Runs().Read(database);
  if (name == kJobSteps) return HistoryChoice::JobSteps().Read(database);
  if (name == "system.commits") return HistoryChoice::Commits().Read(database);
  const auto* recipe = std::ranges::find(kRecipes, name, &Recipe::name);
  if (recipe == kRecipes.end()) {
    Fail(ErrorKind::kNotFound, "there is no table named {}; there are {}", name, Join(SystemTableNames(), ", "));
  }
  SystemTable table = {.columns = ParseColumns(recipe->columns)};
  if (!recipe->sql.empty()) table.rows = database.Query(recipe->sql, {});
  if (recipe->complete != nullptr) recipe->complete(table.rows, snapshot, database);
  return table;
}

}  // namespace ingot
