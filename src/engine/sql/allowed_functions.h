#pragma once

#include "engine/sql/duck.h"
#include "storage/auth/rights.h"

// SQL sees the lake's tables and the files of READ_JSONL and READ_CSV, and nothing else of the machine or of the
// engine.
namespace ingot {

// Each fails, naming the function, unless users may call it.
void CheckScalarFunction(const duckdb::FunctionExpression& call);
void CheckTableFunction(const duckdb::TableFunctionRef& ref);

// The name in capitals, if it is that of a function which reads files, and else empty.
std::string_view FileFunctionNamed(std::string_view name);
std::string_view FileFunctionOf(const duckdb::TableFunctionRef& ref);

// For a call that has passed the checks above.
void CheckFileAccess(const duckdb::TableFunctionRef& ref, const Rights& rights);

}  // namespace ingot
