#pragma once

#include <string>

namespace ingot {

// Fails unless a condition depends on nothing but the row: no subquery, clock or chance.
void RequireFixedCondition(const std::string& condition);

}  // namespace ingot
