#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include "base/error.h"

namespace ingot {

inline void OrFail(const arrow::Status& status) {
  if (status.ok()) return;
  const bool too_large = status.IsOutOfMemory() || status.IsCapacityError();
  Fail(too_large ? ErrorKind::kLimit : ErrorKind::kInvalid, "cannot encode rows: {}", status.message());
}

template <typename T>
T OrFail(arrow::Result<T> result) {
  OrFail(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace ingot
