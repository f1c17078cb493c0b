#include "storage/catalog/erasures.h"

#include <nlohmann/json.hpp>

#include "base/core/error.h"
#include "base/core/hash.h"
#include "storage/catalog/commit.h"
#include "storage/catalog/history.h"
#include "storage/catalog/losses.h"
#include "storage/catalog/seals.h"
#include "storage/catalog/staging.h"

namespace ingot {
namespace {

struct TextColumn {
  const char* table;
  const char* column;
};

// Each table has a serial `id`.
constexpr auto kPlainTexts = std::to_array<TextColumn>({{"rejects", "error"},
                                                        {"rejects", "input"},
                                                        {"rejects", "source"},
                                                        {"sources", "name"},
                                                        {"seals", "open_items"},
                                                        {"query_log", "statement"},
                                                        {"query_log", "arguments"},
                                                        {"query_log", "error"},
                                                        {"alerts", "query"},
                                                        {"alert_instances", "labels"},
                                                        {"alert_instances", "details"}});

std::string EncodeSecret(const ErasureSecret& secret) {
  return nlohmann::json{{"condition", secret.condition},
                        {"forced", secret.is_forced},
                        {"values", secret.values},
                        {"tables", secret.table_ids}}
      .dump();
}

std::optional<ErasureSecret> DecodeSecret(const std::string& text) {
  if (text.empty()) return std::nullopt;
  const nlohmann::json secret = nlohmann::json::parse(text);
  return ErasureSecret{secret.at("condition"), secret.at("forced"), secret.at("values"), secret.at("tables")};
}

void RefuseUnless(bool holds, std::string_view otherwise) {
  if (!holds) Fail(ErrorKind::kConflict, "the commit was refused: {}", otherwise);
}

void Substitute(const ErasedRows::Substitution& substitution, const EditScope& in) {
  Database& database = in.database;
  const std::vector<Row> found = database.Query(
      R"(SELECT table_id, generation, seal_id, state, added_version, retired_version FROM segments
          WHERE id = $1 AND (state IN ('live', 'sealed') OR (state = 'retired' AND retired_ms IS NULL)))",
      {substitution.old_id});
  RefuseUnless(!found.empty(), "a segment was merged or expired meanwhile");
  const Row& old = found.front();
  for (const int64_t id : substitution.new_ids)
    ShareSegment(database, id, {{old.Int(0), old.Int(1), old.Int(2)}, old.Text(3), old.Int(4), old.Int(5)});
  database.Query(
      "UPDATE segments SET state = 'retired', added_version = $2, retired_version = $2, retired_ms = $3 WHERE id = $1",
      {substitution.old_id, in.version, database.NowMs()});
  if (old.Text(3) == "live")
    database.Query("UPDATE tables SET row_count = row_count - $2 WHERE id = $1",
                   {old.Int(0), substitution.removed_rows});
}

// Otherwise the rows may have got copies that it does not know of.
void RequireNoNewCopies(const ErasedRows& rows, Database& database) {
  RefuseUnless(!IsAnythingStaged(database), "a rebuild has begun meanwhile");
  for (const auto& [table_id, version] : rows.table_versions) {
    RefuseUnless(database.Query("SELECT version FROM tables WHERE id = $1", {table_id}).at(0).Int(0) == version,
                 "a table was written meanwhile");
  }
  std::set<int64_t> seal_ids;
  for (const Row& seal : database.Query("SELECT id FROM seals", {})) seal_ids.insert(seal.Int(0));
  RefuseUnless(seal_ids == rows.seal_ids, "a seal was made or dropped meanwhile");
}

void RecordErasedRows(Database& database, int64_t table_id, const std::map<int64_t, int64_t>& rows, int64_t version) {
  for (const auto& [of_version, count] : rows)
    database.Query("INSERT INTO erased_rows VALUES ($1, $2, $3, $4)", {table_id, of_version, count, version});
}

}  // namespace

Erasure RecordErasure(Database& database, const Table& table, const ErasureSecret& secret, const std::string& caller) {
  Erasure erasure = {.table_id = table.id, .secret = secret};
  database.Transaction(Access::kWrite, [&] {
    erasure.started_ms = database.NowMs();
    erasure.asked_version = LakeVersion(database);
    erasure.id = database
                     .Query(R"(INSERT INTO erasures (table_id, table_name, caller, started_ms, asked_version, secret)
                                   VALUES ($1, $2, $3, $4, $5, $6) RETURNING id)",
                            {table.id, table.name, caller, erasure.started_ms, erasure.asked_version,
                             EncodeSecret(*erasure.secret)})
                     .at(0)
                     .Int(0);
  });
  return erasure;
}

void ForgetErasure(Database& database, int64_t id) {
  database.Transaction(Access::kWrite,
                       [&] { database.Query("DELETE FROM erasures WHERE id = $1 AND tid IS NULL", {id}); });
  database.Compact({"erasures"});
}

