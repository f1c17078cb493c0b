#include "storage/segment/words.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>

#include <cctype>

#include "base/core/text.h"
#include "base/json/strings.h"

namespace ingot {
namespace {

// As kFoldedAscii, for the character at `at`, which is not ASCII. Moves `at` past it.
char32_t TakeFolded(std::string_view text, size_t& at) {
  utf8proc_int32_t character = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data() + at),
                                       static_cast<utf8proc_ssize_t>(text.size() - at), &character);
  at += std::max<utf8proc_ssize_t>(length, 1);
  const utf8proc_category_t category = length > 0 ? utf8proc_category(character) : UTF8PROC_CATEGORY_CN;
  if (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_NO) return 0;
  // Lower case first, so that what ILIKE takes for equal is equal here too.
  return utf8proc_tolower(utf8proc_toupper(utf8proc_tolower(character)));
}

// Of the character at `at`: its lower case if it belongs in a word, and otherwise zero. Moves `at` past it.
char32_t TakeAnyFolded(std::string_view text, size_t& at) {
  const auto byte = static_cast<uint8_t>(text[at]);
  if (byte >= 0x80) return TakeFolded(text, at);
  ++at;
  return kFoldedAscii[byte];
}

void Fold(std::string_view text, std::string& folded) {
  folded.clear();
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    const char32_t character = TakeAnyFolded(text, at);
    character != 0 ? AppendUtf8(character, folded) : void(folded += text.substr(start, at - start));
  }
}

bool IsWithinWord(std::string_view text, size_t at) {
  if (at == 0 || at == text.size()) return false;
  size_t before = at - 1;
  while (before > 0 && IsUtf8Continuation(text[before])) --before;
  const auto joins = [&](size_t place) {
    const char32_t character = TakeAnyFolded(text, place);
    return character != 0 && !IsWordByItself(character);
  };
  return joins(before) && joins(at);
}

// False unless it is all ASCII. Written so that the compiler takes many bytes at a time.
bool LowerAscii(std::string_view text, char* __restrict lower) {
  uint8_t all = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<uint8_t>(text[at]);
    all |= byte;
    lower[at] = static_cast<char>(byte + (static_cast<uint8_t>(byte - 'A') < 26 ? 32 : 0));
  }
  return all < 0x80;
}

// Whether a reading of it may have letters next to each other that it lacks.
bool MayHideLetters(std::string_view text) {
  return text.contains('\x1B') || text.contains("#033") ||
         (text.contains('\\') && (text.contains("\\u") || text.contains("\\x") || text.contains("\\0")));
}

}  // namespace

std::optional<Word> TakeWord(std::string_view& text, std::string& scratch) {
  scratch.clear();
  size_t start = 0;
  size_t end = 0;
  for (size_t at = 0; at < text.size(); end = at) {
    const char32_t folded = TakeAnyFolded(text, at);
    if (!scratch.empty() && (folded == 0 || IsWordByItself(folded))) break;
    if (folded == 0) {
      start = at;
    } else if (folded < 0x80) {
      scratch += static_cast<char>(folded);
    } else {
      AppendUtf8(folded, scratch);
    }
    if (!IsWordByItself(folded)) continue;
    end = at;
    break;
  }
  const std::string_view word = text.substr(start, end - start);
  text.remove_prefix(end);
  return scratch.empty() ? std::nullopt : std::optional(Word{word, HashOfWord(scratch)});
}

bool Unescape(std::string_view text, std::string& out) {
  if (!text.contains('\\')) return false;
  const size_t size = text.size();
  out.clear();
  for (size_t at = text.find('\\'); at != std::string_view::npos; at = text.find('\\')) {
    out += text.substr(0, at);
    text.remove_prefix(at);
    if (TakeEscape(text, out)) continue;
    out += '\\';
    text.remove_prefix(1);
  }
  out += text;
  return out.size() < size;
}

