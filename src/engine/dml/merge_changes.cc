// MERGE, UPDATE and DELETE: one SELECT for each WHEN clause, over the join that gives that clause's rows.
#include "base/core/ids.h"
#include "base/core/text.h"
#include "engine/dml/changes.h"
#include "engine/dml/keys.h"
#include "engine/sql/clock_functions.h"
#include "engine/sql/duck.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"
#include "storage/catalog/definitions.h"

namespace ingot {
namespace {

using duckdb::LogicalType;
using ViewQueries = decltype(Definitions::views);

// `views` loses those that it has looked into.
bool Draws(duckdb::QueryNode& query, ViewQueries& views) {
  bool draws = query.type == duckdb::QueryNodeType::SELECT_NODE && query.Cast<duckdb::SelectNode>().sample != nullptr;
  const auto visit_table = [&](duckdb::TableRef& table) {
    draws |= table.sample != nullptr;
    if (table.type != duckdb::TableReferenceType::BASE_TABLE) return;
    if (const auto view = views.extract(DottedName(table.Cast<duckdb::BaseTableRef>())))
      draws |= Draws(*ParseQuery({view.mapped()}), views);
  };
  DeepWalk{.on_expression = [&](ExpressionPtr& part) { draws |= DrawsLots(*part); }, .on_table = visit_table}(query);
  return draws;
}

ExpressionPtr DrawFor(const Expressions& row, bool is_fraction) {
  Expressions values = ListOf(Constant(duckdb::Value::UBIGINT(IdSource::RandomSeed())));
  for (const ExpressionPtr& value : row) values.push_back(value->Copy());
  ExpressionPtr text = CastTo(LogicalType::VARCHAR, Call("row", std::move(values)));
  if (!is_fraction) return CastTo(LogicalType::UUID, Call("md5", ListOf(std::move(text))));
  constexpr uint64_t kFractions = uint64_t{1} << 53;
  ExpressionPtr bits = Call(
      "%", ListOf(Call("md5_number_lower", ListOf(std::move(text))), Constant(duckdb::Value::UBIGINT(kFractions))));
  return Call("/", ListOf(std::move(bits), Constant(duckdb::Value::DOUBLE(kFractions))));
}

// Makes copies of an expression agree, as if it were evaluated once for each row. A random value becomes a hash of the
// values of `row` and of a number that is drawn now, and a subquery that draws any moves into `ctes`, which run once.
// Returns whether it needed the row.
bool SettleVolatile(ExpressionPtr& expression, const Expressions& row, const Definitions& definitions,
                    duckdb::CommonTableExpressionMap& ctes) {
  if (DrawsLots(*expression)) {
    expression =
        DrawFor(row, EqualsIgnoringCase(expression->Cast<duckdb::FunctionExpression>().function_name, "random"));
    return true;
  }
  auto* subquery = As<duckdb::SubqueryExpression>(*expression);
  if (ViewQueries views = definitions.views; subquery != nullptr && Draws(*subquery->subquery->node, views)) {
    const std::string name = std::format("drawn once {}", ctes.map.size());
    auto once = duckdb::make_uniq<duckdb::CommonTableExpressionInfo>();
    once->materialized = duckdb::CTEMaterialize::CTE_MATERIALIZE_ALWAYS;
    once->query = std::exchange(subquery->subquery, AsStatement(SelectAllFrom(TableNamed(name, ""))));
    ctes.map[name] = std::move(once);
  }
  bool needs_row = false;
  ForEachChild(*expression, [&](ExpressionPtr& part) { needs_row |= SettleVolatile(part, row, definitions, ctes); });
  return needs_row;
}

using duckdb::ExpressionType;
using duckdb::JoinType;
using duckdb::MergeActionCondition;
using duckdb::MergeActionType;
using duckdb::Value;

constexpr auto kSource = "__ingot_source";

ExpressionPtr CopyOf(const ExpressionPtr& expression) { return expression ? expression->Copy() : nullptr; }

class MergeBuilder {
 public:
  MergeBuilder(const ChangeBuilder& builder, Merge merge, duckdb::CommonTableExpressionMap ctes)
      : builder_(builder), merge_(std::move(merge)), ctes_(std::move(ctes)) {
    dotted_names_[builder.target.name] = merge_.target_alias;
  }

