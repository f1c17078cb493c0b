#include "engine/view/plain_select.h"

#include "base/core/text.h"
#include "engine/sql/guards.h"
#include "engine/sql/shape.h"
#include "engine/sql/tree.h"
#include "engine/view/determinism.h"

namespace ingot {
namespace {

// Null unless it is a name alone.
const std::string* BareName(const duckdb::ParsedExpression& expression) {
  const auto* column = As<duckdb::ColumnRefExpression>(expression);
  return column != nullptr && !column->IsQualified() ? &column->GetColumnName() : nullptr;
}

ExpressionPtr WithoutQualifiers(const duckdb::ParsedExpression& expression) {
  ExpressionPtr copy = expression.Copy();
  DeepWalk{[](ExpressionPtr& part) {
    if (const auto* column = As<duckdb::ColumnRefExpression>(*part)) part = ColumnRef(column->GetColumnName());
  }}(copy);
  return copy;
}

class Speller {
 public:
  Speller(duckdb::SelectNode& select, PlanHost& host, const Describer& describe)
      : select_(select), host_(host), describe_(describe) {}

  void SpellOut() {
    for (ExpressionPtr& item : std::exchange(select_.select_list, {})) {
      if (Contains(*item, IsStar)) {
        Expand(*item);
        continue;
      }
      const std::string name = item->GetName();
      const bool has_alias = item->HasAlias();
      Inline(item);
      select_.select_list.push_back(Named(name, std::move(item)));
      const std::string* column = BareName(*select_.select_list.back());
      if (has_alias && (column == nullptr || !EqualsIgnoringCase(*column, name)))
        aliases_[Lower(name)] = select_.select_list.size() - 1;
    }
    Inline(select_.where_clause);
    SpellOutGroups();
    if (select_.having) InlineInHaving(select_.having);
    Inline(select_.qualify);
    SpellOutModifiers();
    ForEachExpression(select_, [&](ExpressionPtr& expression) { RefuseHiddenAliases(*expression); });
  }

 private:
  std::vector<std::string> NamesOf(ExpressionPtr star) const {
    auto all = SelectAllFrom(select_.from_table->Copy());
    all->select_list.front() = std::move(star);
    return describe_(*all).names;
  }

  void Expand(const duckdb::ParsedExpression& item) {
    const auto* star = As<duckdb::StarExpression>(item);
    if (star == nullptr || star->columns || star->expr || !star->rename_list.empty())
      Fail(ErrorKind::kInvalid, "COLUMNS or RENAME");
    for (const std::string& name : NamesOf(item.Copy())) {
      ExpressionPtr value = star->replace_list.contains(name) ? star->replace_list.at(name)->Copy()
                            : star->relation_name.empty()     ? ColumnRef(name)
                                                              : ColumnRef(star->relation_name, name);
      select_.select_list.push_back(Named(name, std::move(value)));
    }
  }

  bool IsColumn(const std::string& name) {
    if (!columns_) columns_ = NamesOf(duckdb::make_uniq<duckdb::StarExpression>());
    return std::ranges::contains(*columns_, Lower(name), Lower) ||
           std::ranges::contains(kSystemColumnNames, Lower(name));
  }

  ExpressionPtr ItemAt(size_t place) const { return Named("", select_.select_list.at(place)->Copy()); }

  // Replaces an alias by its item.
  bool Replace(ExpressionPtr& expression) {
    const std::string* name = BareName(*expression);
    if (name == nullptr || !aliases_.contains(Lower(*name))) return false;
    expression = Named(expression->GetAlias(), ItemAt(aliases_.at(Lower(*name))));
    return true;
  }

  // A column goes before an alias of its name.
  void Inline(ExpressionPtr& expression) {
    if (!expression || As<duckdb::LambdaExpression>(*expression) != nullptr) return;
    const std::string* name = BareName(*expression);
    if (name != nullptr && aliases_.contains(Lower(*name)) && !IsColumn(*name)) return void(Replace(expression));
    ForEachChild(*expression, [&](ExpressionPtr& part) { Inline(part); });
  }

