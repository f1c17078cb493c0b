#include "front/pgwire/types.h"

#include <algorithm>
#include <array>

#include "base/core/text.h"

namespace ingot::pgwire {
namespace {

// Of those that become the same type of Ingot's, the first is the one that it is sent as.
constexpr auto kScalarTypes = std::to_array<ScalarType>({
    {Kind::kBoolean, 16, 1000, 1, "bool", "boolean", "BOOLEAN"},
    {Kind::kBytes, 17, 1001, -1, "bytea", "bytea", "BLOB"},
    {Kind::kInteger, 20, 1016, 8, "int8", "bigint", "BIGINT"},
    {Kind::kInteger, 21, 1005, 2, "int2", "smallint", "SMALLINT"},
    {Kind::kInteger, 23, 1007, 4, "int4", "integer", "INTEGER"},
    {Kind::kText, 25, 1009, -1, "text", "text", "VARCHAR"},
    {Kind::kText, 1043, 1015, -1, "varchar", "character varying", "VARCHAR"},
    {Kind::kText, 1042, 1014, -1, "bpchar", "character", "VARCHAR"},
    {Kind::kText, 19, 1003, 64, "name", "name", "VARCHAR"},
    {Kind::kOid, 26, 1028, 4, "oid", "oid", "BIGINT"},
    {Kind::kJson, 114, 199, -1, "json", "json", "JSON"},
    {Kind::kJsonb, 3802, 3807, -1, "jsonb", "jsonb", "JSON"},
    {Kind::kFloat, 700, 1021, 4, "float4", "real", "FLOAT"},
    {Kind::kFloat, 701, 1022, 8, "float8", "double precision", "DOUBLE"},
    {Kind::kDate, 1082, 1182, 4, "date", "date", "DATE"},
    {Kind::kTime, 1083, 1183, 8, "time", "time without time zone", "TIME"},
    {Kind::kZonedTime, 1266, 1270, 12, "timetz", "time with time zone", "TIMETZ"},
    {Kind::kTimestamp, 1114, 1115, 8, "timestamp", "timestamp without time zone", "TIMESTAMP"},
    {Kind::kZonedTimestamp, 1184, 1185, 8, "timestamptz", "timestamp with time zone", "TIMESTAMPTZ"},
    {Kind::kInterval, 1186, 1187, 16, "interval", "interval", "INTERVAL"},
    {Kind::kNumeric, 1700, 1231, -1, "numeric", "numeric", "DECIMAL"},
    {Kind::kUuid, 2950, 2951, 16, "uuid", "uuid", "UUID"},
});

// Ingot's types that PostgreSQL lacks, each with the narrowest that holds it.
constexpr auto kStandIns = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"int", "int4"},
    {"tinyint", "int2"},
    {"utinyint", "int2"},
    {"usmallint", "int4"},
    {"uinteger", "int8"},
    {"ubigint", "numeric"},
    {"hugeint", "numeric"},
    {"uhugeint", "numeric"},
    {"bignum", "numeric"},
    {"regclass", "text"},
    {"regtype", "text"},
    {"time_ns", "time"},
    {"timestamp_s", "timestamp"},
    {"timestamp_ms", "timestamp"},
    {"timestamp_ns", "timestamp"},
});

const ScalarType* ScalarNamed(std::string_view name) {
  const std::string lower = Lower(name.substr(0, name.find('(')));
  const auto* stand_in = std::ranges::find_if(kStandIns, [&](const auto& pair) { return pair.first == lower; });
  const std::string_view wanted = stand_in != kStandIns.end() ? stand_in->second : lower;
  const auto* found = std::ranges::find_if(kScalarTypes, [&](const ScalarType& type) {
    return type.name == wanted || type.sql_name == wanted || EqualsIgnoringCase(type.in_ingot, wanted);
  });
  return found != kScalarTypes.end() ? found : nullptr;
}

// A list reaches us as JSON, from which the other kinds' items cannot be read back exactly.
bool FitsInArray(Kind kind) { return kind != Kind::kJson && kind != Kind::kBytes; }

}  // namespace

std::span<const ScalarType> ScalarTypes() { return kScalarTypes; }

bool Type::IsNumber() const {
  return !is_array &&
         (scalar->kind == Kind::kInteger || scalar->kind == Kind::kFloat || scalar->kind == Kind::kNumeric);
}

std::optional<Type> Type::WithOid(uint32_t oid) {
  for (const ScalarType& scalar : kScalarTypes) {
    if (scalar.oid == oid || scalar.array_oid == oid) return Type{&scalar, scalar.array_oid == oid};
  }
  return std::nullopt;
}

std::optional<Type> Type::Named(std::string_view name) {
  const bool is_array = name.ends_with(']');
  if (is_array) name = name.substr(0, name.rfind('['));
  const ScalarType* scalar = name.ends_with(']') ? nullptr : ScalarNamed(name);
  return scalar != nullptr ? std::optional(Type{scalar, is_array}) : std::nullopt;
}

Type Type::For(std::string_view ingot_type) {
  const std::optional<Type> type = Named(ingot_type);
  if (type && (!type->is_array || FitsInArray(type->scalar->kind))) return *type;
  const bool is_nested = ingot_type.ends_with(']') || ingot_type.starts_with("STRUCT") ||
                         ingot_type.starts_with("MAP") || ingot_type.starts_with("UNION");
  return {ScalarNamed(is_nested ? "json" : "text")};
}

}  // namespace ingot::pgwire
