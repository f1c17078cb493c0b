#include "engine/dml/many_windows.h"

#include <duckdb/parser/expression/window_expression.hpp>

#include "base/core/text.h"
#include "engine/sql/clock_functions.h"
#include "engine/sql/guards.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

bool IsParameterNamed(const duckdb::ParsedExpression& expression, std::string_view name) {
  const auto* parameter = As<duckdb::ParameterExpression>(expression);
  return parameter != nullptr && EqualsIgnoringCase(parameter->identifier, name);
}

bool IsWindowParameter(const duckdb::ParsedExpression& expression) {
  return IsParameterNamed(expression, kParentVersion) || IsParameterNamed(expression, kCurrentVersion);
}

ExpressionPtr EqualTo(ExpressionPtr left, ExpressionPtr right) {
  return Compare(std::move(left), duckdb::ExpressionType::COMPARE_EQUAL, std::move(right));
}

// The column of `alias.ingest_ms <comparison> :parameter`, or null if the term is something else.
const duckdb::ParsedExpression* VersionComparedIn(const duckdb::ParsedExpression& term, const std::string& alias,
                                                  duckdb::ExpressionType comparison, std::string_view parameter) {
  if (term.GetExpressionType() != comparison) return nullptr;
  const auto& operands = term.Cast<duckdb::ComparisonExpression>();
  const auto* column = As<duckdb::ColumnRefExpression>(*operands.left);
  if (column == nullptr || !IsParameterNamed(*operands.right, parameter)) return nullptr;
  const auto& parts = column->column_names;
  const bool is_own = parts.size() == 1 || (parts.size() == 2 && EqualsIgnoringCase(parts.front(), alias));
  return is_own && EqualsIgnoringCase(parts.back(), "ingest_ms") ? column : nullptr;
}

// What may differ from run to run.
struct RunDependencies {
  int window_parameters = 0;
  int volatile_calls = 0;
  std::map<std::string, int> uses;  // Of each name in a FROM.

  static RunDependencies Of(WriteStatement& statement) {
    RunDependencies found;
    const auto count_part = [&](ExpressionPtr& part) {
      found.window_parameters += IsWindowParameter(*part) ? 1 : 0;
      found.volatile_calls += IsVolatile(*part) ? 1 : 0;
    };
    const auto count_table = [&](duckdb::TableRef& ref) {
      if (ref.type != duckdb::TableReferenceType::BASE_TABLE) return;
      const auto& named = ref.Cast<duckdb::BaseTableRef>();
      ++found.uses[DottedName(named)];
      if (named.at_clause) DeepWalk{count_part}(named.at_clause->ExpressionMutable());
    };
    WalkWrite(statement, {count_part, count_table});
    // A value that is just now() decides nothing about which rows count.
    ForEachWrittenValue(statement, [&](ExpressionPtr& value) { found.volatile_calls -= IsVolatile(*value) ? 1 : 0; });
    return found;
  }
};

class WindowExtender {
 public:
  WindowExtender(Session& session, const Table& table) : session_(session), table_(table) {}

  std::optional<ManyWindows> Extend(WriteStatement& statement) {
    dependencies_ = RunDependencies::Of(statement);
    ctes_.push_back(&statement.ctes);
    auto* insert = std::get_if<Insert>(&statement.body);
    const bool is_extended = insert != nullptr ? ExtendInsert(*insert) : ExtendMerge(std::get<Merge>(statement.body));
    if (!is_extended || dependencies_.volatile_calls > 0 || dependencies_.window_parameters != parameters_understood_)
      return std::nullopt;
    return result_;
  }

 private:
  bool ExtendInsert(Insert& insert) {
    if (!insert.columns.empty()) insert.columns.emplace_back(kCommitColumn);
    insert.conflict_columns.clear();
    return ExtendQuery(*insert.rows);
  }

