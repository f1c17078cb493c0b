#include "refine/janitor/expiry.h"

#include <ranges>

#include "base/core/text.h"
#include "engine/dml/rewrite.h"
#include "refine/janitor/table_times.h"
#include "refine/task/timeline.h"
#include "storage/catalog/kept_generations.h"
#include "storage/catalog/seals.h"
#include "storage/catalog/staging.h"

namespace ingot {
namespace {

// Whether its segments cannot go whole, since a row in one may be current or hide a row in another.
bool HasVersions(const Snapshot& snapshot, const Table& table) {
  return !table.only_grows() || (table.has_key() && snapshot.StateOf(table.id).first_replacement);
}

OldVersions OldVersionsIn(const ExpiryPlan& plan) {
  return {plan.segments | std::views::transform(&Segment::id) | std::ranges::to<std::vector>(), plan.read_version};
}

// Those of a keyed table's segments that lose rows, and those with a row that must then link to an older one.
std::vector<Segment> SegmentsToRelink(Engine& engine, const Snapshot& snapshot, const Table& table,
                                      const OldVersions& old) {
  const std::map<int64_t, int64_t> missing = CountMissingLinks(engine, snapshot, table, old);
  std::vector<Segment> segments =
      LiveSegments(engine.catalog().database(), snapshot.GenerationOf(table.id), snapshot.version);
  std::erase_if(segments, [&](const Segment& segment) {
    return !missing.contains(segment.id) && !std::ranges::contains(old.segment_ids, segment.id);
  });
  return segments;
}

// Returns the number of rows that have gone.
int64_t ExpireSegments(const RunServices& services, Engine& engine, const Snapshot& snapshot, const Table& table,
                       const ExpiryPlan& plan) {
  const Generation generation = snapshot.GenerationOf(table.id);
  const OldVersions old = OldVersionsIn(plan);
  const bool has_versions = HasVersions(snapshot, table);
  TableRewrite rewrite = {generation};
  Run::Execute(
      services, {.kind = RunKind::kExpire, .instance = {{"table", table.name}}, .target_id = table.id}, [&](Run& run) {
        int64_t rows_in = 0;
        for (const Segment& segment : has_versions ? SegmentsToRelink(engine, snapshot, table, old) : plan.segments) {
          if (has_versions) {
            const TableRewrite kept =
                Rewrite(engine, snapshot, {.table = table, .segments = {segment}, .relinks_without = old},
                        generation.number, run);
            std::ranges::copy(kept.added_ids, std::back_inserter(rewrite.added_ids));
            rewrite.added_rows += kept.added_rows;
          }
          rewrite.retired_ids.push_back(segment.id);
          rewrite.added_rows -= segment.rows;
          rows_in += segment.rows;
        }
        run.commit().totals.rows_in = rows_in;
        VersionRange versions = {INT64_MAX, 0};
        for (const Segment& segment : plan.segments)
          versions = {std::min(versions.after, segment.first_version - 1), std::max(versions.up_to, segment.version)};
        run.commit().rewrites.push_back(rewrite);
        run.commit().edits.emplace_back(ExpireRows{generation.table_id, versions,
                                                   snapshot.StateOf(generation.table_id).retention_ms.value(),
                                                   snapshot.definitions->revision});
      });
  services.metrics.Count(kExpiredRows, {}, static_cast<double>(-rewrite.added_rows));
  return -rewrite.added_rows;
}

// A task that is behind reads its lookups as they were when its input arrived.
void KeepForLookups(Engine& engine, const Snapshot& snapshot, const Table& table, ExpiryPlan& plan) {
  const Pipeline pipeline(engine, snapshot);
  CommitChain chain(engine);
  Timeline timeline(engine.catalog().database(), chain, pipeline, snapshot, snapshot.now_ms);
  int64_t needed_ms = INT64_MAX;
  for (const TaskNode& node : pipeline.nodes()) {
    if (node.form.lookups.contains(table.id)) needed_ms = std::min(needed_ms, timeline.EarliestFor(node));
  }
  if (needed_ms == INT64_MAX) return;
  plan.read_version = std::min(plan.read_version, chain.VersionAt(snapshot, table.id, needed_ms));
  const TableTimes then(table, snapshot.StateOf(table.id), std::min(snapshot.now_ms, needed_ms));
  std::erase_if(plan.segments, [&](const Segment& segment) {
    const bool is_needed = !then.IsPastCutoff(segment);
    if (is_needed) plan.rows -= segment.rows;
    return is_needed;
  });
}

}  // namespace

ExpiryPlan SurveyExpiry(Database& database, const Snapshot& snapshot, const Table& table) {
  const TableState state = snapshot.StateOf(table.id);
  ExpiryPlan plan = {.read_version = state.version};
  if (!state.retention_ms || (!table.only_grows() && !state.first_replacement)) return plan;
  for (const auto& [key, window] : snapshot.windows) {
    if (key.table_id != table.id || window.version >= plan.read_version) continue;
    // A task without a trigger takes its window up again with the next, unlike one that has moved to another table.
    const Task& task = snapshot.definitions->GetTask(key.task_id);
    const std::vector<const Trigger*> triggers = snapshot.definitions->TriggersOf(task);
    if (!triggers.empty() && !std::ranges::contains(triggers, table.id, &Trigger::table_id)) continue;
    plan.read_version = window.version;
    plan.holding_task = task.name;
  }
  const TableTimes times(table, state, snapshot.now_ms);
  for (Segment& segment : LiveSegments(database, snapshot.GenerationOf(table.id), snapshot.version)) {
    if (!times.IsPastCutoff(segment)) continue;
    (segment.version > plan.read_version ? plan.held_rows : plan.rows) += segment.rows;
    if (segment.version <= plan.read_version) plan.segments.push_back(std::move(segment));
  }
  return plan;
}

std::optional<std::string> UnknownTimeOf(const Table& table) {
  const std::vector<std::string> rivals = table.RivalTimeColumns();
  if (rivals.empty()) return std::nullopt;
  return std::format(
      "{0} has several timestamp columns ({1}), so its retention needs to be told the age of a row: ingot table "
      "retention set {0} DURATION --by COLUMN",
      table.name, Join(rivals, ", "));
}

void RequireKnownTime(const Table& table) {
  if (const std::optional<std::string> trouble = UnknownTimeOf(table)) throw Error(ErrorKind::kInvalid, *trouble);
}

ExpiryPlan PlanExpiry(Engine& engine, const Snapshot& snapshot, const Table& table) {
  if (snapshot.StateOf(table.id).retention_ms) RequireKnownTime(table);
  ExpiryPlan plan = SurveyExpiry(engine.catalog().database(), snapshot, table);
  if (!plan.segments.empty()) KeepForLookups(engine, snapshot, table, plan);
  if (!HasVersions(snapshot, table) || plan.segments.empty()) return plan;
  const std::map<int64_t, int64_t> replaced = CountOldVersions(engine, snapshot, table, OldVersionsIn(plan));
  std::erase_if(plan.segments, [&](const Segment& segment) { return !replaced.contains(segment.id); });
  plan.rows = 0;
  for (const Segment& segment : plan.segments) plan.rows += replaced.at(segment.id);
  return plan;
}

int64_t RowsOfPinnedSegments(Engine& engine, const Snapshot& snapshot, const Table& table, int64_t read_version) {
  const TableTimes times(table, snapshot.StateOf(table.id), snapshot.now_ms);
  std::vector<Segment> pinned =
      LiveSegments(engine.catalog().database(), snapshot.GenerationOf(table.id), snapshot.version);
  std::erase_if(pinned,
                [&](const Segment& segment) { return !times.IsPinned(segment) || segment.version > read_version; });
  if (pinned.empty() || !table.only_grows()) return 0;
  return CountRowsBefore(engine, snapshot, table, std::move(pinned), times.cutoff_ms().value());
}

int64_t ExpireCopies(Database& database, const Snapshot& snapshot, const Table& table) {
  const TableState state = snapshot.StateOf(table.id);
  if (!state.retention_ms || UnknownTimeOf(table)) return 0;
  const TableTimes times(table, state, snapshot.now_ms);
  std::vector<int64_t> past_cutoff;
  for (const KeptGeneration& kept : KeptGenerations(database)) {
    for (const Segment& segment :
         kept.generation.table_id == table.id ? KeptSegments(database, kept) : std::vector<Segment>()) {
      if (times.IsPastCutoff(segment)) past_cutoff.push_back(segment.id);
    }
  }
  ReleaseKeptSegments(database, past_cutoff);
  // A seal's rows may have been made of them.
  if (state.expired_version == 0 || IsSealed(database, table.id)) return 0;
  return DeleteClosedRejects(database, table.id, state.expired_version, snapshot.now_ms - *state.retention_ms);
}

int64_t Expire(const RunServices& services, Engine& engine, int64_t table_id) {
  if (IsAnythingStaged(services.catalog.database())) return 0;
  const Snapshot snapshot = services.catalog.Pin();
  const Table* table = snapshot.definitions->FindTable(table_id);
  const ExpiryPlan plan = table != nullptr ? PlanExpiry(engine, snapshot, *table) : ExpiryPlan{};
  try {
    return plan.segments.empty() ? 0 : ExpireSegments(services, engine, snapshot, *table, plan);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConflict) throw;
    return 0;
  }
}

}  // namespace ingot
