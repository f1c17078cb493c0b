#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "store/object_store.h"

namespace ingot {

// A segment as if it had only some of its row groups, or else all, and perhaps those in reverse: its bytes, followed by
// another footer. Any Parquet reader then skips the rest, but no longer knows a row's place in the segment.
std::unique_ptr<ObjectReader> WithRowGroups(std::unique_ptr<ObjectReader> segment,
                                            std::optional<std::vector<int>> groups, bool reversed);

}  // namespace ingot
