#pragma once

#include <optional>
#include <string>
#include <string_view>

// Numbers and times as people type them and spreadsheets save them, respelled for SQL's casts. Each gives nothing if
// the text is not of that kind under the given convention.
namespace ingot {

enum class DecimalMark { kPoint, kComma };
enum class DateOrder { kDayFirst, kMonthFirst, kYearFirst };

// Also without the spaces that do not break.
std::string_view Trimmed(std::string_view text);

// "-1250.5" for "(1,250.5)" or "-1.250,5 €".
std::optional<std::string> PlainNumber(std::string_view text, DecimalMark mark);

// The currency sign in a number, or else nothing.
std::string_view CurrencyIn(std::string_view text);

// "2026-03-04" for "4 Mar 2026", and "2026-03-04 13:30:00" for "3/4/2026 1:30 PM". A zone is passed on as it is.
std::optional<std::string> IsoTime(std::string_view text, DateOrder order, bool takes_short_years);
constexpr size_t kIsoDateBytes = 10;
// Years of two digits below this are in the 2000s. The others could be in either century.
constexpr int kShortYearsEnd = 50;

// "13:30:00" for "1:30 PM".
std::optional<std::string> IsoClock(std::string_view text);

}  // namespace ingot
