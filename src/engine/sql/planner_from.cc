// The Planner's part for FROM clauses.
#include "base/core/hash.h"
#include "base/core/limits.h"
#include "base/core/text.h"
#include "engine/sql/allowed_functions.h"
#include "engine/sql/diff_query.h"
#include "engine/sql/duckdb_faults.h"
#include "engine/sql/guards.h"
#include "engine/sql/metric_queries.h"
#include "engine/sql/parse.h"
#include "engine/sql/planner.h"
#include "engine/sql/tree.h"
#include "storage/auth/audit.h"
#include "storage/auth/callers.h"

namespace ingot {
namespace {

using duckdb::JoinType;
using duckdb::TableReferenceType;

bool IsTaken(const std::string& alias, const std::vector<Shape>& shapes) {
  return std::ranges::any_of(shapes, [&](const Shape& shape) { return EqualsIgnoringCase(shape.alias, alias); });
}

std::optional<duckdb::Value> ValueOf(const duckdb::ParsedExpression& expression) {
  // A typed literal such as TIMESTAMP '…' is a cast of text.
  if (const auto* cast = As<duckdb::CastExpression>(expression)) return ValueOf(*cast->child);
  const auto* constant = As<duckdb::ConstantExpression>(expression);
  return constant != nullptr ? std::optional(constant->value) : std::nullopt;
}

// A seal has the plain views of its time.
const Definitions& DefinitionsOfView(const std::string& name, const ReadPoint& point, const Snapshot& present) {
  return point.seal != nullptr && point.seal->lake.definitions->views.contains(name) ? *point.seal->lake.definitions
                                                                                     : *present.definitions;
}

}  // namespace

void Planner::PlanFrom(TableRefPtr& ref, FromScope& from) {
  if (ref->type == TableReferenceType::JOIN) {
    PlanJoin(ref->Cast<duckdb::JoinRef>(), from);
    return;
  }
  // An item may refer to those before it.
  std::optional<GuardedInput> lateral = InputOf(from.shapes);
  if (lateral) lateral->is_enclosing = true;
  std::swap(scope_.enclosing, lateral);
  Shape shape = PlanItem(ref, from);
  ForEachExpression(*ref, [&](ExpressionPtr& expression) {
    PlanExpression(expression);
    if (scope_.enclosing && ref->type != TableReferenceType::PIVOT) GuardExpression(expression, *scope_.enclosing);
  });
  std::swap(scope_.enclosing, lateral);
  shape.alias = AliasOf(*ref);
  for (const std::string& name : ref->column_name_alias) shape.names.push_back(Lower(name));
  shape.has_all_names &= ref->column_name_alias.empty();
  // What was added to a row must not show where an alias stands for all of it, as in to_json(t), or shift #3.
  const std::string alias = Lower(shape.alias);
  const bool used_whole = from.bare_names.contains(alias) && !std::ranges::contains(shape.names, alias);
  if (!shape.hidden.empty() && (used_whole || from.bare_names.contains("#"))) {
    NoteGap(from.carries && shape.has_row_ids, "a whole row as a value");
    Conceal(ref, shape, SystemColumns::kAll);
  }
  facts_.trace.is_volatile |= ref->sample != nullptr;
  from.shapes.push_back(std::move(shape));
}

void Planner::PlanJoin(duckdb::JoinRef& join, FromScope& from) {
  const size_t first = from.shapes.size();
  if (join.ref_type == duckdb::JoinRefType::POSITIONAL || join.type == JoinType::RIGHT ||
      join.type == JoinType::OUTER) {
    from.filter_applies_early = false;
  }
  PlanFrom(join.left, from);
  from.filter_applies_early = false;
  const size_t first_right = from.shapes.size();
  PlanFrom(join.right, from);
  const std::span<Shape> joined = std::span(from.shapes).subspan(first);
  if (join.ref_type == duckdb::JoinRefType::NATURAL) {
    JoinOnOwnColumns(join, joined.first(first_right - first), joined.subspan(first_right - first));
    NoteGap(from.carries && join.using_columns.empty(), "a NATURAL JOIN");
  }
  AvoidFaults(join);
  if (join.condition) PlanExpression(join.condition);
  // DuckDB has no outer join whose condition refers to an enclosing query.
  if (const std::optional<GuardedInput> input = InputOf(joined); input && !input->is_enclosing) {
    if (join.condition) GuardCondition(join.condition, *input);
    for (const auto& [side, other_side] : {std::tie(join.left, join.right), std::tie(join.right, join.left)}) {
      if (!join.using_columns.empty() && AliasOf(*side) == input->alias)
        GuardUsing(side, *input, *other_side, join.using_columns);
    }
  }
  if (join.type == JoinType::SEMI || join.type == JoinType::ANTI) from.shapes.resize(first_right);
}

// Keeps a NATURAL JOIN off the system and hidden columns.
void Planner::JoinOnOwnColumns(duckdb::JoinRef& join, std::span<Shape> left, std::span<Shape> right) {
  if (std::ranges::all_of(left, &Shape::has_all_names) && std::ranges::all_of(right, &Shape::has_all_names)) {
    for (const std::string& name : left | std::views::transform(&Shape::names) | std::views::join) {
      const auto has_it = [&](const Shape& shape) { return std::ranges::contains(shape.names, name); };
      if (std::ranges::any_of(right, has_it) && !std::ranges::contains(join.using_columns, name)) {
        join.using_columns.push_back(name);
      }
    }
  }
  if (!join.using_columns.empty()) {
    join.ref_type = duckdb::JoinRefType::REGULAR;
  } else if (right.size() == 1) {
    Conceal(join.right, right.front(), SystemColumns::kNone);
  } else {
    FailAt(PositionOf(join.query_location), "give the right side of this NATURAL JOIN an alias");
  }
}

Shape Planner::PlanItem(TableRefPtr& ref, FromScope& from) {
  const std::optional<size_t> position = PositionOf(ref->query_location);
  ExpandMetricFunction(ref);
  // Its errors would tell of the table's columns.
  if (const auto table = TableOfDiff(*ref); table && scope_.views.empty()) host_.rights().RequireTable(*table);
  ExpandDiff(ref, host_, [&](ExpressionPtr& argument) { PlanExpression(argument); });
  switch (ref->type) {
    case TableReferenceType::BASE_TABLE:
      return PlanName(ref, from);
    case TableReferenceType::SUBQUERY:
      if (ref->alias.empty()) {
        // The names that DuckDB would give.
        ref->alias = "unnamed_subquery" + (++unnamed_subqueries_ == 1 ? "" : std::to_string(unnamed_subqueries_));
      }
      return Plan(ref->Cast<duckdb::SubqueryRef>().subquery->node, {.carries = from.carries});
    case TableReferenceType::TABLE_FUNCTION:
      CheckTableFunction(ref->Cast<duckdb::TableFunctionRef>());
      if (const std::string_view function = FileFunctionOf(ref->Cast<duckdb::TableFunctionRef>()); !function.empty())
        NoteGap(from.carries, std::string(function).c_str());
      // A view has the rights of whoever made it.
      if (scope_.views.empty()) CheckFileAccess(ref->Cast<duckdb::TableFunctionRef>(), host_.rights());
      if (input_.guarded) ExposeJsonParsing(ref->Cast<duckdb::TableFunctionRef>());
      return {};
    case TableReferenceType::PIVOT: {
      // A pivot groups by every column that it does not name, which must not be the system columns.
      NoteGap(from.carries, "a PIVOT or UNPIVOT");
      TableRefPtr& source = ref->Cast<duckdb::PivotRef>().source;
      const std::string alias = AliasOf(*source);
      QueryPtr rows = SelectAllFrom(std::move(source));
      Plan(rows, {.system_columns = SystemColumns::kNone});
      source = Subquery(std::move(rows), alias);
      return {};
    }
    case TableReferenceType::SHOW_REF:
      if (!ref->Cast<duckdb::ShowRef>().query) FailAt(position, "SHOW cannot stand inside a query");
      Plan(ref->Cast<duckdb::ShowRef>().query, {.system_columns = SystemColumns::kAll});
      return {};
    case TableReferenceType::EXPRESSION_LIST:
    case TableReferenceType::EMPTY_FROM:
      return {};
    default:
      FailAt(position, "this cannot stand in FROM");
  }
}

Shape Planner::PlanName(TableRefPtr& ref, FromScope& from) {
  auto& named = ref->Cast<duckdb::BaseTableRef>();
  const std::string name = DottedName(named);
  if (const auto cte = scope_.ctes.find(name); cte != scope_.ctes.end() && named.schema_name.empty()) {
    if (named.at_clause) FailAt(PositionOf(named.query_location), "{} is not a table, and has no versions", name);
    return cte->second;
  }
  std::pair<TableRefPtr, Shape> resolved = At(PositionOf(named.query_location), [&] { return Resolve(named, from); });
  TableRefPtr& item = resolved.first;
  item->alias = named.alias;
  if (named.alias.empty()) {
    item->alias = IsTaken(named.table_name, from.shapes) ? name : named.table_name;
    scope_.aliases[name] = item->alias;
  }
  item->column_name_alias = std::move(named.column_name_alias);
  item->sample = std::move(named.sample);
  item->query_location = named.query_location;
  ref = std::move(item);
  return std::move(resolved.second);
}

std::pair<TableRefPtr, Shape> Planner::Resolve(duckdb::BaseTableRef& named, const FromScope& from) {
  const std::string name = DottedName(named);
  if (const auto relation = relations_.find(named.at_clause ? named.at_clause->Unit() : name);
      relation != relations_.end()) {
    return {relation->second.first->Copy(), relation->second.second};
  }
  const Definitions& definitions = *host_.snapshot().definitions;
  const Table* of_view = definitions.FindTableOfView(name);
  audit::NoteTable(host_.rights(), name);
  const bool needs_right = scope_.views.empty() && (of_view == nullptr || !host_.rights().MayUse(of_view->name));
  const bool reads_own_part = needs_right && HasOwnPart(name) && !host_.rights().MayUse(name);
  if (needs_right && !reads_own_part) host_.rights().RequireTable(name);
  if (name.starts_with("system.")) {
    if (named.at_clause) FailAt(std::nullopt, "{} has no versions", name);
    if (name == kQueryLog && context_.task_revision)
      FailAt(std::nullopt, "{} shows each caller other rows, so no task can read it", name);
    return {InternalTableRef(host_.AddSystemTable(std::format("{}{}", reads_own_part ? kOwnPart : "", name))), {}};
  }
  ReadPoint point = ReadPointOf(named);
  const bool is_sealed = point.seal != nullptr && point.seal->lake.definitions->tables.contains(name);
  if (DefinitionsOfView(name, point, host_.snapshot()).views.contains(name) && !is_sealed)
    return ExpandView(named, point, from.carries);

  const Table& table = point.seal != nullptr ? SealedTableNamed(*point.seal, definitions, name)
                       : of_view != nullptr  ? *of_view
                                             : definitions.GetTable(name);
  if (point.all_versions && !table.has_key()) {
    FailAt(std::nullopt, "ALL VERSIONS needs a table with a PRIMARY KEY, and {} has none", table.name);
  }
  const std::optional<int64_t> needed_after = VersionsNeededAfter(named, from);
  point.needed_after = from.filter_applies_early ? needed_after : std::nullopt;
  std::pair<TableRefPtr, Shape> resolved = TableResolver(host_, context_, input_, facts_).Resolve(table, point);
  NoteGap(from.carries && point.seal != nullptr, "a seal");
  if (point.seal != nullptr && table.id == point.seal->table_id && !point.seal->filter.empty()) {
    auto rows = SelectAllFrom(std::move(resolved.first));
    rows->where_clause = ParseStoredExpression(point.seal->filter);
    PlanExpression(rows->where_clause);
    resolved.first = Subquery(std::move(rows), "");
  }
  resolved.second.is_windowed = needed_after.has_value();
  if (from.carries) facts_.trace.tables.insert(table.id);
  return resolved;
}

std::pair<TableRefPtr, Shape> Planner::ExpandView(const duckdb::BaseTableRef& named, const ReadPoint& point,
                                                  bool carries) {
  const std::string name = DottedName(named);
  if (point.all_versions) FailAt(std::nullopt, "ALL VERSIONS needs a table, and {} is a view", name);
  if (std::ranges::contains(scope_.views, name)) {
    FailAt(std::nullopt, "the view {} would read itself: {} -> {}", name, Join(scope_.views, " -> "), name);
  }
  if (scope_.views.size() == kViewDepthMax)
    Fail(ErrorKind::kLimit, "views are nested more than {} deep", kViewDepthMax);
  const Definitions& definitions = DefinitionsOfView(name, point, host_.snapshot());
  const std::string& sql = definitions.views.at(name);
  if (&definitions == host_.snapshot().definitions.get()) facts_.inputs.views[name] = HashOf(sql);

  Scope outer = std::exchange(scope_, {.views = scope_.views, .view_point = point});
  scope_.views.push_back(name);
  QueryPtr query = ParseStoredQuery(sql, named.query_location);
  Shape shape = Plan(query, {.carries = carries});
  scope_ = std::move(outer);
  return {Subquery(std::move(query), ""), std::move(shape)};
}

ReadPoint Planner::ReadPointOf(duckdb::BaseTableRef& named) {
  ReadPoint point = scope_.view_point;
  if (!named.at_clause) return point;
  const std::string& unit = named.at_clause->Unit();
  point.is_named = true;
  point.all_versions = unit.starts_with(kAtAllVersions);
  point.previous |= unit.ends_with(kAtPrevious);
  if (!unit.ends_with(kAtVersion) && !unit.ends_with(kAtTimestamp)) return point;

  ExpressionPtr& operand = named.at_clause->ExpressionMutable();
  const std::optional<size_t> position = PositionOf(operand->GetQueryLocation());
  // Another table's versions are not comparable with the window's: a backlog or a rebuild shifts them.
  if (!context_.lookups.empty() && IsParameter(*operand, kCurrentVersion))
    return {.is_named = true, .all_versions = point.all_versions};
  PlanExpression(operand);
  std::optional<duckdb::Value> value = ValueOf(*operand);
  point.previous = false;
  point.seal = nullptr;
  if (value && value->IsNull()) {
    point.version = 0;
  } else if (unit.ends_with(kAtTimestamp)) {
    point.version = value ? host_.ParseTimeMs(value->ToString()) : std::nullopt;
    if (!point.version) FailAt(position, "{} is not a time such as '2026-03-01T12:00:00Z'", operand->ToString());
  } else if (value && value->type().IsIntegral() && value->DefaultTryCastAs(duckdb::LogicalType::BIGINT)) {
    point.version = value->GetValue<int64_t>();
  } else if (value && value->type().id() == duckdb::LogicalTypeId::VARCHAR) {
    point = {.is_named = true, .all_versions = point.all_versions, .seal = At(position, [&] {
                                                                     return &host_.SealNamed(value->ToString());
                                                                   })};
  } else {
    FailAt(position, "a version is a whole number, as in system.commits, or a seal's name, not {}",
           operand->ToString());
  }
  return point;
}

// The `v` of a WHERE that requires `ingest_ms > v` of this table.
std::optional<int64_t> Planner::VersionsNeededAfter(const duckdb::BaseTableRef& named, const FromScope& from) {
  std::optional<int64_t> after;
  if (from.filter == nullptr || named.sample || !named.column_name_alias.empty()) return after;
  ForEachConjunct(*from.filter, [&](const duckdb::ParsedExpression& term) {
    if (term.GetExpressionType() != duckdb::ExpressionType::COMPARE_GREATERTHAN) return;
    const auto& comparison = term.Cast<duckdb::ComparisonExpression>();
    const auto* column = As<duckdb::ColumnRefExpression>(*comparison.left);
    if (column == nullptr || !EqualsIgnoringCase(column->GetColumnName(), "ingest_ms")) return;
    const auto& parts = column->column_names;
    if (parts.size() > 2 || (parts.size() == 2 && !EqualsIgnoringCase(parts.front(), AliasOf(named)))) return;
    const auto* parameter = As<duckdb::ParameterExpression>(*comparison.right);
    const ExpressionPtr bound = parameter != nullptr ? ParameterValue(*parameter) : comparison.right->Copy();
    const auto* constant = As<duckdb::ConstantExpression>(*bound);
    if (constant != nullptr && constant->value.type() == duckdb::LogicalType::BIGINT) {
      after = constant->value.GetValue<int64_t>();
    }
  });
  return after;
}

}  // namespace ingot