  bool ExtendMerge(Merge& merge) {
    if (!merge.source || merge.source->type == duckdb::TableReferenceType::JOIN) return false;
    ExpressionPtr commit = ExtendItem(merge.source, nullptr);
    if (!commit) return false;
    if (is_in_own_with_ && merge.origin == Merge::Origin::kMerge) result_.plannings = 2;
    if (merge.using_columns.empty()) {
      merge.condition =
          And(std::move(merge.condition), EqualTo(ColumnRef(merge.target_alias, kCommitColumn), std::move(commit)));
    } else {
      merge.using_columns.emplace_back(kCommitColumn);
    }
    std::erase_if(merge.clauses,
                  [](const auto& clauses) { return clauses.first != duckdb::MergeActionCondition::WHEN_MATCHED; });
    return !merge.clauses.empty();
  }

  // Makes kCommitColumn its last.
  bool ExtendQuery(duckdb::QueryNode& query) {
    if (query.type != duckdb::QueryNodeType::SELECT_NODE) return false;
    auto& select = query.Cast<duckdb::SelectNode>();
    ctes_.push_back(&select.cte_map);
    ExpressionPtr commit = ExtendFrom(select.from_table, select);
    ctes_.pop_back();
    if (!commit) return false;
    if (version_read_) {
      select.from_table = JoinOf(std::move(select.from_table), duckdb::JoinType::INNER, TableNamed(kWindows, kWindows),
                                 EqualTo(std::move(version_read_), ColumnRef(kWindows, kReadVersionColumn)));
    } else {
      KeepOutOfStars(select, commit->Cast<duckdb::ColumnRefExpression>().GetTableName());
    }
    if (!KeepApart(select, *commit)) return false;
    select.select_list.push_back(Named(kCommitColumn, std::move(commit)));
    return true;
  }

  static void KeepOutOfStars(duckdb::SelectNode& select, const std::string& alias) {
    const ExpressionVisitor visit = [&](ExpressionPtr& part) {
      auto* star = As<duckdb::StarExpression>(*part);
      if (star != nullptr && (star->relation_name.empty() || EqualsIgnoringCase(star->relation_name, alias)))
        star->exclude_list.emplace(alias, kCommitColumn);
      ForEachChild(*part, visit);
    };
    ForEachExpression(select, visit);
  }

  // Wherever a SELECT takes rows together, it must take only those of one run.
  bool KeepApart(duckdb::SelectNode& select, const duckdb::ParsedExpression& commit) {
    for (const auto& modifier : select.modifiers) {
      if (modifier->type == duckdb::ResultModifierType::ORDER_MODIFIER) continue;
      if (modifier->type != duckdb::ResultModifierType::DISTINCT_MODIFIER) return false;
      Expressions& distinct_on = modifier->Cast<duckdb::DistinctModifier>().distinct_on_targets;
      if (!distinct_on.empty()) distinct_on.push_back(commit.Copy());
    }
    const ExpressionVisitor partition = [&](ExpressionPtr& part) {
      ForEachChild(*part, partition);
      if (IsWindow(*part)) part->Cast<duckdb::WindowExpression>().partitions.push_back(commit.Copy());
    };
    ForEachExpression(select, partition);
    if (select.aggregate_handling != duckdb::AggregateHandling::FORCE_AGGREGATES && Aggregates(select, session_)) {
      auto& [expressions, sets] = select.groups;
      if (sets.empty()) sets.emplace_back();
      for (duckdb::GroupingSet& set : sets) set.insert(expressions.size());
      expressions.push_back(commit.Copy());
    }
    return true;
  }

  // These return the run's commit, as a column, or null if the window is not there or cannot be extended.

  // Only a side whose rows are joined one by one will do.
  ExpressionPtr ExtendFrom(TableRefPtr& ref, duckdb::SelectNode& select) {
    if (ref->type != duckdb::TableReferenceType::JOIN) return ExtendItem(ref, select.where_clause.get());
    auto& join = ref->Cast<duckdb::JoinRef>();
    if (join.ref_type == duckdb::JoinRefType::POSITIONAL || join.type == duckdb::JoinType::OUTER) return nullptr;
    if (join.type != duckdb::JoinType::RIGHT) {
      if (ExpressionPtr commit = ExtendFrom(join.left, select); commit || has_met_table_) return commit;
    }
    const bool keeps_right = join.type == duckdb::JoinType::INNER || join.type == duckdb::JoinType::RIGHT;
    return keeps_right && join.ref_type != duckdb::JoinRefType::ASOF ? ExtendFrom(join.right, select) : nullptr;
  }

