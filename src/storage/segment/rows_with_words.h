#pragma once

#include <cstdint>
#include <vector>

#include "storage/segment/token_index.h"
#include "storage/shredded/line_builder.h"

namespace ingot {

// For each row of a shredded group, whether its line may meet the condition. It builds no line. `field` is the lines'.
std::vector<uint8_t> RowsThatMayHold(const LineBuilder& lines, int32_t field, const WordCondition& condition);

}  // namespace ingot
