#include "refine/ddl/show.h"

#include <array>

#include "base/core/error.h"
#include "base/core/text.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "engine/view/materialized_view.h"
#include "refine/ddl/definer.h"
#include "refine/ddl/definition_text.h"
#include "storage/auth/audit.h"

namespace ingot {
namespace {

// In the order of ObjectKind.
constexpr std::array<std::string_view, 6> kListings = {
    "SELECT table_name, kind, rows, segments, bytes, version, last_commit FROM system.tables",
    "SELECT view_name, automatic FROM system.views",
    "SELECT task, target, on_error, version FROM system.tasks ANTI JOIN system.tables ON table_name = target AND kind "
    "= 'materialized view' ORDER BY 1",
    "SELECT t.* FROM system.triggers AS t ANTI JOIN system.tables AS v ON v.table_name = task AND kind = 'materialized "
    "view' ORDER BY 1",
    "SELECT table_name AS view_name, rows AS stored_rows, bytes, last_commit, on_error FROM system.tables JOIN "
    "system.tasks ON "
    "table_name = target WHERE kind = 'materialized view' ORDER BY 1",
    "SELECT alert, min(state) AS state, count(*) FILTER (state = 'firing') AS firing, every_seconds, for_seconds, "
    "receiver, evaluated FROM system.alerts WHERE state <> 'resolved' GROUP BY ALL ORDER BY 1",
};

std::string SqlOfAlert(Database& database, const std::string& name) {
  const Alerts alerts = ReadAlerts(database);
  if (!alerts.contains(name)) Fail(ErrorKind::kNotFound, "there is no alert named {}", name);
  if (alerts.at(name).is_built_in()) Fail(ErrorKind::kInvalid, "{} is one of Ingot's own, and has no SQL", name);
  return AlertSql(alerts.at(name));
}

std::string CreateSql(const Definitions& definitions, ObjectKind kind, const std::string& name) {
  if (const Table* table = definitions.FindTable(name);
      table != nullptr && table->is_derived() && kind != ObjectKind::kTrigger) {
    const Task& view = definitions.GetTask(name);
    return MaterializedViewSql(view, *table, definitions.TriggersOf(view).front()->minimum_interval_ms);
  }
  if (kind == ObjectKind::kTable) return TableSql(definitions.GetTable(name));
  if (kind == ObjectKind::kTask) return TaskSql(definitions.GetTask(name));
  if (kind == ObjectKind::kTrigger && definitions.triggers.contains(name)) {
    return TriggerSql(definitions.triggers.at(name), definitions);
  }
  if (const std::optional<std::string> query = QueryOfView(definitions, name); query && kind == ObjectKind::kView) {
    return ViewSql(name, *query);
  }
  Fail(ErrorKind::kNotFound, "there is no {} named {}", NounFor(kind), name);
}

// The columns of what is not a table.
std::string ColumnsOfQuery(Engine& engine, const Snapshot& snapshot, const std::string& name) {
  std::vector<std::string> rows;
  for (const ResultColumn& column :
       WithoutPosition([&] { return CheckQuery(engine, snapshot, {"FROM " + NameInSql(name)}); })) {
    rows.push_back(std::format("({}, {}, true, false, false)", QuoteString(column.name), QuoteString(column.type)));
  }
  return std::format("FROM (VALUES {}) AS t(column_name, column_type, nullable, in_key, is_system)", Join(rows, ", "));
}

void RunListing(Engine& engine, const Snapshot& snapshot, std::string_view sql, ResultSink& sink) {
  WithoutPosition([&] { RunQuery(engine, snapshot, {sql}, sink); });
}

}  // namespace

void Show(Engine& engine, const Snapshot& snapshot, const ShowAll& statement, ResultSink& sink) {
  RunListing(engine, snapshot, kListings.at(std::to_underlying(statement.kind)), sink);
}

void Show(Engine& engine, const Snapshot& snapshot, const ShowCreate& statement, ResultSink& sink) {
  const std::string sql = statement.kind == ObjectKind::kAlert
                              ? SqlOfAlert(engine.catalog().database(), statement.name.text)
                              : CreateSql(*snapshot.definitions, statement.kind, statement.name.text);
  RunListing(engine, snapshot, std::format("SELECT {} AS sql", QuoteString(sql)), sink);
}

void Show(Engine& engine, const Snapshot& snapshot, const ExplainView& statement, ResultSink& sink) {
  const auto view = snapshot.definitions->tasks.find(statement.name.text);
  if (view == snapshot.definitions->tasks.end() || !view->second.is_view)
    FailAt(statement.name.offset, "there is no materialized view named {}", statement.name.text);
  std::vector<std::string> rows;
  for (const ViewStep& step :
       WithoutPosition([&] { return DesignView(engine, snapshot, {view->second.sql}, view->second.revision); }).steps) {
    rows.push_back(std::format(
        "({}, {}, '{}', {}, {})", QuoteString(step.part), QuoteString(step.source), NameOf(step.on_insert),
        step.on_change ? QuoteString(NameOf(*step.on_change)) : "CAST(NULL AS VARCHAR)", QuoteString(step.reason)));
  }
  if (rows.empty()) rows.emplace_back("('the rows', '', '', '', 'it reads no table, and never changes')");
  RunListing(
      engine, snapshot,
      std::format("FROM (VALUES {}) AS t(part, reads, on_insert, on_update_or_delete, reason)", Join(rows, ", ")),
      sink);
}

void Show(Engine& engine, const Snapshot& snapshot, const Describe& statement, ResultSink& sink) {
  const std::string& name = statement.name.text;
  audit::NoteTable(name);
  RunListing(engine, snapshot,
             snapshot.definitions->tables.contains(name) && engine.rights().MayUse(name)
                 ? "SELECT * EXCLUDE (table_name, position) FROM system.columns WHERE table_name = " + QuoteString(name)
                 : ColumnsOfQuery(engine, snapshot, name),
             sink);
}

}  // namespace ingot
