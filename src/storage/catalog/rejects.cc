#include "storage/catalog/rejects.h"

#include <set>

#include "base/core/error.h"
#include "base/core/hash.h"
#include "base/core/limits.h"
#include "storage/catalog/commit.h"
#include "storage/catalog/sources.h"

namespace ingot {
namespace {

constexpr std::string_view kSelectRejects =
    "SELECT id, table_id, error, input, origin_tid, origin_row, run_tid, input_version, tried_ms FROM rejects";

Reject RejectIn(const Row& row) {
  return {row.Int(0), row.Int(1),  row.Text(2),  row.Text(3), row.Text(4),
          row.Int(5), row.Text(6), std::nullopt, row.Int(7),  !row.IsNull(8)};
}

// Of the open rejects of the task $1, those that a rebuild may close: it takes copies of them.
constexpr std::string_view kMayClose = R"((tried_ms IS NOT NULL OR EXISTS (
    SELECT 1 FROM tasks JOIN tables ON tables.id = target_id WHERE tasks.id = $1 AND kind = 'materialized view')))";

const char* OpenState(bool is_staged) { return is_staged ? "staged" : "open"; }

}  // namespace

std::vector<Reject> OpenRejects(Database& database, const RejectChoice& choice) {
  // One that does not wait counts as tried after any real time.
  static const std::string kSelect = std::format(R"({}
       WHERE id IN (SELECT id FROM (SELECT id, sum(octet_length(input)) OVER (ORDER BY id) AS bytes FROM rejects
                                     WHERE task_id = $1 AND state = $2 AND id BETWEEN $3 AND $4
                                       AND coalesce(tried_ms, $5) < $6 ORDER BY id LIMIT $7) AS chosen
                     WHERE bytes <= $8)
       ORDER BY id)",
                                                 kSelectRejects);
  std::vector<Reject> rejects;
  for (const Row& row :
       database.Query(kSelect, {choice.task_id, OpenState(choice.is_staged), choice.ids.first, choice.ids.last,
                                int64_t{INT64_MAX - 1}, choice.tried_before_ms.value_or(INT64_MAX), choice.count_max,
                                int64_t{kRejectBytesPerRunMax}})) {
    rejects.push_back(RejectIn(row));
  }
  return rejects;
}

std::vector<int64_t> OpenCopiesOf(Database& database, int64_t task_id, bool is_staged, const Reject& reject) {
  std::vector<int64_t> ids;
  for (const Row& row : database.Query("SELECT id FROM rejects WHERE task_id = $1 AND state = $2 AND input_hash = $3",
                                       {task_id, OpenState(is_staged), HashOf(reject.input)}))
    ids.push_back(row.Int(0));
  return ids;
}

void MarkTried(Database& database, std::span<const int64_t> ids, int64_t time_ms) {
  if (ids.empty()) return;
  database.Transaction(Access::kWrite, [&] {
    AllocateVersion(database);  // Snapshots show how far they have been tried.
    for (const int64_t id : ids)
      database.Query("UPDATE rejects SET tried_ms = $2 WHERE id = $1 AND tried_ms < $2", {id, time_ms});
  });
}

std::optional<int64_t> StagedTriedMs(Database& database, int64_t task_id) {
  return database
      .Query("SELECT min(tried_ms) FROM rejects WHERE task_id = $1 AND state = 'staged' AND tried_ms IS NOT NULL",
             {task_id})
      .at(0)
      .OptionalInt(0);
}

void StageOlderRejects(Database& database, int64_t task_id, std::span<const int64_t> retried_ids, int64_t kept_version,
                       int64_t time_ms) {
  constexpr std::string_view kCopy = R"(
      INSERT INTO rejects (task_id, table_id, run_tid, state, error, input, input_hash, origin_tid, origin_row, source,
                           line, rejected_ms, version, input_version, tried_ms)
      SELECT task_id, table_id, run_tid, 'staged', error, input, input_hash, origin_tid, origin_row, source, line,
             rejected_ms, version, input_version, CASE WHEN tried_ms > $3 THEN $3 ELSE tried_ms END
        FROM rejects AS older
       WHERE {} AND version <= $2
         AND NOT EXISTS (SELECT 1 FROM rejects WHERE task_id = older.task_id AND state IN ('staged', 'staged_retried')
                                                 AND input_hash = older.input_hash)
       ORDER BY id)";
  if (kept_version == 0) return;
  database.Transaction(Access::kWrite, [&] {
    for (const int64_t id : retried_ids)
      database.Query(std::format(kCopy, "id = $1 AND state = 'retried'"), {id, kept_version, time_ms});
    database.Query(std::format(kCopy, std::format("task_id = $1 AND state = 'open' AND {}", kMayClose)),
                   {task_id, kept_version, time_ms});
  });
}

