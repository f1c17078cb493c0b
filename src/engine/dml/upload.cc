#include "engine/dml/upload.h"

#include <duckdb/common/arrow/arrow_wrapper.hpp>
#include <duckdb/function/table/arrow.hpp>

#include <map>

#include "base/core/text.h"
#include "base/json/extent.h"
#include "base/json/extractor.h"
#include "base/json/strings.h"
#include "engine/formats/arrow_module.h"
#include "engine/formats/request_rows.h"
#include "engine/query/sheet_values.h"
#include "engine/sql/names.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

using duckdb::LogicalType;
using duckdb::Value;

struct Parsed {
  std::vector<std::string> names;
  std::function<RowSet(Session&)> rows;
};

duckdb::unique_ptr<duckdb::ArrowArrayStreamWrapper> StreamOf(const ArrowRows* rows,
                                                             duckdb::ArrowStreamParameters& /*parameters*/) {
  auto stream = duckdb::make_uniq<duckdb::ArrowArrayStreamWrapper>();
  rows->Export(stream->arrow_array_stream);
  return stream;
}

void SchemaOf(const ArrowRows* rows, ArrowSchema& schema) {
  duckdb::ArrowArrayStreamWrapper stream;
  rows->Export(stream.arrow_array_stream);
  stream.arrow_array_stream.get_schema(&stream.arrow_array_stream, &schema);
}

void RequireFit(int64_t bytes, int64_t bytes_max) {
  if (bytes > bytes_max) Fail(ErrorKind::kLimit, "the rows take too much memory: {}", RowLimitText(bytes_max));
}

Parsed ParseArrow(const std::string& body, int64_t bytes_max) {
  const std::shared_ptr<const ArrowRows> rows = LoadArrow().read_stream(body, bytes_max);
  return {rows->ColumnNames(), [rows, bytes_max](Session& session) {
            const auto pointer = [](auto* to) { return Constant(Value::POINTER(reinterpret_cast<uintptr_t>(to))); };
            auto scan = duckdb::make_uniq<duckdb::TableFunctionRef>();
            scan->function = Call("arrow_scan_dumb", ListOf(pointer(rows.get()), pointer(StreamOf), pointer(SchemaOf)));
            RowSet set;
            const auto begin = [&](const ResultHeader& header) { set = session.MakeRowSet(header, {}); };
            // Dictionaries, runs and nulls expand only now.
            session.Stream(AsStatement(SelectAllFrom(std::move(scan))), begin, [&](duckdb::DataChunk& chunk) {
              set.data->Append(chunk);
              RequireFit(static_cast<int64_t>(set.data->AllocationSize()), bytes_max);
            });
            return set;
          }};
}

bool TakesJson(const Column* column) {
  return column != nullptr && (column->type == "JSON" || column->type.ends_with(']') ||
                               column->type.starts_with("STRUCT") || column->type.starts_with("MAP"));
}

// Calls `end_row` after the members of each line that is not blank.
void VisitJsonLines(std::string_view body, const JsonExtractor::MemberVisitor& visit,
                    const std::function<void()>& end_row) {
  if (body.starts_with(kByteOrderMark)) body.remove_prefix(kByteOrderMark.size());
  JsonExtractor extractor;
  for (int number = 0; const auto part : std::views::split(body, '\n')) {
    ++number;
    const std::string_view line(part);
    if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    if (extractor.VisitMembers(line, visit) != JsonKind::kObject) {
      if (MeasureJson(line).IsTooDeep()) Fail(ErrorKind::kInvalid, "line {} {}", number, TooDeepText());
      Fail(ErrorKind::kInvalid, "line {} is not a JSON object", number);
    }
    end_row();
  }
}

using PlaceOfKey = std::map<std::string, size_t, std::less<>>;

