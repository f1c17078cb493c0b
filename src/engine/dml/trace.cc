#include "engine/dml/trace.h"

#include "base/core/text.h"
#include "engine/dml/keys.h"
#include "engine/dml/many_windows.h"
#include "engine/dml/write_passes.h"
#include "engine/query/row_choice.h"
#include "engine/sql/clock_functions.h"
#include "engine/sql/names.h"
#include "engine/sql/parse.h"
#include "engine/sql/table_source.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

// Compares rows whose columns are called c0, c1 and so on, then `from_tid` and `from_row`.
struct Likeness {
  std::vector<std::string> equal = {"from_tid", "from_row"};
  std::vector<std::string> close;  // Sums of these depend on the order of adding.

  Likeness(const ChangeBuilder& builder, bool by_group) {
    const Table& table = builder.target;
    for (size_t index = 0; const Column& column : table.columns) {
      const std::string name = std::format("c{}", index++);
      if (by_group && (table.has_key() ? !std::ranges::contains(table.key, column.name) : column.IsAmount())) continue;
      if (!builder.unrepeatable->contains(column.id))
        (column.type == "DOUBLE" || column.type == "FLOAT" ? close : equal).push_back(name);
    }
  }

  std::string Between(std::string_view left, std::string_view right, bool with_close) const {
    std::vector<std::string> terms;
    terms.reserve(equal.size() + close.size());
    for (const std::string& name : equal)
      terms.push_back(std::format("{0}.{2} IS NOT DISTINCT FROM {1}.{2}", left, right, name));
    for (const std::string& name : with_close ? close : std::vector<std::string>()) {
      terms.push_back(
          std::format("({0}.{2} IS NOT DISTINCT FROM {1}.{2} OR abs({0}.{2} - {1}.{2}) <= 1e-9 * abs({0}.{2}))", left,
                      right, name));
    }
    return Join(terms, " AND ");
  }

  // Rows that are alike are told apart by their rank, which pairs each with one other.
  std::string Ranked(std::string_view rows, std::string_view order) const {
    std::vector<std::string> keys = close;
    keys.emplace_back(order);
    return std::format(
        "(SELECT {0}.*, row_number() OVER (PARTITION BY {1} ORDER BY {2}) AS rank FROM {0} SEMI JOIN wanted ON {3})",
        rows, Join(equal, ", "), Join(keys, ", "), Between(rows, "wanted", false));
  }
};

// A query that pairs the ids of stored rows with those of their input, given the write's own query as `changes`.
std::string MatchSql(const ChangeBuilder& builder, std::span<const StoredRow> rows, bool is_sorted, bool by_group) {
  const Table& table = builder.session.snapshot().definitions->GetTable(rows.front().table_id);
  const bool is_of_many_runs = builder.target.columns.size() > table.columns.size();
  std::vector<std::string> own;
  own.reserve(builder.target.columns.size());
  for (size_t index = 0; index < builder.target.columns.size(); ++index) own.push_back(std::format("c{}", index));
  const std::string columns = Join(own, ", ");
  // A row that began in this write got its place there by chance.
  const auto origin = [](const std::string& writer) {
    return std::format("nullif(t, {0}) AS from_tid, CASE WHEN t <> {0} THEN r END AS from_row", writer);
  };
  const auto stored = [&](const RowChoice& choice) {
    return std::format("(SELECT id, {}, r, {} FROM ({}) AS s(id, {}, {}{}, t, r, writer))", columns, origin("writer"),
                       ChosenRowsSql(builder.session, table, choice),
                       Join(own | std::views::take(table.columns.size()), ", "), table.has_key() ? "d, " : "",
                       is_of_many_runs ? own.back() : "v");
  };
  const auto [first, last] = std::ranges::minmax(rows | std::views::transform(&StoredRow::version));
  const VersionRange commits = {first - 1, last};
  std::vector<int64_t> ids(rows.size());
  std::ranges::transform(rows, ids.begin(), &StoredRow::id);

  const Likeness likeness(builder, by_group);
  // Then no other row of a commit is like one that is wanted.
  const bool is_told_by_key = table.has_key() && std::ranges::all_of(table.key, [&](const std::string& name) {
                                return std::ranges::contains(likeness.equal, own[table.PlaceOf(name)]);
                              });
  return std::format(
      R"(WITH changes AS (SELECT 1), wanted AS {0}, written AS {1},
              again AS (SELECT {2}, {3}, ids, {4} AS place FROM changes AS c({2}, operation, violation, t, r, ids))
         SELECT was.id, came.ids FROM {5} AS was JOIN {6} AS came ON {7} AND was.rank = came.rank
          WHERE was.id IN (SELECT id FROM wanted))",
      stored({commits, ids}), is_told_by_key ? "(FROM wanted)" : stored({commits}), columns,
      origin(QuoteString(is_of_many_runs ? "" : rows.front().last_tid)),
      is_sorted ? "row_number() OVER ()" : "list_min(ids)", likeness.Ranked("written", "r, written.id"),
      likeness.Ranked("again", "place"), likeness.Between("was", "came", true));
}

