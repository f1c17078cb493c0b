// Has the scan make what ->, ->>, IS JSON, their casts and line_time() give of a stored column, before DuckDB's own
// optimisers run. Those then treat a path as they do any column, and drop the document if nothing else needs it.
#include <duckdb/optimizer/cte_inlining.hpp>
#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/planner/expression/list.hpp>

#include "engine/query/extensions.h"
#include "engine/query/session.h"

namespace ingot {
namespace {

using duckdb::ColumnBinding;
using duckdb::ExpressionClass;
using duckdb::LogicalOperator;
using duckdb::LogicalOperatorType;
using BoundPtr = duckdb::unique_ptr<duckdb::Expression>;
using PathForm = PathColumn::Form;

const duckdb::BoundFunctionExpression* CallOf(const duckdb::Expression& expression, std::string_view function) {
  if (expression.GetExpressionClass() != ExpressionClass::BOUND_FUNCTION) return nullptr;
  const auto& call = expression.Cast<duckdb::BoundFunctionExpression>();
  return call.function.name == function ? &call : nullptr;
}

std::optional<ColumnBinding> BindingOf(const duckdb::Expression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::BOUND_COLUMN_REF) return std::nullopt;
  const auto& column = expression.Cast<duckdb::BoundColumnRefExpression>();
  return column.depth == 0 ? std::optional(column.binding) : std::nullopt;
}

// Gives its first argument as it is. The second is there to be computed.
duckdb::ScalarFunction FirstOfTwo(const duckdb::LogicalType& type) {
  duckdb::ScalarFunction first("__ingot_first", {type, type}, type,
                               [](duckdb::DataChunk& arguments, duckdb::ExpressionState&, duckdb::Vector& result) {
                                 result.Reference(arguments.data[0]);
                               });
  first.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  first.bind = [](duckdb::ClientContext&, duckdb::ScalarFunction& bound, duckdb::vector<BoundPtr>& arguments) {
    bound.SetReturnType(arguments[0]->return_type);
    return duckdb::unique_ptr<duckdb::FunctionData>();
  };
  return first;
}

// A column that an operator wants of those below it.
struct WantedPath {
  PathColumn column;  // But for its document.
  // What it stands for, where rows come from elsewhere than a scan. Its columns are the document, and for a line's time
  // the version.
  BoundPtr expression;

  std::vector<ColumnBinding> Inputs() const {
    std::vector<ColumnBinding> inputs;
    duckdb::ExpressionIterator::VisitExpression<duckdb::BoundColumnRefExpression>(*expression, [&](const auto& input) {
      if (!std::ranges::contains(inputs, input.binding)) inputs.push_back(input.binding);
    });
    return inputs;
  }
};

// Threads a wanted column from a scan up through the operators that pass rows on as they are.
class PathThreader {
 public:
  PathThreader(Scans& scans, const WantedPath& wanted) : scans_(scans), wanted_(wanted) {}

  // Changes nothing if the inputs do not come from a scan that would gain by it.
  std::optional<ColumnBinding> From(LogicalOperator& step, const std::vector<ColumnBinding>& inputs) {
    using enum LogicalOperatorType;
    const duckdb::vector<idx_t> tables = step.GetTableIndex();
    if (std::ranges::contains(tables, inputs.front().table_index)) {
      if (inputs.back().table_index != inputs.front().table_index) return std::nullopt;
      if (step.type == LOGICAL_GET) return FromScan(step.Cast<duckdb::LogicalGet>(), inputs);
      if (step.type == LOGICAL_PROJECTION) return FromProjection(step.Cast<duckdb::LogicalProjection>(), inputs);
      if (step.type == LOGICAL_UNION) return FromUnion(step.Cast<duckdb::LogicalSetOperation>(), inputs);
      return std::nullopt;
    }
    constexpr std::array kPassing = {LOGICAL_FILTER,    LOGICAL_LIMIT,           LOGICAL_ORDER_BY, LOGICAL_WINDOW,
                                     LOGICAL_UNNEST,    LOGICAL_COMPARISON_JOIN, LOGICAL_ANY_JOIN, LOGICAL_DELIM_JOIN,
                                     LOGICAL_ASOF_JOIN, LOGICAL_CROSS_PRODUCT};
    return std::ranges::contains(kPassing, step.type) ? Below(step, inputs) : std::nullopt;
  }