bool ReplaceColourCodes(std::string_view text, std::string_view filler, std::string& out) {
  constexpr auto kEscapes =
      std::to_array<std::string_view>({"\x1B", "\\u001b", "\\u001B", "\\x1b", "\\x1B", "\\033", "#033"});
  size_t copied = 0;
  for (size_t bracket = text.find('['); bracket != std::string_view::npos; bracket = text.find('[', bracket + 1)) {
    const std::string_view before = text.substr(copied, bracket - copied);
    const auto* escape =
        std::ranges::find_if(kEscapes, [&](std::string_view spelling) { return before.ends_with(spelling); });
    if (escape == kEscapes.end()) continue;
    const size_t last = text.find_first_not_of("0123456789;:?", bracket + 1);
    if (last == std::string_view::npos || std::isalpha(static_cast<unsigned char>(text[last])) == 0) continue;
    if (copied == 0) out.clear();
    out.append(before.substr(0, before.size() - escape->size())).append(filler);
    copied = last + 1;
  }
  if (copied > 0) out += text.substr(copied);
  return copied > 0;
}

WordTest::WordTest(std::string_view word, uint64_t hash) : hash_(hash) { Fold(word, folded_); }

bool WordTest::MayBeInAny(std::string_view texts) { return IsPartOfPlain(texts).value_or(true); }

bool WordTest::MayBeIn(std::string_view text) {
  if (const std::optional<bool> is_part = IsPartOfPlain(text)) return *is_part;
  bool is_found = false;
  const bool has_read_all = ForEachReading(text, [&](std::string_view reading, bool /*has_codes*/) {
    ForEachWord(reading, [&](const Word& word) { is_found |= word.hash == hash_; });
    return is_found;
  });
  return is_found || !has_read_all;
}

// Nothing if only cutting it into words can tell.
std::optional<bool> WordTest::IsPartOfPlain(std::string_view text) {
  if (scratch_.size() < text.size()) scratch_.resize(text.size());
  if (!LowerAscii(text, scratch_.data())) return std::nullopt;
  if (memmem(scratch_.data(), text.size(), folded_.data(), folded_.size()) != nullptr) return true;
  return MayHideLetters(text) ? std::nullopt : std::optional(false);
}

SearchTerm::SearchTerm(std::string_view text) {
  Fold(text, folded_);
  ForEachWord(folded_, [&](const Word& word) {
    if (word.text.size() > longest_word_.size()) longest_word_ = word.text;
  });
}

std::vector<SearchTerm> SearchTerm::WordsOf(std::string_view text) {
  std::vector<std::string_view> runs;
  ForEachWord(text, [&](const Word& word) {
    const bool goes_on = !runs.empty() && runs.back().end() == word.text.begin();
    goes_on ? void(runs.back() = {runs.back().begin(), word.text.end()}) : runs.push_back(word.text);
  });
  return {runs.begin(), runs.end()};
}

bool SearchTerm::IsIn(std::string_view text, std::string& scratch) const {
  // Most rows lack a word even as a substring, which is far quicker to find out.
  scratch.resize(text.size());
  if (LowerAscii(text, scratch.data()) &&
      memmem(scratch.data(), scratch.size(), longest_word_.data(), longest_word_.size()) == nullptr &&
      !MayHideLetters(text))
    return false;
  bool is_found = false;
  ForEachReading(text, [&](std::string_view reading, bool has_codes) {
    if (has_codes) return false;
    scratch.resize(reading.size());
    if (!LowerAscii(reading, scratch.data())) Fold(reading, scratch);
    return is_found = IsInFolded(scratch);
  });
  return is_found;
}

bool SearchTerm::IsInFolded(std::string_view text) const {
  for (size_t at = folded_.empty() ? std::string_view::npos : text.find(folded_); at != std::string_view::npos;
       at = text.find(folded_, at + 1)) {
    if (!IsWithinWord(text, at) && !IsWithinWord(text, at + folded_.size())) return true;
  }
  return false;
}

}  // namespace ingot
