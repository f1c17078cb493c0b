#pragma once

#include <variant>

#include "engine/sql/duck.h"
#include "engine/sql/tokenizer.h"
#include "engine/sql/tree.h"

// The four statements that write, in two forms.
namespace ingot {

struct Insert {
  std::vector<std::string> columns;  // Empty for all.
  bool by_name = false;
  QueryPtr rows;
  bool skips_conflicts = false;
  std::vector<std::string> conflict_columns;
};

// UPDATE and DELETE are a Merge with one WHEN MATCHED clause.
struct Merge {
  enum class Origin { kMerge, kUpdate, kDelete };

  Origin origin = Origin::kMerge;
  std::string target_alias;
  TableRefPtr source;       // Null for an UPDATE or DELETE of one table.
  ExpressionPtr condition;  // May be null.
  duckdb::vector<std::string> using_columns;
  duckdb::map<duckdb::MergeActionCondition, duckdb::vector<duckdb::unique_ptr<duckdb::MergeIntoAction>>> clauses;
};

struct WriteStatement {
  std::string target;
  std::optional<size_t> target_position;
  duckdb::CommonTableExpressionMap ctes;
  std::variant<Insert, Merge> body;
};

// Visits all its parts.
void WalkWrite(WriteStatement& statement, const DeepWalk& walk);

// Those whose results go straight into the target's columns.
void ForEachWrittenValue(WriteStatement& statement, const ExpressionVisitor& visit);

WriteStatement ParseWrite(SqlText sql);

// Whether it is an INSERT with an ORDER BY.
bool IsSorted(const WriteStatement& statement);

}  // namespace ingot
