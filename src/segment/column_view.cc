#include "segment/column_view.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "base/error.h"

namespace ingot {

size_t RowsIn(const Batch& batch) { return batch->num_rows(); }

ColumnView ColumnOf(const Batch& batch, size_t column) {
  const arrow::ArrayData& data = *batch->column_data(static_cast<int>(column));
  Check(data.offset == 0);
  const uint8_t* validity = data.MayHaveNulls() ? data.GetValues<uint8_t>(0) : nullptr;
  if (arrow::is_binary_like(data.type->id())) return {validity, data.GetValues<int32_t>(1), data.GetValues<char>(2)};
  if (data.child_data.empty()) return {validity, nullptr, data.GetValues<char>(1)};
  return {validity, data.GetValues<int32_t>(1), data.child_data.front()->GetValues<char>(1)};
}

}  // namespace ingot
