#pragma once

#include "cli/command.h"

namespace ingot {

void RunRepair(const Command& command);

}  // namespace ingot
