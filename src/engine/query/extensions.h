#pragma once

#include <duckdb/main/extension/extension_loader.hpp>

#include "engine/sql/duck.h"

// What Ingot adds to DuckDB.
namespace ingot {

constexpr auto kRowsFunction = "__ingot_rows";
constexpr auto kQueryLogFunction = "__ingot_query_log";

// The optimisers that are known to change answers in the pinned version.
std::set<duckdb::OptimizerType> FaultyOptimizers();

void RegisterOptimizerGuards(duckdb::ExtensionLoader& loader);
void RegisterPathPushdown(duckdb::ExtensionLoader& loader);
void RegisterFunctionGuards(duckdb::ExtensionLoader& loader);
void RegisterRowSetScan(duckdb::ExtensionLoader& loader);
void RegisterQueryLogScan(duckdb::ExtensionLoader& loader);
void RegisterReadJsonl(duckdb::ExtensionLoader& loader);
void RegisterJsonFunctions(duckdb::ExtensionLoader& loader);
void RegisterGuardFunctions(duckdb::ExtensionLoader& loader);
void RegisterSearchFunctions(duckdb::ExtensionLoader& loader);
void RegisterMetricFunctions(duckdb::ExtensionLoader& loader);
void RegisterDecimalFunctions(duckdb::ExtensionLoader& loader);
void RegisterTimeFunctions(duckdb::ExtensionLoader& loader);
void RegisterNumberCasts(duckdb::ExtensionLoader& loader);
void RegisterTimestampCasts(duckdb::ExtensionLoader& loader);
void RegisterNestedJsonCasts(duckdb::ExtensionLoader& loader);
void UseOwnCastsInFromJson(duckdb::ExtensionLoader& loader);

// The value of a function's argument that the Planner made a constant.
inline duckdb::Value ConstantArgument(duckdb::ClientContext& context, const duckdb::Expression& argument) {
  return duckdb::ExpressionExecutor::EvaluateScalar(context, argument);
}

}  // namespace ingot
