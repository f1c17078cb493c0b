#pragma once

#include <optional>

#include "engine/scan/scans.h"
#include "storage/shredded/outline.h"

namespace ingot {

// The column of a shredded group whose stored numbers are what casting the path to `type` gives.
std::optional<size_t> ColumnOfNumbers(const Outline& outline, const JsonPath& path, const duckdb::LogicalType& type);

// What is known of a path's column in a shredded group of a segment.
std::optional<ColumnBounds> BoundsOfPath(const PathColumn& column, const Outline& outline, const Segment& segment);

// What the catalog knows of it, which is nothing unless the path is the table's time.
std::optional<ColumnBounds> BoundsOfPath(const PathColumn& column, const TableScan& scan, const Segment& segment);

}  // namespace ingot
