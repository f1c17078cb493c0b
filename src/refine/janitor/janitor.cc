#include "refine/janitor/janitor.h"

#include <exception>
#include <ranges>

#include "base/core/reporter.h"
#include "base/core/text.h"
#include "engine/query/history.h"
#include "refine/janitor/archive.h"
#include "refine/janitor/expiry.h"
#include "refine/janitor/merging.h"
#include "storage/catalog/alerts.h"
#include "storage/catalog/catalog.h"
#include "storage/catalog/definition_rows.h"
#include "storage/catalog/links.h"
#include "storage/catalog/query_log.h"
#include "storage/catalog/staging.h"
#include "storage/catalog/table_upkeep.h"

namespace ingot {
namespace {

constexpr int64_t kSweepMs = 60'000;
// Finding a keyed table's old versions takes a scan of its keys.
constexpr int64_t kKeyedSweepMs = 15 * kSweepMs;
// Time alone can make a merge or an expiry due.
constexpr int64_t kQuietMs = 20'000;
constexpr int64_t kTidyingRestMs = 10'000;
// Stands for the lake as a whole among table ids.
constexpr int64_t kNoTable = 0;
constexpr int64_t kOfQueryLog = INT64_MIN;

// Returns whether none that are too old are left.
bool ExpireQueryLog(Database& database, Reporter& reporter, bool eager) {
  constexpr int64_t kEntriesPerTransaction = 2000;
  constexpr int64_t kEntriesPerRoundMax = 25 * kEntriesPerTransaction;
  int64_t expired = 0;
  bool has_more = true;
  while (has_more && (eager || expired < kEntriesPerRoundMax)) {
    const int64_t more = ExpireQueries(database, kEntriesPerTransaction);
    expired += more;
    has_more = more == kEntriesPerTransaction;
  }
  if (expired > 0) reporter.Note(std::format("{}: {} expired", kQueryLog, Count(expired, "row")));
  return !has_more;
}

}  // namespace

Janitor::Janitor(const RunServices& services, Engine& engine, Reporter& reporter, int64_t grace_ms)
    : services_(services), engine_(engine), reporter_(reporter), grace_ms_(grace_ms) {
  StartMergeMetrics(services.metrics);
  for (const Metric& metric : {kDeletedSegments, kExpiredRows}) services.metrics.Count(metric, {}, 0);
}

void Janitor::RunToTheEnd() {
  const auto turn = services_.catalog.AwaitLock("janitor", kTurnWaitMsMax);
  Round(true);
}

void Janitor::RunWhatIsDue() {
  if (const auto turn = services_.catalog.database().TryLock("janitor")) Round(false);
}

void Janitor::Round(bool eager) {
  // First, as it also fails if a newer Ingot has upgraded the lake.
  LakeVersion(services_.catalog.database());
  if ((eager || SteadyMs() >= resting_until_ms_[kNoTable]) && !Attempt(reporter_, "tidying up", [&] { TidyUp(); }))
    resting_until_ms_[kNoTable] = SteadyMs() + kTidyingRestMs;
  if (eager || SteadyMs() >= resting_until_ms_[kOfQueryLog]) {
    Attempt(reporter_, std::format("the upkeep of {}", kQueryLog), [&] {
      resting_until_ms_[kOfQueryLog] = SteadyMs() + kSweepMs;
      if (!ExpireQueryLog(services_.catalog.database(), reporter_, eager)) resting_until_ms_[kOfQueryLog] = 0;
    });
  }
  std::vector<Table> tables;
  {
    const Snapshot snapshot = services_.catalog.Pin();
    const auto consider = [&](const Table& table) {
      if (MayNeedWork(snapshot, table, eager)) tables.push_back(table);
    };
    for (const int64_t id : {kArchivedRuns, kArchivedCommits}) consider(ArchiveTable(id));
    for (const Table* table : snapshot.definitions->AllTables()) consider(*table);
  }
  for (const Table& table : tables) {
    const std::string what = "the upkeep of " + table.name;
    const bool has_expired = Attempt(reporter_, what, [&] { ExpireTable(table, eager); });
    const bool has_merged = Attempt(reporter_, what, [&] {
      // A merge may have split off rows that are past the cutoff.
      if (Merge(table, eager) && eager && has_expired) ExpireTable(table, eager);
      if (table.has_key()) Relink(services_, engine_, table.id);
    });
    if (!has_expired || !has_merged) resting_until_ms_[table.id] = SteadyMs() + kSweepMs;
  }
  if (eager || SteadyMs() >= next_sweep_ms_[kNoTable]) Attempt(reporter_, "expiring copies", [&] { SweepCopies(); });
  int64_t deleted = 0;
  for (bool has_more = true; has_more;) {
    const int64_t more = DeleteUnusedSegments(services_, grace_ms_);
    deleted += more;
    has_more = eager && more == kDeletionsPerRoundMax;
  }
  if (deleted > 0) reporter_.Note("deleted " + Count(deleted, "unused segment"));
}

// It goes by one snapshot for all tables, since each costs as much as there are tables.
bool Janitor::MayNeedWork(const Snapshot& snapshot, const Table& table, bool eager) {
  const TableState state = snapshot.StateOf(table.id);
  Look& last = looks_[table.id];
  const bool is_as_before = last.version == state.version && last.retention_ms == state.retention_ms &&
                            last.merge_span_ms == state.merge_span_ms && SteadyMs() < last.next_ms;
  if (!eager && (is_as_before || SteadyMs() < resting_until_ms_[table.id])) return false;
  Database& database = services_.catalog.database();
  const bool needs_work =
      (state.retention_ms && !table.RivalTimeColumns().empty()) ||
      !SurveyExpiry(database, snapshot, table).segments.empty() ||
      (table.has_key() && UnlinkedSince(database, snapshot.GenerationOf(table.id), snapshot.version)) ||
      !PlanMergesOf(services_, snapshot, table, eager).empty();
  last = {state.version, state.retention_ms, state.merge_span_ms, needs_work ? 0 : SteadyMs() + kQuietMs};
  return needs_work;
}

void Janitor::TidyUp() {
  Database& database = services_.catalog.database();
  if (const int64_t dead = MarkDeadRuns(database))
    reporter_.Note(std::format("found {} whose process has gone", Count(dead, "run")));
  DeleteExpiredPins(database);
  if (IsAnythingStaged(database)) {
    if (const auto no_rebuild = database.TryLock(kRebuildLock)) DiscardStaging(database);
  }
  for (const auto& [table, deleted_ms] : DeletedTables(database)) {
    if (database.NowMs() - deleted_ms < kResurrectMs) continue;
    Purge(services_, table);
    if (table.kind != TableKind::kState) reporter_.Note("purged the deleted table " + table.name);
  }
  if (const int64_t rows = ArchiveHistory(services_, engine_))
    reporter_.Note(std::format("archived {} of history", Count(rows, "row")));
}

void Janitor::ExpireTable(const Table& table, bool eager) {
  if (!eager && SteadyMs() < next_sweep_ms_[table.id]) return;
  const TableState state = services_.catalog.Pin().StateOf(table.id);
  if (!state.retention_ms) return;
  next_sweep_ms_[table.id] = SteadyMs() + (state.first_replacement ? kKeyedSweepMs : kSweepMs);
  if (const int64_t rows = Expire(services_, engine_, table.id))
    reporter_.Note(std::format("{}: {} expired", table.name, Count(rows, "row")));
}

void Janitor::SweepCopies() {
  next_sweep_ms_[kNoTable] = SteadyMs() + kSweepMs;
  Database& database = services_.catalog.database();
  ExpireAlertHistory(database);
  if (IsAnythingStaged(database)) return;
  const Snapshot snapshot = services_.catalog.Pin();
  for (const Table& table : std::views::values(snapshot.definitions->tables)) {
    if (const int64_t rejects = ExpireCopies(database, snapshot, table))
      reporter_.Note(std::format("{}: {} expired", table.name, Count(rejects, "closed reject")));
  }
}

bool Janitor::Merge(const Table& table, bool eager) {
  // What one round makes, the next may take. Sizes triple, so only a table that is being written has more rounds.
  constexpr int kRoundsMax = 12;
  MergeTotals all;
  for (int round = 0; round < (eager ? kRoundsMax : 1); ++round) {
    const MergeTotals merged = MergeTable(services_, engine_, table, eager);
    if (merged.segments_in == 0) break;
    all = {all.segments_in + merged.segments_in, all.segments_out + merged.segments_out};
  }
  if (all.segments_in == 0) return false;
  reporter_.Note(std::format("{}: merged {} into {}", table.name, Count(all.segments_in, "segment"), all.segments_out));
  return true;
}

void Purge(const RunServices& services, const Table& deleted) {
  Run::Execute(services, {.kind = RunKind::kPurge, .instance = {{"table", deleted.name}}},
               [&](Run& run) { run.commit().edits.emplace_back(PurgeTable{deleted.id}); });
}

}  // namespace ingot
