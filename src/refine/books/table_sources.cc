#include "refine/books/table_sources.h"

#include <ranges>

#include "refine/task/pipeline.h"

namespace ingot {

TableSources::TableSources(RunLog& runs) {
  runs.ForEach(0, INT64_MAX, [&](const RunRecord& run) {
    if (!run.commit_version() && !run.is_job()) return;
    for (const int64_t target_id : std::views::keys(run.outputs())) {
      for (const TableInput& input : run.inputs().tables) Add(input.table_id, target_id);
      const auto is_other = [&](const TableInput& input) { return input.table_id != target_id; };
      if (std::ranges::none_of(run.inputs().tables, is_other)) continue;
      code_[target_id].insert(run.version());
      for (const auto& [name, hash] : run.inputs().views) code_[target_id].insert(hash);
    }
  });
  const Pipeline pipeline(runs.engine(), runs.snapshot());
  for (const TaskNode& node : pipeline.nodes()) {
    if (node.form.accumulates && !node.task.is_view) accumulating_ids_.insert(node.task.target_id);
    for (const int64_t id : node.task.is_view ? std::set<int64_t>() : node.form.totaled) {
      if (node.form.lookups.contains(id) && (!node.form.uses_window || node.form.windowed.contains(id)))
        totaling_tasks_[id].insert(node.task.name);
    }
    for (const int64_t source_id : node.Inputs()) Add(source_id, node.task.target_id);
    for (const Table& state : runs.snapshot().definitions->GetTable(node.task.target_id).states)
      Add(node.task.target_id, state.id);
  }
}

std::set<std::string> TableSources::CodeOf(const std::set<int64_t>& table_ids) const {
  std::set<std::string> hashes;
  for (const auto& [table_id, of_table] : code_) {
    if (table_ids.contains(table_id)) hashes.insert(of_table.begin(), of_table.end());
  }
  return hashes;
}

void TableSources::Add(int64_t source_id, int64_t target_id) {
  if (source_id == target_id) return;
  sources_[target_id].insert(source_id);
  targets_[source_id].insert(target_id);
}

std::set<int64_t> TableSources::Reached(const Edges& edges, std::set<int64_t> table_ids) {
  for (auto waiting = std::ranges::to<std::vector>(table_ids); !waiting.empty();) {
    const auto next = edges.find(waiting.back());
    waiting.pop_back();
    if (next == edges.end()) continue;
    std::ranges::copy_if(next->second, std::back_inserter(waiting),
                         [&](int64_t id) { return table_ids.insert(id).second; });
  }
  return table_ids;
}

}  // namespace ingot
