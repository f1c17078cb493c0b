#include "catalog/rejects.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/limits.h"
#include "catalog/sources.h"

namespace ingot {

std::vector<Reject> OpenRejects(Database& database, int64_t task_id, int64_t last_id) {
  constexpr std::string_view kSelect = R"(
      SELECT id, table_id, error, input, origin_tid, origin_row, run_tid FROM rejects
       WHERE id IN (SELECT id FROM (SELECT id, sum(octet_length(input)) OVER (ORDER BY id) AS bytes FROM rejects
                                     WHERE task_id = $1 AND state = 'open' AND id <= $2) AS waiting
                     WHERE bytes <= $3 ORDER BY id LIMIT $4)
       ORDER BY id)";
  std::vector<Reject> rejects;
  for (const Row& row :
       database.Query(kSelect, {task_id, last_id, int64_t{kRejectBytesPerRunMax}, int64_t{kRejectsPerRunMax}})) {
    rejects.push_back({row.Int(0), row.Int(1), row.Text(2), row.Text(3), row.Text(4), row.Int(5), row.Text(6)});
  }
  return rejects;
}

int64_t LastRejectId(Database& database) {
  return database.Query("SELECT coalesce(max(id), 0) FROM rejects", {}).at(0).Int(0);
}

int64_t CountOpenRejects(Database& database, int64_t task_id) {
  return database.Query("SELECT count(*) FROM rejects WHERE task_id = $1 AND state = 'open'", {task_id}).at(0).Int(0);
}

int64_t DismissRejects(Database& database, int64_t task_id) {
  int64_t dismissed = 0;
  database.Transaction(Access::kWrite, [&] {
    dismissed = CountOpenRejects(database, task_id);
    database.Query("UPDATE rejects SET state = 'dismissed' WHERE task_id = $1 AND state = 'open'", {task_id});
  });
  return dismissed;
}

std::optional<SourceLine> OriginOf(Database& database, const Reject& reject) {
  return FindOrigin(database, reject.origin_tid, reject.origin_row).or_else([&] { return reject.line; });
}

void CloseRetriedRejects(Database& database, std::span<const int64_t> ids) {
  for (const int64_t id : ids) {
    if (database.Query("UPDATE rejects SET state = 'retried' WHERE id = $1 AND state = 'open' RETURNING id", {id})
            .empty()) {
      Fail(ErrorKind::kConflict, "another process closed a reject");
    }
  }
}

void StoreRejects(Database& database, int64_t task_id, const std::string& run_tid, std::span<const Reject> rejects,
                  const std::string& scope) {
  constexpr std::string_view kInsert = R"(
      INSERT INTO rejects (task_id, table_id, run_tid, state, error, input, input_hash, origin_tid, origin_row, source,
                           line, rejected_ms)
      SELECT $1, $2, $3, 'open', $4, $5, $6, $7, $8, $9, $10, $11
       WHERE NOT EXISTS (SELECT 1 FROM rejects WHERE task_id = $1 AND state IN ('open', 'dismissed')
                                                 AND input_hash = $6 AND run_tid <> $3))";
  const int64_t now_ms = database.NowMs();
  for (const Reject& reject : rejects) {
    const std::optional<SourceLine> origin = OriginOf(database, reject);
    database.Query(kInsert, {task_id, reject.table_id, run_tid, reject.error, reject.input,
                             HashOf(scope + reject.input), reject.origin_tid, reject.origin_row,
                             origin ? Cell(origin->source) : Cell(), origin ? Cell(origin->line) : Cell(), now_ms});
  }
}

void CloseSupersededRejects(Database& database, const std::string& origin_tid, int64_t origin_row) {
  database.Query("UPDATE rejects SET state = 'superseded' WHERE origin_tid = $1 AND origin_row = $2 AND state = 'open'",
                 {origin_tid, origin_row});
}

}  // namespace ingot
