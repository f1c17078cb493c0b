#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/columnar/compression.h"

namespace ingot {

struct ShreddedLines {
  std::string outline;
  ByteWriter parts;
  // Pieces of the lines, which between them have all their words. What repeats is there once.
  std::vector<std::string_view> pieces;
  std::vector<ByteWriter> copies;  // In which some of those lie.
};

// Whether enough of them look like JSON objects.
bool AreWorthShredding(std::span<const std::string_view> lines);

// Any bytes, in 1 to kShreddedRowsMax lines. The same lines give the same result.
ShreddedLines ShredLines(std::span<const std::string_view> lines, Effort effort);

}  // namespace ingot
