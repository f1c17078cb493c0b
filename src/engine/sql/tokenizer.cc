#include "engine/sql/tokenizer.h"

#include <algorithm>
#include <array>

#include "base/core/allocation_watch.h"
#include "base/core/error.h"
#include "base/core/text.h"

namespace ingot {
namespace {

constexpr size_t kNone = std::string_view::npos;

// DuckDB's parser takes memory for each, which nothing else bounds.
constexpr size_t kStatementTokensMax = 1'000'000;
constexpr size_t kStatementsMax = 100'000;

bool BeginsWord(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}

bool ContinuesWord(char c) { return BeginsWord(c) || IsDigit(c) || c == '$'; }

// The bytes of the blank that a text begins with. Beyond ASCII they are DuckDB's, and come with SQL pasted from a page.
size_t BlankBytes(std::string_view text) {
  if (std::string_view(" \t\n\r\f\v").contains(text.front())) return 1;
  if (static_cast<unsigned char>(text.front()) < 0x80) return 0;
  if (text.starts_with("\u00A0")) return 2;
  const std::string_view three = text.substr(0, 3);
  constexpr auto kOthers = std::to_array<std::string_view>({"\u202F", "\u205F", "\u2060", "\u3000", "\uFEFF"});
  return (three >= "\u2000" && three <= "\u200B") || std::ranges::contains(kOthers, three) ? 3 : 0;
}

bool EndsOperand(const Token& token) {
  return token.kind != TokenKind::kSymbol || token.Is(")") || token.Is("]") || token.Is("}");
}

class Tokenizer {
 public:
  explicit Tokenizer(SqlText sql) : text_(sql.text), base_(sql.offset) {}

  std::vector<Token> Run() {
    while (SkipBlanks()) {
      CountToken();
      const size_t begin = at_;
      const TokenKind kind = Scan();
      tokens_.push_back({kind, text_.substr(begin, at_ - begin), base_ + begin});
    }
    return std::move(tokens_);
  }

 private:
  char Peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  bool LooksAt(std::string_view prefix) const { return text_.substr(at_).starts_with(prefix); }

  void CountToken() {
    tokens_in_statement_ = Peek() == ';' ? 0 : tokens_in_statement_ + 1;
    if (tokens_in_statement_ > kStatementTokensMax)
      Fail(ErrorKind::kLimit, "a statement has more than {} tokens, which is the limit", kStatementTokensMax);
    if (tokens_in_statement_ == 1 && ++statements_ > kStatementsMax)
      Fail(ErrorKind::kLimit, "the script has more than {} statements, which is the limit", kStatementsMax);
  }

  // False at the end of the text.
  bool SkipBlanks() {
    while (at_ < text_.size()) {
      if (const size_t bytes = BlankBytes(text_.substr(at_))) {
        at_ += bytes;
      } else if (LooksAt("--")) {
        at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
      } else if (LooksAt("/*")) {
        SkipBlockComment();
      } else {
        return true;
      }
    }
    return false;
  }

  void SkipBlockComment() {
    const size_t begin = at_;
    for (int depth = 0; at_ < text_.size();) {
      const bool opens = LooksAt("/*");
      const bool closes = LooksAt("*/");
      at_ += opens || closes ? 2 : 1;
      if (opens) ++depth;
      if (closes && --depth == 0) return;
    }
    FailAt(base_ + begin, "this comment is never closed");
  }

  TokenKind Scan() {
    const char c = Peek();
    if (c == '\'' || c == '"') return ScanQuoted(false);
    if ((c == 'e' || c == 'E') && Peek(1) == '\'') {
      ++at_;
      return ScanQuoted(true);
    }
    if (c == '$' && ScanDollarQuoted()) return TokenKind::kString;
    if (BeginsWord(c)) return ScanRest(TokenKind::kWord);
    if (IsDigit(c)) return ScanRest(TokenKind::kNumber);
    if (c == '$' && IsDigit(Peek(1))) return ScanRest(TokenKind::kParameter);
    if (BeginsWord(Peek(1)) && (c == '$' || (c == ':' && ColonBeginsParameter())))
      return ScanRest(TokenKind::kParameter);
    for (const std::string_view symbol : {"->>", "->", "::"}) {
      if (!LooksAt(symbol)) continue;
      at_ += symbol.size();
      return TokenKind::kSymbol;
    }
    ++at_;
    return TokenKind::kSymbol;
  }

