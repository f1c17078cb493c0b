#include "storage/catalog/streams.h"

#include <algorithm>
#include <format>
#include <map>
#include <ranges>

#include "base/core/error.h"
#include "base/core/text.h"

namespace ingot {
namespace {

// Saves round trips. Each size is a statement of its own, which the database keeps.
constexpr int kKeysPerStatement = 64;

}  // namespace

StreamCursor CursorOf(Database& database, const std::string& stream_tid) {
  const std::vector<Row> rows = database.Query(
      "SELECT objects, row_count, version, closed, object_rows FROM streams WHERE tid = $1", {stream_tid});
  return rows.empty()
             ? StreamCursor{}
             : StreamCursor{{rows[0].Int(0), rows[0].Int(1), rows[0].Int(4)}, rows[0].Int(2), rows[0].Int(3) != 0};
}

void MoveStream(Database& database, const StreamMove& move, int64_t version, const std::string& publication_tid) {
  if (CursorOf(database, move.stream_tid).published != move.from) {
    Fail(ErrorKind::kConflict, "the commit was refused: another process published the stream meanwhile");
  }
  const int64_t now_ms = database.NowMs();
  if (move.from == StreamPosition()) {
    database.Query("INSERT INTO streams VALUES ($1, 0, 0, 0, 0, 0, 0, 0)", {move.stream_tid});
    database.Query(R"(INSERT INTO runs (tid, kind, service, code_version, instance, status, started_ms)
                      SELECT $1, 'ingest', 'ingest', code_version,
                             coalesce((SELECT instance FROM stream_instances WHERE tid = $1), '{}'), 'running', $2
                        FROM runs WHERE tid = $3)",
                   {move.stream_tid, move.first_received_ms, publication_tid});
  }
  database.Query(
      R"(UPDATE streams SET objects = $2, row_count = $3, rerouted_rows = rerouted_rows + $4, closed = $5,
                                       version = $6, object_rows = $7, repeated_rows = repeated_rows + $8
                     WHERE tid = $1)",
      {move.stream_tid, move.to.offset, move.to.rows, move.rerouted_rows, int64_t{move.closes ? 1 : 0}, version,
       move.to.object_rows, move.repeated_rows});
  if (move.to.offset > move.from.offset)
    database.Query("INSERT INTO published_objects VALUES ($1, $2, $3, $4, $5)",
                   {move.stream_tid, move.from.offset, move.to.offset, now_ms, version});
  database.Query(
      R"(UPDATE runs SET rows_in = $2, rows_out = $2 - (SELECT repeated_rows FROM streams WHERE tid = $1),
                                  status = $3, finished_ms = $4, object_writes = $5,
                                  cpu_seconds = coalesce(cpu_seconds, 0) + $6, bytes_written = coalesce(bytes_written, 0) + $7
                   WHERE tid = $1)",
      {move.stream_tid, move.to.rows, move.closes ? "succeeded" : "running", move.closes ? Cell(now_ms) : Cell(),
       move.to.offset, static_cast<double>(move.cpu_micros) / 1e6, move.bytes});
}

void RecordRequests(Database& database, std::span<const StreamMove> moves, int64_t version) {
  std::vector<KeyedRequest> requests;
  for (const StreamMove& move : moves) requests.insert(requests.end(), move.requests.begin(), move.requests.end());
  const auto keys = requests | std::views::transform(&KeyedRequest::key) | std::ranges::to<std::vector>();
  std::map<std::string, int64_t> expiries;
  for (const PublishedRequest& known : FindRequests(database, keys)) expiries[known.key] = known.expires_ms;

  std::map<std::string, int64_t> firsts;
  std::ranges::stable_partition(requests, [](const KeyedRequest& request) { return !request.is_repeat; });
  for (const KeyedRequest& request : requests) {
    if (request.is_repeat != (request.received_ms < expiries[request.key]))
      Fail(ErrorKind::kConflict, "the commit was refused: a request that was sent twice was published meanwhile");
    if (!request.is_repeat) firsts[request.key] = expiries[request.key] = request.expires_ms;
  }
  for (const auto batch : std::views::chunk(firsts, kKeysPerStatement)) {
    std::vector<Cell> cells = {version};
    std::vector<std::string> rows;
    for (const auto& [key, expires_ms] : batch) {
      rows.push_back(std::format("(${}, ${}, $1)", cells.size() + 1, cells.size() + 2));
      cells.insert(cells.end(), {key, expires_ms});
    }
    database.Query(
        std::format("INSERT INTO request_keys VALUES {} ON CONFLICT (request_key) DO UPDATE SET expires_ms = "
                    "excluded.expires_ms, version = excluded.version",
                    Join(rows, ", ")),
        cells);
  }
}

std::vector<PublishedRequest> FindRequests(Database& database, std::span<const std::string> keys) {
  std::vector<PublishedRequest> found;
  for (const auto batch : std::views::chunk(keys, kKeysPerStatement)) {
    std::string places = "$1";
    for (size_t place = 2; place <= batch.size(); ++place) places += std::format(", ${}", place);
    const std::string select =
        std::format("SELECT request_key, expires_ms, version FROM request_keys WHERE request_key IN ({})", places);
    for (const Row& row : database.Query(select, {batch.begin(), batch.end()}))
      found.push_back({row.Text(0), row.Int(1), row.Int(2)});
  }
  return found;
}

bool HasRequestsExpiredBy(Database& database, int64_t time_ms) {
  return !database.Query("SELECT 1 FROM request_keys WHERE expires_ms <= $1 LIMIT 1", {time_ms}).empty();
}

void ForgetRequestsExpiredBy(Database& database, int64_t time_ms) {
  database.Transaction(Access::kNote,
                       [&] { database.Query("DELETE FROM request_keys WHERE expires_ms <= $1", {time_ms}); });
}

int64_t LastPublicationVersion(Database& database) {
  return database.Query("SELECT max(version) FROM streams", {}).at(0).OptionalInt(0).value_or(0);
}

std::vector<PublishedObjects> ObjectsPublishedBy(Database& database, int64_t version, int64_t time_ms) {
  std::vector<PublishedObjects> all;
  for (const Row& row : database.Query(R"(SELECT stream_tid, first_offset, end_offset FROM published_objects
                                           WHERE published_ms <= $1 AND version <= $2 ORDER BY published_ms, first_offset)",
                                       {time_ms, version})) {
    all.push_back({row.Text(0), row.Int(1), row.Int(2)});
  }
  return all;
}

void ForgetObjects(Database& database, std::span<const PublishedObjects> deleted) {
  database.Transaction(Access::kNote, [&] {
    for (const PublishedObjects& objects : deleted) {
      const std::vector<Cell> range = {objects.stream_tid, objects.first_offset, objects.end_offset};
      database.Query("DELETE FROM published_objects WHERE stream_tid = $1 AND first_offset = $2 AND end_offset = $3",
                     range);
      if (&objects == &deleted.back())
        database.Query("UPDATE published_objects SET first_offset = $3 WHERE stream_tid = $1 AND first_offset = $2",
                       range);
    }
  });
}

int64_t CountReroutedRows(Database& database) {
  return database.Query("SELECT CAST(coalesce(sum(rerouted_rows), 0) AS BIGINT) FROM streams", {}).at(0).Int(0);
}

}  // namespace ingot
