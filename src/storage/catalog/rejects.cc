#include "storage/catalog/rejects.h"

#include "base/core/error.h"
#include "base/core/hash.h"
#include "base/core/limits.h"
#include "storage/catalog/sources.h"

namespace ingot {
namespace {

Reject RejectIn(const Row& row) {
  return {row.Int(0), row.Int(1), row.Text(2), row.Text(3), row.Text(4), row.Int(5), row.Text(6)};
}

}  // namespace

std::vector<Reject> OpenRejects(Database& database, int64_t task_id, RejectIds ids) {
  constexpr std::string_view kSelect = R"(
      SELECT id, table_id, error, input, origin_tid, origin_row, run_tid FROM rejects
       WHERE id IN (SELECT id FROM (SELECT id, sum(octet_length(input)) OVER (ORDER BY id) AS bytes FROM rejects
                                     WHERE task_id = $1 AND state = 'open' AND id BETWEEN $2 AND $3) AS waiting
                     WHERE bytes <= $4 ORDER BY id LIMIT $5)
       ORDER BY id)";
  std::vector<Reject> rejects;
  for (const Row& row : database.Query(
           kSelect, {task_id, ids.first, ids.last, int64_t{kRejectBytesPerRunMax}, int64_t{kRejectsPerRunMax}})) {
    rejects.push_back(RejectIn(row));
  }
  return rejects;
}

std::optional<Reject> FindReject(Database& database, int64_t id) {
  const std::vector<Row> found = database.Query(
      "SELECT id, table_id, error, input, origin_tid, origin_row, run_tid FROM rejects WHERE id = $1", {id});
  return found.empty() ? std::nullopt : std::optional(RejectIn(found.front()));
}

int64_t LastRejectId(Database& database) {
  return database.Query("SELECT coalesce(max(id), 0) FROM rejects", {}).at(0).Int(0);
}

int64_t CountOpenRejects(Database& database, int64_t task_id) {
  return database.Query("SELECT count(*) FROM rejects WHERE task_id = $1 AND state = 'open'", {task_id}).at(0).Int(0);
}

int64_t DismissRejects(Database& database, int64_t task_id, RejectIds ids) {
  constexpr std::string_view kUpdate =
      "UPDATE rejects SET state = 'dismissed' WHERE task_id = $1 AND state = 'open' AND id BETWEEN $2 AND $3";
  int64_t dismissed = 0;
  database.Transaction(Access::kWrite, [&] {
    dismissed = CountOpenRejects(database, task_id);
    database.Query(kUpdate, {task_id, ids.first, ids.last});
    dismissed -= CountOpenRejects(database, task_id);
  });
  return dismissed;
}

std::optional<SourceLine> OriginOf(Database& database, const Reject& reject) {
  return FindOrigin(database, reject.origin_tid, reject.origin_row).or_else([&] { return reject.line; });
}

int64_t CountRejectsAfterSwap(Database& database, int64_t task_id, int64_t kept_version) {
  constexpr std::string_view kSelect =
      "SELECT count(*) FROM rejects WHERE task_id = $1 AND (state = 'staged' OR (state = 'open' AND version <= $2))";
  return database.Query(kSelect, {task_id, kept_version}).at(0).Int(0);
}

std::optional<int64_t> CloseRetriedRejects(Database& database, std::span<const int64_t> ids) {
  std::optional<int64_t> version;
  for (const int64_t id : ids) {
    const std::vector<Row> closed =
        database.Query("UPDATE rejects SET state = 'retried' WHERE id = $1 AND state = 'open' RETURNING version", {id});
    if (closed.empty()) Fail(ErrorKind::kConflict, "another process closed a reject");
    version = version.value_or(closed.front().Int(0));
  }
  return version;
}

void StoreRejects(Database& database, const RejectingRun& run, std::span<const Reject> rejects) {
  constexpr std::string_view kKnown = R"(
      SELECT 1 FROM rejects WHERE task_id = $1 AND state IN ('open', 'dismissed') AND input_hash = $2 AND run_tid <> $3)";
  constexpr std::string_view kDismissed = R"(
      SELECT 1 FROM rejects WHERE origin_tid = $2 AND origin_row = $3 AND +task_id = $1 AND state = 'dismissed')";
  constexpr std::string_view kInsert = R"(
      INSERT INTO rejects (task_id, table_id, run_tid, state, error, input, input_hash, origin_tid, origin_row, source,
                           line, rejected_ms, version)
      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13))";
  const int64_t now_ms = database.NowMs();
  for (const Reject& reject : rejects) {
    const std::string hash = HashOf(run.scope + reject.input);
    const std::vector<Row> earlier =
        run.is_staged ? database.Query(kDismissed, {run.task_id, reject.origin_tid, reject.origin_row})
                      : database.Query(kKnown, {run.task_id, hash, run.tid});
    if (!earlier.empty()) continue;
    const std::optional<SourceLine> origin = OriginOf(database, reject);
    database.Query(
        kInsert, {run.task_id, reject.table_id, run.tid, run.is_staged ? "staged" : "open", reject.error, reject.input,
                  hash, reject.origin_tid, reject.origin_row, origin ? Cell(origin->source) : Cell(),
                  origin ? Cell(origin->line) : Cell(), now_ms, run.version});
  }
}

void SwapRejects(Database& database, int64_t task_id, int64_t kept_version) {
  database.Query("UPDATE rejects SET state = 'rebuilt' WHERE task_id = $1 AND state = 'open' AND version > $2",
                 {task_id, kept_version});
  database.Query("UPDATE rejects SET state = 'open' WHERE task_id = $1 AND state = 'staged'", {task_id});
}

void CloseSupersededRejects(Database& database, const std::string& origin_tid, int64_t origin_row) {
  database.Query("UPDATE rejects SET state = 'superseded' WHERE origin_tid = $1 AND origin_row = $2 AND state = 'open'",
                 {origin_tid, origin_row});
}

}  // namespace ingot