  std::optional<ColumnBinding> Below(LogicalOperator& step, const std::vector<ColumnBinding>& inputs) {
    for (const auto& child : step.children) {
      if (const std::optional<ColumnBinding> found = From(*child, inputs)) return found;
    }
    return std::nullopt;
  }

 private:
  std::optional<ColumnBinding> FromScan(duckdb::LogicalGet& get, const std::vector<ColumnBinding>& inputs) {
    if (get.function.name != kScanFunction) return std::nullopt;
    TableScan& scan = scans_.all.at(get.parameters.front().GetValue<int64_t>());
    const auto column_at = [&](ColumnBinding input) {
      return get.GetColumnIds()[input.column_index].GetPrimaryIndex();
    };
    PathColumn column = wanted_.column;
    column.document = column_at(inputs.front());
    // Text that is not shredded is parsed in all rows of a group, which pays only if the result is cached.
    const bool gains = (scan.is_shredded && column.document == scan.lines_column) ||
                       (!scans_.account && scan.key_columns.empty() && column.document < scan.columns.size());
    if (!gains || (column.form == PathForm::kLineTime && column_at(inputs.back()) != scan.PlaceOf(kIngestMsField)))
      return std::nullopt;
    if (!std::ranges::contains(scan.paths, column)) scan.paths.push_back(column);
    while (const PathColumn* added = scan.PathAt(get.returned_types.size())) {
      get.returned_types.push_back(added->Type());
      get.names.push_back(added->Name(scan.columns[added->document].name));
    }
    const duckdb::ColumnIndex id(scan.columns.size() + (std::ranges::find(scan.paths, column) - scan.paths.begin()));
    const idx_t place = std::ranges::find(get.GetColumnIds(), id) - get.GetColumnIds().begin();
    if (place == get.GetColumnIds().size()) get.AddColumnId(id.GetPrimaryIndex());
    return ColumnBinding(get.table_index, place);
  }

  // Empty unless it passes them all on as they are.
  static std::vector<ColumnBinding> InputsBelow(const LogicalOperator& projection,
                                                const std::vector<ColumnBinding>& inputs) {
    std::vector<ColumnBinding> below;
    for (const ColumnBinding input : inputs) {
      const std::optional<ColumnBinding> binding = projection.type == LogicalOperatorType::LOGICAL_PROJECTION
                                                       ? BindingOf(*projection.expressions[input.column_index])
                                                       : std::nullopt;
      if (!binding) return {};
      below.push_back(*binding);
    }
    return below;
  }

  BoundPtr Reference(ColumnBinding binding) const {
    return duckdb::make_uniq<duckdb::BoundColumnRefExpression>(wanted_.column.Type(), binding);
  }

  std::optional<ColumnBinding> FromProjection(duckdb::LogicalProjection& projection,
                                              const std::vector<ColumnBinding>& inputs) {
    const std::vector<ColumnBinding> below = InputsBelow(projection, inputs);
    const std::optional<ColumnBinding> found = below.empty() ? std::nullopt : Below(projection, below);
    if (!found) return std::nullopt;
    auto& columns = projection.expressions;
    const idx_t place =
        std::ranges::find(columns, found, [](const BoundPtr& own) { return BindingOf(*own); }) - columns.begin();
    if (place == columns.size()) columns.push_back(Reference(*found));
    return ColumnBinding(projection.table_index, place);
  }

