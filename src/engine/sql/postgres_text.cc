#include "engine/sql/postgres_text.h"

#include <absl/strings/escaping.h>
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <format>

#include "base/core/decimal.h"
#include "base/core/error.h"
#include "base/core/text.h"

namespace ingot::postgres {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

char OctalByteIn(std::string_view digits) {
  uint8_t byte = 0;
  digits = digits.substr(0, 3);
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 8);
  if (error != std::errc() || end != digits.data() + 3) Fail(ErrorKind::kData, "the bytea has a bad escape");
  return static_cast<char>(byte);
}

// Nothing for NULL. Stops at the comma after the item.
std::optional<std::string> TakeArrayItem(std::string_view& text) {
  text = StripBlanks(text);
  if (text.starts_with('{')) RefuseFeature("an array of several dimensions in quotes", "write ARRAY[…]");
  const bool is_quoted = text.starts_with('"');
  std::string item;
  size_t at = is_quoted ? 1 : 0;
  for (; at < text.size() && text[at] != (is_quoted ? '"' : ','); ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    item += text[at];
  }
  if (is_quoted && at++ == text.size()) Fail(ErrorKind::kData, "a quote in the array is never closed");
  text = StripBlanks(text.substr(at));
  if (is_quoted) return item;
  const std::string_view bare = StripBlanks(item);
  if (bare.empty()) Fail(ErrorKind::kData, "the array has an empty item");
  return EqualsIgnoringCase(bare, "null") ? std::nullopt : std::optional(std::string(bare));
}

