#include "engine/sql/split_select.h"

#include "base/core/text.h"
#include "engine/sql/clock_functions.h"
#include "engine/sql/guards.h"
#include "engine/sql/shape.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

using duckdb::LogicalType;
using duckdb::ParsedExpression;
using duckdb::SelectNode;
using SelectPtr = duckdb::unique_ptr<SelectNode>;

constexpr auto kSameOverParts =
    std::to_array<std::string_view>({"bit_and", "bit_or", "bit_xor", "bool_and", "bool_or", "max", "min", "sum"});

SelectPtr CopyOf(const SelectNode& select) {
  return duckdb::unique_ptr_cast<duckdb::QueryNode, SelectNode>(select.Copy());
}

bool AnyPart(SelectNode& select, const std::function<bool(const ParsedExpression&)>& test) {
  bool found = false;
  ForEachExpression(select, [&](const ExpressionPtr& expression) { found = found || Contains(*expression, test); });
  return found;
}

bool AnyItem(const SelectNode& select, const std::function<bool(const ParsedExpression&)>& test) {
  return std::ranges::any_of(select.select_list, [&](const ExpressionPtr& item) { return Contains(*item, test); });
}

// The table and its filter, with nothing selected yet. The filter leaves `whole`.
SelectPtr TakeFilter(SelectNode& whole) {
  SelectPtr part = SelectAllFrom(whole.from_table->Copy());
  part->select_list.clear();
  part->where_clause = std::move(whole.where_clause);
  return part;
}

// The item of the select list that a term of GROUP BY or ORDER BY stands for, if any.
const ParsedExpression* ItemNamedBy(const ParsedExpression& term, const SelectNode& select) {
  if (const auto* place = As<duckdb::ConstantExpression>(term); place != nullptr && place->value.type().IsIntegral()) {
    const auto index = place->value.GetValue<int64_t>() - 1;
    return index >= 0 && index < std::ssize(select.select_list) ? select.select_list[index].get() : nullptr;
  }
  const auto* column = As<duckdb::ColumnRefExpression>(term);
  if (column == nullptr || column->IsQualified()) return nullptr;
  for (const ExpressionPtr& item : select.select_list | std::views::reverse) {
    if (EqualsIgnoringCase(item->GetAlias(), column->GetColumnName())) return item.get();
  }
  return nullptr;
}

class AggregateSplitter {
 public:
  AggregateSplitter(const SelectNode& select, const Table& table, PlanHost& host)
      : table_(table),
        host_(host),
        whole_(CopyOf(select)),
        part_(TakeFilter(*whole_)),
        alias_(AliasOf(*select.from_table)) {}

  std::optional<SplitSelect> Split(const std::vector<std::string>& names) {
    if (whole_->groups.grouping_sets.size() > 1 || names.size() != whole_->select_list.size() ||
        AnyItem(*whole_, MayExpand))
      return std::nullopt;
    FindGroups();
    for (const auto& [item, name] : std::views::zip(whole_->select_list, names)) {
      Rewrite(item);
      item->SetAlias(name);
    }
    for (ExpressionPtr* clause : {&whole_->having, &whole_->qualify}) {
      if (*clause) Rewrite(*clause);
    }
    duckdb::ParsedExpressionIterator::EnumerateQueryNodeModifiers(*whole_, [&](ExpressionPtr& term) {
      if (ItemNamedBy(*term, *whole_) == nullptr) Rewrite(term);
    });
    if (!is_possible_ || part_->select_list.empty()) return std::nullopt;
    return SplitSelect{std::move(part_), std::move(whole_), true};
  }

 private:
  bool IsAggregate(const ParsedExpression& expression) const {
    const auto* call = As<duckdb::FunctionExpression>(expression);
    return call != nullptr && !call->is_operator && host_.IsAggregate(call->function_name);
  }

  ExpressionPtr Unqualified(const ParsedExpression& expression) const {
    ExpressionPtr copy = expression.Copy();
    DeepWalk{.on_expression = [&](ExpressionPtr& part) {
      auto* column = As<duckdb::ColumnRefExpression>(*part);
      if (column != nullptr && column->column_names.size() == 2 &&
          EqualsIgnoringCase(column->column_names.front(), alias_) && table_.FindColumn(alias_) == nullptr) {
        column->column_names.erase(column->column_names.begin());
      }
    }}(copy);
    return copy;
  }

  static void GroupBy(SelectNode& select, ExpressionPtr key) {
    select.groups.grouping_sets.resize(1);
    select.groups.grouping_sets.front().insert(select.groups.group_expressions.size());
    select.groups.group_expressions.push_back(std::move(key));
  }

