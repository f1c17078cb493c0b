#include <algorithm>

#include "base/core/decimal.h"
#include "base/core/text.h"
#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"
#include "front/verbs/field_survey.h"

namespace ingot {
namespace {

// httpRequest.remoteIp becomes http_request_remote_ip.
std::string SnakeCase(const std::string& path) {
  std::string name;
  char previous = '_';
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_kept = std::isalnum(byte) != 0;
    const bool begins_word = std::isupper(byte) != 0 && std::islower(static_cast<unsigned char>(previous)) != 0;
    if ((!is_kept || begins_word) && !name.empty() && name.back() != '_') name += '_';
    if (is_kept) name += static_cast<char>(std::tolower(byte));
    previous = c;
  }
  if (name.ends_with('_')) name.pop_back();
  return name;
}

std::string ColumnNameOf(const JsonField& field, std::set<std::string>& taken) {
  std::string name = SnakeCase(Join(field.keys, "_"));
  if (name.empty()) name = "field";
  std::string unique = name;
  for (int number = 2; !taken.insert(unique).second; ++number) unique = std::format("{}_{}", name, number);
  return ColumnInSql(unique);
}

bool IsNamedAs(const JsonField& field, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(Split(SnakeCase(field.keys.back()), '_'),
                             [&](const std::string& word) { return std::ranges::contains(words, word); });
}

// Nothing unless its name speaks of a time, and in one of the usual units all its values are of this century.
std::optional<int64_t> UnitsPerSecondOf(const JsonField& field) {
  constexpr double kFirstSecond = 946'684'800;
  constexpr double kEndSecond = 4'102'444'800;
  if (!IsNamedAs(field, {"at", "created", "date", "datetime", "end", "epoch", "expires", "modified", "start", "started",
                         "t", "time", "timestamp", "ts", "updated", "when"}))
    return std::nullopt;
  for (const int64_t units : {1, 1000, 1'000'000, 1'000'000'000}) {
    const auto factor = static_cast<double>(units);
    if (field.least >= kFirstSecond * factor && field.greatest < kEndSecond * factor) return units;
  }
  return std::nullopt;
}

std::optional<std::string> DraftOfNumber(const JsonField& field, const std::string& text) {
  constexpr int64_t kPlacesMin = 9;   // Later values may be finer than the sample's, and would be rounded.
  constexpr int64_t kPlacesMax = 12;  // More is the noise of floating point, unless the name says that it is money.
  constexpr int64_t kAmountPlacesMax = 18;
  if (!field.has_only_numbers || field.least > field.greatest) return std::nullopt;
  if (const std::optional<int64_t> units = UnitsPerSecondOf(field)) {
    const std::string micros =
        *units > 1'000'000 ? std::format("CAST({} AS BIGINT) // 1000", text)
                           : std::format("CAST(CAST({} AS DECIMAL(24,6)) * {} AS BIGINT)", text, 1'000'000 / *units);
    return std::format("make_timestamp({})", micros);
  }
  const bool is_amount = IsNamedAs(field, {"amount", "balance", "charge", "cost", "eur", "fee", "gbp", "price",
                                           "subtotal", "tax", "usd"}) &&
                         !IsNamedAs(field, {"center", "code", "id", "number"});
  const bool has_fractions = field.types.contains("number") && !field.types.contains("string");
  const int64_t places = std::clamp(field.places, kPlacesMin, kAmountPlacesMax);
  if (field.whole_digits + places > kDecimalDigitsMax || !(is_amount || (has_fractions && field.places <= kPlacesMax)))
    return std::nullopt;
  return std::format("CAST({} AS DECIMAL(38,{}))", text, places);
}

// Nothing for an object, whose members have columns of their own.
std::optional<std::string> DraftOf(const JsonField& field) {
  const auto at_path = [&](std::string_view arrow) {
    return std::format("{}{}{}", ColumnInSql(field.column), arrow, QuoteString(field.Path()));
  };
  std::set<std::string> types = field.types;
  types.erase("null");
  if (types.size() == 2 && types.contains("number")) types.erase("integer");
  if (types == std::set<std::string>{"object"}) return std::nullopt;
  if (types.contains("object") || types.contains("array")) return std::format("CAST({} AS JSON)", at_path("->"));
  if (std::optional<std::string> exact = DraftOfNumber(field, at_path("->>"))) return exact;
  const std::map<std::string, std::string> plain = {
      {"boolean", "BOOLEAN"}, {"integer", "BIGINT"}, {"number", "DOUBLE"}, {"timestamp", "TIMESTAMP"}};
  if (types.size() != 1 || !plain.contains(*types.begin())) return at_path("->>");
  return std::format("CAST({} AS {})", at_path("->>"), plain.at(*types.begin()));
}

}  // namespace

std::string StarterSql(const FieldSurvey& survey) {
  const Table& source = survey.table;
  std::set<std::string> taken(kSystemColumnNames.begin(), kSystemColumnNames.end());
  taken.insert("deleted");
  std::vector<std::string> columns;
  if (source.time_column != "ingest_ms") {
    taken.insert(Lower(source.time_column));
    columns.push_back(ColumnInSql(source.time_column));
  }
  for (const JsonField& field : survey.fields) {
    const std::optional<std::string> draft = DraftOf(field);
    if (!draft || columns.size() == kColumnsMax || field.Path().contains('\0')) continue;
    columns.push_back(std::format("{} AS {}", *draft, ColumnNameOf(field, taken)));
  }
  if (survey.fields.empty() || columns.empty())
    Fail(ErrorKind::kInvalid, "{} has no JSON objects to make columns of", source.name);
  return std::format("CREATE MATERIALIZED VIEW {} AS\n    SELECT {}\n      FROM {}{};\n",
                     NameInSql(source.name + "_silver"), Join(columns, ",\n           "), NameInSql(source.name),
                     source.holds_lines() ? "\n     WHERE entry IS JSON OBJECT" : "");
}

}  // namespace ingot
