#pragma once

#include <optional>
#include <string_view>

#include "storage/columnar/array_builder.h"
#include "storage/files/record_reader.h"

namespace ingot {

// Collects one source's lines as batches with a bronze table's own columns.
class BronzeRows {
 public:
  BronzeRows(std::string_view source, int64_t source_version, int64_t expected_bytes);

  void Add(const Record& record, std::optional<std::string_view> raw);

  bool IsFull() const;

  // The rows added since the last call.
  Batch Take();

 private:
  Array source_;
  Array source_version_;
  ArrayBuilder line_{kBigintType};
  ArrayBuilder entry_{kTextType};
  ArrayBuilder raw_{kBlobType};  // Up to the last row that has one.
  ArrayBuilder eol_{kTextType};
};

}  // namespace ingot
