#include "base/text.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <format>

namespace ingot {
namespace {

char LowerChar(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

size_t SequenceBytes(char lead) {
  const auto byte = static_cast<unsigned char>(lead);
  if (byte >= 0xF0) return 4;
  if (byte >= 0xE0) return 3;
  return byte >= 0xC0 ? 2 : 1;
}

}  // namespace

std::string Lower(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), LowerChar);
  return lower;
}

bool EqualsIgnoringCase(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, {}, LowerChar, LowerChar);
}

bool IsValidUtf8(std::string_view bytes) { return simdjson::validate_utf8(bytes.data(), bytes.size()); }

std::string ToValidUtf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const std::string_view sequence = bytes.substr(0, SequenceBytes(bytes.front()));
    const bool valid = static_cast<unsigned char>(bytes.front()) < 0x80 || IsValidUtf8(sequence);
    text += valid ? sequence : "\uFFFD";
    bytes.remove_prefix(valid ? sequence.size() : 1);
  }
  return text;
}

void AppendUtf8(char32_t code_point, std::string& out) {
  if (code_point < 0x80) {
    out += static_cast<char>(code_point);
    return;
  }
  constexpr std::array<char32_t, 4> kLeads = {0, 0xC0, 0xE0, 0xF0};
  size_t following = 1;
  if (code_point >= 0x800) ++following;
  if (code_point >= 0x10000) ++following;
  out += static_cast<char>(kLeads.at(following) | (code_point >> (6 * following)));
  while (following-- > 0) out += static_cast<char>(0x80 | ((code_point >> (6 * following)) & 0x3F));
}

std::string_view Utf8Prefix(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return text;
  while (bytes > 0 && IsUtf8Continuation(text[bytes])) --bytes;
  return text.substr(0, bytes);
}

std::string Abbreviate(std::string_view text, size_t bytes) {
  return text.size() <= bytes ? std::string(text) : std::string(Utf8Prefix(text, bytes)) + "…";
}

std::string Count(int64_t count, std::string_view noun) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return std::format("{} {}{}", digits, noun, count == 1 ? "" : "s");
}

std::string ByteSize(int64_t bytes) {
  if (bytes < 1000) return std::format("{} B", bytes);
  auto size = static_cast<double>(bytes);
  for (const char* unit : {"kB", "MB", "GB"}) {
    size /= 1000;
    if (size < 1000) return std::format("{:.1f} {}", size, unit);
  }
  return std::format("{:.1f} TB", size / 1000);
}

}  // namespace ingot
