#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/dml/write.h"

// What a task's text asks for.
namespace ingot {

bool UsesWindow(const Task& task);

// Its parameters other than the window's two.
std::vector<std::string> OwnParameters(const Task& task);

// It refers to `task`, which must outlive it.
WriteRequest RequestFor(const Task& task, Arguments arguments);

// Fails as a run would before it reads a row. `offset` is added to positions in errors.
PlanFacts CheckTask(Engine& engine, const Snapshot& snapshot, const Task& task, size_t offset = 0,
                    bool waits_for_partners = false);

}  // namespace ingot