std::string_view TakeWhile(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

constexpr size_t kSecondPlaces = 6;
constexpr std::string_view kDigits = "0123456789";

// The digits after the point at `point`.
std::string_view FractionAt(std::string_view text, size_t point) {
  text = point == kNowhere ? "" : text.substr(point + 1);
  return TakeWhile(text, kDigits);
}

// Ingot would cut the seconds of a clock to microseconds. It reads second 60 of a timestamp as the next minute's start.
std::string WithRoundedSeconds(std::string text) {
  const size_t point = text.find('.', text.find(':'));
  const size_t places = FractionAt(text, point).size();
  if (places <= kSecondPlaces) return text;
  size_t at = point + 1 + kSecondPlaces;
  bool carries = text[at] >= '5';
  text.erase(at, places - kSecondPlaces);
  while (carries && text[--at] != ':') {
    if (!IsDigit(text[at])) continue;
    carries = text[at] == '9';
    text[at] = carries ? '0' : static_cast<char>(text[at] + 1);
  }
  return text;
}

// A fraction of an interval's unit in smaller units. Nothing if Ingot reads it alike.
std::optional<std::string> InSmallerUnits(std::string_view digits, const std::string& unit, std::string_view sign) {
  constexpr double kDay = 86'400e6;
  // By how their names begin. The first that fits counts.
  constexpr auto kMicroseconds = std::to_array<std::pair<std::string_view, double>>(
      {{"mon", 30 * kDay}, {"w", 7 * kDay}, {"da", kDay}, {"h", 3600e6}, {"min", 60e6}, {"s", 1e6}});
  const double fraction = std::stod("0." + std::string(digits.substr(0, 30)));
  if (unit.starts_with('y')) return std::format("{}{} months", sign, std::llrint(fraction * 12));
  const auto* known = std::ranges::find_if(kMicroseconds, [&](const auto& one) { return unit.starts_with(one.first); });
  if (digits.size() <= kSecondPlaces) return std::nullopt;
  if (known == kMicroseconds.end())
    RefuseFeature("this fraction in an interval", "multiply, as in x * interval '1 second'");
  const double days = fraction * (known->second / kDay);
  const double micros = known->second >= kDay ? (days - std::floor(days)) * kDay : fraction * known->second;
  return std::format("{0}{1} days {0}{2} microseconds", sign, static_cast<int>(days), std::llrint(micros));
}

// "2026-03-01 12:00:00.5+01 BC" in its parts.
struct WrittenTime {
  std::string date;  // With the era, as Ingot writes it.
  std::string clock;
  std::string_view zone;

  // Nothing if it has another form, which Ingot's casts may still know.
  static std::optional<WrittenTime> Parse(std::string_view text) {
    text = StripBlanks(text);
    const bool is_before_christ = text.ends_with(" BC");
    if (is_before_christ) text.remove_suffix(3);
    WrittenTime time;
    for (const std::string_view separator : {"-/", "-/", ""}) {
      const std::string_view digits = TakeWhile(text, "0123456789");
      if (digits.empty()) return std::nullopt;
      time.date.append(digits).append(TakeWhile(text, separator));
    }
    if (text.size() > 1 && (text[0] == 'T' || text[0] == 't') && IsDigit(text[1])) text.remove_prefix(1);
    TakeWhile(text, " ");
    time.clock = TakeWhile(text, "0123456789:.");
    time.zone = StripBlanks(text);
    // JDBC has the era before the offset of a date.
    const bool has_early_era = time.zone.starts_with("BC ");
    if (has_early_era) time.zone.remove_prefix(3);
    if (is_before_christ || has_early_era) time.date += " (BC)";
    return time.zone.empty() || time.HasOffset() || time.HasZoneName() ? std::optional(time) : std::nullopt;
  }

  bool HasOffset() const {
    return zone.size() > 1 && (zone[0] == '+' || zone[0] == '-') &&
           zone.find_first_not_of("0123456789:", 1) == kNowhere;
  }

  bool HasZoneName() const {
    const std::string name = Lower(zone);
    const bool is_abbreviation = name.size() >= 3 && name.size() <= 5 && name.ends_with('t');
    return name == "z" || name.starts_with("utc") || name.starts_with("gmt") || is_abbreviation || name.contains('/');
  }

  bool IsInUtc() const { return EqualsIgnoringCase(zone, "z") || zone.find_first_not_of("+-0:") == kNowhere; }

  std::string WithoutZone() const { return clock.empty() ? date : date + " " + WithRoundedSeconds(clock); }
};

// The end of the escape or the bracket expression that begins at `at`, or of the one byte there.
size_t AtomEnd(std::string_view pattern, size_t at) {
  if (pattern[at] == '\\') return std::min(at + 2, pattern.size());
  if (pattern[at++] != '[') return at;
  if (pattern.substr(at).starts_with('^')) ++at;
  if (pattern.substr(at).starts_with(']')) ++at;
  while (at < pattern.size() && pattern[at] != ']') {
    const size_t class_end = pattern.substr(at).starts_with("[:") ? pattern.find(":]", at) : kNowhere;
    at = class_end != kNowhere ? class_end + 2 : at + (pattern[at] == '\\' ? 2 : 1);
  }
  return std::min(at + 1, pattern.size());
}

// The plain characters that each match of an alternative begins with.
std::string_view FixedStartOf(std::string_view alternative) {
  size_t end = 0;
  while (end < alternative.size() && !std::string_view("[(.^$*+?{").contains(alternative[end])) {
    const bool is_escape = alternative[end] == '\\';
    if (is_escape && (end + 1 == alternative.size() || absl::ascii_isalnum(alternative[end + 1]))) break;
    const size_t next = end + (is_escape ? 2 : 1);
    if (next < alternative.size() && std::string_view("*?{").contains(alternative[next])) break;
    end = next;
  }
  return alternative.substr(0, end);
}

// Whether `later` can never match more than `earlier` does at the same place.
bool NeverOutdoes(std::string_view later, std::string_view earlier) {
  const std::string later_start = Lower(FixedStartOf(later));
  const std::string earlier_start = Lower(FixedStartOf(earlier));
  if (earlier_start.starts_with(later_start)) return later_start.size() == later.size();
  return !later_start.starts_with(earlier_start);
}

void RequireDistinctAlternatives(const std::vector<std::string_view>& alternatives) {
  // Each pair is compared.
  constexpr size_t kAlternativesMax = 200;
  if (alternatives.size() > kAlternativesMax)
    RefuseFeature(std::format("a choice among more than {} alternatives", kAlternativesMax), "use several patterns");
  for (auto later = alternatives.begin(); later != alternatives.end(); ++later) {
    if (std::all_of(alternatives.begin(), later, [&](auto earlier) { return NeverOutdoes(*later, earlier); })) continue;
    RefuseFeature("a choice between alternatives that may match at the same place",
                  "begin each with different plain text, or put the longer word first");
  }
}

}  // namespace

void RefuseFeature(std::string_view feature, std::string_view advice, std::optional<size_t> position) {
  FailAt(position, "{} is not supported in PostgreSQL's dialect; {}", feature, advice);
}

bool DependsOnDialect(std::string_view literal) {
  if (literal.contains('\\') || StripBlanks(literal).starts_with('{')) return true;
  // Ingot would round it to the places of a DECIMAL beside it.
  if (const std::optional<WrittenNumber> number = WrittenNumber::Parse(literal)) return number->places() > 0;
  const size_t point = literal.find('.');
  const bool may_be_time = point != kNowhere && literal.find_first_of(kDigits) <= 1;
  if (may_be_time && (FractionAt(literal, point).size() > kSecondPlaces || literal.ends_with(" years"))) return true;
  const std::optional<WrittenTime> time = WrittenTime::Parse(literal);
  return time && (!time->IsInUtc() || time->clock.starts_with("24") || time->date.ends_with(')'));
}

