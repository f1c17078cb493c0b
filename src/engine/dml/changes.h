#pragma once

#include "engine/dml/write_statement.h"
#include "engine/query/session.h"
#include "engine/sql/planner.h"

// Every write is one query for its changes, and an append of what that gives.
namespace ingot {

enum class Operation : int32_t { kInsert, kUpdate, kDelete, kUpdateOfKey };

constexpr auto kOperationColumn = "__ingot_operation";
constexpr auto kViolationColumn = "__ingot_violation";

// The places of the columns in a query for changes, after the target's own.
struct ChangeColumns {
  explicit ChangeColumns(const Table& target)
      : operation(target.columns.size()),
        violation(operation + 1),
        tid(operation + 2),
        origin_row(operation + 3),
        row_ids(operation + 4) {}

  size_t operation;
  size_t violation;  // Text that says which constraint the row breaks, or NULL.
  size_t tid;
  size_t origin_row;
  size_t row_ids;  // If the plan is guarded.
};

// What the builders of such a query share.
struct ChangeBuilder {
  Session& session;
  Planner& planner;
  SqlText sql;
  const Table& target;
  std::vector<std::string> default_columns;  // What a write without a list of columns fills.
  std::optional<size_t> position;            // Of the target's name.
  bool may_execute;                          // False when the write is only being checked.
  // In a traced plan, the ids of the columns whose values were left out, as they differ from run to run.
  std::shared_ptr<std::set<int32_t>> unrepeatable = std::make_shared<std::set<int32_t>>();

  // The target's columns with these names, or the default ones if there are none.
  std::vector<const Column*> ColumnsNamed(std::span<const std::string> names) const;

  // The names of the columns that `*` gives in an INSERT from a planned query.
  std::vector<std::string> OwnNames(const duckdb::QueryNode& planned, const Shape& shape) const;

  void RequireCount(size_t values, size_t columns) const;

  // In a traced plan, puts NULL for a value such as now() that no row has a part in.
  void LeaveOutUnrepeatable(std::span<const Column* const> columns, Expressions& values) const;

  // A SELECT of the target's columns, cast to their types, and the operation. A column without a value is taken from
  // the item of `from` called `otherwise_from`, or is NULL if that is empty.
  duckdb::unique_ptr<duckdb::SelectNode> SelectRow(TableRefPtr from, std::span<const Column* const> columns,
                                                   Expressions values, const std::string& otherwise_from,
                                                   Operation operation) const;
};

// Whether an update leaves nothing of the old row but its key. `alias` is the target's.
bool Overwrites(const Table& target, const std::string& alias, std::span<const Column* const> columns,
                const Expressions& values);

// The planned query.
QueryPtr PlanChanges(const ChangeBuilder& builder, WriteStatement statement);

// Each gives the rows without kViolationColumn, and not yet planned.
QueryPtr InsertChanges(const ChangeBuilder& builder, Insert insert, duckdb::CommonTableExpressionMap ctes);
QueryPtr MergeChanges(const ChangeBuilder& builder, Merge merge, duckdb::CommonTableExpressionMap ctes);

}  // namespace ingot
