#pragma once

#include <span>
#include <string_view>

#include "storage/columnar/bytes.h"

namespace ingot {

enum class Effort {
  kLeast,
  kEntropy,  // For bytes in which little repeats but single values, and runs of them.
  kQuick,
  kThorough,
};

// Appends one zstd frame.
void Compress(std::string_view bytes, Effort effort, ByteWriter& out);

// Fails with kCorrupt unless the frames fill `room` exactly.
void Decompress(std::string_view frames, std::span<char> room);

}  // namespace ingot
