#pragma once

#include <optional>
#include <string>

#include "base/json/extractor.h"
#include "engine/sql/duck.h"

namespace ingot {

// A column that a scan makes of the JSON in a stored one. None can fail.
struct PathColumn {
  enum class Form {
    kText,    // ->>
    kJson,    // ->
    kIsJson,  // Of the whole document.
    kCast,    // TRY_CAST of the text.
    kUncast,  // The text where that fails, and otherwise NULL.
    // As kCast, with an extreme where it fails. A filter on these keeps every row on which one on the CAST would fail.
    kCastOrLeast,
    kCastOrGreatest,
    kLineTime,  // line_time() of the text and the row's version.
  };

  Form form = Form::kText;
  JsonPath path;
  duckdb::LogicalType cast_type;  // Of the four forms of a cast.
  std::optional<JsonKind> kind;   // That kIsJson asks for, if not any.
  duckdb::column_t document = 0;

  bool operator==(const PathColumn&) const = default;

  bool IsCast() const { return form >= Form::kCast && form <= Form::kCastOrGreatest; }
  duckdb::LogicalType Type() const;

  // As EXPLAIN shows it.
  std::string Name(const std::string& of_document) const;
};

// Whether a scan can cast to it, and whether it may then know bounds.
bool IsCastInScan(const duckdb::LogicalType& type);
bool IsBoundedInScan(const duckdb::LogicalType& type);

duckdb::Value ExtremeOf(const duckdb::LogicalType& bounded_type, bool is_greatest);

}  // namespace ingot
