#include "storage/shredded/notations.h"

#include <array>
#include <charconv>
#include <chrono>

#include "base/core/text.h"
#include "base/core/time.h"
#include "storage/shredded/planes.h"

namespace ingot {
namespace {

using Texts = std::span<const std::string_view>;

enum class Notation : uint8_t { kText, kDecimal, kTime, kHex };

// Of a text in any notation but kText.
constexpr size_t kNotedBytesMax = 256;

constexpr auto kPowersOfTen =
    std::to_array<uint32_t>({1, 10, 100, 1000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000, 1'000'000'000});

std::string_view TakeAffix(ByteReader& in) { return in.Take(TakeAtMost(in, kNotedBytesMax)); }

char* Put(std::string_view text, char* out) {
  for (const char byte : text) *out++ = byte;
  return out;
}

// Calls `print` with each index and the place for its text, which has at most `each_bytes`. It returns the text's end.
template <typename Print>
void PrintEach(size_t count, size_t each_bytes, DecodedChunk& chunk, const Print& print) {
  char* next = chunk.bytes.Extend(count * each_bytes + kTextSlackBytes);
  chunk.texts.resize(count);
  for (size_t index = 0; index < count; ++index) {
    char* const end = print(index, next);
    chunk.texts[index] = {std::exchange(next, end), end};
  }
  chunk.bytes.Truncate(next - chunk.bytes.data());
}

Meanings MeaningsOf(Meaning kind, std::span<const int64_t> numbers, int64_t factor, int64_t offset) {
  const auto [min, max] = std::ranges::minmax(numbers);
  return {kind, min * factor + offset, max * factor + offset};
}

// A prefix, a number without exponent or needless zeros in front, and a suffix.
struct Decimals {
  static constexpr uint32_t kDigitsMax = 19;

  std::string_view prefix;
  std::string_view suffix;
  std::vector<int64_t> digits;
  std::vector<uint32_t> places;

  bool Parse(Texts texts) {
    const std::string_view first = texts.front();
    size_t end = first.size();
    while (end > 0 && !IsDigit(first[end - 1])) --end;
    size_t start = end;
    while (start > 0 && IsDigit(first[start - 1])) --start;
    if (start > 1 && first[start - 1] == '.' && IsDigit(first[start - 2])) --start;
    while (start > 0 && IsDigit(first[start - 1])) --start;
    prefix = first.substr(0, start == 1 && first.front() == '-' ? 0 : start);
    suffix = first.substr(end);
    return std::ranges::all_of(texts, [&](std::string_view text) {
      return text.size() > prefix.size() + suffix.size() && text.starts_with(prefix) && text.ends_with(suffix) &&
             Add(text.substr(prefix.size(), text.size() - prefix.size() - suffix.size()));
    });
  }

  bool Add(std::string_view text) {
    const bool is_negative = text.front() == '-';
    if (is_negative) text.remove_prefix(1);
    uint64_t number = 0;
    size_t point = text.size();
    for (size_t at = 0; at < text.size(); ++at) {
      if (IsDigit(text[at])) {
        number = 10 * number + (text[at] - '0');
      } else if (text[at] != '.' || std::exchange(point, at) != text.size()) {
        return false;
      }
    }
    const bool has_point = point < text.size();
    if (point == 0 || point + 1 == text.size() || (point > 1 && text.front() == '0') ||
        text.size() > kDigitsMax + (has_point ? 1 : 0) || number > INT64_MAX || (is_negative && number == 0))
      return false;
    digits.push_back(is_negative ? -static_cast<int64_t>(number) : static_cast<int64_t>(number));
    places.push_back(has_point ? text.size() - point - 1 : 0);
    return true;
  }

  Meanings Write(ByteWriter& out) const {
    AppendSized(prefix, out);
    AppendSized(suffix, out);
    AppendPlanes<int64_t>(digits, out);
    AppendPlanes<uint32_t>(places, out);
    const bool is_integer = prefix.empty() && suffix.empty() && std::ranges::max(places) == 0;
    return is_integer ? MeaningsOf(Meaning::kInteger, digits, 1, 0) : Meanings();
  }

  void ReadNumbers(ByteReader& in, size_t count) {
    prefix = TakeAffix(in);
    suffix = TakeAffix(in);
    digits.resize(count);
    TakePlanes<int64_t>(in, digits);
  }

  void Print(ByteReader& in, size_t count, DecodedChunk& chunk) {
    ReadNumbers(in, count);
    places.resize(count);
    TakePlanes<uint32_t>(in, places);
    RequireIntact(std::ranges::max(places) < kDigitsMax, "a number has too many places");
    PrintEach(count, prefix.size() + kDigitsMax + 2 + suffix.size(), chunk, [&](size_t index, char* out) {
      out = Put(prefix, out);
      if (digits[index] < 0) *out++ = '-';
      const auto bits = static_cast<uint64_t>(digits[index]);
      char* end = std::to_chars(out, out + kDigitsMax, digits[index] < 0 ? 0 - bits : bits).ptr;
      if (places[index] == 0) return Put(suffix, end);
      const auto zeros = std::max<ptrdiff_t>(0, places[index] + 1 - (end - out));
      std::memmove(out + zeros, out, end - out);
      std::fill_n(out, zeros, '0');
      end += zeros;
      char* const point = end - places[index];
      std::memmove(point + 1, point, places[index]);
      *point = '.';
      return Put(suffix, end + 1);
    });
  }
};

// A date and a time to the second, up to nine more digits, and a suffix such as the zone.
struct Times {
  static constexpr size_t kMinuteBytes = sizeof("2026-03-01T12:00:") - 1;
  static constexpr size_t kSecondBytes = kMinuteBytes + 2;
  static constexpr uint32_t kPlacesMax = 9;
  static constexpr uint32_t kMicroPlaces = 6;
  static constexpr int64_t kMinuteMicros = 60'000'000;

  char separator = 'T';
  char point = '.';
  std::string_view suffix;
  int64_t zone_micros = 0;  // What the suffix adds.
  uint32_t tick_micros = 1;
  std::vector<int64_t> ticks;
  std::vector<uint32_t> places;
  std::vector<uint32_t> nanos;  // Of those with more than six places.

  bool Parse(Texts texts) {
    const std::string_view first = texts.front();
    if (first.size() < kSecondBytes) return false;
    separator = first[10];
    if (first.substr(kSecondBytes).starts_with(',')) point = ',';
    uint32_t fraction = 0;
    suffix = first.substr(kSecondBytes);
    TakeFraction(suffix, fraction);
    std::string_view minute;
    int64_t minute_micros = 0;
    for (std::string_view text : texts) {
      if (text.size() < kSecondBytes) return false;
      if (minute.empty() || std::memcmp(text.data(), minute.data(), kMinuteBytes) != 0) {
        minute = text.substr(0, kMinuteBytes);
        const std::optional<int64_t> micros = ParseTimestamp(minute.substr(0, kMinuteBytes - 1));
        if (!micros || minute[10] != separator || minute.back() != ':') return false;
        minute_micros = *micros;
      }
      const auto [tens, ones] = std::pair(text[kMinuteBytes], text[kMinuteBytes + 1]);
      text.remove_prefix(kSecondBytes);
      places.push_back(TakeFraction(text, fraction));
      if (!IsDigit(tens) || tens > '5' || !IsDigit(ones) || text != suffix) return false;
      ticks.push_back(minute_micros + (10 * (tens - '0') + (ones - '0')) * int64_t{1'000'000} + fraction / 1000);
      if (places.back() > kMicroPlaces) nanos.push_back(fraction % 1000);
    }
    return true;
  }

  // Returns its places.
  uint32_t TakeFraction(std::string_view& text, uint32_t& nanoseconds) const {
    nanoseconds = 0;
    if (!text.starts_with(point)) return 0;
    uint32_t count = 0;
    for (; count < kPlacesMax && count + 1 < text.size() && IsDigit(text[count + 1]); ++count)
      nanoseconds = 10 * nanoseconds + (text[count + 1] - '0');
    nanoseconds *= kPowersOfTen[kPlacesMax - count];
    if (count > 0) text.remove_prefix(count + 1);
    return count;
  }

  Meanings Write(std::string_view first, ByteWriter& out) {
    // A tenth place is part of the suffix, where it would follow the seconds of a text without any.
    const std::optional<int64_t> first_micros =
        !suffix.empty() && IsDigit(suffix.front()) ? std::nullopt : ParseTimestamp(first);
    zone_micros = first_micros.value_or(ticks.front()) - ticks.front();
    tick_micros = kPowersOfTen[kMicroPlaces - std::min(kMicroPlaces, std::ranges::max(places))];
    for (size_t index = 0; tick_micros > 1 && index < ticks.size(); ++index) ticks[index] /= tick_micros;
    out.push_back(separator);
    out.push_back(point);
    AppendSized(suffix, out);
    out.AppendZigzag(zone_micros);
    out.AppendVarint(tick_micros);
    AppendPlanes<int64_t>(ticks, out);
    AppendPlanes<uint32_t>(places, out);
    AppendPlanes<uint32_t>(nanos, out);
    return first_micros ? MeaningsOf(Meaning::kMicros, ticks, tick_micros, zone_micros) : Meanings();
  }

  // Afterwards the ticks are microseconds.
  void ReadNumbers(ByteReader& in, size_t count) {
    separator = in.TakeFixed<char>();
    point = in.TakeFixed<char>();
    suffix = TakeAffix(in);
    zone_micros = in.TakeZigzag();
    tick_micros = TakeAtMost(in, kPowersOfTen[kMicroPlaces]);
    ticks.resize(count);
    TakePlanes<int64_t>(in, ticks);
    for (int64_t& tick : ticks) tick = static_cast<int64_t>(static_cast<uint64_t>(tick) * tick_micros);
  }

  static void PutDigits(uint32_t number, size_t count, char* out) {
    for (; count > 0; number /= 10) out[--count] = static_cast<char>('0' + number % 10);
  }

  void PrintMinute(int64_t minutes, char* out) const {
    const std::chrono::sys_time<std::chrono::minutes> time{std::chrono::minutes(minutes)};
    const auto day = std::chrono::floor<std::chrono::days>(time);
    const std::chrono::year_month_day date(day);
    std::memcpy(out, "0000-00-00T00:00:", kMinuteBytes);  // NOLINT(bugprone-not-null-terminated-result)
    PutDigits(static_cast<int>(date.year()), 4, out);
    PutDigits(static_cast<unsigned>(date.month()), 2, out + 5);
    PutDigits(static_cast<unsigned>(date.day()), 2, out + 8);
    out[10] = separator;
    PutDigits((time - day).count() / 60, 2, out + 11);
    PutDigits((time - day).count() % 60, 2, out + 14);
  }

  void Print(ByteReader& in, size_t count, DecodedChunk& chunk) {
    static constexpr auto kTriples = [] {
      std::array<std::array<char, 4>, 1000> triples = {};
      for (int number = 0; auto& triple : triples) {
        triple = {static_cast<char>('0' + number / 100), static_cast<char>('0' + number / 10 % 10),
                  static_cast<char>('0' + number % 10)};
        ++number;
      }
      return triples;
    }();
    ReadNumbers(in, count);
    places.resize(count);
    TakePlanes<uint32_t>(in, places);
    const auto [least, most] = std::ranges::minmax(ticks);
    constexpr int64_t kMicrosMax = int64_t{1} << 58;
    RequireIntact(std::ranges::max(places) <= kPlacesMax && least > -kMicrosMax && most < kMicrosMax,
                  "a time is out of range");
    // With one to spare, which is read but not shown.
    nanos.resize(std::ranges::count_if(places, [](uint32_t own) { return own > kMicroPlaces; }) + 1);
    TakePlanes<uint32_t>(in, std::span(nanos).first(nanos.size() - 1));
    const uint32_t* next_nanos = nanos.data();
    std::array<char, kMinuteBytes> minute = {};
    int64_t minute_micros = kMicrosMax;
    PrintEach(count, kSecondBytes + 1 + kPlacesMax + suffix.size(), chunk, [&](size_t index, char* out) {
      if (static_cast<uint64_t>(ticks[index] - minute_micros) >= kMinuteMicros) {
        const int64_t minutes = ticks[index] / kMinuteMicros - (ticks[index] % kMinuteMicros < 0 ? 1 : 0);
        minute_micros = minutes * kMinuteMicros;
        PrintMinute(minutes, minute.data());
      }
      const auto micros = static_cast<uint32_t>(ticks[index] - minute_micros);
      std::memcpy(out, minute.data(), kMinuteBytes);
      std::memcpy(out + kMinuteBytes, &kTriples[micros / 1'000'000][1], 2);
      out += kSecondBytes;
      *out = point;
      std::memcpy(out + 1, kTriples[micros / 1000 % 1000].data(), 4);
      std::memcpy(out + 4, kTriples[micros % 1000].data(), 4);
      std::memcpy(out + 7, kTriples[*next_nanos % 1000].data(), 4);
      next_nanos += places[index] > kMicroPlaces ? 1 : 0;
      return Put(suffix, out + places[index] + (places[index] > 0 ? 1 : 0));
    });
  }
};

// Texts of one length that differ only in hex digits, such as trace ids and UUIDs.
struct HexIds {
  static constexpr char kDiffers = 0;  // In the pattern. No text in this notation has it.
  static constexpr uint8_t kNoDigit = 0x10;
  static constexpr std::string_view kDigits = "0123456789abcdef";

  std::string pattern;
  ByteWriter nibbles;

  // Two for each byte. If they are odd in number, the last comes twice.
  std::vector<uint8_t> DifferingPlaces() const {
    std::vector<uint8_t> differing;
    for (size_t at = 0; at < pattern.size(); ++at) {
      if (pattern[at] == kDiffers) differing.push_back(at);
    }
    if (differing.size() % 2 == 1) differing.push_back(differing.back());
    return differing;
  }

  bool Parse(Texts texts) {
    static constexpr auto kValues = [] {
      std::array<uint8_t, 256> values = {};
      values.fill(kNoDigit);
      for (uint8_t value = 0; value < 16; ++value) values[kDigits[value]] = value;
      return values;
    }();
    const std::string_view first = texts.front();
    std::array<char, kNotedBytesMax> differences = {};
    for (const std::string_view text : texts) {
      if (text.size() != first.size()) return false;
      for (size_t at = 0; at < first.size(); ++at) differences[at] |= static_cast<char>(text[at] ^ first[at]);
    }
    pattern = first;
    for (size_t at = 0; at < first.size(); ++at) {
      if (differences[at] != 0) pattern[at] = kDiffers;
    }
    const std::vector<uint8_t> differing = DifferingPlaces();
    char* __restrict next = nibbles.Extend(texts.size() * differing.size() / 2);
    for (const std::string_view text : texts) {
      uint8_t all = 0;
      for (size_t index = 0; index < differing.size(); index += 2) {
        const uint8_t high = kValues[static_cast<uint8_t>(text[differing[index]])];
        const uint8_t low = kValues[static_cast<uint8_t>(text[differing[index + 1]])];
        all |= high | low;
        *next++ = static_cast<char>(high << 4 | low);
      }
      if (all >= kNoDigit) return false;
    }
    return !differing.empty();
  }

  void Write(ByteWriter& out) const {
    AppendSized(pattern, out);
    AppendPacked(nibbles.view(), Effort::kQuick, out);
  }

  void Print(ByteReader& in, size_t count, DecodedChunk& chunk) {
    pattern = TakeAffix(in);
    const std::vector<uint8_t> differing = DifferingPlaces();
    const size_t bytes = count * differing.size() / 2;
    TakePacked(in, {nibbles.Extend(bytes), bytes});
    const char* next = nibbles.data();
    PrintEach(count, pattern.size(), chunk, [&](size_t /*index*/, char* __restrict out) {
      std::ranges::copy(pattern, out);
      for (size_t index = 0; index < differing.size(); index += 2) {
        const auto both = static_cast<uint8_t>(*next++);
        out[differing[index]] = kDigits[both >> 4];
        out[differing[index + 1]] = kDigits[both & 15];
      }
      return out + pattern.size();
    });
  }
};

void WriteAsText(Texts texts, Effort effort, ByteWriter& out) {
  std::vector<uint32_t> sizes(texts.size());
  std::ranges::transform(texts, sizes.begin(), &std::string_view::size);
  AppendPlanes<uint32_t>(sizes, out);
  ByteWriter all;
  all.Reserve(std::ranges::fold_left(sizes, size_t{0}, std::plus()));
  for (const std::string_view text : texts) all.Append(text);
  AppendPacked(all.view(), effort, out);
}

void ReadAsText(ByteReader& in, size_t count, size_t bytes_max, DecodedChunk& chunk) {
  std::vector<uint32_t> sizes(count);
  TakePlanes<uint32_t>(in, sizes);
  const size_t bytes = std::ranges::fold_left(sizes, size_t{0}, std::plus());
  RequireIntact(bytes <= bytes_max, "its values are longer than its lines");
  chunk.bytes.Reserve(bytes + kTextSlackBytes);
  char* next = chunk.bytes.Extend(bytes);
  TakePacked(in, {next, bytes});
  chunk.texts.resize(count);
  for (size_t index = 0; index < count; next += sizes[index++]) chunk.texts[index] = {next, sizes[index]};
}

bool MayBeNoted(Texts texts) {
  constexpr size_t kCountMin = 4;
  return texts.size() >= kCountMin && texts.front().size() <= kNotedBytesMax;
}

}  // namespace

bool SeemToBeNumbers(Texts texts) {
  return MayBeNoted(texts) && (Decimals().Parse(texts) || Times().Parse(texts) || HexIds().Parse(texts));
}

Written AppendTexts(Texts texts, Effort effort, ByteWriter& out) {
  if (Decimals decimals; texts.front().size() <= kNotedBytesMax && decimals.Parse(texts)) {
    out.AppendFixed(Notation::kDecimal);
    return {false, decimals.Write(out)};
  }
  if (Times times; texts.front().size() <= kNotedBytesMax && times.Parse(texts)) {
    out.AppendFixed(Notation::kTime);
    return {true, times.Write(texts.front(), out)};
  }
  if (HexIds ids; MayBeNoted(texts) && ids.Parse(texts)) {
    out.AppendFixed(Notation::kHex);
    ids.Write(out);
    // A date is such an id too.
    return {texts.front().size() == sizeof("2026-03-01") - 1};
  }
  out.AppendFixed(Notation::kText);
  WriteAsText(texts, effort, out);
  return {true};
}

void TakeTexts(ByteReader& in, size_t count, size_t bytes_max, DecodedChunk& chunk) {
  switch (in.TakeFixed<Notation>()) {
    case Notation::kText:
      return ReadAsText(in, count, bytes_max, chunk);
    case Notation::kDecimal:
      return Decimals().Print(in, count, chunk);
    case Notation::kTime:
      return Times().Print(in, count, chunk);
    case Notation::kHex:
      return HexIds().Print(in, count, chunk);
  }
  RequireIntact(false, "its values have an unknown notation");
}

std::vector<int64_t> TakeMeanings(ByteReader& in, size_t count) {
  const auto notation = in.TakeFixed<Notation>();
  if (notation == Notation::kDecimal) {
    Decimals decimals;
    decimals.ReadNumbers(in, count);
    return std::move(decimals.digits);
  }
  RequireIntact(notation == Notation::kTime, "its values are not numbers");
  Times times;
  times.ReadNumbers(in, count);
  for (int64_t& micros : times.ticks) micros = static_cast<int64_t>(static_cast<uint64_t>(micros) + times.zone_micros);
  return std::move(times.ticks);
}

}  // namespace ingot
