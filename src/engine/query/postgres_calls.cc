// The operations of PostgreSQL's dialect whose meaning depends on types. Each call is replaced, as it is bound, by an
// expression of Ingot's. tests/support/postgres_corpus.py holds them to a real PostgreSQL.
#include <duckdb/common/type_visitor.hpp>
#include <duckdb/parser/expression/bound_expression.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression_binder.hpp>

#include <array>

#include "base/core/decimal.h"
#include "base/core/text.h"
#include "engine/query/postgres_calls.h"
#include "engine/sql/parse.h"
#include "engine/sql/postgres_text.h"
#include "engine/sql/postgres_to_char.h"
#include "engine/sql/postgres_tree.h"

namespace ingot::postgres {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::Value;
using BoundPtr = duckdb::unique_ptr<duckdb::Expression>;

// The first rule that fits a call counts. Without one, or if its body is empty, it is a call of Ingot's function of
// that name.
//
// `types` has a word for each argument, with a letter for each kind of value that fits:
//   a array      b bytea       d date     f double   h an integer that is sent as numeric   i another integer
//   n numeric    o boolean     r real     s timestamp   t text   v interval   z timestamptz   0 NULL   * anything
//   m an integer of at most 32 bits      j json   e time   g an array of arrays   u a row without names
//   w a numeric whose places, with those of the other arguments, are more than kNumericPlaces
// and for constants:
//   p a number above zero      k text without a backslash      x text that as a regular expression matches itself
// A word in quotes fits that constant text, in any case.
//
// In `body`, $1 is the first argument, and @name(…) is another operation of this dialect.
struct Rule {
  std::string_view name;
  std::string_view types;
  std::string_view body;
};

constexpr auto kRules = std::to_array<Rule>({
    {"/", "i i", "__ingot_quotient($1, $2)"},
    {"/", "ihn ihn", "__ingot_numeric_quotient($1, $2)"},
    {"/", "r r", "__ingot_quotient($1, $2)"},
    {"/", "ihnrf ihnrf", "__ingot_quotient(CAST($1 AS DOUBLE), CAST($2 AS DOUBLE))"},
    {"/", "v p", "$1 * (1 / CAST($2 AS DOUBLE))"},
    {"/", "v ihnrf", "$1 * __ingot_quotient(CAST(1 AS DOUBLE), CAST($2 AS DOUBLE))"},
    {"*", "w ihn", "__ingot_numeric_product($1, $2)"},
    {"*", "ih w", "__ingot_numeric_product($1, $2)"},
    {"*", "ihn ihn", ""},
    {"*", "r r", "__ingot_float_product($1, $2)"},
    {"*", "ihnrf ihnrf", "__ingot_float_product(CAST($1 AS DOUBLE), CAST($2 AS DOUBLE))"},
    {"+", "ihn ihn", ""},
    {"+", "r r", "__ingot_float_sum($1, $2)"},
    {"+", "ihnrf ihnrf", "__ingot_float_sum(CAST($1 AS DOUBLE), CAST($2 AS DOUBLE))"},
    {"-", "ihn ihn", ""},
    {"-", "r r", "__ingot_float_difference($1, $2)"},
    {"-", "ihnrf ihnrf", "__ingot_float_difference(CAST($1 AS DOUBLE), CAST($2 AS DOUBLE))"},
    {"power", "hn ihn", "__ingot_numeric_power($1, $2)"},
    {"power", "i hn", "__ingot_numeric_power($1, $2)"},
    {"power", "* *", "__ingot_float_power($1, $2)"},
    {"exp", "hn", "__ingot_numeric_exp($1)"},
    {"exp", "*", "__ingot_float_exp($1)"},
    {"sqrt", "hn", "__ingot_numeric_sqrt($1)"},
    {"ln", "hn", "__ingot_numeric_ln($1)"},
    {"log", "hn", "__ingot_numeric_log(10, $1)"},
    {"log", "ihn ihn", "__ingot_numeric_log($1, $2)"},
    {"%", "* p", "$1 % $2"},
    {"%", "i i", "__ingot_remainder($1, $2)"},
    {"%", "* ihnrf", "CASE WHEN $2 = 0 AND $1 IS NOT NULL THEN error('division by zero') ELSE $1 % $2 END"},
    {"ceil", "ir", "ceil(CAST($1 AS DOUBLE))"},
    {"ceiling", "ir", "ceiling(CAST($1 AS DOUBLE))"},
    {"floor", "ir", "floor(CAST($1 AS DOUBLE))"},
    {"round", "irf", "__ingot_round_half_even(CAST($1 AS DOUBLE))"},
    {"round", "ih *", "round(CAST($1 AS DECIMAL(38,0)), $2)"},
    {"sign", "irf", "CAST(sign($1) AS DOUBLE)"},
    {"sign", "hn", "CAST(sign($1) AS DECIMAL(1,0))"},
    {"trunc", "ir", "trunc(CAST($1 AS DOUBLE))"},
    {"trunc", "ih *", "trunc(CAST($1 AS DECIMAL(38,0)), $2)"},
    {"to_hex", "m", "lower(to_hex(CAST($1 AS BIGINT) & 4294967295))"},
    {"to_hex", "*", "lower(to_hex($1))"},

    {"sum", "h h", "CAST($1 AS BIGINT)"},
    {"sum", "f n", "CAST($1 AS FLOAT)"},
    {"sum", "* *", "$1"},
    {kIfNarrow, "m", "CAST(NULL AS INTEGER)"},
    {kIfNarrow, "r", "CAST(NULL AS DECIMAL(1,0))"},
    {kIfNarrow, "*", "CAST(NULL AS DOUBLE)"},
    {"avg", "* h *", "__ingot_mean_of_bigints($2, $3)"},
    {"avg", "* n *", "__ingot_numeric_quotient($2, $3)"},
    {"avg", "* * *", "$1"},
    {"stddev", "* hn", "@as numeric($1)"},
    {"stddev", "* *", "$1"},
    {kIfExact, "m", "CAST($1 AS DECIMAL(10,0))"},
    {kIfExact, "ihn", "$1"},
    {kIfExact, "*", "CAST(NULL AS DOUBLE)"},

    // A float becomes a numeric through the digits that it is sure of.
    {kAsNumeric, "r *", "printf('%.6g', $1)"},
    {kAsNumeric, "f *", "printf('%.15g', $1)"},
    {kAsNumeric, "n *", "round($1, $2)"},
    {kAsNumeric, "* *", "$1"},
    {kAsNumeric, "rf", "CAST(@as numeric($1, 18) AS DECIMAL(38,18))"},
    {kAsNumeric, "i", "CAST($1 AS DECIMAL(19,0))"},
    {kAsNumeric, "*", "$1"},

    {"text", "t", "$1"},
    {"text", "f", "__ingot_postgres_text('double', CAST($1 AS VARCHAR), '')"},
    {"text", "r", "__ingot_postgres_text('real', CAST($1 AS VARCHAR), '')"},
    {"text", "n", R"(regexp_replace(CAST($1 AS VARCHAR), '^(-?)\.', '\10.'))"},
    {"text", "b", R"('\x' || lower(hex($1)))"},
    {"text", "v", R"(regexp_replace(replace(CAST($1 AS VARCHAR), 'month', 'mon'), '(-\d+ \w+) (\d)', '\1 +\2', 'g'))"},
    {"text", "a", "@refuse('an array as text', 'use array_to_string or to_json')"},
    {"text", "u", "@refuse('a row as text', 'use concat_ws or to_json')"},
    {"text", "*", "CAST($1 AS VARCHAR)"},
    {kOutput, "o", "left(CAST($1 AS VARCHAR), 1)"},
    {kOutput, "*", "@text($1)"},
    {kOutputs, "a", "list_transform(list_filter($1, lambda item: item IS NOT NULL), lambda item: @output(item))"},
    {kOutputs, "*", "$1"},
    {kForJson, "s", "replace(CAST($1 AS VARCHAR), ' ', 'T')"},
    {kForJson, "z", "replace(replace(CAST($1 AS VARCHAR), ' ', 'T'), '+00', '+00:00')"},
    {kForJson, "bv", "@text($1)"},
    {kForJson, "a", "list_transform($1, lambda item: @for json(item))"},
    {kForJson, "*", "$1"},
    {kCastLike, "* t", "@text($1)"},
    {kCastLike, "t b", "unhex(__ingot_postgres_text('bytea', $1, ''))"},
    {kCastLike, "t d", "__ingot_postgres_text('date', $1, '')"},
    {kCastLike, "t s", "__ingot_postgres_text('timestamp', $1, '')"},
    {kCastLike, "t z", "__ingot_postgres_text('timestamptz', $1, '')"},
    {kCastLike, "t e", "__ingot_postgres_text('time', $1, '')"},
    {kCastLike, "t v", "__ingot_postgres_text('interval', $1, '')"},
    {kCastLike, "* *", "$1"},
    {kLiteralLike, "n r", "CAST($1 AS DOUBLE)"},
    {kLiteralLike, "* *", "$1"},
    {kLiteralLike, "*", "@refuse('text in quotes whose column is not plain to see', 'cast it to its type')"},

    {"||", "a a0", "list_concat($1, $2)"},
    {"||", "0 a", "$2"},
    {"||", "a *", "list_concat($1, [$2])"},
    {"||", "* a", "list_concat([$1], $2)"},
    {"||", "b b0", "$1 || $2"},
    {"||", "* *", "@text($1) || @text($2)"},
    {kFlatArray, "g", "@refuse('an array of several dimensions', 'use to_json, or a list as in [[1], [2]]')"},
    {kFlatArray, "*", "$1"},
    {kSubscript, "a ih", "list_extract($1, greatest($2, 0))"},
    {kSubscript, "* *", "($1)[$2]"},
    {kSliceBound, "ih a", "CASE WHEN $1 < 0 THEN 0 ELSE $1 END"},
    {kSliceBound, "* *", "$1"},
    {"array_length", "a *", "CASE WHEN $2 = 1 AND len($1) > 0 THEN CAST(len($1) AS INTEGER) END"},
    {"@>", "a a", "list_has_all($1, $2) AND (list_aggregate($2, 'count') = len($2) OR $1 IS NULL)"},
    {"<@", "a a", "list_has_all($2, $1) AND (list_aggregate($1, 'count') = len($1) OR $2 IS NULL)"},
    {kArrow, "* j *", "coalesce($1, CASE WHEN json_type(json_extract($2, $3)) = 'NULL' THEN CAST('null' AS JSON) END)"},
    {kArrow, "* * *", "$1"},
    {kKeyed, "* j t",
     "CASE WHEN left($3, 2) IN ('$.', '$[') THEN error('a key that begins with $. or $[ is not supported in "
     "PostgreSQL''s dialect; write an arrow for each step, or end the statement with AS IN INGOT for a path') "
     "ELSE $1 END"},
    {kKeyed, "* * *", "$1"},
    {"generate_series", "m m", "CAST(generate_series($1, $2) AS INTEGER[])"},
    {"generate_series", "m m m", "CAST(generate_series($1, $2, $3) AS INTEGER[])"},
    {"cardinality", "a", "CAST(len($1) AS INTEGER)"},
    {"string_to_array", "* *",
     "CASE WHEN $1 = '' THEN [] WHEN $2 = '' THEN [$1] ELSE string_split($1, coalesce($2, '')) END"},

    {"~~", "* k", "$1 LIKE $2"},
    {"~~", "* *", R"($1 LIKE $2 ESCAPE '\')"},
    {"~~*", "* k", "$1 ILIKE $2"},
    {"~~*", "* *", R"($1 ILIKE $2 ESCAPE '\')"},
    {"!~~", "* k", "$1 NOT LIKE $2"},
    {"!~~", "* *", R"($1 NOT LIKE $2 ESCAPE '\')"},
    {"!~~*", "* k", "$1 NOT ILIKE $2"},
    {"!~~*", "* *", R"($1 NOT ILIKE $2 ESCAPE '\')"},
    {"~", "t x", "contains($1, $2)"},
    {"~", "* *", "regexp_matches($1, __ingot_postgres_text('regex', $2, ''), 's')"},
    {"~*", "* *", "regexp_matches($1, __ingot_postgres_text('regex', $2, ''), 'si')"},
    {"!~*", "* *", "NOT regexp_matches($1, __ingot_postgres_text('regex', $2, ''), 'si')"},
    {"similar to", "* *", "regexp_full_match($1, __ingot_postgres_text('similar', $2, ''), 's')"},
    {"regexp_replace", "* * *", "@regexp_replace($1, $2, $3, '')"},
    {"regexp_replace", "* * * t", "__ingot_regex_replace($1, $2, $4, $3)"},
    {"regexp_split_to_array", "* *", "__ingot_regex_split($1, $2, '')"},
    {"regexp_split_to_array", "* * *", "__ingot_regex_split($1, $2, $3)"},
    {"substring", "* t", "__ingot_regex_take($1, $2, '')"},
    {"substring", "* t t", "@refuse('substring with SIMILAR', 'use substring(text FROM regular_expression)')"},
    {"substring", "* p", "substring($1, $2)"},
    {"substring", "* p p", "substring($1, $2, $3)"},
    {"substring", "* *", "substring($1, CASE WHEN $2 < 1 THEN 1 ELSE $2 END)"},
    {"substring", "* * *",
     "substring($1, CASE WHEN $2 < 1 THEN 1 ELSE $2 END, CASE WHEN $3 < 0 THEN error('a length cannot be negative') "
     "WHEN $2 < 1 AND $3 >= 0 THEN greatest($2 + $3 - 1, 0) ELSE $3 END)"},
    {"octet_length", "t", "strlen($1)"},
    {"sha256", "b", "unhex(sha256($1))"},

    // DuckDB keeps a product within 18 digits if its factors are, and makes 18 from a DOUBLE far faster than more.
    {"extract", "'epoch' *", "CAST(CAST(epoch($2) AS DECIMAL(18,6)) AS DECIMAL(20,6))"},
    {"extract", "'second' *", "CAST(microsecond($2) AS DECIMAL(8,0)) * 0.000001"},
    {"extract", "'milliseconds' *", "CAST(microsecond($2) AS DECIMAL(8,0)) * 0.001"},
    {"extract", "'julian' *", "CAST(julian($2) AS DECIMAL(38,9))"},
    {"extract", "* *", "CAST(date_part($1, $2) AS DECIMAL(18,0))"},
    {"date_part", "'second' *", "microsecond($2) / 1e6"},
    {"date_part", "'milliseconds' *", "microsecond($2) / 1e3"},
    {"date_part", "k *", "CAST(date_part($1, $2) AS DOUBLE)"},
    {"date_part", "t *", "@refuse('a unit that is not a constant', 'use CASE')"},
    {"date_trunc", "* d", "@date_trunc($1, CAST($2 AS TIMESTAMPTZ))"},
    {"date_trunc", "'century' sz", "date_trunc($1, $2 - INTERVAL 1 YEAR) + INTERVAL 1 YEAR"},
    {"date_trunc", "'millennium' sz", "date_trunc($1, $2 - INTERVAL 1 YEAR) + INTERVAL 1 YEAR"},
    {"timezone", "t *", "timezone(__ingot_postgres_text('zone', $1, ''), $2)"},
    {"to_char", "* ''", "CAST(NULL AS VARCHAR)"},
    {"to_char", "s *", "__ingot_postgres_text('timestamp to_char', CAST(epoch_us($1) AS VARCHAR), $2)"},
    {"to_char", "dz *",
     "__ingot_postgres_text('timestamptz to_char', CAST(epoch_us(CAST($1 AS TIMESTAMPTZ)) AS VARCHAR), $2)"},
    {"to_char", "rf *", "__ingot_postgres_text('float to_char', CAST(CAST($1 AS DOUBLE) AS VARCHAR), $2)"},
    {"to_char", "ihn *", "__ingot_postgres_text('number to_char', CAST(__ingot_decimal($1, false) AS VARCHAR), $2)"},
    {"to_char", "* *", "@refuse('to_char of this type', 'it takes a timestamp, a date or a number')"},
});

// PostgreSQL's other names for the units that rules name.
constexpr auto kUnitSynonyms = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"second", " s sec secs seconds "},
    {"milliseconds", " ms msec msecs msecond mseconds millisecond "},
    {"century", " c cent centuries "},
    {"millennium", " mil mils millennia millenniums "},
});

