#pragma once

#include <optional>
#include <string>

#include "base/core/reporter.h"
#include "refine/task/pipeline.h"
#include "storage/writer/run.h"

namespace ingot {

// A last line that was landed unfinished, and has grown since. What a task made of it must go before the task reads
// the whole line.
struct UsedFragment {
  int64_t table_id = 0;
  int64_t version = 0;  // At which the task read it.
};

// Throws one if some commits of the task's window complete a line whose fragment it may have used.
void ThrowIfFragmentWasUsed(Engine& engine, const Snapshot& snapshot, const TaskNode& node, VersionRange versions);

// Derives the task's target, and all below it, again from the fragment on. Returns why not, if rows would be lost.
std::optional<std::string> TakeBack(const RunServices& services, Engine& engine, Reporter& reporter, const Task& task,
                                    const UsedFragment& fragment);

}  // namespace ingot
