#include "refine/books/scrubber.h"

#include <absl/strings/str_replace.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <format>
#include <ranges>
#include <set>

#include "base/core/error.h"
#include "base/core/hash.h"
#include "base/core/text.h"
#include "engine/formats/json_text.h"
#include "engine/sql/tokenizer.h"

namespace ingot {
namespace {

constexpr size_t kValueBytesMin = 3;

// Beyond ASCII, all but the blocks of signs and punctuation.
bool IsOfWord(std::string_view text, size_t at) {
  while (at > 0 && IsUtf8Continuation(text[at])) --at;
  const auto first = static_cast<unsigned char>(text[at]);
  const bool is_sign = first == 0xC2 || first == 0xE2 || first >= 0xEF || text.substr(at).starts_with("\xE3\x80");
  return absl::ascii_isalnum(first) || first == '_' || (first >= 0x80 && !is_sign);
}

bool IsOfName(std::string_view text, size_t at) {
  const bool is_joint = std::string_view(".-+@").contains(text[at]) && at > 0 && at + 1 < text.size() &&
                        IsOfWord(text, at - 1) && IsOfWord(text, at + 1);
  return is_joint || IsOfWord(text, at);
}

bool IsInsideName(std::string_view text, size_t at) {
  const bool follows_escape = (at >= 2 && text[at - 2] == '\\') || (at >= 4 && text.substr(at - 4, 2) == "\\x");
  return at > 0 && at < text.size() && !follows_escape && IsOfName(text, at - 1) && IsOfName(text, at);
}

std::string WithoutQuotes(const std::string& quoted) { return quoted.substr(1, quoted.size() - 2); }

// As a BLOB is shown.
std::string WithBytesEscaped(std::string_view value) {
  std::string text;
  for (const unsigned char byte : value) {
    const bool is_plain = absl::ascii_isprint(byte) && !std::string_view("\\'\"").contains(static_cast<char>(byte));
    text += is_plain ? std::string(1, static_cast<char>(byte)) : std::format("\\x{:02X}", byte);
  }
  return text;
}

}  // namespace

Scrubber::Scrubber(const std::vector<std::string>& values, std::string prefix) : prefix_(std::move(prefix)) {
  for (size_t number = 1; const std::string& value : values) {
    const std::string in_ascii = WithoutQuotes(nlohmann::json(value).dump(-1, ' ', /*ensure_ascii=*/true));
    for (const std::string& text :
         std::set{value, WithoutQuotes(QuoteString(value)), WithoutQuotes(JsonOfText(value)), in_ascii,
                  absl::StrReplaceAll(in_ascii, {{"/", "\\/"}}), WithBytesEscaped(value)}) {
      if (CanFind(value)) by_start_[Lower(text.substr(0, kValueBytesMin))].push_back({text, number});
    }
    ++number;
  }
  for (std::vector<Spelling>& spellings : std::views::values(by_start_))
    std::ranges::stable_sort(spellings, std::greater(), [](const Spelling& one) { return one.text.size(); });
}

bool Scrubber::CanFind(std::string_view value) {
  return value.size() >= kValueBytesMin && !value.contains('\0') &&
         std::ranges::any_of(value, [](unsigned char c) { return absl::ascii_isalnum(c) || c >= 0xC3; });
}

const Scrubber::Spelling* Scrubber::SpellingAt(std::string_view text, size_t at) const {
  const auto alike = IsInsideName(text, at) ? by_start_.end() : by_start_.find(Lower(text.substr(at, kValueBytesMin)));
  if (alike == by_start_.end()) return nullptr;
  const auto found = std::ranges::find_if(alike->second, [&](const Spelling& one) {
    return EqualsIgnoringCase(text.substr(at, one.text.size()), one.text) && !IsInsideName(text, at + one.text.size());
  });
  return found == alike->second.end() ? nullptr : &*found;
}

std::string Scrubber::Scrub(std::string_view text, bool is_json) const {
  if (by_start_.empty()) return std::string(text);
  std::string scrubbed;
  bool is_in_string = false;
  bool is_escaped = false;
  for (size_t at = 0; at < text.size();) {
    const Spelling* spelling = is_json && is_escaped ? nullptr : SpellingAt(text, at);
    if (spelling == nullptr || (is_json && !is_in_string && text[at] == '"')) {
      is_in_string ^= text[at] == '"' && !is_escaped;
      is_escaped = text[at] == '\\' && !is_escaped;
      scrubbed += text[at++];
      continue;
    }
    const std::string_view found = text.substr(at, spelling->text.size());
    std::string mark = std::format("{}{}", prefix_, spelling->number);
    if (found != spelling->text) {
      const auto capitals = found | std::views::transform([](char c) { return absl::ascii_isupper(c) ? 'A' : 'a'; });
      mark += "-" + HashOf(std::ranges::to<std::string>(capitals)).substr(0, 6);
    }
    at += found.size();
    if (is_json && !is_in_string) {
      // All of the number that it is in.
      scrubbed.resize(scrubbed.find_last_of("[,:") + 1);
      at = std::min(text.size(), text.find_first_of(",]}", at));
      mark = JsonOfText(mark);
    }
    scrubbed += mark;
  }
  return scrubbed;
}

std::string Scrubber::ScrubSql(const std::string& sql) const {
  if (!IsIn(sql)) return sql;
  std::string scrubbed;
  size_t end = 0;
  for (const Token& token : Tokenize({sql})) {
    scrubbed += Scrub(std::string_view(sql).substr(end, token.offset - end));
    end = token.end();
    const bool is_constant = token.kind == TokenKind::kString || token.kind == TokenKind::kNumber;
    const std::string text = is_constant ? Scrub(token.text) : std::string(token.text);
    scrubbed += token.kind == TokenKind::kNumber && text != token.text ? QuoteString(text) : text;
  }
  return scrubbed + Scrub(std::string_view(sql).substr(end));
}

std::vector<std::string> QuotedInSql(std::string_view text) {
  std::vector<std::string> pieces;
  for (size_t at = text.find('\''); at < text.size(); at = text.find('\'', at + 1)) {
    std::string piece;
    for (++at; at < text.size() && (text[at] != '\'' || text.substr(at + 1).starts_with('\''));
         at += text[at] == '\'' ? 2 : 1)
      piece += text[at];
    if (at < text.size()) pieces.push_back(std::move(piece));
  }
  return pieces;
}

std::optional<std::multimap<std::string, std::string>> StringsOfJson(std::string_view text) {
  std::multimap<std::string, std::string> strings;
  std::string key;
  const auto note = [&](int /*depth*/, nlohmann::json::parse_event_t event, const nlohmann::json& parsed) {
    if (event == nlohmann::json::parse_event_t::key) key = parsed;
    if (event == nlohmann::json::parse_event_t::value && parsed.is_string()) strings.emplace(key, parsed);
    return true;
  };
  const bool is_json = (text.starts_with('{') || text.starts_with('[')) &&
                       !nlohmann::json::parse(text, note, /*allow_exceptions=*/false).is_discarded();
  return is_json ? std::optional(std::move(strings)) : std::nullopt;
}

}  // namespace ingot