int64_t DeleteClosedRejects(Database& database, int64_t table_id, int64_t up_to_version, int64_t before_ms) {
  constexpr std::string_view kClosed = R"(
      FROM rejects WHERE table_id = $1 AND input_version <= $2 AND rejected_ms <= $3
                     AND state NOT IN ('open', 'staged', 'staged_retried'))";
  const std::vector<Cell> cells = {table_id, up_to_version, before_ms};
  const int64_t count = database.Query(std::format("SELECT count(*) {}", kClosed), cells).at(0).Int(0);
  if (count > 0)
    database.Transaction(Access::kWrite, [&] { database.Query(std::format("DELETE {}", kClosed), cells); });
  return count;
}

bool HasRejectedFragment(Database& database, int64_t task_id, const std::string& origin_tid, int64_t origin_row) {
  return !database
              .Query(
                  "SELECT 1 FROM rejects WHERE origin_tid = $2 AND origin_row = $3 AND +task_id = $1 AND state = "
                  "'superseded'",
                  {task_id, origin_tid, origin_row})
              .empty();
}

std::optional<Reject> FindReject(Database& database, int64_t id) {
  const std::vector<Row> found = database.Query(std::format("{} WHERE id = $1", kSelectRejects), {id});
  return found.empty() ? std::nullopt : std::optional(RejectIn(found.front()));
}

int64_t LastRejectId(Database& database) {
  return database.Query("SELECT coalesce(max(id), 0) FROM rejects", {}).at(0).Int(0);
}

std::optional<int64_t> TaskWithRejectsOf(Database& database, int64_t table_id) {
  return database.Query("SELECT min(task_id) FROM rejects WHERE table_id = $1 AND state = 'open'", {table_id})
      .at(0)
      .OptionalInt(0);
}

bool HasOpenRejects(Database& database, int64_t task_id, bool is_staged) {
  return !database
              .Query("SELECT 1 FROM rejects WHERE task_id = $1 AND state = $2 LIMIT 1", {task_id, OpenState(is_staged)})
              .empty();
}

int64_t CountOpenRejects(Database& database, int64_t task_id) {
  return database.Query("SELECT count(*) FROM rejects WHERE task_id = $1 AND state = 'open'", {task_id}).at(0).Int(0);
}

int64_t DismissRejects(Database& database, int64_t task_id, RejectIds ids) {
  constexpr std::string_view kUpdate =
      "UPDATE rejects SET state = 'dismissed' WHERE task_id = $1 AND state = 'open' AND id BETWEEN $2 AND $3";
  int64_t dismissed = 0;
  database.Transaction(Access::kWrite, [&] {
    AllocateVersion(database);  // Snapshots show whether any wait.
    dismissed = CountOpenRejects(database, task_id);
    database.Query(kUpdate, {task_id, ids.first, ids.last});
    dismissed -= CountOpenRejects(database, task_id);
  });
  return dismissed;
}

std::vector<int64_t> DismissedLines(Database& database, const std::string& origin_tid) {
  std::vector<int64_t> lines;
  for (const Row& row :
       database.Query("SELECT origin_row FROM rejects WHERE origin_tid = $1 AND state = 'dismissed'", {origin_tid}))
    lines.push_back(row.Int(0));
  return lines;
}

void CopyDismissals(Database& database, const RetractedRow& from, const RetractedRow& to) {
  constexpr std::string_view kCopy = R"(
      INSERT INTO rejects (task_id, table_id, run_tid, state, error, input, input_hash, origin_tid, origin_row, source,
                           line, rejected_ms, version, input_version)
      SELECT task_id, table_id, run_tid, state, error, input, input_hash, $3, $4, source, line, rejected_ms, version,
             input_version
        FROM rejects WHERE origin_tid = $1 AND origin_row = $2 AND state = 'dismissed')";
  database.Query(kCopy, {from.tid, from.origin_row, to.tid, to.origin_row});
}

std::optional<SourceLine> OriginOf(Database& database, const Reject& reject) {
  return FindOrigin(database, reject.origin_tid, reject.origin_row).or_else([&] { return reject.line; });
}