std::string BytesIn(std::string_view text) {
  std::string bytes;
  if (text.starts_with("\\x")) {
    if (!absl::HexStringToBytes(text.substr(2), &bytes)) Fail(ErrorKind::kData, "the bytea has a bad escape");
    return bytes;
  }
  for (size_t at = 0; at < text.size(); ++at) {
    const bool is_escape = text[at] == '\\';
    if (is_escape) ++at;
    if (!is_escape || text.substr(at).starts_with('\\')) {
      bytes += text[at];
    } else {
      bytes += OctalByteIn(text.substr(at));
      at += 2;
    }
  }
  return bytes;
}

std::vector<std::optional<std::string>> ArrayItemsIn(std::string_view text) {
  text = StripBlanks(text);
  if (!text.starts_with('{') || !text.ends_with('}')) Fail(ErrorKind::kData, "an array is written as in {{1,2}}");
  text = StripBlanks(text.substr(1, text.size() - 2));
  std::vector<std::optional<std::string>> items;
  while (!text.empty()) {
    if (!items.empty() && !text.starts_with(',')) Fail(ErrorKind::kData, "the array lacks a comma");
    text.remove_prefix(items.empty() ? 0 : 1);
    items.push_back(TakeArrayItem(text));
  }
  return items;
}

std::string DateIn(std::string_view text) {
  const std::optional<WrittenTime> time = WrittenTime::Parse(text);
  return time ? time->date : std::string(text);
}

std::string TimestampIn(std::string_view text) {
  const std::optional<WrittenTime> time = WrittenTime::Parse(text);
  return time ? time->WithoutZone() : std::string(text);
}

std::string ZonedTimestampIn(std::string_view text) {
  std::optional<WrittenTime> time = WrittenTime::Parse(text);
  if (!time) return std::string(text);
  if (time->IsInUtc()) return time->WithoutZone();
  if (time->clock.empty()) time->clock = "00:00";
  if (std::ranges::count(time->clock, ':') == 1) time->clock += ":00";
  return time->WithoutZone() + (time->HasOffset() ? std::string(time->zone) : " " + ZoneIn(time->zone));
}

std::string TimeIn(std::string_view text) { return WithRoundedSeconds(std::string(text)); }

std::string IntervalIn(std::string_view text) {
  std::string written;
  // A clock comes last.
  for (size_t point = 0; (point = text.find('.')) != kNowhere && !text.substr(0, point).contains(':');) {
    const size_t sign = text.substr(0, point).find_last_not_of(kDigits);
    const std::string_view digits = FractionAt(text, point);
    std::string_view rest = text.substr(point + 1 + digits.size());
    TakeWhile(rest, " ");
    const size_t letters = std::ranges::find_if_not(rest, absl::ascii_isalpha) - rest.begin();
    const std::string unit = rest.empty() ? "seconds" : Lower(rest.substr(0, letters));
    rest.remove_prefix(letters);
    const auto smaller = InSmallerUnits(digits, unit, sign != kNowhere && text[sign] == '-' ? "-" : "");
    written += smaller ? std::format("{}{} {} {}", text.substr(0, point), sign + 1 == point ? "0" : "", unit, *smaller)
                       : text.substr(0, text.size() - rest.size());
    text = rest;
  }
  return written + TimeIn(text);
}

std::string ZoneIn(std::string_view name) {
  if (!name.contains('/') && !EqualsIgnoringCase(name, "UTC") && !EqualsIgnoringCase(name, "GMT"))
    RefuseFeature(std::format("the time zone '{}'", Abbreviate(name, 40)), "name a place, as in 'Europe/Berlin'");
  return std::string(name);
}

std::string FloatText(std::string_view text, bool is_single) {
  if (text.ends_with("nan")) return "NaN";
  if (text.ends_with("inf") || text.ends_with("Infinity")) return text.starts_with('-') ? "-Infinity" : "Infinity";
  if (const size_t mark = text.find('e'); mark != kNowhere) {
    // In a list, the exponent comes without a plus or a leading zero.
    int exponent = 0;
    std::from_chars(text.data() + mark + (text.substr(mark).starts_with("e+") ? 2 : 1), text.data() + text.size(),
                    exponent);
    return std::format("{}e{:+03}", text.substr(0, mark), exponent);
  }
  if (text.ends_with(".0")) text.remove_suffix(2);
  const size_t first = text.starts_with('-') ? 1 : 0;
  const size_t whole_digits = std::min(text.find('.'), text.size()) - first;
  if (whole_digits <= (is_single ? 6 : 15)) return std::string(text);
  std::string rest(text.substr(first + 1));
  std::erase(rest, '.');
  rest.erase(rest.find_last_not_of('0') + 1);
  return std::format("{}{}{}e+{:02}", text.substr(0, first + 1), rest.empty() ? "" : ".", rest, whole_digits - 1);
}

