#include "engine/dml/window_flow.h"

#include "base/core/text.h"
#include "engine/sql/allowed_functions.h"
#include "engine/sql/clock_functions.h"
#include "engine/sql/diff_query.h"
#include "engine/sql/guards.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

using duckdb::ExpressionType;
using duckdb::JoinType;
using duckdb::ParsedExpression;
using duckdb::TableReferenceType;

// Each use of a CTE or a view is followed anew.
constexpr int kFollowedQueriesMax = 10'000;

const duckdb::ColumnRefExpression* AsVersionColumn(const ParsedExpression& expression) {
  const auto* column = As<duckdb::ColumnRefExpression>(expression);
  return column != nullptr && EqualsIgnoringCase(column->GetColumnName(), "ingest_ms") ? column : nullptr;
}

// The column of `ingest_ms <comparison> :parameter`, whichever way round. Null for anything else.
const duckdb::ColumnRefExpression* BoundedBy(const ParsedExpression& term, ExpressionType comparison,
                                             const char* parameter) {
  if (const auto* between = As<duckdb::BetweenExpression>(term)) {
    const bool is_lower =
        comparison == ExpressionType::COMPARE_GREATERTHANOREQUALTO && IsParameter(*between->lower, parameter);
    return is_lower ? AsVersionColumn(*between->input) : nullptr;
  }
  const auto* sides = As<duckdb::ComparisonExpression>(term);
  if (sides == nullptr) return nullptr;
  if (term.GetExpressionType() == comparison && IsParameter(*sides->right, parameter))
    return AsVersionColumn(*sides->left);
  const bool is_flipped = term.GetExpressionType() == duckdb::FlipComparisonExpression(comparison);
  return is_flipped && IsParameter(*sides->left, parameter) ? AsVersionColumn(*sides->right) : nullptr;
}

const duckdb::ColumnRefExpression* WindowFilterOn(const ParsedExpression& term) {
  return BoundedBy(term, ExpressionType::COMPARE_GREATERTHAN, kParentVersion);
}

// The window filter that every row which passes a condition has passed, or else with `is_any` some row may have.
const duckdb::ColumnRefExpression* FilterWithin(const ParsedExpression& condition, bool is_any) {
  const auto* terms = As<duckdb::ConjunctionExpression>(condition);
  if (terms == nullptr) {
    const auto* with_parent = BoundedBy(condition, ExpressionType::COMPARE_GREATERTHANOREQUALTO, kParentVersion);
    return is_any && with_parent != nullptr ? with_parent : WindowFilterOn(condition);
  }
  const bool needs_all = !is_any && condition.GetExpressionType() == ExpressionType::CONJUNCTION_OR;
  const duckdb::ColumnRefExpression* found = nullptr;
  for (const ExpressionPtr& term : terms->children) {
    const auto* of_term = FilterWithin(*term, is_any);
    if (of_term == nullptr && needs_all) return nullptr;
    if (of_term != nullptr) found = of_term;
  }
  return found;
}

void ForEachItem(const duckdb::TableRef& ref, const std::function<void(const duckdb::TableRef&)>& visit) {
  visit(ref);
  if (ref.type != TableReferenceType::JOIN) return;
  ForEachItem(*ref.Cast<duckdb::JoinRef>().left, visit);
  ForEachItem(*ref.Cast<duckdb::JoinRef>().right, visit);
}

// The `ingest_ms` that a condition compares with the tick or with now(). Null if there is none.
const duckdb::ColumnRefExpression* ClockedBy(const ParsedExpression& term) {
  const duckdb::ColumnRefExpression* version = nullptr;
  const auto is_time = [](const ParsedExpression& part) {
    return IsParameter(part, kScheduledTime) || ReadsClock(part);
  };
  if (As<duckdb::ConjunctionExpression>(term) == nullptr && Contains(term, is_time))
    Contains(term, [&](const ParsedExpression& part) { return (version = AsVersionColumn(part)) != nullptr; });
  return version;
}

