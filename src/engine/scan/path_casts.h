#pragma once

#include <memory>

#include "engine/scan/group_column.h"
#include "engine/scan/path_column.h"

namespace ingot {

// A path's texts in one row group, cast to a type: a column for each of the four forms of a cast.
class CastColumns {
 public:
  // `texts` is as PathReader gives it.
  CastColumns(DecodedChunk texts, const duckdb::LogicalType& type, duckdb::ClientContext& context);
  // From 64-bit numbers, all of which the type can hold.
  CastColumns(DecodedChunk numbers, const duckdb::LogicalType& type);

  std::shared_ptr<const GroupColumn> In(PathColumn::Form form) const;

  int64_t memory_bytes() const;

 private:
  std::shared_ptr<const GroupColumn> cast_;
  std::shared_ptr<const GroupColumn> uncast_;
  // Null if every text could be cast.
  std::shared_ptr<const GroupColumn> or_least_;
  std::shared_ptr<const GroupColumn> or_greatest_;
};

}  // namespace ingot