MadeOf Match(const ChangeBuilder& builder, QueryPtr changes, std::span<const StoredRow> rows, bool is_sorted,
             bool by_group = false) {
  QueryPtr query = ParseInternalQuery(MatchSql(builder, rows, is_sorted, by_group));
  query->cte_map.map["changes"]->query = AsStatement(std::move(changes));
  MadeOf made_of;
  builder.session.Stream(std::move(query), [&](duckdb::DataChunk& chunk) {
    for (size_t row = 0; row < chunk.size(); ++row)
      made_of[chunk.GetValue(0, row).GetValue<int64_t>()] = RowIdsIn(chunk.GetValue(1, row));
  });
  return made_of;
}

using VersionPairs = std::vector<std::vector<duckdb::Value>>;

// Each with a run's commit.
std::string AddPairs(Session& session, const std::string& name, const VersionPairs& pairs) {
  return session.AddRows(
      session.MakeRowSet({{name, kCommitColumn}, {duckdb::LogicalType::BIGINT, duckdb::LogicalType::BIGINT}}, pairs));
}

// The rows of kWindows.
std::string AddWindows(Session& session, const StatementContext& context, std::span<const PastRun> runs) {
  const Table& table = session.snapshot().definitions->GetTable(context.window->table_id);
  const std::string sql = std::format("SELECT DISTINCT ingest_ms FROM {} {} WHERE ingest_ms > :{}",
                                      NameInSql(table.name), table.has_key() ? "ALL VERSIONS" : "", kParentVersion);
  QueryPtr query = ParseQuery({sql});
  Planner(session, context).PlanQuery(query);
  std::set<int64_t> versions;
  session.Stream(std::move(query), [&](duckdb::DataChunk& chunk) {
    for (size_t row = 0; row < chunk.size(); ++row) versions.insert(chunk.GetValue(0, row).GetValue<int64_t>());
  });
  VersionPairs pairs;
  for (const auto& [window, commit] : runs) {
    for (auto at = versions.upper_bound(window.after); at != versions.end() && *at <= window.up_to; ++at)
      pairs.push_back({duckdb::Value::BIGINT(*at), duckdb::Value::BIGINT(commit)});
  }
  return AddPairs(session, kReadVersionColumn, pairs);
}

// The rows that `rows` replaced, each with the commit that did and with kRowIds.
RowSet ReadReplacedRows(Session& session, const Table& table, std::span<const StoredRow> rows,
                        const ReplacedVersions& replaced) {
  std::vector<int64_t> ids;
  VersionPairs pairs;
  for (const StoredRow& row : rows) {
    const auto old = replaced.find(row.id);
    if (old == replaced.end()) continue;
    ids.push_back(old->second.id);
    pairs.push_back({duckdb::Value::BIGINT(ids.back()), duckdb::Value::BIGINT(row.version)});
  }
  return session.Materialize(ParseInternalQuery(
      std::format("SELECT * EXCLUDE (deleted, {0}), [{0}] AS {1} FROM ({2}) JOIN {3} USING ({0})", kRowId, kRowIds,
                  ChosenRowsSql(session, table, {.ids = ids}), AddPairs(session, kRowId, pairs))));
}

bool NeverOverwrites(WriteStatement& statement, const Table& target) {
  auto* merge = std::get_if<Merge>(&statement.body);
  if (merge == nullptr) return false;
  return std::ranges::none_of(merge->clauses[duckdb::MergeActionCondition::WHEN_MATCHED], [&](const auto& clause) {
    if (!merge->source || clause->action_type != duckdb::MergeActionType::MERGE_UPDATE) return false;
    if (!clause->update_info || clause->update_info->expressions.empty()) return true;
    std::vector<const Column*> columns;
    for (const std::string& name : clause->update_info->columns) columns.push_back(target.FindColumn(name));
    return Overwrites(target, merge->target_alias, columns, clause->update_info->expressions);
  });
}

// The condition holds for all of `old_rows`. DuckDB carries it over the join, and so drops other keys' input early.
void SayWhichKeysMatch(Session& session, const Table& table, const RowSet& old_rows, Merge& merge) {
  std::vector<KeyColumnMatch> matches;
  matches.reserve(table.key.size());
  for (const std::string& name : table.key) matches.push_back({name, table.PlaceOf(name)});
  ExpressionPtr range = KeyLookup(session, table, old_rows, matches).Range();
  if (!range) return;
  DeepWalk{[&](ExpressionPtr& part) {
    if (const auto* column = As<duckdb::ColumnRefExpression>(*part))
      part = ColumnRef(merge.target_alias, column->GetColumnName());
  }}(range);
  for (const auto& clause : merge.clauses[duckdb::MergeActionCondition::WHEN_MATCHED])
    clause->condition = And(range->Copy(), std::move(clause->condition));
}

