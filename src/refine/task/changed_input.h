#pragma once

#include "refine/task/commit_chain.h"
#include "refine/task/pipeline.h"
#include "storage/catalog/runs.h"

// Updates and deletions in the keyed table that a task has its window on.
namespace ingot {

// The last of some commits that changes a row in a way that the task cannot follow. Zero if none does.
int64_t LastUnseenChange(Engine& engine, CommitChain& chain, const Snapshot& snapshot, const TaskNode& node,
                         VersionRange versions);

// For a window that begins after a version. Its own version is zero if the window needs none.
Hindsight HindsightOf(CommitChain& chain, const Snapshot& snapshot, const TaskNode& node, int64_t after);

// With the ways out.
std::string RefusalOfChange(const Snapshot& snapshot, const TaskNode& node);

}  // namespace ingot
