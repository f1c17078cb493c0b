#include "scale/trino/statement.h"

#include <algorithm>

#include "base/core/text.h"
#include "engine/sql/allowed_functions.h"
#include "engine/sql/token_cursor.h"

namespace ingot {
namespace {

using Tokens = std::span<const Token>;

bool BeginsQuery(Tokens tokens) {
  while (!tokens.empty() && tokens.front().Is("(")) tokens = tokens.subspan(1);
  return !tokens.empty() && IsOneOf(tokens.front(), {"SELECT", "WITH", "VALUES", "TABLE", "FROM"});
}

// The tokens before the first place outside brackets at which `stops` holds for the rest.
template <typename Stops>
Tokens Before(Tokens tokens, const Stops& stops) {
  int depth = 0;
  for (size_t at = 0; at < tokens.size(); depth += DepthChange(tokens[at++])) {
    if (depth == 0 && stops(tokens.subspan(at))) return tokens.first(at);
  }
  return tokens;
}

Tokens FindMergedQuery(Tokens tokens) {
  const Tokens source = tokens.subspan(Before(tokens, [](Tokens rest) { return rest.front().Is("USING"); }).size());
  if (source.size() < 3 || !source[1].Is("(") || !BeginsQuery(source.subspan(2))) {
    FailAt(source.empty() ? tokens.front().offset : source.front().offset,
           "a MERGE on Trino takes its query in parentheses, as in USING (SELECT …) AS source");
  }
  return Before(source.subspan(2), [](Tokens rest) { return rest.front().Is(")"); });
}

// Trino would see such a token end elsewhere, and so could take a bound value for SQL.
void RequireSameInTrino(const Token& token) {
  if ((token.kind == TokenKind::kString && !token.text.starts_with('\'')) || token.Is("`"))
    FailAt(token.offset, "Trino has no such quotes; write text as 'it''s' and a name as \"name\"");
}

}  // namespace

void RewrittenSql::AppendAsWritten(SqlText users) {
  pieces_.push_back({text_.size(), users.offset, true});
  text_ += users.text;
}

void RewrittenSql::AppendInstead(std::string_view ours, size_t users_offset) {
  pieces_.push_back({text_.size(), users_offset, false});
  text_ += ours;
}

Error RewrittenSql::InUsersText(const Error& error) const {
  const std::optional<size_t> position = error.position().transform([&](size_t offset) {
    const Piece& piece = *std::prev(std::ranges::upper_bound(pieces_, offset, {}, &Piece::offset));
    return piece.users_offset + (piece.is_as_written ? offset - piece.offset : 0);
  });
  return {error.kind(), error.what(), position};
}

TrinoStatement::TrinoStatement(SqlText sql) : sql_(sql) {
  const std::vector<Token> tokens = Tokenize(sql);
  for (const Token& token : tokens) {
    // The part of a MERGE that Ingot runs is not planned with its creator's rights.
    if (token.IsName() && !FileFunctionNamed(token.Unquoted()).empty())
      FailAt(token.offset, "a task on Trino cannot use {}", FileFunctionNamed(token.Unquoted()));
  }
  TokenCursor cursor(tokens);
  is_insert_ = cursor.Take("INSERT INTO");
  if (!is_insert_ && !cursor.Take("MERGE INTO")) {
    FailAt(sql.offset,
           "a task on Trino is INSERT INTO table SELECT …, or MERGE INTO table USING (SELECT …); a WITH goes before "
           "that SELECT");
  }
  for (bool more = true; more; more = cursor.Take(".")) cursor.TakeName("a table");
  const Tokens after_target(std::ranges::lower_bound(tokens, cursor.offset(), {}, &Token::offset), tokens.end());
  const Tokens query = is_insert_ ? FindInsertedQuery(after_target) : FindMergedQuery(tokens);
  if (query.empty()) FailAt(cursor.offset(), "expected a query for Trino");
  query_.assign(query.begin(), query.end());
  std::ranges::for_each(query_, RequireSameInTrino);
  for (Tokens rest(query.data() + query.size(), tokens.data() + tokens.size()); !rest.empty(); rest = rest.subspan(1)) {
    if (rest.front().Is("(") && BeginsQuery(rest))
      FailAt(rest.front().offset, "a task on Trino has one query; move this subquery into it");
  }
  tables_ = FindTableMentions(query_);
}

Tokens TrinoStatement::FindInsertedQuery(Tokens after_target) {
  const Tokens head = Before(after_target, BeginsQuery);
  is_by_name_ = head.size() >= 2 && head[head.size() - 2].Is("BY") && head.back().Is("NAME");
  if (std::ranges::any_of(head, [](const Token& token) { return token.Is("("); }))
    listed_columns_ = 1 + std::ranges::count_if(head, [](const Token& token) { return token.Is(","); });
  return Before(after_target.subspan(head.size()), [](Tokens rest) {
    const TokenCursor cursor(rest);
    return cursor.LooksAt("ON CONFLICT DO") || cursor.LooksAt("ON CONFLICT (");
  });
}

bool TrinoStatement::SelectsStar() const {
  const auto has_star_next = [](Tokens rest) {
    return rest.size() > 1 && rest[1].Is("*") && IsOneOf(rest[0], {"SELECT", "DISTINCT", "ALL", ",", "."});
  };
  Tokens outermost = query_;
  while (outermost.front().Is("(")) outermost = outermost.subspan(1);
  return Before(outermost, has_star_next).size() < outermost.size();
}

bool TrinoStatement::Aggregates() const {
  const auto aggregates = [](const Token& first, const Token& second) {
    return (first.Is("GROUP") && second.Is("BY")) || (first.Is("SELECT") && second.Is("DISTINCT")) ||
           (IsOneOf(first, {"count", "sum", "avg", "min", "max", "approx_distinct"}) && second.Is("("));
  };
  return std::ranges::adjacent_find(query_, aggregates) != query_.end();
}

RewrittenSql TrinoStatement::WriteOf(std::string_view query) const {
  RewrittenSql write;
  write.AppendAsWritten({sql_.text.substr(0, query_.front().offset - sql_.offset), sql_.offset});
  write.AppendInstead(std::format(" {} ", query), query_.front().offset);
  write.AppendAsWritten({sql_.text.substr(query_.back().end() - sql_.offset), query_.back().end()});
  return write;
}

RewrittenSql TrinoStatement::Bind(const std::function<std::string(const TableMention&)>& source_of,
                                  const std::function<std::string(const std::string&)>& literal_of) const {
  RewrittenSql bound;
  auto table = tables_.begin();
  for (size_t at = 0; at < query_.size(); ++at) {
    const Token& token = query_[at];
    // Comments are left out, since Trino's do not nest.
    if (at > 0 && query_[at - 1].end() < token.offset) bound.AppendInstead(" ", token.offset);
    if (table != tables_.end() && table->offset == token.offset) {
      const std::string alias = table->has_alias ? "" : "AS " + QuoteName(table->parts.back());
      bound.AppendInstead(std::format("({}) {}", source_of(*table), alias), token.offset);
      at += 2 * (table->parts.size() - 1);
      ++table;
    } else if (token.kind == TokenKind::kParameter) {
      const std::string literal = At(token.offset, [&] { return literal_of(Lower(token.Unquoted())); });
      bound.AppendInstead(std::format(" {} ", literal), token.offset);
    } else {
      bound.AppendAsWritten({token.text, token.offset});
    }
  }
  return bound;
}

}  // namespace ingot
