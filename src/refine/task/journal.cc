#include "refine/task/journal.h"

#include <algorithm>

#include "engine/query/history.h"
#include "engine/sql/past_names.h"
#include "refine/task/task_run.h"
#include "storage/catalog/definition_rows.h"

namespace ingot {
namespace {

// For a statement, and for a task's run of format 5: it stood where it committed, and saw the lake as that was.
Moment MomentOfOwnTime(const JournalEntry& entry) {
  const int64_t pinned = entry.inputs.pinned_version != 0 ? entry.inputs.pinned_version : entry.version - 1;
  const int64_t arrival = entry.inputs.transaction_version != 0 ? entry.inputs.transaction_version : entry.version;
  if (!entry.window || entry.is_retry) return {.arrival = arrival, .last_input = pinned, .is_timed = true};
  return {.arrival = entry.version,
          .first_input = entry.window->after + 1,
          .last_input = entry.window->up_to,
          .floor_ms = pinned,
          .is_timed = entry.arguments.contains(kScheduledTime) || entry.window->after == entry.window->up_to};
}

}  // namespace

bool JournalEntry::Read(int64_t other_id) const {
  return inputs.lookups.contains(other_id) || std::ranges::contains(inputs.tables, other_id, &TableInput::table_id);
}

std::shared_ptr<const Definitions> DefinitionsFor(Database& database, const Definitions& present,
                                                  const JournalEntry& entry) {
  auto definitions = std::make_shared<Definitions>(present);
  for (const auto& [name, hash] : entry.inputs.views) definitions->views[name] = FindCode(database, hash).value();
  RestoreNames(*definitions, entry.inputs.names_revision, entry.table_id);
  return definitions;
}

void Journal::ReadOn(const Snapshot& snapshot) {
  losses_.clear();
  std::vector<JournalEntry> found;
  const auto add = [&](const Row& run) {
    std::optional<JournalEntry> entry =
        run.Int(RunColumn::kCommitVersion) <= snapshot.version ? EntryOf(run) : std::nullopt;
    if (entry) found.push_back(std::move(*entry));
  };
  const SystemTable recent = HistoryChoice::WritesAfter(version_).Read(engine_.catalog().database());
  ForEachArchivedRow(engine_, kArchivedRuns, recent.lake_version,
                     std::format("of_commit_version > {} AND of_service NOT IN ('land', 'publish', 'merge')", version_),
                     add);
  std::ranges::for_each(recent.rows, add);
  std::ranges::sort(found, {}, &JournalEntry::version);
  std::ranges::move(found, std::back_inserter(entries_));
  version_ = std::max(version_, snapshot.version);
}

std::optional<JournalEntry> Journal::EntryOf(const Row& run) {
  const RunKind kind = KindOfRun(run);
  if (kind == RunKind::kRebuild) rebuild_versions_.insert(run.Int(RunColumn::kCommitVersion));
  const RunOutputs outputs = DecodeOutputs(run.cells[RunColumn::kOutputs]);
  if ((kind != RunKind::kTask && kind != RunKind::kSql && kind != RunKind::kUpload) || outputs.empty())
    return std::nullopt;
  std::map<std::string, std::string> instance = DecodeInstance(run.cells[RunColumn::kInstance]);
  JournalEntry entry = {.table_id = outputs.begin()->first,
                        .version = run.Int(RunColumn::kCommitVersion),
                        .rows = run.OptionalInt(RunColumn::kRowsOut).value_or(0),
                        .had_rejects = run.OptionalInt(RunColumn::kRowsRejected) > 0,
                        .task = kind == RunKind::kTask ? run.Text(RunColumn::kService) : "",
                        .engine = instance["engine"],
                        .inputs = DecodeInputs(run.cells[RunColumn::kInputs]),
                        .is_retry = instance.contains("retried_rejects"),
                        .is_of_rebuild = instance.contains(kGenerationVariable)};
  if (const int64_t first = entry.inputs.transaction_version; first != 0)
    entry.transaction_step = entry.is_of_rebuild ? std::stoll(instance.at(kStepVariable)) : entry.version - first;
  const std::vector<Loss>& losses = LossesOf(entry.table_id);
  entry.generation =
      entry.is_of_rebuild ? std::stoll(instance.at(kGenerationVariable)) : GenerationAt(losses, entry.version);
  const auto swapped_it = [&](const Loss& loss) {
    return loss.cause == kRebuild && loss.generation == entry.generation;
  };
  if (entry.is_of_rebuild && std::ranges::none_of(losses, swapped_it)) return std::nullopt;

  if (!run.IsNull(RunColumn::kSql) && run.IsNull(RunColumn::kJobTid) && !instance.contains(kByHandVariable) &&
      (kind == RunKind::kTask || !instance.contains(kErasedVariable)))
    entry.sql = &texts_.try_emplace(run.Text(RunColumn::kVersion), run.Text(RunColumn::kSql)).first->second;
  for (const auto& [key, value] : instance) {
    if (key.starts_with(kArgumentMark)) entry.arguments[key.substr(kArgumentMark.size())] = value;
  }
  if (kind == RunKind::kTask && entry.sql != nullptr && entry.arguments.contains(kParentVersion)) {
    entry.window = {std::stoll(entry.arguments.extract(kParentVersion).mapped()),
                    std::stoll(entry.arguments.extract(kCurrentVersion).mapped())};
  }
  if (entry.inputs.moment.arrival == 0) entry.inputs.moment = MomentOfOwnTime(entry);
  if (entry.inputs.now_ms == 0 && entry.is_late()) entry.inputs.now_ms = run.Int(RunColumn::kStarted);
  return entry;
}

bool Journal::IsOverruled(const JournalEntry& entry) {
  return std::ranges::any_of(LossesOf(entry.table_id), [&](const Loss& loss) {
    return loss.cause == kRebuild && rebuild_versions_.contains(loss.version) && loss.generation > entry.generation &&
           loss.intact_version < entry.version;
  });
}

const Loss* Journal::ReplacementOf(int64_t table_id, int64_t generation, int64_t version) {
  return ingot::ReplacementOf(LossesOf(table_id), generation, version);
}

const std::vector<Loss>& Journal::LossesOf(int64_t table_id) {
  const auto [losses, is_new] = losses_.try_emplace(table_id);
  if (is_new) losses->second = ingot::LossesOf(engine_.catalog().database(), table_id);
  return losses->second;
}

}  // namespace ingot
