// Keeps DuckDB's optimiser from the rewrites that change answers in the pinned version.
// tests/engine/sql/duckdb_faults.test has a query for each.
#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/optimizer/rule/comparison_simplification.hpp>
#include <duckdb/optimizer/rule/date_trunc_simplification.hpp>
#include <duckdb/optimizer/rule/equal_or_null_simplification.hpp>
#include <duckdb/planner/expression/bound_case_expression.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_comparison_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_operator_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/filter/conjunction_filter.hpp>
#include <duckdb/planner/filter/dynamic_filter.hpp>
#include <duckdb/planner/filter/optional_filter.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/operator/logical_join.hpp>
#include <duckdb/planner/operator/logical_limit.hpp>
#include <duckdb/planner/operator/logical_set_operation.hpp>

#include "engine/query/extensions.h"
#include "engine/query/unrounded_decimals.h"

namespace ingot {
namespace {

using duckdb::LogicalOperatorType;
using duckdb::TableFilterType;

void DropTopNBound(duckdb::TableFilter& filter) {
  const TableFilterType type = filter.filter_type;
  if (type == TableFilterType::DYNAMIC_FILTER) filter.Cast<duckdb::DynamicFilter>().filter_data.reset();
  if (type == TableFilterType::OPTIONAL_FILTER && filter.Cast<duckdb::OptionalFilter>().child_filter) {
    DropTopNBound(*filter.Cast<duckdb::OptionalFilter>().child_filter);
  }
  if (type != TableFilterType::CONJUNCTION_AND && type != TableFilterType::CONJUNCTION_OR) return;
  for (const auto& part : static_cast<duckdb::ConjunctionFilter&>(filter).child_filters) DropTopNBound(*part);
}

// DuckDB hands the bound of an ORDER BY with a LIMIT down to a scan also through another LIMIT or OFFSET. That one
// would then count other rows than the table's first, so the bound is taken away again there.
void DropBoundsUnderLimits(duckdb::LogicalOperator& step, bool is_limited) {
  if (step.type == LogicalOperatorType::LOGICAL_LIMIT) is_limited = true;
  if (step.type == LogicalOperatorType::LOGICAL_TOP_N) is_limited = false;
  if (step.type == LogicalOperatorType::LOGICAL_GET && is_limited) {
    for (const auto& [column, filter] : step.Cast<duckdb::LogicalGet>().table_filters.filters) DropTopNBound(*filter);
  }
  for (const auto& child : step.children) DropBoundsUnderLimits(*child, is_limited);
}

// The scans whose rows flow through `step` one by one, with nothing that counts or collects them on the way.
void CollectStreamedScans(duckdb::LogicalOperator& step, std::set<const duckdb::DynamicTableFilterSet*>& scans) {
  using enum LogicalOperatorType;
  using enum duckdb::JoinType;
  if (step.type == LOGICAL_GET) scans.insert(step.Cast<duckdb::LogicalGet>().dynamic_filters.get());
  if (step.type == LOGICAL_UNION && step.Cast<duckdb::LogicalSetOperation>().setop_all) {
    for (const auto& child : step.children) CollectStreamedScans(*child, scans);
  }
  const bool is_probe =
      step.type == LOGICAL_COMPARISON_JOIN &&
      std::ranges::contains(std::array{INNER, LEFT, SEMI, ANTI, MARK}, step.Cast<duckdb::LogicalJoin>().join_type);
  if (is_probe || step.type == LOGICAL_FILTER || step.type == LOGICAL_PROJECTION)
    CollectStreamedScans(*step.children.front(), scans);
}

// A join tells the scans below it which keys it wants. Below a LIMIT that changes the rows, and below a GROUP BY or
// DISTINCT the scan is already running, and may use a filter that is half built.
void DropUnsafeJoinFilters(duckdb::LogicalOperator& step) {
  for (const auto& child : step.children) DropUnsafeJoinFilters(*child);
  auto* join = dynamic_cast<duckdb::LogicalComparisonJoin*>(&step);
  if (join == nullptr || !join->filter_pushdown) return;
  std::set<const duckdb::DynamicTableFilterSet*> scans;
  CollectStreamedScans(*step.children.front(), scans);
  std::erase_if(join->filter_pushdown->probe_info, [&](const duckdb::JoinFilterPushdownFilter& probe) {
    return !scans.contains(probe.dynamic_filters.get());
  });
}

void HideIfUnequal(duckdb::ExpressionType comparison, duckdb::unique_ptr<duckdb::Expression>& left,
                   const duckdb::Expression& right) {
  using enum duckdb::ExpressionType;
  if (comparison == COMPARE_EQUAL || comparison == COMPARE_NOT_DISTINCT_FROM || left->IsFoldable() ||
      right.IsFoldable())
    return;
  auto hidden = duckdb::make_uniq<duckdb::BoundOperatorExpression>(OPERATOR_COALESCE, left->return_type);
  hidden->children.push_back(std::move(left));
  left = std::move(hidden);
}

// DuckDB turns a correlated subquery into a plain join, which is much faster, but gets NULLs wrong if the correlation
// is an inequality. It does so only for comparisons of bare columns.
void HideCorrelatedInequalities(duckdb::LogicalOperator& step, bool is_correlated) {
  if (is_correlated && step.type == LogicalOperatorType::LOGICAL_COMPARISON_JOIN) {
    for (duckdb::JoinCondition& condition : step.Cast<duckdb::LogicalComparisonJoin>().conditions)
      HideIfUnequal(condition.comparison, condition.left, *condition.right);
  }
  if (is_correlated) {
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(step, [](duckdb::unique_ptr<duckdb::Expression>* root) {
      duckdb::ExpressionIterator::EnumerateExpression(*root, [](duckdb::Expression& part) {
        if (part.GetExpressionClass() != duckdb::ExpressionClass::BOUND_COMPARISON) return;
        auto& comparison = part.Cast<duckdb::BoundComparisonExpression>();
        HideIfUnequal(comparison.GetExpressionType(), comparison.left, *comparison.right);
      });
    });
  }
  for (const auto& child : step.children) {
    const bool is_subquery = step.type == LogicalOperatorType::LOGICAL_DELIM_JOIN && child == step.children.back();
    HideCorrelatedInequalities(*child, is_correlated || is_subquery);
  }
}

// An ASOF join notices a NULL only in its first key. A row with another would get some partner, such as the latest
// price for an event without a time.
void GatherNullsOfAsOfJoins(duckdb::LogicalOperator& step) {
  for (const auto& child : step.children) GatherNullsOfAsOfJoins(*child);
  if (step.type != LogicalOperatorType::LOGICAL_ASOF_JOIN) return;
  auto& conditions = step.Cast<duckdb::LogicalComparisonJoin>().conditions;
  const auto key =
      std::ranges::find(conditions, duckdb::ExpressionType::COMPARE_EQUAL, &duckdb::JoinCondition::comparison);
  for (const duckdb::JoinCondition& other : conditions) {
    if (key == conditions.end() || &other == &*key || other.comparison == duckdb::ExpressionType::COMPARE_DISTINCT_FROM)
      continue;
    auto is_null = duckdb::make_uniq<duckdb::BoundOperatorExpression>(duckdb::ExpressionType::OPERATOR_IS_NULL,
                                                                      duckdb::LogicalType::BOOLEAN);
    is_null->children.push_back(other.left->Copy());
    auto null = duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value(key->left->return_type));
    key->left =
        duckdb::make_uniq<duckdb::BoundCaseExpression>(std::move(is_null), std::move(null), std::move(key->left));
  }
}

// A filter on a group's key is moved below the GROUP BY, where a random key is drawn anew. None passes an OFFSET.
void FenceVolatileGroups(duckdb::unique_ptr<duckdb::LogicalOperator>& step) {
  for (auto& child : step->children) FenceVolatileGroups(child);
  if (step->type != LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY ||
      std::ranges::none_of(step->Cast<duckdb::LogicalAggregate>().groups, &duckdb::Expression::IsVolatile))
    return;
  auto fence =
      duckdb::make_uniq<duckdb::LogicalLimit>(duckdb::BoundLimitNode(), duckdb::BoundLimitNode::ConstantValue(0));
  fence->AddChild(std::move(step));
  step = std::move(fence);
}

// The rows of a recursion's later steps are cast to the types of its first. AvoidFaults has put those casts in a
// projection of their own, apart from any that were written.
void KeepPlacesInRecursions(duckdb::ClientContext& context, duckdb::LogicalOperator& step) {
  for (const auto& child : step.children) KeepPlacesInRecursions(context, *child);
  if (step.type != LogicalOperatorType::LOGICAL_RECURSIVE_CTE) return;
  for (duckdb::unique_ptr<duckdb::Expression>& column : step.children.back()->expressions) {
    if (column->GetExpressionClass() != duckdb::ExpressionClass::BOUND_CAST) continue;
    auto& cast = column->Cast<duckdb::BoundCastExpression>();
    column = UnroundedCast(context, std::move(cast.child), cast.return_type,
                           "cast it to more places in the recursive query's first SELECT, or to these in its second");
  }
}

// One of DuckDB's rules for expressions, held to where it is right.
class GuardedRule final : public duckdb::Rule {
 public:
  // `decides_row` says that the expression is a whole condition, for which NULL is as good as false.
  using Guard = bool (*)(const duckdb::Expression& expression, bool decides_row);

