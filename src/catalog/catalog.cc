#include "catalog/catalog.h"

#include <thread>

#include "base/error.h"
#include "base/limits.h"
#include "catalog/definition_rows.h"
#include "catalog/schema.h"

namespace ingot {
namespace {

int64_t DefinitionsRevision(Database& database) {
  return database.Query("SELECT definitions_revision FROM lake", {}).at(0).Int(0);
}

}  // namespace

TableState Snapshot::StateOf(int64_t table_id) const {
  const auto found = tables.find(table_id);
  return found == tables.end() ? TableState{} : found->second;
}

Window Snapshot::WindowOf(const Trigger& trigger) const { return windows.at({trigger.task_id, trigger.table_id}); }

Catalog::Catalog(std::unique_ptr<Database> database) : database_(std::move(database)) { Migrate(*database_); }

Snapshot Catalog::Pin() {
  const std::scoped_lock lock(mutex_);
  Snapshot snapshot;
  database_->Transaction(Access::kRead, [&] {
    const Row lake = database_->Query("SELECT definitions_revision, version FROM lake", {}).at(0);
    snapshot.version = lake.Int(1);
    if (!definitions_ || definitions_->revision != lake.Int(0)) {
      definitions_ = std::make_shared<const Definitions>(ReadDefinitions(*database_));
    }
    snapshot.definitions = definitions_;
    for (const Row& row : database_->Query(
             "SELECT id, generation, version, row_count, first_replacement FROM tables WHERE dropped_ms IS NULL", {})) {
      snapshot.tables[row.Int(0)] = {row.Int(1), row.Int(2), row.Int(3), row.OptionalInt(4)};
    }
    for (const Row& row :
         database_->Query("SELECT task_id, table_id, version, last_run_ms, tick_ms FROM windows", {})) {
      snapshot.windows[{row.Int(0), row.Int(1)}] = {row.Int(2), row.OptionalInt(3), row.Int(4)};
    }
    snapshot.now_ms = database_->NowMs();
  });
  return snapshot;
}

void Catalog::Define(const Snapshot& before, const Snapshot& after) {
  Check(after.definitions->revision == before.definitions->revision + 1);
  database_->Transaction(Access::kWrite, [&] {
    if (DefinitionsRevision(*database_) != before.definitions->revision) {
      Fail(ErrorKind::kConflict, "another process changed the definitions");
    }
    WriteDefinitions(*database_, *before.definitions, *after.definitions);
    for (const auto& [key, window] : after.windows) {
      if (before.windows.contains(key)) continue;
      database_->Query("INSERT INTO windows (task_id, table_id, version) VALUES ($1, $2, $3)",
                       {key.task_id, key.table_id, window.version});
    }
  });
}

std::unique_ptr<AdvisoryLock> Catalog::AwaitTurn(int64_t table_id) {
  constexpr int kPollMs = 2;
  for (int waited_ms = 0; waited_ms < kTurnWaitMsMax; waited_ms += kPollMs) {
    if (auto lock = database_->TryLock(std::format("table-{}", table_id))) return lock;
    std::this_thread::sleep_for(std::chrono::milliseconds(kPollMs));
  }
  return nullptr;
}

}  // namespace ingot
