#include "engine/dml/running_totals.h"

#include "base/core/text.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

bool IsOldValue(const Merge& merge, const std::string& column, const duckdb::ParsedExpression& value) {
  const auto* named = As<duckdb::ColumnRefExpression>(value);
  return named != nullptr && EqualsIgnoringCase(named->GetColumnName(), column) &&
         (!named->IsQualified() || EqualsIgnoringCase(QualifierOf(*named), merge.target_alias));
}

// `function(old value, a column of the source)`, in either order.
struct Combination {
  std::string function;
  std::string source_column;
};

std::optional<Combination> CombinationIn(const Merge& merge, const std::string& column,
                                         const duckdb::ParsedExpression& value) {
  const auto* call = As<duckdb::FunctionExpression>(value);
  if (call == nullptr || call->children.size() != 2) return std::nullopt;
  for (const size_t old : {0, 1}) {
    const auto* other = As<duckdb::ColumnRefExpression>(*call->children[1 - old]);
    if (IsOldValue(merge, column, *call->children[old]) && other != nullptr &&
        !EqualsIgnoringCase(QualifierOf(*other), merge.target_alias))
      return Combination{Lower(call->function_name), Lower(other->GetColumnName())};
  }
  return std::nullopt;
}

const duckdb::MergeIntoAction* OnlyClause(const Merge& merge, duckdb::MergeActionCondition when) {
  const auto found = merge.clauses.find(when);
  return found != merge.clauses.end() && found->second.size() == 1 ? found->second.front().get() : nullptr;
}

bool IsSumIn(const duckdb::TableRef& source, const std::string& name) {
  const duckdb::SelectNode* select = SelectOf(source);
  return select != nullptr && std::ranges::any_of(select->select_list, [&](const ExpressionPtr& item) {
           const auto* call = As<duckdb::FunctionExpression>(*item);
           return call != nullptr && EqualsIgnoringCase(call->function_name, "sum") &&
                  EqualsIgnoringCase(item->GetAlias(), name);
         });
}

// Whether any number of the source's parts, combined one by one, give what they would as one.
bool Distributes(const Merge& merge, const Combination& combination, const Flow& source) {
  const auto found = source.aggregates.find(combination.source_column);
  if (found == source.aggregates.end()) return false;
  const std::string& aggregate = found->second;
  if (combination.function == "least") return aggregate == "min";
  if (combination.function == "greatest") return aggregate == "max";
  return combination.function == "+" &&
         (aggregate.starts_with("count") || IsSumIn(*merge.source, combination.source_column));
}

// The source's column for each of the target's that a clause inserts. It is empty for any other value.
std::map<std::string, std::string> InsertedColumns(const Merge& merge, const duckdb::MergeIntoAction& insert,
                                                   const Table& target) {
  const auto name_of = [](const ExpressionPtr& value) {
    const auto* named = As<duckdb::ColumnRefExpression>(*value);
    return Lower(value->HasAlias() ? value->GetAlias() : named != nullptr ? named->GetColumnName() : "");
  };
  const Expressions* values = &insert.expressions;
  if (values->empty() && !insert.default_values) {
    if (const duckdb::SelectNode* select = SelectOf(*merge.source)) values = &select->select_list;
  }
  std::map<std::string, std::string> inserted;
  for (size_t index = 0; index < std::min(values->size(), target.columns.size()); ++index) {
    const std::string name = name_of((*values)[index]);
    const bool is_by_name = insert.column_order == duckdb::InsertColumnOrder::INSERT_BY_NAME;
    inserted[is_by_name ? name
                        : Lower(insert.insert_columns.empty() ? target.columns[index].name
                                                              : insert.insert_columns.at(index))] = name;
  }
  return inserted;
}

}  // namespace

bool BuildsOnOldValue(const Merge& merge, const std::string& column, const duckdb::ParsedExpression& value) {
  return Contains(value, [&](const duckdb::ParsedExpression& part) {
    return As<duckdb::FunctionExpression>(part) != nullptr &&
           Contains(part, [&](const duckdb::ParsedExpression& operand) { return IsOldValue(merge, column, operand); });
  });
}

