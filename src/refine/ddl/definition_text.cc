#include "refine/ddl/definition_text.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "base/core/text.h"
#include "base/core/time.h"
#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"

namespace ingot {
namespace {

std::vector<std::string> TrimmedLines(const std::string& text) {
  std::vector<std::string> lines;
  for (const auto range : std::views::split(text, '\n')) {
    std::string line(range.begin(), range.end());
    line.erase(0, line.find_first_not_of(" \t"));
    line.erase(line.find_last_not_of(" \t\r,") + 1);
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace

std::string TableSql(const Table& table) {
  if (table.holds_lines()) {
    std::vector<std::string> options;
    if (!table.is_shredded) options.emplace_back("layout = 'plain'");
    if (!table.time_path.empty()) options.push_back("time = " + QuoteString(table.time_path));
    return std::format("CREATE BRONZE TABLE {}{}", NameInSql(table.name),
                       options.empty() ? "" : std::format(" WITH ({})", Join(options, ", ")));
  }
  if (table.holds_telemetry()) return "CREATE TELEMETRY TABLE " + NameInSql(table.name);
  std::vector<std::string> items;
  items.reserve(table.columns.size());
  for (const Column& column : table.columns) {
    items.push_back(std::format("{} {}{}", ColumnInSql(column.name), column.type, column.not_null ? " NOT NULL" : ""));
  }
  for (const std::string& check : table.checks) items.push_back(std::format("CHECK ({})", check));
  if (!table.key.empty()) {
    items.push_back(std::format("PRIMARY KEY ({})", Join(table.key | std::views::transform(ColumnInSql), ", ")));
  }
  return std::format("CREATE TABLE {} (\n    {}\n) WITH (time_column = {})", NameInSql(table.name),
                     Join(items, ",\n    "), ColumnInSql(table.time_column));
}

std::string ViewSql(const std::string& name, const std::string& query) {
  return std::format("CREATE VIEW {} AS\n    {}", NameInSql(name), query);
}

std::string MaterializedViewSql(const Task& view, const Table& table, int64_t minimum_interval_ms) {
  std::vector<std::string> options;
  if (table.is_time_named) options.push_back("time_column = " + ColumnInSql(table.time_column));
  if (minimum_interval_ms > 0)
    options.push_back(std::format("min_interval = '{}'", FormatExactDuration(minimum_interval_ms)));
  if (!view.options.rejects_bad_rows) options.emplace_back("on_error = 'fail'");
  return std::format("CREATE MATERIALIZED VIEW {}{} AS\n    {}", NameInSql(view.name),
                     options.empty() ? "" : std::format(" WITH ({})", Join(options, ", ")), view.sql);
}

std::string TaskSql(const Task& task) {
  std::vector<std::string> options;
  if (task.RunsOnTrino()) options.push_back("engine = " + QuoteString(task.options.engine));
  if (!task.RunsOnTrino() && !task.options.rejects_bad_rows) options.emplace_back("on_error = 'fail'");
  if (!task.options.waits_for_partners) options.emplace_back("unmatched = 'drop'");
  if (task.options.is_per_commit) options.emplace_back("per_commit = true");
  if (task.options.timeout_ms)
    options.push_back(std::format("timeout = '{}'", FormatExactDuration(*task.options.timeout_ms)));
  return std::format("CREATE TASK {}{} AS\n    {}", NameInSql(task.name),
                     options.empty() ? "" : std::format(" WITH ({})", Join(options, ", ")), task.sql);
}

std::string AlertSql(const Alert& alert) {
  return std::format("CREATE ALERT {} EVERY '{}'{}{} AS\n    {}", NameInSql(alert.name),
                     FormatExactDuration(alert.every_ms),
                     alert.for_ms > 0 ? std::format(" FOR '{}'", FormatExactDuration(alert.for_ms)) : "",
                     alert.receiver.empty() ? "" : " NOTIFY " + ColumnInSql(alert.receiver), alert.query);
}

std::string TriggerSql(const Trigger& trigger, const Definitions& definitions) {
  std::string on = trigger.table_id != 0 ? NameInSql(definitions.GetTable(trigger.table_id).name) : "";
  if (trigger.IsScheduled())
    on = std::format("SCHEDULE {}{}{}", QuoteString(trigger.schedule), on.empty() ? "" : " OVER ", on);
  return std::format("CREATE TRIGGER {} ON {} EXECUTE {}", NameInSql(trigger.name), on,
                     NameInSql(definitions.GetTask(trigger.task_id).name));
}

std::optional<std::string> QueryOfView(const Definitions& definitions, const std::string& name) {
  if (definitions.views.contains(name)) return definitions.views.at(name);
  const Table* table = definitions.FindTableOfView(name);
  return table != nullptr ? std::optional("SELECT * FROM " + NameInSql(table->name)) : std::nullopt;
}

std::string Difference(const std::string& existing, const std::string& wanted) {
  std::vector<std::string> old_lines = TrimmedLines(existing);
  std::vector<std::string> new_lines = TrimmedLines(wanted);
  while (!old_lines.empty() && !new_lines.empty() && old_lines.back() == new_lines.back()) {
    old_lines.pop_back();
    new_lines.pop_back();
  }
  const auto same = std::ranges::mismatch(old_lines, new_lines).in1 - old_lines.begin();
  std::string difference;
  for (const std::string& line : old_lines | std::views::drop(same)) difference += "\n  - " + line;
  for (const std::string& line : new_lines | std::views::drop(same)) difference += "\n  + " + line;
  return difference;
}

}  // namespace ingot
