#pragma once

#include "storage/columnar/compression.h"
#include "storage/columnar/footer.h"
#include "storage/columnar/shredding.h"

namespace ingot {

struct EncodedChunk {
  ByteWriter pages;
  ChunkInfo info;  // But for its offset.
};

// The same pages, compressed anew. Fails with kCorrupt.
EncodedChunk Repacked(const EncodedChunk& chunk, Effort effort);

// Values that repeat go in a dictionary, unless they are 64-bit integers that `take_small_steps`.
EncodedChunk EncodeChunk(const Leaf& leaf, const LeafValues& values, bool take_small_steps, Effort effort);

}  // namespace ingot
