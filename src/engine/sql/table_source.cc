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
  std::string added = read.has_row_ids ? std::format(", {} + {} AS {}", RowIdSql(), read.row_id_offset, kRowId) : "";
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

std::string KeyList(const Table& table) { return Join(table.key | std::views::transform(QuoteName), ", "); }

std::string Within(VersionRange versions) {
  return std::format("ingest_ms > {} AND ingest_ms <= {}", versions.after, versions.up_to);
}

std::string WithReplay(const TableRead& read, const std::string& stored) {
  std::vector<std::string> columns;
  for (const Column& column : read.table->StoredColumns()) {
    if (column.name != "ingest_ms" && column.name != "last_tid") columns.push_back(column.name);
  }
  const std::string is_alike = Pairwise(columns, "IS NOT DISTINCT FROM");
  const std::string is_same =
      std::format("{} AND stored.ingest_ms BETWEEN replayed.ingest_ms AND greatest(replayed.ingest_ms, {})", is_alike,
                  read.rebuilt_version);
  std::string replayed = read.replay_rows + " AS replayed";
  if (read.skips_outdated) {
    const std::string has_key = Pairwise(read.table->key, "=");
    replayed += std::format(
        " ANTI JOIN (SELECT *, count(*) OVER of_key > 1 AS __ingot_has_changed FROM {0} AS stored SEMI JOIN {1} AS "
        "replayed ON {2} WINDOW of_key AS (PARTITION BY {3}) QUALIFY ingest_ms = max(ingest_ms) OVER of_key) AS stored "
        "ON {2} AND stored.ingest_ms > replayed.ingest_ms AND (stored.ingest_ms > {4} OR (__ingot_has_changed AND NOT "
        "({5})))",
        stored, read.replay_rows, has_key, KeyList(*read.table), read.rebuilt_version, is_alike);
  }
  return std::format(
      "(SELECT * FROM {} AS stored ANTI JOIN {} AS replayed ON {} "
      "UNION ALL SELECT * {} REPLACE (CAST({} AS BIGINT) AS ingest_ms) FROM {})",
      stored, read.replay_rows, is_same, read.has_row_ids ? "" : std::format("EXCLUDE ({})", kRowId),
      read.replay_version, replayed);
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
                       from, Where(conditions), KeyList(*read.table));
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

// A row keeps its origin until it is deleted. Joining on that also lets the bounds of `tid` prune.
std::string AsInsertedSql(const Table& table, const std::string& rows, const std::string& stored,
                          VersionRange versions) {
  // A derived row may change its origin, but its key is never used again.
  if (table.is_derived()) {
    return std::format(
        "(SELECT latest.* REPLACE (__ingot_inserted AS ingest_ms) FROM {0} AS latest JOIN (SELECT {1}, min(ingest_ms) "
        "AS "
        "__ingot_inserted FROM {2} SEMI JOIN (FROM {2} WHERE {3}) USING ({1}) GROUP BY ALL HAVING __ingot_inserted > "
        "{4}) USING ({1}))",
        rows, KeyList(table), stored, Within(versions), versions.after);
  }
  return std::format(
      "(SELECT latest.* REPLACE (__ingot_inserted AS ingest_ms) FROM {0} AS latest JOIN (SELECT {1}, tid, origin_row, "
      "min(ingest_ms) AS __ingot_inserted FROM {2} WHERE tid IN (SELECT tid FROM {2} WHERE {3}) GROUP BY ALL HAVING "
      "__ingot_inserted > {4} AND __ingot_inserted <= {5}) USING ({1}, tid, origin_row))",
      rows, KeyList(table), stored, Within(versions), versions.after, versions.up_to);
}

std::string NotDeletedSql(const Table& table, const std::string& rows, const std::string& stored,
                          VersionRange versions) {
  return std::format("(FROM {0} ANTI JOIN (SELECT {1} FROM {2} WHERE deleted AND {3}) USING ({1}))", rows,
                     KeyList(table), stored, Within(versions));
}

std::string ReplacedSql(const Table& table, const std::string& rows, const std::string& stored, VersionRange versions) {
  return std::format(
      "(SELECT * REPLACE (CAST({4} AS BIGINT) AS ingest_ms) FROM {0} SEMI JOIN (SELECT {1} FROM {2} WHERE NOT deleted "
      "AND {3}) USING ({1}))",
      rows, KeyList(table), stored, Within(versions), versions.up_to);
}

std::string NettedSql(const Table& table, const std::string& rows, const std::string& stored, const std::string& before,
                      VersionRange versions) {
  return std::format(
      "(FROM {0} ANTI JOIN (SELECT {1}, ingest_ms FROM {2} WHERE {3} QUALIFY ingest_ms < max(ingest_ms) OVER "
      "(PARTITION BY {1}) "
      "UNION ALL SELECT {1}, ingest_ms FROM (FROM {2} WHERE deleted AND {3}) ANTI JOIN {4} USING ({1})) USING ({1}, "
      "ingest_ms))",
      rows, KeyList(table), stored, Within(versions), before);
}

std::string RowIdSql() { return std::format("({} << {}) + {}", kSegmentColumn, kSegmentRowBits, kSegmentRowColumn); }

}  // namespace ingot
