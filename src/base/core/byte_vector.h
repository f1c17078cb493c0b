#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace ingot {

// Sixteen bytes that are worked on at once, which every x86-64 and arm64 processor can do. Comparing gives 0xFF or 0
// for each.
using ByteVector [[gnu::vector_size(16)]] = uint8_t;

inline ByteVector LoadBytes(const char* bytes) {
  ByteVector vector;
  std::memcpy(&vector, bytes, sizeof(vector));
  return vector;
}

// Fewer than sixteen, followed by zeros.
inline ByteVector LoadBytes(const char* bytes, size_t count) {
  const auto load = [&]<typename Word>(Word word, size_t at) {
    std::memcpy(&word, bytes + at, sizeof(word));
    return uint64_t{word};
  };
  // Two loads that overlap take less time than a call of memcpy.
  std::array<uint64_t, 2> halves = {};
  if (count > 8) {
    halves = {load(uint64_t{}, 0), load(uint64_t{}, count - 8) >> 8 * (16 - count)};
  } else if (count >= 4) {
    halves[0] = load(uint32_t{}, 0) | load(uint32_t{}, count - 4) << 8 * (count - 4);
  } else if (count > 0) {
    halves[0] = load(uint8_t{}, 0) | load(uint8_t{}, count / 2) << 8 * (count / 2) |
                load(uint8_t{}, count - 1) << 8 * (count - 1);
  }
  return std::bit_cast<ByteVector>(halves);
}

// The next texts mostly follow one in memory, and can come into the processor's cache while it is worked on.
inline void PrefetchAfter(std::string_view text) {
  constexpr uintptr_t kAheadBytes = 2048;
  for (size_t at = 0; at < text.size() && at < kAheadBytes; at += 64) {
    const uintptr_t ahead = reinterpret_cast<uintptr_t>(text.data()) + kAheadBytes + at;
    __builtin_prefetch(std::bit_cast<const void*>(ahead));  // NOLINT(bugprone-bitwise-pointer-cast)
  }
}

// Quicker than memcmp for the few bytes of a key or a value.
[[gnu::always_inline]] inline bool AreSameBytes(const char* left, const char* right, size_t size) {
  const auto same_at = [&]<typename Word>(Word own, size_t at) {
    Word other;
    std::memcpy(&own, left + at, sizeof(Word));
    std::memcpy(&other, right + at, sizeof(Word));
    return own == other;
  };
  if (size >= 8) {
    for (size_t at = 0; at + 8 < size; at += 8) {
      if (!same_at(uint64_t{}, at)) return false;
    }
    return same_at(uint64_t{}, size - 8);
  }
  if (size >= 4) return same_at(uint32_t{}, 0) && same_at(uint32_t{}, size - 4);
  return size == 0 || (left[0] == right[0] && left[size / 2] == right[size / 2] && left[size - 1] == right[size - 1]);
}

[[gnu::always_inline]] inline bool AreSameBytes(std::string_view left, std::string_view right) {
  constexpr size_t kShortBytes = 48;
  if (left.size() != right.size()) return false;
  if (left.size() > kShortBytes) return left == right;
  return AreSameBytes(std::to_address(left.begin()), std::to_address(right.begin()), left.size());
}

// The highest bit of each byte, the first byte's lowest.
inline uint16_t HighBitsByMultiplying(ByteVector bytes) {
  using Halves [[gnu::vector_size(16)]] = uint64_t;
  const Halves bits = (std::bit_cast<Halves>(bytes) & 0x8080808080808080) * 0x0002040810204081 >> 56;
  return static_cast<uint16_t>(bits[0] | bits[1] << 8);
}

inline uint16_t HighBits(ByteVector bytes) {
#if defined(__SSE2__)
  return static_cast<uint16_t>(_mm_movemask_epi8(std::bit_cast<__m128i>(bytes)));
#else
  return HighBitsByMultiplying(bytes);
#endif
}

}  // namespace ingot
