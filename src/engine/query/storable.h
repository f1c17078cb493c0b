#pragma once

#include <string>

#include "engine/sql/duck.h"

namespace ingot {

// Whether a segment can hold its values exactly.
bool IsStorable(const duckdb::LogicalType& type);

// The catalog's spelling of the type that holds a column of a query. A sum of integers becomes a BIGINT. Fails if there
// is none.
std::string TypeToHold(const std::string& column, const duckdb::LogicalType& type);

}  // namespace ingot
