#pragma once

#include "base/core/reporter.h"
#include "engine/query/engine.h"

namespace ingot {

struct ViewTotals {
  int64_t views = 0;
  int64_t faults = 0;
};

// Computes each materialized view afresh, over the versions of its inputs that it has read, and reports each that
// differs as a failure.
ViewTotals CheckViews(Engine& engine, Reporter& reporter);

}  // namespace ingot
