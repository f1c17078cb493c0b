#include "engine/scan/path_bounds.h"

#include "base/core/time.h"
#include "storage/shredded/path_reader.h"

namespace ingot {
namespace {

bool IsOfTimes(const duckdb::LogicalType& type) {
  return type.id() == duckdb::LogicalTypeId::TIMESTAMP || type.id() == duckdb::LogicalTypeId::TIMESTAMP_TZ;
}

// Lines without a time go by their arrival.
ColumnBounds WithArrivals(ColumnBounds times, const Segment& segment) {
  if (std::exchange(times.nulls, 0) == 0) return times;
  const Bound first = segment.first_version * 1000;
  const Bound last = segment.version * 1000;
  return {std::min(first, times.min.value_or(first)), std::max(last, times.max.value_or(last))};
}

std::optional<ColumnBounds> TimesOf(const Meanings& meanings, int64_t nulls) {
  if (meanings.kind == Meaning::kMicros) return ColumnBounds{meanings.min, meanings.max, nulls};
  const std::string min = std::to_string(meanings.min);
  const std::string max = std::to_string(meanings.max);
  // Numbers of one length have one unit.
  if (meanings.kind != Meaning::kInteger || min.size() != max.size() || !ParseEpochTime(min)) return std::nullopt;
  return ColumnBounds{ParseEpochTime(min), ParseEpochTime(max), nulls};
}

}  // namespace

std::optional<size_t> ColumnOfNumbers(const Outline& outline, const JsonPath& path, const duckdb::LogicalType& type) {
  const std::optional<size_t> only = PathPlaces(outline, path).OnlyColumn();
  if (!only || !IsBoundedInScan(type)) return std::nullopt;
  const Meanings& meanings = outline.columns[*only].meanings;
  const bool fits = type.id() != duckdb::LogicalTypeId::INTEGER ||
                    (std::in_range<int32_t>(meanings.min) && std::in_range<int32_t>(meanings.max));
  return meanings.kind == (IsOfTimes(type) ? Meaning::kMicros : Meaning::kInteger) && fits ? only : std::nullopt;
}

std::optional<ColumnBounds> BoundsOfPath(const PathColumn& column, const Outline& outline, const Segment& segment) {
  using enum PathColumn::Form;
  if (column.form == kIsJson) return std::nullopt;
  const PathPlaces places(outline, column.path);
  if (places.IsNowhere()) {
    const ColumnBounds none = {.nulls = static_cast<int64_t>(outline.rows)};
    return column.form == kLineTime ? WithArrivals(none, segment) : none;
  }
  const std::optional<size_t> only = places.OnlyColumn();
  if (!only || column.form == kJson || column.form == kUncast) return std::nullopt;
  const Outline::Column& stored = outline.columns[*only];
  const auto nulls = static_cast<int64_t>(outline.rows - stored.values);
  if (column.form == kLineTime)
    return TimesOf(stored.meanings, nulls).transform([&](const auto& times) { return WithArrivals(times, segment); });
  if (column.form == kText)
    return stored.text_bounds.transform([&](const auto& ends) { return ColumnBounds{ends.first, ends.second, nulls}; });
  if (!ColumnOfNumbers(outline, column.path, column.cast_type)) return std::nullopt;
  return ColumnBounds{stored.meanings.min, stored.meanings.max, nulls};
}

std::optional<ColumnBounds> BoundsOfPath(const PathColumn& column, const TableScan& scan, const Segment& segment) {
  if (!scan.time_path || column.document != scan.lines_column || column.path != scan.time_path->path)
    return std::nullopt;
  const bool is_line_time = column.form == PathColumn::Form::kLineTime;
  if (!is_line_time && !IsOfTimes(column.Type())) return std::nullopt;
  const auto known = segment.bounds.find(is_line_time ? scan.time_path->times_field() : scan.time_path->casts_field());
  if (known == segment.bounds.end()) return std::nullopt;
  return is_line_time ? WithArrivals(known->second, segment) : known->second;
}

}  // namespace ingot