  // Outside an aggregate, only a column that is grouped by does.
  void InlineInHaving(ExpressionPtr& expression) {
    if (IsAggregateCall(*expression, host_)) return Inline(expression);
    if (As<duckdb::LambdaExpression>(*expression) != nullptr ||
        FindGroup(select_.groups.group_expressions, *expression) || Replace(expression))
      return;
    ForEachChild(*expression, [&](ExpressionPtr& part) { InlineInHaving(part); });
  }

  bool ReplacePlace(ExpressionPtr& expression) {
    const auto* place = As<duckdb::ConstantExpression>(*expression);
    if (place == nullptr || !place->value.type().IsIntegral()) return false;
    expression = ItemAt(place->value.GetValue<int64_t>() - 1);
    return true;
  }

  void SpellOutGroups() {
    Expressions& groups = select_.groups.group_expressions;
    for (ExpressionPtr& group : groups) {
      if (!ReplacePlace(group)) Inline(group);
    }
    if (select_.aggregate_handling != duckdb::AggregateHandling::FORCE_AGGREGATES) return;
    for (const ExpressionPtr& item : select_.select_list) {
      if (!HasAggregate(*item, host_) && !item->IsWindow() && !item->IsScalar())
        groups.push_back(Named("", item->Copy()));
    }
  }

  void SpellOutKey(ExpressionPtr& key) {
    if (!ReplacePlace(key) && !Replace(key)) Inline(key);
  }

  void SpellOutModifiers() {
    for (const auto& modifier : select_.modifiers) {
      if (modifier->type != duckdb::ResultModifierType::DISTINCT_MODIFIER) continue;
      for (ExpressionPtr& key : modifier->Cast<duckdb::DistinctModifier>().distinct_on_targets) SpellOutKey(key);
    }
    duckdb::vector<duckdb::OrderByNode>* orders = OrdersOf(select_);
    if (orders == nullptr) return;
    for (duckdb::OrderByNode& order : std::exchange(*orders, {})) {
      const bool is_all = IsStar(*order.expression);
      if (!is_all) SpellOutKey(order.expression);
      for (size_t place = 0; place < (is_all ? select_.select_list.size() : 1); ++place) {
        ExpressionPtr key = is_all ? ItemAt(place) : std::move(order.expression);
        if (!key->IsScalar() || HasAggregate(*key, host_))
          orders->emplace_back(order.type, order.null_order, std::move(key));
      }
    }
  }

  // Whose a name is cannot be told inside a subquery or a lambda, and an alias would take a moved column's place.
  void RefuseHiddenAliases(duckdb::ParsedExpression& expression) {
    const DeepWalk refuse = {[&](ExpressionPtr& part) {
      if (const std::string* name = BareName(*part);
          name != nullptr && aliases_.contains(Lower(*name)) && IsColumn(*name))
        Fail(ErrorKind::kInvalid, "an alias that hides a column");
    }};
    if (auto* subquery = As<duckdb::SubqueryExpression>(expression)) refuse(*subquery->subquery->node);
    if (auto* lambda = As<duckdb::LambdaExpression>(expression)) return refuse(lambda->expr);
    ForEachChild(expression, [&](ExpressionPtr& part) { RefuseHiddenAliases(*part); });
  }

  duckdb::SelectNode& select_;
  PlanHost& host_;
  const Describer& describe_;
  std::map<std::string, size_t> aliases_;  // The place of each.
  std::optional<std::vector<std::string>> columns_;
};

}  // namespace

void SpellOut(duckdb::SelectNode& select, PlanHost& host, const Describer& describe) {
  Speller(select, host, describe).SpellOut();
}

std::optional<size_t> FindGroup(const Expressions& groups, const duckdb::ParsedExpression& expression) {
  const auto find = [&](const auto& is_it) {
    const auto found = std::ranges::find_if(groups, is_it);
    return found == groups.end() ? std::nullopt : std::optional<size_t>(found - groups.begin());
  };
  return find([&](const ExpressionPtr& group) { return group->Equals(expression); }).or_else([&] {
    return find([&](const ExpressionPtr& group) {
      return group->type == expression.type && WithoutQualifiers(*group)->Equals(*WithoutQualifiers(expression));
    });
  });
}

}  // namespace ingot
