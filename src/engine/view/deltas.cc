#include "engine/view/deltas.h"

#include "engine/sql/guards.h"
#include "engine/sql/tree.h"
#include "engine/view/determinism.h"
#include "engine/view/inlining.h"

namespace ingot {
namespace {

using duckdb::JoinRef;
using duckdb::JoinRefType;
using duckdb::JoinType;
using duckdb::QueryNode;
using duckdb::SelectNode;
using duckdb::TableRef;

// Each outer join or subquery that has changed multiplies them.
constexpr size_t kTermsMax = 64;

// The rows of a query, as several whose results are to be put together.
using QueryTerms = std::vector<QueryPtr>;
using FromTerms = std::vector<TableRefPtr>;

// Before or after the refresh.
struct Time {
  bool is_before = false;
  Purpose purpose = Purpose::kAfter;
};

constexpr std::array<Time, 2> kProbeTimes = {{{false, Purpose::kProbe}, {true, Purpose::kProbe}}};

// Of the rows at a time: those that the other time has too, or the rest.
enum class Share { kKept, kChanged };

TableRefPtr Rejoined(const JoinRef& like, TableRefPtr left, JoinType type, TableRefPtr right) {
  auto join = JoinOf(std::move(left), type, std::move(right), nullptr);
  join->condition = like.condition ? like.condition->Copy() : nullptr;
  join->using_columns = like.using_columns;
  join->ref_type = like.ref_type;
  return join;
}

QueryPtr WithoutRows(QueryPtr query) {
  auto none = SelectAllFrom(Subquery(std::move(query), "none"));
  none->where_clause = Constant(duckdb::Value::BOOLEAN(false));
  return none;
}

class DeltaBuilder {
 public:
  DeltaBuilder(const SourceChanges& changes, PlanHost& host) : changes_(changes), host_(host) {}

  Delta Build(const QueryNode& query) {
    const QueryPtr copy = query.Copy();
    QueryPtr added = Together(Of(*copy, Share::kChanged, {false, Purpose::kAfter}));
    QueryPtr removed = Together(Of(*copy, Share::kChanged, {true, Purpose::kBefore}));
    if (!obstacle_.empty()) return {.obstacle = obstacle_};
    return {std::move(added), std::move(removed), "", has_probes_};
  }

 private:
  static QueryPtr Together(QueryTerms terms) {
    if (terms.size() < 2) return terms.empty() ? nullptr : std::move(terms.front());
    auto all = duckdb::make_uniq<duckdb::SetOperationNode>();
    all->setop_type = duckdb::SetOperationType::UNION;
    all->setop_all = true;
    std::ranges::move(terms, std::back_inserter(all->children));
    return all;
  }

  template <typename Terms = QueryTerms>
  Terms GiveUp(const std::string& obstacle) {
    if (obstacle_.empty()) obstacle_ = obstacle;
    return {};
  }

  template <typename Tree>
  bool HasChanged(Tree& tree) const {
    bool has_changed = false;
    DeepWalk{.on_table = [&](TableRef& ref) {
      has_changed |= SourceIn(ref) != nullptr && changes_.contains(DottedName(*SourceIn(ref)));
    }}(tree);
    return has_changed;
  }

  template <typename Tree>
  void ReadAt(Time time, Tree& tree) const {
    DeepWalk{.on_table = [&](TableRef& ref) {
      duckdb::BaseTableRef* source = SourceIn(ref);
      if (source == nullptr) return;
      const bool is_before = time.is_before && changes_.contains(DottedName(*source));
      MarkReading(*source, {is_before ? Part::kBefore : Part::kAfter, time.purpose});
    }}(tree);
  }

  template <typename Tree>
  auto All(Tree& tree, Time time) const {
    auto copy = tree.Copy();
    ReadAt(time, *copy);
    return copy;
  }