// A comma binds less than JOIN, but in `orders, unnest(items) JOIN prices` the function's rows are the orders'.
void JoinFunctionFirst(duckdb::JoinRef& join) {
  if (join.ref_type != duckdb::JoinRefType::CROSS || join.right->type != TableReferenceType::JOIN) return;
  const duckdb::TableRef* first = join.right.get();
  for (; first->type == TableReferenceType::JOIN; first = first->Cast<duckdb::JoinRef>().left.get()) {
    if (!std::ranges::contains(std::array{JoinType::INNER, JoinType::LEFT}, first->Cast<duckdb::JoinRef>().type))
      return;
  }
  if (first->type != TableReferenceType::TABLE_FUNCTION) return;
  auto& other = join.right->Cast<duckdb::JoinRef>();
  std::swap(join.type, other.type);
  std::swap(join.ref_type, other.ref_type);
  std::swap(join.condition, other.condition);
  std::swap(join.using_columns, other.using_columns);
  std::swap(other.left, other.right);
  std::swap(other.left, join.left);
  std::swap(join.left, join.right);
}

bool KeepsRowsApart(duckdb::SelectNode& select, PlanHost& host) {
  bool has_window = false;
  ForEachExpression(select, [&](const ExpressionPtr& part) { has_window |= Contains(*part, IsWindow); });
  const auto only_sorts = [](const auto& modifier) {
    return modifier->type == duckdb::ResultModifierType::ORDER_MODIFIER;
  };
  return !has_window && !select.sample && std::ranges::all_of(select.modifiers, only_sorts) &&
         !Aggregates(select, host);
}

void AddFlow(Flow& all, const Flow& more) {
  all.is_of_window |= more.is_of_window;
  all.is_grouped |= more.is_grouped && more.is_of_window;
  all.is_distinct |= more.is_distinct;
  all.has_sums |= more.has_sums;
  all.tables.insert(more.tables.begin(), more.tables.end());
  all.whole.insert(more.whole.begin(), more.whole.end());
  all.parts.insert(more.parts.begin(), more.parts.end());
}

}  // namespace

Places::value_type PlaceOf(const ParsedExpression& expression) {
  const duckdb::optional_idx location = expression.GetQueryLocation();
  return {expression.GetExpressionClass(), location.IsValid() ? location.GetIndex() : 0};
}

Part Flow::PartNamed(const std::string& name) const {
  const auto found = parts.find(Lower(name));
  return found == parts.end() ? Part::kNone : found->second;
}

std::vector<const ParsedExpression*> FiltersOf(const duckdb::SelectNode& select) {
  std::vector<const ParsedExpression*> terms;
  const auto add = [&](const ExpressionPtr& condition) {
    if (condition) ForEachConjunct(*condition, [&](const ParsedExpression& term) { terms.push_back(&term); });
  };
  add(select.where_clause);
  ForEachItem(*select.from_table, [&](const duckdb::TableRef& ref) {
    if (ref.type == TableReferenceType::JOIN && ref.Cast<duckdb::JoinRef>().type == JoinType::INNER)
      add(ref.Cast<duckdb::JoinRef>().condition);
  });
  return terms;
}

WindowFlows::WindowFlows(Session& session, SqlText sql)
    : session_(session),
      definitions_(*session.snapshot().definitions),
      statement_(ParseWrite(sql)),
      target_(&definitions_.GetTable(statement_.target)) {
  form_.uses_window = std::ranges::any_of(ParameterNames(sql.text), [](const std::string& name) {
    return name == kParentVersion || name == kCurrentVersion;
  });
  const Names names = {.ctes = &statement_.ctes};
  auto* insert = std::get_if<Insert>(&statement_.body);
  rows_ = insert != nullptr ? OfQuery(*insert->rows, {&names}) : OfMerge(std::get<Merge>(statement_.body), {&names});
  // The window names what to compute again. Its rows are among those that are joined, and may lack a partner there.
  for (auto& [table_id, found] : whole_joins_) {
    if (!form_.windowed.contains(table_id) || table_id == target_->id || found.tables.contains(table_id)) continue;
    form_.partners.insert(found.tables.begin(), found.tables.end());
    lookup_joins_.push_back(found);
  }
}

