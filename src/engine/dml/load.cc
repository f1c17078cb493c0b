#include "engine/dml/load.h"

#include "base/core/text.h"
#include "engine/dml/change_sink.h"
#include "engine/dml/keys.h"
#include "engine/query/sheet_values.h"
#include "engine/sql/names.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"
#include "storage/catalog/erasures.h"

namespace ingot {
namespace {

using duckdb::LogicalType;
using std::to_underlying;

// Puts each name, quoted, in the place of {0}.
template <typename Names>
std::string ForEach(const Names& names, std::string_view pattern, std::string_view separator) {
  const auto fill = [&](const std::string& name) {
    const std::string quoted = QuoteName(name);
    return std::vformat(pattern, std::make_format_args(quoted));
  };
  return Join(names | std::views::transform(fill), separator);
}

auto NamesOf(const Table& table) { return table.columns | std::views::transform(&Column::name); }
auto NamesOf(const Sheet& sheet) { return sheet.columns | std::views::transform(&SheetColumn::name); }

std::string ShownValue(const std::string& sql) { return std::format("coalesce(CAST({} AS VARCHAR), 'NULL')", sql); }

// An expression that gives "sku = cpu, tier = 1".
template <typename Names>
std::string ShownValues(const Names& names) {
  const auto show = [](const std::string& name) {
    return std::format("{} || {}", QuoteString(name + " = "), ShownValue(QuoteName(name)));
  };
  return std::format("concat_ws(', ', {})", Join(names | std::views::transform(show), ", "));
}

}  // namespace

const Table& TableToLoad(const Definitions& definitions, const std::string& name, LoadMode mode) {
  const std::string write = std::format("INSERT INTO {} SELECT 1", NameInSql(name));
  const Table* table = nullptr;
  try {
    table = &TargetOf(definitions, {write});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw Error(error.kind(), error.what());
    Fail(error.kind(),
         "{}\n  Its columns give the types, so make it first, as in CREATE TABLE {} (sku VARCHAR PRIMARY KEY, price "
         "DECIMAL(12,2))",
         error.what(), NameInSql(name));
  }
  if (mode.syncs && !table->has_key())
    Fail(ErrorKind::kInvalid, "--sync deletes rows, which takes a PRIMARY KEY, and {} has none", name);
  return *table;
}

LoadPlan::LoadPlan(Engine& engine, const Snapshot& snapshot, const Table& table, const Sheet& sheet, LoadMode mode,
                   std::set<int64_t> erased_records)
    : session_(std::make_unique<Session>(engine, snapshot)),
      table_(table),
      sheet_(sheet),
      mode_(mode),
      erased_records_(std::move(erased_records)) {
  if (sheet.lines.empty()) {
    if (!mode.syncs) return;
    Fail(ErrorKind::kInvalid, "{} has no rows, so --sync would empty {}; if that is meant, use DELETE", sheet.name,
         table.name);
  }
  CheckColumns();
  RowSet rows = GivenRows();
  const std::string stored = AddStoredRows(table.has_key() && !mode.syncs ? &rows : nullptr);
  const std::string all_given = session_->AddRows(std::move(rows));
  const std::string given = WithoutErasedRows(all_given);
  const std::string changes =
      table.has_key() ? KeyedChangesSql(given, all_given, stored) : PlainChangesSql(given, stored);
  changes_ = session_->AddRows(session_->Materialize(ParseInternalQuery(changes)));

  SheetFaults faults(sheet.name);
  if (table.has_key()) FindRepeatedKeys(given, faults);
  FindViolations(faults);
  faults.FailIfAny();
  ForEachRow(std::format("SELECT {}, count(*) FROM {} GROUP BY ALL", kOperationColumn, changes_), [&](const auto& row) {
    *std::array{&counts_.inserted, &counts_.updated, &counts_.deleted}.at(std::stoi(*row[0])) = std::stoll(*row[1]);
  });
  if (other_rows_ > 0 && counts_.inserted > 0 && !mode.appends) {
    Fail(ErrorKind::kInvalid,
         "{0} has {1} that {2} lacks, and no PRIMARY KEY by which to tell whether the file's {3} should take their "
         "place; --append adds them beside the others, and a table with a key is updated",
         table.name, Count(other_rows_, "row"), sheet.name, Count(counts_.inserted, "new row"));
  }
}

LoadPlan::~LoadPlan() = default;

bool LoadPlan::IsGiven(const std::string& column) const { return std::ranges::contains(NamesOf(sheet_), column); }

std::vector<std::string> LoadPlan::MissingColumns() const {
  return NamesOf(table_) | std::views::filter([&](const std::string& name) { return !IsGiven(name); }) |
         std::ranges::to<std::vector>();
}

void LoadPlan::CheckColumns() const {
  const std::vector<std::string> missing = MissingColumns();
  // One of them is likely to be another name for one of the others.
  if (!missing.empty() && !sheet_.unknown_columns.empty()) {
    Fail(ErrorKind::kInvalid,
         "{} has {}, which {} does not, and lacks {}; rename the file's columns, or remove those that are not meant",
         sheet_.name, Abbreviate(Join(sheet_.unknown_columns | std::views::transform(ShownCell), ", "), 300),
         table_.name, Join(missing, ", "));
  }
  for (const std::string& name : table_.key) {
    if (!IsGiven(name))
      Fail(ErrorKind::kInvalid, "{} lacks {}, which is in the key of {}", sheet_.name, name, table_.name);
  }
  if (sheet_.columns.empty()) Fail(ErrorKind::kInvalid, "{} has no column of {}", sheet_.name, table_.name);
}

// With all of the table's columns, then __ingot_line and __ingot_record.
RowSet LoadPlan::GivenRows() {
  ResultHeader header;
  for (const Column& column : table_.columns) {
    header.names.push_back(column.name);
    header.types.push_back(session_->TypeNamed(column.type));
  }
  const RowSet values = ValuesOf(*session_, sheet_, header);
  header.names.insert(header.names.end(), {"__ingot_line", "__ingot_record"});
  header.types.resize(header.names.size(), LogicalType::BIGINT);
  RowSet rows = session_->MakeRowSet(header, {});
  for (duckdb::DataChunk& chunk : values.data->Chunks()) {
    duckdb::DataChunk placed;
    for (duckdb::Vector& column : chunk.data) placed.data.emplace_back(column);
    for (const std::vector<int64_t>* numbers : {&sheet_.lines, &sheet_.records}) {
      std::ranges::copy(std::span(*numbers).subspan(rows.data->Count(), chunk.size()),
                        duckdb::FlatVector::GetData<int64_t>(placed.data.emplace_back(LogicalType::BIGINT)));
    }
    placed.SetCardinality(chunk.size());
    rows.data->Append(placed);
  }
  return rows;
}

// Returns SQL that can stand in FROM.
std::string LoadPlan::AddStoredRows(const RowSet* only_keys_of) {
  PlanFacts facts;
  auto stored = SelectAllFrom(TableResolver(*session_, {}, {}, facts).Resolve(table_, {}).first);
  if (only_keys_of != nullptr) {
    std::vector<KeyColumnMatch> matches;
    matches.reserve(table_.key.size());
    for (const std::string& column : table_.key) matches.push_back({column, table_.PlaceOf(column)});
    const KeyLookup lookup(*session_, table_, *only_keys_of, matches);
    stored->where_clause = lookup.Range();
    lookup.ConfineLastScan();
  }
  return session_->AddRows(session_->Materialize(std::move(stored)));
}

std::string LoadPlan::WithoutErasedRows(const std::string& given) {
  if (const Tombstones keys(session_->database(), table_.id); table_.has_key() && !keys.empty()) {
    ForEachRow(
        std::format("SELECT __ingot_record, {} FROM {}", ForEach(table_.key, "CAST({0} AS VARCHAR)", ", "), given),
        [&](const TextResult::Cells& row) {
          const std::vector<std::optional<std::string_view>> key(row.begin() + 1, row.end());
          if (keys.Has(Tombstones::OfKey(key))) erased_records_.insert(std::stoll(row[0].value()));
        });
  }
  if (erased_records_.empty()) return given;
  std::vector<std::vector<duckdb::Value>> records;
  records.reserve(erased_records_.size());
  for (const int64_t record : erased_records_) records.push_back({duckdb::Value::BIGINT(record)});
  return std::format("(FROM {} WHERE __ingot_record NOT IN (FROM {}))", given,
                     session_->AddRows(session_->MakeRowSet({{"__ingot_record"}, {LogicalType::BIGINT}}, records)));
}

// These two give the table's columns, then the operation, `tid` for a deletion, `origin_row`, the line, and what an
// update changes.

std::string LoadPlan::KeyedChangesSql(const std::string& given, const std::string& all_given,
                                      const std::string& stored) const {
  const auto value = [&](const std::string& name) { return (IsGiven(name) ? "given." : "stored.") + QuoteName(name); };
  const auto difference = [&](const std::string& name) {
    return std::format("CASE WHEN given.{0} IS DISTINCT FROM stored.{0} THEN concat({1}, {2}, ' → ', {3}) END",
                       QuoteName(name), QuoteString(name + ": "), ShownValue("stored." + QuoteName(name)),
                       ShownValue("given." + QuoteName(name)));
  };
  const std::string has_key = ForEach(table_.key, "given.{0} = stored.{0}", " AND ");
  std::string sql = std::format(
      R"(SELECT {}, CASE WHEN stored.tid IS NULL THEN {} ELSE {} END AS {}, NULL::VARCHAR AS tid,
                __ingot_record AS origin_row, __ingot_line,
                CASE WHEN stored.tid IS NOT NULL THEN concat_ws(', ', {}) END AS __ingot_difference
           FROM {} AS given LEFT JOIN {} AS stored ON {} WHERE stored.tid IS NULL OR {})",
      Join(NamesOf(table_) | std::views::transform(value), ", "), to_underlying(Operation::kInsert),
      to_underlying(Operation::kUpdate), kOperationColumn,
      Join(NamesOf(sheet_) | std::views::transform(difference), ", "), given, stored, has_key,
      ForEach(NamesOf(sheet_), "given.{0} IS DISTINCT FROM stored.{0}", " OR "));
  if (mode_.syncs) {
    sql += std::format(
        " UNION ALL SELECT {}, {}, tid, origin_row, NULL, NULL FROM {} AS stored ANTI JOIN {} AS given ON {}",
        ForEach(NamesOf(table_), "{0}", ", "), to_underlying(Operation::kDelete), stored, all_given, has_key);
  }
  return std::format("FROM ({}) ORDER BY __ingot_line, {}", sql, ForEach(table_.key, "{0}", ", "));
}

