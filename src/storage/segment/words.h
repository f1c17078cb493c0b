#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/byte_vector.h"

namespace ingot {

// A word is a longest run of letters, marks, digits and underscores, or one character of a script that puts no spaces
// between words. Case does not count. All text is valid UTF-8.

struct Word {
  std::string_view text;
  uint64_t hash;  // The same in any case. Part of the index's format.
};

// For each byte, itself in lower case if it is ASCII and belongs in a word, and otherwise zero.
constexpr std::array<uint8_t, 256> kFoldedAscii = [] {
  std::array<uint8_t, 256> folded{};
  for (uint8_t c = '0'; c <= '9'; ++c) folded[c] = c;
  for (uint8_t c = 'a'; c <= 'z'; ++c) folded[c] = folded[c - 'a' + 'A'] = c;
  folded['_'] = '_';
  return folded;
}();

// Chinese, Japanese, Korean, Thai and their neighbours. Korean has spaces, but none before a word's particles.
constexpr bool IsWordByItself(char32_t c) {
  return c >= 0x0E00 && (c < 0x0F00 || (c >= 0x1000 && c < 0x10A0) || (c >= 0x1780 && c < 0x1800) ||
                         (c >= 0x2E80 && c < 0xA000) || (c >= 0xAC00 && c < 0xD7B0) || (c >= 0xF900 && c < 0xFB00) ||
                         (c >= 0xFF66 && c < 0xFFA0) || (c >= 0x20000 && c < 0x40000));
}

// Of a word in lower case.
inline uint64_t HashOfWord(std::string_view folded) { return XXH3_64bits(folded.data(), folded.size()); }

// Takes the word that is next in any text. Nothing at its end.
std::optional<Word> TakeWord(std::string_view& text, std::string& scratch);

// Takes the words from the start of a text, 64 bytes at a time, for as long as those are ASCII.
template <typename Visit>
void TakeAsciiWords(std::string_view& text, const Visit& visit) {
  constexpr size_t kStepBytes = 64;
  std::array<ByteVector, kStepBytes / sizeof(ByteVector)> lower;
  while (!text.empty()) {
    const size_t size = std::min(text.size(), kStepBytes);
    uint64_t in_words = 0;
    for (size_t at = 0; at < size; at += sizeof(ByteVector)) {
      const ByteVector bytes = at + sizeof(ByteVector) <= size ? LoadBytes(&text[at]) : LoadBytes(&text[at], size - at);
      if (HighBits(bytes) != 0) return;
      const ByteVector letters = ((bytes | 0x20) - 'a') < 26;
      lower[at / sizeof(ByteVector)] = bytes | (letters & 0x20);
      in_words |= uint64_t{HighBits(letters | ((bytes - '0') < 10) | (bytes == '_'))} << at;
    }
    // A word at the end may go on.
    const size_t taken = size < text.size() ? kStepBytes - std::countl_one(in_words) : size;
    if (taken == 0) return;
    if (taken < kStepBytes) in_words &= (uint64_t{1} << taken) - 1;
    while (in_words != 0) {
      const int start = std::countr_zero(in_words);
      const auto length = static_cast<size_t>(std::countr_one(in_words >> start));
      visit(Word{{&text[start], length}, HashOfWord({reinterpret_cast<const char*>(lower.data()) + start, length})});
      in_words &= in_words + (uint64_t{1} << start);
    }
    text.remove_prefix(taken);
  }
}

template <typename Visit>
void ForEachWord(std::string_view text, const Visit& visit) {
  TakeAsciiWords(text, visit);
  for (std::string scratch; !text.empty(); TakeAsciiWords(text, visit)) {
    if (const std::optional<Word> word = TakeWord(text, scratch)) visit(*word);
  }
}

// Undoes the JSON escapes in any text, into `out`. False if it has none.
bool Unescape(std::string_view text, std::string& out);

// Puts `filler` in place of each colour code or other control sequence of a terminal, into `out`. False if there is
// none.
bool ReplaceColourCodes(std::string_view text, std::string_view filler, std::string& out);

// Shows `read` the text as it is, and then with one more level of JSON escapes undone each time, until `read` returns
// true. The raw line `"a\nb"` thus has the word b, and `C:\new` the word new. A level with colour codes is also shown
// with spaces for them and without them, and `read` is told which it has. False if it gave up before the last level.
template <typename Read>
bool ForEachReading(std::string_view text, const Read& read) {
  constexpr int kLevelsMax = 8;
  std::array<std::string, 2> buffers;
  for (int level = 0; level <= kLevelsMax; ++level) {
    std::string& next = buffers[level % 2];
    const bool has_codes = ReplaceColourCodes(text, " ", next);
    if (read(text, has_codes)) return true;
    if (has_codes && (read(next, false) || (ReplaceColourCodes(text, "", next) && read(next, false)))) return true;
    if (!Unescape(text, next)) return true;
    text = next;
  }
  return false;
}

// Tells which texts have a word in some reading, as an index would.
class WordTest {
 public:
  WordTest(std::string_view word, uint64_t hash);

  // These may say yes in error. The first takes many texts that follow each other without a gap.
  bool MayBeInAny(std::string_view texts);
  bool MayBeIn(std::string_view text);

 private:
  std::optional<bool> IsPartOfPlain(std::string_view text);

  std::string folded_;
  uint64_t hash_;
  std::string scratch_;
};

// What a search looks for: text that must be in some reading of a value, in any case, and that may not begin or end
// within a word there.
class SearchTerm {
 public:
  explicit SearchTerm(std::string_view text);

  // One for each run of the text that has no punctuation or space.
  static std::vector<SearchTerm> WordsOf(std::string_view text);

  // `scratch` only saves allocations.
  bool IsIn(std::string_view text, std::string& scratch) const;

 private:
  bool IsInFolded(std::string_view text) const;

  std::string folded_;
  std::string longest_word_;
};

}  // namespace ingot