  QueryPtr Build() {
    if (!builder_.target.has_key()) {
      FailAt(builder_.position, "{} has no PRIMARY KEY, so it takes INSERT only", builder_.target.name);
    }
    if (merge_.origin == Merge::Origin::kMerge && merge_.source->type != duckdb::TableReferenceType::JOIN) PlanSource();
    // A traced plan is left as written, so that the planner sees that it cannot be repeated.
    if (merge_.origin == Merge::Origin::kMerge && !builder_.planner.traced()) SettleVolatileConditions();
    auto all = duckdb::make_uniq<duckdb::SetOperationNode>();
    all->setop_type = duckdb::SetOperationType::UNION;
    all->setop_all = true;
    for (auto& [when, clauses] : merge_.clauses) {
      ExpressionPtr no_earlier_clause;
      for (auto& clause : clauses) {
        if (clause->action_type != MergeActionType::MERGE_DO_NOTHING) {
          auto select = SelectFor(when, *clause);
          select->where_clause =
              And(std::move(select->where_clause), And(CopyOf(no_earlier_clause), CopyOf(clause->condition)));
          all->children.push_back(std::move(select));
        }
        if (!clause->condition) break;
        no_earlier_clause = And(std::move(no_earlier_clause),
                                Compare(CastTo(duckdb::LogicalType::BOOLEAN, clause->condition->Copy()),
                                        ExpressionType::COMPARE_DISTINCT_FROM, Constant(Value::BOOLEAN(true))));
      }
    }
    if (all->children.empty()) FailAt(builder_.position, "this MERGE has no clause that writes");
    QueryPtr query = all->children.size() == 1 ? std::move(all->children.front()) : std::move(all);
    DeepWalk{.on_expression = [&](ExpressionPtr& expression) {
      if (auto* column = As<duckdb::ColumnRefExpression>(*expression)) ShortenQualifier(*column, dotted_names_);
    }}(*query);
    query->cte_map = std::move(ctes_);
    return query;
  }

 private:
  // Evaluates the source once, for all clauses, and learns from it which keys can match.
  void PlanSource() {
    source_alias_ = AliasOf(*merge_.source).empty() ? kSource : AliasOf(*merge_.source);
    if (merge_.source->type == duckdb::TableReferenceType::BASE_TABLE) {
      dotted_names_[DottedName(merge_.source->Cast<duckdb::BaseTableRef>())] = source_alias_;
    }
    QueryPtr source = SelectAllFrom(std::move(merge_.source));
    source->cte_map = ctes_.Copy();
    Shape shape = builder_.planner.PlanRows(source, SystemColumns::kOfFirstTable);
    source_names_ = builder_.OwnNames(*source, shape);
    merge_.source = TableNamed(kSource, source_alias_);
    if (!builder_.may_execute) {
      builder_.planner.AddRelation(kSource, Subquery(std::move(source), ""), std::move(shape));
      return;
    }
    RowSet rows = builder_.session.Materialize(std::move(source));
    const std::vector<KeyColumnMatch> matches = KeyMatches(rows);
    const std::string rows_sql = builder_.session.AddRows(std::move(rows));
    key_range_ = KeyRange(builder_.session, rows_sql, matches);
    builder_.planner.AddRelation(kSource, InternalTableRef(rows_sql), std::move(shape));
  }