// Each value is text, for the INSERT to cast as it would any other.
RowSet RowsOfJsonLines(Session& session, std::string_view body, const ResultHeader& header, const PlaceOfKey& places) {
  RowSet set = session.MakeRowSet(header, {});
  duckdb::DataChunk chunk;
  chunk.Initialize(session.context(), header.types);
  const auto empty_chunk = [&] {
    set.data->Append(chunk);
    chunk.Reset();
    for (duckdb::Vector& column : chunk.data) duckdb::FlatVector::Validity(column).SetAllInvalid(STANDARD_VECTOR_SIZE);
  };
  empty_chunk();
  std::string scratch;
  const auto set_cell = [&](std::string_view key, std::string_view json) {
    duckdb::Vector& column = chunk.data[places.find(key)->second];
    if (json == "null") return;
    const bool is_text = json.starts_with('"') && !column.GetType().IsJSONType();
    const std::string_view text = is_text ? UnescapeJson(json.substr(1, json.size() - 2), scratch) : json;
    if (!IsValidUtf8(text)) Fail(ErrorKind::kInvalid, "a value of {} is not valid UTF-8", key);
    duckdb::FlatVector::SetNull(column, chunk.size(), false);
    duckdb::FlatVector::GetData<duckdb::string_t>(column)[chunk.size()] =
        duckdb::StringVector::AddString(column, text.data(), text.size());
  };
  VisitJsonLines(body, set_cell, [&] {
    chunk.SetCardinality(chunk.size() + 1);
    if (chunk.size() == STANDARD_VECTOR_SIZE) empty_chunk();
  });
  empty_chunk();
  return set;
}

// Finds the columns. The rows are read again later, a few at a time, into memory that can spill.
Parsed ParseJsonLines(std::string_view body, const Table& table, int64_t bytes_max) {
  ResultHeader header;
  PlaceOfKey places;
  const auto note_key = [&](std::string_view key, std::string_view /*json*/) {
    if (places.contains(key)) return;
    if (places.size() > kColumnsMax + kSystemColumnNames.size())
      Fail(ErrorKind::kInvalid, "the rows have more keys than the {} columns that a table can have", kColumnsMax);
    places.emplace(key, header.names.size());
    header.names.emplace_back(key);
    header.types.push_back(TakesJson(table.FindColumn(key)) ? LogicalType::JSON() : LogicalType::VARCHAR);
  };
  constexpr int64_t kCellBytes = sizeof(duckdb::string_t);
  int64_t rows = 0;
  VisitJsonLines(body, note_key,
                 [&] { RequireFit(++rows * std::max<int64_t>(std::ssize(places), 1) * kCellBytes, bytes_max); });
  if (header.names.empty()) header = {{table.columns.front().name}, {LogicalType::VARCHAR}};
  return {header.names, [=](Session& session) { return RowsOfJsonLines(session, body, header, places); }};
}

Parsed ParseSheet(const std::shared_ptr<const Sheet>& sheet, const Table& table) {
  std::vector<std::string> names;
  for (const SheetColumn& column : sheet->columns) names.push_back(column.name);
  return {names, [sheet, &table](Session& session) {
            ResultHeader header;
            for (const SheetColumn& given : sheet->columns) {
              const Column* column = table.FindColumn(given.name);
              header.names.push_back(given.name);
              header.types.push_back(column != nullptr ? session.TypeNamed(column->type) : LogicalType::VARCHAR);
            }
            return ValuesOf(session, *sheet, header);
          }};
}

std::string StatementFor(const Table& table, const std::vector<std::string>& given, Upload::OnConflict on_conflict) {
  std::vector<std::string> names;
  std::vector<std::string> values;
  std::vector<std::string> assignments;
  for (const std::string& name : given) {
    if (std::ranges::contains(kSystemColumnNames, name)) continue;
    names.push_back(QuoteName(name));
    values.push_back("given." + names.back());
    assignments.push_back(std::format("{} = {}", names.back(), values.back()));
  }
  if (names.empty()) Fail(ErrorKind::kInvalid, "the rows have no column of {}", table.name);
  if (on_conflict != Upload::OnConflict::kUpdate) {
    return std::format("INSERT INTO {} ({}) SELECT {} FROM {} AS given{}", NameInSql(table.name), Join(names, ", "),
                       Join(values, ", "), kGivenRows,
                       on_conflict == Upload::OnConflict::kSkip ? " ON CONFLICT DO NOTHING" : "");
  }
  if (table.key.empty()) Fail(ErrorKind::kInvalid, "on_conflict needs a PRIMARY KEY, and {} has none", table.name);
  const auto matches =
      table.key | std::views::transform([&](const std::string& key) {
        return std::format("old.{0} = CAST(given.{0} AS {1})", QuoteName(key), table.FindColumn(key)->type);
      });
  return std::format(
      "MERGE INTO {} AS old USING {} AS given ON {} WHEN MATCHED THEN UPDATE SET {} WHEN NOT MATCHED THEN INSERT ({}) "
      "VALUES ({})",
      NameInSql(table.name), kGivenRows, Join(matches, " AND "), Join(assignments, ", "), Join(names, ", "),
      Join(values, ", "));
}