  ExpressionPtr ExtendItem(TableRefPtr& ref, const duckdb::ParsedExpression* filter) {
    if (ref->type == duckdb::TableReferenceType::SUBQUERY) {
      if (!ExtendQuery(*ref->Cast<duckdb::SubqueryRef>().subquery->node)) return nullptr;
      if (ref->alias.empty()) ref->alias = "__ingot_extended";
      return ColumnRef(ref->alias, kCommitColumn);
    }
    if (ref->type != duckdb::TableReferenceType::BASE_TABLE) return nullptr;
    auto& named = ref->Cast<duckdb::BaseTableRef>();
    const std::string name = DottedName(named);
    for (size_t level = ctes_.size(); level-- > 0;) {
      if (ctes_[level]->map.contains(name)) return ExtendCte(ref, name, level);
    }
    const Definitions& definitions = *session_.snapshot().definitions;
    if (name != table_.name && (definitions.views.contains(name) || definitions.FindTableOfView(name) != &table_))
      return nullptr;
    has_met_table_ = true;
    return filter != nullptr && ExtendTable(named, *filter) ? ColumnRef(kWindows, kCommitColumn) : nullptr;
  }

  ExpressionPtr ExtendCte(TableRefPtr& ref, const std::string& name, size_t level) {
    // Another use of it would get the rows of all the runs.
    if (dependencies_.uses[name] != 1) return nullptr;
    const std::vector<duckdb::CommonTableExpressionMap*> inner = ctes_;
    ctes_.resize(level + 1);
    const bool is_extended = ExtendQuery(*ctes_.back()->map[name]->query->node);
    ctes_ = inner;
    is_in_own_with_ |= is_extended && level == 0;
    return is_extended ? ColumnRef(AliasOf(*ref), kCommitColumn) : nullptr;
  }

  bool ExtendTable(duckdb::BaseTableRef& named, const duckdb::ParsedExpression& filter) {
    if (!named.column_name_alias.empty()) return false;
    if (named.at_clause) {
      const std::string& unit = named.at_clause->Unit();
      result_.reads_all_versions = unit.starts_with(kAtAllVersions);
      if (unit.ends_with(kAtPrevious) || unit.ends_with(kAtTimestamp)) return false;
      if (unit.ends_with(kAtVersion) && !IsParameterNamed(*named.at_clause->ExpressionMutable(), kCurrentVersion))
        return false;
      parameters_understood_ += unit.ends_with(kAtVersion) ? 1 : 0;
    }
    const std::string alias = AliasOf(named);
    ForEachConjunct(filter, [&](const duckdb::ParsedExpression& term) {
      using duckdb::ExpressionType;
      const auto* after = VersionComparedIn(term, alias, ExpressionType::COMPARE_GREATERTHAN, kParentVersion);
      const auto* up_to = VersionComparedIn(term, alias, ExpressionType::COMPARE_LESSTHANOREQUALTO, kCurrentVersion);
      if (after != nullptr) version_read_ = after->Copy();
      parameters_understood_ += after != nullptr || up_to != nullptr ? 1 : 0;
    });
    return version_read_ != nullptr;
  }

  Session& session_;
  const Table& table_;
  std::vector<duckdb::CommonTableExpressionMap*> ctes_;  // In scope, the innermost last.
  RunDependencies dependencies_;
  bool has_met_table_ = false;
  bool is_in_own_with_ = false;  // The statement's, not a subquery's.
  ExpressionPtr version_read_;   // From when the table is found until its SELECT is joined with the windows.
  int parameters_understood_ = 0;
  ManyWindows result_;
};

}  // namespace

std::optional<ManyWindows> ExtendToManyWindows(Session& session, WriteStatement& statement, const Table& window_table) {
  return WindowExtender(session, window_table).Extend(statement);
}

}  // namespace ingot
