#include "storage/catalog/table.h"

#include <algorithm>
#include <array>
#include <format>

#include "base/core/text.h"

namespace ingot {

bool Column::IsNumber() const {
  return type.ends_with("INT") || type.ends_with("INTEGER") || type == "FLOAT" || type == "DOUBLE" ||
         (type.starts_with("DECIMAL") && type.ends_with(')'));
}

const Column* Table::FindColumn(std::string_view column_name) const {
  const auto found =
      std::ranges::find_if(columns, [&](const Column& column) { return EqualsIgnoringCase(column.name, column_name); });
  return found == columns.end() ? nullptr : &*found;
}

std::vector<std::string> Table::RivalTimeColumns() const {
  std::vector<std::string> names;
  for (const Column& column : columns) {
    if (column.IsTimestamp()) names.push_back(column.name);
  }
  const bool is_guess = !IsLanding() && !is_time_named && names.size() > 1 && names.front() == time_column;
  return is_guess ? names : std::vector<std::string>();
}

std::vector<Column> Table::StoredColumns() const {
  std::vector<Column> stored = columns;
  if (has_key()) stored.push_back({kDeletedField, "deleted", "BOOLEAN", true});
  stored.push_back({kIngestMsField, "ingest_ms", "BIGINT"});
  stored.push_back({kTidField, "tid", "VARCHAR", true});
  stored.push_back({kOriginRowField, "origin_row", "BIGINT", true});
  stored.push_back({kLastTidField, "last_tid", "VARCHAR", true});
  return stored;
}

std::string NameOfState(const std::string& view, int number) { return std::format("{} (state {})", view, number); }

std::string NameOfOwner(const std::string& table) { return table.substr(0, table.find(" (state ")); }

Table BronzeTable(std::string name) {
  return {.name = std::move(name),
          .kind = TableKind::kBronze,
          .columns = {{1, "source", "VARCHAR", true},
                      {2, "line", "BIGINT", true},
                      {kEntryField, "entry", "VARCHAR", true},
                      {4, "raw", "BLOB"},
                      {5, "source_version", "BIGINT", true},
                      {kEolField, "eol", "VARCHAR", true}}};
}

Table TelemetryTable(std::string name) {
  // A column's place is its field id in every segment, so a new one goes last.
  constexpr auto kColumns = std::to_array<std::pair<const char*, const char*>>({
      // What most questions need.
      {"signal", "VARCHAR"},
      {"timestamp", "TIMESTAMP"},
      {"service_name", "VARCHAR"},
      {"trace_id", "VARCHAR"},
      {"span_id", "VARCHAR"},
      {"resource", "JSON"},
      {"attributes", "JSON"},
      {"body", "VARCHAR"},
      {"severity_text", "VARCHAR"},
      {"name", "VARCHAR"},
      {"duration_ns", "BIGINT"},
      {"value", "DOUBLE"},
      // Logs.
      {"body_type", "VARCHAR"},
      {"severity_number", "INTEGER"},
      {"event_name", "VARCHAR"},
      // Spans.
      {"parent_span_id", "VARCHAR"},
      {"kind", "VARCHAR"},
      {"status_code", "VARCHAR"},
      {"status_message", "VARCHAR"},
      {"trace_state", "VARCHAR"},
      {"events", "JSON"},
      {"links", "JSON"},
      // Metric points.
      {"metric_type", "VARCHAR"},
      {"description", "VARCHAR"},
      {"unit", "VARCHAR"},
      {"metadata", "JSON"},
      {"aggregation_temporality", "VARCHAR"},
      {"is_monotonic", "BOOLEAN"},
      {"value_int", "BIGINT"},
      {"count", "BIGINT"},
      {"sum", "DOUBLE"},
      {"min", "DOUBLE"},
      {"max", "DOUBLE"},
      {"bucket_counts", "BIGINT[]"},
      {"explicit_bounds", "DOUBLE[]"},
      {"scale", "INTEGER"},
      {"zero_count", "BIGINT"},
      {"zero_threshold", "DOUBLE"},
      {"positive_offset", "INTEGER"},
      {"positive_bucket_counts", "BIGINT[]"},
      {"negative_offset", "INTEGER"},
      {"negative_bucket_counts", "BIGINT[]"},
      {"quantile_values", "JSON"},
      {"exemplars", "JSON"},
      // Of more than one signal.
      {"time_unix_nano", "BIGINT"},
      {"observed_time_unix_nano", "BIGINT"},
      {"start_time_unix_nano", "BIGINT"},
      {"end_time_unix_nano", "BIGINT"},
      {"flags", "BIGINT"},
      {"dropped_attributes_count", "BIGINT"},
      {"dropped_events_count", "BIGINT"},
      {"dropped_links_count", "BIGINT"},
      // Scope and resource.
      {"scope_name", "VARCHAR"},
      {"scope_version", "VARCHAR"},
      {"scope_attributes", "JSON"},
      {"scope_schema_url", "VARCHAR"},
      {"scope_dropped_attributes_count", "BIGINT"},
      {"resource_schema_url", "VARCHAR"},
      {"resource_dropped_attributes_count", "BIGINT"},
      {"entity_refs", "JSON"},
      // How it arrived.
      {"received", "TIMESTAMP"},
      {"first_of", "VARCHAR"},
      {"raw", "BLOB"},
  });
  Table table = {.name = std::move(name), .kind = TableKind::kTelemetry, .time_column = "timestamp"};
  for (const auto& [column, type] : kColumns) {
    table.columns.push_back({static_cast<int32_t>(table.columns.size() + 1), column, type});
  }
  return table;
}

}  // namespace ingot