  // A condition stands in several SELECTs, which must agree on it for each row.
  void SettleVolatileConditions() {
    const auto settle = [&](ExpressionPtr& condition, bool has_target, bool has_source) {
      Expressions row;
      for (const std::string& key : has_target ? builder_.target.key : std::vector<std::string>())
        row.push_back(ColumnRef(merge_.target_alias, key));
      for (const std::string& name : has_source ? source_names_ : std::vector<std::string>())
        row.push_back(ColumnRef(source_alias_, name));
      if (condition && SettleVolatile(condition, row, *builder_.session.snapshot().definitions, ctes_) && has_source &&
          source_names_.empty())
        FailAt(builder_.position,
               "with a condition that draws random values, the source must be a table or a subquery");
    };
    settle(merge_.condition, true, true);
    for (auto& [when, clauses] : merge_.clauses) {
      for (auto& clause : clauses) {
        settle(clause->condition, when != MergeActionCondition::WHEN_NOT_MATCHED_BY_TARGET,
               when != MergeActionCondition::WHEN_NOT_MATCHED_BY_SOURCE);
      }
    }
  }

  std::vector<KeyColumnMatch> KeyMatches(const RowSet& rows) const {
    std::vector<KeyColumnMatch> matches;
    const auto add = [&](const std::string& target_name, const std::string& source_name) {
      const Column* key = builder_.target.FindColumn(target_name);
      if (key == nullptr || !std::ranges::contains(builder_.target.key, key->name)) return;
      for (const auto& [name, type] : std::views::zip(rows.names, rows.data->Types())) {
        const bool compares_alike =
            type == builder_.session.TypeNamed(key->type) &&
            (type.id() != duckdb::LogicalTypeId::VARCHAR || duckdb::StringType::GetCollation(type).empty());
        if (EqualsIgnoringCase(name, source_name) && compares_alike) matches.push_back({key->name, name});
      }
    };
    const auto add_pair = [&](const duckdb::ParsedExpression& left, const duckdb::ParsedExpression& right) {
      if (IsColumnOf(left, merge_.target_alias) && IsColumnOf(right, source_alias_)) {
        add(left.Cast<duckdb::ColumnRefExpression>().GetColumnName(),
            right.Cast<duckdb::ColumnRefExpression>().GetColumnName());
      }
    };
    for (const std::string& column : merge_.using_columns) add(column, column);
    if (!merge_.condition) return matches;
    ForEachConjunct(*merge_.condition, [&](const duckdb::ParsedExpression& term) {
      if (term.GetExpressionType() != ExpressionType::COMPARE_EQUAL) return;
      const auto& equality = term.Cast<duckdb::ComparisonExpression>();
      add_pair(*equality.left, *equality.right);
      add_pair(*equality.right, *equality.left);
    });
    return matches;
  }

  static bool IsColumnOf(const duckdb::ParsedExpression& expression, const std::string& alias) {
    const auto* column = As<duckdb::ColumnRefExpression>(expression);
    return column != nullptr && column->column_names.size() == 2 && EqualsIgnoringCase(column->column_names[0], alias);
  }

  TableRefPtr Target(bool only_matchable) const {
    TableRefPtr table = TableNamed(builder_.target.name, merge_.target_alias);
    if (!only_matchable || !key_range_) return table;
    auto within = SelectAllFrom(std::move(table));
    // By name, as a task's `*` would leave out the columns added since, which an update must keep.
    within->select_list.clear();
    for (const Column& column : builder_.target.StoredColumns()) {
      if (column.id != kDeletedField) within->select_list.push_back(ColumnRef(column.name));
    }
    within->where_clause = key_range_->Copy();
    return Subquery(std::move(within), merge_.target_alias);
  }

  TableRefPtr Joined(TableRefPtr left, JoinType type, TableRefPtr right) const {
    auto join = JoinOf(std::move(left), type, std::move(right), CopyOf(merge_.condition));
    join->using_columns = merge_.using_columns;
    if (!join->using_columns.empty()) join->condition = nullptr;
    return join;
  }

  // The table that comes first gives a row its origin: an updated row keeps the one it had.
  TableRefPtr RowsFor(MergeActionCondition when) const {
    if (!merge_.source) return Target(false);
    TableRefPtr source = merge_.source->Copy();
    if (when == MergeActionCondition::WHEN_NOT_MATCHED_BY_TARGET) {
      return Joined(std::move(source), JoinType::ANTI, Target(true));
    }
    if (when == MergeActionCondition::WHEN_NOT_MATCHED_BY_SOURCE) {
      return Joined(Target(false), JoinType::ANTI, std::move(source));
    }
    return Joined(Target(true), merge_.origin == Merge::Origin::kDelete ? JoinType::SEMI : JoinType::INNER,
                  std::move(source));
  }

