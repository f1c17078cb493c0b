#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "storage/columnar/compression.h"

// The bytes and the numbers in which a shredded group keeps everything. The readers fail with kCorrupt.
namespace ingot {

// With zstd, if that gains anything. The reader must know their size.
void AppendPacked(std::string_view bytes, Effort effort, ByteWriter& out);
void TakePacked(ByteReader& in, std::span<char> room);

// The same with their size. The result lies in `room`.
void AppendSizedPacked(std::string_view bytes, Effort effort, ByteWriter& out);
std::string_view TakeSizedPacked(ByteReader& in, size_t bytes_max, ByteWriter& room);

void AppendSized(std::string_view bytes, ByteWriter& out);
inline std::string_view TakeSized(ByteReader& in) { return in.Take(in.TakeVarint()); }

// Fails if it is above `max`.
size_t TakeAtMost(ByteReader& in, size_t max);

// Each number's distance from the least, or else from the one before. The lowest bytes of all come first, then the
// next, and each such plane is packed by itself, so that zstd's Huffman coding leaves little but their entropy.
// For uint32_t and int64_t. The reader must know how many there are.
template <typename Number>
void AppendPlanes(std::span<const Number> numbers, ByteWriter& out);
template <typename Number>
void TakePlanes(ByteReader& in, std::span<Number> numbers);

}  // namespace ingot
