#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/sql/duck.h"
#include "storage/columnar/chunk_reader.h"

namespace ingot {

// One column of one row group, in the form of DuckDB's vectors. Any number of queries may read it at once.
class GroupColumn {
 public:
  // The same value in every row.
  explicit GroupColumn(const duckdb::Value& value);
  GroupColumn(const ObjectReader& segment, const Footer& footer, size_t group, std::span<const Leaf> leaves,
              const duckdb::LogicalType& type);

  // Numbers as wide as the type's, in `bytes` and `validity`.
  static GroupColumn OfNumbers(DecodedChunk numbers, const duckdb::LogicalType& type);
  // As ShreddedGroup::ReadTexts gives them.
  static GroupColumn OfTexts(DecodedChunk texts, const duckdb::LogicalType& type);

  // The reverse, for a column of text. The result is valid while this lives.
  DecodedChunk Texts(size_t rows) const;

  // Makes a vector that has been reset show some rows, from a multiple of 64. It is valid while this lives.
  void Show(size_t first_row, size_t rows, duckdb::Vector& values) const;

  // If the column has few values, each of them once, NULL among them. Otherwise zero.
  size_t distinct_count() const;
  duckdb::Vector Distinct() const;
  // Which of them each row has. Null if there is only one.
  const uint32_t* indices() const { return dictionary_ ? decoded_->indices.data() : nullptr; }

  // These two are for a stored BIGINT column that has a value.
  const DecodedChunk& numbers() const { return *decoded_; }
  int64_t BigintAt(size_t row) const { return reinterpret_cast<const int64_t*>(decoded_->bytes.data())[row]; }

  int64_t memory_bytes() const { return memory_bytes_; }

 private:
  GroupColumn() = default;

  void TakeAsItIs(DecodedChunk decoded, const duckdb::LogicalType& type);

  std::optional<duckdb::Value> constant_;
  std::shared_ptr<const DecodedChunk> decoded_;
  std::vector<duckdb::string_t> texts_;
  duckdb::buffer_ptr<duckdb::VectorChildBuffer> dictionary_;
  std::optional<duckdb::Vector> converted_;  // Of a type that is nested, or stored as another.
  int64_t memory_bytes_ = 0;
};

}  // namespace ingot
