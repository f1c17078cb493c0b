#include "engine/sql/past_names.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "base/core/text.h"
#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"

namespace ingot {
namespace {

bool Spells(const Token& token, std::string_view name) {
  return token.IsName() && EqualsIgnoringCase(token.Unquoted(), name);
}

// In a condition on one row.
std::string WithColumnRenamed(const std::string& sql, const std::string& from, const std::string& to) {
  const std::vector<Token> tokens = Tokenize({sql});
  std::string renamed = sql;
  for (size_t place = tokens.size(); place-- > 0;) {
    const bool is_function =
        place + 1 < tokens.size() && (tokens[place + 1].Is("(") || tokens[place + 1].kind == TokenKind::kString);
    const bool is_type_or_field =
        place > 0 && (tokens[place - 1].Is("AS") || tokens[place - 1].Is("::") || tokens[place - 1].Is("."));
    if (Spells(tokens[place], from) && !is_function && !is_type_or_field)
      renamed.replace(tokens[place].offset, tokens[place].text.size(), ColumnInSql(to));
  }
  return renamed;
}

void RestoreColumn(Table& table, Column past, bool is_target) {
  // A later column that has taken the name must not be read in its place.
  if (const Column* later = table.FindColumn(past.name); later != nullptr && later->id != past.id)
    RenameColumnOf(table, later->id, std::format("{}_later_{}", kReservedPrefix, later->id));
  if (std::ranges::contains(table.columns, past.id, &Column::id)) return RenameColumnOf(table, past.id, past.name);
  past.not_null = false;
  if (is_target) table.columns.insert(std::ranges::upper_bound(table.columns, past.id, {}, &Column::id), past);
}

}  // namespace

void RenameColumnOf(Table& table, int32_t column_id, const std::string& name) {
  const std::string old = std::exchange(std::ranges::find(table.columns, column_id, &Column::id)->name, name);
  std::ranges::replace(table.key, old, name);
  if (table.time_column == old) table.time_column = name;
  for (std::string& check : table.checks) check = WithColumnRenamed(check, old, name);
}

void RestoreNames(Definitions& definitions, int64_t names_revision, int64_t target_id) {
  if (definitions.NamesRevision() <= names_revision) return;
  std::vector<Table> tables =
      std::exchange(definitions.tables, {}) | std::views::values | std::ranges::to<std::vector>();
  // Of two that come to one name, the older had it.
  std::ranges::sort(tables, {}, &Table::id);
  for (Table& table : tables) {
    for (; !table.past_names.empty() && table.past_names.back().until_revision > names_revision;
         table.past_names.pop_back()) {
      const Column& past = table.past_names.back().column;
      past.id == 0 ? void(table.name = past.name) : RestoreColumn(table, past, table.id == target_id);
    }
    if (definitions.tables.contains(table.name)) table.name = std::format("{}_later_{}", kReservedPrefix, table.id);
    definitions.tables[table.name] = table;
  }
}

bool MentionsName(std::string_view sql, std::string_view name) {
  return std::ranges::any_of(Tokenize({sql}), [&](const Token& token) { return Spells(token, name); });
}

}  // namespace ingot