// The rows with `tid` and `origin_row` in their own types. The first's values go to `tids`.
RowSet WithTypedOrigins(Session& session, RowSet rows, std::set<std::string>& tids) {
  const std::string typed =
      std::format("SELECT * REPLACE (CAST(tid AS VARCHAR) AS tid, CAST(origin_row AS BIGINT) AS origin_row) FROM {}",
                  session.AddRows(std::move(rows)));
  session.Stream(
      ParseInternalQuery(std::format(
          "SELECT tid, bool_or((tid IS NULL) <> (origin_row IS NULL) OR origin_row < 1) FROM ({}) GROUP BY tid",
          typed)),
      [&](duckdb::DataChunk& chunk) {
        for (size_t row = 0; row < chunk.size(); ++row) {
          if (const Value is_wrong = chunk.GetValue(1, row); !is_wrong.IsNull() && is_wrong.GetValue<bool>()) {
            Fail(ErrorKind::kInvalid, "a row must have both a tid and an origin_row from 1, or neither");
          }
          if (const Value tid = chunk.GetValue(0, row); !tid.IsNull()) tids.insert(tid.ToString());
        }
      });
  return session.Materialize(ParseInternalQuery(typed));
}

}  // namespace

Sheet ReadPostedCsv(const SheetOptions& options, Engine& engine, const Table& table, std::string_view body) {
  std::vector<Column> columns = table.columns;
  for (const char* origin : {"tid", "origin_row"}) columns.push_back({.name = origin, .type = "VARCHAR"});
  Sheet sheet = ReadSheet(engine, "the body", body, options, columns);
  if (sheet.unknown_columns.empty()) return sheet;
  Fail(ErrorKind::kInvalid, "{} has no column {}; it has {}", table.name, ShownCell(sheet.unknown_columns.front()),
       Join(table.columns | std::views::transform(&Column::name), ", "));
}

WriteResult ExecuteUpload(Engine& engine, const Snapshot& snapshot, const Upload& upload, Run& run,
                          const std::function<void(const std::set<std::string>&)>& check_origins) {
  const Table& table = snapshot.definitions->GetTable(upload.table);
  // A server's engine has half of its memory.
  const int64_t bytes_max = RequestRowBytesMax(engine.options().MemoryLimitBytes() / 2);
  const Parsed parsed = upload.read_sheet
                            ? ParseSheet(std::make_shared<Sheet>(upload.read_sheet(engine, table, upload.body)), table)
                        : upload.is_arrow ? ParseArrow(upload.body, bytes_max)
                                          : ParseJsonLines(upload.body, table, bytes_max);
  const bool has_origins = std::ranges::contains(parsed.names, "tid");
  if (has_origins != std::ranges::contains(parsed.names, "origin_row"))
    Fail(ErrorKind::kInvalid, "the rows must have both tid and origin_row, or neither");

  const std::string sql = StatementFor(table, parsed.names, upload.on_conflict);
  const auto given_rows = [&](Session& session) {
    if (!has_origins) return parsed.rows(session);
    std::set<std::string> tids;
    RowSet rows = WithTypedOrigins(session, parsed.rows(session), tids);
    check_origins(tids);
    return rows;
  };
  return WithoutPosition([&] { return ExecuteWrite(engine, snapshot, {.sql = {sql}, .given_rows = given_rows}, run); });
}

}  // namespace ingot
