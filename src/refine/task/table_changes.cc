#include "refine/task/table_changes.h"

#include <ranges>

#include "base/core/text.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"

namespace ingot {
namespace {

// Each with its name.
using Measures = std::vector<std::pair<std::string, std::optional<std::string>>>;

std::string SumOf(const Column& column) {
  const std::string name = QuoteName(column.name);
  if (column.type.contains('[') || column.type.starts_with("STRUCT") || column.type.starts_with("MAP")) return "";
  // Rounded, as the order of adding differs from run to run.
  std::string rounded = std::format("printf('%.12g', sum(CAST({} AS DOUBLE)))", name);
  if (column.type == "DOUBLE" || column.type == "FLOAT") return rounded;
  if (!column.type.starts_with("DECIMAL")) return column.type.contains("INT") ? std::format("sum({})", name) : "";
  // Exact, unless a billion such values could overflow the sum.
  const int scale = std::stoi(column.type.substr(column.type.find(',') + 1));
  return std::format("CASE WHEN bool_and({1}) THEN CAST(sum({0}) FILTER ({1}) AS VARCHAR) ELSE {2} END", name,
                     std::format("abs(CAST({} AS DOUBLE)) < 1e{}", name, 29 - scale), rounded);
}

Measures MeasuresOf(Engine& engine, const Snapshot& snapshot, const Table& table) {
  std::vector<std::string> names = {"rows"};
  std::vector<std::string> expressions = {"count(*)"};
  for (const Column& column : table.IsLanding() ? std::vector<Column>() : table.columns) {
    if (column.IsHidden()) continue;
    if (const std::string sum = SumOf(column); !sum.empty()) {
      names.push_back(std::format("sum({})", column.name));
      expressions.push_back(sum);
    }
    names.push_back(std::format("count({})", column.name));
    expressions.push_back(std::format("count({})", QuoteName(column.name)));
  }
  Measures measures;
  ForEachRow(engine, snapshot, std::format("SELECT {} FROM {}", Join(expressions, ", "), NameInSql(table.name)),
             [&](ResultRow row) {
               for (const auto& [name, cell] : std::views::zip(names, row)) measures.emplace_back(name, cell);
             });
  return measures;
}

}  // namespace

std::vector<TableChange> CompareTable(Engine& engine, Reporter& reporter, const Snapshot& before, const Snapshot& after,
                                      const Table& table) {
  Measures old_values;
  try {
    if (const Table* old = before.definitions->FindTable(table.id)) old_values = MeasuresOf(engine, before, *old);
  } catch (const Error& error) {
    // Damage is a reason to rebuild.
    reporter.Warn(std::format("the old rows of {} cannot be compared: {}", table.name, error.what()));
  }
  std::vector<TableChange> changes;
  for (const auto& [name, value] : MeasuresOf(engine, after, table))
    changes.push_back({table.name, name, std::nullopt, value});
  for (const auto& [name, value] : old_values) {
    const auto known = std::ranges::find(changes, name, &TableChange::measure);
    (known != changes.end() ? *known : changes.emplace_back(table.name, name)).before = value;
  }
  std::erase_if(changes, [rows = changes.front()](const TableChange& change) {
    return change.measure.starts_with("count(") &&
           (change.before == change.after || (change.before == rows.before && change.after == rows.after));
  });
  return changes;
}

}  // namespace ingot
