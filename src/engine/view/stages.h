#pragma once
// Each function takes one operator out of a SELECT that is spelled out, into a new stage, and leaves the SELECT reading
// that stage's state. It fails with kInvalid if it cannot, and the SELECT is then of no use.

#include "engine/view/plain_select.h"
#include "engine/view/view_plan.h"

namespace ingot {

struct Staging {
  Session& session;
  Describer describe;  // It knows the states of `stages`.
  std::vector<Stage>& stages;
};

void StageAggregates(duckdb::SelectNode& select, const Staging& staging);
void StageDistinct(duckdb::SelectNode& select, const Staging& staging);

// False, and nothing is changed, unless its windows share a partition.
bool StageWindows(duckdb::SelectNode& select, const Staging& staging);

// The operand of `x = 1` and its like. Null for any other condition.
const duckdb::ParsedExpression* ComparedWithFirst(const duckdb::ParsedExpression& condition);

// With the key of a derived table after its columns.
Table DerivedTable(TableKind kind, std::vector<Column> columns);

}  // namespace ingot
