#include "storage/catalog/staging.h"

#include "base/core/error.h"
#include "storage/catalog/commit.h"
#include "storage/catalog/commit_log.h"
#include "storage/catalog/kept_generations.h"
#include "storage/catalog/links.h"
#include "storage/catalog/losses.h"

namespace ingot {

void Apply(const StageTable& edit, const EditScope& in) {
  const auto& [live, staged, kept_version, kept_arrival, kept] = edit;
  Database& database = in.database;
  int64_t rows = 0;
  for (const Segment& segment : kept) {
    ShareSegment(database, segment.id, {{live.table_id, staged}, "live", in.version});
    rows += segment.rows;
  }
  database.Query(R"(INSERT INTO staged_tables
                    SELECT id, $2, $3, $4, CASE WHEN first_replacement <= $3 THEN first_replacement END FROM tables WHERE id = $1)",
                 {live.table_id, staged, kept_version, rows});
  if (kept_version == 0) return;
  InheritBrokenLinks(database, live, staged);
  // The commits stay told under the old generation, but tasks below may have yet to read their rows.
  database.Query(
      R"(INSERT INTO commits
                    SELECT table_id, $3, CASE WHEN version < $4 THEN version ELSE $4 END, parent_version, NULL, row_count,
                           replaced_rows, bytes, CASE WHEN version <= $4 THEN arrival ELSE $5 END, is_stretch, NULL
                      FROM commits
                     WHERE table_id = $1 AND generation = $2 AND (version <= $4 OR (is_stretch = 1 AND parent_version < $4 AND $5 > $6)))",
      {live.table_id, live.number, staged, kept_version, kept_arrival, LastArrival(database, live, kept_version)});
}

void ShowStaged(Database& database, Snapshot& snapshot) {
  for (const Row& row :
       database.Query("SELECT id, generation, version, row_count, first_replacement FROM staged_tables", {})) {
    TableState& state = snapshot.tables[row.Int(0)];
    state = {row.Int(1), row.Int(2), row.Int(3), row.OptionalInt(4), state.retention_ms, state.merge_span_ms};
  }
}

bool IsAnythingStaged(Database& database) { return !database.Query("SELECT 1 FROM staged_tables", {}).empty(); }

namespace {

void SwapTable(const SwapTables::Replaced& replaced, Generation staged, const EditScope& in) {
  const auto& [database, tid, version] = in;
  const Generation live = replaced.live;
  const int64_t kept_version = replaced.kept_version;
  const std::vector<Row> found = database.Query(
      "DELETE FROM staged_tables WHERE id = $1 AND generation = $2 RETURNING version, row_count, first_replacement",
      {staged.table_id, staged.number});
  if (found.empty()) Fail(ErrorKind::kInvalid, "another rebuild has taken the place of this one");
  const Row& next = found.front();
  const std::vector<Row> swapped = database.Query(
      R"(UPDATE tables SET generation = $4, version = $5, row_count = $6, first_replacement = $7,
                           expired_version = CASE WHEN expired_version < $8 THEN expired_version ELSE $8 END
          WHERE id = $1 AND generation = $2 AND version = $3 AND dropped_ms IS NULL RETURNING id)",
      {staged.table_id, live.number, replaced.version, staged.number, version, next.Int(1), next.cells[2],
       kept_version});
  if (swapped.empty()) Fail(ErrorKind::kConflict, "the commit was refused: a table was written meanwhile");
  RetireAll(database, {staged.table_id, live.number}, version, database.NowMs());
  KeepGeneration(database, {live, version, replaced.reader_ids});
  if (kept_version == 0 && replaced.reader_ids.empty()) ForgetReader(database, live.table_id);
  for (const int64_t task_id : replaced.task_ids) {
    SwapRejects(database, task_id, kept_version);
    // Its failures were on input that has now been read or taken back, or else it fails again.
    database.Query("UPDATE runs SET task_id = NULL WHERE task_id = $1 AND status = 'failed'", {task_id});
  }
  database.Query("INSERT INTO commits VALUES ($1, $2, $3, $4, $5, 0, 0, 0, $6, 0, NULL)",
                 {staged.table_id, staged.number, version, next.Int(0), tid, LastArrival(database, staged)});
  database.Query("DELETE FROM commits WHERE table_id = $1 AND generation = $2 AND tid IS NULL",
                 {staged.table_id, live.number});
  RecordLoss(database, staged.table_id, {kRebuild, staged.number, kept_version, version});
}

}  // namespace

void Apply(const Redefine& edit, const EditScope& in) { StoreDefinitions(in.database, edit.before, edit.after); }

void Apply(const SwapTables& edit, const EditScope& in) {
  RequireDefinitions(in.database, edit.definitions_revision);
  for (const auto& [key, version, start_version, hindsight_ms] : edit.windows)
    SetWindow(in.database, key, version.value_or(in.version), start_version, hindsight_ms);
  for (const SwapTables::Replaced& table : edit.tables) SwapTable(table, {table.live.table_id, edit.generation}, in);
}

void DiscardStaging(Database& database) {
  if (!IsAnythingStaged(database)) return;
  database.Transaction(Access::kWrite, [&] {
    const int64_t version = AllocateVersion(database);
    for (const Row& row : database.Query("DELETE FROM staged_tables RETURNING id, generation", {})) {
      RetireAll(database, {row.Int(0), row.Int(1)}, version, 0);
      database.Query("DELETE FROM commits WHERE table_id = $1 AND generation = $2", row.cells);
    }
    database.Query("DELETE FROM rejects WHERE state IN ('staged', 'staged_retried')", {});
  });
}

}  // namespace ingot