  // Whether an update leaves nothing of the old row but its key.
  bool Overwrites(std::span<const Column* const> columns, const Expressions& values) const {
    const Table& target = builder_.target;
    const auto is_of_old_row = [&](const duckdb::ParsedExpression& part) {
      const auto* column = As<duckdb::ColumnRefExpression>(part);
      const std::string first = column != nullptr ? Lower(column->column_names.front()) : "";
      return part.HasSubquery() ||
             (column != nullptr && (EqualsIgnoringCase(first, merge_.target_alias) ||
                                    target.FindColumn(first) != nullptr || target.name.starts_with(first + ".")));
    };
    const auto is_replaced = [&](const Column& column) {
      return std::ranges::contains(columns, &column) || std::ranges::contains(target.key, column.name);
    };
    return std::ranges::all_of(target.columns, is_replaced) &&
           std::ranges::none_of(values, [&](const ExpressionPtr& value) { return Contains(*value, is_of_old_row); });
  }

  duckdb::unique_ptr<duckdb::SelectNode> SelectFor(MergeActionCondition when, duckdb::MergeIntoAction& clause) const {
    if (clause.action_type == MergeActionType::MERGE_ERROR) {
      FailAt(builder_.position, "THEN ERROR is not supported; a CHECK on the table can refuse rows");
    }
    const bool inserts = clause.action_type == MergeActionType::MERGE_INSERT;
    const bool deletes = clause.action_type == MergeActionType::MERGE_DELETE;
    if (inserts != (when == MergeActionCondition::WHEN_NOT_MATCHED_BY_TARGET) || clause.default_values) {
      FailAt(builder_.position, "WHEN NOT MATCHED takes INSERT with values, and the other clauses UPDATE or DELETE");
    }
    std::vector<const Column*> columns;
    Expressions values = std::move(clause.update_info ? clause.update_info->expressions : clause.expressions);
    if (!deletes)
      columns = builder_.ColumnsNamed(clause.update_info ? clause.update_info->columns : clause.insert_columns);
    if (!deletes && values.empty()) {
      // `INSERT *` and `UPDATE SET *`.
      if (source_names_.empty()) FailAt(builder_.position, "list the values, as the source is a join");
      if (clause.column_order == duckdb::InsertColumnOrder::INSERT_BY_NAME)
        columns = builder_.ColumnsNamed(source_names_);
      for (const std::string& name : source_names_) values.push_back(ColumnRef(source_alias_, name));
    }
    builder_.LeaveOutUnrepeatable(columns, values);
    const bool overwrites =
        when == MergeActionCondition::WHEN_MATCHED && !deletes && merge_.source && Overwrites(columns, values);
    const Operation of_old_row = deletes ? Operation::kDelete : Operation::kUpdate;
    auto select = builder_.SelectRow(RowsFor(when), columns, std::move(values), inserts ? "" : merge_.target_alias,
                                     inserts ? Operation::kInsert : of_old_row);
    if (overwrites) builder_.planner.TraceWithoutFirstItem(*select);
    if (!merge_.source) select->where_clause = CopyOf(merge_.condition);
    return select;
  }

  const ChangeBuilder& builder_;
  Merge merge_;
  duckdb::CommonTableExpressionMap ctes_;
  std::map<std::string, std::string> dotted_names_;
  std::string source_alias_;
  std::vector<std::string> source_names_;
  ExpressionPtr key_range_;
};

}  // namespace

QueryPtr MergeChanges(const ChangeBuilder& builder, Merge merge, duckdb::CommonTableExpressionMap ctes) {
  return MergeBuilder(builder, std::move(merge), std::move(ctes)).Build();
}

}  // namespace ingot
