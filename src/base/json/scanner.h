#pragma once

#include <bit>

#include "base/core/byte_vector.h"
#include "base/json/strings.h"

// Finds where a piece of JSON ends, in text that goes on after it. Each function is given the place to begin and the
// text's end, and returns the place after the piece, or null if that is not valid. Bytes above 127 are not checked.
namespace ingot {

inline const char* AfterJsonBlanks(const char* at, const char* end) {
  while (at < end && (*at == ' ' || *at == '\t' || *at == '\n' || *at == '\r')) ++at;
  return at;
}

// `at` is after the opening quote. Sets `has_escape` if it has one.
inline const char* AfterJsonString(const char* at, const char* end, bool& has_escape) {
  while (at < end) {
    if (end - at >= 16) {
      const ByteVector bytes = LoadBytes(at);
      const uint16_t stops = HighBits((bytes == '"') | (bytes == '\\') | (bytes < ' '));
      at += std::countr_zero(stops);
      if (stops == 0) continue;
    } else if (*at != '"' && *at != '\\' && static_cast<uint8_t>(*at) >= ' ') {
      ++at;
      continue;
    }
    if (*at == '"') return at + 1;
    const size_t escape = *at == '\\' ? EscapeBytes({at, end}) : 0;
    if (escape == 0) return nullptr;
    has_escape = true;
    at += escape;
  }
  return nullptr;
}

// Any value. One with more than `depth` levels of arrays and objects counts as not valid.
const char* AfterJsonValue(const char* at, const char* end, int depth);

}  // namespace ingot
