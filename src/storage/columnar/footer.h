#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/columnar/schema.h"
#include "storage/store/object_store.h"

namespace ingot {

// A Parquet file begins and ends with this.
constexpr std::string_view kParquetMagic = "PAR1";

// With Parquet's numbers.
enum class Encoding { kPlain = 0, kRuns = 3, kDeltas = 5, kDictionary = 8 };

// The writer refuses more, so that damage cannot make the reader ask for all the memory there is.
constexpr int64_t kChunkBytesMax = int64_t{1} << 31;
constexpr int64_t kChunkEntriesMax = int64_t{1} << 28;

// One leaf's pages in one row group.
struct ChunkInfo {
  int64_t offset = 0;
  int64_t dictionary_bytes = 0;  // Before the first page of values.
  int64_t stored_bytes = 0;
  int64_t plain_bytes = 0;               // Not compressed.
  int64_t entries = 0;                   // Values, NULLs and empty lists.
  Encoding encoding = Encoding::kPlain;  // Of its values, as the footer names it. Each page has its own.
  bool is_compressed = true;
  std::optional<int64_t> nulls;
  std::optional<std::string> min;  // As the values are stored.
  std::optional<std::string> max;
};

struct RowGroup {
  int64_t first_row = 0;
  int64_t rows = 0;
  std::vector<ChunkInfo> chunks;  // One for each leaf.
};

struct Footer {
  std::vector<Leaf> leaves;
  std::vector<RowGroup> groups;
  int64_t stored_bytes = 0;  // Its own.

  int64_t rows() const { return groups.empty() ? 0 : groups.back().first_row + groups.back().rows; }
  int64_t memory_bytes() const { return 4 * stored_bytes; }

  // The leaves of a column, which are none if the file lacks it.
  std::span<const Leaf> LeavesOf(int32_t column_id) const;
  const ChunkInfo& ChunkOf(size_t group, const Leaf& leaf) const { return groups[group].chunks[&leaf - leaves.data()]; }
};

// All that follows the last row group.
void AppendFooter(std::span<const SchemaNode> schema, const Footer& footer, ByteWriter& out);

// Of a file that Ingot wrote. Fails with kCorrupt.
Footer ReadFooter(const ObjectReader& file);

}  // namespace ingot