  GuardedRule(duckdb::unique_ptr<Rule> rule, Guard allows)
      : Rule(rule->rewriter), rule_(std::move(rule)), allows_(allows) {
    root = std::move(rule_->root);
  }

  duckdb::unique_ptr<duckdb::Expression> Apply(duckdb::LogicalOperator& step,
                                               duckdb::vector<duckdb::reference<duckdb::Expression>>& bindings,
                                               bool& changed, bool is_root) override {
    const bool is_condition =
        step.type == LogicalOperatorType::LOGICAL_FILTER || step.type == LogicalOperatorType::LOGICAL_ANY_JOIN;
    const bool decides_row = is_root && is_condition &&
                             (step.type == LogicalOperatorType::LOGICAL_FILTER ||
                              step.Cast<duckdb::LogicalJoin>().join_type != duckdb::JoinType::MARK);
    return allows_(bindings.front(), decides_row) ? rule_->Apply(step, bindings, changed, is_root) : nullptr;
  }

 private:
  duckdb::unique_ptr<Rule> rule_;
  Guard allows_;
};

// `date_trunc('hour', t) <> '10:30'` would become true, also where t is NULL.
bool AllowsDateTrunc(const duckdb::Expression& comparison, bool decides_row) {
  return decides_row && comparison.GetExpressionType() != duckdb::ExpressionType::COMPARE_NOTEQUAL &&
         !comparison.ToString().contains("infinity");
}

// `TRY_CAST(n AS INTEGER) > 1` would become `n > 1`, also where n is too large.
bool AllowsMovingCast(const duckdb::Expression& comparison, bool /*decides_row*/) {
  bool has_try_cast = false;
  duckdb::ExpressionIterator::EnumerateChildren(comparison, [&](const duckdb::Expression& side) {
    has_try_cast |= side.GetExpressionClass() == duckdb::ExpressionClass::BOUND_CAST &&
                    side.Cast<duckdb::BoundCastExpression>().try_cast && !side.IsFoldable();
  });
  return !has_try_cast;
}

// `x = y OR (x IS NULL AND y IS NULL)` would become false where it is NULL.
bool AllowsNotDistinct(const duckdb::Expression& /*alternatives*/, bool decides_row) { return decides_row; }

void GuardRules(duckdb::ExpressionRewriter& rewriter) {
  for (duckdb::unique_ptr<duckdb::Rule>& rule : rewriter.rules) {
    GuardedRule::Guard guard = nullptr;
    if (dynamic_cast<duckdb::DateTruncSimplificationRule*>(rule.get()) != nullptr) guard = AllowsDateTrunc;
    if (dynamic_cast<duckdb::ComparisonSimplificationRule*>(rule.get()) != nullptr) guard = AllowsMovingCast;
    if (dynamic_cast<duckdb::EqualOrNullSimplification*>(rule.get()) != nullptr) guard = AllowsNotDistinct;
    if (guard != nullptr) rule = duckdb::make_uniq<GuardedRule>(std::move(rule), guard);
  }
}

}  // namespace

