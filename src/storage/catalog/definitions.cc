#include "storage/catalog/definitions.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <ranges>

#include "base/core/error.h"
#include "storage/catalog/suggestions.h"

namespace ingot {
namespace {

size_t LastPartOffset(const std::string& name) { return name.rfind('.') + 1; }

size_t EditDistance(const std::string& left, const std::string& right) {
  std::vector<size_t> row(right.size() + 1);
  std::ranges::iota(row, 0);
  for (const char c : left) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t replaced = diagonal + (c == right[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

template <typename T>
const T& GetNamed(const std::map<std::string, T>& all, const std::string& name, std::string_view noun) {
  if (const auto found = all.find(name); found != all.end()) return found->second;
  for (const std::string& other : std::views::keys(all)) {
    if (!LimitedSuggestions::Allow(other)) continue;
    if (other.substr(LastPartOffset(other)) == name.substr(LastPartOffset(name)) ||
        EditDistance(name, other) <= std::min<size_t>(2, name.size() / 3)) {
      Fail(ErrorKind::kNotFound, "there is no {} named {}; did you mean {}?", noun, name, other);
    }
  }
  Fail(ErrorKind::kNotFound, "there is no {} named {}", noun, name);
}

}  // namespace

const Table* Definitions::FindTable(const std::string& name) const {
  const auto found = tables.find(name);
  return found == tables.end() ? nullptr : &found->second;
}

const Table* Definitions::FindTable(int64_t id) const {
  for (const Table& table : std::views::values(tables)) {
    if (table.id == id) return &table;
    if (const auto state = std::ranges::find(table.states, id, &Table::id); state != table.states.end()) return &*state;
  }
  return nullptr;
}

std::vector<const Table*> Definitions::AllTables() const {
  std::vector<const Table*> all;
  for (const Table& table : std::views::values(tables)) {
    all.push_back(&table);
    for (const Table& state : table.states) all.push_back(&state);
  }
  return all;
}

int64_t Definitions::NamesRevision() const {
  int64_t last = 0;
  for (const Table& table : std::views::values(tables)) {
    if (!table.past_names.empty()) last = std::max(last, table.past_names.back().until_revision);
  }
  return last;
}

const Table& Definitions::GetTable(const std::string& name) const { return GetNamed(tables, name, "table"); }

const Table& Definitions::GetTable(int64_t id) const {
  const Table* table = FindTable(id);
  if (table == nullptr) Fail(ErrorKind::kNotFound, "the table has been dropped");
  return *table;
}

const Task* Definitions::FindTask(int64_t id) const {
  const auto found = std::ranges::find(tasks, id, [](const auto& named) { return named.second.id; });
  return found == tasks.end() ? nullptr : &found->second;
}

const Task& Definitions::GetTask(const std::string& name) const { return GetNamed(tasks, name, "task"); }

const Task& Definitions::GetTask(int64_t id) const {
  const Task* task = FindTask(id);
  if (task == nullptr) Fail(ErrorKind::kNotFound, "the task has been dropped");
  return *task;
}

const Table* Definitions::FindTableOfView(const std::string& view_name) const {
  const size_t last = LastPartOffset(view_name);
  return view_name.compare(last, 2, "v_") == 0 ? FindTable(std::string(view_name).erase(last, 2)) : nullptr;
}

std::vector<const Trigger*> Definitions::TriggersOf(const Task& task) const {
  std::vector<const Trigger*> found;
  for (const Trigger& trigger : std::views::values(triggers)) {
    if (trigger.task_id == task.id) found.push_back(&trigger);
  }
  return found;
}

std::vector<const Trigger*> Definitions::TriggersBelow(const std::set<int64_t>& roots) const {
  std::map<int64_t, int64_t> targets;
  for (const Task& task : std::views::values(tasks)) targets[task.id] = task.target_id;
  std::map<int64_t, std::vector<const Trigger*>> unvisited;
  for (const Trigger& trigger : std::views::values(triggers)) unvisited[trigger.table_id].push_back(&trigger);
  std::vector<const Trigger*> order;
  const std::function<void(int64_t)> visit = [&](int64_t table_id) {
    const auto of_table = unvisited.extract(table_id);
    if (!of_table) return;
    for (const Trigger* trigger : of_table.mapped() | std::views::reverse) {
      visit(targets.at(trigger->task_id));
      order.push_back(trigger);
    }
  };
  std::ranges::for_each(roots | std::views::reverse, visit);
  std::ranges::reverse(order);
  return order;
}

std::string ViewNameOf(const std::string& table_name) {
  return std::string(table_name).insert(LastPartOffset(table_name), "v_");
}

void CheckNameIsFree(const Definitions& definitions, const std::string& name, std::optional<TableKind> of_table) {
  if (name.starts_with("system.") || name.contains(kReservedPrefix) || NameOfOwner(name) != name)
    FailAt({}, "the name {} is reserved", name);
  if (definitions.tables.contains(name))
    FailAt({}, "{} is the name of a {}", name,
           definitions.tables.at(name).is_derived() ? KindName(TableKind::kView) : "table");
  if (of_table && (definitions.views.contains(name) || definitions.FindTableOfView(name) != nullptr))
    FailAt({}, "{} is the name of a view", name);
  if (of_table && definitions.tables.contains(ViewNameOf(name)))
    FailAt({}, "its view would be named {}, which is the name of a table", ViewNameOf(name));
  // A stream would otherwise have rows that no table can take.
  if (name == kDefaultTelemetryTable ? of_table != TableKind::kTelemetry
                                     : of_table && name == ViewNameOf(kDefaultTelemetryTable))
    FailAt({}, "the name {} is kept for the telemetry table that takes OTLP which names no other", name);
}

}  // namespace ingot
