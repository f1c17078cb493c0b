#include "engine/dml/write_statement.h"

#include "engine/sql/parse.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

using duckdb::make_uniq;
using duckdb::MergeActionCondition;
using duckdb::MergeActionType;

template <typename Parsed>
WriteStatement Begin(Parsed& parsed, const duckdb::TableRef& target, SqlText sql) {
  if (!parsed.returning_list.empty()) FailAt(sql.offset, "RETURNING is not supported; query the table afterwards");
  if (target.type != duckdb::TableReferenceType::BASE_TABLE || target.Cast<duckdb::BaseTableRef>().at_clause) {
    FailAt(PositionOf(target.query_location), "only the present version of a table can be written");
  }
  return {DottedName(target.Cast<duckdb::BaseTableRef>()), PositionOf(target.query_location),
          std::move(parsed.cte_map)};
}

// DuckDB keeps no position for an INSERT's table.
size_t PositionAfterInto(SqlText sql) {
  const std::vector<Token> tokens = Tokenize(sql);
  const auto into = std::ranges::find_if(tokens, [](const Token& token) { return token.Is("INTO"); });
  return into + 1 < tokens.end() ? (into + 1)->offset : sql.offset;
}

WriteStatement FromInsert(duckdb::InsertStatement& parsed, SqlText sql) {
  duckdb::BaseTableRef target;
  target.catalog_name = parsed.catalog;
  target.schema_name = parsed.schema;
  target.table_name = parsed.table;
  target.query_location = PositionAfterInto(sql);
  WriteStatement statement = Begin(parsed, target, sql);
  if (!parsed.select_statement) FailAt(sql.offset, "columns have no defaults; give the values");
  Insert insert = {.columns = parsed.columns,
                   .by_name = parsed.column_order == duckdb::InsertColumnOrder::INSERT_BY_NAME,
                   .rows = std::move(parsed.select_statement->node)};
  if (const auto& conflict = parsed.on_conflict_info) {
    if (conflict->action_type != duckdb::OnConflictAction::NOTHING || conflict->condition) {
      FailAt(sql.offset, "an INSERT can only DO NOTHING on a conflict; use MERGE to update the row");
    }
    insert.skips_conflicts = true;
    insert.conflict_columns = conflict->indexed_columns;
  }
  statement.body = std::move(insert);
  return statement;
}

duckdb::MergeIntoAction& AddMatchedClause(Merge& merge, MergeActionType type) {
  auto& clause = merge.clauses[MergeActionCondition::WHEN_MATCHED].emplace_back(make_uniq<duckdb::MergeIntoAction>());
  clause->action_type = type;
  return *clause;
}

WriteStatement FromUpdate(duckdb::UpdateStatement& parsed, SqlText sql) {
  WriteStatement statement = Begin(parsed, *parsed.table, sql);
  Merge merge = {Merge::Origin::kUpdate, AliasOf(*parsed.table), std::move(parsed.from_table),
                 std::move(parsed.set_info->condition)};
  AddMatchedClause(merge, MergeActionType::MERGE_UPDATE).update_info = std::move(parsed.set_info);
  statement.body = std::move(merge);
  return statement;
}

WriteStatement FromDelete(duckdb::DeleteStatement& parsed, SqlText sql) {
  WriteStatement statement = Begin(parsed, *parsed.table, sql);
  Merge merge = {Merge::Origin::kDelete, AliasOf(*parsed.table), nullptr, std::move(parsed.condition)};
  for (TableRefPtr& table : parsed.using_clauses) {
    merge.source = merge.source ? JoinOf(std::move(merge.source), duckdb::JoinType::INNER, std::move(table), nullptr)
                                : std::move(table);
  }
  AddMatchedClause(merge, MergeActionType::MERGE_DELETE);
  statement.body = std::move(merge);
  return statement;
}

WriteStatement FromMerge(duckdb::MergeIntoStatement& parsed, SqlText sql) {
  WriteStatement statement = Begin(parsed, *parsed.target, sql);
  statement.body =
      Merge{Merge::Origin::kMerge, AliasOf(*parsed.target),  std::move(parsed.source), std::move(parsed.join_condition),
            parsed.using_columns,  std::move(parsed.actions)};
  return statement;
}

}  // namespace

void WalkWrite(WriteStatement& statement, const DeepWalk& walk) {
  walk(statement.ctes);
  if (const auto* insert = std::get_if<Insert>(&statement.body)) return walk(*insert->rows);
  auto& merge = std::get<Merge>(statement.body);
  if (merge.source) walk(*merge.source);
  walk(merge.condition);
  for (const auto& clause : std::views::values(merge.clauses) | std::views::join) walk(clause->condition);
  ForEachWrittenValue(statement, std::cref(walk));
}

void ForEachWrittenValue(WriteStatement& statement, const ExpressionVisitor& visit) {
  if (const auto* insert = std::get_if<Insert>(&statement.body)) {
    if (insert->rows->type == duckdb::QueryNodeType::SELECT_NODE)
      std::ranges::for_each(insert->rows->Cast<duckdb::SelectNode>().select_list, visit);
    return;
  }
  for (const auto& clause : std::views::values(std::get<Merge>(statement.body).clauses) | std::views::join)
    std::ranges::for_each(clause->update_info ? clause->update_info->expressions : clause->expressions, visit);
}

WriteStatement ParseWrite(SqlText sql) {
  const auto parsed = ParseStatement(sql);
  switch (parsed->type) {
    case duckdb::StatementType::INSERT_STATEMENT:
      return FromInsert(parsed->Cast<duckdb::InsertStatement>(), sql);
    case duckdb::StatementType::UPDATE_STATEMENT:
      return FromUpdate(parsed->Cast<duckdb::UpdateStatement>(), sql);
    case duckdb::StatementType::DELETE_STATEMENT:
      return FromDelete(parsed->Cast<duckdb::DeleteStatement>(), sql);
    case duckdb::StatementType::MERGE_INTO_STATEMENT:
      return FromMerge(parsed->Cast<duckdb::MergeIntoStatement>(), sql);
    default:
      FailAt(sql.offset, "expected INSERT, MERGE, UPDATE or DELETE");
  }
}

bool IsSorted(const WriteStatement& statement) {
  const auto* insert = std::get_if<Insert>(&statement.body);
  return insert != nullptr && std::ranges::any_of(insert->rows->modifiers, [](const auto& modifier) {
           return modifier->type == duckdb::ResultModifierType::ORDER_MODIFIER;
         });
}

}  // namespace ingot
