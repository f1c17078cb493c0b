#include "base/core/time.h"

#include <array>
#include <charconv>
#include <chrono>
#include <format>
#include <limits>

#include "base/core/text.h"

namespace ingot {
namespace {

constexpr int64_t kMicrosPerSecond = 1'000'000;

struct Unit {
  std::string_view suffix;
  int64_t ms;
};
constexpr std::array<Unit, 5> kUnits = {{{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}}};

// Each Take function consumes what it matches from the front of `text`.
template <char... kChoices>
bool TakeOneOf(std::string_view& text) {
  if (text.empty() || ((text.front() != kChoices) && ...)) return false;
  text.remove_prefix(1);
  return true;
}

[[gnu::always_inline]] inline bool TakeNumber(std::string_view& text, size_t digits, int max, int& number) {
  if (text.size() < digits) return false;
  number = 0;
  bool all_digits = true;
#pragma GCC unroll 4
  for (size_t index = 0; index < digits; ++index) {
    all_digits &= IsDigit(text[index]);
    number = number * 10 + (text[index] - '0');
  }
  text.remove_prefix(digits);
  return all_digits && number <= max;
}

bool TakeFraction(std::string_view& text, int64_t& micros) {
  if (!TakeOneOf<'.', ','>(text)) return true;
  int six_digits = 0;
  size_t digits = 0;
  if (std::string_view rest = text; TakeNumber(rest, 6, 999'999, six_digits)) {
    micros = six_digits;
    digits = 6;
  } else {
    for (int64_t weight = kMicrosPerSecond / 10; digits < text.size() && IsDigit(text[digits]); weight /= 10)
      micros += weight * (text[digits++] - '0');
  }
  while (digits < text.size() && IsDigit(text[digits])) ++digits;
  text.remove_prefix(digits);
  return digits > 0;
}

bool TakeZone(std::string_view& text, int& offset_minutes) {
  TakeOneOf<' '>(text);
  if (text.empty() || TakeOneOf<'Z', 'z'>(text)) return true;
  const int sign = text.front() == '-' ? -1 : 1;
  int hours = 0;
  int minutes = 0;
  if (!TakeOneOf<'+', '-'>(text) || !TakeNumber(text, 2, 23, hours)) return false;
  if ((TakeOneOf<':'>(text) || !text.empty()) && !TakeNumber(text, 2, 59, minutes)) return false;
  offset_minutes = sign * (hours * 60 + minutes);
  return true;
}

}  // namespace

std::optional<int64_t> ParseTimestamp(std::string_view text) {
  int year = 0;
  int month = 0;
  int day = 0;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int offset_minutes = 0;
  int64_t micros = 0;
  const bool matches = TakeNumber(text, 4, 9999, year) && TakeOneOf<'-'>(text) && TakeNumber(text, 2, 12, month) &&
                       TakeOneOf<'-'>(text) && TakeNumber(text, 2, 31, day) && TakeOneOf<'T', 't', ' '>(text) &&
                       TakeNumber(text, 2, 23, hour) && TakeOneOf<':'>(text) && TakeNumber(text, 2, 59, minute) &&
                       (!TakeOneOf<':'>(text) || (TakeNumber(text, 2, 60, second) && TakeFraction(text, micros))) &&
                       TakeZone(text, offset_minutes) && text.empty();
  const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
  if (!matches || !date.ok()) return std::nullopt;
  const int64_t days = std::chrono::sys_days(date).time_since_epoch().count();
  return (((days * 24 + hour) * 60 + minute - offset_minutes) * 60 + second) * kMicrosPerSecond + micros;
}

std::optional<int64_t> ParseEpochTime(std::string_view text) {
  constexpr int64_t kSecondsMin = 100'000'000;
  constexpr int64_t kSecondsMax = 1000 * kSecondsMin;
  int64_t whole = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), whole);
  text.remove_prefix(rest - text.data());
  int64_t millionths = 0;
  if (error != std::errc() || whole < kSecondsMin || text.starts_with(',') || !TakeFraction(text, millionths) ||
      !text.empty())
    return std::nullopt;
  if (whole < kSecondsMax) return whole * kMicrosPerSecond + millionths;
  if (whole < 1000 * kSecondsMax) return whole * 1000 + millionths / 1000;
  return whole < kMicrosPerSecond * kSecondsMax ? whole : whole / 1000;
}

std::string FormatTime(int64_t epoch_ms) {
  return std::format("{:%F %T}", std::chrono::sys_seconds(std::chrono::seconds(epoch_ms / 1000)));
}

std::optional<int64_t> ParseDuration(std::string_view text) {
  int64_t count = 0;
  const char* end = text.data() + text.size();
  const auto [suffix, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || count < 0) return std::nullopt;
  for (const Unit& unit : kUnits) {
    if (unit.suffix == std::string_view(suffix, end) && count <= std::numeric_limits<int64_t>::max() / unit.ms) {
      return count * unit.ms;
    }
  }
  return std::nullopt;
}

std::string FormatDuration(int64_t ms) {
  for (const Unit& unit : kUnits) {
    if (ms >= 2 * unit.ms || ms == unit.ms) return std::format("{}{}", ms / unit.ms, unit.suffix);
  }
  return "0s";
}

std::string FormatExactDuration(int64_t ms) {
  const auto* unit = std::ranges::find_if(kUnits, [&](const Unit& each) { return ms % each.ms == 0; });
  return ms == 0 ? "0s" : std::format("{}{}", ms / unit->ms, unit->suffix);
}

}  // namespace ingot
