#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "storage/catalog/table.h"
#include "storage/segment/bounds.h"

namespace ingot {

// A table's stored columns as Iceberg describes them, with the field ids that its segments have.
struct IcebergSchema {
  // With `only_current`, it lacks the columns that tell a key's versions apart.
  IcebergSchema(const Table& table, bool only_current);

  // In Iceberg's binary form for single values. Nothing if the column's type has no bounds of this kind.
  std::optional<std::string> EncodeBound(int32_t field_id, const Bound& bound) const;

  int64_t id = 0;  // The number of columns that have been added.
  int32_t last_field_id = 0;
  std::string json;
  std::map<int32_t, std::string> primitive_types;  // Of whole columns, by field id.
};

std::string LittleEndian(int64_t value, size_t bytes = sizeof(int64_t));

}  // namespace ingot
