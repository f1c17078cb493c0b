#include "engine/view/stages.h"

#include "base/core/text.h"
#include "engine/query/storable.h"
#include "engine/sql/guards.h"
#include "engine/sql/tree.h"
#include "engine/view/determinism.h"

namespace ingot {
namespace {

using duckdb::ExpressionType;
using duckdb::FunctionExpression;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::ParsedExpression;
using duckdb::SelectNode;

size_t AddOnce(Expressions& list, const ParsedExpression& expression) {
  const auto found = std::ranges::find_if(list, [&](const ExpressionPtr& known) { return known->Equals(expression); });
  if (found != list.end()) return found - list.begin();
  list.push_back(Named("", expression.Copy()));
  return list.size() - 1;
}

void ReadFromState(ExpressionPtr& expression, const std::string& column) {
  expression = Named(expression->GetAlias(), ColumnRef(kStateAlias, column));
}

// All but its FROM, its WHERE and its GROUP BY.
void ForEachResult(SelectNode& select, const ExpressionVisitor& visit) {
  std::ranges::for_each(select.select_list, visit);
  for (ExpressionPtr* clause : {&select.having, &select.qualify}) {
    if (*clause) visit(*clause);
  }
  if (duckdb::vector<duckdb::OrderByNode>* orders = OrdersOf(select)) {
    for (duckdb::OrderByNode& order : *orders) visit(order.expression);
  }
}

std::string Listed(const Expressions& expressions) {
  return Join(
      expressions | std::views::transform([](const ExpressionPtr& one) { return Abbreviate(one->ToString(), 60); }),
      ", ");
}

// Moves a SELECT's FROM and WHERE into a query for some values.
duckdb::unique_ptr<SelectNode> TakeRows(SelectNode& select, Expressions values) {
  auto rows = SelectAllFrom(std::move(select.from_table));
  rows->where_clause = std::move(select.where_clause);
  if (values.empty()) values.push_back(Constant(0));
  rows->select_list = std::move(values);
  for (size_t place = 0; ExpressionPtr& value : rows->select_list) value->SetAlias(ColumnName(place++));
  return rows;
}

// Equal intervals can be spelled differently, so as text they cannot be keys.
std::string StateTypeOf(const LogicalType& type, bool is_key) {
  if (type.id() == LogicalTypeId::HUGEINT) return "DECIMAL(38,0)";
  if (type.id() == LogicalTypeId::INTERVAL && !is_key) return "VARCHAR";
  if (!IsStorable(type)) Fail(ErrorKind::kInvalid, "a state cannot hold {}", type.ToString());
  return type.ToString();
}

// Gives it its table, and has the SELECT read that.
void AddStage(Stage stage, SelectNode& select, const Staging& staging) {
  std::vector<Column> columns;
  for (size_t place = 0; const LogicalType& type : stage.types) {
    const bool is_key = place < stage.key_count;
    columns.push_back({.name = is_key || !stage.is_grouped() ? ColumnName(place) : MeasureName(place - stage.key_count),
                       .type = StateTypeOf(type, is_key)});
    ++place;
  }
  // New rows mostly have recent times, so sorting by one keeps the keys that they touch together.
  const auto keys = std::span(columns).first(stage.key_count);
  const auto time =
      std::ranges::find_if(keys, [](const Column& key) { return key.IsTimestamp() || key.type == "DATE"; });
  const std::string time_column = time != keys.end() ? time->name : "ingest_ms";
  if (stage.is_grouped()) {
    columns.push_back({.name = kClosedColumn, .type = "BOOLEAN"});
    stage.types.emplace_back(LogicalType::BOOLEAN);
  }
  stage.table = DerivedTable(TableKind::kState, std::move(columns));
  stage.table.time_column = time_column;
  stage.table.is_time_named = true;
  stage.name = std::format("{}{}", stage.is_grouped() ? kGroupsPrefix : kPartitionsPrefix, staging.stages.size());
  select.from_table = TableNamed(stage.name, kStateAlias);
  MarkAsSource(select.from_table->Cast<duckdb::BaseTableRef>(), stage.name);
  staging.stages.push_back(std::move(stage));
}

Measure::Kind KindOfCall(const FunctionExpression& call) {
  using Kind = Measure::Kind;
  static const std::map<std::string, Kind> kKinds = {
      {"avg", Kind::kAverage},  {"bool_and", Kind::kMin},     {"bool_or", Kind::kMax}, {"count", Kind::kCount},
      {"count_if", Kind::kSum}, {"count_star", Kind::kCount}, {"countif", Kind::kSum}, {"max", Kind::kMax},
      {"mean", Kind::kAverage}, {"min", Kind::kMin},          {"sum", Kind::kSum}};
  const auto found = kKinds.find(Lower(call.function_name));
  if (found == kKinds.end() || call.children.size() > 1) return Kind::kOther;
  return call.distinct && found->second != Kind::kMin && found->second != Kind::kMax ? Kind::kOther : found->second;
}

ExpressionPtr SameCallOf(const char* function, const ParsedExpression& call) {
  ExpressionPtr other = call.Copy();
  other->Cast<FunctionExpression>().function_name = function;
  return other;
}

// Of the table that each row of a FROM has a row of. Null if there is none.
ExpressionPtr VersionOfFirstTable(duckdb::TableRef& from) {
  if (from.type == duckdb::TableReferenceType::JOIN) {
    auto& join = from.Cast<duckdb::JoinRef>();
    return duckdb::IsRightOuterJoin(join.type) ? nullptr : VersionOfFirstTable(*join.left);
  }
  const bool is_input = SourceIn(from) != nullptr && from.alias != kStateAlias && from.column_name_alias.empty();
  return is_input ? ColumnRef(AliasOf(from), "ingest_ms") : nullptr;
}

// Takes the aggregates out of a SELECT.
class GroupStager {
 public:
  GroupStager(SelectNode& select, const Staging& staging)
      : select_(select), staging_(staging), groups_(std::move(select.groups.group_expressions)) {
    for (const ExpressionPtr& group : groups_) values_.push_back(group->Copy());
    calls_.push_back(Call("count_star", {}));
  }