  TokenKind ScanRest(TokenKind kind) {
    ++at_;
    while ((ContinuesWord(Peek()) && BlankBytes(text_.substr(at_)) == 0) ||
           (kind == TokenKind::kNumber && Peek() == '.'))
      ++at_;
    return kind;
  }

  TokenKind ScanQuoted(bool backslash_escapes) {
    const size_t begin = at_;
    const char quote = text_[at_++];
    while (at_ < text_.size()) {
      if ((Peek() == quote && Peek(1) == quote) || (backslash_escapes && Peek() == '\\')) {
        at_ += 2;
      } else if (text_[at_++] == quote) {
        return quote == '"' ? TokenKind::kQuotedName : TokenKind::kString;
      }
    }
    FailAt(base_ + begin, "this quote is never closed");
  }

  bool ScanDollarQuoted() {
    size_t length = 1;
    while (BeginsWord(Peek(length)) || (length > 1 && IsDigit(Peek(length)))) ++length;
    if (Peek(length) != '$') return false;
    const std::string_view delimiter = text_.substr(at_, length + 1);
    const size_t close = text_.find(delimiter, at_ + delimiter.size());
    if (close == kNone) FailAt(base_ + at_, "this quote is never closed");
    at_ = close + delimiter.size();
    return true;
  }

  // Not the colon of `{a:b}`, `list[1:n]`, `list[:n]` or `lambda x:x`.
  bool ColonBeginsParameter() const {
    if (tokens_.empty()) return true;
    const Token& before = tokens_.back();
    if (before.Is("[") && tokens_.size() > 1) {
      const Token& list = tokens_[tokens_.size() - 2];
      return !EndsOperand(list) || list.end() < before.offset;
    }
    return !EndsOperand(before) || (before.kind == TokenKind::kWord && before.end() < base_ + at_);
  }

  std::string_view text_;
  size_t base_;
  size_t at_ = 0;
  size_t statements_ = 0;
  size_t tokens_in_statement_ = 0;
  std::vector<Token> tokens_;
};

std::string Quote(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

}  // namespace

bool Token::Is(std::string_view word_or_symbol) const {
  return (kind == TokenKind::kWord || kind == TokenKind::kSymbol) && EqualsIgnoringCase(text, word_or_symbol);
}

std::string Token::Unquoted() const {
  if (kind == TokenKind::kParameter) return std::string(text.substr(1));
  const char quote = text.front();
  if (quote != '"' && quote != '\'') return std::string(text);
  std::string value;
  for (size_t at = 1; at + 1 < text.size(); at += text[at] == quote ? 2 : 1) value += text[at];
  return value;
}

std::vector<Token> Tokenize(SqlText sql) {
  if (const size_t nul = sql.text.find('\0'); nul != kNone) {
    FailAt(sql.offset + nul, "the SQL holds a NUL byte; if it was saved as UTF-16, save it as UTF-8");
  }
  if (!IsValidUtf8(sql.text)) {
    const std::string mended = ToValidUtf8(sql.text);
    FailAt(sql.offset + (std::ranges::mismatch(sql.text, mended).in1 - sql.text.begin()), "the SQL is not valid UTF-8");
  }
  std::vector<Token> tokens;
  WithinMemory([&] { tokens = Tokenizer(sql).Run(); });
  return tokens;
}

bool SameSql(std::string_view left, std::string_view right) {
  return std::ranges::equal(Tokenize({left}), Tokenize({right}), [](const Token& a, const Token& b) {
    return a.kind == b.kind && (a.kind == TokenKind::kWord ? EqualsIgnoringCase(a.text, b.text) : a.text == b.text);
  });
}

std::vector<std::string> ParameterNames(std::string_view sql) {
  std::vector<std::string> names;
  for (const Token& token : Tokenize({sql})) {
    if (token.kind != TokenKind::kParameter) continue;
    std::string name = Lower(token.Unquoted());
    if (!std::ranges::contains(names, name)) names.push_back(std::move(name));
  }
  return names;
}

std::string QuoteName(std::string_view name) { return Quote(name, '"'); }

std::string QuoteString(std::string_view text) { return Quote(text, '\''); }

}  // namespace ingot
