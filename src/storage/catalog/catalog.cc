#include "storage/catalog/catalog.h"

#include <ranges>
#include <thread>

#include "base/core/clock.h"
#include "base/core/error.h"
#include "base/core/limits.h"
#include "base/core/text.h"
#include "storage/catalog/commit.h"
#include "storage/catalog/definition_rows.h"
#include "storage/catalog/nodes.h"
#include "storage/catalog/schema.h"

namespace ingot {
namespace {

// `last` may be null.
void ReadStates(Database& database, const Snapshot* last, Snapshot& snapshot) {
  constexpr std::string_view kTables = R"(
      SELECT id, generation, tables.version, row_count, first_replacement, retention_ms, merge_span_ms, expired_version,
             coalesce(retractions.version, 0)
        FROM tables LEFT JOIN retractions ON table_id = id WHERE dropped_ms IS NULL)";
  for (const Row& row : database.Query(kTables, {})) {
    TableState& state = snapshot.tables[row.Int(0)];
    state = {row.Int(1),         row.Int(2),         row.Int(3), row.OptionalInt(4),
             row.OptionalInt(5), row.OptionalInt(6), row.Int(7), row.Int(8)};
    if (state.retractions_version == 0) continue;
    const TableState known = last != nullptr ? last->StateOf(row.Int(0)) : TableState();
    state.retractions = known.retractions_version == state.retractions_version
                            ? known.retractions
                            : std::make_shared<const Retractions>(ReadRetractions(database, row.Int(0)));
  }
  constexpr std::string_view kWindows = R"(
      SELECT task_id, table_id, version, last_run_ms, tick_ms, start_version,
             (SELECT min(tried_ms) FROM rejects WHERE task_id = windows.task_id AND state = 'open' AND tried_ms IS NOT NULL),
             hindsight_ms
        FROM windows)";
  for (const Row& row : database.Query(kWindows, {}))
    snapshot.windows[{row.Int(0), row.Int(1)}] = {row.Int(2), row.OptionalInt(3), row.Int(4),
                                                  row.Int(5), row.OptionalInt(6), row.Int(7)};
}

}  // namespace

TableState Snapshot::StateOf(int64_t table_id) const {
  const auto found = tables.find(table_id);
  return found == tables.end() ? TableState{} : found->second;
}

Generation Snapshot::GenerationOf(int64_t table_id) const {
  const TableState state = StateOf(table_id);
  return {table_id, state.generation, state.seal_id};
}

Window Snapshot::WindowOf(const Trigger& trigger) const { return windows.at({trigger.task_id, trigger.table_id}); }

Catalog::Catalog(std::unique_ptr<Database> database) : database_(std::move(database)) { Migrate(*database_); }

Snapshot Catalog::Pin() {
  // Held first, or its segments could go between the read and the hold.
  const std::shared_ptr<AdvisoryLock> hold = database_->Hold(kSnapshotHolds, LakeVersion(*database_));
  // Not locked while the database is asked, or every query would wait for the round trips of the others.
  std::unique_lock lock(mutex_);
  std::shared_ptr<const Snapshot> read = last_;
  lock.unlock();
  int64_t now_ms = 0;
  database_->Transaction(Access::kRead, [&] {
    const Row lake = database_->Query("SELECT definitions_revision, version FROM lake", {}).at(0);
    const bool has_definitions = read && read->definitions->revision == lake.Int(0);
    if (!has_definitions || read->version != lake.Int(1)) {
      Snapshot fresh = {.definitions = has_definitions
                                           ? read->definitions
                                           : std::make_shared<const Definitions>(ReadDefinitions(*database_)),
                        .version = lake.Int(1)};
      ReadStates(*database_, read.get(), fresh);
      read = std::make_shared<const Snapshot>(std::move(fresh));
    }
    now_ms = database_->NowMs();
  });
  lock.lock();
  last_ = read;
  lock.unlock();
  Snapshot snapshot = *read;
  snapshot.hold = hold;
  snapshot.now_ms = now_ms;
  return snapshot;
}

int64_t Catalog::OldestHeldVersion() {
  const int64_t version = LakeVersion(*database_);
  return database_->LowestHeld(kSnapshotHolds, 0, version).value_or(version);
}

