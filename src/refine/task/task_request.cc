#include "refine/task/task_request.h"

#include <algorithm>

#include "engine/sql/names.h"
#include "engine/view/materialized_view.h"
#include "scale/trino/write.h"

namespace ingot {
namespace {

bool IsOfWindow(const std::string& parameter) { return parameter == kParentVersion || parameter == kCurrentVersion; }

}  // namespace

bool UsesWindow(const Task& task) { return std::ranges::any_of(ParameterNames(task.sql), IsOfWindow); }

std::vector<std::string> OwnParameters(const Task& task) {
  std::vector<std::string> names = ParameterNames(task.sql);
  std::erase_if(names, IsOfWindow);
  return names;
}

WriteRequest RequestFor(const Task& task, Arguments arguments) {
  return {.sql = {task.sql},
          .context = {.parameters = std::move(arguments), .task_revision = task.revision, .reads_in_place = true},
          .default_columns = task.target_columns,
          .rejects_bad_rows = task.options.rejects_bad_rows};
}

PlanFacts CheckTask(Engine& engine, const Snapshot& snapshot, const Task& task, size_t offset,
                    bool waits_for_partners) {
  if (task.is_view) return DesignView(engine, snapshot, {task.sql, offset}, task.revision).facts;
  WriteRequest request = RequestFor(task, {});
  request.sql.offset = offset;
  request.context.window = TaskWindow{};
  request.waits_for_partners = waits_for_partners;
  for (const std::string& name : OwnParameters(task)) {
    request.context.parameters[name] = name == kScheduledTime ? TimestampInSql(snapshot.now_ms) : "NULL";
  }
  return (task.RunsOnTrino() ? CheckTrinoWrite : CheckWrite)(engine, snapshot, request);
}

}  // namespace ingot
