#include "engine/sql/respell.h"

#include <algorithm>
#include <span>

#include "base/core/error.h"
#include "base/core/text.h"
#include "storage/catalog/table.h"

namespace ingot {
namespace {

class Respeller {
 public:
  explicit Respeller(SqlText sql) : base_(sql.offset), tokens_(Tokenize(sql)), result_{.text = std::string(sql.text)} {}

  Respelled Run() {
    KeepOnlyAsciiBlanks();
    for (; at_ < tokens_.size(); ++at_) {
      const Token& token = tokens_[at_];
      if (token.IsName() && Lower(token.Unquoted()).starts_with(kReservedPrefix)) {
        FailAt(token.offset, "names that begin with {} are reserved", kReservedPrefix);
      }
      if (token.kind == TokenKind::kParameter) {
        Overwrite(token, "$");
        result_.parameters.emplace(token.Unquoted(), token.offset);
      }
      if (token.Is("->") || token.Is("->>")) Overwrite(token, kRespelledArrow);
      if (token.Is("IS")) RespellJsonTest();
      if ((token.Is("VERSION") || token.Is("TIMESTAMP")) && Is(1, "AS") && Is(2, "OF")) TakeAsOf();
      if (token.Is("ALL") && Is(1, "VERSIONS") && FollowsTable()) TakeModifier(TableModifier::Kind::kAllVersions, 2);
    }
    return std::move(result_);
  }

 private:
  bool Is(size_t ahead, std::string_view word) const {
    return at_ + ahead < tokens_.size() && tokens_[at_ + ahead].Is(word);
  }

  // DuckDB would put one byte in place of each other blank, and so move the tokens after it.
  void KeepOnlyAsciiBlanks() {
    auto gap = result_.text.begin();
    for (const Token& token : tokens_) {
      const auto begin = result_.text.begin() + static_cast<std::ptrdiff_t>(token.offset - base_);
      std::replace_if(gap, begin, [](unsigned char byte) { return byte >= 0x80; }, ' ');
      gap = begin + std::ssize(token.text);
    }
  }

  void Overwrite(const Token& token, std::string_view text) {
    result_.text.replace(token.offset - base_, text.size(), text);
  }

  void Blank(const Token& token) { Overwrite(token, std::string(token.text.size(), ' ')); }

  bool FollowsTable() const {
    return at_ > 0 && tokens_[at_ - 1].kind != TokenKind::kSymbol && !tokens_[at_ - 1].Is("SELECT");
  }

  void RespellJsonTest() {
    const size_t json = Is(1, "NOT") ? 2 : 1;
    if (!Is(json, "JSON")) return;
    Overwrite(tokens_[at_ + json], "NULL");
    std::string& kind = result_.json_tests[tokens_[at_].offset];
    for (const std::string_view word : {"VALUE", "OBJECT", "ARRAY", "SCALAR"}) {
      if (!Is(json + 1, word)) continue;
      Blank(tokens_[at_ + json + 1]);
      if (word != "VALUE") kind = word;
    }
  }

  void TakeAsOf() {
    const bool by_time = tokens_[at_].Is("TIMESTAMP");
    const size_t operand = by_time && (Is(3, "TIMESTAMP") || Is(3, "TIMESTAMPTZ")) ? 4 : 3;
    const TokenKind kind = at_ + operand < tokens_.size() ? tokens_[at_ + operand].kind : TokenKind::kSymbol;
    if (by_time && kind != TokenKind::kString && kind != TokenKind::kParameter) {
      FailAt(tokens_[at_].offset, "TIMESTAMP AS OF takes a time in quotes or a :parameter");
    }
    if (!by_time && kind != TokenKind::kNumber && kind != TokenKind::kString && kind != TokenKind::kParameter &&
        !Is(3, "PREVIOUS") && !Is(3, "CURRENT")) {
      FailAt(tokens_[at_].offset,
             "VERSION AS OF takes a number, a seal's name in quotes, a :parameter, PREVIOUS or CURRENT");
    }
    TakeModifier(by_time ? TableModifier::Kind::kTimestamp : TableModifier::Kind::kVersion, operand + 1);
    result_.modifiers.back().operand = tokens_[at_];
  }

  void TakeModifier(TableModifier::Kind kind, size_t tokens) {
    const bool follows_modifier = !result_.modifiers.empty() && at_ == after_modifier_;
    const size_t earliest = follows_modifier ? result_.modifiers.back().earliest_table_offset : NameAndAliasOffset();
    result_.modifiers.push_back({kind, tokens_[at_].offset, earliest});
    for (const Token& token : std::span(tokens_).subspan(at_, tokens)) Blank(token);
    after_modifier_ = at_ + tokens;
    at_ = after_modifier_ - 1;
  }

  // Where `a.b.c AS alias` begins, if that is what comes before the present token.
  size_t NameAndAliasOffset() const {
    size_t first = at_;
    const auto step_over = [&](bool matches) {
      if (matches) --first;
      return matches;
    };
    const auto name = [&] { return step_over(first > 0 && tokens_[first - 1].IsName()); };
    const auto word = [&](std::string_view text) { return step_over(first > 0 && tokens_[first - 1].Is(text)); };
    if (name()) {
      word("AS");
      name();
      while (word(".") && name()) {
      }
    }
    return tokens_[first].offset;
  }

  size_t base_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
  size_t after_modifier_ = 0;
  Respelled result_;
};

}  // namespace

Respelled Respell(SqlText sql) { return Respeller(sql).Run(); }

}  // namespace ingot
