#include "refine/books/computed_texts.h"

#include <ranges>

#include "base/core/text.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"
#include "storage/catalog/definition_rows.h"

namespace ingot {
namespace {

// From a name to the bracket that closes its arguments, with the columns' qualifiers left out. Empty if it has a query.
std::string CallAt(std::span<const Token> tokens) {
  std::string call;
  int depth = 0;
  for (size_t at = 0; at < tokens.size() && !tokens[at].Is("select"); ++at) {
    if (at + 1 < tokens.size() && tokens[at].IsName() && tokens[at + 1].Is(".")) {
      ++at;
      continue;
    }
    if (at > 0 && tokens[at].offset > tokens[at - 1].end()) call += ' ';
    call += tokens[at].text;
    depth += tokens[at].Is("(") ? 1 : 0;
    if (tokens[at].Is(")") && --depth == 0) return call;
  }
  return "";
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

ComputedTexts::ComputedTexts(const ErasureScope& scope, const DoomedRows& doomed)
    : scope_(scope), doomed_(doomed), read_ids_(scope.sources.Above(doomed.table_ids)) {
  std::set<std::string> seen;
  for (const std::string& hash : scope.sources.CodeOf(doomed.table_ids)) {
    if (const std::optional<std::string> sql = FindCode(scope.engine().catalog().database(), hash))
      AddCallsIn(*sql, seen);
  }
}

void ComputedTexts::AddCallsIn(const std::string& sql, std::set<std::string>& seen) {
  const std::vector<Token> tokens = Tokenize({sql});
  for (size_t at = 0; at + 1 < tokens.size(); ++at) {
    if (tokens[at].kind != TokenKind::kWord || !tokens[at + 1].Is("(")) continue;
    const std::string call = CallAt(std::span(tokens).subspan(at));
    if (call.empty() || !seen.insert(call).second) continue;
    for (const auto& [place, holding] : std::views::enumerate(scope_.holdings)) {
      const auto is_column = [&](const Token& token) {
        return token.IsName() && holding.table.FindColumn(token.Unquoted()) != nullptr;
      };
      if (holding.is_live() && holding.table.kind != TableKind::kState && read_ids_.contains(holding.table.id) &&
          std::ranges::any_of(Tokenize({call}), is_column))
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
