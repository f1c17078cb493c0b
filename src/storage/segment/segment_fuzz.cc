// A Parquet file or an index.
#include "storage/columnar/chunk_reader.h"
#include "storage/columnar/footer.h"
#include "storage/segment/key_index.h"
#include "storage/segment/token_index.h"
#include "storage/store/object_readers.h"
#include "testing/support/fuzzing.h"

namespace ingot {

void Fuzz(std::string_view input) {
  // A few bytes may rightly stand for millions of values, which would leave no time for other inputs.
  constexpr int64_t kSizeMax = 1 << 18;
  const ObjectInMemory file{std::string(input)};
  Accepts([&] { GroupsThatMayHold(file, {.word = WordCondition::Term{3, 0x9E3779B97F4A7C15}}); });
  Accepts([&] { DecodeIndex(file); });
  Accepts([&] { GroupsThatMayHoldKeys(file, std::to_array<uint64_t>({1, 0x9E3779B97F4A7C15}), false); });
  Footer footer;
  if (!Accepts([&] { footer = ReadFooter(file); })) return;
  for (size_t group = 0; group < footer.groups.size(); ++group) {
    for (const Leaf& leaf : footer.leaves) {
      const ChunkInfo& info = footer.ChunkOf(group, leaf);
      DecodedChunk chunk;
      if (std::max(info.entries, info.plain_bytes) > kSizeMax) continue;
      if (!Accepts([&] { chunk = DecodeChunk(file, footer, group, leaf); }) || chunk.texts.empty()) continue;
      for (size_t item = 0; item < chunk.items; ++item)
        Check(chunk.IsNull(item) || std::string(chunk.TextAt(item)).size() <= kSizeMax);
    }
  }
}

}  // namespace ingot
