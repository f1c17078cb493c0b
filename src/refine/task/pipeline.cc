#include "refine/task/pipeline.h"

#include <algorithm>
#include <ranges>

#include "engine/sql/names.h"
#include "refine/task/task_request.h"

namespace ingot {
namespace {

TaskForm FormOrNone(Engine& engine, const Snapshot& snapshot, const Task& task) {
  const auto unless_broken = [](const auto& find) {
    try {
      return std::optional(find());
    } catch (const Error& error) {
      // Its run says what is wrong.
      if (error.kind() == ErrorKind::kCancelled || error.kind() == ErrorKind::kUnavailable) throw;
      return std::optional<decltype(find())>();
    }
  };
  if (std::optional<TaskForm> form = unless_broken([&] { return FormOf(engine, snapshot, task.sql); })) return *form;
  TaskForm form = {.uses_window = UsesWindow(task), .needs_each_tick = true};
  const std::optional<PlanFacts> facts = unless_broken([&] { return CheckTask(engine, snapshot, task); });
  if (facts) form.lookups = {facts->tables.begin(), facts->tables.end()};
  form.lookups.erase(task.target_id);
  return form;
}

std::string ViewMeantBy(const Definitions& definitions, const Task& task) {
  const std::string query = QueryWithoutWindow(task.sql);
  return std::format("CREATE MATERIALIZED VIEW {} AS {}", NameInSql(definitions.GetTable(task.target_id).name),
                     query.empty() ? "SELECT …" : query);
}

std::string RefusalOf(const Definitions& definitions, const TaskNode& node) {
  const Task& task = node.task;
  const TaskForm& form = node.form;
  const auto name_of = [&](int64_t table_id) { return definitions.GetTable(table_id).name; };
  for (const Trigger& trigger : node.triggers) {
    for (const int64_t table_id : form.windowed) {
      if (table_id == trigger.table_id || table_id == task.target_id || trigger.table_id == 0) continue;
      return std::format(
          "task {} compares {} with :parent_version, but that tells how far it has read {}, so it would miss or repeat "
          "rows of {}. Give each table a task of its own, or write a materialized view:\n  {}",
          task.name, name_of(table_id), name_of(trigger.table_id), name_of(table_id), ViewMeantBy(definitions, task));
    }
    if (form.bypassed.contains(trigger.table_id)) {
      return std::format(
          "task {} would write old rows of {} again, as its WHERE lets some pass that are not in its window. Write "
          "ingest_ms > :parent_version AND (…), with any OR inside the parentheses",
          task.name, name_of(trigger.table_id));
    }
    if (form.repeated.contains(trigger.table_id) && !trigger.IsScheduled()) {
      return std::format(
          "each run of task {} would add all of {} to {} again. Take only the new rows, with WHERE ingest_ms > "
          ":parent_version, or write a materialized view:\n  {}",
          task.name, name_of(trigger.table_id), name_of(task.target_id), ViewMeantBy(definitions, task));
    }
    if (!form.per_window.empty() && !task.options.is_per_commit && !trigger.IsScheduled()) {
      return std::format(
          "task {} has {} over the rows of its window alone, so its result would depend on which rows happen to arrive "
          "together. For a result over all rows, write a materialized view:\n  {}\n  For one result for each commit, "
          "say WITH (per_commit = true)",
          task.name, form.per_window, ViewMeantBy(definitions, task));
    }
    for (const int64_t table_id : form.clocked) {
      if (!std::ranges::contains(std::views::values(definitions.tasks), table_id, &Task::target_id)) continue;
      return std::format(
          "task {0} compares the ingest_ms of {1} with the time, but that tells when a task wrote a row, which a "
          "backlog or a rebuild changes. Filter on a time that the rows carry, or take those that are new at each "
          "tick, with ingest_ms > :parent_version and ON SCHEDULE '…' OVER {1}",
          task.name, NameInSql(name_of(table_id)));
    }
    if (task.RunsOnTrino() && node.waits_for_partners()) {
      return std::format(
          "task {} would lose the rows that arrive before their partner in {}, since on Trino they cannot wait. Use a "
          "LEFT JOIN, or let them go with WITH (unmatched = 'drop')",
          task.name, name_of(*form.partners.begin()));
    }
  }
  return "";
}

// Whatever commits a refresh takes together, it ends with what the query gives.
TaskNode NodeOfView(const Definitions& definitions, const Task& view) {
  TaskNode node = {.task = view, .form = {.joining = Joining::kFree}, .code_revision = view.revision};
  for (const Trigger* trigger : definitions.TriggersOf(view)) {
    node.triggers.push_back(*trigger);
    if (!trigger->IsFilling()) node.form.lookups.insert(trigger->table_id);
  }
  return node;
}

// All that can be reached from some tables, by the tables that `next` gives for each.
template <typename Next>
std::set<int64_t> Reached(std::set<int64_t> table_ids, const Next& next) {
  for (std::vector<int64_t> waiting(table_ids.begin(), table_ids.end()); !waiting.empty();) {
    const int64_t table_id = waiting.back();
    waiting.pop_back();
    for (const int64_t other : next(table_id)) {
      if (table_ids.insert(other).second) waiting.push_back(other);
    }
  }
  return table_ids;
}

}  // namespace

const Trigger* TaskNode::schedule() const {
  const auto found = std::ranges::find_if(triggers, &Trigger::IsScheduled);
  return found == triggers.end() ? nullptr : &*found;
}

std::set<int64_t> TaskNode::Causes() const {
  std::set<int64_t> table_ids = waits_for_partners() && !triggers.empty() ? form.partners : std::set<int64_t>();
  for (const Trigger& trigger : triggers) {
    if (!trigger.IsScheduled()) table_ids.insert(trigger.table_id);
  }
  return table_ids;
}

std::set<int64_t> TaskNode::Inputs() const {
  std::set<int64_t> table_ids = form.lookups;
  table_ids.insert(form.windowed.begin(), form.windowed.end());
  for (const Trigger& trigger : triggers) table_ids.insert(trigger.table_id);
  table_ids.erase(0);
  table_ids.erase(task.target_id);
  return table_ids;
}

TaskNode NodeOf(Engine& engine, const Snapshot& snapshot, const Task& task) {
  if (task.is_view) return NodeOfView(*snapshot.definitions, task);
  TaskNode node = {.task = task,
                   .form = FormOrNone(engine, snapshot, task),
                   .own_parameters = OwnParameters(task),
                   .code_revision = task.revision};
  for (const Trigger* trigger : snapshot.definitions->TriggersOf(task)) node.triggers.push_back(*trigger);
  node.refusal = RefusalOf(*snapshot.definitions, node);
  node.goes_by_commit = node.form.joining == Joining::kNever || task.options.is_per_commit;
  node.runs_each_tick = node.form.needs_each_tick || !node.form.per_window.empty();
  return node;
}

std::string DuplicationOf(const Definitions& definitions, const Task& task) {
  for (const Task& other : std::views::values(definitions.tasks)) {
    if (other.id >= task.id || other.target_id != task.target_id || !SameSql(other.sql, task.sql)) continue;
    const std::vector<const Trigger*> of_other = definitions.TriggersOf(other);
    const auto is_shared = [&](const Trigger* own) {
      return std::ranges::any_of(of_other, [&](const Trigger* trigger) {
        return trigger->table_id == own->table_id && (own->table_id != 0 || trigger->schedule == own->schedule);
      });
    };
    if (std::ranges::none_of(definitions.TriggersOf(task), is_shared)) continue;
    return std::format(
        "task {0} has the same SQL, input and target as task {1}, so each row would be written twice. To rename {1}, "
        "say DROP TASK {2} before it, and give the new trigger FROM NOW",
        task.name, other.name, NameInSql(other.name));
  }
  return "";
}

Pipeline::Pipeline(Engine& engine, const Snapshot& snapshot) {
  for (const Task& task : std::views::values(snapshot.definitions->tasks)) {
    TaskNode& node = nodes_.emplace_back(NodeOf(engine, snapshot, task));
    if (node.refusal.empty()) node.refusal = DuplicationOf(*snapshot.definitions, task);
  }
  Rank();
  FindJoiningViews();
  FindOrderedTables(*snapshot.definitions);
}

void Pipeline::FindJoiningViews() {
  const auto view_of = [&](int64_t table_id) {
    const auto writer = writers_.find(table_id);
    return writer != writers_.end() && nodes_[writer->second].task.is_view ? &nodes_[writer->second] : nullptr;
  };
  const auto above = [&](int64_t table_id) {
    return view_of(table_id) != nullptr ? view_of(table_id)->Inputs() : std::set<int64_t>();
  };
  for (TaskNode& node : nodes_) {
    if (!node.task.is_view || node.Inputs().size() < 2) continue;
    for (const int64_t table_id : Reached(node.Inputs(), above)) {
      TaskNode* view = view_of(table_id);
      if (view == nullptr) continue;
      node.views_above.insert(view->task.id);
      view->joining_views_below.insert(node.task.id);
    }
  }
}

void Pipeline::Rank() {
  std::ranges::sort(nodes_, {}, [](const TaskNode& node) { return node.task.id; });
  // Of each table that tasks write: its inputs, and whether each has a trigger. Only lookups can form a cycle.
  std::map<int64_t, std::map<int64_t, bool>> unranked;
  for (const TaskNode& node : nodes_) {
    std::map<int64_t, bool>& inputs = unranked[node.task.target_id];
    for (const int64_t table_id : node.Inputs())
      inputs[table_id] |= std::ranges::contains(node.triggers, table_id, &Trigger::table_id);
  }
  const auto above = [&](int64_t table_id) {
    return unranked.contains(table_id) ? std::views::keys(unranked.at(table_id)) | std::ranges::to<std::vector>()
                                       : std::vector<int64_t>();
  };
  for (TaskNode& node : nodes_) {
    for (const int64_t table_id : node.form.lookups) {
      if (Reached({table_id}, above).contains(node.task.target_id)) node.cyclic.insert(table_id);
    }
  }
  std::map<int64_t, size_t> table_ranks;
  while (!unranked.empty()) {
    const auto first_ready = [&](bool heeds_lookups) {
      return std::ranges::find_if(unranked, [&](const auto& table) {
        return std::ranges::none_of(table.second, [&](const auto& input) {
          return unranked.contains(input.first) &&
                 (heeds_lookups || input.second || !Reached({input.first}, above).contains(table.first));
        });
      });
    };
    auto next = first_ready(true);
    if (next == unranked.end()) next = first_ready(false);
    // A script may pass through a cycle of triggers on its way.
    if (next == unranked.end()) next = unranked.begin();
    table_ranks[next->first] = table_ranks.size();
    unranked.erase(next);
  }
  std::ranges::stable_sort(nodes_, {}, [&](const TaskNode& node) { return table_ranks.at(node.task.target_id); });
  for (int rank = 0; TaskNode& node : nodes_) {
    places_[node.task.id] = rank;
    writers_.emplace(node.task.target_id, rank);
    node.rank = rank++;
    for (const int64_t table_id : node.cyclic) {
      if (table_ranks.at(table_id) > table_ranks.at(node.task.target_id)) node.fed_back.insert(table_id);
    }
  }
}

// A run that joins commits hides their bounds from all below it, so one task for which they count binds all above it.
void Pipeline::FindOrderedTables(const Definitions& definitions) {
  const auto is_triggered = [](const TaskNode* node) { return !node->triggers.empty(); };
  for (const TaskNode& node : nodes_) {
    const int64_t target_id = node.task.target_id;
    const bool sees_others = definitions.GetTable(target_id).has_key() || node.form.reads_target;
    if (sees_others && std::ranges::count_if(WritersOf(target_id), is_triggered) > 1) ordered_tables_.insert(target_id);
  }
  for (size_t known = SIZE_MAX; std::exchange(known, ordered_tables_.size()) != ordered_tables_.size();) {
    for (TaskNode& node : nodes_ | std::views::reverse) {
      if (node.triggers.empty()) continue;
      node.goes_by_commit |= OrderCounts(node.task.target_id);
      node.runs_each_tick |= OrderCounts(node.task.target_id);
      std::set<int64_t> lookups = node.form.lookups;
      for (const Trigger& trigger : node.triggers) lookups.erase(trigger.table_id);
      const bool depends_on_time = !lookups.empty() || node.form.reads_clock || node.schedule() != nullptr;
      if (node.goes_by_commit || node.form.joining != Joining::kFree || depends_on_time)
        ordered_tables_.merge(node.Inputs());
    }
  }
}

const TaskNode* Pipeline::Find(int64_t task_id) const {
  return places_.contains(task_id) ? &nodes_[places_.at(task_id)] : nullptr;
}

std::vector<const TaskNode*> Pipeline::WritersOf(int64_t table_id) const {
  std::vector<const TaskNode*> writers;
  for (auto [at, end] = writers_.equal_range(table_id); at != end; ++at) writers.push_back(&nodes_[at->second]);
  return writers;
}

std::set<int64_t> Pipeline::TasksBelow(std::set<int64_t> table_ids) const {
  std::set<int64_t> task_ids;
  for (size_t known = SIZE_MAX; std::exchange(known, task_ids.size()) != task_ids.size();) {
    for (const TaskNode& node : nodes_) {
      if (std::ranges::none_of(node.Causes(), [&](int64_t table_id) { return table_ids.contains(table_id); })) continue;
      task_ids.insert(node.task.id);
      table_ids.insert(node.task.target_id);
    }
  }
  return task_ids;
}

std::set<int64_t> Pipeline::TablesAbove(std::set<int64_t> table_ids) const {
  return Reached(std::move(table_ids), [&](int64_t table_id) {
    std::set<int64_t> causes;
    for (const TaskNode* writer : WritersOf(table_id)) causes.merge(writer->Causes());
    return causes;
  });
}

std::shared_ptr<const Pipeline> PipelineCache::Of(Engine& engine, const Snapshot& snapshot) {
  const std::scoped_lock lock(mutex_);
  if (!pipeline_ || revision_ != snapshot.definitions->revision)
    pipeline_ = std::make_shared<const Pipeline>(engine, snapshot);
  revision_ = snapshot.definitions->revision;
  return pipeline_;
}

}  // namespace ingot
