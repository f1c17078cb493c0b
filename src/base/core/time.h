#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ingot {

// Microseconds since the epoch for RFC 3339 text, with the variations that logs show: `t` or a space for `T`, `z`,
// a comma for the point, an offset without its colon or minutes, no zone (UTC), and second 60 (the next minute's
// start). Digits below a microsecond are cut.
std::optional<int64_t> ParseTimestamp(std::string_view text);

// The same for a positive number of seconds, milliseconds, microseconds or nanoseconds since the epoch. Its size tells
// which, for any time from March 1973 to the year 5000.
std::optional<int64_t> ParseEpochTime(std::string_view text);

// What a line means by its time: either of those.
inline std::optional<int64_t> ParseLineTime(std::string_view text) {
  return ParseTimestamp(text).or_else([&] { return ParseEpochTime(text); });
}

// "2026-03-01 00:00:03", in UTC.
std::string FormatTime(int64_t epoch_ms);

// Milliseconds for "500ms", "90s", "10m", "12h" or "30d".
std::optional<int64_t> ParseDuration(std::string_view text);

// The inverse of ParseDuration, cut to a whole number of a fitting unit.
std::string FormatDuration(int64_t ms);

// For a setting: in the largest unit that loses nothing.
std::string FormatExactDuration(int64_t ms);

}  // namespace ingot
