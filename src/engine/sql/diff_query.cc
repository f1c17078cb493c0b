#include "engine/sql/diff_query.h"

#include "base/core/text.h"
#include "engine/sql/names.h"
#include "engine/sql/parse.h"
#include "storage/catalog/erasures.h"

namespace ingot {
namespace {

constexpr auto kDiffUsage =
    "write DIFF(table, from) or DIFF(table, from, to), each with a seal's name in quotes or a version, and perhaps "
    "key := 'a, b'";

// The table at one of the two moments.
struct DiffSide {
  const Table* table = nullptr;
  const Seal* seal = nullptr;
  std::string as_of;
};

struct DiffColumn {
  const Column* before;
  const Column* after;
  bool is_key = false;
};

DiffSide SideOf(PlanHost& host, const std::string& name, const std::optional<duckdb::Value>& moment) {
  const Definitions& definitions = *host.snapshot().definitions;
  if (moment && moment->type().id() == duckdb::LogicalTypeId::VARCHAR) {
    const Seal& seal = host.SealNamed(moment->ToString());
    return {&SealedTableNamed(seal, definitions, name), &seal, "VERSION AS OF " + QuoteString(seal.name)};
  }
  if (moment && !moment->type().IsIntegral()) Fail(ErrorKind::kInvalid, "{}", kDiffUsage);
  return {&definitions.GetTable(name), nullptr, moment ? "VERSION AS OF " + moment->ToString() : ""};
}

// Those that both have. A view's ids are only places.
std::vector<DiffColumn> CommonColumns(const Table& before, const Table& after) {
  std::vector<DiffColumn> columns;
  for (const Column& column : after.columns) {
    const auto same = before.id == after.id && !after.is_derived()
                          ? std::ranges::find(before.columns, column.id, &Column::id)
                          : std::ranges::find(before.columns, column.name, &Column::name);
    if (same != before.columns.end() && !column.IsHidden()) columns.push_back({&*same, &column});
  }
  return columns;
}

// The places of its columns that are not aggregates. Nothing unless it ends with a GROUP BY.
std::optional<std::vector<size_t>> GroupedPlacesOf(PlanHost& host, const duckdb::QueryNode& query) {
  if (query.type != duckdb::QueryNodeType::SELECT_NODE) return std::nullopt;
  const auto& select = query.Cast<duckdb::SelectNode>();
  if (select.groups.group_expressions.empty() &&
      select.aggregate_handling != duckdb::AggregateHandling::FORCE_AGGREGATES)
    return std::nullopt;
  const auto is_aggregate = [&](const duckdb::ParsedExpression& part) {
    const auto* call = As<duckdb::FunctionExpression>(part);
    return IsWindow(part) || (call != nullptr && host.IsAggregate(call->function_name));
  };
  std::vector<size_t> places;
  for (const auto& [place, item] : std::views::enumerate(select.select_list)) {
    if (!Contains(*item, is_aggregate)) places.push_back(place);
  }
  return places;
}

// The names that a query or its sources, at any depth, group by or have in a key.
void AddKeyNames(PlanHost& host, const Definitions& definitions, duckdb::QueryNode& query, std::set<std::string>& seen,
                 std::set<std::string>& names) {
  const auto add_groups = [&](const duckdb::QueryNode& part) {
    for (const size_t place : GroupedPlacesOf(host, part).value_or(std::vector<size_t>()))
      names.insert(Lower(part.Cast<duckdb::SelectNode>().select_list[place]->GetName()));
  };
  add_groups(query);
  for (const auto& [name, cte] : query.cte_map.map) add_groups(*cte->query->node);
  DeepWalk{.on_table = [&](duckdb::TableRef& ref) {
    if (ref.type == duckdb::TableReferenceType::SUBQUERY) add_groups(*ref.Cast<duckdb::SubqueryRef>().subquery->node);
    if (ref.type != duckdb::TableReferenceType::BASE_TABLE) return;
    const std::string name = DottedName(ref.Cast<duckdb::BaseTableRef>());
    const Table* table = definitions.FindTable(name);
    if (!seen.insert(name).second) return;
    if (table != nullptr) std::ranges::transform(table->key, std::inserter(names, names.end()), Lower);
    if (definitions.views.contains(name) || (table != nullptr && table->is_derived()))
      AddKeyNames(host, definitions,
                  *ParseQuery({table != nullptr ? definitions.GetTask(name).sql : definitions.views.at(name)}), seen,
                  names);
  }}(query);
}

std::vector<std::string> NaturalKeyOf(PlanHost& host, const DiffSide& side) {
  const Table& table = *side.table;
  if (table.has_key() && !table.is_derived()) return table.key;
  std::vector<std::string> key;
  std::set<std::string> key_names;
  if (table.is_derived()) {
    const Definitions& definitions = *(side.seal != nullptr ? side.seal->lake : host.snapshot()).definitions;
    const QueryPtr query = ParseQuery({definitions.GetTask(table.name).sql});
    const std::optional<std::vector<size_t>> grouped = GroupedPlacesOf(host, *query);
    if (grouped && std::ssize(query->Cast<duckdb::SelectNode>().select_list) ==
                       std::ranges::count(table.columns, false, &Column::IsHidden)) {
      for (const size_t place : *grouped) key.push_back(table.columns[place].name);
      return key;
    }
    std::set<std::string> seen;
    AddKeyNames(host, definitions, *query, seen, key_names);
  }
  for (const Column& column : table.columns) {
    const bool is_label = !column.IsAmount() || (column.type.contains("INT") && key_names.contains(Lower(column.name)));
    if (is_label && !column.IsHidden()) key.push_back(column.name);
  }
  return key;
}

// Its rows within the other side's seal, in the columns c0, c1 and so on. A seal keeps the amounts of rows that have
// been erased from the table, and they call for no adjustment.
std::string SideSql(PlanHost& host, const std::string& name, const DiffSide& side, const DiffSide& other,
                    const std::vector<DiffColumn>& columns, bool is_before) {
  std::vector<std::string> renamed(kSystemColumnNames.begin(), kSystemColumnNames.end());
  std::vector<std::string> values;
  for (const auto& [place, column] : std::views::enumerate(columns)) {
    // The seal's condition has the names of its own time.
    const std::string alias = QuoteName((is_before ? column.after : column.before)->name);
    renamed.push_back(std::format("{} AS {}", QuoteName((is_before ? column.before : column.after)->name), alias));
    values.push_back(std::format("{} AS c{}", alias, place));
  }
  std::vector<std::string> conditions = {"true"};
  if (other.seal != nullptr && other.seal->table_id == other.table->id && !other.seal->filter.empty() &&
      (!is_before || side.seal == nullptr))
    conditions.push_back(std::format("(\n{}\n)", other.seal->filter));
  if (const std::vector<std::string> tids = TidsOfErasures(host.database()); side.seal != nullptr && !tids.empty())
    conditions.push_back(std::format("last_tid NOT IN ({})", Join(tids | std::views::transform(QuoteString), ", ")));
  return std::format("SELECT {}, {} AS side FROM (SELECT {} FROM {} {}) WHERE {}", Join(values, ", "),
                     is_before ? -1 : 1, Join(renamed, ", "), NameInSql(name), side.as_of, Join(conditions, " AND "));
}

std::string DeltaSql(const Column& column, const std::string& name) {
  const std::string cast = column.type.contains("INT") ? "::HUGEINT" : "";
  return std::format("coalesce(came.{0}{1}, 0) - coalesce(gone.{0}{1}, 0)", name, cast);
}

// Equal rows cancel out. One that has gone and one that has come are a change if their key is theirs alone.
std::string DiffSql(PlanHost& host, const std::string& name, const DiffSide& before, const DiffSide& after,
                    const std::vector<DiffColumn>& columns) {
  std::vector<std::string> keys;
  std::vector<std::string> shown_keys;
  std::vector<std::string> shown;
  std::string is_pair = "gone.pair = came.pair";
  for (const auto& [place, column] : std::views::enumerate(columns)) {
    const std::string alias = std::format("c{}", place);
    const std::string& title = column.after->name;
    if (column.is_key) {
      keys.push_back(alias);
      is_pair += std::format(" AND gone.{0} IS NOT DISTINCT FROM came.{0}", alias);
      shown_keys.push_back(std::format("coalesce(came.{0}, gone.{0}) AS {1}", alias, QuoteName(title)));
      continue;
    }
    shown.push_back(std::format("gone.{0} AS {1}, came.{0} AS {2}", alias, QuoteName("before_" + title),
                                QuoteName("after_" + title)));
    if (column.after->IsNumber())
      shown.push_back(std::format("{} AS {}", DeltaSql(*column.after, alias), QuoteName("delta_" + title)));
  }
  shown.insert(shown.begin(), shown_keys.begin(), shown_keys.end());
  return std::format(
      R"(WITH diff_counts AS (SELECT * EXCLUDE (side), count(*) FILTER (side < 0) AS was, count(*) FILTER (side > 0) AS now
                                FROM ({0} UNION ALL {1}) GROUP BY ALL),
              diff_rows AS (SELECT *, unnest(range(abs(now - was))) AS copy
                              FROM (SELECT *, CASE WHEN sum(was) OVER of_key = 1 AND sum(now) OVER of_key = 1 THEN 0
                                                   ELSE sign(now - was) END AS pair
                                      FROM diff_counts WINDOW of_key AS ({2})))
         SELECT CASE WHEN gone.pair IS NULL THEN 'added' WHEN came.pair IS NULL THEN 'removed' ELSE 'changed' END AS change, {3}
           FROM (FROM diff_rows WHERE now < was) AS gone FULL JOIN (FROM diff_rows WHERE now > was) AS came ON {4})",
      SideSql(host, name, before, after, columns, true), SideSql(host, name, after, before, columns, false),
      keys.empty() ? "" : "PARTITION BY " + Join(keys, ", "), Join(shown, ", "), is_pair);
}

