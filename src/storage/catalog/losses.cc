#include "storage/catalog/losses.h"

#include "storage/catalog/rejects.h"

#include <ranges>

#include "base/core/error.h"
#include "storage/catalog/edits.h"
#include "storage/catalog/links.h"
#include "storage/catalog/staging.h"

namespace ingot {
namespace {

void ForgetCounts(Database& database, int64_t table_id) {
  database.Query("DELETE FROM non_json_counts WHERE table_id = $1", {table_id});
}

}  // namespace

std::vector<Loss> LossesOf(Database& database, int64_t table_id) {
  std::vector<Loss> losses;
  for (const Row& row : database.Query(
           "SELECT cause, generation, intact_version, version FROM losses WHERE table_id = $1 ORDER BY version",
           {table_id})) {
    losses.push_back({row.Text(0), row.Int(1), row.Int(2), row.Int(3)});
  }
  return losses;
}

const Loss* ReplacementOf(std::span<const Loss> losses, int64_t generation, int64_t version) {
  const auto found = std::ranges::find_if(losses, [&](const Loss& loss) {
    return loss.cause == kRebuild && loss.generation > generation && loss.intact_version < version;
  });
  return found == losses.end() ? nullptr : &*found;
}

int64_t GenerationAt(std::span<const Loss> losses, int64_t version) {
  int64_t generation = 1;
  for (const Loss& loss : losses) {
    if (loss.cause == kRebuild && loss.version <= version) generation = loss.generation;
  }
  return generation;
}

void RecordLoss(Database& database, int64_t table_id, const Loss& loss) {
  database.Query(R"(INSERT INTO losses VALUES ($1, $2, $3, $4, $5) ON CONFLICT (table_id, cause, generation) DO UPDATE
                       SET intact_version = CASE WHEN $4 < losses.intact_version THEN $4 ELSE losses.intact_version END, version = $5)",
                 {table_id, loss.cause, loss.generation, loss.intact_version, loss.version});
}

void RecordRemoval(Database& database, int64_t table_id, const char* cause, VersionRange versions, int64_t version) {
  RecordLoss(database, table_id, {cause, 0, versions.after, version});
  database.Query("UPDATE tables SET expired_version = $2 WHERE id = $1 AND expired_version < $2",
                 {table_id, versions.up_to});
  ForgetCounts(database, table_id);
}

void Apply(const ExpireRows& edit, const EditScope& in) {
  RequireDefinitions(in.database, edit.definitions_revision);
  if (in.database.Query("SELECT 1 FROM tables WHERE id = $1 AND retention_ms = $2", {edit.table_id, edit.retention_ms})
          .empty())
    Fail(ErrorKind::kConflict, "the commit was refused: the retention was changed meanwhile");
  if (IsAnythingStaged(in.database)) Fail(ErrorKind::kConflict, "a rebuild has begun meanwhile");
  RecordRemoval(in.database, edit.table_id, kRetention, edit.versions, in.version);
}

void Apply(const GiveUpSegment& edit, const EditScope& in) {
  const auto& [table_id, segment] = edit;
  Retire(in.database, {segment.id}, in.version);
  NoteLinksBroken(in.database, segment.id, in.version);
  in.database.Query("UPDATE tables SET row_count = row_count - $2 WHERE id = $1", {table_id, segment.rows});
  RecordRemoval(in.database, table_id, kRepair, {segment.first_version - 1, segment.version}, in.version);
}

void Apply(const RetractLandings& edit, const EditScope& in) {
  const Retraction& change = edit.change;
  StoreRetraction(in.database, edit.table_id, change, in.version);
  ForgetCounts(in.database, edit.table_id);
  if (change.undoes) return;
  CloseRetractedRejects(in.database, edit.table_id, change);
  for (const int64_t table_id : edit.rebuilt_ids) CloseRetractedRejects(in.database, table_id, change);
  const int64_t first = change.versions.empty() ? std::ranges::min(change.rows).version : change.versions.front();
  RecordLoss(in.database, edit.table_id, {kRetraction, in.version, first - 1, in.version});
}

void Apply(const HideLanding& edit, const EditScope& in) {
  StoreRetraction(in.database, edit.table_id, {.versions = {in.version}}, in.version);
}

}  // namespace ingot