  void Run() {
    ForEachResult(select_, [&](ExpressionPtr& result) { Substitute(result); });
    Stage stage = {.part = groups_.empty() ? "the aggregates" : "GROUP BY " + Listed(groups_),
                   .key_count = groups_.size()};
    ExpressionPtr version = VersionOfFirstTable(*select_.from_table);
    stage.rows = TakeRows(select_, std::move(values_));
    AddMeasures(stage);
    stage.types = staging_.describe(*GroupsOf(stage, stage.rows->Copy())).types;
    bool may_recompute = false;
    for (size_t place = stage.key_count; Measure& measure : stage.measures) {
      using enum Measure::Kind;
      const LogicalType& type = stage.types[place++];
      if (measure.kind == kSum && type.id() != LogicalTypeId::HUGEINT && type.id() != LogicalTypeId::DECIMAL)
        measure.kind = type == LogicalType::DOUBLE ? kFloatSum : kOther;
      if (type.id() == LogicalTypeId::INTERVAL) measure.kind = kOther;
      may_recompute |= measure.kind != kCount && measure.kind != kSum && measure.kind != kAverage;
    }
    if (may_recompute && version) {
      Expressions& values = stage.rows->Cast<SelectNode>().select_list;
      stage.measures.push_back(
          {Call("min", ListOf(ColumnRef(kStateAlias, ColumnName(values.size())))), Measure::Kind::kFirstVersion});
      stage.types.emplace_back(LogicalType::BIGINT);
      values.push_back(Named(ColumnName(values.size()), std::move(version)));
    }
    select_.groups = {};
    select_.aggregate_handling = duckdb::AggregateHandling::STANDARD_HANDLING;
    select_.where_clause = std::move(select_.having);
    AddStage(std::move(stage), select_, staging_);
  }