const duckdb::FunctionExpression* CallOfDiff(const duckdb::TableRef& ref) {
  if (ref.type != duckdb::TableReferenceType::TABLE_FUNCTION) return nullptr;
  const auto* call = As<duckdb::FunctionExpression>(std::as_const(*ref.Cast<duckdb::TableFunctionRef>().function));
  return call != nullptr && EqualsIgnoringCase(call->function_name, "diff") ? call : nullptr;
}

}  // namespace

std::optional<std::string> TableOfDiff(const duckdb::TableRef& ref) {
  const duckdb::FunctionExpression* call = CallOfDiff(ref);
  if (call == nullptr) return std::nullopt;
  if (call->children.size() >= 2) {
    const duckdb::ParsedExpression& first = *call->children.front();
    if (const auto* name = As<duckdb::ColumnRefExpression>(first)) return Lower(Join(name->column_names, "."));
    if (const auto* text = As<duckdb::ConstantExpression>(first)) return Lower(text->value.ToString());
  }
  FailAt(PositionOf(ref.query_location), "{}", kDiffUsage);
}

void ExpandDiff(TableRefPtr& ref, PlanHost& host, const ExpressionVisitor& bind) {
  const std::optional<std::string> name = TableOfDiff(*ref);
  if (!name) return;
  const std::string sql = At(PositionOf(ref->query_location), [&] {
    std::vector<std::optional<duckdb::Value>> moments;
    std::optional<std::vector<std::string>> key;
    for (const ExpressionPtr& given : CallOfDiff(*ref)->children | std::views::drop(1)) {
      ExpressionPtr argument = given->Copy();
      bind(argument);
      while (auto* cast = As<duckdb::CastExpression>(*argument)) argument = std::move(cast->child);
      const auto* constant = As<duckdb::ConstantExpression>(*argument);
      const bool is_key = EqualsIgnoringCase(given->GetAlias(), "key");
      if (constant == nullptr || constant->value.IsNull() || (!is_key && (given->HasAlias() || moments.size() == 2)))
        Fail(ErrorKind::kInvalid, "{}", kDiffUsage);
      is_key ? void(key = Split(constant->value.ToString(), ',')) : void(moments.emplace_back(constant->value));
    }
    if (moments.empty()) Fail(ErrorKind::kInvalid, "{}", kDiffUsage);
    moments.resize(2);
    const DiffSide before = SideOf(host, *name, moments[0]);
    const DiffSide after = SideOf(host, *name, moments[1]);
    std::vector<DiffColumn> columns = CommonColumns(*before.table, *after.table);
    for (const Column& column : before.table->columns) {
      if (!column.IsAmount() || column.IsHidden() || std::ranges::contains(columns, &column, &DiffColumn::before))
        continue;
      Fail(ErrorKind::kInvalid,
           "{} no longer has its column {}, so a difference in that would not show; compare the two with a query of "
           "your own",
           *name, column.name);
    }
    if (columns.empty()) Fail(ErrorKind::kInvalid, "{} has none of the columns that it had", *name);
    for (const std::string& wanted : key ? *key : NaturalKeyOf(host, after)) {
      const auto found = std::ranges::find(columns, after.table->FindColumn(StripBlanks(wanted)), &DiffColumn::after);
      if (found != columns.end()) found->is_key = true;
      if (found == columns.end() && key)
        Fail(ErrorKind::kInvalid, "the key of DIFF names {}, which {} lacks", wanted, *name);
    }
    return DiffSql(host, *name, before, after, columns);
  });
  TableRefPtr expanded = Subquery(ParseStoredQuery(sql, ref->query_location), ref->alias.empty() ? "diff" : ref->alias);
  expanded->column_name_alias = std::move(ref->column_name_alias);
  expanded->sample = std::move(ref->sample);
  expanded->query_location = ref->query_location;
  ref = std::move(expanded);
}

}  // namespace ingot