using TextFunction = std::string (*)(std::string_view text, std::string_view format);

template <std::string (*Convert)(std::string_view)>
std::string WithoutFormat(std::string_view text, std::string_view /*format*/) {
  return Convert(text);
}

template <bool HasZone>
std::string MicrosToChar(std::string_view micros, std::string_view format) {
  return TimeToChar(std::stoll(std::string(micros)), HasZone, format);
}

// Of __ingot_postgres_text(name, text, format).
constexpr auto kTextFunctions = std::to_array<std::pair<std::string_view, TextFunction>>({
    {"bytea", [](std::string_view text, std::string_view) { return Hex(BytesIn(text)); }},
    {"date", WithoutFormat<DateIn>},
    {"double", [](std::string_view text, std::string_view) { return FloatText(text, /*is_single=*/false); }},
    {"float to_char",
     [](std::string_view text, std::string_view format) {
       return FloatToChar(std::strtod(std::string(text).c_str(), nullptr), format);
     }},
    {"interval", WithoutFormat<IntervalIn>},
    {"number to_char", NumberToChar},
    {"real", [](std::string_view text, std::string_view) { return FloatText(text, /*is_single=*/true); }},
    {"regex", WithoutFormat<RegexIn>},
    {"similar", WithoutFormat<SimilarPatternIn>},
    {"time", WithoutFormat<TimeIn>},
    {"timestamp", WithoutFormat<TimestampIn>},
    {"timestamp to_char", MicrosToChar<false>},
    {"timestamptz", WithoutFormat<ZonedTimestampIn>},
    {"timestamptz to_char", MicrosToChar<true>},
    {"zone", WithoutFormat<ZoneIn>},
});