bool ReadsOldRow(const Merge& merge, const Table& target, const duckdb::ParsedExpression& value) {
  return Contains(value, [&](const duckdb::ParsedExpression& part) {
    return std::ranges::any_of(target.columns,
                               [&](const Column& column) { return IsOldValue(merge, column.name, part); });
  });
}

bool OnlyOverwrites(const Merge& merge) {
  for (const auto& clause : std::views::values(merge.clauses) | std::views::join) {
    if (!clause->update_info) continue;
    for (const auto& [column, value] :
         std::views::zip(clause->update_info->columns, clause->update_info->expressions)) {
      if (BuildsOnOldValue(merge, column, *value)) return false;
    }
  }
  return true;
}

void ForEachTerm(ExpressionPtr& value, const ExpressionVisitor& visit) {
  auto* call = As<duckdb::FunctionExpression>(*value);
  if (call == nullptr || (call->function_name != "+" && call->function_name != "-")) return visit(value);
  for (ExpressionPtr& operand : call->children) ForEachTerm(operand, visit);
}

const duckdb::SelectNode* SelectOf(const duckdb::TableRef& source) {
  if (source.type != duckdb::TableReferenceType::SUBQUERY || !source.column_name_alias.empty()) return nullptr;
  const duckdb::QueryNode& query = *source.Cast<duckdb::SubqueryRef>().subquery->node;
  return query.type == duckdb::QueryNodeType::SELECT_NODE ? &query.Cast<duckdb::SelectNode>() : nullptr;
}

std::map<std::string, std::string> MatchedColumns(const Merge& merge, const Table& target) {
  std::map<std::string, std::string> matched;
  for (const std::string& column : merge.using_columns) matched[Lower(column)] = Lower(column);
  bool is_plain = true;
  const auto add = [&](const duckdb::ParsedExpression& term) {
    is_plain &= term.GetExpressionType() == duckdb::ExpressionType::COMPARE_EQUAL;
    if (!is_plain) return;
    const auto& sides = term.Cast<duckdb::ComparisonExpression>();
    const auto* left = As<duckdb::ColumnRefExpression>(*sides.left);
    const auto* right = As<duckdb::ColumnRefExpression>(*sides.right);
    is_plain = left != nullptr && right != nullptr;
    if (!is_plain) return;
    if (target.FindColumn(left->GetColumnName()) == nullptr || !IsOldValue(merge, left->GetColumnName(), *left))
      std::swap(left, right);
    matched[Lower(left->GetColumnName())] = Lower(right->GetColumnName());
  };
  if (merge.condition) ForEachConjunct(*merge.condition, add);
  return is_plain && matched.size() == target.key.size() ? matched : std::map<std::string, std::string>();
}

bool CombinesParts(const Merge& merge, const Table& target, const Flow& source) {
  const auto* update = OnlyClause(merge, duckdb::MergeActionCondition::WHEN_MATCHED);
  const auto* insert = OnlyClause(merge, duckdb::MergeActionCondition::WHEN_NOT_MATCHED_BY_TARGET);
  if (merge.clauses.size() != 2 || update == nullptr || insert == nullptr || !update->update_info) return false;
  std::map<std::string, std::string> source_of = MatchedColumns(merge, target);
  const auto is_matched = [&](const std::string& key) {
    return source_of.contains(Lower(key)) && source.PartNamed(source_of.at(Lower(key))) == Part::kNone;
  };
  if (!std::ranges::all_of(target.key, is_matched)) return false;
  for (const auto& [column, value] : std::views::zip(update->update_info->columns, update->update_info->expressions)) {
    const std::optional<Combination> combination = CombinationIn(merge, column, *value);
    if (!combination || !Distributes(merge, *combination, source)) return false;
    source_of[Lower(column)] = combination->source_column;
  }
  // A key's first part must be written as it is.
  return InsertedColumns(merge, *insert, target) == source_of;
}

}  // namespace ingot
