#include "engine/query/cell_spellings.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <format>
#include <span>

#include "base/core/text.h"

namespace ingot {
namespace {

using Words = std::span<const std::string_view>;

constexpr auto kBlanks =
    std::to_array<std::string_view>({" ", "\t", "\n", "\r", "\u00A0", "\u202F", "\u2009", "\u3000"});
constexpr auto kMinuses = std::to_array<std::string_view>({"-", "\u2212"});
constexpr auto kCurrencies = std::to_array<std::string_view>({"$", "€", "£", "¥", "₹"});
// Beside whichever of the point and the comma is not the decimal mark.
constexpr auto kGroupMarks = std::to_array<std::string_view>({" ", "\u00A0", "\u202F", "\u2009", "'", "\u2019"});
constexpr auto kOrdinals = std::to_array<std::string_view>({"st", "nd", "rd", "th"});
constexpr auto kMonths =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july", "august",
                                     "september", "october", "november", "december"});

// Each of these removes what it finds from the text, and returns it.

std::string_view TakeFirst(std::string_view& text, Words words) {
  const auto found = std::ranges::find_if(words, [&](std::string_view word) { return text.starts_with(word); });
  if (found == words.end()) return {};
  text.remove_prefix(found->size());
  return *found;
}

std::string_view TakeLast(std::string_view& text, Words words) {
  const auto found = std::ranges::find_if(words, [&](std::string_view word) { return text.ends_with(word); });
  if (found == words.end()) return {};
  text.remove_suffix(found->size());
  return *found;
}

template <typename Test>
std::string_view TakeWhile(std::string_view& text, const Test& test) {
  const std::string_view taken(text.begin(), std::ranges::find_if_not(text, test));
  text.remove_prefix(taken.size());
  return taken;
}

std::string_view TakeDigits(std::string_view& text) { return TakeWhile(text, IsDigit); }

bool Take(std::string_view& text, char wanted) {
  if (!text.starts_with(wanted)) return false;
  text.remove_prefix(1);
  return true;
}

// Leaves the digits, without a sign, brackets or a currency. Returns whether they are negative.
bool TakeSigns(std::string_view& text) {
  bool has_currency = false;
  const auto take_currency = [&] {
    has_currency = has_currency || !TakeFirst(text, kCurrencies).empty() || !TakeLast(text, kCurrencies).empty();
    text = Trimmed(text);
  };
  take_currency();
  bool is_negative = text.starts_with('(') && text.ends_with(')');
  if (is_negative) {
    text = text.substr(1, text.size() - 2);
  } else if (!Take(text, '+')) {
    is_negative = !TakeFirst(text, kMinuses).empty() || !TakeLast(text, kMinuses).empty();
  }
  take_currency();
  return is_negative;
}

// Groups have three digits, or two before the last as in India.
std::optional<std::string> TakeWholePart(std::string_view& text, std::string_view other_mark) {
  std::string digits(TakeDigits(text));
  std::string_view mark = TakeFirst(text, {&other_mark, 1});
  if (mark.empty()) mark = TakeFirst(text, kGroupMarks);
  if (mark.empty()) return digits;
  const size_t first_size = digits.size();
  if (first_size == 0 || first_size > 3 || digits.front() == '0') return std::nullopt;
  for (size_t inner_size = 0;;) {
    const std::string_view group = TakeDigits(text);
    digits += group;
    if (TakeFirst(text, {&mark, 1}).empty()) return group.size() == 3 ? std::optional(digits) : std::nullopt;
    if (inner_size == 0) inner_size = group.size();
    if (group.size() != inner_size || (inner_size != 3 && (inner_size != 2 || first_size > 2))) return std::nullopt;
  }
}

int NumberOf(std::string_view few_digits) { return std::stoi(std::string(few_digits)); }

struct DatePart {
  int number = 0;
  size_t digits = 0;  // None for the name of a month.
};

std::optional<DatePart> TakeDatePart(std::string_view& text) {
  if (const std::string_view digits = TakeDigits(text); !digits.empty()) {
    TakeFirst(text, kOrdinals);
    return digits.size() > 4 || digits.size() == 3 ? std::nullopt
                                                   : std::optional(DatePart{NumberOf(digits), digits.size()});
  }
  const std::string word = Lower(TakeWhile(text, absl::ascii_isalpha));
  const auto* month = std::ranges::find_if(kMonths, [&](std::string_view name) { return name.starts_with(word); });
  if (word.size() < 3 || month == kMonths.end()) return std::nullopt;
  return DatePart{static_cast<int>(month - kMonths.begin()) + 1};
}

// In the order in which they are written.
std::optional<std::array<DatePart, 3>> TakeDateParts(std::string_view& text) {
  std::string_view rest = text;
  if (const std::string_view digits = TakeDigits(rest); digits.size() == 8) {
    text = rest;
    return {
        {{{NumberOf(digits.substr(0, 4)), 4}, {NumberOf(digits.substr(4, 2)), 2}, {NumberOf(digits.substr(6)), 2}}}};
  }
  const auto is_between = [](char c) { return std::string_view("-/., ").contains(c); };
  std::array<DatePart, 3> parts;
  for (DatePart& part : parts) {
    if (&part != parts.data() && TakeWhile(text, is_between).size() > 2) return std::nullopt;
    const std::optional<DatePart> taken = TakeDatePart(text);
    if (!taken) return std::nullopt;
    part = *taken;
  }
  return parts;
}

