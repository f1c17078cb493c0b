#pragma once

#include <cstdint>
#include <string_view>

#include "otlp/schema.h"

namespace ingot {

struct RequestSize {
  int64_t records = 0;
  int64_t row_bytes = 0;  // About what they take as rows, each with its resource and scope.
};

// Fails with kInvalid unless `request` is a well-formed Export request, which can then be made into rows without fail.
RequestSize CheckRequest(Signal signal, std::string_view request);

}  // namespace ingot