// A row that the sheet has three times and the table twice is new once.
std::string LoadPlan::PlainChangesSql(const std::string& given, const std::string& stored) {
  const std::string names = ForEach(NamesOf(sheet_), "{0}", ", ");
  ForEachRow(
      std::format("SELECT count(*) FROM (SELECT {0} FROM {1} EXCEPT ALL SELECT {0} FROM {2})", names, stored, given),
      [&](const auto& row) { other_rows_ = std::stoll(*row[0]); });
  return std::format(
      R"(SELECT {0}, {1} AS {2}, NULL::VARCHAR AS tid, __ingot_record AS origin_row, __ingot_line,
                NULL::VARCHAR AS __ingot_difference
           FROM (SELECT *, row_number() OVER (PARTITION BY {3} ORDER BY __ingot_record) AS __ingot_nth FROM {4}) AS given
                LEFT JOIN (SELECT {3}, count(*) AS __ingot_count FROM {5} GROUP BY ALL) AS stored ON {6}
          WHERE __ingot_nth > coalesce(__ingot_count, 0) ORDER BY __ingot_record)",
      ForEach(NamesOf(table_), "given.{0}", ", "), to_underlying(Operation::kInsert), kOperationColumn, names, given,
      stored, ForEach(NamesOf(sheet_), "given.{0} IS NOT DISTINCT FROM stored.{0}", " AND "));
}