std::string RegexIn(std::string_view pattern) {
  std::string regex;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern.substr(at).starts_with("[:<:]") || pattern.substr(at).starts_with("[:>:]") ||
        pattern.substr(at).starts_with("[[.") || pattern.substr(at).starts_with("[[=")) {
      RefuseFeature("this bracket expression", "\\y matches at either end of a word");
    }
    if (pattern.substr(at).starts_with("(?") && !pattern.substr(at).starts_with("(?:") &&
        !pattern.substr(at).starts_with("(?i)")) {
      RefuseFeature("a look-around or an option in a regular expression", "only (?: and (?i) are");
    }
    regex += pattern[at];
    if (pattern[at] != '\\' || at + 1 == pattern.size()) continue;
    switch (const char escaped = pattern[++at]) {
      case 'y':
        regex += 'b';
        break;
      case 'Y':
        regex += 'B';
        break;
      case 'Z':
        regex += 'z';
        break;
      case 'b':
        regex += "x08";
        break;
      case 'B':
        regex += '\\';
        break;
      default:
        regex += escaped;
    }
  }
  return regex;
}

std::string SimilarPatternIn(std::string_view pattern) {
  std::string regex;
  for (size_t at = 0; at < pattern.size();) {
    const std::string_view atom = pattern.substr(at, AtomEnd(pattern, at) - at);
    if (atom == "." || atom == "^" || atom == "$") regex += '\\';
    regex += atom == "%" ? ".*" : atom == "_" ? "." : atom;
    at += atom.size();
  }
  return RegexIn(regex);
}

std::string UnambiguousRegexIn(std::string_view pattern) {
  struct Group {
    size_t begin = 0;  // Of its last alternative.
    std::vector<std::string_view> alternatives;
  };
  bool captures = false;
  for (size_t at = 0; at < pattern.size(); at = AtomEnd(pattern, at))
    captures |= pattern[at] == '(' && !pattern.substr(at).starts_with("(?");
  if (!captures && PrefersLongestMatch(pattern)) return RegexIn(pattern);
  std::vector<Group> open(1);
  const auto end_alternative = [&](size_t at) {
    Group& group = open.back();
    group.alternatives.push_back(pattern.substr(group.begin, at - group.begin));
    group.begin = at + 1;
  };
  for (size_t at = 0; at < pattern.size(); at = AtomEnd(pattern, at)) {
    if (pattern[at] == '(') open.push_back({at + (pattern.substr(at).starts_with("(?:") ? 3 : 1)});
    if (pattern[at] == '|') end_alternative(at);
    if (pattern[at] == ')' && open.size() > 1) {
      end_alternative(at);
      RequireDistinctAlternatives(open.back().alternatives);
      open.pop_back();
    }
  }
  end_alternative(pattern.size());
  RequireDistinctAlternatives(open.back().alternatives);
  return RegexIn(pattern);
}

bool PrefersLongestMatch(std::string_view pattern) {
  std::vector<bool> are_greedy;
  bool is_anchored = false;
  for (size_t at = 0; at < pattern.size();) {
    const char first = pattern[at];
    const bool is_bound = first == '{' && at + 1 < pattern.size() && IsDigit(pattern[at + 1]);
    size_t end = is_bound ? std::min(pattern.find('}', at), pattern.size() - 1) + 1 : AtomEnd(pattern, at);
    const bool varies = is_bound ? pattern.substr(at, end - at).contains(',') : std::string_view("*+?").contains(first);
    const bool has_mark = (varies || is_bound || first == '(') && pattern.substr(end).starts_with('?');
    if (varies || first == '|') are_greedy.push_back(!has_mark);
    is_anchored = first == '$';
    at = end + (has_mark ? 1 : 0);
  }
  if (are_greedy.empty() || are_greedy.front()) return true;
  if (!is_anchored && std::ranges::contains(are_greedy, true))
    RefuseFeature("a greedy part after a lazy one in a regular expression", "end the pattern with $, or use [^…]*");
  return false;
}

}  // namespace ingot::postgres