  // Unpublished rows, for one, are a branch that computes the column.
  std::optional<ColumnBinding> FromUnion(duckdb::LogicalSetOperation& all, const std::vector<ColumnBinding>& inputs) {
    const auto passes_on = [&](const auto& branch) { return !InputsBelow(*branch, inputs).empty(); };
    if (!all.setop_all || !std::ranges::all_of(all.children, passes_on)) return std::nullopt;
    std::vector<std::optional<ColumnBinding>> found;
    for (const auto& branch : all.children) found.push_back(Below(*branch, InputsBelow(*branch, inputs)));
    if (std::ranges::none_of(found, &std::optional<ColumnBinding>::has_value)) return std::nullopt;
    for (const auto& [branch, binding] : std::views::zip(all.children, found))
      branch->expressions.push_back(binding ? Reference(*binding) : ComputedFrom(InputsBelow(*branch, inputs)));
    return ColumnBinding(all.table_index, all.column_count++);
  }

  BoundPtr ComputedFrom(const std::vector<ColumnBinding>& inputs) const {
    const PathForm form = wanted_.column.form;
    if (form == PathForm::kCastOrLeast || form == PathForm::kCastOrGreatest) {
      return duckdb::make_uniq<duckdb::BoundConstantExpression>(
          ExtremeOf(wanted_.column.cast_type, form == PathForm::kCastOrGreatest));
    }
    const std::vector<ColumnBinding> originals = wanted_.Inputs();
    BoundPtr computed = wanted_.expression->Copy();
    duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundColumnRefExpression>(
        computed, [&](duckdb::BoundColumnRefExpression& input, BoundPtr& /*whole*/) {
          input.binding = inputs[std::ranges::find(originals, input.binding) - originals.begin()];
        });
    return computed;
  }

  Scans& scans_;
  const WantedPath& wanted_;
};

// Replaces what it can of one operator's expressions.
class PathPusher {
 public:
  PathPusher(duckdb::ClientContext& context, LogicalOperator& step) : context_(context), step_(step) {}

  void PushAll() {
    // A run is spared these, as its rejects would otherwise depend on whether its rows were still in memory.
    if (step_.type == LogicalOperatorType::LOGICAL_FILTER && !Scans::Of(context_).account) {
      duckdb::LogicalFilter::SplitPredicates(step_.expressions);
      std::vector<const duckdb::Expression*> conditions(step_.expressions.size());
      std::ranges::transform(step_.expressions, conditions.begin(), [](const BoundPtr& own) { return own.get(); });
      for (const duckdb::Expression* condition : conditions) AddImplied(*condition);
    }
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(step_, [&](BoundPtr* expression) { Push(*expression); });
  }

 private:
  // For an arrow on a column.
  std::optional<PathColumn> PathOf(const duckdb::Expression& expression) const {
    const auto* call = CallOf(expression, kJsonFunction);
    if (call == nullptr || !BindingOf(*call->children[0])) return std::nullopt;
    const auto argument = [&](size_t index) { return ConstantArgument(context_, *call->children[index]); };
    return PathColumn{
        argument(3).GetValue<bool>() ? PathForm::kText : PathForm::kJson,
        Session::Of(context_).json_group(argument(1).GetValue<int64_t>()).path(argument(2).GetValue<int64_t>())};
  }

  std::optional<PathColumn> TextPathOf(const duckdb::Expression& expression, PathForm form) const {
    std::optional<PathColumn> column = PathOf(expression);
    if (!column || std::exchange(column->form, form) != PathForm::kText) return std::nullopt;
    return column;
  }

  std::optional<PathColumn> CastOf(const duckdb::Expression& expression, PathForm form) const {
    if (expression.GetExpressionClass() != ExpressionClass::BOUND_CAST || !IsCastInScan(expression.return_type))
      return std::nullopt;
    std::optional<PathColumn> column = TextPathOf(*expression.Cast<duckdb::BoundCastExpression>().child, form);
    if (column) column->cast_type = expression.return_type;
    return column;
  }

