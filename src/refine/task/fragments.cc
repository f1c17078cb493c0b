#include "refine/task/fragments.h"

#include <algorithm>

#include "base/core/time.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "refine/task/journal.h"
#include "refine/task/rebuild.h"
#include "storage/catalog/sources.h"

namespace ingot {
namespace {

bool HasSeen(Engine& engine, const Task& task, int64_t table_id, const Supersession& supersession) {
  Journal journal(engine, supersession.fragment_version - 1);
  journal.ReadOn(engine.catalog().Pin());
  return std::ranges::any_of(journal.entries(), [&](const JournalEntry& entry) {
    // A run that began after the line was completed has passed its fragment over.
    return entry.table_id == task.target_id && entry.task == task.name && entry.rows > 0 && journal.IsCurrent(entry) &&
           entry.inputs.pinned_version < supersession.version &&
           std::ranges::any_of(
               entry.inputs.tables,
               [&](const TableInput& input) {
                 return input.table_id == table_id && input.versions.after < supersession.fragment_version &&
                        supersession.fragment_version <= input.versions.up_to;
               });
  });
}

bool MayHaveUsed(Engine& engine, const Snapshot& snapshot, const TaskNode& node, const Supersession& supersession) {
  Database& database = engine.catalog().database();
  auto fragments = FragmentsOf(database, node.window_table_id(), supersession.fragment_version);
  std::erase_if(fragments, [&](const auto& origin) {
    return HasRejectedFragment(database, node.task.id, origin.first, origin.second);
  });
  if (fragments.empty() || !HasSeen(engine, node.task, node.window_table_id(), supersession)) return false;
  const Table& target = snapshot.definitions->GetTable(node.task.target_id);
  if (!node.form.is_row_for_row) return true;
  return std::ranges::any_of(fragments, [&](const auto& origin) {
    return QueryInteger(
               engine, snapshot,
               std::format("SELECT count(*) FROM {}{} WHERE tid = {} AND origin_row = {}", NameInSql(target.name),
                           target.has_key() ? " ALL VERSIONS" : "", QuoteString(origin.first), origin.second)) > 0;
  });
}

}  // namespace

void ThrowIfFragmentWasUsed(Engine& engine, const Snapshot& snapshot, const TaskNode& node, VersionRange versions) {
  const int64_t table_id = node.window_table_id();
  if (!snapshot.definitions->GetTable(table_id).holds_lines()) return;
  const std::shared_ptr<const Retractions> retractions = snapshot.StateOf(table_id).retractions;
  for (const Supersession& supersession : SupersessionsInForce(engine.catalog().database(), table_id, *retractions)) {
    const int64_t place = retractions->PlaceOf(supersession.fragment_version);
    if (supersession.version <= versions.after || supersession.version > versions.up_to || place > versions.after)
      continue;
    Engine whole_lake = engine.LimitedTo({});
    if (MayHaveUsed(whole_lake, snapshot, node, supersession))
      throw UsedFragment{table_id, place};  // NOLINT(bugprone-std-exception-baseclass)
  }
}

std::optional<std::string> TakeBack(const RunServices& services, Engine& engine, Reporter& reporter, const Task& task,
                                    const UsedFragment& fragment) {
  const std::shared_ptr<const Definitions> definitions = services.catalog.Pin().definitions;
  const std::string& input = definitions->GetTable(fragment.table_id).name;
  const std::string& target = definitions->GetTable(task.target_id).name;
  try {
    Silence silence;
    Engine whole_lake = engine.LimitedTo({});
    Rebuild(services, whole_lake, silence,
            {.root = target,
             .options = {.since_version = fragment.version - 1},
             .changed_table_id = fragment.table_id,
             .reports = false});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalid) throw;
    return std::format(
        "a line of {} has grown since it was landed unfinished, and what was made of its fragment cannot be taken "
        "back: {}\n  To go on: ingot rebuild {} --since '{}' --force",
        input, error.what(), NameInSql(target), FormatTime(fragment.version));
  }
  reporter.Note(std::format(
      "a line of {} has grown since it was landed unfinished, so what {} had of it was taken back", input, target));
  return std::nullopt;
}

}  // namespace ingot
