#include "engine/sql/allowed_functions.h"

#include <array>

#include "base/core/text.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

constexpr auto kTableFunctions =
    std::to_array<std::string_view>({"generate_series", "json_each", "json_tree", "metric_points", "metric_steps",
                                     "range", "read_csv", "read_jsonl", "unnest"});

// Of the pinned DuckDB's scalar functions and macros, those that are not functions of their arguments and the time.
constexpr auto kRefusedScalarFunctions = std::to_array<std::string_view>({"current_connection_id",
                                                                          "current_query",
                                                                          "current_query_id",
                                                                          "current_setting",
                                                                          "current_transaction_id",
                                                                          "currval",
                                                                          "finalize",
                                                                          "format_type",
                                                                          "get_block_size",
                                                                          "getenv",
                                                                          "getvariable",
                                                                          "in_search_path",
                                                                          "json_deserialize_sql",
                                                                          "json_serialize_plan",
                                                                          "json_serialize_sql",
                                                                          "nextval",
                                                                          "parse_duckdb_log_message",
                                                                          "setseed",
                                                                          "sleep_ms",
                                                                          "stats",
                                                                          "txid_current",
                                                                          "vector_type",
                                                                          "write_log"});

constexpr auto kLambdaTakers = std::to_array<std::string_view>({"apply", "filter", "list_transform", "reduce"});

}  // namespace

void CheckScalarFunction(const duckdb::FunctionExpression& call) {
  const std::string name = Lower(call.function_name);
  if (std::ranges::contains(kRefusedScalarFunctions, name) || name.starts_with("pg_") || name.starts_with("__")) {
    FailAt(PositionOf(call.GetQueryLocation()), "the function {} is not available in Ingot", name);
  }
  const auto* second = call.children.size() > 1 ? As<duckdb::FunctionExpression>(*call.children[1]) : nullptr;
  const bool takes_lambda =
      std::ranges::any_of(kLambdaTakers, [&](std::string_view end) { return name.ends_with(end); });
  if (takes_lambda && second != nullptr && second->function_name == kArrow) {
    FailAt(PositionOf(second->GetQueryLocation()), "-> reads JSON; write a lambda as in lambda x: x + 1");
  }
}

void CheckTableFunction(const duckdb::TableFunctionRef& ref) {
  const auto* call = As<duckdb::FunctionExpression>(*ref.function);
  const std::string name = Lower(call != nullptr ? call->function_name : ref.function->ToString());
  if (ref.subquery || !std::ranges::contains(kTableFunctions, name)) {
    FailAt(PositionOf(ref.query_location), "there is no table function named {}; there are {}", name,
           Join(kTableFunctions, ", "));
  }
}

std::string_view FileFunctionNamed(std::string_view name) {
  for (const std::string_view function : {"READ_CSV", "READ_JSONL"}) {
    if (EqualsIgnoringCase(name, function)) return function;
  }
  return "";
}

std::string_view FileFunctionOf(const duckdb::TableFunctionRef& ref) {
  const auto* call = As<duckdb::FunctionExpression>(*ref.function);
  return call != nullptr ? FileFunctionNamed(call->function_name) : "";
}

void CheckFileAccess(const duckdb::TableFunctionRef& ref, const Rights& rights) {
  const auto& call = ref.function->Cast<duckdb::FunctionExpression>();
  if (FileFunctionOf(ref).empty()) return;
  const auto* path = call.children.empty() ? nullptr : As<duckdb::ConstantExpression>(*call.children.front());
  // With a name before it, it is an option, and the path comes later.
  const bool is_literal = path != nullptr && !path->HasAlias() && path->value.type() == duckdb::LogicalType::VARCHAR;
  At(PositionOf(ref.query_location),
     [&] { rights.RequireFile(is_literal ? std::optional(path->value.ToString()) : std::nullopt); });
}

}  // namespace ingot
