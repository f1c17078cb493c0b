#include "engine/sql/guards.h"

#include "base/core/text.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

using duckdb::ParsedExpression;

bool IsPlainDistinct(const duckdb::unique_ptr<duckdb::ResultModifier>& modifier) {
  return modifier->type == duckdb::ResultModifierType::DISTINCT_MODIFIER &&
         modifier->Cast<duckdb::DistinctModifier>().distinct_on_targets.empty();
}

bool Mentions(const ParsedExpression& expression, const GuardedInput& input) {
  return Contains(expression, [&](const ParsedExpression& part) {
    const auto* column = As<duckdb::ColumnRefExpression>(part);
    return column != nullptr && (EqualsIgnoringCase(column->column_names.front(), input.alias) ||
                                 std::ranges::contains(input.names, Lower(column->column_names.front())));
  });
}

bool NeedsGuard(const ParsedExpression& expression, const GuardedInput& input) {
  return As<duckdb::ConstantExpression>(expression) == nullptr && !Contains(expression, IsStar) &&
         (!input.is_enclosing || Mentions(expression, input));
}

// Null if it mentions the input itself, or none of the others.
const GuardedInput* OtherMentionedAlone(const ParsedExpression& expression, const GuardedInput& input) {
  const auto other = std::ranges::find_if(input.others, [&](const auto& one) { return Mentions(expression, one); });
  return other == input.others.end() || Mentions(expression, input) ? nullptr : &*other;
}

// So that a row is not set aside for a bad value in its partner.
void GuardPartsOfOthers(ParsedExpression& expression, const GuardedInput& input) {
  if (input.others.empty() || As<duckdb::LambdaExpression>(expression) != nullptr || expression.IsWindow() ||
      Contains(expression, IsUnnest))
    return;
  ForEachChild(expression, [&](ExpressionPtr& part) {
    const GuardedInput* other = OtherMentionedAlone(*part, input);
    if (other == nullptr) return GuardPartsOfOthers(*part, input);
    if (As<duckdb::ColumnRefExpression>(*part) != nullptr || As<duckdb::LambdaExpression>(*part) != nullptr) return;
    std::string alias = part->GetAlias();
    part = Named(std::move(alias),
                 Call(kGuardFunction, ListOf(Named("", std::move(part)), ColumnRef(other->alias, kRowIds))));
  });
}

ExpressionPtr GuardCall(const char* function, ExpressionPtr expression, const GuardedInput& input) {
  const GuardedInput* other = OtherMentionedAlone(*expression, input);
  if (other == nullptr) GuardPartsOfOthers(*expression, input);
  return Call(function, ListOf(std::move(expression), ColumnRef((other != nullptr ? *other : input).alias, kRowIds)));
}

void Wrap(ExpressionPtr& expression, const GuardedInput& input) {
  if (!NeedsGuard(*expression, input) || As<duckdb::ColumnRefExpression>(*expression) != nullptr) return;
  std::string alias = expression->GetAlias();
  expression->ClearAlias();
  expression = Named(std::move(alias), GuardCall(kGuardFunction, std::move(expression), input));
}

// Windows and unnest evaluate their arguments apart from the expression around them.
void GuardInnerArguments(ParsedExpression& expression, const GuardedInput& input) {
  const bool evaluates_apart = IsWindow(expression) || IsUnnest(expression) || IsStar(expression);
  ForEachChild(expression, [&](ExpressionPtr& child) {
    GuardInnerArguments(*child, input);
    const auto* star = As<duckdb::StarExpression>(expression);
    const bool is_option = (star != nullptr && star->expr == child) || (star == nullptr && !child->GetAlias().empty());
    if (evaluates_apart && !is_option && !child->IsScalar() && !IsUnnest(*child)) Wrap(child, input);
  });
}

void CollectAggregateInputs(ParsedExpression& expression, PlanHost& host, Expressions& inputs) {
  const bool is_aggregate = IsAggregateCall(expression, host);
  ForEachChild(expression, [&](ExpressionPtr& child) {
    if (is_aggregate && !HasAggregate(*child, host)) {
      inputs.push_back(child->Copy());
    } else {
      CollectAggregateInputs(*child, host, inputs);
    }
  });
}

// The select list must go on matching GROUP BY, so the groups and the aggregates' arguments stay as they are, and a
// filter tries them first.
void GuardByFilter(duckdb::SelectNode& select, const GuardedInput& input, PlanHost& host) {
  Expressions inputs;
  for (const ExpressionPtr& group : select.groups.group_expressions) {
    const auto* position = As<duckdb::ConstantExpression>(*group);
    const bool by_position = position != nullptr && position->value.type().IsIntegral();
    const size_t index = by_position ? position->value.GetValue<int64_t>() - 1 : select.select_list.size();
    inputs.push_back((index < select.select_list.size() ? select.select_list[index] : group)->Copy());
  }
  if (select.aggregate_handling == duckdb::AggregateHandling::FORCE_AGGREGATES) {
    for (const ExpressionPtr& item : select.select_list) {
      if (!HasAggregate(*item, host) && !Contains(*item, IsWindow)) inputs.push_back(item->Copy());
    }
  }
  ForEachExpression(select, [&](ExpressionPtr& expression) { CollectAggregateInputs(*expression, host, inputs); });

  ExpressionPtr all_pass;
  for (ExpressionPtr& expression : inputs) {
    if (!NeedsGuard(*expression, input) || Contains(*expression, IsUnnest)) continue;
    expression->ClearAlias();
    all_pass = And(std::move(all_pass), GuardCall(kPassesFunction, std::move(expression), input));
  }
  if (all_pass && select.where_clause) {
    all_pass = If(select.where_clause->Copy(), std::move(all_pass), Constant(duckdb::Value::BOOLEAN(false)));
  }
  select.where_clause = And(std::move(select.where_clause), std::move(all_pass));
}

}  // namespace

