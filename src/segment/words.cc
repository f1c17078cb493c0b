#include "segment/words.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "json/strings.h"

namespace ingot {
namespace {

std::string Folded(std::string_view word) {
  std::string folded;
  for (size_t at = 0; at < word.size();) {
    const auto byte = static_cast<uint8_t>(word[at]);
    AppendUtf8(byte < 0x80 ? kFoldedAscii[word[at++]] : TakeFolded(word, at), folded);
  }
  return folded;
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

}  // namespace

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

WantedWords::WantedWords(std::string_view text) {
  ForEachWord(text, [&](const Word& word) { words_.push_back({Folded(word.text), word.hash}); });
}

bool WantedWords::AreAllIn(std::string_view text, std::string& scratch) const {
  // Most rows lack a word even as a substring, which is far quicker to find out.
  if (scratch.size() < text.size()) scratch.resize(text.size());
  const std::string_view lower(scratch.data(), text.size());
  const auto is_absent = [&](const Wanted& word) {
    return memmem(lower.data(), lower.size(), word.folded.data(), word.folded.size()) == nullptr;
  };
  if (LowerAscii(text, scratch.data()) && std::ranges::any_of(words_, is_absent) && !text.contains("\\u")) return false;

  std::vector<bool> found(words_.size());
  size_t missing = words_.size();
  ForEachReading(text, [&](std::string_view reading) {
    ForEachWord(reading, [&](const Word& word) {
      for (size_t index = 0; index < words_.size(); ++index) {
        if (words_[index].hash != word.hash || found[index] || Folded(word.text) != words_[index].folded) continue;
        found[index] = true;
        --missing;
      }
    });
    return missing == 0;
  });
  return missing == 0;
}

}  // namespace ingot
