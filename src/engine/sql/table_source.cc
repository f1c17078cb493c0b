#include "engine/sql/table_source.h"

#include "base/core/text.h"
#include "engine/sql/plan_host.h"
#include "engine/sql/shape.h"
#include "engine/sql/tokenizer.h"
#include "storage/catalog/links.h"

namespace ingot {
namespace {

std::string Where(const std::vector<std::string>& conditions) {
  return conditions.empty() ? "" : " WHERE " + Join(conditions, " AND ");
}

std::string VersionList(const std::vector<int64_t>& versions) {
  return Join(versions | std::views::transform([](int64_t version) { return std::to_string(version); }), ", ");
}

// For the rows of a bronze or telemetry table that count.
std::vector<std::string> NotTakenBack(const Visibility& visibility) {
  std::vector<std::string> conditions;
  if (!visibility.retracted.empty())
    conditions.push_back(std::format("ingest_ms NOT IN ({})", VersionList(visibility.retracted)));
  if (!visibility.superseded_fragments.empty())
    conditions.push_back(std::format("(ends_with(eol, chr(10)) OR ingest_ms NOT IN ({}))",
                                     VersionList(visibility.superseded_fragments)));
  const std::vector<RetractedRow>& rows = visibility.retracted_rows;
  if (rows.empty()) return conditions;
  const auto origin_of = [](const RetractedRow& row) { return std::format("{}:{}", row.tid, row.origin_row); };
  conditions.push_back(std::format(
      "CASE WHEN ingest_ms BETWEEN {} AND {} THEN concat(tid, ':', origin_row) ELSE '' END NOT IN (SELECT "
      "unnest(string_split({}, ',')))",
      rows.front().version, rows.back().version, QuoteString(Join(rows | std::views::transform(origin_of), ","))));
  return conditions;
}

std::string StoredRowsSql(const TableRead& read) {
  std::string added = read.has_row_ids ? std::format(", {} AS {}", RowIdSql(), kRowId) : "";
  if (read.has_serials) added += std::format(", {}", kSerialColumn);
  const std::vector<std::string> not_taken_back = NotTakenBack(read.visibility);
  std::vector<std::string> stored = not_taken_back;
  if (read.visibility.up_to_version) stored.push_back(std::format("ingest_ms <= {}", *read.visibility.up_to_version));
  if (!read.moved_versions.empty())
    stored.push_back(std::format("ingest_ms NOT IN ({})", VersionList(read.moved_versions)));
  if (added.empty() && stored.empty() && read.moved_rows.empty()) return read.scan;
  std::string sql = std::format("SELECT *{} FROM {}{}", added, read.scan, Where(stored));
  for (const auto& [scan, version, place] : read.moved_rows) {
    std::vector<std::string> moved = not_taken_back;
    moved.push_back(std::format("ingest_ms = {}", version));
    sql += std::format(" UNION ALL SELECT * REPLACE (CAST({} AS BIGINT) AS ingest_ms){} FROM {}{}", place, added, scan,
                       Where(moved));
  }
  return std::format("({})", sql);
}

std::string Pairwise(const std::vector<std::string>& columns, std::string_view comparison) {
  const auto pair = [&](const std::string& column) {
    return std::format("stored.{0} {1} replayed.{0}", QuoteName(column), comparison);
  };
  return Join(columns | std::views::transform(pair), " AND ");
}

std::string WithReplay(const TableRead& read, const std::string& stored) {
  std::vector<std::string> columns;
  for (const Column& column : read.table->StoredColumns()) columns.push_back(column.name);
  std::string replayed = read.replay_rows + " AS replayed";
  if (read.table->has_key() && !read.all_versions) {
    // A version that has been replaced since must not come back.
    replayed += std::format(" ANTI JOIN {} AS stored ON {} AND stored.ingest_ms > replayed.ingest_ms", stored,
                            Pairwise(read.table->key, "="));
  }
  return std::format(
      "(SELECT * FROM {} AS stored ANTI JOIN {} AS replayed ON {} "
      "UNION ALL SELECT * {} REPLACE (CAST({} AS BIGINT) AS ingest_ms) FROM {})",
      stored, read.replay_rows, Pairwise(columns, "IS NOT DISTINCT FROM"),
      read.has_row_ids ? "" : std::format("EXCLUDE ({})", kRowId), read.replay_version, replayed);
}

}  // namespace

std::string TableSourceSql(const TableRead& read) {
  std::string from = StoredRowsSql(read);
  if (!read.replay_rows.empty()) from = WithReplay(read, from);

  std::vector<std::string> conditions;
  if (read.after_version) conditions.push_back(std::format("ingest_ms > {}", *read.after_version));
  if (read.up_to_version) conditions.push_back(std::format("ingest_ms <= {}", *read.up_to_version));

  const bool current_rows = read.table->has_key() && !read.all_versions;
  if (current_rows && read.visibility.hides_old_versions) {
    from = std::format("(SELECT * FROM {}{} QUALIFY row_number() OVER (PARTITION BY {} ORDER BY ingest_ms DESC) = 1)",
                       from, Where(conditions), Join(read.table->key | std::views::transform(QuoteName), ", "));
    conditions = {"NOT deleted"};
  }
  if (read.has_row_ids) conditions.push_back(std::format("NOT {}({})", kRejectedFunction, kRowId));
  if (from == read.scan && conditions.empty() && !current_rows) return "";
  std::vector<std::string> excluded;
  if (current_rows) excluded.emplace_back("deleted");
  if (read.has_row_ids) excluded.emplace_back(kRowId);
  return std::format("SELECT *{}{} FROM {}{}",
                     excluded.empty() ? "" : std::format(" EXCLUDE ({})", Join(excluded, ", ")),
                     read.has_row_ids ? std::format(", [{}] AS {}", kRowId, kRowIds) : "", from, Where(conditions));
}

std::string RowIdSql() { return std::format("({} << {}) + {}", kSegmentColumn, kSegmentRowBits, kSegmentRowColumn); }

}  // namespace ingot
