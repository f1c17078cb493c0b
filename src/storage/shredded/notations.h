#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "storage/columnar/chunk_reader.h"
#include "storage/columnar/compression.h"

// Texts that all follow one notation are stored as the numbers that they spell, if those print back the same: decimals
// such as 0.052s, times such as 2026-03-01T12:00:00.25Z, and ids in lower-case hex. Any others are stored as text.
namespace ingot {

// What a cast makes of each text, if that is the stored number.
enum class Meaning : uint8_t { kNone, kInteger, kMicros };

struct Meanings {
  Meaning kind = Meaning::kNone;
  int64_t min = 0;
  int64_t max = 0;
};

// Of at least one text.
struct Written {
  bool is_ordered_text = false;  // Neither decimals nor ids, for which the bounds of the text say nothing.
  Meanings meanings;
};

// Whether a few texts of a column suggest that it is stored as numbers.
bool SeemToBeNumbers(std::span<const std::string_view> texts);

Written AppendTexts(std::span<const std::string_view> texts, Effort effort, ByteWriter& out);

// So many bytes may be read after the last of the texts.
constexpr size_t kTextSlackBytes = 32;

// Sets the chunk's `texts` and `bytes`. These two fail with kCorrupt.
void TakeTexts(ByteReader& in, size_t count, size_t bytes_max, DecodedChunk& chunk);

// For texts that have a meaning.
std::vector<int64_t> TakeMeanings(ByteReader& in, size_t count);

}  // namespace ingot