void ConvertText(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  using duckdb::string_t;
  const std::string name = arguments.GetValue(0, 0).ToString();
  const auto* function = std::ranges::find(kTextFunctions, name, [](const auto& pair) { return pair.first; });
  Check(function != kTextFunctions.end());
  InsideDuckDb([&] {
    duckdb::BinaryExecutor::Execute<string_t, string_t, string_t>(
        arguments.data[1], arguments.data[2], result, arguments.size(),
        [&](const string_t& text, const string_t& format) {
          return duckdb::StringVector::AddString(
              result, function->second({text.GetData(), text.GetSize()}, {format.GetData(), format.GetSize()}));
        });
  });
}

// Of a column that is declared as varchar(n).
void FitsVarchar(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  duckdb::BinaryExecutor::Execute<duckdb::string_t, int64_t, bool>(
      arguments.data[0], arguments.data[1], result, arguments.size(), [](const duckdb::string_t& text, int64_t length) {
        const std::string_view bytes(text.GetData(), text.GetSize());
        return std::ssize(bytes) - std::ranges::count_if(bytes, IsUtf8Continuation) <= length;
      });
}

int PlacesOfType(const LogicalType& type) {
  return type.id() == LogicalTypeId::DECIMAL ? duckdb::DecimalType::GetScale(type) : 0;
}

