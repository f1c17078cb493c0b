#include "storage/segment/group_words.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "storage/segment/words.h"

namespace ingot {
namespace {

TEST(WordsIn, SkipsWhatRepeatsButMissesNoWord) {
  const std::vector<std::string> parts = {
      ",", ",", "\"k\":",  "a",       "B7",   "longer_word",       " ", "\\", "\\n", "\\u00e9", "u0041",
      "é", "—", "#033[1m", "\x1B[0m", "日本", std::string(70, 'W')};
  std::mt19937 random(5);
  for (int round = 0; round < 300; ++round) {
    std::vector<std::string> values(1 + random() % 40);
    std::vector<size_t> choices(12);
    std::set<uint64_t> expected;
    for (std::string& value : values) {
      for (int change = 0; change < 3; ++change) choices[random() % choices.size()] = random() % parts.size();
      for (const size_t choice : choices) value += parts[choice];
      ForEachReading(value, [&](std::string_view reading, bool /*has_codes*/) {
        ForEachWord(reading, [&](const Word& word) { expected.insert(word.hash); });
        return false;
      });
    }
    const GroupWords found = WordsIn(std::vector<std::string_view>(values.begin(), values.end()));
    ASSERT_EQ(std::set(found.hashes.begin(), found.hashes.end()), expected) << round;
  }
}

TEST(ForEachWord, FindsTheSameWordsInAsciiAsInAnyText) {
  const std::vector<std::string> parts = {
      " ", "-", "a", "Z9_", "@", "[", "`", "{", "/", ":", "É", "日", std::string(31, 'k')};
  std::mt19937 random(6);
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    for (size_t count = random() % 60; count > 0; --count) text += parts[random() % parts.size()];
    std::vector<std::pair<std::string_view, uint64_t>> found;
    std::vector<std::pair<std::string_view, uint64_t>> expected;
    ForEachWord(text, [&](const Word& word) { found.emplace_back(word.text, word.hash); });
    std::string scratch;
    std::string_view rest = text;
    while (const std::optional<Word> word = TakeWord(rest, scratch)) expected.emplace_back(word->text, word->hash);
    ASSERT_EQ(found, expected) << text;
  }
}

}  // namespace
}  // namespace ingot
