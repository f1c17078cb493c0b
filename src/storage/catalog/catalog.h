#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "base/core/limits.h"
#include "base/core/reporter.h"
#include "storage/catalog/definitions.h"
#include "storage/catalog/retractions.h"
#include "storage/catalog/segments.h"
#include "storage/db/database.h"

namespace ingot {

struct TableState {
  int64_t generation = 1;
  int64_t version = 0;
  int64_t rows = 0;  // Stored ones: old versions of keys and superseded lines count.
  // Before this version no key was updated or deleted, so a read has no old versions to hide.
  std::optional<int64_t> first_replacement;
  std::optional<int64_t> retention_ms;
  std::optional<int64_t> merge_span_ms;  // If it has been set.
  int64_t expired_version = 0;           // The highest of a row that has expired.
  int64_t retractions_version = 0;
  std::shared_ptr<const Retractions> retractions = NoRetractions();
  // Of a generation that a rebuild has replaced: the last version of the lake that had it.
  std::optional<int64_t> last_lake_version;
  int64_t seal_id = 0;  // Unless it is zero, the table is read as that seal holds it.

  // The longest time that a merged segment may cover.
  std::optional<int64_t> MergeSpanMs() const {
    return merge_span_ms.or_else(
        [&] { return retention_ms.transform([](int64_t ms) { return std::max<int64_t>(1, ms / 10); }); });
  }
};

// How far a task has read a table.
struct Window {
  int64_t version = 0;
  std::optional<int64_t> last_run_ms;
  int64_t tick_ms = 0;        // The last of a schedule that has been run.
  int64_t start_version = 0;  // Above zero if it began FROM NOW.
  // If rows of the task wait for a partner: the earliest time as of which one was last tried.
  std::optional<int64_t> tried_ms;
  int64_t hindsight_ms = 0;  // The arrival of its Hindsight's version, which a rebuild sets.
};

struct WindowKey {
  int64_t task_id;
  int64_t table_id;

  auto operator<=>(const WindowKey&) const = default;
};

// The lake at one moment. Its segments are looked up later, by the versions that added and retired them, and are not
// deleted for as long as a copy of it lives.
struct Snapshot {
  std::shared_ptr<const Definitions> definitions;
  int64_t now_ms = 0;
  int64_t version = 0;  // The highest committed.
  std::shared_ptr<AdvisoryLock> hold;
  std::map<int64_t, TableState> tables;
  std::map<WindowKey, Window> windows;
  // To see what an earlier run saw: every table reads as of this version, if it is past it.
  int64_t rewound_version = INT64_MAX;
  // Of the transaction that it is for, in order. `tables` counts them in. Null unless that has changed something.
  std::shared_ptr<const std::vector<UncommittedSegments>> uncommitted;

  // Empty for a table that is defined but not yet stored.
  TableState StateOf(int64_t table_id) const;
  Generation GenerationOf(int64_t table_id) const;
  Window WindowOf(const Trigger& trigger) const;
  // False for a materialized view that has yet to have its first refresh.
  bool IsFilled(const Task& task) const { return !task.is_view || windows.at({task.id, 0}).version > 0; }

  // A schedule owes the ticks after this time.
  int64_t LastTickOf(const Trigger& trigger) const {
    const bool was_made_ahead = trigger.scheduled_since_ms > now_ms + kClockSkewMsMax;
    return std::max(WindowOf(trigger).tick_ms, was_made_ahead ? now_ms - kClockSkewMsMax : trigger.scheduled_since_ms);
  }
};

class Catalog {
 public:
  // Migrates the database if it is empty or old.
  explicit Catalog(std::unique_ptr<Database> database);

  Database& database() { return *database_; }

  Snapshot Pin();

  // No snapshot, now or later, is of a lower version, and neither is a pin that an outside reader has been given.
  int64_t OldestPinnedVersion();
  // The same without those pins.
  int64_t OldestHeldVersion();

  // Stores the definitions and new windows of `after`, a changed copy of `before` whose revision is one higher. Fails
  // with kConflict if the definitions have changed since `before` was pinned.
  void Define(const Snapshot& before, const Snapshot& after);

  // The same, but only their ids are taken, and the revision. A Redefine may store them later.
  void Reserve(const Snapshot& before, const Snapshot& after);

  // Waits until no one else is writing to `table_id` under this lock, to save work that a conflict would throw away.
  // The commit alone keeps writers apart, so after a long wait this returns null and the caller goes ahead.
  std::unique_ptr<AdvisoryLock> AwaitTurn(int64_t table_id);

  // Null if it is still taken after the wait.
  std::unique_ptr<AdvisoryLock> AwaitLock(const std::string& name, int wait_ms);

 private:
  std::unique_ptr<Database> database_;
  std::mutex mutex_;
  // The last read, without a hold. Whatever changes a table's state or a window moves the lake's version or the
  // definitions' revision, so it stands while those do. Guarded by mutex_.
  std::shared_ptr<const Snapshot> last_;
};

// Inside a transaction. The first two fail with kConflict if the definitions have changed.
void StoreDefinitions(Database& database, const Snapshot& before, const Snapshot& after);
void RequireDefinitions(Database& database, int64_t revision);
void SetWindow(Database& database, WindowKey key, int64_t version, int64_t start_version, int64_t hindsight_ms);

void DeleteExpiredPins(Database& database);

// Makes a bronze or telemetry table if it is missing. Fails if its name is that of another kind.
Table EnsureLandingTable(Catalog& catalog, Reporter& reporter, const std::string& name, TableKind kind,
                         bool dry_run = false);

}  // namespace ingot
