#pragma once

#include <ranges>

#include "engine/sql/duck.h"
#include "storage/db/database.h"

namespace ingot {

// A cell of a SystemTable as a value of its column's type.
inline duckdb::Value ValueOfCell(const Cell& cell, const duckdb::LogicalType& type) {
  using duckdb::LogicalType;
  using duckdb::Value;
  if (const auto* integer = std::get_if<int64_t>(&cell)) {
    return type == LogicalType::TIMESTAMP ? Value::TIMESTAMP(duckdb::Timestamp::FromEpochMs(*integer))
                                          : Value::BIGINT(*integer);
  }
  if (const auto* real = std::get_if<double>(&cell)) return Value::DOUBLE(*real);
  const auto* text = std::get_if<std::string>(&cell);
  if (text == nullptr) return Value(type);
  if (type.id() != duckdb::LogicalTypeId::LIST) return {*text};
  duckdb::vector<Value> items;
  for (const auto item : std::views::split(*text, '\n')) items.emplace_back(std::string(item.begin(), item.end()));
  return Value::LIST(LogicalType::VARCHAR, std::move(items));
}

}  // namespace ingot
