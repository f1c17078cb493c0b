#include "storage/catalog/query_log.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "base/core/text.h"
#include "storage/catalog/rates.h"
#include "storage/catalog/runs.h"

namespace ingot {
namespace {

// Bounds both a reader's memory and how long it keeps the catalog from others.
constexpr int64_t kEntriesPerPage = 500;
// Saves round trips. Each size is a statement of its own, which the database keeps.
constexpr size_t kEntriesPerInsert = 16;

// The last are the measures, in the order of kResources.
constexpr std::string_view kStoredLogColumns =
    "started_ms, caller, client, protocol, verb, statement, arguments, status, error, table_names, row_count, seconds, "
    "tid, cpu_seconds, bytes_read, bytes_written, object_reads, object_writes, bytes_stored";

void AppendCells(const LoggedQuery& query, std::vector<Cell>& cells) {
  const auto text = [](const std::string& value) { return value.empty() ? Cell() : Cell(value); };
  const auto seconds = [](int64_t micros) { return static_cast<double>(micros) / 1e6; };
  cells.insert(cells.end(), {query.started_ms, query.caller, text(query.client), text(query.protocol), text(query.verb),
                             text(query.sql), text(query.arguments), query.status, text(query.error),
                             Join(query.tables, "\n"), query.rows, seconds(query.elapsed_micros), text(query.tid),
                             seconds(query.usage.cpu_micros), query.bytes_read, query.bytes_written,
                             query.usage.object_reads, query.usage.object_writes, query.bytes_stored});
}

std::string InsertOfEntries(size_t entries, size_t columns) {
  std::string sql = std::format("INSERT INTO query_log ({}) VALUES ", kStoredLogColumns);
  for (size_t place = 0; place < entries * columns; ++place)
    sql.append(place == 0 ? "($" : place % columns == 0 ? "), ($" : ", $").append(std::to_string(place + 1));
  return sql + ")";
}

}  // namespace

void StoreQueries(Database& database, std::span<const LoggedQuery> queries) {
  database.Transaction(Access::kNote, [&] {
    std::vector<Cell> cells;
    std::string insert;
    for (const auto batch : std::views::chunk(queries, kEntriesPerInsert)) {
      cells.clear();
      for (const LoggedQuery& query : batch) AppendCells(query, cells);
      if (insert.empty() || batch.size() < kEntriesPerInsert)
        insert = InsertOfEntries(batch.size(), cells.size() / batch.size());
      database.Query(insert, cells);
    }
  });
}

QueryLogCursor::QueryLogCursor(Database& database, std::optional<std::string> only_caller, int64_t since_ms)
    : database_(database), only_caller_(std::move(only_caller)) {
  for (const auto& [resource, usd] : std::views::zip(kResources, ReadRates(database)))
    usd_per_measure_.push_back(usd / resource.per_unit);
  // The sum keeps the planner to the index of times.
  const Row ids =
      database.Query("SELECT min(id + 0), max(id + 0) FROM query_log WHERE started_ms >= $1", {since_ms}).at(0);
  next_id_ = ids.OptionalInt(0).value_or(1);
  last_id_ = ids.OptionalInt(1).value_or(0);
}

std::vector<Row> QueryLogCursor::Next() {
  const int64_t first_id = std::exchange(next_id_, std::min(next_id_ + kEntriesPerPage, last_id_ + 1));
  std::vector<Cell> parameters = {first_id, next_id_};
  if (only_caller_) parameters.emplace_back(*only_caller_);
  std::vector<Row> rows =
      database_.Query(std::format("SELECT {} FROM query_log WHERE id >= $1 AND id < $2{} ORDER BY id",
                                  kStoredLogColumns, only_caller_ ? " AND caller = $3" : ""),
                      parameters);
  for (Row& row : rows) {
    double usd = 0;
    for (size_t place = row.cells.size() - usd_per_measure_.size(); const double rate : usd_per_measure_) {
      const auto* real = std::get_if<double>(&row.cells[place]);
      usd += rate * (real != nullptr ? *real : static_cast<double>(row.Int(place)));
      ++place;
    }
    row.cells.emplace_back(usd);
  }
  return rows;
}

void SetQueryLogRetention(Database& database, std::optional<int64_t> ms) {
  database.Transaction(Access::kWrite,
                       [&] { database.Query("UPDATE lake SET query_log_retention_ms = $1", {Nullable(ms)}); });
}

int64_t CountQueriesOlderThan(Database& database, int64_t ms) {
  return database.Query("SELECT count(*) FROM query_log WHERE started_ms < $1", {database.NowMs() - ms}).at(0).Int(0);
}

int64_t ExpireQueries(Database& database, int64_t count_max) {
  constexpr std::string_view kExpired = R"(
      SELECT id FROM query_log WHERE started_ms < $1 - (SELECT query_log_retention_ms FROM lake)
       ORDER BY started_ms LIMIT $2)";
  const int64_t now_ms = database.NowMs();
  if (database.Query(kExpired, {now_ms, int64_t{1}}).empty()) return 0;
  int64_t count = 0;
  database.Transaction(Access::kNote, [&] {
    count = std::ssize(database.Query(std::format("DELETE FROM query_log WHERE id IN ({}) RETURNING id", kExpired),
                                      {now_ms, count_max}));
  });
  return count;
}

void SetCallerOfStream(Database& database, const std::string& tid, const std::string& caller) {
  const std::vector<Cell> cells = {tid, EncodeInstance({{kCallerVariable, caller}})};
  database.Transaction(Access::kNote, [&] {
    database.Query("INSERT INTO stream_instances VALUES ($1, $2) ON CONFLICT (tid) DO UPDATE SET instance = $2", cells);
    database.Query("UPDATE runs SET instance = $2 WHERE tid = $1", cells);
  });
}

}  // namespace ingot
