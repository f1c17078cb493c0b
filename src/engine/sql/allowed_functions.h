#pragma once

#include "engine/sql/duck.h"
#include "storage/auth/rights.h"

// SQL sees the lake's tables and READ_JSONL's files, and nothing else of the machine or of the engine.
namespace ingot {

// Each fails, naming the function, unless users may call it.
void CheckScalarFunction(const duckdb::FunctionExpression& call);
void CheckTableFunction(const duckdb::TableFunctionRef& ref);

// For a call that has passed the check above.
void CheckFileAccess(const duckdb::TableFunctionRef& ref, const Rights& rights);

}  // namespace ingot
