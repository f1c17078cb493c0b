// MERGE, UPDATE and DELETE: one SELECT for each WHEN clause, over the join that gives that clause's rows.
#include <duckdb/main/settings.hpp>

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
constexpr auto kMatchable = "__ingot_matchable";

// A join hands the scan of its other side a list of its values if it has no more than this. The scan looks them up.
constexpr uint64_t kJoinedKeysListedMax = 2000;

// Whether DuckDB compares a key column with a value of another type so that equal means equal after a cast to the
// key's.
bool ComparesAsKey(const LogicalType& key, const LogicalType& other) {
  if (other.id() == duckdb::LogicalTypeId::VARCHAR && !duckdb::StringType::GetCollation(other).empty()) return false;
  return key == other || (key.IsIntegral() && other.IsIntegral());
}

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
    if (merge_.origin != Merge::Origin::kMerge && JoinsSubqueryOnKeyAlone()) TryToPlanSource();
    if (!has_matchable_) {
      builder_.session.context().config.user_settings.SetUserSetting(
          duckdb::DynamicOrFilterThresholdSetting::SettingIndex, Value::UBIGINT(kJoinedKeysListedMax));
    }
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
  using KeyEqualities = std::vector<std::pair<const Column*, ExpressionPtr>>;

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
    const KeyEqualities equalities = EqualitiesOnKey();
    const std::vector<KeyColumnMatch> matches = PlainMatches(equalities, rows);
    std::optional<KeyLookup> lookup;
    if (!matches.empty()) lookup.emplace(builder_.session, builder_.target, rows, matches);
    const std::string rows_sql = builder_.session.AddRows(std::move(rows));
    builder_.planner.AddRelation(kSource, InternalTableRef(rows_sql), std::move(shape));
    if (matches.size() < equalities.size() && IsTargetLarge()) {
      if (std::optional<KeyLookup> computed = ComputedLookup(equalities, rows_sql))
        lookup.emplace(std::move(*computed));
    }
    if (lookup) PlanMatchable(*lookup);
  }

  // Of an UPDATE or a DELETE, whose WHERE might otherwise leave out most of the source.
  bool JoinsSubqueryOnKeyAlone() {
    if (!builder_.may_execute || !merge_.source || !merge_.condition || merge_.source->alias.empty() ||
        merge_.source->type != duckdb::TableReferenceType::SUBQUERY || !IsTargetLarge())
      return false;
    source_alias_ = merge_.source->alias;
    size_t terms = 0;
    ForEachConjunct(*merge_.condition, [&](const duckdb::ParsedExpression& /*term*/) { ++terms; });
    return EqualitiesOnKey().size() == terms;
  }

  void TryToPlanSource() {
    TableRefPtr as_written = merge_.source->Copy();
    try {
      PlanSource();
    } catch (const Error& error) {
      // It may refer to the target's row.
      if (error.kind() != ErrorKind::kInvalid) throw;
      merge_.source = std::move(as_written);
    }
  }

  // A small one is read sooner than one more query is run.
  bool IsTargetLarge() const { return builder_.session.snapshot().StateOf(builder_.target.id).rows > kKeyedGroupRows; }

  // The rows of the target that the source may match.
  void PlanMatchable(const KeyLookup& lookup) {
    auto within = SelectAllFrom(TableNamed(builder_.target.name, merge_.target_alias));
    // By name, as a task's `*` would leave out the columns added since, which an update must keep.
    within->select_list.clear();
    for (const Column& column : builder_.target.StoredColumns()) {
      if (column.id != kDeletedField) within->select_list.push_back(ColumnRef(column.name));
    }
    within->where_clause = lookup.Range();
    QueryPtr query = std::move(within);
    Shape shape = builder_.planner.PlanRows(query, SystemColumns::kOfFirstTable);
    lookup.ConfineLastScan();
    builder_.planner.AddRelation(kMatchable, Subquery(std::move(query), ""), std::move(shape));
    has_matchable_ = true;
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

  // The columns of the key that the join compares with a value of the source's row, each with that value.
  KeyEqualities EqualitiesOnKey() const {
    KeyEqualities equalities;
    const auto add = [&](const std::string& name, ExpressionPtr value) {
      const Column* key = builder_.target.FindColumn(name);
      if (key != nullptr && std::ranges::contains(builder_.target.key, key->name))
        equalities.emplace_back(key, std::move(value));
    };
    const auto is_not_of_source = [&](const duckdb::ParsedExpression& part) {
      return part.HasSubquery() || IsVolatile(part) ||
             (As<duckdb::ColumnRefExpression>(part) != nullptr && !IsColumnOfSource(part));
    };
    const auto add_pair = [&](const duckdb::ParsedExpression& left, const duckdb::ParsedExpression& right) {
      const auto* column = As<duckdb::ColumnRefExpression>(left);
      const bool is_of_target = column != nullptr && (column->IsQualified() ? IsColumnOf(left, merge_.target_alias)
                                                                            : !IsColumnOfSource(left));
      if (is_of_target && !Contains(right, is_not_of_source)) add(column->GetColumnName(), right.Copy());
    };
    for (const std::string& column : merge_.using_columns) add(column, ColumnRef(source_alias_, column));
    if (!merge_.condition) return equalities;
    ForEachConjunct(*merge_.condition, [&](const duckdb::ParsedExpression& term) {
      if (term.GetExpressionType() != ExpressionType::COMPARE_EQUAL &&
          term.GetExpressionType() != ExpressionType::COMPARE_NOT_DISTINCT_FROM)
        return;
      const auto& equality = term.Cast<duckdb::ComparisonExpression>();
      add_pair(*equality.left, *equality.right);
      add_pair(*equality.right, *equality.left);
    });
    return equalities;
  }

  // Those whose value is a column of the source's rows, in the key's type.
  std::vector<KeyColumnMatch> PlainMatches(const KeyEqualities& equalities, const RowSet& rows) const {
    std::vector<KeyColumnMatch> matches;
    for (const auto& [key, value] : equalities) {
      const auto* column = As<duckdb::ColumnRefExpression>(*value);
      if (column == nullptr) continue;
      const size_t place = std::ranges::find(rows.names, Lower(column->GetColumnName()), Lower) - rows.names.begin();
      const LogicalType& type = builder_.session.TypeNamed(key->type);
      if (place < rows.names.size() && rows.data->Types()[place] == type &&
          ComparesAsKey(type, rows.data->Types()[place]))
        matches.push_back({key->name, place});
    }
    return matches;
  }

  std::optional<KeyLookup> ComputedLookup(const KeyEqualities& equalities, const std::string& rows_sql) const {
    Session& session = builder_.session;
    auto select = SelectAllFrom(TableNamed(kSource, source_alias_));
    select->select_list.clear();
    for (const ExpressionPtr& value : std::views::values(equalities)) select->select_list.push_back(value->Copy());
    QueryPtr query = std::move(select);
    try {
      Planner planner(session, {});
      planner.AddRelation(kSource, InternalTableRef(rows_sql), {});
      planner.PlanQuery(query);
      const ResultHeader header = session.Describe(*query);
      std::vector<KeyColumnMatch> matches;
      for (size_t place = 0; ExpressionPtr& value : query->Cast<duckdb::SelectNode>().select_list) {
        const Column& key = *equalities[place].first;
        const LogicalType& type = session.TypeNamed(key.type);
        if (ComparesAsKey(type, header.types[place])) {
          value = duckdb::make_uniq<duckdb::CastExpression>(type, std::move(value), /*try_cast=*/true);
          matches.push_back({key.name, place});
        }
        ++place;
      }
      if (matches.empty()) return std::nullopt;
      return KeyLookup(session, builder_.target, session.Materialize(std::move(query)), matches);
    } catch (const Error& error) {
      // The join meets the same bad row or name, and can tell more of it.
      if (error.kind() != ErrorKind::kData && error.kind() != ErrorKind::kInvalid) throw;
      return std::nullopt;
    }
  }

  static bool IsColumnOf(const duckdb::ParsedExpression& expression, const std::string& alias) {
    const auto* column = As<duckdb::ColumnRefExpression>(expression);
    return column != nullptr && column->column_names.size() == 2 && EqualsIgnoringCase(column->column_names[0], alias);
  }

  bool IsColumnOfSource(const duckdb::ParsedExpression& column) const {
    const auto& parts = column.Cast<duckdb::ColumnRefExpression>().column_names;
    if (parts.size() > 1) return IsColumnOf(column, source_alias_);
    return std::ranges::contains(source_names_, Lower(parts.front()), Lower);
  }

  TableRefPtr Target(bool only_matchable) const {
    return TableNamed(only_matchable && has_matchable_ ? kMatchable : builder_.target.name, merge_.target_alias);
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
    const bool overwrites = when == MergeActionCondition::WHEN_MATCHED && !deletes && merge_.source &&
                            Overwrites(builder_.target, merge_.target_alias, columns, values);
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
  bool has_matchable_ = false;
};

}  // namespace

bool Overwrites(const Table& target, const std::string& alias, std::span<const Column* const> columns,
                const Expressions& values) {
  const auto is_of_old_row = [&](const duckdb::ParsedExpression& part) {
    const auto* column = As<duckdb::ColumnRefExpression>(part);
    const std::string first = column != nullptr ? Lower(column->column_names.front()) : "";
    return part.HasSubquery() ||
           (column != nullptr && (EqualsIgnoringCase(first, alias) || target.FindColumn(first) != nullptr ||
                                  target.name.starts_with(first + ".")));
  };
  const auto is_replaced = [&](const Column& column) {
    return std::ranges::contains(columns, &column) || std::ranges::contains(target.key, column.name);
  };
  return std::ranges::all_of(target.columns, is_replaced) &&
         std::ranges::none_of(values, [&](const ExpressionPtr& value) { return Contains(*value, is_of_old_row); });
}

QueryPtr MergeChanges(const ChangeBuilder& builder, Merge merge, duckdb::CommonTableExpressionMap ctes) {
  return MergeBuilder(builder, std::move(merge), std::move(ctes)).Build();
}

}  // namespace ingot
