#include "storage/catalog/seals.h"

#include <nlohmann/json.hpp>

#include "base/core/error.h"
#include "base/core/text.h"
#include "storage/catalog/definition_rows.h"
#include "storage/catalog/edits.h"
#include "storage/catalog/kept_generations.h"
#include "storage/catalog/sha256.h"
#include "storage/catalog/suggestions.h"
#include "storage/catalog/table_upkeep.h"

namespace ingot {
namespace {

constexpr std::string_view kSelectSeals = R"(
    SELECT id, name, table_id, condition_sql, filter_sql, caller, row_count, digest, present_digest, evidence_digest,
           open_items, version, lake
      FROM seals)";

std::string EncodeLake(const Snapshot& lake) {
  nlohmann::json all = {{"definitions", EncodeDefinitions(*lake.definitions)}, {"windows", nlohmann::json::array()}};
  for (const auto& [id, state] : lake.tables) {
    all["tables"].push_back({id, state.generation, state.version, state.rows, state.first_replacement.value_or(0),
                             state.expired_version, state.retractions_version, EncodeRetractions(*state.retractions)});
  }
  for (const auto& [key, window] : lake.windows) all["windows"].push_back({key.task_id, key.table_id, window.version});
  return all.dump();
}

Snapshot DecodeLake(Database& database, const std::string& text, int64_t seal_id, int64_t version) {
  const nlohmann::json all = nlohmann::json::parse(text);
  Snapshot lake = {
      .definitions = std::make_shared<const Definitions>(DecodeDefinitions(database, all.at("definitions"))),
      .now_ms = version,
      .version = version};
  for (const nlohmann::json& table : all.at("tables")) {
    lake.tables[table.at(0)] = {
        .generation = table.at(1),
        .version = table.at(2),
        .rows = table.at(3),
        .first_replacement = table.at(4) != 0 ? std::optional(table.at(4).get<int64_t>()) : std::nullopt,
        .expired_version = table.at(5),
        .retractions_version = table.at(6),
        .retractions = std::make_shared<const Retractions>(DecodeRetractions(table.at(7))),
        .last_lake_version = version,
        .seal_id = seal_id};
  }
  for (const nlohmann::json& window : all.at("windows")) lake.windows[{window.at(0), window.at(1)}] = {window.at(2)};
  return lake;
}

Seal SealIn(Database& database, const Row& row) {
  Seal seal = {row.Int(0),  row.Text(1), row.Int(2),  row.Text(3), row.Text(4),
               row.Text(5), row.Int(6),  row.Text(7), row.Text(8), row.Text(9)};
  seal.open_items = Split(row.Text(10), '\n');
  seal.lake = DecodeLake(database, row.Text(12), seal.id, row.Int(11));
  return seal;
}

}  // namespace

std::optional<Seal> FindSeal(Database& database, const std::string& name) {
  if (!IsValidUtf8(name) || name.contains('\0')) return std::nullopt;
  const std::vector<Row> found = database.Query(std::format("{} WHERE lower(name) = lower($1)", kSelectSeals), {name});
  return found.empty() ? std::nullopt : std::optional(SealIn(database, found.front()));
}

Seal GetSeal(Database& database, const std::string& name) {
  std::optional<Seal> seal = FindSeal(database, name);
  if (!seal)
    Fail(ErrorKind::kNotFound, "there is no seal named '{}'; ingot seal list shows them", Abbreviate(name, 200));
  return std::move(*seal);
}

std::vector<Seal> AllSeals(Database& database) {
  std::vector<Seal> seals;
  for (const Row& row : database.Query(std::format("{} ORDER BY id", kSelectSeals), {}))
    seals.push_back(SealIn(database, row));
  return seals;
}

const Table& SealedTableNamed(const Seal& seal, const Definitions& present, const std::string& name) {
  const Definitions& sealed = *seal.lake.definitions;
  const Table* table = sealed.tables.contains(name) ? sealed.FindTable(name) : sealed.FindTableOfView(name);
  if (table == nullptr && present.tables.contains(name)) table = sealed.FindTable(present.GetTable(name).id);
  if (table == nullptr) {
    if (!LimitedSuggestions::Allow(seal.table().name))
      Fail(ErrorKind::kNotFound, "the seal {} does not hold {}", seal.name, name);
    Fail(ErrorKind::kNotFound, "the seal {} does not hold {}, but only {} and what that was made from", seal.name, name,
         seal.table().name);
  }
  return *table;
}

