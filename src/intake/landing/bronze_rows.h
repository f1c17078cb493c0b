#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "storage/columnar/array_builder.h"
#include "storage/files/record_reader.h"

namespace ingot {

// Collects one source's lines as batches with a bronze table's own columns, then `tid` and `origin_row`.
class BronzeRows {
 public:
  BronzeRows(std::string_view source, int64_t source_version, int64_t expected_bytes, std::string tid);

  // `number` is its place among the run's records, some of which may be left out.
  void Add(const Record& record, std::optional<std::string_view> raw, int64_t number);

  bool IsFull() const;

  // The rows added since the last call.
  Batch Take();

 private:
  std::string tid_;
  Array source_;
  Array source_version_;
  ArrayBuilder line_{kBigintType};
  ArrayBuilder entry_{kTextType};
  ArrayBuilder raw_{kBlobType};  // Up to the last row that has one.
  ArrayBuilder eol_{kTextType};
  ArrayBuilder origin_rows_{kBigintType};
};

}  // namespace ingot