std::vector<Erasure> UnfinishedErasures(Database& database) {
  std::vector<Erasure> erasures;
  for (const Row& row : database.Query(R"(SELECT id, table_id, started_ms, asked_version, secret, version, swept_version
                                            FROM erasures WHERE finished_ms IS NULL ORDER BY id)",
                                       {})) {
    erasures.push_back({row.Int(0), row.Int(1), row.Int(2), row.Int(3), DecodeSecret(row.Text(4)), row.OptionalInt(5),
                        row.OptionalInt(6)});
  }
  return erasures;
}

void CondemnOlderObjects(Database& database, const std::set<int64_t>& table_ids, int64_t version) {
  database.Transaction(Access::kWrite, [&] {
    for (const int64_t table_id : table_ids) {
      database.Query(R"(UPDATE segments SET state = 'condemned'
                         WHERE table_id = $1 AND state = 'retired' AND retired_version <= $2 AND retired_ms IS NOT NULL)",
                     {table_id, version});
      database.Query("UPDATE iceberg_objects SET until_ms = 0 WHERE object_key LIKE $1",
                     {std::format("iceberg/{}/%", table_id)});
    }
  });
}

void NoteSwept(Database& database, int64_t id) {
  database.Transaction(Access::kWrite, [&] {
    database.Query("UPDATE erasures SET swept_version = $2 WHERE id = $1", {id, AllocateVersion(database)});
  });
}

int64_t LastSweptVersion(Database& database) {
  return database.Query("SELECT max(swept_version) FROM erasures", {}).at(0).OptionalInt(0).value_or(0);
}

bool FinishErasure(Database& database, int64_t id) {
  database.Transaction(Access::kWrite, [&] { database.Query("UPDATE erasures SET secret = '' WHERE id = $1", {id}); });
  std::set<std::string> tables = {"erasures", "segments", "code", "runs", "skipped_copies", "alert_notices"};
  for (const TextColumn& text : kPlainTexts) tables.insert(text.table);
  if (!database.Compact({tables.begin(), tables.end()})) return false;
  database.Transaction(Access::kWrite, [&] {
    database.Query("UPDATE erasures SET finished_ms = $2 WHERE id = $1", {id, database.NowMs()});
  });
  return true;
}

int64_t ErasedVersionOf(Database& database, int64_t table_id) {
  const std::vector<Row> rows = database.Query("SELECT erased_version FROM tables WHERE id = $1", {table_id});
  return rows.empty() ? 0 : rows.front().Int(0);
}

int64_t CountErasedRows(Database& database, Generation generation, VersionRange versions, int64_t since_version) {
  const std::vector<Row> counts = database.Query(
      "SELECT version, row_count FROM erased_rows WHERE table_id = $1 AND version > $2 AND version <= $3 AND "
      "erased_version > $4",
      {generation.table_id, versions.after, versions.up_to, since_version});
  const std::vector<Loss> losses = counts.empty() ? std::vector<Loss>() : LossesOf(database, generation.table_id);
  int64_t rows = 0;
  for (const Row& count : counts) {
    // A generation's number is the version at which its rebuild began.
    const auto has_replaced = [&](const Loss& loss) {
      return loss.cause == kRebuild && loss.generation <= generation.number && loss.intact_version < count.Int(0) &&
             count.Int(0) < loss.generation;
    };
    if (std::ranges::none_of(losses, has_replaced)) rows += count.Int(1);
  }
  return rows;
}

std::vector<std::string> TidsOfErasures(Database& database) {
  std::vector<std::string> tids;
  for (const Row& row : database.Query("SELECT tid FROM erasures WHERE tid IS NOT NULL", {}))
    tids.push_back(row.Text(0));
  return tids;
}

Tombstones::Tombstones(Database& database, int64_t table_id) {
  for (const Row& row : database.Query("SELECT hash FROM tombstones WHERE table_id = $1", {table_id}))
    hashes_.insert(row.Int(0));
}

int64_t Tombstones::OfLine(std::string_view entry) { return static_cast<int64_t>(ShortHashOf(entry)); }

int64_t Tombstones::OfKey(std::span<const std::optional<std::string_view>> key) {
  std::string text;
  for (const std::optional<std::string_view>& cell : key) text.append(cell.value_or("")).push_back('\0');
  return OfLine(text);
}

void ScrubPlainTexts(Database& database, const TextScrub& scrub) {
  constexpr int64_t kPageRows = 1000;
  for (const auto& [table, column] : kPlainTexts) {
    const std::string select =
        std::format("SELECT id, {1} FROM {0} WHERE id > $1 AND {1} IS NOT NULL ORDER BY id LIMIT $2", table, column);
    for (std::vector<Row> page = {{{int64_t{0}}}};
         !(page = database.Query(select, {page.back().Int(0), kPageRows})).empty();) {
      std::vector<std::vector<Cell>> changed;
      for (const Row& row : page) {
        if (std::string text = scrub(row.Text(1)); text != row.Text(1))
          changed.push_back({row.Int(0), std::move(text)});
      }
      if (changed.empty()) continue;
      database.Transaction(Access::kWrite, [&] {
        for (const std::vector<Cell>& cells : changed)
          database.Query(std::format("UPDATE {} SET {} = $2 WHERE id = $1", table, column), cells);
      });
    }
  }
  for (const Row& copy : database.Query("SELECT table_id, name FROM skipped_copies", {})) {
    if (scrub(copy.Text(1)) == copy.Text(1)) continue;
    database.Transaction(Access::kWrite, [&] {
      database.Query("DELETE FROM skipped_copies WHERE table_id = $1 AND name = $2", copy.cells);
    });
  }
}