std::optional<std::string> TakeDate(std::string_view& text, DateOrder order, bool takes_short_years) {
  const std::optional<std::array<DatePart, 3>> parts = TakeDateParts(text);
  if (!parts) return std::nullopt;
  auto [day, month, year] = *parts;
  if (day.digits == 4 || (order == DateOrder::kYearFirst && year.digits != 4 && day.digits != 0)) {
    std::swap(day, year);
  } else if (day.digits == 0 || (order == DateOrder::kMonthFirst && month.digits != 0)) {
    std::swap(day, month);
  } else if (order == DateOrder::kYearFirst && month.digits != 0) {
    return std::nullopt;
  }
  if (year.digits == 2 && takes_short_years && year.number < kShortYearsEnd) year = {year.number + 2000, 4};
  if (year.digits != 4 || day.digits == 0 || day.digits == 4 || month.digits == 4 ||
      !(std::chrono::year(year.number) / month.number / day.number).ok())
    return std::nullopt;
  return std::format("{:04}-{:02}-{:02}", year.number, month.number, day.number);
}

}  // namespace

std::string_view Trimmed(std::string_view text) {
  const auto is_plain = [](char c) { return c > ' '; };
  if (text.empty() || (is_plain(text.front()) && is_plain(text.back()) && absl::ascii_isascii(text.front()) &&
                       absl::ascii_isascii(text.back())))
    return text;
  while (!TakeFirst(text, kBlanks).empty() || !TakeLast(text, kBlanks).empty()) {
  }
  return text;
}

std::optional<std::string> PlainNumber(std::string_view text, DecimalMark mark) {
  const bool is_negative = TakeSigns(text);
  const std::optional<std::string> whole = TakeWholePart(text, mark == DecimalMark::kPoint ? "," : ".");
  const bool has_mark = Take(text, mark == DecimalMark::kPoint ? '.' : ',');
  const std::string_view fraction = has_mark ? TakeDigits(text) : "";
  if (!whole || (whole->empty() && fraction.empty())) return std::nullopt;
  const std::string_view exponent = text;
  if (Take(text, 'e') || Take(text, 'E')) {
    if (!Take(text, '+')) Take(text, '-');
    const bool is_grouped = whole->size() > 3;
    if (TakeDigits(text).empty() || is_grouped) return std::nullopt;
  }
  if (!text.empty()) return std::nullopt;
  std::string plain = is_negative ? "-" : "";
  return plain.append(whole->empty() ? "0" : *whole)
      .append(fraction.empty() ? "" : ".")
      .append(fraction)
      .append(exponent);
}

std::string_view CurrencyIn(std::string_view text) {
  const auto* found = std::ranges::find_if(kCurrencies, [&](std::string_view sign) { return text.contains(sign); });
  return found != kCurrencies.end() ? *found : "";
}

std::optional<std::string> IsoTime(std::string_view text, DateOrder order, bool takes_short_years) {
  std::optional<std::string> date = TakeDate(text, order, takes_short_years);
  if (!date || text.empty()) return date;
  if (!Take(text, 'T') && !Take(text, 't')) Take(text, ',');
  return IsoClock(Trimmed(text)).transform([&](const std::string& clock) { return *date + " " + clock; });
}

std::optional<std::string> IsoClock(std::string_view text) {
  const std::string_view hours = TakeDigits(text);
  const std::string_view minutes = Take(text, ':') ? TakeDigits(text) : "";
  std::string seconds(Take(text, ':') ? TakeDigits(text) : "00");
  if (hours.empty() || hours.size() > 2 || minutes.size() != 2 || seconds.size() != 2) return std::nullopt;
  if (Take(text, '.') || Take(text, ',')) seconds.append(".").append(TakeDigits(text));
  int hour = NumberOf(hours);
  const std::string_view rest = Trimmed(text);
  const std::string half = Lower(rest.substr(0, rest.find(' ')));
  if (half == "am" || half == "pm") {
    if (hour < 1 || hour > 12) return std::nullopt;
    hour = hour % 12 + (half == "pm" ? 12 : 0);
    text = rest.substr(half.size());
  }
  // An abbreviation may stand for several zones, as IST does.
  const std::string_view zone = Trimmed(text);
  const bool is_offset = zone.starts_with('+') || zone.starts_with('-') || zone == "Z" || zone == "z";
  if (!zone.empty() && !is_offset && zone != "UTC" && zone != "GMT" && !zone.contains('/')) return std::nullopt;
  return std::format("{:02}:{}:{}{}{}", hour, minutes, seconds, is_offset || zone.empty() ? "" : " ", zone);
}

}  // namespace ingot