int64_t Catalog::OldestPinnedVersion() {
  const int64_t held = OldestHeldVersion();
  // Read second, as a pin is made under a hold.
  const Row pinned = database_->Query("SELECT min(version) FROM pins WHERE until_ms > $1", {database_->NowMs()}).at(0);
  return std::min(held, pinned.OptionalInt(0).value_or(held));
}

void StoreDefinitions(Database& database, const Snapshot& before, const Snapshot& after) {
  Check(after.definitions->revision == before.definitions->revision + 1);
  RequireDefinitions(database, before.definitions->revision);
  WriteDefinitions(database, *before.definitions, *after.definitions);
  for (const auto& [task_id, table_id] : std::views::keys(before.windows)) {
    if (!after.windows.contains({task_id, table_id}))
      database.Query("DELETE FROM windows WHERE task_id = $1 AND table_id = $2", {task_id, table_id});
  }
  for (const auto& [key, window] : after.windows) {
    if (before.windows.contains(key)) continue;
    database.Query("INSERT INTO windows (task_id, table_id, version, start_version) VALUES ($1, $2, $3, $3)",
                   {key.task_id, key.table_id, window.version});
  }
}

void Catalog::Define(const Snapshot& before, const Snapshot& after) {
  database_->Transaction(Access::kWrite, [&] { StoreDefinitions(*database_, before, after); });
}

void Catalog::Reserve(const Snapshot& before, const Snapshot& after) {
  database_->Transaction(Access::kWrite, [&] {
    RequireDefinitions(*database_, before.definitions->revision);
    ReserveIds(*database_, *before.definitions, *after.definitions);
  });
}

std::unique_ptr<AdvisoryLock> Catalog::AwaitTurn(int64_t table_id) {
  return AwaitLock(TurnLockOf(table_id), kTurnWaitMsMax);
}

std::unique_ptr<AdvisoryLock> Catalog::AwaitLock(const std::string& name, int wait_ms) {
  const std::chrono::milliseconds pause(database_->is_shared() ? 25 : 2);
  for (const int64_t end_ms = SteadyMs() + wait_ms;; std::this_thread::sleep_for(pause)) {
    if (auto lock = database_->TryLock(name)) return lock;
    if (SteadyMs() >= end_ms) return nullptr;
  }
}

void RequireDefinitions(Database& database, int64_t revision) {
  if (database.Query("SELECT definitions_revision FROM lake", {}).at(0).Int(0) != revision) {
    Fail(ErrorKind::kConflict, "another process changed the definitions");
  }
}

void SetWindow(Database& database, WindowKey key, int64_t version, int64_t start_version, int64_t hindsight_ms) {
  database.Query(
      "UPDATE windows SET version = $3, start_version = $4, hindsight_ms = $5 WHERE task_id = $1 AND table_id = $2",
      {key.task_id, key.table_id, version, start_version, hindsight_ms});
}

void DeleteExpiredPins(Database& database) {
  const std::vector<Cell> now = {database.NowMs()};
  if (database.Query("SELECT 1 FROM pins WHERE until_ms <= $1 LIMIT 1", now).empty()) return;
  database.Transaction(Access::kNote, [&] { database.Query("DELETE FROM pins WHERE until_ms <= $1", now); });
}

Table EnsureLandingTable(Catalog& catalog, Reporter& reporter, const std::string& name, TableKind kind, bool dry_run) {
  Table table = RetryConflicts([&] {
    const Snapshot before = catalog.Pin();
    if (const Table* existing = before.definitions->FindTable(name)) return *existing;
    CheckNameIsFree(*before.definitions, name, kind);
    const auto definitions = std::make_shared<Definitions>(*before.definitions);
    ++definitions->revision;
    Table& made = definitions->tables[name] = AbilitiesOf(kind).holds_lines ? BronzeTable(name) : TelemetryTable(name);
    made.id = definitions->next_id++;
    if (dry_run) return made;
    Snapshot after = before;
    after.definitions = definitions;
    catalog.Define(before, after);
    reporter.Note(std::format("created {} table {}", KindName(kind), name));
    return made;
  });
  if (table.kind == kind) return table;
  Fail(ErrorKind::kInvalid, "{} is not a {} table; land in one, and let a task fill {}", name, KindName(kind), name);
}

}  // namespace ingot