  // Has the part give it, and returns its column there.
  ExpressionPtr FromPart(ExpressionPtr value, bool is_key = false) {
    const std::string name = std::format("{}_part_{}", kReservedPrefix, part_->select_list.size());
    part_->select_list.push_back(Named(name, std::move(value)));
    if (is_key) GroupBy(*part_, Constant(static_cast<int32_t>(part_->select_list.size())));
    return ColumnRef(name);
  }

  void FindGroups() {
    const std::vector<Column> columns = table_.StoredColumns();
    for (const ExpressionPtr& term : std::exchange(whole_->groups, {}).group_expressions) {
      // Here a column comes before an item of the same name.
      const auto* name = As<duckdb::ColumnRefExpression>(*term);
      const bool is_column = name != nullptr && std::ranges::any_of(columns, [&](const Column& column) {
                               return EqualsIgnoringCase(column.name, name->GetColumnName());
                             });
      const ParsedExpression* item = is_column ? nullptr : ItemNamedBy(*term, *whole_);
      groups_.push_back(Unqualified(item != nullptr ? *item : *term));
      is_possible_ &= !groups_.back()->IsScalar() && !Contains(*groups_.back(), IsVolatile);
    }
    if (std::exchange(whole_->aggregate_handling, duckdb::AggregateHandling::STANDARD_HANDLING) ==
        duckdb::AggregateHandling::FORCE_AGGREGATES) {
      for (const ExpressionPtr& item : whole_->select_list) {
        if (!item->IsScalar() &&
            !Contains(*item, [&](const ParsedExpression& part) { return IsWindow(part) || IsAggregate(part); }))
          groups_.push_back(Unqualified(*item));
      }
    }
    for (const ExpressionPtr& group : groups_) GroupBy(*whole_, FromPart(group->Copy(), true));
  }

  void Rewrite(ExpressionPtr& expression) {
    const ExpressionPtr bare = Unqualified(*expression);
    const auto group = std::ranges::find_if(groups_, [&](const ExpressionPtr& known) { return known->Equals(*bare); });
    if (group != groups_.end()) {
      expression = Named(expression->GetAlias(), whole_->groups.group_expressions[group - groups_.begin()]->Copy());
    } else if (IsAggregate(*expression)) {
      expression = Named(expression->GetAlias(), Combined(expression->Cast<duckdb::FunctionExpression>()));
    } else {
      ForEachChild(*expression, [&](ExpressionPtr& child) { Rewrite(child); });
    }
  }

  ExpressionPtr Combined(duckdb::FunctionExpression& call) {
    const std::string name = Lower(call.function_name);
    is_possible_ &=
        call.children.size() <= 1 && (!call.order_bys || call.order_bys->orders.empty()) && !call.export_state;
    const auto over_parts = [&](const std::string& outer, const std::string& inner) {
      ExpressionPtr partial = call.Copy();
      partial->Cast<duckdb::FunctionExpression>().function_name = inner;
      return Call(outer, ListOf(FromPart(std::move(partial))));
    };
    if (call.distinct) {
      is_possible_ &= !call.filter && call.children.size() == 1;
      ExpressionPtr of_values = call.Copy();
      for (ExpressionPtr& value : of_values->Cast<duckdb::FunctionExpression>().children)
        value = FromPart(std::move(value), true);
      return of_values;
    }
    if (name == "count" || name == "count_star") {
      return CastTo(LogicalType::BIGINT,
                    duckdb::make_uniq<duckdb::OperatorExpression>(duckdb::ExpressionType::OPERATOR_COALESCE,
                                                                  over_parts("sum", name), Constant(0)));
    }
    if (name == "count_if" || name == "countif") return over_parts("sum", name);
    if (name == "avg" || name == "mean") {
      return Call("/", ListOf(CastTo(LogicalType::DOUBLE, over_parts("sum", "sum")),
                              CastTo(LogicalType::DOUBLE, over_parts("sum", "count"))));
    }
    is_possible_ &= std::ranges::contains(kSameOverParts, name);
    return over_parts(name, name);
  }

  const Table& table_;
  PlanHost& host_;
  SelectPtr whole_;
  SelectPtr part_;
  std::string alias_;
  Expressions groups_;
  bool is_possible_ = true;
};

