#pragma once

#include <memory>

#include "base/core/meter.h"

namespace ingot::audit {

// Whether it is that of this thread's request, as opposed to a run's.
bool IsAccountOfRequest(const std::shared_ptr<Meter::Account>& account);

}  // namespace ingot::audit
