#include <algorithm>

#include "base/text.h"
#include "lake/fields.h"
#include "sql/names.h"
#include "sql/tokenizer.h"

namespace ingot {
namespace {

// Empty for an object, whose members have columns of their own.
std::string SqlTypeOf(const JsonField& field) {
  std::set<std::string> types = field.types;
  types.erase("null");
  if (types.size() == 2 && types.contains("number")) types.erase("integer");
  if (types == std::set<std::string>{"object"}) return "";
  if (types.contains("object") || types.contains("array")) return "JSON";
  const std::map<std::string, std::string> plain = {
      {"boolean", "BOOLEAN"}, {"integer", "BIGINT"}, {"number", "DOUBLE"}, {"timestamp", "TIMESTAMP"}};
  return types.size() == 1 && plain.contains(*types.begin()) ? plain.at(*types.begin()) : "VARCHAR";
}

// httpRequest.remoteIp becomes http_request_remote_ip.
std::string ColumnNameOf(const JsonField& field, std::set<std::string>& taken) {
  std::string name;
  char previous = '_';
  for (const char c : Join(field.keys, "_")) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_kept = std::isalnum(byte) != 0;
    const bool begins_word = std::isupper(byte) != 0 && std::islower(static_cast<unsigned char>(previous)) != 0;
    if ((!is_kept || begins_word) && !name.empty() && name.back() != '_') name += '_';
    if (is_kept) name += static_cast<char>(std::tolower(byte));
    previous = c;
  }
  if (name.ends_with('_')) name.pop_back();
  if (name.empty()) name = "field";
  std::string unique = name;
  for (int number = 2; !taken.insert(unique).second; ++number) unique = std::format("{}_{}", name, number);
  return ColumnInSql(unique);
}

}  // namespace

std::string StarterSql(const FieldSurvey& survey) {
  const Table& source = survey.table;
  std::set<std::string> taken(kSystemColumnNames.begin(), kSystemColumnNames.end());
  std::vector<std::string> columns;
  std::vector<std::string> values;
  if (source.time_column != "ingest_ms") {
    taken.insert(Lower(source.time_column));
    values.push_back(ColumnInSql(source.time_column));
    columns.push_back(std::format("{} {}", values.back(), source.FindColumn(source.time_column)->type));
  }
  for (const JsonField& field : survey.fields) {
    const std::string type = SqlTypeOf(field);
    if (type.empty() || columns.size() == kColumnsMax || field.Path().contains('\0')) continue;
    columns.push_back(std::format("{} {}", ColumnNameOf(field, taken), type));
    const std::string value =
        std::format("{}{}{}", ColumnInSql(field.column), type == "JSON" ? "->" : "->>", QuoteString(field.Path()));
    values.push_back(type == "VARCHAR" || type == "JSON" ? value : std::format("CAST({} AS {})", value, type));
  }
  if (survey.fields.empty() || columns.empty())
    Fail(ErrorKind::kInvalid, "{} has no JSON objects to make columns of", source.name);
  const std::string silver = NameInSql(source.name + "_silver");
  const std::string task = NameInSql(source.name + "_to_silver");
  return std::format(
      "CREATE TABLE {0} (\n    {1}\n);\n\n"
      "CREATE TASK {2} AS\n    INSERT INTO {0}\n    SELECT {3}\n      FROM {4}\n     WHERE ingest_ms > "
      ":parent_version{5};\n\n"
      "CREATE TRIGGER {2} ON {4} EXECUTE {2};\n",
      silver, Join(columns, ",\n    "), task, Join(values, ",\n           "), NameInSql(source.name),
      source.kind == TableKind::kBronze ? " AND entry IS JSON OBJECT" : "");
}

}  // namespace ingot