bool IsAggregateCall(const ParsedExpression& expression, PlanHost& host) {
  const auto* call = As<duckdb::FunctionExpression>(expression);
  return call != nullptr && !call->is_operator && host.IsAggregate(call->function_name);
}

bool HasAggregate(const ParsedExpression& expression, PlanHost& host) {
  return Contains(expression, [&](const ParsedExpression& part) { return IsAggregateCall(part, host); });
}

bool IsUnnest(const ParsedExpression& expression) {
  const auto* call = As<duckdb::FunctionExpression>(expression);
  return call != nullptr && (call->function_name == "unnest" || call->function_name == "unlist");
}

bool Aggregates(duckdb::SelectNode& select, PlanHost& host) {
  bool aggregates = !select.groups.grouping_sets.empty() || select.having ||
                    select.aggregate_handling == duckdb::AggregateHandling::FORCE_AGGREGATES;
  ForEachExpression(select, [&](ExpressionPtr& part) { aggregates = aggregates || HasAggregate(*part, host); });
  return aggregates;
}

void GuardSelect(duckdb::SelectNode& select, const GuardedInput& input, PlanHost& host) {
  if (select.where_clause) GuardCondition(select.where_clause, input);
  if (Aggregates(select, host)) {
    GuardByFilter(select, input, host);
    return;
  }
  for (ExpressionPtr& item : select.select_list) {
    if (NeedsGuard(*item, input) && !IsUnnest(*item) && As<duckdb::ColumnRefExpression>(*item) == nullptr) {
      item->SetAlias(item->GetName());
    }
    GuardExpression(item, input);
  }
  if (select.qualify) GuardExpression(select.qualify, input);
  duckdb::ParsedExpressionIterator::EnumerateQueryNodeModifiers(select, [&](ExpressionPtr& expression) {
    if (!expression->IsScalar() && !expression->HasSubquery()) GuardExpression(expression, input);
  });
}

void GuardCondition(ExpressionPtr& condition, const GuardedInput& input) {
  if (condition->GetExpressionType() == duckdb::ExpressionType::CONJUNCTION_AND) {
    ForEachChild(*condition, [&](ExpressionPtr& term) { GuardCondition(term, input); });
  } else {
    Wrap(condition, input);
  }
}

void GuardExpression(ExpressionPtr& expression, const GuardedInput& input) {
  GuardInnerArguments(*expression, input);
  if (!IsUnnest(*expression)) Wrap(expression, input);
}

void GuardUsing(TableRefPtr& side, const GuardedInput& input, duckdb::TableRef& other_side,
                std::span<const std::string> columns) {
  auto filtered = SelectAllFrom(std::move(side));
  for (const std::string& column : columns) {
    // Only its type matters.
    auto no_row = SelectAllFrom(other_side.Copy());
    no_row->select_list = ListOf(ColumnRef(column));
    no_row->where_clause = Constant(duckdb::Value::BOOLEAN(false));
    auto other = duckdb::make_uniq<duckdb::SubqueryExpression>();
    other->subquery_type = duckdb::SubqueryType::SCALAR;
    other->subquery = AsStatement(std::move(no_row));
    ExpressionPtr comparison =
        Compare(ColumnRef(input.alias, column), duckdb::ExpressionType::COMPARE_EQUAL, std::move(other));
    filtered->where_clause = And(std::move(filtered->where_clause),
                                 Call(kPassesFunction, ListOf(std::move(comparison), ColumnRef(input.alias, kRowIds))));
  }
  side = Subquery(std::move(filtered), input.alias);
}

void ExposeJsonParsing(duckdb::TableFunctionRef& ref) {
  auto& call = ref.function->Cast<duckdb::FunctionExpression>();
  if (!call.function_name.starts_with("json_") || call.children.empty()) return;
  call.children.front() = CastTo(duckdb::LogicalType::JSON(), std::move(call.children.front()));
}

void UnionToDistinct(QueryPtr& query) {
  if (query->type != duckdb::QueryNodeType::SET_OPERATION_NODE || !query->modifiers.empty()) return;
  auto& operation = query->Cast<duckdb::SetOperationNode>();
  if (operation.setop_all || operation.setop_type != duckdb::SetOperationType::UNION) return;
  operation.setop_all = true;
  query = SelectAllFrom(Subquery(std::move(query), "combined"));
  query->modifiers.push_back(duckdb::make_uniq<duckdb::DistinctModifier>());
}

bool DistinctToGroups(duckdb::SelectNode& select) {
  const auto prevents = [](const ExpressionPtr& item) {
    return Contains(*item, IsWindow) || Contains(*item, IsUnnest);
  };
  const auto is_constant = [](const ExpressionPtr& item) { return item->IsScalar() && !Contains(*item, IsStar); };
  if (!IsDistinct(select) || select.qualify || select.modifiers.size() > 1 ||
      std::ranges::any_of(select.select_list, prevents) || std::ranges::all_of(select.select_list, is_constant)) {
    return false;
  }
  select.modifiers.clear();
  select.aggregate_handling = duckdb::AggregateHandling::FORCE_AGGREGATES;
  return true;
}

bool IsDistinct(const duckdb::QueryNode& query) { return std::ranges::any_of(query.modifiers, IsPlainDistinct); }

bool MayExpand(const ParsedExpression& item) { return Contains(item, IsStar) || IsUnnest(item); }

}  // namespace ingot
