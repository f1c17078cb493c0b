#include "engine/query/query.h"

#include <charconv>

#include "engine/query/result_feed.h"
#include "engine/query/session.h"
#include "engine/query/storable.h"
#include "engine/sql/duckdb_faults.h"
#include "engine/sql/guards.h"
#include "engine/sql/parse.h"
#include "engine/sql/planner.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

using duckdb::LogicalType;

QueryPtr& QueryOf(duckdb::SQLStatement& statement, size_t offset) {
  if (statement.type == duckdb::StatementType::EXPLAIN_STATEMENT) {
    return QueryOf(*statement.Cast<duckdb::ExplainStatement>().stmt, offset);
  }
  if (statement.type != duckdb::StatementType::SELECT_STATEMENT) FailAt(offset, "expected a query");
  statement.named_param_map.clear();
  return statement.Cast<duckdb::SelectStatement>().node;
}

class RowVisitor final : public ResultSink {
 public:
  explicit RowVisitor(const std::function<void(ResultRow)>& visit) : visit_(visit) {}

  Form form() const override { return Form::kTextAndBytes; }
  void Row(ResultRow row) override { visit_(row); }

 private:
  const std::function<void(ResultRow)>& visit_;
};

}  // namespace

ScanStats RunQuery(Engine& engine, const Snapshot& snapshot, SqlText sql, ResultSink& sink, const Arguments& parameters,
                   const TailReader& read_tail) {
  auto statement = ParseStatement(sql);
  Session session(engine, snapshot, read_tail);
  // Only what a user asks, and not for a job: a run is charged for its own threads alone.
  if (read_tail && statement->type == duckdb::StatementType::SELECT_STATEMENT) session.AllowScatter();
  Planner planner(session, {parameters});
  planner.PlanQuery(QueryOf(*statement, sql.offset));
  for (const std::string& warning : planner.facts().warnings) session.scans().Warn(warning);
  engine.UseAllThreads();
  FeedResult(session, std::move(statement), sink);
  ScanStats stats = session.scans().stats();
  stats.inputs = planner.facts().inputs.tables;
  return stats;
}

void ForEachRow(Engine& engine, const Snapshot& snapshot, const std::string& sql,
                const std::function<void(ResultRow)>& visit) {
  RowVisitor visitor(visit);
  WithoutPosition([&] { RunQuery(engine, snapshot, {sql}, visitor); });
}

int64_t QueryInteger(Engine& engine, const Snapshot& snapshot, const std::string& sql) {
  int64_t value = 0;
  ForEachRow(engine, snapshot, sql, [&](ResultRow row) {
    if (row[0]) std::from_chars(row[0]->data(), row[0]->data() + row[0]->size(), value);
  });
  return value;
}

std::vector<ResultColumn> CheckQuery(Engine& engine, const Snapshot& snapshot, SqlText sql,
                                     const Arguments& parameters) {
  const auto statement = ParseStatement(sql);
  Session session(engine, snapshot);
  QueryPtr& query = QueryOf(*statement, sql.offset);
  Planner(session, {parameters}).PlanQuery(query);
  const ResultHeader header = session.Describe(*query);
  std::vector<ResultColumn> columns;
  for (const auto& [name, type] : std::views::zip(header.names, header.types))
    columns.push_back(ColumnOfType(name, type));
  return columns;
}

bool IsOneTotal(Engine& engine, const Snapshot& snapshot, SqlText sql) {
  const QueryPtr query = ParseQuery(sql);
  if (query->type != duckdb::QueryNodeType::SELECT_NODE) return false;
  auto& select = query->Cast<duckdb::SelectNode>();
  if (select.having || select.qualify || !select.groups.group_expressions.empty()) return false;
  Session session(engine, snapshot);
  const auto is_total = [&](const ExpressionPtr& item) { return HasAggregate(*item, session); };
  // GROUP BY ALL groups by any item that is neither of these.
  const auto is_single = [&](const ExpressionPtr& item) {
    return !Contains(*item, IsUnnest) && (is_total(item) || (item->IsScalar() && !MayExpand(*item)));
  };
  return std::ranges::any_of(select.select_list, is_total) && std::ranges::all_of(select.select_list, is_single);
}

std::vector<Column> ColumnsToHold(Engine& engine, const Snapshot& snapshot, SqlText sql, const Arguments& parameters) {
  Session session(engine, snapshot);
  QueryPtr query = ParseQuery(sql);
  const size_t hidden = Planner(session, {parameters}).PlanRows(query, SystemColumns::kNone).hidden.size();
  const ResultHeader header = session.Describe(*query);
  std::vector<Column> columns;
  for (const auto& [name, type] :
       std::views::zip(header.names, header.types) | std::views::take(header.names.size() - hidden))
    columns.push_back({.name = name, .type = TypeToHold(name, type)});
  return columns;
}

std::vector<int64_t> TablesReadBy(Engine& engine, const Snapshot& snapshot, SqlText sql, const Arguments& parameters) {
  const auto statement = ParseStatement(sql);
  Session session(engine, snapshot);
  Planner planner(session, {parameters});
  planner.PlanQuery(QueryOf(*statement, sql.offset));
  return planner.facts().tables;
}

void CheckCondition(Engine& engine, const Snapshot& snapshot, const Table& table, SqlText condition) {
  Session session(engine, snapshot);
  auto row = SelectAllFrom(duckdb::make_uniq<duckdb::EmptyTableRef>());
  row->select_list.clear();
  for (const Column& column : table.columns) {
    row->select_list.push_back(Named(column.name, Constant(duckdb::Value(session.TypeNamed(column.type)))));
  }
  auto select = SelectAllFrom(Subquery(std::move(row), "written"));
  ExpressionPtr& check = select->select_list.front() = ParseExpression(condition);
  if (check->HasSubquery() || check->IsWindow() || MayExpand(*check) || Aggregates(*select, session)) {
    FailAt(condition.offset, "a CHECK looks at one row alone: no subquery, aggregate, window or unnest");
  }
  QueryPtr query = std::move(select);
  Planner(session, {}).PlanQuery(query);
  const LogicalType type = session.Describe(*query).types.front();
  if (type != LogicalType::BOOLEAN) FailAt(condition.offset, "a CHECK must be true or false, not {}", type.ToString());
}

std::string StorableType(Engine& engine, SqlText type) {
  Session session(engine, {});
  LogicalType resolved;
  try {
    resolved = session.TypeNamed(std::string(type.text));
  } catch (const Error& error) {
    FailAt(type.offset, "{} is not a type: {}", type.text, error.what());
  }
  const ExpressionPtr written = ParseExpression({std::format("CAST(NULL AS {}\n)", type.text)});
  RequireDecimalDigits(written->Cast<duckdb::CastExpression>().cast_type, type.offset);
  if (!IsStorable(resolved)) {
    FailAt(
        type.offset,
        "a table cannot hold {}; it can hold BOOLEAN, integers up to 64 bits, DECIMAL up to 38 digits, FLOAT, DOUBLE, "
        "VARCHAR, JSON, BLOB, UUID, DATE, TIME, TIMESTAMP, TIMESTAMPTZ, and lists, structs and maps of these",
        resolved.ToString());
  }
  return resolved.ToString();
}

}  // namespace ingot
