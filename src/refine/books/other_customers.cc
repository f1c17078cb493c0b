#include "refine/books/other_customers.h"

#include <ranges>

#include "base/core/text.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"

namespace ingot {

OtherCustomers::OtherCustomers(Engine& engine, const Snapshot& lake, const Table& table, const std::string& condition)
    : own_condition_(condition) {
  const std::string from = NameInSql(table.name);
  int64_t most_values = 0;
  for (const Token& token : table.IsLanding() ? std::vector<Token>() : Tokenize({condition})) {
    const Column* column = token.IsName() ? table.FindColumn(token.Unquoted()) : nullptr;
    if (column == nullptr || (column->type != "VARCHAR" && column->type != "UUID" && !column->type.contains("INT")))
      continue;
    const int64_t values =
        QueryInteger(engine, lake, std::format("SELECT count(DISTINCT {}) FROM {}", QuoteName(column->name), from));
    if (values > most_values) std::tie(most_values, column_) = std::pair(values, column->name);
  }
  const auto values_of = [&](const std::string& sql) {
    std::set<std::string> values;
    ForEachRow(engine, lake, sql, [&](ResultRow row) { values.emplace(row[0].value_or("")); });
    values.erase("");
    return values;
  };
  const std::string customer = QuoteName(column_);
  const std::set<std::string> own =
      column_.empty() ? std::set<std::string>()
                      : values_of(std::format("SELECT {} FROM {} WHERE (\n{}\n)", customer, from, condition));
  if (!own.empty()) {
    own_condition_ = std::format("{} IN ({})", customer, Join(own | std::views::transform(QuoteString), ", "));
    ids_ = values_of(std::format("SELECT DISTINCT {} FROM {} WHERE NOT {}", customer, from, own_condition_));
    for (const Column& column : table.columns) {
      if (column.type != "VARCHAR" && column.type != "UUID") continue;
      names_.merge(
          values_of(std::format("SELECT value FROM (SELECT {0} AS value, bool_or({1}) AS is_own, count(DISTINCT {2}) "
                                "AS customers FROM {3} WHERE {0} IS NOT NULL "
                                "GROUP BY ALL) QUALIFY max(customers) OVER () = 1 AND NOT is_own",
                                QuoteName(column.name), own_condition_, customer, from)));
    }
  }
  scrubber_.emplace(std::ranges::to<std::vector>(names_), "withheld-");
}

std::optional<std::string> OtherCustomers::NameIn(const std::string& text) const {
  if (const auto strings = StringsOfJson(text)) {
    const auto values = std::views::values(*strings);
    const auto other = std::ranges::find_if(values, [&](const std::string& value) { return names_.contains(value); });
    return other == values.end() ? std::nullopt : std::optional(*other);
  }
  if (!scrubber_->IsIn(text)) return std::nullopt;
  const auto other = std::ranges::find_if(
      names_, [&](const std::string& name) { return text.contains(name) && Scrubber({name}, "").IsIn(text); });
  return other == names_.end() ? std::nullopt : std::optional(*other);
}

std::string OtherCustomers::Anonymous(const std::string& sql) const {
  std::string anonymous;
  size_t end = 0;
  bool has_met_column = false;
  bool follows_column = false;  // As in `id = 2`, `id IN (2, 3)` and `CASE id WHEN 2`.
  for (const Token& token : Tokenize({sql})) {
    const std::string between = sql.substr(end, token.offset - end);
    anonymous += StripBlanks(between).empty() ? between : between.contains('\n') ? "\n" : " ";
    end = token.end();
    const bool is_constant = token.kind == TokenKind::kString || token.kind == TokenKind::kNumber;
    const std::string text = token.kind == TokenKind::kString ? token.Unquoted() : std::string(token.text);
    const bool is_others = is_constant && ((follows_column && ids_.contains(text)) ||
                                           (token.kind == TokenKind::kString && scrubber_->IsIn(text)));
    anonymous += is_others ? "'withheld'" : token.text;
    const bool is_column = token.IsName() && EqualsIgnoringCase(token.Unquoted(), column_);
    has_met_column |= is_column;
    if (token.IsName() && !token.Is("IN") && !token.Is("NOT"))
      follows_column = is_column || (token.Is("WHEN") && has_met_column);
  }
  return anonymous;
}

}  // namespace ingot