std::set<duckdb::OptimizerType> FaultyOptimizers() {
  using enum duckdb::OptimizerType;
  return {
      TOP_N_WINDOW_ELIMINATION,  // Makes a row of no rows.
      WINDOW_SELF_JOIN,          // Ignores a ROWS frame.
      COMMON_SUBPLAN,            // Mixes up the columns of like subqueries.
      JOIN_ELIMINATION,          // Drops joins that repeat rows.
      EMPTY_RESULT_PULLUP,       // Empties an ASOF LEFT JOIN.
      STATISTICS_PROPAGATION,    // Empties an anti join, and misses the NULL parts of an infinite time.
  };
}

void RegisterOptimizerGuards(duckdb::ExtensionLoader& loader) {
  duckdb::OptimizerExtension extension;
  extension.pre_optimize_function = [](duckdb::OptimizerExtensionInput& input,
                                       duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
    GuardRules(input.optimizer.rewriter);
    HideCorrelatedInequalities(*plan, false);
    GatherNullsOfAsOfJoins(*plan);
    FenceVolatileGroups(plan);
    KeepPlacesInRecursions(input.context, *plan);
  };
  extension.optimize_function = [](duckdb::OptimizerExtensionInput&,
                                   duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
    DropBoundsUnderLimits(*plan, false);
    DropUnsafeJoinFilters(*plan);
  };
  duckdb::OptimizerExtension::Register(duckdb::DBConfig::GetConfig(loader.GetDatabaseInstance()), std::move(extension));
}

}  // namespace ingot