// The letters of Rule that a type has.
std::string_view LettersOf(const LogicalType& type) {
  using enum LogicalTypeId;
  switch (type.id()) {
    case TINYINT:
    case UTINYINT:
    case SMALLINT:
    case USMALLINT:
    case INTEGER:
      return "im";
    case UINTEGER:
    case BIGINT:
      return "i";
    case UBIGINT:
    case HUGEINT:
    case UHUGEINT:
      return "h";
    case DECIMAL:
      return "n";
    case FLOAT:
      return "r";
    case DOUBLE:
      return "f";
    case VARCHAR:
      return type.IsJSONType() ? "tj" : "t";
    case BLOB:
      return "b";
    case BOOLEAN:
      return "o";
    case DATE:
      return "d";
    case TIMESTAMP:
    case TIMESTAMP_SEC:
    case TIMESTAMP_MS:
      return "s";
    case TIMESTAMP_TZ:
      return "z";
    case INTERVAL:
      return "v";
    case TIME:
    case TIME_TZ:
      return "e";
    case LIST:
      return duckdb::ListType::GetChildType(type).id() == LIST ? "ag" : "a";
    case ARRAY:
      return "a";
    case STRUCT:
      return duckdb::StructType::IsUnnamed(type) ? "u" : "";
    default:
      return type.id() == SQLNULL ? "0" : "";
  }
}

