#include "testing/support/random_lines.h"

#include <array>
#include <chrono>
#include <format>
#include <map>
#include <span>
#include <utility>

namespace ingot {
namespace {

constexpr auto kCommonKeys = std::to_array<std::string_view>({"a", "b", "c", "n", "t", "é"});

constexpr auto kOddValues = std::to_array<std::string_view>({
    "1.10",
    "-0",
    "-0.0",
    "0.000",
    "1e3",
    "1E+2",
    "9223372036854775807",
    "9223372036854775808",
    "-9223372036854775808",
    "2147483648",
    "0.0000000000000000001",
    "null",
    "true",
    "false",
    "[]",
    "{}",
    "{ }",
    R"([1, {"a":"x"}, null])",
    R"("")",
    R"("null")",
    R"("007")",
    R"(" 7")",
    R"("+7")",
    R"("7.")",
    R"("a\"b\\")",
    R"("\u00e9\ud83d\ude00\n")",
    R"("\ud800")",
    R"("ABCDEF0123456789")",
    R"("\u001b[31mred\u001b[0m")",
    R"("naïve 日本")",
    R"("2026-02-30T00:00:00Z")",
    R"("2026-03-01T23:59:60Z")",
    R"("2026-03-01t00:00:00z")",
    R"("2026-03-01T00:00:00.1234567891Z")",
    R"("0000-01-01T00:00:00Z")",
    R"("1969-12-31T23:59:59.999999999Z")",
    R"("infinity")",
});

constexpr auto kNoJson = std::to_array<std::string_view>({
    "",
    " ",
    "plain words",
    "{",
    "{}",
    "}",
    "[1,2]",
    R"([{"a":1}])",
    "12",
    R"("text")",
    "null",
    R"({"a":})",
    R"({"a":01})",
    R"({"a":1,})",
    R"({"a":1}x)",
    R"({"a":1}{"a":2})",
    R"({"a" 1})",
    R"({"a":"\x"})",
    "{\"a\":\"\t\"}",
    R"({"a":tru})",
    R"({"a":1.})",
    R"({"a":-})",
    R"({"a":[1,]})",
    R"({,"a":1})",
    R"({"a":{"b":1})",
    R"({'a':1})",
});

class LineMaker {
 public:
  explicit LineMaker(std::mt19937_64& random) : random_(random) {}

  std::string Line(bool with_any_bytes) {
    if (IsOdd()) return std::string(OneOf(kNoJson));
    std::string line = Blanks();
    AppendObject("", line);
    line += Blanks();
    if (with_any_bytes && IsOdd()) line[Below(line.size())] = static_cast<char>(random_());
    if (with_any_bytes && IsOdd()) line.resize(Below(line.size()));
    return line;
  }

 private:
  size_t Below(size_t count) { return random_() % count; }
  bool IsOdd() { return Below(odd_one_in_) == 0; }
  std::string_view OneOf(std::span<const std::string_view> choices) { return choices[Below(choices.size())]; }
  std::string Blanks() { return IsOdd() ? std::string(Below(3), Below(2) == 0 ? ' ' : '\t') : ""; }

  void AppendObject(const std::string& path, std::string& out) {
    out += '{';
    for (std::string_view before; const std::string_view usual : kCommonKeys) {
      for (size_t count = IsOdd()                                                   ? Below(3)
                          : Below(8) < HabitOf(path + "?" + std::string(usual), 12) ? 1
                                                                                    : 0;
           count > 0; --count) {
        const std::string_view key = IsOdd() ? OneOf(kCommonKeys) : usual;
        out += std::exchange(before, ",");
        if (Below(8) + 5 < HabitOf(path + "#", 9))
          out += std::format(R"("id{}":{{"n":{}}},)", Below(100'000), Below(9));
        out += Blanks() + (key == "a" && IsOdd() ? R"("\u0061")" : std::format("\"{}\"", key));
        out += Blanks() + colon_;
        AppendValue(path + std::string(key), out);
        out += Blanks();
      }
    }
    out += '}';
  }

  void AppendValue(const std::string& path, std::string& out) {
    constexpr size_t kKinds = 14;
    const size_t kind = IsOdd() ? Below(kKinds) : HabitOf(path, kKinds);
    if (kind >= 11 && path.size() < 3) return AppendObject(path, out);
    micros_ += static_cast<int64_t>(Below(3'000'000));
    out += ScalarOf(kind % 11, HabitOf(path + "!", 4));
  }

  std::string ScalarOf(size_t kind, size_t variant) {
    const auto time = std::chrono::sys_seconds(std::chrono::seconds(micros_ / 1'000'000));
    constexpr std::array kZones = {"Z", "", "+05:30", " UTC"};
    switch (kind) {
      case 0:
        return std::to_string(static_cast<int64_t>(Below(1000)) - 100);
      case 1:
        return std::to_string(static_cast<int64_t>(random_()) >> 16 * variant);
      case 2:
        return std::format("{}.{:0{}}", Below(20), Below(100), 2 + variant);
      case 3:
        return std::format("\"{}{}\"", Below(5000), variant == 0 ? "ms" : "");
      case 4:
        return std::format("\"{:%F}{}{:%T}{}{}\"", time, variant == 1 ? ' ' : 'T', time,
                           Below(4) == 0 ? "" : std::format(".{:09}", Below(1'000'000'000)).substr(0, 2 + Below(9)),
                           kZones.at(variant));
      case 5:
        return std::to_string(micros_ / std::array{1, 1000, 1'000'000, 1}.at(variant));
      case 6:
        return std::format("\"x/{:016x}-{:03x}\"", random_(), Below(4096));
      case 7:
        return std::format("\"{}\"", OneOf(std::to_array<std::string_view>({"get", "put", "Post", "get it"})));
      case 8:
        return std::format("\"job {} took {} ms, then more\"", Below(100'000), Below(50));
      case 9:
        return std::format(R"([{},{{"a":{}}}])", Below(3), Below(100));
      default:
        return std::string(OneOf(kOddValues));
    }
  }

  // A number that is drawn once for each name.
  size_t HabitOf(const std::string& name, size_t count) {
    const auto [habit, is_new] = habits_.try_emplace(name);
    if (is_new) habit->second = Below(count);
    return habit->second;
  }

  std::mt19937_64& random_;
  size_t odd_one_in_ = std::array<size_t, 4>{8, 100, 5000, SIZE_MAX}.at(Below(4));
  std::string colon_ = Below(2) == 0 ? ":" : ": ";
  int64_t micros_ = 1'772'323'200'000'000;
  std::map<std::string, size_t> habits_;
};

}  // namespace

std::vector<std::string> RandomLines(std::mt19937_64& random, size_t count, bool with_any_bytes) {
  LineMaker maker(random);
  std::vector<std::string> lines(count);
  for (std::string& line : lines) line = maker.Line(with_any_bytes);
  return lines;
}

}  // namespace ingot