  std::optional<PathColumn> ColumnFor(const duckdb::Expression& expression) const {
    if (const auto* test = CallOf(expression, kIsJsonFunction); test != nullptr && BindingOf(*test->children[0])) {
      return PathColumn{.form = PathForm::kIsJson,
                        .kind = JsonKindNamed(ConstantArgument(context_, *test->children[2]).ToString())};
    }
    if (const auto* time = CallOf(expression, kLineTimeFunction); time != nullptr && BindingOf(*time->children[1]))
      return TextPathOf(*time->children[0], PathForm::kLineTime);
    return PathOf(expression);
  }

  // Null if no scan makes it.
  BoundPtr FromScan(const WantedPath& wanted) const {
    const std::optional<ColumnBinding> binding =
        PathThreader(Scans::Of(context_), wanted).Below(step_, wanted.Inputs());
    return binding ? duckdb::make_uniq<duckdb::BoundColumnRefExpression>(wanted.column.Type(), *binding) : nullptr;
  }

  void Push(BoundPtr& expression) const {
    if (std::optional<PathColumn> cast = CastOf(*expression, PathForm::kCast); cast && PushCast(expression, *cast))
      return;
    const std::optional<PathColumn> column = ColumnFor(*expression);
    if (BoundPtr pushed = column ? FromScan({*column, expression->Copy()}) : nullptr) {
      expression = std::move(pushed);
    } else {
      duckdb::ExpressionIterator::EnumerateChildren(*expression, [&](BoundPtr& child) { Push(child); });
    }
  }

  // A CAST may fail only where it stands, after the filters before it. So it stays, for the texts that it fails on.
  bool PushCast(BoundPtr& expression, PathColumn column) const {
    auto& cast = expression->Cast<duckdb::BoundCastExpression>();
    const auto tried = [&] {
      return duckdb::BoundCastExpression::AddCastToType(context_, cast.child->Copy(), cast.return_type,
                                                        /*try_cast=*/true);
    };
    BoundPtr values = FromScan({column, tried()});
    if (!values) return false;
    if (cast.try_cast) {
      expression = std::move(values);
      return true;
    }
    auto fails = duckdb::make_uniq<duckdb::BoundOperatorExpression>(duckdb::ExpressionType::OPERATOR_IS_NULL,
                                                                    duckdb::LogicalType::BOOLEAN);
    fails->children.push_back(tried());
    auto null = duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value(duckdb::LogicalType::VARCHAR));
    column.form = PathForm::kUncast;
    cast.child = FromScan({column, duckdb::make_uniq<duckdb::BoundCaseExpression>(std::move(fails), cast.child->Copy(),
                                                                                  std::move(null))});
    const duckdb::LogicalType type = cast.return_type;
    duckdb::vector<BoundPtr> both;
    both.push_back(std::move(values));
    both.push_back(std::move(expression));
    expression = duckdb::make_uniq<duckdb::BoundFunctionExpression>(type, FirstOfTwo(type), std::move(both), nullptr);
    return true;
  }

  // DuckDB hands no filter that can fail to a scan, so a comparison of a CAST gets one beside it that cannot.
  void AddImplied(const duckdb::Expression& condition) {
    if (condition.GetExpressionClass() == ExpressionClass::BOUND_BETWEEN) {
      const auto& between = condition.Cast<duckdb::BoundBetweenExpression>();
      AddImplied(*between.input, between.LowerComparisonType(), *between.lower);
      AddImplied(*between.input, between.UpperComparisonType(), *between.upper);
    } else if (condition.GetExpressionClass() == ExpressionClass::BOUND_COMPARISON) {
      const auto& sides = condition.Cast<duckdb::BoundComparisonExpression>();
      AddImplied(*sides.left, condition.GetExpressionType(), *sides.right);
      AddImplied(*sides.right, duckdb::FlipComparisonExpression(condition.GetExpressionType()), *sides.left);
    }
  }

