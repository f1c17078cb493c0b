#include "segment/fresh_segment.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "base/error.h"

namespace ingot {

size_t FreshSegment::RowsIn(size_t batch) const { return batches_[batch]->num_rows(); }

FreshSegment::ColumnView FreshSegment::ColumnOf(size_t batch, size_t column) const {
  const arrow::ArrayData& data = *batches_[batch]->column_data(static_cast<int>(column));
  const bool is_text = arrow::is_binary_like(data.type->id());
  Check(data.offset == 0 && (is_text || data.type->id() == arrow::Type::INT64));
  ColumnView view = {.validity = data.MayHaveNulls() ? data.GetValues<uint8_t>(0) : nullptr};
  if (is_text) {
    view.text_offsets = {data.GetValues<int32_t>(1), RowsIn(batch) + 1};
    view.text = data.GetValues<char>(2);
  } else {
    view.integers = {data.GetValues<int64_t>(1), RowsIn(batch)};
  }
  return view;
}

}  // namespace ingot