bool WindowFlows::looks_back() const {
  return std::ranges::any_of(form_.windowed, [&](int64_t table_id) { return form_.lookups.contains(table_id); });
}

Flow WindowFlows::OfMerge(Merge& merge, const Place& place) {
  Flow flow;
  // A MERGE's own condition keeps no row out: it only decides which clause a row is for.
  const bool filters = merge.source && merge.origin != Merge::Origin::kMerge;
  if (merge.source) {
    auto select = SelectAllFrom(merge.source->Copy());
    if (filters && merge.condition) select->where_clause = merge.condition->Copy();
    flow = OfQuery(*made_.emplace_back(std::move(select)), place);
  }
  const auto visit = [&](ExpressionPtr& expression) {
    if (expression) OfExpression(*expression, place, flow);
  };
  if (!filters) visit(merge.condition);
  reads_rows_ = true;
  for (auto& clause : std::views::values(merge.clauses) | std::views::join) {
    visit(clause->condition);
    std::ranges::for_each(clause->update_info ? clause->update_info->expressions : clause->expressions, visit);
  }
  return flow;
}

Flow WindowFlows::OfQuery(duckdb::QueryNode& query, Place place) {
  if (++queries_ > kFollowedQueriesMax)
    Fail(ErrorKind::kLimit, "the statement has more than {} subqueries", kFollowedQueriesMax);
  const Names names = {place.names, &query.cte_map};
  place.names = &names;
  if (query.type == duckdb::QueryNodeType::SELECT_NODE) return OfSelect(query.Cast<duckdb::SelectNode>(), place);
  Flow flow;
  if (query.type == duckdb::QueryNodeType::SET_OPERATION_NODE) {
    auto& operation = query.Cast<duckdb::SetOperationNode>();
    bool has_other_rows = false;
    for (const QueryPtr& side : operation.children) {
      const Flow of_side = OfQuery(*side, place);
      has_other_rows |= !of_side.is_of_window;
      AddFlow(flow, of_side);
    }
    is_unsure_ |= flow.is_of_window && has_other_rows;
    const bool is_union = operation.setop_type == duckdb::SetOperationType::UNION ||
                          operation.setop_type == duckdb::SetOperationType::UNION_BY_NAME;
    if (is_union && operation.setop_all && query.modifiers.empty()) return flow;
    if (is_union && !operation.setop_all && flow.is_of_window && !place.only_selects) deduplication_ = "UNION";
    excludes_rows_ |= !is_union;
  } else if (query.type == duckdb::QueryNodeType::RECURSIVE_CTE_NODE) {
    place.is_filtered = false;
    AddFlow(flow, OfQuery(*query.Cast<duckdb::RecursiveCTENode>().left, place));
    AddFlow(flow, OfQuery(*query.Cast<duckdb::RecursiveCTENode>().right, place));
  }
  is_unsure_ |= flow.is_of_window;
  flow.whole.clear();
  return flow;
}

Flow WindowFlows::OfSelect(duckdb::SelectNode& node, const Place& place) {
  Select select = {node, place};
  FindFilters(select);
  Flow flow = OfFrom(*node.from_table, select);
  ForEachExpression(node, [&](ExpressionPtr& expression) { OfExpression(*expression, place, flow); });
  if (!KeepsRowsApart(node, session_)) form_.totaled.insert(flow.tables.begin(), flow.tables.end());
  if (flow.is_of_window) {
    FindParts(select, flow);
    FindWindowFunctions(select, flow);
  } else if (!KeepsRowsApart(node, session_)) {
    // Totals of a whole table may still be added to the target's, and so stay whole.
    flow.is_grouped = true;
  }
  if (place.is_filtered && !select.filtered_outside) {
    is_unsure_ = flow.is_of_window = true;
    flow.whole.clear();
  }
  return flow;
}

