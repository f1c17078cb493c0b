#include "refine/task/changed_input.h"

#include "engine/dml/stranded.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "refine/task/task_request.h"

namespace ingot {
namespace {

int64_t LastDeletion(Engine& engine, const Snapshot& snapshot, int64_t table_id, VersionRange versions) {
  return QueryInteger(
      engine, snapshot,
      std::format("SELECT coalesce(max(ingest_ms), 0) FROM {} ALL VERSIONS WHERE deleted AND ingest_ms > {} AND "
                  "ingest_ms <= {}",
                  NameInSql(snapshot.definitions->GetTable(table_id).name), versions.after, versions.up_to));
}

int64_t LastStranding(Engine& engine, CommitChain& chain, const Snapshot& snapshot, const TaskNode& node,
                      VersionRange versions) {
  WriteRequest request = RequestFor(node.task, {{kScheduledTime, TimestampInSql(snapshot.now_ms)}});
  request.context.task_revision = node.code_revision;
  int64_t last = 0;
  for (std::optional<ChainCommit> commit;
       (commit = chain.FirstAfter(snapshot, node.window_table_id(), versions.after)) &&
       commit->version <= versions.up_to;
       versions.after = commit->version) {
    request.context.window = {node.window_table_id(), {versions.after, commit->version}};
    if (commit->replaced_rows > 0 && StrandsRows(engine, snapshot, request)) last = commit->version;
  }
  return last;
}

}  // namespace

int64_t LastUnseenChange(Engine& engine, CommitChain& chain, const Snapshot& snapshot, const TaskNode& node,
                         VersionRange versions) {
  const int64_t table_id = node.window_table_id();
  if ((node.form.takes_updates && node.form.takes_deletes) || versions.after >= versions.up_to) return 0;
  if (snapshot.StateOf(table_id).first_replacement.value_or(INT64_MAX) > versions.up_to) return 0;
  if (!node.form.takes_updates)
    return LastReplacement(engine.catalog().database(), snapshot.GenerationOf(table_id), versions);
  Engine whole_lake = engine.LimitedTo({});
  const int64_t deletion = LastDeletion(whole_lake, snapshot, table_id, versions);
  if (!node.form.may_strand || node.task.RunsOnTrino()) return deletion;
  versions.after = std::max(versions.after, deletion);
  return std::max(deletion, LastStranding(whole_lake, chain, snapshot, node, versions));
}

Hindsight HindsightOf(CommitChain& chain, const Snapshot& snapshot, const TaskNode& node, int64_t after) {
  const int64_t hindsight_ms = snapshot.WindowOf(node.triggers.front()).hindsight_ms;
  if (hindsight_ms == 0) return {};
  std::optional<ChainCommit> next = chain.FirstAfter(snapshot, node.window_table_id(), after);
  while (next && next->rows == 0) next = chain.FirstAfter(snapshot, node.window_table_id(), next->version);
  if (!next || next->arrival > hindsight_ms) return {};
  return {chain.VersionAt(snapshot, node.window_table_id(), hindsight_ms),
          !node.form.takes_updates || node.form.may_strand};
}

std::string RefusalOfChange(const Snapshot& snapshot, const TaskNode& node) {
  const std::string input = NameInSql(snapshot.definitions->GetTable(node.window_table_id()).name);
  const std::string target = NameInSql(snapshot.definitions->GetTable(node.task.target_id).name);
  const char* harm = !node.form.takes_updates
                         ? "rows of {0} have been updated or deleted, and {1} would have them twice or keep them"
                     : node.form.may_strand ? "rows of {0} have been deleted, or updated so that they leave the task's "
                                              "WHERE or go to another key, and would stay in {1} as they were"
                                            : "rows have been deleted from {0}, and would stay in {1}";
  return std::format(
      "{0}. A materialized view follows such changes. So does a task that reads {1} ALL VERSIONS, with its column "
      "deleted. To derive {2} as if {1} had always been as it is now: ingot rebuild {2}",
      std::vformat(harm, std::make_format_args(input, target)), input, target);
}

}  // namespace ingot
