#pragma once

#include <duckdb/main/extension/extension_loader.hpp>

#include "sql/duck.h"
#include "store/object_store.h"

// What Ingot adds to DuckDB. Each function is defined in the file of its name.
namespace ingot {

constexpr std::string_view kStoreScheme = "ingot://";
constexpr auto kScanFunction = "__ingot_scan";
constexpr auto kMemoryScanFunction = "__ingot_memory";
// A segment's key may be followed by these, in this order, to read only some row groups ("#0,7") or the last first.
constexpr char kGroupsMark = '#';
constexpr char kReversedMark = '<';

constexpr auto kHasTokenFunction = "has_token";
constexpr auto kRowsFunction = "__ingot_rows";

void RegisterStoreFileSystem(duckdb::ExtensionLoader& loader, const ObjectStore& store);
void RegisterSegmentScan(duckdb::ExtensionLoader& loader);
void RegisterMemoryScan(duckdb::ExtensionLoader& loader);
void RegisterRowSetScan(duckdb::ExtensionLoader& loader);
void RegisterReadJsonl(duckdb::ExtensionLoader& loader);
void RegisterJsonFunctions(duckdb::ExtensionLoader& loader);
void RegisterGuardFunctions(duckdb::ExtensionLoader& loader);
void RegisterHasToken(duckdb::ExtensionLoader& loader);
void RegisterTimestampCasts(duckdb::ExtensionLoader& loader);

// The value of a function's argument that the Planner made a constant.
inline duckdb::Value ConstantArgument(duckdb::ClientContext& context, const duckdb::Expression& argument) {
  return duckdb::ExpressionExecutor::EvaluateScalar(context, argument);
}

}  // namespace ingot