 private:
  void Substitute(ExpressionPtr& expression) {
    if (As<duckdb::LambdaExpression>(*expression) != nullptr) return;
    if (IsAggregateCall(*expression, staging_.session)) {
      ExpressionPtr call = expression->Copy();
      ForEachChild(*call, [&](ExpressionPtr& argument) {
        if (!argument->IsScalar()) ReadFromState(argument, ColumnName(AddOnce(values_, *argument)));
      });
      return ReadFromState(expression, MeasureName(AddOnce(calls_, *call)));
    }
    if (const std::optional<size_t> group = expression->IsScalar() ? std::nullopt : FindGroup(groups_, *expression))
      return ReadFromState(expression, ColumnName(*group));
    ForEachChild(*expression, [&](ExpressionPtr& part) { Substitute(part); });
  }

  bool HasNumberAsArgument(const FunctionExpression& call, Stage& stage) const {
    auto argument = SelectAllFrom(Subquery(stage.rows->Copy(), kStateAlias));
    argument->select_list.front() = call.children.front()->Copy();
    return staging_.describe(*argument).types.front().IsNumeric();
  }

  // Those of the query, and then those that they need.
  void AddMeasures(Stage& stage) {
    while (stage.measures.size() < calls_.size()) {
      Measure measure = {calls_[stage.measures.size()]->Copy()};
      const auto& call = measure.call->Cast<FunctionExpression>();
      measure.kind = KindOfCall(call);
      if (measure.kind == Measure::Kind::kAverage && !HasNumberAsArgument(call, stage))
        measure.kind = Measure::Kind::kOther;
      if (measure.kind == Measure::Kind::kAverage) measure.sum = AddOnce(calls_, *SameCallOf("sum", call));
      if (measure.kind == Measure::Kind::kAverage || measure.kind == Measure::Kind::kSum)
        measure.count = AddOnce(calls_, *SameCallOf("count", call));
      stage.measures.push_back(std::move(measure));
    }
  }

