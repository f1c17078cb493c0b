#pragma once
// What the run of a materialized view has that a task's has not.

#include "refine/task/task_run.h"

namespace ingot {

// Whether rows that a refresh would start from are gone: old versions that a replay needs, or what repair gave up.
bool HasLostTrack(Database& database, const Snapshot& snapshot, const TaskNode& view, bool is_staged);

// Its result has the rejects that are new. It adds those that are mended to the outcome.
WriteResult ExecuteRefresh(Engine& engine, const Snapshot& snapshot, const Task& view, TaskRun& planned, KeptPlan& kept,
                           Run& run);

void RecordWindowsOfRefresh(const Snapshot& snapshot, const TaskOutcome& outcome, RunInputs& inputs);

}  // namespace ingot