void WindowFlows::FindFilters(Select& select) {
  duckdb::SelectNode& node = select.node;
  for (const ParsedExpression* term : FiltersOf(node)) {
    if (const auto* column = FilterWithin(*term, /*is_any=*/false)) {
      select.filtered.insert(AliasFiltered(select, QualifierOf(*column), true));
    } else if (const auto* partly = FilterWithin(*term, /*is_any=*/true)) {
      select.bypassed.insert(AliasFiltered(select, QualifierOf(*partly), true));
    }
    if (const auto* column = ClockedBy(*term)) select.clocked.insert(AliasFiltered(select, QualifierOf(*column), true));
    if (WindowFilterOn(*term) != nullptr ||
        BoundedBy(*term, ExpressionType::COMPARE_LESSTHANOREQUALTO, kCurrentVersion) != nullptr)
      understood_.insert(term);
  }
  if (!select.place.is_filtered || !KeepsRowsApart(node, session_)) return;
  std::string qualifier;
  for (const ExpressionPtr& item : node.select_list) {
    if (const auto* column = AsVersionColumn(*item)) qualifier = QualifierOf(*column);
  }
  select.filtered.insert(*(select.filtered_outside = AliasFiltered(select, qualifier, false)));
}

std::string WindowFlows::AliasFiltered(const Select& select, const std::string& qualifier, bool prefers_table) const {
  if (!qualifier.empty()) return Lower(qualifier);
  const duckdb::TableRef* chosen = nullptr;
  const auto is_table = [&](const duckdb::TableRef& ref) { return TableNamedBy(ref, select.place.names) != nullptr; };
  ForEachItem(*select.node.from_table, [&](const duckdb::TableRef& ref) {
    if (ref.type != TableReferenceType::BASE_TABLE && ref.type != TableReferenceType::SUBQUERY) return;
    if (chosen == nullptr || (prefers_table && is_table(ref) && !is_table(*chosen))) chosen = &ref;
  });
  return chosen != nullptr ? Lower(AliasOf(*chosen)) : "";
}

Flow WindowFlows::OfFrom(duckdb::TableRef& ref, Select& select) {
  if (ref.type == TableReferenceType::JOIN) return OfJoin(ref.Cast<duckdb::JoinRef>(), select);
  const std::string alias = Lower(AliasOf(ref));
  Place place = select.place;
  place.is_filtered = select.filtered.contains(alias);
  Flow flow;
  if (ref.type == TableReferenceType::BASE_TABLE) {
    flow = OfName(ref.Cast<duckdb::BaseTableRef>(), place, select);
  } else if (ref.type == TableReferenceType::SUBQUERY) {
    flow = OfQuery(*ref.Cast<duckdb::SubqueryRef>().subquery->node, place);
  } else if (ref.type == TableReferenceType::PIVOT) {
    flow = OfFrom(*ref.Cast<duckdb::PivotRef>().source, select);
    flow.is_grouped = is_unsure_ = true;
  } else if (ref.type == TableReferenceType::TABLE_FUNCTION) {
    form_.is_repeatable &= FileFunctionOf(ref.Cast<duckdb::TableFunctionRef>()).empty();
    if (const Table* table = definitions_.FindTable(TableOfDiff(ref).value_or(""))) {
      form_.lookups.insert(table->id);
      form_.is_repeatable = false;
    }
  }
  reads_rows_ |= ref.type == TableReferenceType::BASE_TABLE || ref.type == TableReferenceType::TABLE_FUNCTION;
  ForEachExpression(ref, [&](ExpressionPtr& expression) { OfExpression(*expression, select.place, flow); });
  if (!ref.column_name_alias.empty()) flow.aggregates.clear();
  if (ref.sample && flow.is_of_window) NotePerWindow(select, "a sample");
  form_.is_repeatable &= !ref.sample;
  if (select.clocked.contains(alias) && flow.tables.size() == 1) form_.clocked.insert(*flow.tables.begin());
  select.items.push_back({alias, TableNamedBy(ref, place.names), flow.is_of_window, !flow.tables.empty()});
  return flow;
}