  void AddImplied(const duckdb::Expression& value, duckdb::ExpressionType comparison,
                  const duckdb::Expression& constant) {
    using enum duckdb::ExpressionType;
    if (!constant.IsFoldable() || value.GetExpressionClass() != ExpressionClass::BOUND_CAST) return;
    if (comparison == COMPARE_EQUAL) {
      AddImplied(value, COMPARE_GREATERTHANOREQUALTO, constant);
      return AddImplied(value, COMPARE_LESSTHANOREQUALTO, constant);
    }
    const bool is_above = comparison == COMPARE_GREATERTHAN || comparison == COMPARE_GREATERTHANOREQUALTO;
    if (!is_above && comparison != COMPARE_LESSTHAN && comparison != COMPARE_LESSTHANOREQUALTO) return;
    const duckdb::Expression& operand = *value.Cast<duckdb::BoundCastExpression>().child;
    const bool gets_zone =
        operand.return_type == duckdb::LogicalType::TIMESTAMP && value.return_type == duckdb::LogicalType::TIMESTAMP_TZ;
    const duckdb::Expression& cast = gets_zone ? operand : value;
    const std::optional<PathColumn> column =
        CastOf(cast, is_above ? PathForm::kCastOrGreatest : PathForm::kCastOrLeast);
    if (!column || !IsBoundedInScan(cast.return_type) || cast.Cast<duckdb::BoundCastExpression>().try_cast) return;
    if (BoundPtr bounded = FromScan({*column, cast.Copy()})) {
      bounded = duckdb::BoundCastExpression::AddCastToType(context_, std::move(bounded), value.return_type);
      step_.expressions.push_back(
          duckdb::make_uniq<duckdb::BoundComparisonExpression>(comparison, std::move(bounded), constant.Copy()));
    }
  }

  duckdb::ClientContext& context_;
  LogicalOperator& step_;
};

bool TakesPaths(LogicalOperator& step) {
  bool takes = false;
  duckdb::LogicalOperatorVisitor::EnumerateExpressions(step, [&](BoundPtr* root) {
    duckdb::ExpressionIterator::EnumerateExpression(*root, [&](duckdb::Expression& part) {
      takes |= CallOf(part, kJsonFunction) != nullptr || CallOf(part, kIsJsonFunction) != nullptr;
    });
  });
  return takes;
}

template <typename Test>
bool HasStep(LogicalOperator& step, const Test& test) {
  return test(step) || std::ranges::any_of(step.children, [&](const auto& child) { return HasStep(*child, test); });
}

void PushPathsOf(duckdb::ClientContext& context, LogicalOperator& step) {
  for (const auto& child : step.children) PushPathsOf(context, *child);
  if (TakesPaths(step)) PathPusher(context, step).PushAll();
}

}  // namespace

void RegisterPathPushdown(duckdb::ExtensionLoader& loader) {
  // For DuckDB to find when it copies a plan.
  loader.RegisterFunction(FirstOfTwo(duckdb::LogicalType::ANY));
  duckdb::OptimizerExtension extension;
  extension.pre_optimize_function = [](duckdb::OptimizerExtensionInput& input,
                                       duckdb::unique_ptr<LogicalOperator>& plan) {
    // One with such a map picks columns by their places, which an added one would shift.
    if (!HasStep(*plan, TakesPaths) || HasStep(*plan, std::mem_fn(&LogicalOperator::HasProjectionMap))) return;
    plan = duckdb::CTEInlining(input.optimizer).Optimize(std::move(plan));
    PushPathsOf(input.context, *plan);
    plan->ResolveOperatorTypes();
  };
  duckdb::OptimizerExtension::Register(duckdb::DBConfig::GetConfig(loader.GetDatabaseInstance()), std::move(extension));
}

}  // namespace ingot
