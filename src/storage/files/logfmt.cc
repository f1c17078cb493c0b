#include "storage/files/logfmt.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "base/core/text.h"
#include "base/json/strings.h"

namespace ingot {
namespace {

struct LogfmtPair {
  std::string_view key;
  std::optional<std::string_view> value;  // As written, with any quotes.
  bool is_repeated_later = false;
};

bool PartsPairs(char c) { return static_cast<unsigned char>(c) <= ' '; }

// Zero if it is never closed.
size_t QuotedBytes(std::string_view text) {
  for (size_t at = 1; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (text[at] == '"') return at + 1;
  }
  return 0;
}

// Those that Go's %q writes and JSON lacks.
bool TakeGoEscape(std::string_view& text, std::string& out) {
  if (text.starts_with("\\a") || text.starts_with("\\v")) {
    out += text[1] == 'a' ? '\a' : '\v';
    text.remove_prefix(2);
    return true;
  }
  const size_t bytes = text.starts_with("\\x") ? 4 : text.starts_with("\\U") ? 10 : 0;
  if (bytes == 0 || text.size() < bytes) return false;
  uint32_t code = 0;
  if (std::from_chars(&text[2], text.data() + bytes, code, 16).ptr != text.data() + bytes || code > 0x10FFFF)
    return false;
  text[1] == 'x' ? out.push_back(static_cast<char>(code)) : AppendUtf8(code, out);
  text.remove_prefix(bytes);
  return true;
}

std::string Unquoted(std::string_view value) {
  std::string text;
  for (value = value.substr(1, value.size() - 2); !value.empty();) {
    if (value.front() == '\\' && (TakeEscape(value, text) || TakeGoEscape(value, text))) continue;
    text += value.front();
    value.remove_prefix(1);
  }
  return IsValidUtf8(text) ? text : ToValidUtf8(text);
}

std::optional<std::vector<LogfmtPair>> PairsOf(std::string_view rest) {
  const auto take = [&](size_t bytes) { return std::exchange(rest, rest.substr(bytes)).substr(0, bytes); };
  const auto bytes_before = [&](const auto& ends) -> size_t { return std::ranges::find_if(rest, ends) - rest.begin(); };
  std::vector<LogfmtPair> pairs;
  while (true) {
    take(bytes_before([](char c) { return !PartsPairs(c); }));
    if (rest.empty()) return pairs;
    LogfmtPair pair = {take(bytes_before([](char c) { return PartsPairs(c) || c == '=' || c == '"'; }))};
    if (rest.starts_with('=')) {
      take(1);
      pair.value = take(rest.starts_with('"') ? QuotedBytes(rest) : bytes_before(PartsPairs));
    }
    if (pair.key.empty() || (!rest.empty() && !PartsPairs(rest.front()))) return std::nullopt;
    pairs.push_back(pair);
  }
}

void MarkRepeats(std::vector<LogfmtPair>& pairs) {
  std::vector<LogfmtPair*> by_key;
  by_key.reserve(pairs.size());
  for (LogfmtPair& pair : pairs) by_key.push_back(&pair);
  std::ranges::sort(by_key, {}, [](const LogfmtPair* pair) { return std::pair(pair->key, pair); });
  for (size_t at = 1; at < by_key.size(); ++at)
    by_key[at - 1]->is_repeated_later = by_key[at - 1]->key == by_key[at]->key;
}

}  // namespace

bool LogfmtToJson(std::string_view line, std::string& json) {
  std::optional<std::vector<LogfmtPair>> pairs = PairsOf(line);
  if (!pairs || std::ranges::none_of(*pairs, [](const LogfmtPair& pair) { return pair.value.has_value(); }))
    return false;
  MarkRepeats(*pairs);
  json.clear();
  for (const auto& [key, value, is_repeated_later] : *pairs) {
    if (is_repeated_later) continue;
    json += json.empty() ? '{' : ',';
    AppendJsonString(key, json);
    json += value ? ":" : ":true";
    if (value) AppendJsonString(value->starts_with('"') ? Unquoted(*value) : *value, json);
  }
  json += '}';
  return true;
}

}  // namespace ingot
