#include "refine/books/scrubber.h"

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

// Scripts whose characters take three bytes mostly put no blanks between words.
bool IsOfWord(std::string_view text, size_t at) {
  while (at > 0 && IsUtf8Continuation(text[at])) --at;
  const auto first = static_cast<unsigned char>(text[at]);
  return absl::ascii_isalnum(first) || first == '_' || (first >= 0xC3 && first < 0xE0);
}

bool IsInsideWord(std::string_view text, size_t at) {
  const bool follows_escape = at >= 2 && text[at - 2] == '\\';
  return at > 0 && at < text.size() && !follows_escape && IsOfWord(text, at - 1) && IsOfWord(text, at);
}

std::string WithoutQuotes(const std::string& quoted) { return quoted.substr(1, quoted.size() - 2); }

}  // namespace

Scrubber::Scrubber(const std::vector<std::string>& values, std::string prefix) : prefix_(std::move(prefix)) {
  for (size_t number = 1; const std::string& value : values) {
    for (const std::string& text :
         std::set{value, WithoutQuotes(QuoteString(value)), WithoutQuotes(JsonOfText(value))}) {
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
  const auto alike = IsInsideWord(text, at) ? by_start_.end() : by_start_.find(Lower(text.substr(at, kValueBytesMin)));
  if (alike == by_start_.end()) return nullptr;
  const auto found = std::ranges::find_if(alike->second, [&](const Spelling& one) {
    return EqualsIgnoringCase(text.substr(at, one.text.size()), one.text) && !IsInsideWord(text, at + one.text.size());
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

std::vector<std::string> QuotedPieces(std::string_view text, char quote) {
  std::vector<std::string> pieces;
  for (size_t at = text.find(quote); at < text.size(); at = text.find(quote, at + 1)) {
    std::string piece;
    for (++at; at < text.size(); piece += text[at++]) {
      const bool escapes = text.substr(at + 1).starts_with(quote) && text[at] == (quote == '"' ? '\\' : quote);
      if (escapes || (quote == '"' && text.substr(at).starts_with(R"(\\)"))) {
        ++at;
      } else if (text[at] == quote) {
        break;
      }
    }
    if (at < text.size() && (quote != '"' || !text.substr(at + 1).starts_with(':'))) pieces.push_back(std::move(piece));
  }
  return pieces;
}

}  // namespace ingot
