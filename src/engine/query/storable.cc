#include "engine/query/storable.h"

#include <duckdb/common/type_visitor.hpp>

#include "base/core/error.h"

namespace ingot {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;

bool IsStorable(const LogicalType& type) {
  switch (type.id()) {
    case LogicalTypeId::LIST:
      return IsStorable(duckdb::ListType::GetChildType(type));
    case LogicalTypeId::MAP:
      return IsStorable(duckdb::MapType::KeyType(type)) && IsStorable(duckdb::MapType::ValueType(type));
    case LogicalTypeId::STRUCT:
      return !duckdb::StructType::IsUnnamed(type) &&
             std::ranges::all_of(duckdb::StructType::GetChildTypes(type) | std::views::values, IsStorable);
    case LogicalTypeId::VARCHAR:
      return duckdb::StringType::GetCollation(type).empty();
    case LogicalTypeId::HUGEINT:
    case LogicalTypeId::UHUGEINT:
      return false;
    case LogicalTypeId::BOOLEAN:
    case LogicalTypeId::BLOB:
    case LogicalTypeId::UUID:
    case LogicalTypeId::DATE:
    case LogicalTypeId::TIME:
    case LogicalTypeId::TIMESTAMP:
    case LogicalTypeId::TIMESTAMP_TZ:
      return true;
    default:
      return type.IsNumeric();
  }
}

std::string TypeToHold(const std::string& column, const LogicalType& type) {
  const LogicalType held = duckdb::TypeVisitor::VisitReplace(type, [](const LogicalType& part) -> LogicalType {
    switch (part.id()) {
      case LogicalTypeId::HUGEINT:
        return LogicalType::BIGINT;
      case LogicalTypeId::UHUGEINT:
        return LogicalType::UBIGINT;
      case LogicalTypeId::SQLNULL:
      case LogicalTypeId::ENUM:
        return LogicalType::VARCHAR;
      case LogicalTypeId::TIMESTAMP_SEC:
      case LogicalTypeId::TIMESTAMP_MS:
        return LogicalType::TIMESTAMP;
      default:
        return part;
    }
  });
  if (IsStorable(held)) return held.ToString();
  Fail(ErrorKind::kInvalid, "a table cannot hold the column {}, which is {}; {}", column, type.ToString(),
       type.id() == LogicalTypeId::INTERVAL ? "epoch(…) gives its seconds" : "cast it to another type");
}

}  // namespace ingot