Flow WindowFlows::OfJoin(duckdb::JoinRef& join, Select& select) {
  JoinFunctionFirst(join);
  const bool only_selects = join.type == JoinType::SEMI || join.type == JoinType::ANTI;
  const size_t first_item = select.items.size();
  const Flow left = OfFrom(*join.left, select);
  const size_t left_items = select.items.size();
  const bool outer_only_selects = std::exchange(select.place.only_selects, select.place.only_selects || only_selects);
  const Flow right = OfFrom(*join.right, select);
  select.place.only_selects = outer_only_selects;
  Flow flow = left;
  flow.aggregates.clear();
  if (only_selects) {
    select.items.resize(left_items);
    flow.tables.insert(right.tables.begin(), right.tables.end());
    excludes_rows_ |= join.type == JoinType::ANTI;
    // It may leave out the rows that it has had before.
    if (join.type == JoinType::ANTI) std::erase_if(flow.whole, [&](int64_t id) { return right.tables.contains(id); });
    is_unsure_ |= right.is_of_window;
  } else {
    AddFlow(flow, right);
  }
  if (left.is_of_window || right.is_of_window) flow.whole.clear();
  if (join.condition) OfExpression(*join.condition, select.place, flow);
  if (only_selects) return flow;
  if (!left.is_of_window && !right.is_of_window) {
    for (size_t index = first_item; index < select.items.size() && join.type == JoinType::INNER; ++index) {
      const Item& item = select.items[index];
      const bool is_left = index < left_items;
      LookupJoin found = JoinFound(join, is_left, (is_left ? right : left).tables, select);
      found.filtered_alias = item.alias;
      if (item.table != nullptr && !found.tables.empty() && !select.place.only_selects)
        whole_joins_.emplace(item.table->id, std::move(found));
    }
    return flow;
  }
  if (left.is_of_window && right.is_of_window) {
    NotePerWindow(select, "a join");
    return flow;
  }
  const Flow& window = left.is_of_window ? left : right;
  const std::set<int64_t>& others = (left.is_of_window ? right : left).tables;
  const bool keeps_window_side =
      join.type == JoinType::INNER || join.type == (left.is_of_window ? JoinType::LEFT : JoinType::RIGHT);
  const bool is_by_place = join.ref_type == duckdb::JoinRefType::POSITIONAL ||
                           (join.ref_type == duckdb::JoinRefType::ASOF && right.is_of_window);
  is_unsure_ |= !keeps_window_side || is_by_place;
  // Then the window only names the keys to compute again.
  const bool names_keys =
      (window.is_grouped || window.is_distinct) &&
      std::ranges::any_of(window.tables, [&](int64_t table_id) { return others.contains(table_id); });
  LookupJoin found = JoinFound(join, left.is_of_window, others, select);
  if (join.type != JoinType::INNER || is_by_place || names_keys || found.tables.empty() || select.place.only_selects)
    return flow;
  form_.partners.insert(found.tables.begin(), found.tables.end());
  lookup_joins_.push_back(std::move(found));
  return flow;
}

LookupJoin WindowFlows::JoinFound(duckdb::JoinRef& join, bool is_window_left, std::set<int64_t> others,
                                  const Select& select) const {
  others.erase(target_->id);
  LookupJoin found = {&select.node, &join, is_window_left, std::move(others), {}, select.filtered_outside};
  for (const Names* names = select.place.names; names != nullptr; names = names->outer)
    found.ctes.push_back(names->ctes);
  return found;
}

Flow WindowFlows::OfName(duckdb::BaseTableRef& named, const Place& place, Select& select) {
  const std::string name = DottedName(named);
  Place inner = place;
  for (const Names* names = place.names; names != nullptr; names = names->outer) {
    for (size_t index = 0; auto& [cte_name, cte] : names->ctes->map) {
      if (index++ >= names->visible || !EqualsIgnoringCase(cte_name, name)) continue;
      const Names earlier = {names->outer, names->ctes, index - 1};
      inner.names = &earlier;
      return OfQuery(*cte->query->node, inner);
    }
  }
  if (const Table* table = TableNamedBy(named, nullptr))
    return OfTable(*table, named, place.is_filtered, select.bypassed.contains(Lower(AliasOf(named))));
  const auto view = definitions_.views.find(name);
  form_.is_repeatable &= !name.starts_with("system.");
  if (view == definitions_.views.end() || ++inner.depth > std::ssize(definitions_.views)) return {};
  inner.names = nullptr;
  Flow flow = OfQuery(*made_.emplace_back(ParseQuery({view->second})), inner);
  if (select.bypassed.contains(Lower(AliasOf(named)))) form_.bypassed.insert(flow.whole.begin(), flow.whole.end());
  if (named.at_clause && IsParameter(*named.at_clause->ExpressionMutable(), kParentVersion)) {
    form_.windowed.insert(flow.tables.begin(), flow.tables.end());
    is_unsure_ = excludes_rows_ = true;
  }
  return flow;
}