  QueryTerms Of(QueryNode& query, Share share, Time time) {
    QueryTerms terms;
    if (!HasChanged(query)) {
      if (share == Share::kKept) terms.push_back(All(query, time));
      return terms;
    }
    if (const std::string obstacle = WhyRecomputed(query, host_); !obstacle.empty()) return GiveUp(obstacle);
    if (query.type == duckdb::QueryNodeType::SELECT_NODE) return OfSelect(query.Cast<SelectNode>(), share, time);

    // A side without rows stays, as it has a say in the names and the types.
    QueryPtr all = query.Copy();
    duckdb::vector<QueryPtr>& sides = all->Cast<duckdb::SetOperationNode>().children;
    bool has_rows = false;
    for (QueryPtr& side : std::exchange(sides, {})) {
      QueryTerms of_side = Of(*side, share, time);
      has_rows |= !of_side.empty();
      if (of_side.empty()) sides.push_back(WithoutRows(All(*side, time)));
      std::ranges::move(of_side, std::back_inserter(sides));
    }
    if (has_rows) terms.push_back(std::move(all));
    return terms;
  }

  QueryTerms OfSelect(SelectNode& select, Share share, Time time) {
    const ExpressionPtr is_hit = HitCondition(select);
    QueryTerms terms;
    const auto add = [&](FromTerms froms, const ExpressionPtr& condition) {
      for (TableRefPtr& from : froms) {
        QueryPtr term = All(select, time);
        auto& copy = term->Cast<SelectNode>();
        copy.from_table = std::move(from);
        if (condition) copy.where_clause = And(std::move(copy.where_clause), condition->Copy());
        terms.push_back(std::move(term));
      }
    };
    TableRef& from = *select.from_table;
    if (share == Share::kKept) {
      add(Of(from, share, time), is_hit ? Operator(duckdb::ExpressionType::OPERATOR_NOT, is_hit->Copy()) : nullptr);
    } else {
      add(Of(from, share, time), nullptr);
      if (is_hit) add(Of(from, Share::kKept, time), is_hit);
    }
    return terms;
  }

  // Whether a subquery may give a row something else than before. It is never NULL. Null if none has changed.
  ExpressionPtr HitCondition(SelectNode& select) {
    Expressions tests;
    const ExpressionVisitor visit = [&](ExpressionPtr& part) {
      ForEachChild(*part, visit);
      auto* subquery = As<duckdb::SubqueryExpression>(*part);
      if (subquery != nullptr && HasChanged(*subquery->subquery->node)) AddTests(*subquery, tests);
    };
    ForEachExpression(select, visit);
    if (tests.size() < 2) return tests.empty() ? nullptr : std::move(tests.front());
    return duckdb::make_uniq<duckdb::ConjunctionExpression>(duckdb::ExpressionType::CONJUNCTION_OR, std::move(tests));
  }

  void AddTests(duckdb::SubqueryExpression& subquery, Expressions& tests) {
    has_probes_ = true;
    QueryPtr rows = subquery.subquery->node->Copy();
    const bool is_plain = WhyRecomputed(*rows, host_).empty();
    if (!is_plain && !KeepOnlyRows(*rows)) return void(GiveUp(WhyRecomputed(*rows, host_)));
    const bool compares =
        is_plain && subquery.subquery_type == duckdb::SubqueryType::ANY && !subquery.child->HasSubquery();
    for (const Time time : kProbeTimes) {
      for (QueryPtr& changed : Of(*rows, Share::kChanged, time)) {
        auto test = duckdb::make_uniq<duckdb::SubqueryExpression>();
        test->subquery = AsStatement(std::move(changed));
        test->subquery_type = compares ? duckdb::SubqueryType::ANY : duckdb::SubqueryType::EXISTS;
        test->comparison_type = subquery.comparison_type;
        if (compares) test->child = subquery.child->Copy();
        tests.push_back(Compare(std::move(test), duckdb::ExpressionType::COMPARE_DISTINCT_FROM,
                                Constant(duckdb::Value::BOOLEAN(false))));
      }
    }
  }

