#include "refine/books/lost_amounts.h"

#include <ranges>

#include "base/core/text.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"
#include "engine/view/materialized_view.h"

namespace ingot {
namespace {

void AddTotalsOfOldRows(const ErasureScope& scope, const std::set<int64_t>& shrinking_ids,
                        std::vector<std::string>& losses) {
  const Snapshot& snapshot = scope.runs.snapshot();
  const auto add = [&](const Task& task, int64_t input_id) {
    losses.push_back(
        std::format("{} computes totals again from the old rows of {}", task.Title(), scope.runs.TableName(input_id)));
  };
  for (const int64_t table_id : shrinking_ids) {
    for (const std::string& name : scope.sources.TasksTotaling(table_id))
      add(snapshot.definitions->GetTask(name), table_id);
  }
  for (const Task& view : std::views::values(snapshot.definitions->tasks)) {
    const Table& table = snapshot.definitions->GetTable(view.target_id);
    const auto is_read = [&](int64_t id) { return scope.sources.IsMadeFrom(table.id, id); };
    if (!view.is_view || table.is_append_only || std::ranges::none_of(shrinking_ids, is_read)) continue;
    const ViewDesign design = DesignView(scope.engine(), snapshot, {view.sql}, view.revision);
    const bool has_shrinking_state = std::ranges::any_of(
        design.totaled_states, [&](size_t place) { return shrinking_ids.contains(table.states.at(place).id); });
    for (const int64_t input_id : design.inputs) {
      if (shrinking_ids.contains(input_id) && (has_shrinking_state || design.totaled_inputs.contains(input_id)))
        add(view, input_id);
    }
  }
}

// Of the present rows that meet a seal's condition and have some origins, the amounts that the seal has columns for.
std::multiset<TextResult::Cells> AmountsIn(Engine& engine, const Holding& holding, const Holding& sealed,
                                           const std::set<Origin>& origins) {
  std::string columns = "1";
  for (const Column& column : sealed.table.columns) {
    if (column.IsAmount() && !column.IsHidden()) columns += ", " + QuoteName(column.name);
  }
  const std::string& filter = sealed.seal->filter;
  std::multiset<TextResult::Cells> amounts;
  ForEachRow(engine, holding.snapshot,
             std::format("SELECT {} FROM {} WHERE {} AND (\n{}\n)", columns, NameInSql(holding.table.name),
                         HasOriginSql(origins), filter.empty() ? "true" : filter),
             [&](ResultRow row) { amounts.emplace(row.begin(), row.end()); });
  return amounts;
}

bool HasAdjustments(Engine& engine, const Holding& live, const Holding& sealed, const std::set<Origin>& origins) {
  try {
    return AmountsIn(engine, live, sealed, origins) != AmountsIn(engine, sealed, sealed, origins);
  } catch (const Error& error) {
    // The table has lost a column since, so nothing shows that there are none.
    if (error.kind() != ErrorKind::kInvalid) throw;
    return true;
  }
}

void AddAdjustments(const ErasureScope& scope, const DoomedRows& doomed, std::vector<std::string>& losses) {
  const auto places = std::views::zip(scope.holdings, doomed.rows);
  for (const auto& [sealed, sealed_rows] : places) {
    if (!sealed.has_sealed_rows() || sealed.table.holds_lines() ||
        scope.runs.snapshot().definitions->FindTable(sealed.table.id) == nullptr)
      continue;
    for (const auto& [live, live_rows] : places) {
      if (!live.is_live() || live.table.id != sealed.table.id) continue;
      std::set<Origin> origins;
      for (const FoundRows* rows : {&sealed_rows, &live_rows}) {
        for (const FoundRow& row : std::views::values(*rows)) origins.insert(row.origin);
      }
      if (!origins.empty() && HasAdjustments(scope.engine(), live, sealed, origins))
        losses.push_back(std::format("DIFF of {} from the seal {} has adjustments for these rows", live.table.name,
                                     sealed.seal->name));
    }
  }
}

}  // namespace

std::vector<std::string> LostAmounts(const ErasureScope& scope, const DoomedRows& doomed) {
  std::set<int64_t> shrinking_ids;
  for (const auto& [holding, rows] : std::views::zip(scope.holdings, doomed.rows)) {
    if (holding.is_live() && !rows.empty()) shrinking_ids.insert(holding.table.id);
  }
  std::vector<std::string> losses;
  AddTotalsOfOldRows(scope, shrinking_ids, losses);
  AddAdjustments(scope, doomed, losses);
  return losses;
}

}  // namespace ingot