Table WithCommitColumn(Table table) {
  table.name = "__ingot_target";
  table.columns.push_back({table.columns.back().id + 1, kCommitColumn, "BIGINT"});
  if (table.has_key()) table.key.emplace_back(kCommitColumn);
  return table;
}

}  // namespace

TraceFacts PlanTrace(Engine& engine, const PastWrite& write) {
  Session session(engine, write.snapshot);
  WriteStatement statement = ParseWrite(write.request.sql);
  const bool merges = std::holds_alternative<Merge>(statement.body);
  Planner planner(session, write.request.context, {.traced = true});
  const ChangeBuilder builder = BuilderFor(session, planner, write.request, statement, false);
  PlanChanges(builder, std::move(statement));
  TraceFacts facts = planner.facts().trace;
  facts.combines_rows |= merges;
  return facts;
}

MadeOf TraceRows(Engine& engine, const PastWrite& write, std::span<const StoredRow> rows, bool by_group) {
  Session session(engine, write.snapshot);
  InputHandling input = PrepareInput(session, write.request, write.had_rejects);
  input.traced = true;
  WriteStatement statement = ParseWrite(write.request.sql);
  const bool is_sorted = IsSorted(statement);
  Planner planner(session, write.request.context, input);
  const ChangeBuilder builder = BuilderFor(session, planner, write.request, statement, true);
  return Match(builder, PlanChanges(builder, std::move(statement)), rows, is_sorted, by_group);
}

MadeOf TraceRowsOfRuns(Engine& engine, const PastWrite& last, std::span<const PastRun> runs,
                       std::span<const StoredRow> rows, const ReplacedVersions& replaced) {
  StatementContext context = last.request.context;
  VersionRange& all = context.window.value().versions;
  for (const PastRun& run : runs) all = {std::min(all.after, run.window.after), std::max(all.up_to, run.window.up_to)};
  const Table& input = last.snapshot.definitions->GetTable(context.window->table_id);
  const Table& table = last.snapshot.definitions->GetTable(rows.front().table_id);

  Session session(engine, last.snapshot);
  WriteStatement statement = ParseWrite(last.request.sql);
  const bool is_sorted = IsSorted(statement);
  const std::optional<ManyWindows> extension = ExtendToManyWindows(session, statement, input);
  // A run saw the rows that a later window replaced.
  const bool hides_rows = last.snapshot.StateOf(input.id).first_replacement.value_or(INT64_MAX) <= all.up_to;
  if (!extension || (hides_rows && !extension->reads_all_versions)) return {};

  Planner planner(session, context, {.traced = true});
  planner.AddRelation(kWindows, InternalTableRef(AddWindows(session, context, runs)),
                      {.has_all_names = true, .hidden = {kReadVersionColumn, kCommitColumn}});
  const Table extended = WithCommitColumn(table);
  if (auto* merge = std::get_if<Merge>(&statement.body)) {
    RowSet old_rows = ReadReplacedRows(session, table, rows, replaced);
    if (old_rows.data->Count() == 0) return {};
    SayWhichKeysMatch(session, table, old_rows, *merge);
    planner.AddRelation(extended.name, InternalTableRef(session.AddRows(std::move(old_rows))),
                        {.system = {kSystemColumnNames.begin(), kSystemColumnNames.end()},
                         .hidden = {kRowIds},
                         .tid = "tid",
                         .origin_row = "origin_row",
                         .has_row_ids = true});
  }
  ChangeBuilder builder = {session,      planner, last.request.sql, extended, last.request.default_columns,
                           std::nullopt, false};
  builder.default_columns.emplace_back(kCommitColumn);
  QueryPtr changes = PlanChanges(builder, std::move(statement));
  // Each run saw these two at a version of its own.
  const std::vector<int64_t>& read = planner.facts().tables;
  if (std::ranges::count(read, input.id) != extension->plannings || std::ranges::contains(read, table.id)) return {};
  return Match(builder, std::move(changes), rows, is_sorted);
}

bool KeepsOldRows(SqlText sql, const Table& target) {
  WriteStatement statement = ParseWrite(sql);
  return NeverOverwrites(statement, target);
}

bool ReadsOnlyOldRows(SqlText sql, const Table& target) {
  WriteStatement statement = ParseWrite(sql);
  int obstacles = 0;
  const auto count_part = [&](ExpressionPtr& part) { obstacles += IsVolatile(*part) || IsWindow(*part) ? 1 : 0; };
  const auto count_table = [&](duckdb::TableRef& ref) {
    using Type = duckdb::TableReferenceType;
    const bool is_constant =
        ref.type == Type::SUBQUERY || ref.type == Type::EXPRESSION_LIST || ref.type == Type::EMPTY_FROM;
    obstacles += is_constant && !ref.sample ? 0 : 1;
  };
  WalkWrite(statement, {count_part, count_table});
  ForEachWrittenValue(statement, [&](ExpressionPtr& value) { obstacles -= IsVolatile(*value) ? 1 : 0; });
  return obstacles == 0 && NeverOverwrites(statement, target);
}

}  // namespace ingot
