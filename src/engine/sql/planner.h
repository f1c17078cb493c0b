#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/sql/guards.h"
#include "engine/sql/plan_host.h"
#include "engine/sql/plan_options.h"
#include "engine/sql/shape.h"
#include "engine/sql/table_resolver.h"

namespace ingot {

// Rewrites a user's query, in place, into one that DuckDB can run: views expanded, tables turned into scans, JSON
// operators into calls, parameters into constants, and anything not allowed refused. It executes nothing.
class Planner {
 public:
  Planner(PlanHost& host, StatementContext context, InputHandling input = {});

  // For a query whose result goes to the user.
  void PlanQuery(QueryPtr& query);

  // For a query whose result is to be written. After its own columns it gets kCarriedTid and kCarriedOriginRow and, if
  // the input is guarded or traced, kRowIds; each is NULL where it is not known.
  Shape PlanRows(QueryPtr& query, SystemColumns system_columns);

  // Lets later queries read, as the table `name`, an item of FROM that is already planned. So does any table
  // whose AtClause has that for its unit.
  void AddRelation(const std::string& name, TableRefPtr planned, Shape shape);

  const PlanFacts& facts() const { return facts_; }
  bool guarded() const { return input_.guarded; }
  const StatementContext& context() const { return context_; }
  bool traced() const { return input_.traced; }

  // For a SELECT that is yet to be planned, and takes no value from the first item of its FROM.
  void TraceWithoutFirstItem(const duckdb::SelectNode& select) { untraced_first_items_.insert(&select); }

 private:
  struct Role {
    bool carries = false;
    SystemColumns system_columns = SystemColumns::kOfFirstTable;
  };

  // What is known about the SELECT whose FROM is being planned.
  struct FromScope {
    const duckdb::ParsedExpression* filter = nullptr;  // Its WHERE.
    bool filter_applies_early = true;                  // The next item's rows may be filtered before they are joined.
    std::set<std::string> bare_names;                  // With "#" if it names a column by its place.
    bool carries = false;
    std::vector<Shape> shapes;
  };

  // The names in force at one place in the query.
  struct Scope {
    std::map<std::string, Shape> ctes;
    std::map<std::string, std::string> aliases;  // Of tables that go by a dotted name.
    std::vector<std::string> views;              // Being expanded, outermost first.
    ReadPoint view_point;
    std::optional<GuardedInput> enclosing;  // What a correlated or lateral subquery may refer to.
  };

  // planner.cc
  Shape Plan(QueryPtr& query, Role role);
  void PlanCtes(duckdb::QueryNode& query, Role role);
  Shape PlanSelect(duckdb::SelectNode& select, Role role);
  Shape PlanSetOperation(duckdb::SetOperationNode& operation, Role role);
  void PlanRecursion(duckdb::RecursiveCTENode& recursion);
  std::optional<GuardedInput> InputOf(std::span<const Shape> from) const;
  void Carry(duckdb::SelectNode& select, const std::vector<Shape>& from, Shape& result, Expressions looked_up = {});
  void OfferToScatter(duckdb::SelectNode& select);
  void PlanExpressions(duckdb::QueryNode& query);
  void PlanExpression(ExpressionPtr& expression, const Expressions& keep_whole = {});
  ExpressionPtr ParameterValue(const duckdb::ParameterExpression& parameter);

  // planner_trace.cc
  Expressions TraceLookups(duckdb::SelectNode& select);
  ExpressionPtr TracedRowIds(const duckdb::SelectNode& select, const std::vector<Shape>& from, Expressions looked_up);
  void NoteGap(bool matters, const char* construct);

  // planner_from.cc
  void PlanFrom(TableRefPtr& ref, FromScope& from);
  void PlanJoin(duckdb::JoinRef& join, FromScope& from);
  static void JoinOnOwnColumns(duckdb::JoinRef& join, std::span<Shape> left, std::span<Shape> right);
  Shape PlanItem(TableRefPtr& ref, FromScope& from);
  Shape PlanName(TableRefPtr& ref, FromScope& from);
  std::pair<TableRefPtr, Shape> Resolve(duckdb::BaseTableRef& named, const FromScope& from);
  std::pair<TableRefPtr, Shape> ExpandView(const duckdb::BaseTableRef& named, const ReadPoint& point, bool carries);
  ReadPoint ReadPointOf(duckdb::BaseTableRef& named);
  std::optional<int64_t> VersionsNeededAfter(const duckdb::BaseTableRef& named, const FromScope& from);

  PlanHost& host_;
  StatementContext context_;
  InputHandling input_;
  PlanFacts facts_;
  Scope scope_;
  std::map<std::string, std::pair<TableRefPtr, Shape>> relations_;
  int unnamed_subqueries_ = 0;
  std::set<const duckdb::SelectNode*> untraced_first_items_;
};

}  // namespace ingot
