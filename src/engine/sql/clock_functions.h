#pragma once

#include "engine/sql/duck.h"

namespace ingot {

// The functions that do not depend on their arguments alone. Each test is of the call itself, and not of its parts.

// now(), current_date and the like.
bool ReadsClock(const duckdb::ParsedExpression& expression);

// random(), uuid() and the like.
bool DrawsLots(const duckdb::ParsedExpression& expression);

inline bool IsVolatile(const duckdb::ParsedExpression& expression) {
  return ReadsClock(expression) || DrawsLots(expression);
}

// If it reads the clock, makes it give what it would at a time.
void FixClock(ExpressionPtr& expression, int64_t now_ms);

}  // namespace ingot