  // Whatever a SELECT makes of the rows of its FROM and WHERE can change only if those do.
  bool KeepOnlyRows(QueryNode& query) const {
    if (query.type != duckdb::QueryNodeType::SELECT_NODE || !query.cte_map.map.empty()) return false;
    auto& select = query.Cast<SelectNode>();
    auto rows = SelectAllFrom(std::exchange(select.from_table, duckdb::make_uniq<duckdb::EmptyTableRef>()));
    ExpressionPtr filter = std::move(select.where_clause);
    if (HasChanged(query)) return false;
    // The WHERE may use their aliases.
    std::erase_if(select.select_list,
                  [&](const ExpressionPtr& item) { return item->IsWindow() || HasAggregate(*item, host_); });
    select.select_list.push_back(Constant(1));
    select.from_table = std::move(rows->from_table);
    select.where_clause = std::move(filter);
    select.groups = {};
    select.aggregate_handling = duckdb::AggregateHandling::STANDARD_HANDLING;
    select.having = nullptr;
    select.qualify = nullptr;
    select.modifiers.clear();
    return true;
  }

  FromTerms Of(TableRef& ref, Share share, Time time) {
    FromTerms terms;
    if (!obstacle_.empty()) return terms;
    if (!HasChanged(ref)) {
      if (share == Share::kKept) terms.push_back(All(ref, time));
    } else if (const duckdb::BaseTableRef* source = SourceIn(ref)) {
      const SourceChange change = changes_.at(DottedName(*source));
      if (share == Share::kChanged && !(time.is_before ? change.removes : change.adds)) return terms;
      const Part changed = time.is_before ? Part::kRemoved : Part::kAdded;
      MarkReading(*SourceIn(*terms.emplace_back(ref.Copy())),
                  {share == Share::kKept ? Part::kKept : changed, time.purpose});
    } else if (ref.type == duckdb::TableReferenceType::SUBQUERY) {
      for (QueryPtr& term : Of(*ref.Cast<duckdb::SubqueryRef>().subquery->node, share, time))
        terms.emplace_back(ref.Copy())->Cast<duckdb::SubqueryRef>().subquery->node = std::move(term);
    } else if (ref.type == duckdb::TableReferenceType::JOIN) {
      terms = OfJoin(ref.Cast<JoinRef>(), share, time);
    } else {
      return GiveUp<FromTerms>(
          ref.type == duckdb::TableReferenceType::PIVOT ? "a PIVOT" : "a subquery among a table function's arguments");
    }
    return terms.size() <= kTermsMax ? std::move(terms) : GiveUp<FromTerms>("too many joins that change at once");
  }

  FromTerms OfJoin(JoinRef& original, Share share, Time time) {
    if (HasChanged(original.condition)) return GiveUp<FromTerms>("a subquery in a join's condition");
    const TableRefPtr marked = All(original, time);
    auto& join = marked->Cast<JoinRef>();
    FromTerms terms;
    const auto add_left = [&](FromTerms lefts, JoinType type) {
      for (TableRefPtr& left : lefts) terms.push_back(Rejoined(join, std::move(left), type, join.right->Copy()));
    };
    const bool is_as_of = join.ref_type == JoinRefType::ASOF;
    if (join.type == JoinType::INNER && !is_as_of) {
      if (share == Share::kChanged) add_left(Of(*join.left, share, time), join.type);
      for (const TableRefPtr& right : Of(*join.right, share, time)) {
        for (TableRefPtr& left : Of(*join.left, Share::kKept, time))
          terms.push_back(Rejoined(join, std::move(left), join.type, right->Copy()));
      }
    } else if (!duckdb::IsRightOuterJoin(join.type)) {
      if (is_as_of && !join.condition && HasChanged(*join.right))
        return GiveUp<FromTerms>("an ASOF JOIN with USING in place of ON");
      add_left(Preserved(join, *join.left, *join.right, share, time), join.type);
    } else if (is_as_of) {
      return GiveUp<FromTerms>("a RIGHT or FULL ASOF JOIN");
    } else {
      // A full join is a left join, and then the rows of the right that have no partner.
      const bool is_full = join.type == JoinType::OUTER;
      if (is_full) add_left(Preserved(join, *join.left, *join.right, share, time), JoinType::LEFT);
      for (TableRefPtr& right : Preserved(join, *join.right, *join.left, share, time)) {
        if (is_full) right = Rejoined(join, std::move(right), JoinType::ANTI, join.left->Copy());
        terms.push_back(Rejoined(join, join.left->Copy(), JoinType::RIGHT, std::move(right)));
      }
    }
    return terms;
  }