  SelectNode& select_;
  const Staging& staging_;
  Expressions groups_;
  Expressions values_;  // The columns of the stage's rows.
  Expressions calls_;
};

// What an aggregate takes the distinct values of, with NULL where its filter leaves a row out.
ExpressionPtr DistinctValueOf(const FunctionExpression& call) {
  ExpressionPtr value = call.children.front()->Copy();
  return call.filter ? If(call.filter->Copy(), std::move(value), Constant(duckdb::Value())) : std::move(value);
}

// The one value whose distinct ones its aggregates take, if all others can be put together from parts. Else null.
ExpressionPtr OnlyDistinctValue(SelectNode& select, PlanHost& host) {
  Expressions values;
  bool has_others = false;
  const ExpressionVisitor find = [&](ExpressionPtr& part) {
    if (!IsAggregateCall(*part, host)) return ForEachChild(*part, find);
    auto& call = part->Cast<FunctionExpression>();
    const Measure::Kind kind = KindOfCall(call);
    const bool is_distinct = std::exchange(call.distinct, false);
    const bool is_over_values = kind == Measure::Kind::kOther && KindOfCall(call) != Measure::Kind::kOther;
    call.distinct = is_distinct;
    if (is_over_values) AddOnce(values, *DistinctValueOf(call));
    has_others |= !is_over_values && (kind == Measure::Kind::kOther || kind == Measure::Kind::kAverage);
  };
  ForEachResult(select, find);
  return values.size() == 1 && !has_others ? std::move(values.front()) : nullptr;
}

// Groups by that value too, and then again without it. Each of the two can combine.
void GroupTwice(SelectNode& select, ExpressionPtr value, const Staging& staging) {
  constexpr auto kInner = "__ingot_by_value";
  Expressions groups = std::exchange(select.groups.group_expressions, {});
  Expressions items;
  for (const ExpressionPtr& group : groups) {
    select.groups.group_expressions.push_back(ColumnRef(kInner, ColumnName(items.size())));
    items.push_back(group->Copy());
  }
  items.push_back(std::move(value));
  duckdb::GroupByNode inner_groups;
  for (const ExpressionPtr& item : items) inner_groups.group_expressions.push_back(item->Copy());

  const ExpressionVisitor substitute = [&](ExpressionPtr& part) {
    const auto inner = [&](size_t place) { return ColumnRef(kInner, ColumnName(place)); };
    if (IsAggregateCall(*part, staging.session)) {
      const auto& call = part->Cast<FunctionExpression>();
      const Measure::Kind kind = KindOfCall(call);
      const bool adds_up = kind == Measure::Kind::kCount || kind == Measure::Kind::kSum;
      ExpressionPtr outer = Call(adds_up ? "sum" : call.function_name,
                                 ListOf(inner(kind == Measure::Kind::kOther ? groups.size() : AddOnce(items, call))));
      if (kind == Measure::Kind::kCount) {
        outer = CastTo(LogicalType::BIGINT, duckdb::make_uniq<duckdb::OperatorExpression>(
                                                ExpressionType::OPERATOR_COALESCE, std::move(outer), Constant(0)));
      }
      part = Named(part->GetAlias(), std::move(outer));
    } else if (const std::optional<size_t> group = part->IsScalar() ? std::nullopt : FindGroup(groups, *part)) {
      part = Named(part->GetAlias(), inner(*group));
    } else if (As<duckdb::LambdaExpression>(*part) == nullptr) {
      ForEachChild(*part, substitute);
    }
  };
  ForEachResult(select, substitute);
  const std::string part = groups.empty() ? "the aggregates" : "GROUP BY " + Listed(groups);
  auto by_value = TakeRows(select, std::move(items));
  by_value->groups = std::move(inner_groups);
  GroupStager(*by_value, staging).Run();
  select.from_table = Subquery(std::move(by_value), kInner);
  GroupStager(select, staging).Run();
  staging.stages.back().part = part;
}

std::vector<duckdb::WindowExpression*> WindowsOf(SelectNode& select) {
  std::vector<duckdb::WindowExpression*> windows;
  const ExpressionVisitor find = [&](ExpressionPtr& part) {
    auto* window = As<duckdb::WindowExpression>(*part);
    window != nullptr ? windows.push_back(window) : ForEachChild(*part, find);
  };
  ForEachResult(select, find);
  return windows;
}

// Null unless it needs no row but the first of each partition.
ExpressionPtr RankingOf(SelectNode& select) {
  const std::vector<duckdb::WindowExpression*> windows = WindowsOf(select);
  const duckdb::WindowExpression& first = *windows.front();
  if (!select.qualify || first.type != ExpressionType::WINDOW_ROW_NUMBER ||
      !std::ranges::all_of(windows, [&](const auto* other) { return first.Equals(*other); }))
    return nullptr;
  bool takes_first = false;
  ForEachConjunct(*select.qualify, [&](const ParsedExpression& term) {
    const ParsedExpression* operand = ComparedWithFirst(term);
    takes_first |= operand != nullptr && IsWindow(*operand);
  });
  return takes_first ? Named("", first.Copy()) : nullptr;
}

}  // namespace

void StageAggregates(SelectNode& select, const Staging& staging) {
  if (select.groups.grouping_sets.size() > 1) Fail(ErrorKind::kInvalid, "several grouping sets");
  if (ExpressionPtr value = OnlyDistinctValue(select, staging.session))
    return GroupTwice(select, std::move(value), staging);
  GroupStager(select, staging).Run();
}

void StageDistinct(SelectNode& select, const Staging& staging) {
  std::erase_if(select.modifiers,
                [](const auto& modifier) { return modifier->type == duckdb::ResultModifierType::DISTINCT_MODIFIER; });
  Expressions values;
  for (const ExpressionPtr& item : select.select_list) values.push_back(Named("", item->Copy()));
  Stage stage = {.part = "DISTINCT", .key_count = values.size()};
  ExpressionPtr qualify = std::move(select.qualify);
  ForEachResult(select, [&](ExpressionPtr& result) { ReadFromState(result, ColumnName(AddOnce(values, *result))); });
  if (values.size() > stage.key_count) Fail(ErrorKind::kInvalid, "an order by what is not among its columns");
  auto rows = TakeRows(select, std::move(values));
  rows->qualify = std::move(qualify);
  stage.types = staging.describe(*rows).types;
  if (stage.types.size() != stage.key_count) Fail(ErrorKind::kInvalid, "an item of several columns");
  stage.rows = std::move(rows);
  stage.measures.push_back({Call("count_star", {}), Measure::Kind::kCount});
  stage.types.emplace_back(LogicalType::BIGINT);
  AddStage(std::move(stage), select, staging);
}

bool StageWindows(SelectNode& select, const Staging& staging) {
  const std::vector<duckdb::WindowExpression*> windows = WindowsOf(select);
  Expressions values;
  for (const ExpressionPtr& key : windows.front()->partitions) {
    const auto has_it = [&](const duckdb::WindowExpression* window) {
      return std::ranges::any_of(window->partitions, [&](const ExpressionPtr& other) { return other->Equals(*key); });
    };
    if (!key->IsScalar() && std::ranges::all_of(windows, has_it)) AddOnce(values, *key);
  }
  if (values.empty()) return false;
  Stage stage = {.part = "PARTITION BY " + Listed(values), .key_count = values.size()};
  stage.drops_repeats = std::ranges::all_of(windows.front()->orders, [&](const duckdb::OrderByNode& order) {
    return std::ranges::any_of(values, [&](const ExpressionPtr& key) { return key->Equals(*order.expression); });
  });
  const ExpressionVisitor substitute = [&](ExpressionPtr& part) {
    if (part->IsWindow() || Contains(*part, IsUnnest)) return ForEachChild(*part, substitute);
    if (!part->IsScalar() && As<duckdb::LambdaExpression>(*part) == nullptr)
      ReadFromState(part, ColumnName(AddOnce(values, *part)));
  };
  ForEachResult(select, substitute);
  for (const ExpressionPtr& value : values) stage.labels.push_back(value->GetName());
  stage.rows = TakeRows(select, std::move(values));
  stage.types = staging.describe(*stage.rows).types;
  BreakTiesOfWindows(select, staging.session);
  if (!std::ranges::contains(stage.types, LogicalTypeId::INTERVAL, &LogicalType::id)) stage.ranking = RankingOf(select);
  // So that `why` sees that no row has anything of the others.
  const DeepWalk number_as_first = {[](ExpressionPtr& part) {
    if (IsWindow(*part)) part = Named(part->GetAlias(), Constant(duckdb::Value::BIGINT(1)));
  }};
  if (stage.ranking) std::ranges::for_each(select.select_list, number_as_first);
  AddStage(std::move(stage), select, staging);
  return true;
}

const ParsedExpression* ComparedWithFirst(const ParsedExpression& condition) {
  const auto* comparison = As<duckdb::ComparisonExpression>(condition);
  const auto* bound = comparison != nullptr ? As<duckdb::ConstantExpression>(*comparison->right) : nullptr;
  if (bound == nullptr || bound->value.type() != LogicalType::INTEGER) return nullptr;
  const ExpressionType type = comparison->type;
  const bool includes_it = type == ExpressionType::COMPARE_EQUAL || type == ExpressionType::COMPARE_LESSTHANOREQUALTO;
  if (!includes_it && type != ExpressionType::COMPARE_LESSTHAN) return nullptr;
  return bound->value.GetValue<int32_t>() == (includes_it ? 1 : 2) ? comparison->left.get() : nullptr;
}

Table DerivedTable(TableKind kind, std::vector<Column> columns) {
  Table table = {.kind = kind, .columns = std::move(columns), .key = {kBucketColumn, kIdColumn}};
  for (const std::string& name : table.key) table.columns.push_back({.name = name, .type = "BIGINT", .not_null = true});
  for (int32_t id = 0; Column& column : table.columns) column.id = ++id;
  return table;
}

}  // namespace ingot
