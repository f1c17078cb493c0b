#include "scale/trino/write.h"

#include <map>
#include <ranges>
#include <string>

#include "base/core/text.h"
#include "engine/query/engine.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "engine/sql/plan_options.h"
#include "scale/iceberg/names.h"
#include "scale/iceberg/table_export.h"
#include "scale/trino/client.h"
#include "scale/trino/rows.h"
#include "scale/trino/statement.h"
#include "storage/catalog/visibility.h"

namespace ingot {
namespace {

// Takes the one row of a type and a value.
class TypedValue final : public ResultSink {
 public:
  Form form() const override { return Form::kTextAndBytes; }

  void Row(ResultRow row) override {
    type = row[0].value_or("");
    if (row[1]) text = *row[1];
  }

  std::string type;
  std::optional<std::string> text;
};

std::string Spell(const std::string& type, const std::string& text, const std::string& parameter) {
  static const std::map<std::string, std::string> kCastTypes = {
      {"BIGINT", "bigint"},
      {"UBIGINT", "decimal(20, 0)"},
      {"HUGEINT", "decimal(38, 0)"},
      {"FLOAT", "real"},
      {"DOUBLE", "double"},
      {"BOOLEAN", "boolean"},
      {"DATE", "date"},
      {"TIME", "time(6)"},
      {"TIMESTAMP", "timestamp(6)"},
      {"TIMESTAMP WITH TIME ZONE", "timestamp(6) with time zone"}};
  static const std::map<std::string, std::string> kSpecialNumbers = {
      {"nan", "NaN"}, {"inf", "Infinity"}, {"-inf", "-Infinity"}};
  // Iceberg has the other two as text.
  if (type == "VARCHAR" || type == "JSON" || type == "UUID") return QuoteString(text);
  if (type == "BLOB") {
    return std::format("X'{}'", Hex(text));
  }
  const auto special = kSpecialNumbers.find(text);
  const std::string quoted = QuoteString(special != kSpecialNumbers.end() ? special->second : text);
  if (const auto cast = kCastTypes.find(type); cast != kCastTypes.end())
    return std::format("CAST({} AS {})", quoted, cast->second);
  if (type.starts_with("DECIMAL(") && type.ends_with(')')) return std::format("CAST({} AS {})", quoted, type);
  // Bare, because LIMIT takes nothing else.
  if (type.ends_with("INT") || type.ends_with("INTEGER")) return text.starts_with('-') ? "(" + text + ")" : text;
  Fail(ErrorKind::kInvalid, ":{} is of the type {}, which cannot be sent to Trino; give it as text", parameter, type);
}

// An argument is an expression in Ingot's dialect. This evaluates it here, and spells only its value for Trino.
std::string TrinoLiteralOf(Engine& engine, const Snapshot& snapshot, const Arguments& arguments,
                           const std::string& parameter) {
  TypedValue value;
  const std::string sql = std::format("SELECT typeof(:{0}), :{0}", parameter);
  WithoutPosition([&] { RunQuery(engine, snapshot, {sql}, value, arguments); });
  return value.text ? Spell(value.type, *value.text, parameter) : "NULL";
}

// A run renews its exports while it lasts, so this is how long they outlive it.
constexpr int64_t kExportKeepMs = 600'000;

struct MentionedTable {
  const Table& table;
  bool is_history = false;
};

MentionedTable Resolve(const Definitions& definitions, const TableMention& mention) {
  return At(mention.offset, [&]() -> MentionedTable {
    const std::string name = JoinName(mention.parts);
    if (name.starts_with("system.") || definitions.views.contains(name))
      Fail(ErrorKind::kInvalid, "a task on Trino can read only tables, and {} is a view or a system table", name);
    if (const Table* table = definitions.FindTable(name)) return {*table};
    if (const Table* table = definitions.FindTableOfView(name)) return {*table};
    const std::map<IcebergName, const Table*> outside = IcebergNames(definitions);
    const auto found = outside.find(IcebergName::Of(name));
    if (found == outside.end()) return {definitions.GetTable(name)};
    return {*found->second, found->second->has_key()};
  });
}

std::optional<VersionRange> WindowOn(const Table& table, const StatementContext& context) {
  return context.window && context.window->table_id == table.id ? std::optional(context.window->versions)
                                                                : std::nullopt;
}

VersionRange VersionsRead(const Snapshot& snapshot, const Table& table, const StatementContext& context) {
  const VersionRange window = WindowOn(table, context).value_or(kAllVersions);
  const bool is_looked_up = !WindowOn(table, context) && context.lookups.contains(table.id);
  const int64_t version =
      std::min(is_looked_up ? context.lookups.at(table.id) : window.up_to, snapshot.StateOf(table.id).version);
  return {std::min(window.after, version), version};
}

PlanFacts FactsOf(const Snapshot& snapshot, const TrinoStatement& statement, const StatementContext& context) {
  PlanFacts facts = {.aggregates = statement.Aggregates()};
  for (const TableMention& mention : statement.tables()) {
    const Table& table = Resolve(*snapshot.definitions, mention).table;
    facts.tables.push_back(table.id);
    facts.inputs.tables.insert(
        {table.id, snapshot.StateOf(table.id).generation, VersionsRead(snapshot, table, context)});
  }
  return facts;
}

// Trino's SQL for the rows that Ingot would read under that name. `exported` is the name of the export there.
std::string SourceSql(Database& database, const Snapshot& snapshot, const MentionedTable& read,
                      const StatementContext& context, const std::string& exported) {
  const Table& table = read.table;
  std::vector<std::string> columns;
  for (const Column& column : table.StoredColumns()) {
    const bool is_later = context.task_revision && column.added_revision > *context.task_revision;
    if (!is_later && (!column.IsHidden() || read.is_history) && (column.id != kDeletedField || read.is_history))
      columns.push_back(QuoteName(column.name));
  }
  // The export's delete files hide the rest.
  const Visibility visibility =
      VisibilityOf(database, snapshot, table, VersionsRead(snapshot, table, context).up_to, WindowOn(table, context));
  std::string from = exported;
  if (visibility.up_to_version) from += std::format(" WHERE ingest_ms <= {}", *visibility.up_to_version);
  if (visibility.hides_old_versions && !read.is_history) {
    from = std::format(
        "(SELECT *, row_number() OVER (PARTITION BY {} ORDER BY ingest_ms DESC) AS __ingot_age FROM {}) "
        "WHERE __ingot_age = 1 AND NOT deleted",
        Join(table.key | std::views::transform(QuoteName), ", "), from);
  }
  return std::format("SELECT {} FROM {}", Join(columns, ", "), from);
}

RewrittenSql BindQuery(Engine& engine, MetadataLease& lease, const TrinoStatement& statement,
                       const StatementContext& context) {
  const Snapshot& snapshot = lease.snapshot();
  Arguments arguments = context.parameters;
  if (context.window) {
    arguments[kParentVersion] = std::format("CAST({} AS BIGINT)", context.window->versions.after);
    arguments[kCurrentVersion] = std::format("CAST({} AS BIGINT)", context.window->versions.up_to);
  }
  std::map<int64_t, std::string> exports;
  const auto source_of = [&](const TableMention& mention) {
    const MentionedTable read = Resolve(*snapshot.definitions, mention);
    std::string& exported = exports[read.table.id];
    if (exported.empty()) {
      const std::string key = ExportForTask(lease, read.table, WindowOn(read.table, context)).metadata_key;
      exported = std::format("{}.{}.{}", QuoteName(engine.options().trino_catalog), QuoteName(kPinnedNamespace),
                             QuoteName(PinnedNameOf(key)));
    }
    return SourceSql(engine.catalog().database(), snapshot, read, context, exported);
  };
  // Once each, so that an argument such as now() has one value.
  std::map<std::string, std::string> literals;
  return statement.Bind(source_of, [&](const std::string& parameter) {
    if (!literals.contains(parameter)) literals[parameter] = TrinoLiteralOf(engine, snapshot, arguments, parameter);
    return literals[parameter];
  });
}

template <typename Call>
decltype(auto) InUsersText(const RewrittenSql& sql, const Call& call) {
  try {
    return call();
  } catch (const Error& error) {
    throw sql.InUsersText(error);
  }
}

const Table& TargetIn(const Definitions& definitions, const TrinoStatement& statement) {
  const RewrittenSql write = statement.WriteOf("SELECT NULL");
  return *InUsersText(write, [&] { return &TargetOf(definitions, {write.text()}); });
}

}  // namespace

PlanFacts CheckTrinoWrite(Engine& engine, const Snapshot& snapshot, const WriteRequest& request) {
  const TrinoStatement statement(request.sql);
  const Table& target = TargetIn(*snapshot.definitions, statement);
  if (!statement.is_insert() && !target.has_key())
    FailAt(request.sql.offset, "MERGE needs a table with a PRIMARY KEY, and {} has none", target.name);
  // Otherwise only Trino knows the columns that the statement will meet.
  if (statement.is_insert() && !statement.is_by_name()) {
    const std::vector<std::string> values(statement.listed_columns().value_or(request.default_columns.size()), "NULL");
    const RewrittenSql write = statement.WriteOf("SELECT " + Join(values, ", "));
    WriteRequest shell = request;
    shell.sql = {write.text()};
    InUsersText(write, [&] { CheckWrite(engine, snapshot, shell); });
  }
  return FactsOf(snapshot, statement, request.context);
}

const Table& TargetOfTrinoWrite(const Definitions& definitions, SqlText sql) {
  return TargetIn(definitions, TrinoStatement(sql));
}

WriteResult ExecuteTrinoWrite(const RunServices& services, Engine& engine, const Snapshot& snapshot,
                              const WriteRequest& request, Run& run) {
  if (engine.options().trino_url.empty()) Fail(ErrorKind::kInvalid, "it runs on Trino, so it needs --trino URL");
  if (!request.replayed.empty())
    Fail(ErrorKind::kInvalid, "it runs on Trino, which cannot read rejects; dismiss them, or rebuild its target");
  const TrinoStatement statement(request.sql);
  const PlanFacts facts = FactsOf(snapshot, statement, request.context);
  MetadataLease lease(services, snapshot, kExportKeepMs);
  const RewrittenSql query = BindQuery(engine, lease, statement, request.context);
  lease.Renew();

  const RewrittenSql write = statement.WriteOf(std::format("SELECT * FROM {}", kGivenRows));
  WriteRequest local = request;
  local.sql = {write.text()};
  TrinoTotals read;
  bool is_at_trino = false;
  const auto pages = [&](const std::function<void(const nlohmann::json&)>& visit) {
    Cancellation never;
    is_at_trino = true;
    read = RunOnTrino(engine.options(), engine.cancellation() != nullptr ? *engine.cancellation() : never, run.tid(),
                      query.text(), [&](const nlohmann::json& page) {
                        lease.Renew();
                        visit(page);
                      });
    is_at_trino = false;
  };
  GiveTrinoRows(pages, statement.is_insert() && statement.SelectsStar(), local);
  WriteResult result;
  try {
    result = ExecuteWrite(engine, snapshot, local, run);
  } catch (const Error& error) {
    throw(is_at_trino ? query : write).InUsersText(error);
  }

  RunTotals& totals = run.commit().totals;
  totals.inputs.tables.insert(facts.inputs.tables.begin(), facts.inputs.tables.end());
  totals.rows_in = request.window_rows.value_or(read.rows_read);
  totals.bytes_read += read.bytes_read;
  result.facts = facts;
  return result;
}

}  // namespace ingot
