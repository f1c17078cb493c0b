#include "refine/books/computed_texts.h"

#include <ranges>

#include "base/core/text.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"
#include "storage/catalog/definition_rows.h"

namespace ingot {
namespace {

bool Joins(const Token& token) {
  return std::ranges::any_of(std::array{"|", "::", ".", "->", "->>"}, [&](const char* one) { return token.Is(one); });
}

// After one token, with the brackets that it opens or that follow it.
size_t EndOfOperand(std::span<const Token> tokens, size_t at) {
  if (!tokens[at].Is("(") && (at + 1 == tokens.size() || !tokens[at + 1].Is("("))) return at + 1;
  for (int depth = 0; at < tokens.size(); ++at) {
    depth += tokens[at].Is("(") ? 1 : 0;
    if (tokens[at].Is(")") && --depth == 0) return at + 1;
  }
  return at;
}

// With the columns' qualifiers left out.
std::string SqlOf(std::span<const Token> tokens) {
  std::string sql;
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (at + 1 < tokens.size() && tokens[at].IsName() && tokens[at + 1].Is(".")) {
      ++at;
      continue;
    }
    if (at > 0 && tokens[at].offset > tokens[at - 1].end()) sql += ' ';
    sql += tokens[at].text;
  }
  return sql;
}

// The calls of functions and the chains of ||, other than those with a query inside.
std::set<std::string> CallsIn(const std::string& sql) {
  const std::vector<Token> all = Tokenize({sql});
  std::set<std::string> calls;
  const auto add = [&](std::span<const Token> tokens) {
    if (std::ranges::none_of(tokens, [](const Token& token) { return token.Is("select"); }))
      calls.insert(SqlOf(tokens));
  };
  for (size_t at = 0; at < all.size(); ++at) {
    const auto tokens = std::span(all).subspan(at);
    size_t end = EndOfOperand(tokens, 0);
    if (tokens[0].kind == TokenKind::kWord && end > 1) add(tokens.first(end));
    if (Joins(tokens[0]) || (at > 0 && Joins(all[at - 1]))) continue;
    bool concatenates = false;
    for (; end + 1 < tokens.size() && Joins(tokens[end]); end = EndOfOperand(tokens, end + 1)) {
      if (!tokens[end].Is("|") || end + 2 == tokens.size()) continue;
      concatenates = true;
      ++end;  // Each bar is a token.
    }
    if (concatenates) add(tokens.first(end));
  }
  return calls;
}

bool GivesText(Engine& engine, const Holding& holding, const std::string& call) {
  try {
    // TRY takes no aggregate, and nothing that is random.
    const std::string sql = std::format("SELECT TRY({}) FROM {}", call, NameInSql(holding.table.name));
    return CheckQuery(engine, holding.snapshot, {sql}, {}).front().type == "VARCHAR";
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalid && error.kind() != ErrorKind::kData) throw;
    return false;
  }
}

std::set<std::string> ResultsOf(Engine& engine, const Holding& holding, const std::string& call,
                                const std::string& condition, const std::set<std::string>* among = nullptr) {
  std::set<std::string> texts;
  const std::string sql =
      std::format("SELECT DISTINCT TRY({}) FROM {} {} WHERE {}", call, NameInSql(holding.table.name),
                  holding.table.has_key() ? "ALL VERSIONS" : "", condition);
  ForEachRow(engine, holding.snapshot, sql, [&](ResultRow row) {
    if (row[0] && (among == nullptr || among->contains(Lower(*row[0])))) texts.emplace(*row[0]);
  });
  return texts;
}

}  // namespace

ComputedTexts::ComputedTexts(const ErasureScope& scope, const DoomedRows& doomed) : scope_(scope), doomed_(doomed) {
  std::set<std::string> calls;
  for (const std::string& hash : scope.sources.CodeOf(doomed.table_ids))
    calls.merge(CallsIn(FindCode(scope.engine().catalog().database(), hash).value_or("")));
  const std::set<int64_t> read_ids = scope.sources.Above(doomed.table_ids);
  for (const std::string& call : calls) {
    const std::vector<Token> tokens = Tokenize({call});
    for (const auto& [place, holding] : std::views::enumerate(scope.holdings)) {
      const auto is_column = [&](const Token& token) {
        return token.IsName() && holding.table.FindColumn(token.Unquoted()) != nullptr;
      };
      if (holding.is_live() && holding.table.kind != TableKind::kState && read_ids.contains(holding.table.id) &&
          (std::ranges::any_of(tokens, is_column) || std::ranges::none_of(tokens, &Token::IsName)))
        calls_.push_back({call, NamesIn(call), static_cast<size_t>(place)});
    }
  }
}

std::set<std::string> ComputedTexts::OfDoomedRows(const std::set<std::string>& names) const {
  std::set<std::string> texts;
  for (const auto& [call, of_call, place] : calls_) {
    const Holding& holding = scope_.holdings[place];
    const FoundRows& rows = doomed_.rows[place];
    if (rows.empty() || std::ranges::none_of(names, [&](const std::string& name) { return of_call.contains(name); }) ||
        !GivesText(scope_.engine(), holding, call))
      continue;
    const auto origins = rows | std::views::values | std::views::transform(&StoredRow::origin);
    texts.merge(ResultsOf(scope_.engine(), holding, call, HasOriginSql(std::ranges::to<std::set>(origins))));
  }
  return texts;
}

std::map<std::string, std::string> ComputedTexts::OfOtherRows(const std::set<std::string>& texts,
                                                              std::vector<std::string> values) const {
  constexpr size_t kTriedRowsMax = 1000;
  const auto wanted = texts | std::views::transform(Lower) | std::ranges::to<std::set>();
  std::map<std::string, std::string> given;
  values.emplace_back();
  for (const auto& [call, names, place] : calls_) {
    const Holding& holding = scope_.holdings[place];
    const FoundRows& doomed = doomed_.rows[place];
    if (wanted.empty() || !GivesText(scope_.engine(), holding, call)) continue;
    for (const std::string& text : ResultsOf(scope_.engine(), holding, call, "true", &wanted)) {
      std::vector<int64_t> ids = holding.Match(scope_.engine(), std::format("TRY({}) = {}", call, QuoteString(text)),
                                               doomed.size() + kTriedRowsMax);
      std::erase_if(ids, [&](int64_t id) { return doomed.contains(id); });
      values.back() = text;
      if (!std::ranges::all_of(std::views::values(holding.Read(scope_.engine(), {.ids = ids})), HasOneOf(values)))
        given.try_emplace(Lower(text), call);
    }
  }
  return given;
}

std::set<std::string> NamesIn(const std::string& expression) {
  std::set<std::string> names;
  bool is_key = false;
  const std::vector<Token> tokens = Tokenize({expression});
  for (const auto& [place, token] : std::views::enumerate(tokens)) {
    const bool has_arrow =
        std::cmp_less(place + 1, tokens.size()) && (tokens[place + 1].Is("->") || tokens[place + 1].Is("->>"));
    is_key |= token.text.starts_with("'$.");
    if (!has_arrow && (token.IsName() || (is_key && token.kind == TokenKind::kString))) {
      const std::string name = Lower(token.Unquoted());
      names.insert(is_key ? name.substr(name.rfind('.') + 1) : name);
    }
    is_key = token.Is("->") || token.Is("->>");
  }
  return names;
}

}  // namespace ingot
