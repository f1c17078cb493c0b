#include "storage/shredded/shredder.h"

#include <gtest/gtest.h>

#include "storage/shredded/path_reader.h"
#include "testing/support/random_lines.h"
#include "testing/support/shredding_faults.h"

namespace ingot {
namespace {

std::vector<JsonPath> SomePaths() {
  std::vector<JsonPath> paths;
  for (const char* path : {"a", "b", "n", "t", "é", "absent", "$.a.a", "$.a.b", "$.b.n", "$.c.t", "$.c.a.b", "$.a[0]",
                           "$.b[1].a", "$.c[-1]", "$[0].a", "rare7", "$.o.rare7"})
    paths.push_back(ParseJsonPath(path));
  return paths;
}

template <typename Make>
std::vector<std::string> MadeBy(size_t count, const Make& make) {
  std::vector<std::string> lines(count);
  for (size_t number = 0; number < count; ++number) lines[number] = make(number);
  return lines;
}

// Having checked them.
Outline OutlineOf(const std::vector<std::string>& lines) {
  const std::vector<std::string_view> views(lines.begin(), lines.end());
  EXPECT_EQ(FaultInShredding(views, SomePaths()), std::nullopt);
  return Outline::Decode(ShredLines(views, Effort::kQuick).outline);
}

size_t WholeLinesIn(const Outline& outline) {
  const auto whole = std::ranges::find(outline.columns, Piece::kLine, &Outline::Column::kind);
  return whole != outline.columns.end() ? whole->values : 0;
}

TEST(ShredLines, GivesBackAnyBytesAndThePathsOfAnyJson) {
  const char* const asked = std::getenv("INGOT_SHREDDING_SEEDS");
  for (uint64_t seed = 0; seed < (asked != nullptr ? std::stoull(asked) : 400); ++seed) {
    std::mt19937_64 random(seed);
    const std::vector<std::string> lines =
        RandomLines(random, 1 + random() % (seed % 8 == 0 ? 1500 : 60), seed % 3 == 0);
    ASSERT_EQ(FaultInShredding(std::vector<std::string_view>(lines.begin(), lines.end()), SomePaths()), std::nullopt)
        << seed;
  }
}

TEST(ShredLines, StoresTimesIdsAndNumbersInLittleMoreThanTheirEntropy) {
  std::mt19937_64 random(1);
  const Outline outline = OutlineOf(MadeBy(3600, [&](size_t second) {
    return std::format(R"({{"t":"2026-03-01T00:{:02}:{:02}Z","a":"trace/{:016x}","n":{},"b":"{}.{:03}s"}})",
                       second / 60, second % 60, random(), random() % 256, random() % 60, random() % 1000);
  }));
  EXPECT_EQ(outline.templates, 1);
  EXPECT_LT(outline.parts_bytes(), 3600 * (0 + 8 + 1 + 2) * 102 / 100);
}

TEST(ShredLines, KeepsKeysThatDoNotRepeatAmongTheValues) {
  const Outline outline = OutlineOf(MadeBy(10'000, [](size_t number) {
    return std::format(R"({{"a":{0},"rare{0}":1,"o":{{"rare{0}":{{"n":2}}}},"b":"x"}})", number);
  }));
  EXPECT_EQ(outline.keys.size(), 4);
  EXPECT_EQ(outline.templates, 1);
  EXPECT_EQ(WholeLinesIn(outline), 0);
  EXPECT_TRUE(PathPlaces(outline, {"a"}).OnlyColumn());
}

TEST(ShredLines, HasAColumnForEachKeyThoughEachLineHasItsOwnTemplate) {
  std::mt19937_64 random(2);
  const Outline outline = OutlineOf(MadeBy(500, [&](size_t number) {
    std::string line = std::format(R"({{"a":{})", number);
    for (int key = 0; key < 100; ++key) line += random() % 4 == 0 ? "" : std::format(R"(,"k{}":true)", key);
    return line + "}";
  }));
  EXPECT_EQ(outline.templates, 500);
  EXPECT_TRUE(PathPlaces(outline, {"k99"}).OnlyColumn());
  EXPECT_LT(outline.parts_bytes(), 500 * 50);
}

TEST(ShredLines, HasColumnsForTheCommonestOfTooManyKeys) {
  const Outline outline = OutlineOf(MadeBy(20, [](size_t number) {
    std::string line = "{";
    for (int key = 0; key < 10'000; ++key) line += std::format(R"("rare{}":{},)", key, number);
    return line + R"("a":1})";
  }));
  EXPECT_EQ(outline.keys.size(), kShreddedKeysMax + 1);
  EXPECT_EQ(WholeLinesIn(outline), 0);
}

TEST(ShredLines, LeavesWholeWhatIsPastALimit) {
  const auto with_blanks = [](size_t number) {
    std::string blanks;
    for (; number > 0; number /= 2) blanks += number % 2 == 0 ? ' ' : '\t';
    return std::format(R"({{"a":{}1}})", blanks);
  };
  EXPECT_EQ(WholeLinesIn(OutlineOf(MadeBy(kShreddedTokensMax + 97, with_blanks))), 100);
  const auto nested = [](size_t depth) {
    return std::format(R"({{"a":{}{}}})", std::string(depth + 1, '['), std::string(depth + 1, ']'));
  };
  EXPECT_EQ(WholeLinesIn(OutlineOf(MadeBy(1100, nested))), 1100 - kValueDepthMax);
}

}  // namespace
}  // namespace ingot
