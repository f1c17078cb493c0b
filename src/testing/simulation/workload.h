#pragma once

#include <cstdint>
#include <vector>

#include "testing/simulation/process.h"

namespace ingot::simulation {

// Lines come to `raw` from files and requests. One task copies the numbers among them to `silver`, and another adds
// those up by their last digit in `totals`. A third keeps the latest for each digit, for which the order of commits
// counts. Beside these, statements increase `counter`.
void CreatePipeline(Process& process);

using Step = void (*)(Process&);

// Some of the things that users and roles do, each as often as it is to be picked.
std::vector<Step> PickSteps(Dice& dice);

// These steps also check what they read.
void ReadLines(Process& process);
void ReadTotals(Process& process);

void LandFiles(Process& process);

}  // namespace ingot::simulation