void LoadPlan::FindRepeatedKeys(const std::string& given, SheetFaults& faults) {
  const std::string sql = std::format(
      R"(SELECT __ingot_line, first_value(__ingot_line) OVER same_key, {} FROM {} WHERE {}
         WINDOW same_key AS (PARTITION BY {} ORDER BY __ingot_record) QUALIFY row_number() OVER same_key > 1)",
      ShownValues(table_.key), given, ForEach(table_.key, "{0} IS NOT NULL", " AND "),
      ForEach(table_.key, "{0}", ", "));
  ForEachRow(sql, [&](const auto& row) {
    faults.Add(std::stoll(*row[0]),
               std::format("the key ({}) is in line {} too", Printable(Abbreviate(*row[2], 200), false), *row[1]));
  });
}

void LoadPlan::FindViolations(SheetFaults& faults) {
  using duckdb::ExpressionType;
  auto first = duckdb::make_uniq<duckdb::CaseExpression>();
  first->else_expr = Constant(duckdb::Value(LogicalType::VARCHAR));
  for (const Column& column : table_.columns) {
    if (!column.not_null) continue;
    const std::string fault =
        std::format("{} is {}, but is {} of {}", column.name, IsGiven(column.name) ? "empty" : "not in the file",
                    std::ranges::contains(table_.key, column.name) ? "in the key" : "a NOT NULL column", table_.name);
    first->case_checks.push_back({Operator(ExpressionType::OPERATOR_IS_NULL, ColumnRef(column.name)), Constant(fault)});
  }
  for (const std::string& check : table_.checks) {
    first->case_checks.push_back({Operator(ExpressionType::OPERATOR_NOT, ParseStoredExpression(check)),
                                  Constant(std::format("CHECK ({}) of {} is false", check, table_.name))});
  }
  if (first->case_checks.empty()) return;
  auto select = SelectAllFrom(TableNamed(kGivenRows, "given"));
  select->select_list = ListOf(ColumnRef("__ingot_line"), std::move(first));
  QueryPtr query = std::move(select);
  Planner planner(*session_, {});
  planner.AddRelation(kGivenRows, InternalTableRef(std::format("(FROM {} WHERE __ingot_line IS NOT NULL)", changes_)),
                      {});
  planner.PlanQuery(query);
  session_->Stream(std::move(query), [&](duckdb::DataChunk& chunk) {
    for (size_t row = 0; row < chunk.size(); ++row) {
      if (const duckdb::Value fault = chunk.GetValue(1, row); !fault.IsNull())
        faults.Add(chunk.GetValue(0, row).GetValue<int64_t>(), fault.ToString());
    }
  });
}

