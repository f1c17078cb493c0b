#pragma once

#include <cstdint>
#include <string_view>

#include "segment/encoder.h"

namespace ingot {

// One column of a batch, for code that does not see Arrow. The memory is the batch's.
struct ColumnView {
  const uint8_t* validity = nullptr;  // A bit for each row, or null if no row is NULL.
  const int32_t* offsets = nullptr;   // Of text and lists: one more than there are rows.
  const char* values = nullptr;       // Of a list, its items, none of which is NULL. Of a BOOLEAN, bits.

  bool IsNull(size_t row) const { return validity != nullptr && (validity[row / 8] >> (row % 8) & 1) == 0; }
  std::string_view TextAt(size_t row) const { return {values + offsets[row], values + offsets[row + 1]}; }
};

size_t RowsIn(const Batch& batch);
ColumnView ColumnOf(const Batch& batch, size_t column);

}  // namespace ingot