// A value that Ingot's own cast turns into what PostgreSQL reads `text` as.
Value LiteralAs(duckdb::ClientContext& context, const std::string& text, const LogicalType& type) {
  const std::string_view kind = LettersOf(type);
  if (kind == "b") return Value::BLOB_RAW(BytesIn(text));
  if (kind == "d") return {DateIn(text)};
  if (kind == "s") return {TimestampIn(text)};
  if (kind == "z") return {ZonedTimestampIn(text)};
  if (kind == "e") return {TimeIn(text)};
  if (kind == "v") return {IntervalIn(text)};
  if (const auto number = kind == "n" ? WrittenNumber::Parse(text) : std::nullopt)
    return DecimalOf(*number).value_or(Value(text));
  if (type.id() != LogicalTypeId::LIST || !StripBlanks(text).starts_with('{')) return {text};
  const LogicalType& item_type = duckdb::ListType::GetChildType(type);
  duckdb::vector<Value> items;
  for (const std::optional<std::string>& item : ArrayItemsIn(text))
    items.push_back(item ? LiteralAs(context, *item, item_type).CastAs(context, item_type) : Value(item_type));
  return Value::LIST(item_type, std::move(items));
}

// Whether JSON has other text for a part of it in PostgreSQL.
bool DiffersInJson(const LogicalType& type) {
  return duckdb::TypeVisitor::Contains(
      type, [](const LogicalType& part) { return LettersOf(part).find_first_of("szbvu") != std::string_view::npos; });
}