void ScrubCode(Database& database,
               const std::function<std::string(const std::string& hash, const std::string& sql)>& scrub) {
  constexpr std::string_view kPage = R"(
      SELECT hash, text FROM code
       WHERE hash > $1 AND hash NOT IN (SELECT code_hash FROM tasks UNION ALL SELECT code_hash FROM views)
       ORDER BY hash LIMIT 100)";
  for (std::vector<Row> page = {{{""}}}; !(page = database.Query(kPage, {page.back().Text(0)})).empty();) {
    for (const Row& code : page) {
      const std::string sql = scrub(code.Text(0), code.Text(1));
      if (sql == code.Text(1)) continue;
      database.Transaction(Access::kNote,
                           [&] { database.Query("UPDATE code SET text = $2 WHERE hash = $1", {code.Text(0), sql}); });
    }
  }
}

void StoreScrubbedRun(Database& database, const Row& run) {
  database.Transaction(Access::kNote, [&] {
    database.Query("UPDATE runs SET error = $2, instance = $3, messages = $4 WHERE tid = $1",
                   {run.cells[RunColumn::kTid], run.cells[RunColumn::kError], run.cells[RunColumn::kInstance],
                    run.cells[RunColumn::kMessages]});
  });
}

std::set<std::string> RunsRejecting(Database& database, const std::set<std::pair<std::string, int64_t>>& origins) {
  std::set<std::string> tids;
  for (const Row& reject : database.Query("SELECT origin_tid, origin_row, run_tid FROM rejects", {})) {
    if (origins.contains({reject.Text(0), reject.Int(1)})) tids.insert(reject.Text(2));
  }
  return tids;
}

void Apply(const EraseRows& edit, const EditScope& in) {
  const ErasedRows& rows = *edit.rows;
  Database& database = in.database;
  std::set<int64_t> new_ids;
  for (const ErasedRows::Substitution& substitution : rows.substitutions) {
    Substitute(substitution, in);
    new_ids.insert(substitution.new_ids.begin(), substitution.new_ids.end());
  }
  for (const int64_t id : new_ids) database.Query("DELETE FROM segments WHERE id = $1", {id});
  database.Query("UPDATE erasures SET version = $2, swept_version = NULL WHERE id = $1 AND tid IS NOT NULL",
                 {rows.erasure_id, in.version});
  if (!rows.secret) return;

  RequireNoNewCopies(rows, database);
  for (const auto& [table_id, erased] : rows.tables) {
    RecordErasedRows(database, table_id, erased.rows, in.version);
    if (erased.has_lost_live_rows)
      RecordRemoval(database, table_id, kErasure, {erased.rows.begin()->first - 1, erased.rows.rbegin()->first},
                    in.version);
    for (const int64_t hash : erased.tombstones)
      database.Query("INSERT INTO tombstones VALUES ($1, $2) ON CONFLICT DO NOTHING", {table_id, hash});
    database.Query("UPDATE tables SET erased_version = $2 WHERE id = $1", {table_id, in.version});
  }
  for (const Row& reject : database.Query("SELECT origin_tid, origin_row, id FROM rejects", {})) {
    if (rows.origins.contains({reject.Text(0), reject.Int(1)}))
      database.Query("DELETE FROM rejects WHERE id = $1", {reject.Int(2)});
  }
  for (const auto& [id, seal] : rows.seals) {
    database.Query("UPDATE seals SET condition_sql = $2, filter_sql = $3, present_digest = '' WHERE id = $1",
                   {id, seal.condition, seal.filter});
  }
  for (const int64_t id : rows.seal_ids)
    database.Query("UPDATE seals SET evidence_digest = $2 WHERE id = $1", {id, EvidenceDigestOf(database, id)});
  RefuseUnless(
      !database
           .Query("UPDATE erasures SET tid = $2, version = $3, row_count = $4, secret = $5 WHERE id = $1 AND tid "
                  "IS NULL RETURNING id",
                  {rows.erasure_id, in.tid, in.version, rows.row_count, EncodeSecret(*rows.secret)})
           .empty(),
      "another process has carried the erasure out");
}

void Apply(const LeaveOutErased& edit, const EditScope& in) {
  RecordErasedRows(in.database, edit.table_id, {{in.version, edit.lines}}, in.version);
}

}  // namespace ingot
