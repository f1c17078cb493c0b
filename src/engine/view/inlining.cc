#include "engine/view/inlining.h"

#include "base/core/limits.h"
#include "base/core/text.h"
#include "engine/sql/diff_query.h"
#include "engine/sql/location.h"
#include "engine/sql/metric_queries.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"
#include "engine/view/determinism.h"
#include "engine/view/view_plan.h"

namespace ingot {
namespace {

void CheckSize(duckdb::QueryNode& query) {
  if (SourcesOf(query).size() <= kViewSourcesMax) return;
  Fail(ErrorKind::kLimit,
       "a materialized view may read tables {} times, counting each use of a CTE or a view; make a part of it a "
       "materialized view of its own",
       kViewSourcesMax);
}

class Inliner {
 public:
  explicit Inliner(const Definitions& definitions) : definitions_(definitions) {}

  // A recursive one stays where it is, and is null here.
  using Ctes = std::map<std::string, std::shared_ptr<duckdb::CommonTableExpressionInfo>>;

  void Inline(duckdb::QueryNode& query, Ctes ctes) {
    for (auto& [name, cte] : std::exchange(query.cte_map, {}).map) {
      const bool is_recursive = cte->query->node->type == duckdb::QueryNodeType::RECURSIVE_CTE_NODE;
      if (is_recursive) ctes[Lower(name)] = nullptr;
      Inline(*cte->query->node, ctes);
      if (is_recursive) {
        query.cte_map.map[name] = std::move(cte);
      } else {
        ctes[Lower(name)].reset(cte.release());
      }
    }
    const bool is_select = query.type == duckdb::QueryNodeType::SELECT_NODE;
    if (is_select) ForEachItem(query.Cast<duckdb::SelectNode>().from_table, ExpandMetricFunction);
    ForEachInnerQuery(query, [&](QueryPtr& inner, duckdb::SubqueryExpression* /*in*/) { Inline(*inner, ctes); });
    if (!is_select) return;
    std::map<std::string, std::string> aliases;
    ForEachItem(query.Cast<duckdb::SelectNode>().from_table, [&](TableRefPtr& item) {
      if (TableOfDiff(*item))
        RefuseInView(PositionOf(item->query_location), "DIFF, which reads the past", "use a plain view");
      if (item->type != duckdb::TableReferenceType::BASE_TABLE) return;
      const std::string name = DottedName(item->Cast<duckdb::BaseTableRef>());
      const bool has_alias = !item->alias.empty();
      Resolve(item, name, ctes);
      if (!has_alias && !item->alias.empty()) aliases[name] = item->alias;
    });
    if (aliases.empty()) return;
    DeepWalk{.on_expression = [&](ExpressionPtr& part) {
      if (auto* column = As<duckdb::ColumnRefExpression>(*part)) ShortenQualifier(*column, aliases);
    }}(query);
  }

 private:
  void Resolve(TableRefPtr& item, const std::string& name, const Ctes& ctes) {
    auto& named = item->Cast<duckdb::BaseTableRef>();
    const std::optional<size_t> position = PositionOf(named.query_location);
    if (named.at_clause) {
      RefuseInView(position,
                   "AS OF or ALL VERSIONS, which read the past that retention, retractions and rebuilds change",
                   "read the table as it is; the view itself can be read as of a version");
    }
    if (name.starts_with("system."))
      RefuseInView(position, name + ", which changes without commits", "use a plain view");
    if (const auto cte = ctes.find(name); cte != ctes.end() && named.schema_name.empty()) {
      if (cte->second) Replace(item, cte->second->query->node->Copy(), cte->second->aliases);
    } else if (definitions_.views.contains(name)) {
      QueryPtr query = ParseStoredQuery(definitions_.views.at(name), named.query_location);
      Inline(*query, {});
      Replace(item, std::move(query), {});
    } else {
      if (const Table* table = definitions_.FindTableOfView(name)) {
        TableRefPtr real = TableNamed(table->name, AliasOf(named));
        real->column_name_alias = named.column_name_alias;
        real->sample = std::move(named.sample);
        item = std::move(real);
      }
      MarkAsSource(item->Cast<duckdb::BaseTableRef>(), "input");
    }
  }

  static void Replace(TableRefPtr& item, QueryPtr query, duckdb::vector<std::string> columns) {
    CheckSize(*query);
    TableRefPtr inlined = Subquery(std::move(query), AliasOf(*item));
    columns.resize(std::max(columns.size(), item->column_name_alias.size()));
    std::ranges::copy(item->column_name_alias, columns.begin());
    inlined->column_name_alias = std::move(columns);
    inlined->sample = std::move(item->sample);
    inlined->query_location = item->query_location;
    item = std::move(inlined);
  }

  const Definitions& definitions_;
};

}  // namespace

void ForEachJoin(duckdb::TableRef& from, const std::function<void(duckdb::JoinRef&)>& visit) {
  if (from.type != duckdb::TableReferenceType::JOIN) return;
  auto& join = from.Cast<duckdb::JoinRef>();
  ForEachJoin(*join.left, visit);
  ForEachJoin(*join.right, visit);
  visit(join);
}

void ForEachItem(TableRefPtr& from, const std::function<void(TableRefPtr&)>& visit) {
  if (from->type == duckdb::TableReferenceType::JOIN) {
    ForEachItem(from->Cast<duckdb::JoinRef>().left, visit);
    ForEachItem(from->Cast<duckdb::JoinRef>().right, visit);
    return;
  }
  if (from->type == duckdb::TableReferenceType::PIVOT) ForEachItem(from->Cast<duckdb::PivotRef>().source, visit);
  visit(from);
}

void ForEachInnerQuery(duckdb::QueryNode& query,
                       const std::function<void(QueryPtr&, duckdb::SubqueryExpression*)>& visit) {
  const ExpressionVisitor in_expression = [&](ExpressionPtr& expression) {
    ForEachChild(*expression, in_expression);
    if (auto* subquery = As<duckdb::SubqueryExpression>(*expression)) visit(subquery->subquery->node, subquery);
  };
  if (query.type == duckdb::QueryNodeType::SELECT_NODE) {
    TableRefPtr& from = query.Cast<duckdb::SelectNode>().from_table;
    ForEachItem(from, [&](TableRefPtr& item) {
      if (item->type == duckdb::TableReferenceType::SUBQUERY)
        visit(item->Cast<duckdb::SubqueryRef>().subquery->node, nullptr);
      ForEachExpression(*item, in_expression);
    });
    ForEachJoin(*from, [&](duckdb::JoinRef& join) { ForEachExpression(join, in_expression); });
  } else if (query.type == duckdb::QueryNodeType::SET_OPERATION_NODE) {
    for (QueryPtr& side : query.Cast<duckdb::SetOperationNode>().children) visit(side, nullptr);
  } else if (query.type == duckdb::QueryNodeType::RECURSIVE_CTE_NODE) {
    visit(query.Cast<duckdb::RecursiveCTENode>().left, nullptr);
    visit(query.Cast<duckdb::RecursiveCTENode>().right, nullptr);
  }
  ForEachExpression(query, in_expression);
}

std::vector<int64_t> InlineSources(const Definitions& definitions, QueryPtr& query) {
  Inliner(definitions).Inline(*query, {});
  CheckSize(*query);
  std::vector<int64_t> ids;
  for (const std::string& name : SourcesOf(*query)) {
    if (const int64_t id = definitions.GetTable(name).id; !std::ranges::contains(ids, id)) ids.push_back(id);
  }
  return ids;
}

}  // namespace ingot
