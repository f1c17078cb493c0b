#include "front/verbs/row_filter.h"

#include <algorithm>

#include "engine/sql/names.h"
#include "engine/sql/token_cursor.h"

namespace ingot {

std::string ConditionIn(const std::string& where) {
  const std::vector<Token> tokens = Tokenize({where});
  if (tokens.empty()) Fail(ErrorKind::kUsage, "the condition is empty");
  TokenCursor cursor(tokens);
  const SqlText condition = cursor.TakeUntil({";"}, "a condition");
  cursor.ExpectEnd();
  return std::format("({})", condition.text);
}

std::string TimeOfRows(const Table& table) {
  if (table.time_path.empty()) return QuoteName(table.time_column);
  return std::format("line_time(entry->>{}, ingest_ms)", QuoteString(table.time_path));
}

std::vector<std::string> RowFilter::Conditions(const Table& table, const Unpublished& tail) const {
  std::vector<std::string> conditions;
  if (where) conditions.push_back(ConditionIn(*where));
  // Unpublished lines have no time yet, so they go by when the first of them came.
  const auto is_in_time = [&](const auto& part) { return part->move.first_received_ms < until_ms.value_or(INT64_MAX); };
  const bool takes_tail = table.time_column == "ingest_ms" && std::ranges::any_of(tail.parts, is_in_time);
  for (const auto& [comparison, ms] : {std::pair(">=", since_ms), std::pair("<", until_ms)}) {
    if (!ms) continue;
    const std::string time = TimeOfRows(table);
    const std::string bound = table.time_path.empty() ? TimeCondition(table, comparison, *ms)
                                                      : std::format("{} {} {}", time, comparison, TimestampInSql(*ms));
    conditions.push_back(takes_tail ? std::format("({} OR {} IS NULL)", bound, time) : bound);
  }
  return conditions;
}

}  // namespace ingot
