#include "engine/scan/path_column.h"

#include "base/json/strings.h"

namespace ingot {

duckdb::LogicalType PathColumn::Type() const {
  if (form == Form::kText || form == Form::kUncast) return duckdb::LogicalType::VARCHAR;
  if (form == Form::kJson) return duckdb::LogicalType::JSON();
  if (form == Form::kIsJson) return duckdb::LogicalType::BOOLEAN;
  return form == Form::kLineTime ? duckdb::LogicalType::TIMESTAMP : cast_type;
}

std::string PathColumn::Name(const std::string& of_document) const {
  if (form == Form::kIsJson) {
    constexpr std::array kKinds = {"", " OBJECT", " ARRAY", " SCALAR"};
    return std::format("{} IS JSON{}", of_document, kKinds.at(std::to_underlying(kind.value_or(JsonKind::kInvalid))));
  }
  std::string name = of_document + (form == Form::kJson ? "->$" : "->>$");
  for (const JsonStep& step : path) {
    const auto* key = std::get_if<std::string>(&step);
    key != nullptr ? AppendJsonString(*key, name += '.') : void(name += std::format("[{}]", std::get<int64_t>(step)));
  }
  if (form == Form::kLineTime) return std::format("line_time({})", name);
  if (!IsCast()) return name;
  return std::format("{} {} {}", name, form == Form::kUncast ? "unless" : "as", cast_type.ToString());
}

bool IsBoundedInScan(const duckdb::LogicalType& type) {
  using enum duckdb::LogicalTypeId;
  return std::ranges::contains(std::array{INTEGER, BIGINT, TIMESTAMP, TIMESTAMP_TZ}, type.id());
}

bool IsCastInScan(const duckdb::LogicalType& type) {
  using enum duckdb::LogicalTypeId;
  return IsBoundedInScan(type) || type.IsNumeric() || type.id() == BOOLEAN || type.id() == DATE;
}

duckdb::Value ExtremeOf(const duckdb::LogicalType& bounded_type, bool is_greatest) {
  using duckdb::Value;
  if (bounded_type.IsIntegral())
    return is_greatest ? Value::MaximumValue(bounded_type) : Value::MinimumValue(bounded_type);
  return is_greatest ? Value::Infinity(bounded_type) : Value::NegativeInfinity(bounded_type);
}

}  // namespace ingot
