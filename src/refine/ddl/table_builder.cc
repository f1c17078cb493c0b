#include "refine/ddl/table_builder.h"

#include <absl/strings/numbers.h>
#include <algorithm>
#include <ranges>

#include "base/core/error.h"
#include "base/core/limits.h"
#include "base/core/text.h"
#include "base/json/path.h"
#include "engine/query/query.h"
#include "engine/sql/dialect.h"
#include "engine/sql/names.h"
#include "engine/sql/postgres_text.h"

namespace ingot {
namespace {

void SetKey(Table& table, const std::vector<Token>& key) {
  for (const Token& name : key) {
    Column& column = table.columns[table.PlaceOf(ColumnNamed(table, name).name)];
    if (std::ranges::contains(table.key, column.name)) FailAt(name.offset, "{} is in the key twice", column.name);
    column.not_null = true;
    table.key.push_back(column.name);
  }
}

}  // namespace

const Column& ColumnNamed(const Table& table, const Token& name) {
  const Column* column = table.FindColumn(name.Unquoted());
  if (column == nullptr) FailAt(name.offset, "{} has no column {}", table.name, name.Unquoted());
  return *column;
}

void SetTimeColumn(Table& table, const std::optional<Token>& name) {
  if (name) return At(name->offset, [&] { NameTimeColumn(table, name->Unquoted()); });
  const auto first = std::ranges::find_if(table.columns, &Column::IsTimestamp);
  if (first != table.columns.end()) table.time_column = first->name;
}

void NameTimeColumn(Table& table, const std::string& name) {
  const Column* column = table.FindColumn(name);
  if (column == nullptr && !EqualsIgnoringCase(name, "ingest_ms"))
    Fail(ErrorKind::kInvalid, "{} has no column {}", table.name, name);
  if (column != nullptr && !column->IsTimestamp() && column->type != "DATE") {
    Fail(ErrorKind::kInvalid, "the time column must be a TIMESTAMP, a DATE or ingest_ms, and {} is {}", column->name,
         column->type);
  }
  table.time_column = column != nullptr ? column->name : "ingest_ms";
  table.is_time_named = true;
}

Table WithBronzeOptions(Table table, const BronzeOptions& options) {
  table.is_shredded = options.is_shredded.value_or(table.is_shredded);
  if (options.time_path && (options.time_path->empty() || table.time_path.empty() ||
                            ParseJsonPath(*options.time_path) != ParseJsonPath(table.time_path)))
    table.time_path = *options.time_path;
  return table;
}

Table BuildTable(Engine& engine, const Snapshot& snapshot, const CreateTable& statement) {
  if (statement.fixed_kind == TableKind::kBronze)
    return WithBronzeOptions(BronzeTable(statement.name.text), statement.bronze);
  if (statement.fixed_kind == TableKind::kTelemetry) return TelemetryTable(statement.name.text);
  Table table = {.name = statement.name.text, .kind = statement.key.empty() ? TableKind::kPlain : TableKind::kKeyed};
  for (const ColumnClause& clause : statement.columns) {
    if (table.FindColumn(clause.name) != nullptr) FailAt(clause.offset, "there are two columns named {}", clause.name);
    table.columns.push_back(BuildColumn(engine, table, clause));
  }
  if (table.columns.empty()) FailAt(statement.name.offset, "a table needs a column");
  SetKey(table, statement.key);
  SetTimeColumn(table, statement.time_column);
  for (const SqlText& check : statement.checks) {
    CheckCondition(engine, snapshot, table, check);
    table.checks.emplace_back(check.text);
  }
  for (const ColumnClause& clause : statement.columns) AddLengthCheck(table, clause.name, clause.type);
  return table;
}

void CheckColumnName(const Table& table, const std::string& name, size_t offset) {
  const std::string lower = Lower(name);
  if (std::ranges::contains(kSystemColumnNames, lower) || lower.starts_with(kReservedPrefix) ||
      (lower == "deleted" && table.has_key()))
    FailAt(offset, "{} is the name of a column that Ingot fills; choose another", name);
}

Column BuildColumn(Engine& engine, const Table& table, const ColumnClause& clause) {
  CheckColumnName(table, clause.name, clause.offset);
  int32_t last_id = table.columns.empty() ? 0 : table.columns.back().id;
  for (const PastName& past : table.past_names) last_id = std::max(last_id, past.column.id);
  if (std::cmp_greater_equal(last_id, kColumnsMax))
    FailAt(clause.offset, "a table has at most {} columns, counting those that were dropped", kColumnsMax);
  return {last_id + 1, clause.name, StorableType(engine, InPostgresDialect(clause.type).value_or(clause.type)),
          clause.not_null};
}

std::optional<int64_t> LengthLimitIn(SqlText type) {
  const std::optional<SqlText> own = InPostgresDialect(type);
  if (!own) return std::nullopt;
  const std::vector<Token> tokens = Tokenize(*own);
  const bool varies = tokens[0].Is("varchar") || (tokens.size() > 1 && tokens[1].Is("VARYING"));
  int64_t length = 0;
  if (!varies || !tokens.back().Is(")") || !absl::SimpleAtoi(tokens[tokens.size() - 2].text, &length))
    return std::nullopt;
  return length;
}

std::optional<int64_t> LengthLimitIn(const std::string& check, const std::string& column) {
  const std::vector<Token> tokens = Tokenize({check});
  int64_t length = 0;
  if (tokens.size() != 6 || !tokens[0].Is(postgres::kFitsVarchar) ||
      !EqualsIgnoringCase(tokens[2].Unquoted(), column) || !absl::SimpleAtoi(tokens[4].text, &length)) {
    return std::nullopt;
  }
  return length;
}

void AddLengthCheck(Table& table, const std::string& column, SqlText type) {
  if (const std::optional<int64_t> length = LengthLimitIn(type))
    table.checks.push_back(std::format("{}({}, {})", postgres::kFitsVarchar, ColumnInSql(column), *length));
}

bool MatchesTable(const Table& existing, const Table& wanted) {
  const auto same_column = [](const Column& a, const Column& b) {
    return EqualsIgnoringCase(a.name, b.name) && a.type == b.type && a.not_null == b.not_null;
  };
  const auto was_added = [](const Column& column) { return column.added_revision > 0; };
  const size_t count = wanted.columns.size();
  // Adding a TIMESTAMP column leaves the time column alone, though a CREATE that lists it would choose it.
  const Column* time = existing.FindColumn(wanted.time_column);
  const bool same_time = EqualsIgnoringCase(existing.time_column, wanted.time_column) ||
                         (existing.is_time_named && !wanted.is_time_named) ||
                         (existing.time_column == "ingest_ms" && time != nullptr && was_added(*time));
  return existing.kind == wanted.kind && same_time &&
         std::ranges::equal(existing.columns | std::views::take(count), wanted.columns, same_column) &&
         std::ranges::all_of(existing.columns | std::views::drop(count), was_added) &&
         std::ranges::equal(existing.key, wanted.key, EqualsIgnoringCase) &&
         std::ranges::equal(existing.checks, wanted.checks, SameSql);
}

}  // namespace ingot
