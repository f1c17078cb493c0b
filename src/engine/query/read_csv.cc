// READ_CSV: files as `ingot load` reads them, but with the types that their cells allow. They are read whole when the
// call is bound, since the last cell of a column may decide what the first means.
#include <fcntl.h>

#include <duckdb/parser/parsed_data/create_table_function_info.hpp>

#include "base/core/text.h"
#include "engine/query/file_functions.h"
#include "engine/query/sheet_values.h"

namespace ingot {
namespace {

using duckdb::LogicalType;

struct BoundSheets final : duckdb::TableFunctionData {
  RowSet rows;
};

struct SheetProgress final : duckdb::GlobalTableFunctionState {
  duckdb::ColumnDataScanState scan;
};

SheetOptions SheetOptionsIn(const duckdb::named_parameter_map_t& parameters) {
  SheetOptions options = {.place = SheetOptions::Place::kSql};
  for (const auto& [given_name, value] : parameters) {
    const std::string name = Lower(given_name);
    if (value.IsNull()) Fail(ErrorKind::kInvalid, "{} of READ_CSV is NULL", name);
    if (name == "header") {
      options.has_header = value.GetValue<bool>();
    } else if (name == "every_row") {
      options.takes_every_row = value.GetValue<bool>();
    } else if (name == "skip") {
      options.skipped_lines = value.GetValue<uint32_t>();
    } else if (name == "delim") {
      const std::string separator = value.ToString() == "\\t" ? "\t" : value.ToString();
      if (separator.size() != 1 || !std::string_view(",;\t|:^~ ").contains(separator))
        Fail(ErrorKind::kInvalid, "delim is one of , ; \\t | : ^ ~ or a space");
      options.separator = separator.front();
    } else if (name != "all_varchar") {
      options.Set(name == "decimal_separator" ? "decimal" : name, value.ToString());
    }
  }
  return options;
}

std::vector<Sheet> ReadSheets(Session& session, const std::string& pattern, const SheetOptions& options) {
  std::vector<Sheet> sheets;
  int64_t bytes_left = SheetBytesMax(session.engine().options());
  for (const FileToRead& input : FindFilesToRead(session.context(), pattern)) {
    const auto file = input.object ? std::nullopt : std::optional(File::Open(input.path, O_RDONLY));
    const std::string bytes =
        ReadWhole(*(file ? OpenContent(*file, input.bytes) : input.object->Open()), pattern, bytes_left);
    bytes_left -= std::ssize(bytes);
    sheets.push_back(ReadSheet(session.engine(), input.path, bytes, options, {}));
  }
  return sheets;
}

duckdb::unique_ptr<duckdb::FunctionData> BindSheets(duckdb::ClientContext& context,
                                                    duckdb::TableFunctionBindInput& input,
                                                    duckdb::vector<LogicalType>& types,
                                                    duckdb::vector<std::string>& names) {
  if (input.inputs[0].IsNull()) Fail(ErrorKind::kInvalid, "READ_CSV needs a path, not NULL");
  const std::string& pattern = duckdb::StringValue::Get(input.inputs[0]);
  Session& session = Session::Of(context);
  const std::vector<Sheet> sheets = ReadSheets(session, pattern, SheetOptionsIn(input.named_parameters));
  ResultHeader header = ColumnsOf(sheets);
  if (header.names.empty()) Fail(ErrorKind::kInvalid, "{} names no file, so there are no columns", pattern);
  if (const auto as_text = input.named_parameters.find("all_varchar");
      as_text != input.named_parameters.end() && as_text->second.GetValue<bool>())
    std::ranges::fill(header.types, LogicalType::VARCHAR);
  auto bound = duckdb::make_uniq<BoundSheets>();
  bound->rows = session.MakeRowSet(header, {});
  // The caller's connection is busy with its query.
  Session other(session.engine(), {});
  for (const Sheet& sheet : sheets) {
    const RowSet rows = ValuesOf(other, sheet, header);
    for (duckdb::DataChunk& chunk : rows.data->Chunks()) bound->rows.data->Append(chunk);
  }
  types = header.types;
  names = header.names;
  return bound;
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> StartSheets(duckdb::ClientContext& /*context*/,
                                                                 duckdb::TableFunctionInitInput& input) {
  auto progress = duckdb::make_uniq<SheetProgress>();
  input.bind_data->Cast<BoundSheets>().rows.data->InitializeScan(progress->scan,
                                                                 duckdb::ColumnDataScanProperties::DISALLOW_ZERO_COPY);
  return progress;
}

void ScanSheets(duckdb::ClientContext& /*context*/, duckdb::TableFunctionInput& input, duckdb::DataChunk& output) {
  input.bind_data->Cast<BoundSheets>().rows.data->Scan(input.global_state->Cast<SheetProgress>().scan, output);
}

}  // namespace

void RegisterReadCsv(duckdb::ExtensionLoader& loader) {
  // It takes the place of DuckDB's own, which ReadCsvRecords calls by its other name.
  duckdb::TableFunction function("read_csv", {LogicalType::VARCHAR}, ScanSheets, BindSheets, StartSheets);
  for (const char* name : {"date_order", "decimal_separator", "delim", "encoding"})
    function.named_parameters[name] = LogicalType::VARCHAR;
  for (const char* name : {"all_varchar", "every_row", "header"})
    function.named_parameters[name] = LogicalType::BOOLEAN;
  function.named_parameters["skip"] = LogicalType::UINTEGER;
  duckdb::CreateTableFunctionInfo info(std::move(function));
  info.on_conflict = duckdb::OnCreateConflict::REPLACE_ON_CONFLICT;
  loader.RegisterFunction(std::move(info));
}

}  // namespace ingot