  // The side of a join whose rows each give rows by themselves. One that meets a changed row of the other side counts
  // as changed.
  FromTerms Preserved(const JoinRef& join, TableRef& side, TableRef& other, Share share, Time time) {
    const auto probed = [&](const TableRefPtr& rows, JoinType type, const TableRefPtr& changed) {
      TableRefPtr probe = Rejoined(join, rows->Copy(), type, changed->Copy());
      if (join.ref_type == JoinRefType::ASOF) probe->Cast<JoinRef>().ref_type = JoinRefType::REGULAR;
      return probe;
    };
    FromTerms changed = share == Share::kChanged ? Of(side, share, time) : FromTerms();
    FromTerms kept = Of(side, Share::kKept, time);
    for (const Time probe_time : kProbeTimes) {
      for (const TableRefPtr& of_other : Of(other, Share::kChanged, probe_time)) {
        has_probes_ = true;
        for (TableRefPtr& rows : kept) {
          if (share == Share::kChanged) changed.push_back(probed(rows, JoinType::SEMI, of_other));
          rows = probed(rows, JoinType::ANTI, of_other);
        }
      }
    }
    return share == Share::kChanged ? std::move(changed) : std::move(kept);
  }

  const SourceChanges& changes_;
  PlanHost& host_;
  std::string obstacle_;
  bool has_probes_ = false;
};

}  // namespace

void MarkReading(duckdb::BaseTableRef& source, Reading reading) {
  MarkAsSource(source, std::format("{}{} {}", std::to_underlying(reading.part), std::to_underlying(reading.purpose),
                                   DottedName(source)));
}

Reading ReadingOf(duckdb::BaseTableRef& source) {
  const std::string& unit = source.at_clause->Unit();
  return {static_cast<Part>(unit.at(0) - '0'), static_cast<Purpose>(unit.at(1) - '0')};
}

QueryPtr Marked(const QueryNode& query, Reading reading) {
  QueryPtr copy = query.Copy();
  DeepWalk{.on_table = [&](TableRef& ref) {
    if (duckdb::BaseTableRef* source = SourceIn(ref)) MarkReading(*source, reading);
  }}(*copy);
  return copy;
}

Delta DeltaOf(const QueryNode& query, const SourceChanges& changes, PlanHost& host) {
  return DeltaBuilder(changes, host).Build(query);
}

std::string WhyRecomputed(QueryNode& query, PlanHost& host) {
  if (!query.cte_map.map.empty() || query.type == duckdb::QueryNodeType::RECURSIVE_CTE_NODE) return "a recursive query";
  if (HasLimit(query)) return "a LIMIT";
  if (query.type == duckdb::QueryNodeType::SET_OPERATION_NODE) {
    const auto& operation = query.Cast<duckdb::SetOperationNode>();
    const bool is_union = operation.setop_type == duckdb::SetOperationType::UNION ||
                          operation.setop_type == duckdb::SetOperationType::UNION_BY_NAME;
    return !is_union ? "INTERSECT or EXCEPT" : operation.setop_all ? "" : "UNION BY NAME";
  }
  auto& select = query.Cast<SelectNode>();
  if (select.groups.grouping_sets.size() > 1) return "ROLLUP, CUBE or GROUPING SETS";
  if (Aggregates(select, host)) return "an aggregate that is correlated, or whose groups cannot be stored";
  if (HasModifier(select, duckdb::ResultModifierType::DISTINCT_MODIFIER))
    return "a DISTINCT that is correlated, or whose rows cannot be stored";
  // Such a state changes by whole partitions.
  const duckdb::BaseTableRef* source = SourceIn(*select.from_table);
  if (!HasWindow(select) ||
      (source != nullptr && source->table_name.starts_with(kPartitionsPrefix) && SourcesOf(select).size() == 1))
    return "";
  return "a window without a PARTITION BY that all windows share";
}

bool HasWindow(SelectNode& select) {
  bool has_window = false;
  ForEachExpression(select, [&](const ExpressionPtr& part) { has_window |= part->IsWindow(); });
  return has_window;
}

}  // namespace ingot