int64_t CountRejectsAfterSwap(Database& database, int64_t task_id, int64_t kept_version) {
  static const std::string kSelect = std::format(
      "SELECT count(*) FROM rejects WHERE task_id = $1 AND (state = 'staged' OR (state = 'open' AND version <= $2 AND "
      "NOT {}))",
      kMayClose);
  return database.Query(kSelect, {task_id, kept_version}).at(0).Int(0);
}

void CloseRetriedRejects(Database& database, std::span<const int64_t> ids, bool is_staged) {
  for (const int64_t id : ids) {
    if (database
            .Query("UPDATE rejects SET state = $3 WHERE id = $1 AND state = $2 RETURNING id",
                   {id, OpenState(is_staged), is_staged ? "staged_retried" : "retried"})
            .empty())
      Fail(ErrorKind::kConflict, "another process closed a reject");
  }
}

void StoreRejects(Database& database, const RejectingRun& run, std::span<const Reject> rejects) {
  constexpr std::string_view kKnown = R"(
      SELECT 1 FROM rejects WHERE task_id = $1 AND state IN ('open', 'dismissed') AND input_hash = $2 AND run_tid <> $3)";
  constexpr std::string_view kDismissed = R"(
      SELECT 1 FROM rejects WHERE origin_tid = $2 AND origin_row = $3 AND +task_id = $1 AND state = 'dismissed')";
  constexpr std::string_view kInsert = R"(
      INSERT INTO rejects (task_id, table_id, run_tid, state, error, input, input_hash, origin_tid, origin_row, source,
                           line, rejected_ms, version, input_version, tried_ms)
      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15))";
  const int64_t now_ms = database.NowMs();
  for (const Reject& reject : rejects) {
    const Cell tried_ms = reject.waits ? Cell(run.tried_ms) : Cell();
    if (reject.id != 0) {
      database.Query("UPDATE rejects SET state = $2, error = $3, tried_ms = $4 WHERE id = $1",
                     {reject.id, OpenState(run.is_staged), reject.error, tried_ms});
      continue;
    }
    const std::string hash = HashOf(run.scope + reject.input);
    const std::vector<Row> earlier =
        run.is_staged ? database.Query(kDismissed, {run.task_id, reject.origin_tid, reject.origin_row})
                      : database.Query(kKnown, {run.task_id, hash, run.tid});
    if (!earlier.empty()) continue;
    const std::optional<SourceLine> origin = OriginOf(database, reject);
    database.Query(kInsert,
                   {run.task_id, reject.table_id, run.tid, OpenState(run.is_staged), reject.error, reject.input, hash,
                    reject.origin_tid, reject.origin_row, origin ? Cell(origin->source) : Cell(),
                    origin ? Cell(origin->line) : Cell(), now_ms, run.version, reject.input_version, tried_ms});
  }
}

void SwapRejects(Database& database, int64_t task_id, int64_t kept_version) {
  database.Query("UPDATE rejects SET state = 'rebuilt' WHERE task_id = $1 AND state = 'open' AND version > $2",
                 {task_id, kept_version});
  // The rebuild has copies of these.
  database.Query(std::format("DELETE FROM rejects WHERE task_id = $1 AND state = 'open' AND {}", kMayClose), {task_id});
  database.Query("UPDATE rejects SET state = 'retried' WHERE task_id = $1 AND state = 'staged_retried'", {task_id});
  database.Query("UPDATE rejects SET state = 'open' WHERE task_id = $1 AND state = 'staged'", {task_id});
}

void CloseRetractedRejects(Database& database, int64_t table_id, const Retraction& retraction) {
  constexpr std::string_view kOpen = R"(
      SELECT rejects.id, origin_tid, origin_row, source_parts.version
        FROM rejects LEFT JOIN source_parts ON source_parts.tid = origin_tid
       WHERE state = 'open' AND rejects.table_id = $1)";
  std::set<std::pair<std::string, int64_t>> origins;
  for (const RetractedRow& row : retraction.rows) origins.emplace(row.tid, row.origin_row);
  for (const Row& row : database.Query(kOpen, {table_id})) {
    if (origins.contains({row.Text(1), row.Int(2)}) ||
        std::ranges::binary_search(retraction.versions, row.OptionalInt(3).value_or(0)))
      database.Query("UPDATE rejects SET state = 'rebuilt' WHERE id = $1", {row.Int(0)});
  }
}

void CloseSupersededRejects(Database& database, const std::string& origin_tid, int64_t origin_row) {
  database.Query("UPDATE rejects SET state = 'superseded' WHERE origin_tid = $1 AND origin_row = $2 AND state = 'open'",
                 {origin_tid, origin_row});
}

}  // namespace ingot