std::string StructForJson(const LogicalType& type) {
  std::vector<std::string> fields;
  for (const auto& field : duckdb::StructType::GetChildTypes(type)) {
    const size_t place = fields.size() + 1;
    fields.push_back(std::format("{} := {}('{}', struct_extract_at($1, {}))",
                                 QuoteName(field.first.empty() ? std::format("f{}", place) : field.first),
                                 kCallFunction, kForJson, place));
  }
  return std::format("CASE WHEN $1 IS NOT NULL THEN struct_pack({}) END", Join(fields, ", "));
}

std::string WithCallsSpelledOut(std::string body) {
  for (size_t at = 0; (at = body.find('@')) != std::string::npos;) {
    const size_t bracket = body.find('(', at);
    body.replace(at, bracket + 1 - at, std::format("{}('{}', ", kCallFunction, body.substr(at + 1, bracket - at - 1)));
  }
  return body;
}

class CallBinder {
 public:
  explicit CallBinder(duckdb::FunctionBindExpressionInput& input)
      : context_(input.context), arguments_(std::span(input.children).subspan(1)) {
    name_ = ConstantOf(*input.children.front()).ToString();
  }

  BoundPtr Bind() {
    if (name_ == "refuse" && arguments_.size() == 2)
      RefuseFeature(ConstantOf(*arguments_[0]).ToString(), ConstantOf(*arguments_[1]).ToString());
    if (arguments_.size() == 2) TypeLiterals();
    if (name_ == kForJson && arguments_.size() == 1) {
      const LogicalType type = arguments_[0]->return_type;
      if (!DiffersInJson(type)) return std::move(arguments_[0]);
      if (type.id() == LogicalTypeId::STRUCT) return BindParsed(BodyOf(StructForJson(type)));
    }
    const auto* rule = std::ranges::find_if(kRules, [&](const Rule& one) { return one.name == name_ && Fits(one); });
    const bool is_plain = rule == kRules.end() || rule->body.empty();
    return BindParsed(is_plain ? PlainCall() : BodyOf(WithCallsSpelledOut(std::string(rule->body))));
  }

