#include "engine/sql/fixed_condition.h"

#include "engine/sql/clock_functions.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"

namespace ingot {

void RequireFixedCondition(const std::string& condition) {
  const ExpressionPtr parsed = ParseStoredExpression(condition);
  if (parsed->HasSubquery() || Contains(*parsed, IsVolatile)) {
    Fail(ErrorKind::kInvalid,
         "the condition must pick the same rows for ever, so it can have no subquery, clock or random value; write "
         "the values out");
  }
}

}  // namespace ingot