// The parts filter, and give the columns that the rest names.
SplitSelect SplitFilter(const SelectNode& select, const Table& table) {
  SplitSelect split = {nullptr, CopyOf(select)};
  split.part = TakeFilter(*split.whole);
  const auto is_named = [&](const std::string& name) {
    return AnyPart(*split.whole, [&](const ParsedExpression& part) {
      const auto* column = As<duckdb::ColumnRefExpression>(part);
      return column != nullptr && std::ranges::any_of(column->column_names, [&](const std::string& word) {
               return EqualsIgnoringCase(word, name);
             });
    });
  };
  const bool takes_whole_rows = AnyPart(*split.whole, [&](const ParsedExpression& part) {
    const auto* column = As<duckdb::ColumnRefExpression>(part);
    return IsStar(part) || As<duckdb::PositionalReferenceExpression>(part) != nullptr ||
           (column != nullptr && !column->IsQualified() &&
            EqualsIgnoringCase(column->GetColumnName(), AliasOf(*select.from_table)));
  });
  if (takes_whole_rows) split.part->select_list.push_back(duckdb::make_uniq<duckdb::StarExpression>());
  for (const Column& column : takes_whole_rows ? std::vector<Column>() : table.StoredColumns()) {
    if (is_named(column.name)) split.part->select_list.push_back(ColumnRef(column.name));
  }
  if (split.part->select_list.empty())
    split.part->select_list.push_back(Named("__ingot_part", Constant(duckdb::Value::BOOLEAN(true))));
  return split;
}

// Each part also keeps no more rows than the whole can need.
std::optional<SplitSelect> SplitLimit(const SelectNode& select, const Table& table) {
  SplitSelect split = SplitFilter(select, table);
  const auto is_unnest = [](const ParsedExpression& part) {
    return As<duckdb::FunctionExpression>(part) != nullptr && MayExpand(part);
  };
  if (AnyPart(*split.whole, IsWindow) || AnyPart(*split.whole, is_unnest) || AnyPart(*split.whole, IsVolatile))
    return std::nullopt;
  const bool has_star = AnyItem(select, MayExpand);
  for (const auto& modifier : select.modifiers) {
    duckdb::unique_ptr<duckdb::ResultModifier>& copy = split.part->modifiers.emplace_back(modifier->Copy());
    if (modifier->type == duckdb::ResultModifierType::ORDER_MODIFIER) {
      split.reduces = true;
      for (duckdb::OrderByNode& order : copy->Cast<duckdb::OrderModifier>().orders) {
        const bool is_by_place =
            order.expression->IsScalar() || As<duckdb::PositionalReferenceExpression>(*order.expression) != nullptr;
        const ParsedExpression* item = ItemNamedBy(*order.expression, select);
        if (Contains(*order.expression, IsStar) || (is_by_place && (has_star || item == nullptr))) return std::nullopt;
        if (item != nullptr) order.expression = Named("", item->Copy());
        // A constant would be taken for a place.
        if (order.expression->IsScalar()) return std::nullopt;
      }
    } else if (modifier->type == duckdb::ResultModifierType::LIMIT_MODIFIER) {
      auto& limit = copy->Cast<duckdb::LimitModifier>();
      if (!limit.limit) return std::nullopt;
      if (limit.offset)
        limit.limit = Call("+", ListOf(CastTo(LogicalType::BIGINT, std::move(limit.limit)),
                                       CastTo(LogicalType::BIGINT, std::move(limit.offset))));
      return split;
    } else {
      return std::nullopt;
    }
  }
  return std::nullopt;
}

// These give a name other values than the table's column has.
bool RedefinesColumns(const ParsedExpression& part) {
  const auto* star = As<duckdb::StarExpression>(part);
  return star != nullptr && (!star->replace_list.empty() || !star->rename_list.empty() || star->columns);
}

}  // namespace

std::vector<SplitSelect> WaysToSplit(const SelectNode& select, const Table& table,
                                     const std::vector<std::string>& names, PlanHost& host) {
  std::vector<SplitSelect> ways;
  const SelectPtr copy = CopyOf(select);
  const auto has_collation = [](const ParsedExpression& part) {
    return As<duckdb::CollateExpression>(part) != nullptr;
  };
  if (!AnyPart(*copy, has_collation) && !AnyItem(select, RedefinesColumns)) {
    std::optional<SplitSelect> best =
        Aggregates(*copy, host) ? AggregateSplitter(select, table, host).Split(names) : SplitLimit(select, table);
    if (best) ways.push_back(std::move(*best));
  }
  ways.push_back(SplitFilter(select, table));
  return ways;
}

}  // namespace ingot
