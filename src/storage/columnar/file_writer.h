#pragma once

#include <span>
#include <string>
#include <vector>

#include "storage/columnar/chunk_writer.h"

namespace ingot {

struct FileColumn {
  int32_t id;
  std::string name;
  bool ascends = false;  // Mostly in small steps, like a line number. Timestamps are taken to.
};

struct EncodedGroup {
  int64_t rows = 0;
  std::vector<EncodedChunk> chunks;  // One for each leaf.
};

struct ParquetFile {
  std::string bytes;
  Footer footer;
};

// Writes plain Parquet with zstd and field ids. Chunks can be encoded in any order, and at once.
class ParquetWriter {
 public:
  // `sample` gives the columns' types.
  ParquetWriter(std::span<const FileColumn> columns, const Batch& sample, Effort effort);

  std::span<const Leaf> leaves() const { return leaves_; }

  size_t ColumnOf(size_t leaf) const { return routes_[leaf].front(); }

  LeafValues ValuesOf(std::span<const Batch> batches, std::span<const RowPlace> rows, size_t leaf) const;
  EncodedChunk Encode(const LeafValues& values, size_t leaf) const;

  // All leaves of at least one row.
  EncodedGroup Encode(std::span<const Batch> batches, std::span<const RowPlace> rows) const;

  ParquetFile Finish(std::vector<EncodedGroup> groups) &&;

 private:
  Effort effort_;
  std::vector<SchemaNode> schema_;
  std::vector<Leaf> leaves_;
  std::vector<LeafRoute> routes_;
  std::vector<bool> ascends_;  // By column.
};

}  // namespace ingot