TextResult LoadPlan::Changes(int64_t count_max) {
  TextResult changes = {.columns = {{"line", CellKind::kNumber}, {"change"}, {"row"}}};
  if (changes_.empty()) return changes;
  const std::string updated = table_.has_key() ? ShownValues(table_.key) + " || '; ' || __ingot_difference" : "NULL";
  ForEachRow(
      std::format("SELECT __ingot_line, ['insert', 'update', 'delete'][{} + 1], coalesce({}, {}) FROM {} LIMIT {}",
                  kOperationColumn, updated, ShownValues(NamesOf(table_)), changes_, count_max),
      [&](const auto& row) { changes.rows.push_back(row); });
  return changes;
}

void LoadPlan::Write(Run& run, const std::string& origin_tid) {
  QueryPtr query = ParseInternalQuery(std::format(
      "SELECT {}, {}, NULL::VARCHAR AS {}, coalesce(tid, {}) AS tid, origin_row FROM {}",
      ForEach(NamesOf(table_), "{0}", ", "), kOperationColumn, kViolationColumn, QuoteString(origin_tid), changes_));
  if (table_.has_key()) query = WithKeyConflicts(*session_, table_, std::move(query), /*goes_by_origin=*/false);
  ChangeSink sink(*session_, table_, &run, /*skips_conflicts=*/false, /*guarded=*/false);
  session_->Stream(std::move(query), [&](duckdb::DataChunk& chunk) { sink.Add(chunk); });
  // What is new to a plain table depends on its rows too.
  run.commit().writes.emplace_back(sink.Finish().value()).read_version =
      session_->snapshot().StateOf(table_.id).version;
  run.commit().totals.rows_in = std::ssize(sheet_.lines);
  run.commit().totals.bytes_read = session_->scans().stats().bytes_read;
}

void LoadPlan::ForEachRow(const std::string& sql, const std::function<void(const TextResult::Cells&)>& visit) {
  session_->Stream(ParseInternalQuery(sql), [&](duckdb::DataChunk& chunk) {
    TextResult::Cells cells(chunk.ColumnCount());
    for (size_t row = 0; row < chunk.size(); ++row) {
      for (size_t column = 0; column < cells.size(); ++column) {
        const duckdb::Value value = chunk.GetValue(column, row);
        cells[column] = value.IsNull() ? std::nullopt : std::optional(value.ToString());
      }
      visit(cells);
    }
  });
}

}  // namespace ingot