Flow WindowFlows::OfTable(const Table& table, duckdb::BaseTableRef& named, bool is_filtered, bool is_bypassed) {
  const auto is_as_of = [&](const char* parameter) {
    return named.at_clause && IsParameter(*named.at_clause->ExpressionMutable(), parameter);
  };
  const bool has_all_versions = named.at_clause && named.at_clause->Unit().starts_with(kAtAllVersions);
  Flow flow = {.is_of_window = is_filtered, .tables = {table.id}};
  reads_keyed_table_ |= table.has_key();
  if (is_filtered || is_bypassed || is_as_of(kParentVersion)) form_.windowed.insert(table.id);
  if (is_bypassed && !is_filtered) form_.bypassed.insert(table.id);
  is_unsure_ |= has_all_versions || is_as_of(kParentVersion) ||
                (named.at_clause && named.at_clause->Unit().ends_with(kAtPrevious));
  // A rebuild gives its rows other versions.
  form_.is_repeatable &= !named.at_clause;
  if (is_filtered) {
    hides_changes_ |= table.has_key() && !has_all_versions;
  } else if (table.id == target_->id) {
    form_.reads_target = true;
  } else {
    form_.lookups.insert(table.id);
    if (is_as_of(kCurrentVersion)) form_.timed.insert(table.id);
    if (!named.at_clause || is_as_of(kCurrentVersion)) flow.whole = {table.id};
  }
  return flow;
}

void WindowFlows::OfExpression(ParsedExpression& expression, const Place& place, Flow& flow) {
  if (understood_.contains(&expression)) return;
  form_.reads_clock |= ReadsClock(expression);
  form_.is_repeatable &= !DrawsLots(expression);
  if (const auto* column = As<duckdb::ColumnRefExpression>(expression))
    form_.is_repeatable &= !std::ranges::contains(std::array{"ingest_ms", "last_tid"}, Lower(column->GetColumnName()));
  if (IsParameter(expression, kParentVersion) || IsParameter(expression, kCurrentVersion)) {
    is_unsure_ = true;
    flow.whole.clear();
    names_commit_ |= IsParameter(expression, kCurrentVersion);
  }
  if (auto* subquery = As<duckdb::SubqueryExpression>(expression)) {
    const Flow inner = OfQuery(*subquery->subquery->node, {place.names, false, true, place.depth});
    flow.tables.insert(inner.tables.begin(), inner.tables.end());
    is_unsure_ |= inner.is_of_window;
    excludes_rows_ |= subquery->subquery_type != duckdb::SubqueryType::SCALAR;
    const bool may_skip_old_rows = inner.is_of_window || std::ranges::any_of(inner.tables, [&](int64_t table_id) {
                                     return flow.whole.contains(table_id);
                                   });
    if (may_skip_old_rows) flow.whole.clear();
  }
  ForEachChild(expression, [&](ExpressionPtr& part) { OfExpression(*part, place, flow); });
}

const Table* WindowFlows::TableNamedBy(const duckdb::TableRef& ref, const Names* names) const {
  if (ref.type != TableReferenceType::BASE_TABLE) return nullptr;
  const std::string name = DottedName(ref.Cast<duckdb::BaseTableRef>());
  for (; names != nullptr; names = names->outer) {
    if (names->ctes->map.contains(name)) return nullptr;
  }
  if (definitions_.views.contains(name)) return nullptr;
  return definitions_.tables.contains(name) ? definitions_.FindTable(name) : definitions_.FindTableOfView(name);
}

}  // namespace ingot
