#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/sql/duck.h"

namespace ingot {

// The columns by which a subquery of a write hands on, after its own, where each row came from.
constexpr auto kCarriedTid = "__ingot_tid";
constexpr auto kCarriedOriginRow = "__ingot_origin_row";
// In a guarded or traced plan also: the ids of the input rows that it is made of.
constexpr auto kRowIds = "__ingot_row_ids";

// In a refresh of a materialized view also: the bucket of the derived row that it stems from, if there is one.
constexpr auto kCarriedBucket = "__ingot_carried_bucket";

// What the Planner knows of the columns of one item of FROM, without binding it.
struct Shape {
  std::string alias;
  std::vector<std::string> names;   // Those of its columns that are plain to see.
  bool has_all_names = false;       // There are no others but the system and hidden ones.
  std::vector<std::string> system;  // System columns of a table, or ones that have come through `*` from a table.
  std::vector<std::string> hidden;  // Never part of `*`.

  // The columns that hold a row's origin; empty if its rows have none.
  std::string tid;
  std::string origin_row;

  std::string bucket;  // Likewise.
  bool has_row_ids = false;
  bool is_guardable = false;  // It has kRowIds, and its rows do not come out of an aggregate.
  bool is_windowed = false;   // The query takes only its newer rows, so those are the ones that a retry can bring back.
};

enum class SystemColumns {
  kAll,
  kOfFirstTable,  // Inside a subquery, whose columns need distinct names.
  kNone,
};

// Keeps hidden columns, and system columns as told, out of each `*` of a SELECT over `from`. Returns the `names` and
// `system` of its result.
Shape ConfineStars(duckdb::SelectNode& select, const std::vector<Shape>& from, SystemColumns system_columns);

// Wraps an item of FROM so that it has no hidden columns left, and no system columns either if told so.
void Conceal(TableRefPtr& ref, Shape& shape, SystemColumns system_columns);

// Of the shapes that have `quality`, the first that is windowed, or else the first. Null if none has it.
const Shape* InputAmong(std::span<const Shape> shapes, bool Shape::* quality);

bool IsStar(const duckdb::ParsedExpression& expression);

}  // namespace ingot
