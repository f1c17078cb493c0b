#include "refine/task/refresh_run.h"

#include <algorithm>
#include <ranges>

#include "base/core/text.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "storage/catalog/erasures.h"
#include "storage/catalog/losses.h"

namespace ingot {
namespace {

std::set<int64_t> AllOpenRejects(Database& database, RejectChoice choice) {
  std::set<int64_t> ids;
  for (std::vector<Reject> page; !(page = OpenRejects(database, choice)).empty();
       choice.ids.first = page.back().id + 1) {
    for (const Reject& reject : page) ids.insert(reject.id);
  }
  return ids;
}

// The view has kept what it made of the key's partners, and would count them again.
void RequireNoErasedKeys(Engine& engine, const Snapshot& snapshot, const Task& view, const RefreshRequest& request) {
  Database& database = engine.catalog().database();
  for (const auto& [table_id, change] : request.inputs) {
    const Table& table = snapshot.definitions->GetTable(table_id);
    if (request.inputs.size() == 1 || request.recomputes_all || change.rows == 0 || !table.has_key() ||
        snapshot.StateOf(table_id).expired_version == 0)
      continue;
    const auto is_since = [&](const Loss& loss) {
      return loss.cause == kErasure &&
             loss.version > std::max(view.defined_ms, snapshot.StateOf(view.target_id).generation);
    };
    if (table.is_derived() || std::ranges::none_of(LossesOf(database, table_id), is_since)) continue;
    const Tombstones erased(database, table_id);
    const std::string sql = std::format("SELECT {} FROM {} ALL VERSIONS WHERE ingest_ms > {} AND ingest_ms <= {}",
                                        Join(table.key | std::views::transform(QuoteName), ", "), NameInSql(table.name),
                                        change.versions.after, change.versions.up_to);
    ForEachRow(engine, snapshot, sql, [&](ResultRow key) {
      if (!erased.Has(Tombstones::OfKey(key))) return;
      Fail(ErrorKind::kInvalid,
           "a key that was erased is in {} again, and what was made of it would count twice; ingot rebuild {} --force "
           "derives the view afresh",
           table.name, NameInSql(view.name));
    });
  }
}

}  // namespace

bool HasLostTrack(Database& database, const Snapshot& snapshot, const TaskNode& view, bool is_staged) {
  const auto has_lost = [&](int64_t table_id, std::optional<int64_t> read_version) {
    const Table& table = snapshot.definitions->GetTable(table_id);
    if (!table.has_key() || (snapshot.StateOf(table_id).expired_version == 0 && !is_staged)) return false;
    return std::ranges::any_of(LossesOf(database, table_id), [&](const Loss& loss) {
      if (loss.cause == kRetention && table.only_grows()) return false;
      if (is_staged) return loss.cause != kRebuild && read_version && loss.Affects(*read_version);
      return loss.cause == kRepair && loss.version >= snapshot.windows.at({view.task.id, 0}).last_run_ms.value_or(0);
    });
  };
  const Table& table = snapshot.definitions->GetTable(view.task.target_id);
  return has_lost(table.id, std::nullopt) ||
         std::ranges::any_of(
             table.states,
             [&](const Table& state) { return has_lost(state.id, snapshot.StateOf(state.id).version); }) ||
         std::ranges::any_of(VersionsReadBy(snapshot, view.task),
                             [&](const auto& input) { return has_lost(input.first, input.second); });
}

WriteResult ExecuteRefresh(Engine& engine, const Snapshot& snapshot, const Task& view, TaskRun& planned, KeptPlan& kept,
                           Run& run) {
  if (kept.view_definitions != snapshot.definitions) kept.view = PlanView(engine, snapshot, view);
  kept.view_definitions = snapshot.definitions;
  Database& database = engine.catalog().database();
  const RejectChoice open = {.task_id = view.id, .is_staged = planned.outcome.is_staged};
  planned.refresh->has_rejects = HasOpenRejects(database, view.id, open.is_staged);
  RequireNoErasedKeys(engine, snapshot, view, *planned.refresh);
  RefreshResult result = RefreshView(engine, snapshot, view, *kept.view, *planned.refresh, run);

  const auto copies_of = [&](const Reject& reject) { return OpenCopiesOf(database, view.id, open.is_staged, reject); };
  std::set<int64_t> closed = result.has_seen_all ? AllOpenRejects(database, open) : std::set<int64_t>();
  for (const Reject& reject : result.mended) closed.merge(copies_of(reject) | std::ranges::to<std::set>());
  std::erase_if(result.write.rejects, [&](const Reject& reject) {
    const std::vector<int64_t> known = planned.refresh->has_rejects ? copies_of(reject) : std::vector<int64_t>();
    for (const int64_t id : known) closed.erase(id);
    return !known.empty();
  });
  planned.outcome.retried_rejects.assign(closed.begin(), closed.end());

  RunTotals& totals = run.commit().totals;
  totals.rows_rejected = std::ssize(result.write.rejects);
  totals.instance = run.start().instance;
  totals.instance["strategy"] = NameOf(result.strategy);
  return std::move(result.write);
}

void RecordWindowsOfRefresh(const Snapshot& snapshot, const TaskOutcome& outcome, RunInputs& inputs) {
  inputs.pinned_version = snapshot.version;
  inputs.rejects = outcome.retried_rejects;
  for (const auto& [table_id, versions] : outcome.windows) {
    inputs.refreshed_from[table_id] = versions.after;
    if (table_id == 0) continue;
    inputs.lookups[table_id] = versions.up_to;
    inputs.tables.insert({table_id, snapshot.StateOf(table_id).generation, versions});
  }
}

}  // namespace ingot
