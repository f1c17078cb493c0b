#include "engine/query/key_history.h"

#include "base/core/text.h"
#include "engine/query/row_choice.h"
#include "engine/sql/parse.h"
#include "engine/sql/table_source.h"

namespace ingot {

namespace {

ReplacedVersions VersionsReplacedAmong(Engine& engine, const Snapshot& snapshot, const Table& table,
                                       const RowChoice& choice) {
  Session session(engine, snapshot);
  const std::string sql = std::format(
      R"(SELECT lead({0}) OVER versions AS __ingot_next, {0}, ingest_ms, tid, origin_row, last_tid FROM ({1})
         WINDOW versions AS (PARTITION BY {2}{3} ORDER BY ingest_ms)
        QUALIFY __ingot_next IS NOT NULL AND NOT deleted)",
      kRowId, ChosenRowsSql(session, table, choice), Join(table.key | std::views::transform(QuoteName), ", "),
      choice.origins ? ", tid, origin_row" : "");
  ReplacedVersions replaced;
  session.Stream(ParseInternalQuery(sql), [&](duckdb::DataChunk& chunk) {
    chunk.Flatten();
    for (size_t row = 0; row < chunk.size(); ++row) {
      const auto number = [&](size_t column) { return duckdb::FlatVector::GetData<int64_t>(chunk.data[column])[row]; };
      const auto text = [&](size_t column) {
        return duckdb::FlatVector::GetData<duckdb::string_t>(chunk.data[column])[row].GetString();
      };
      replaced[number(0)] = {number(1), table.id, number(2), Origin(text(3), number(4)), text(5)};
    }
  });
  return replaced;
}

}  // namespace

ReplacedVersions VersionsReplacedBy(Engine& engine, const Snapshot& snapshot, const Table& table,
                                    std::span<const StoredRow> rows) {
  // A row keeps its origin from when it is inserted until it is deleted, or a load replaces it.
  std::set<Origin> origins;
  int64_t last_version = 0;
  for (const StoredRow& row : rows) {
    origins.insert(row.origin);
    last_version = std::max(last_version, row.version);
  }
  const RowChoice choice = {.versions = {0, last_version}, .origins = std::ranges::to<std::vector>(origins)};
  return VersionsReplacedAmong(engine, snapshot, table, choice);
}

ReplacedVersions VersionsJustBefore(Engine& engine, const Snapshot& snapshot, const Table& table,
                                    std::span<const StoredRow> rows) {
  return VersionsReplacedAmong(engine, snapshot, table, {.versions = {0, rows.front().version}});
}

}  // namespace ingot
