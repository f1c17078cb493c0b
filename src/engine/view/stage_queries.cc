#include "engine/view/stage_queries.h"

#include "engine/sql/tree.h"
#include "engine/view/combining.h"
#include "engine/view/determinism.h"
#include "storage/catalog/losses.h"

namespace ingot {

void PassWithoutBadRows(Engine& engine, const Snapshot& snapshot, bool rejects_bad_rows,
                        const std::function<bool(Session&, bool guarded)>& pass) {
  // Each query of each stage may take one, and leaving a row out may make another fail.
  constexpr int kPassesMax = 64;
  std::map<int64_t, std::string> set_aside;
  bool guarded = false;
  for (int passes = 0; passes < kPassesMax; ++passes) {
    Session session(engine, snapshot);
    RowFailures& failures = session.failures();
    for (const auto& [row_id, error] : set_aside) failures.Note(row_id, error);
    failures.SetAside();
    try {
      if (pass(session, guarded)) return;
    } catch (const Error& error) {
      // DuckDB hands on only the text of an error from inside a function.
      if (failures.IsFull()) throw Error(ErrorKind::kLimit, error.what());
      if (error.kind() != ErrorKind::kData || !rejects_bad_rows || (guarded && !failures.HasNew())) throw;
      guarded = true;
    }
    failures.SetAside();
    set_aside = failures.set_aside();
  }
  Fail(ErrorKind::kLimit, "each row that is set aside makes another fail; one of the errors: {}",
       set_aside.begin()->second);
}

QueryPtr StateRowsOf(const Stage& stage, QueryPtr rows) {
  if (!rows || !stage.is_grouped()) return rows;
  auto groups = GroupsOf(stage, std::move(rows));
  groups->select_list.push_back(Named(kClosedColumn, Constant(duckdb::Value::BOOLEAN(false))));
  return groups;
}

std::string FirstRowsSql(const Sources& sources, const Stage& stage, size_t place, const std::string& rows) {
  ExpressionPtr ranking = stage.ranking->Copy();
  for (const char* column : {"tid", "origin_row"})
    ranking->Cast<duckdb::WindowExpression>().orders.push_back(Ascending(ColumnRef(kStateAlias, column)));
  const std::string select = std::format("SELECT {}, tid, origin_row FROM ", ColumnsSql(stage));
  return std::format("{0}{1} QUALIFY {2} = 1 UNION ALL {0}{3}", select, sources.RowsOfPartitions(place, rows, false),
                     ranking->ToString(), sources.RowsOfPartitions(place, rows, true));
}

bool HasOwnRowsExpired(Session& session, const Task& view) {
  if (!session.snapshot().definitions->GetTable(view.target_id).is_append_only ||
      session.snapshot().StateOf(view.target_id).expired_version == 0)
    return false;
  return std::ranges::any_of(LossesOf(session.database(), view.target_id),
                             [](const Loss& loss) { return loss.cause == kRetention || loss.cause == kRepair; });
}

std::optional<std::string> ExpiredInputOf(Session& session, const Task& view, const Stage& stage) {
  for (const std::string& name : SourcesOf(*stage.rows->Copy())) {
    const Table* input = session.snapshot().definitions->FindTable(name);
    if (input == nullptr || !input->only_grows() || session.snapshot().StateOf(input->id).expired_version == 0)
      continue;
    const auto is_since = [&](const Loss& loss) { return loss.cause == kRetention && loss.version > view.defined_ms; };
    if (std::ranges::any_of(LossesOf(session.database(), input->id), is_since)) return name;
  }
  return std::nullopt;
}

bool HasErasedSince(Session& session, const Task& view, int64_t table_id) {
  const Snapshot& snapshot = session.snapshot();
  if (snapshot.StateOf(table_id).expired_version == 0) return false;
  // A generation's number is the version at which its rebuild began.
  const int64_t derived_version = std::max(view.defined_ms, snapshot.StateOf(view.target_id).generation);
  return std::ranges::any_of(LossesOf(session.database(), table_id), [&](const Loss& loss) {
    return loss.cause == kErasure && loss.version >= derived_version;
  });
}

bool HasErasedInput(Session& session, const Task& view, const Stage& stage) {
  return std::ranges::any_of(SourcesOf(*stage.rows->Copy()), [&](const std::string& name) {
    const Table* input = session.snapshot().definitions->FindTable(name);
    const auto& states = session.snapshot().definitions->GetTable(view.target_id).states;
    const auto is_erased = [&](const Table& table) { return HasErasedSince(session, view, table.id); };
    return input != nullptr ? is_erased(*input) : std::ranges::any_of(states, is_erased);
  });
}

std::map<int64_t, InputChange> InputsAt(const InputVersions& versions) {
  std::map<int64_t, InputChange> inputs;
  for (const auto& [table_id, version] : versions) inputs[table_id] = {{version, version}};
  return inputs;
}

}  // namespace ingot
