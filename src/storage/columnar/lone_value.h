#pragma once

#include <string>
#include <string_view>

#include "storage/columnar/chunk_writer.h"

// An optional blob column that has a value in a row group's first row alone. The value is not compressed, and ends its
// chunk, so a part of it can be read by itself.
namespace ingot {

EncodedChunk EncodeLoneValue(std::string_view value, size_t rows);

// Fails with kCorrupt.
std::string ReadLoneValue(const ObjectReader& file, const ChunkInfo& chunk);

}  // namespace ingot
