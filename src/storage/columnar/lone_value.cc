#include "storage/columnar/lone_value.h"

#include "storage/columnar/page_header.h"

namespace ingot {

EncodedChunk EncodeLoneValue(std::string_view value, size_t rows) {
  // A run of one value, and one of NULLs.
  ByteWriter levels;
  for (const auto& [count, level] : {std::pair(size_t{1}, '\1'), std::pair(rows - 1, '\0')}) {
    if (count == 0) continue;
    levels.AppendVarint(count << 1);
    levels.push_back(level);
  }
  const auto page_bytes = static_cast<int64_t>(2 * sizeof(uint32_t) + levels.size() + value.size());
  Check(page_bytes < kChunkBytesMax);
  EncodedChunk chunk = {.info = {.entries = static_cast<int64_t>(rows), .is_compressed = false}};
  PageHeader{.plain_bytes = page_bytes, .stored_bytes = page_bytes, .entries = chunk.info.entries}.Write(chunk.pages);
  chunk.pages.Reserve(chunk.pages.size() + page_bytes);
  for (const std::string_view part : {levels.view(), value}) {
    chunk.pages.AppendFixed(static_cast<uint32_t>(part.size()));
    chunk.pages.Append(part);
  }
  chunk.info.stored_bytes = chunk.info.plain_bytes = static_cast<int64_t>(chunk.pages.size());
  return chunk;
}

std::string ReadLoneValue(const ObjectReader& file, const ChunkInfo& chunk) {
  std::string pages(chunk.stored_bytes, '\0');
  file.ReadAt(chunk.offset, pages);
  ByteReader in(pages);
  PageHeader::Read(in);
  in.Take(in.TakeFixed<uint32_t>());
  return std::string(in.Take(in.TakeFixed<uint32_t>()));
}

}  // namespace ingot