 private:
  BoundPtr BindParsed(ExpressionPtr expression) const {
    const auto binder = duckdb::Binder::CreateBinder(context_);
    duckdb::ExpressionBinder expressions(*binder, context_);
    return expressions.Bind(expression, /*result_type=*/nullptr, /*root_expression=*/false);
  }

  BoundPtr Converted(BoundPtr value, const LogicalType& type) const {
    return duckdb::BoundCastExpression::AddCastToType(context_, std::move(value), type);
  }

  // NULL if it is not a constant.
  Value ConstantOf(const duckdb::Expression& argument) const {
    Value value;
    return argument.IsFoldable() && duckdb::ExpressionExecutor::TryEvaluateScalar(context_, argument, value) ? value
                                                                                                             : Value();
  }

  static bool IsLiteral(const duckdb::Expression& argument) {
    return argument.GetExpressionClass() == duckdb::ExpressionClass::BOUND_CONSTANT &&
           argument.return_type == LogicalType::VARCHAR &&
           !argument.Cast<duckdb::BoundConstantExpression>().value.IsNull();
  }

  // Text in quotes has the type of the other operand.
  void TypeLiterals() {
    const bool divides = name_ == "/" || name_ == "%";
    for (size_t place = 0; place < 2; ++place) {
      BoundPtr& literal = arguments_[place];
      const LogicalType other = arguments_[1 - place]->return_type;
      if (!IsLiteral(*literal)) continue;
      if (divides && other.IsNumeric()) {
        const LogicalType type = other.id() == LogicalTypeId::DECIMAL ? LogicalType::DECIMAL(38, 9) : other;
        literal = Converted(std::move(literal), type);
      } else if (name_ == "||" ? LettersOf(other) == "a" || LettersOf(other) == "b"
                               : place == 0 && (name_ == kLiteralLike || name_ == kCastLike)) {
        literal = duckdb::make_uniq<duckdb::BoundConstantExpression>(
            LiteralAs(context_, ConstantOf(*literal).ToString(), other));
        if (name_ == "||") literal = Converted(std::move(literal), other);
      }
    }
  }

  bool Fits(const duckdb::Expression& argument, std::string_view word) const {
    if (word == "*") return true;
    if (word == "w") {
      int places = 0;
      for (const BoundPtr& one : arguments_) places += PlacesOfType(one->return_type);
      return argument.return_type.id() == LogicalTypeId::DECIMAL && places > kNumericPlaces;
    }
    if (!word.starts_with('\'') && word.find_first_of(LettersOf(argument.return_type)) != std::string_view::npos)
      return true;
    if (!word.starts_with('\'') && word != "p" && word != "k" && word != "x") return false;
    const Value value = ConstantOf(argument);
    if (value.IsNull()) return false;
    if (word == "p") return value.type().IsNumeric() && value.GetValue<double>() > 0;
    if (value.type().id() != LogicalTypeId::VARCHAR) return false;
    const std::string text = Lower(value.ToString());
    if (word == "k") return !text.contains('\\');
    if (word == "x") return text.find_first_of(R"(\.[]{}()*+?^$|)") == std::string::npos;
    const std::string_view unit = word.substr(1, word.size() - 2);
    return text == unit || std::ranges::any_of(kUnitSynonyms, [&](const auto& synonyms) {
             return synonyms.first == unit && synonyms.second.contains(" " + text + " ");
           });
  }

  bool Fits(const Rule& rule) const {
    return std::ranges::equal(arguments_, Split(rule.types, ' '),
                              [&](const BoundPtr& argument, const std::string& word) { return Fits(*argument, word); });
  }

  static ExpressionPtr Bound(BoundPtr argument) {
    return duckdb::make_uniq<duckdb::BoundExpression>(std::move(argument));
  }

