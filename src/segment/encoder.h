#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.h"
#include "segment/bounds.h"

namespace arrow {
class Array;
class Buffer;
class RecordBatch;
}  // namespace arrow

namespace ingot {

using Batch = std::shared_ptr<arrow::RecordBatch>;

struct SegmentField {
  int32_t id;
  std::string name;
  bool ascends = false;  // Mostly in small steps, like a line number.
  bool is_indexed = false;
};

struct SegmentLayout {
  std::vector<SegmentField> fields;  // One for each column of the batches.
  std::optional<int> sort_column;    // A timestamp, a date or a BIGINT.
  int64_t row_group_bytes = kRowGroupBytesMax;
  bool is_for_long = false;  // Worth more time for fewer bytes.
};

struct EncodedSegment {
  std::shared_ptr<arrow::Buffer> buffer;
  int64_t rows = 0;
  SegmentBounds bounds;
  int64_t row_bytes = 0;
  std::string index;  // Empty if no field is indexed.

  std::string_view bytes() const;
};

// One Parquet file holding `batches`, which are not empty. Rows that tie on the sort column keep their order.
EncodedSegment EncodeSegment(const SegmentLayout& layout, std::span<const Batch> batches);

// Columns of one length as a batch. They get their names from a SegmentLayout.
Batch BatchOf(std::vector<std::shared_ptr<arrow::Array>> columns);

// The memory that a batch's values take.
int64_t BatchBytes(const arrow::RecordBatch& batch);

}  // namespace ingot
