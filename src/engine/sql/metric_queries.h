#pragma once

#include "engine/sql/duck.h"

namespace ingot {

// Replaces a call of metric_points or metric_steps by the subquery that it stands for, which is yet to be planned.
// Leaves any other item of FROM alone.
void ExpandMetricFunction(TableRefPtr& ref);

}  // namespace ingot