  ExpressionPtr PlainCall() {
    // The name is the caller's to choose, so it must be no way to a function that the planner refuses.
    const bool is_known = std::ranges::contains(kRules, name_, &Rule::name);
    if (!is_known) Fail(ErrorKind::kInvalid, "{} has no operation named {}", kCallFunction, Abbreviate(name_, 40));
    Expressions arguments;
    for (BoundPtr& argument : arguments_) arguments.push_back(Bound(std::move(argument)));
    return Call(name_, std::move(arguments));
  }

  ExpressionPtr BodyOf(const std::string& sql) {
    ExpressionPtr body = std::move(ParseInternalQuery("SELECT " + sql)->Cast<duckdb::SelectNode>().select_list.front());
    std::map<size_t, std::vector<ExpressionPtr*>> uses;
    DeepWalk{.on_expression = [&](ExpressionPtr& part) {
      if (const auto* parameter = As<duckdb::ParameterExpression>(*part))
        uses[std::stoul(parameter->identifier) - 1].push_back(&part);
    }}(body);
    // A subquery or a random value cannot be copied. It is evaluated once, and the body is a lambda of it.
    constexpr auto kHeld = "__ingot_held";
    const bool holds_arguments = std::ranges::any_of(uses, [&](const auto& use) {
      return use.second.size() > 1 && (arguments_[use.first]->HasSubquery() || arguments_[use.first]->IsVolatile());
    });
    Expressions held;
    for (const auto& [place, parts] : uses) {
      BoundPtr& argument = arguments_[place];
      const std::string field = std::format("argument{}", place);
      if (!holds_arguments || argument->IsFoldable()) {
        for (ExpressionPtr* part : parts | std::views::drop(1)) *part = Bound(argument->Copy());
        *parts.front() = Bound(std::move(argument));
        continue;
      }
      for (ExpressionPtr* part : parts) *part = Call("struct_extract", ListOf(ColumnRef(kHeld), Constant(field)));
      argument->SetAlias(field);
      held.push_back(Named(field, Bound(std::move(argument))));
    }
    if (held.empty()) return body;
    ExpressionPtr lambda =
        duckdb::make_uniq<duckdb::LambdaExpression>(duckdb::vector<std::string>{kHeld}, std::move(body));
    ExpressionPtr once = Call("list_value", ListOf(Call("struct_pack", std::move(held))));
    return Call("list_extract",
                ListOf(Call("list_transform", ListOf(std::move(once), std::move(lambda))), Constant(1)));
  }

  duckdb::ClientContext& context_;
  std::span<BoundPtr> arguments_;
  std::string name_;
};

BoundPtr BindCall(duckdb::FunctionBindExpressionInput& input) {
  return InsideDuckDb([&] { return CallBinder(input).Bind(); });
}

void NeverRuns(duckdb::DataChunk& /*arguments*/, duckdb::ExpressionState& /*state*/, duckdb::Vector& /*result*/) {
  Check(false);
}

}  // namespace

void RegisterCalls(duckdb::ExtensionLoader& loader) {
  duckdb::ScalarFunction call(kCallFunction, {LogicalType::VARCHAR}, LogicalType::VARCHAR, NeverRuns);
  call.varargs = LogicalType::ANY;
  call.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  call.SetBindExpressionCallback(BindCall);
  loader.RegisterFunction(std::move(call));

  duckdb::ScalarFunction text("__ingot_postgres_text",
                              {LogicalType::VARCHAR, LogicalType::VARCHAR, LogicalType::VARCHAR}, LogicalType::VARCHAR,
                              ConvertText);
  text.SetFallible();
  loader.RegisterFunction(std::move(text));
  loader.RegisterFunction(duckdb::ScalarFunction(kFitsVarchar, {LogicalType::VARCHAR, LogicalType::BIGINT},
                                                 LogicalType::BOOLEAN, FitsVarchar));
  RegisterArithmetic(loader);
  RegisterRegexFunctions(loader);
}

}  // namespace ingot::postgres