bool IsSealed(Database& database, int64_t table_id) {
  return !database
              .Query("SELECT 1 FROM segments WHERE table_id = $1 AND seal_id > 0 AND state = 'sealed' LIMIT 1",
                     {table_id})
              .empty();
}

std::vector<std::pair<Generation, std::vector<Segment>>> SegmentsOfSeal(Database& database, const Seal& seal) {
  std::vector<std::pair<Generation, std::vector<Segment>>> all;
  for (const int64_t table_id : std::views::keys(seal.lake.tables)) {
    const Generation generation = seal.lake.GenerationOf(table_id);
    all.emplace_back(generation, LiveSegments(database, generation, seal.lake.version));
  }
  for (const KeptGeneration& kept : KeptGenerationsOfSeal(database, seal.id))
    all.emplace_back(kept.generation, KeptSegments(database, kept));
  return all;
}

std::string EvidenceDigestOf(Database& database, int64_t seal_id) {
  Sha256 digest;
  digest.Add(database.Query("SELECT lake FROM seals WHERE id = $1", {seal_id}).at(0).Text(0));
  for (const Row& segment : database.Query(R"(SELECT table_id, generation, version, checksum FROM segments
                                               WHERE seal_id = $1 AND state = 'sealed' ORDER BY 1, 2, 3, 4)",
                                           {seal_id}))
    digest.Add(std::format("\n{} {} {} {}", segment.Int(0), segment.Int(1), segment.Int(2), segment.Text(3)));
  return digest.Finish();
}

void SetPresentDigest(Database& database, int64_t seal_id, const std::string& digest) {
  database.Transaction(Access::kWrite, [&] {
    database.Query("UPDATE seals SET present_digest = $2 WHERE id = $1 AND present_digest = ''", {seal_id, digest});
  });
}

void Apply(const CreateSeal& edit, const EditScope& in) {
  const Seal& seal = *edit.seal;
  Database& database = in.database;
  if (FindSeal(database, seal.name)) Fail(ErrorKind::kConflict, "another process has made a seal of that name");
  constexpr std::string_view kInsert = R"(
      INSERT INTO seals (name, table_id, table_name, condition_sql, filter_sql, version, tid, created_ms, caller, row_count,
                         digest, present_digest, evidence_digest, open_items, lake)
      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $11, '', $12, $13) RETURNING id)";
  const int64_t id = database
                         .Query(kInsert, {seal.name, seal.table_id, seal.table().name, seal.condition, seal.filter,
                                          seal.lake.version, in.tid, database.NowMs(), seal.caller, seal.rows,
                                          seal.digest, Join(seal.open_items, "\n"), EncodeLake(seal.lake)})
                         .at(0)
                         .Int(0);
  for (const int64_t segment_id : edit.segment_ids) {
    const std::vector<Row> found = database.Query(
        "SELECT table_id, generation, added_version, retired_version FROM segments WHERE id = $1", {segment_id});
    if (found.empty()) Fail(ErrorKind::kConflict, "the commit was refused: a segment was cleaned up meanwhile");
    const Row& segment = found.front();
    ShareSegment(database, segment_id,
                 {{segment.Int(0), segment.Int(1), id},
                  "sealed",
                  segment.Int(2),
                  segment.Int(3) > seal.lake.version ? kNever : segment.Int(3)});
  }
  database.Query("UPDATE seals SET evidence_digest = $2 WHERE id = $1", {id, EvidenceDigestOf(database, id)});
}

void Apply(const DropSeal& edit, const EditScope& in) {
  Database& database = in.database;
  if (database.Query("DELETE FROM seals WHERE id = $1 RETURNING id", {edit.seal_id}).empty())
    Fail(ErrorKind::kNotFound, "another process has dropped the seal");
  database.Query(R"(UPDATE segments SET state = 'retired', retired_version = $2, retired_ms = $3
                     WHERE seal_id = $1 AND state = 'sealed')",
                 {edit.seal_id, in.version, database.NowMs()});
  for (const Row& purged : database.Query(
           "SELECT id FROM tables WHERE purged = 1 AND id IN (SELECT table_id FROM segments WHERE seal_id = $1)",
           {edit.seal_id}))
    ForgetPurgedTable(database, purged.Int(0));
}

}  // namespace ingot
