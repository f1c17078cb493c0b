// Holds DuckDB's functions to the arguments for which the pinned version is right. tests/engine/sql/duckdb_faults.test
// has a query for each.
#include <cmath>
#include <duckdb/catalog/catalog_entry/aggregate_function_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_lambda_expression.hpp>

#include "base/core/decimal.h"
#include "engine/query/extensions.h"
#include "engine/query/unrounded_decimals.h"

namespace ingot {
namespace {

using BoundArguments = duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>;
// Changes a call's arguments before DuckDB binds it, or refuses them.
using ArgumentGuard = void (*)(duckdb::ClientContext& context, BoundArguments& arguments);

constexpr auto kNotNanFunction = "__ingot_not_nan";

void CastArgument(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::Expression>& argument,
                  const duckdb::LogicalType& type) {
  argument = duckdb::BoundCastExpression::AddCastToType(context, std::move(argument), type);
}

// Between two decimals DuckDB cuts the last place off, and of two intervals it takes the lower.
void GuardInterpolation(duckdb::ClientContext& context, BoundArguments& arguments) {
  const duckdb::LogicalTypeId type = arguments.front()->return_type.id();
  if (type == duckdb::LogicalTypeId::DECIMAL) CastArgument(context, arguments.front(), duckdb::LogicalType::DOUBLE);
  if (type == duckdb::LogicalTypeId::INTERVAL)
    throw duckdb::BinderException("the median of intervals is not supported; take that of epoch(…), in seconds");
}

template <typename Number>
void RequireNumbers(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  duckdb::UnaryExecutor::Execute<Number, Number>(arguments.data[0], result, arguments.size(), [](Number number) {
    if (!std::isnan(number)) return number;
    throw duckdb::InvalidInputException(std::string("NaN cannot be counted here; nullif(x, 'nan') leaves it out"));
  });
}

// A NaN swallows the other values, or counts as many.
void GuardCounting(duckdb::ClientContext& context, BoundArguments& arguments) {
  if (!arguments.front()->return_type.IsFloating()) return;
  BoundArguments checked;
  checked.push_back(std::move(arguments.front()));
  duckdb::ErrorData error;
  arguments.front() =
      duckdb::FunctionBinder(context).BindScalarFunction(DEFAULT_SCHEMA, kNotNanFunction, std::move(checked), error);
}

// Rounding up to a digit that the type lacks gives zero.
void GuardRounding(duckdb::ClientContext& context, BoundArguments& arguments) {
  const duckdb::LogicalType& type = arguments.front()->return_type;
  if (type.id() != duckdb::LogicalTypeId::DECIMAL || arguments.size() < 2 || !arguments[1]->IsFoldable()) return;
  const duckdb::Value places = ConstantArgument(context, *arguments[1]);
  if (places.IsNull() || places.GetValue<int64_t>() >= 0) return;
  CastArgument(context, arguments.front(),
               duckdb::LogicalType::DECIMAL(kDecimalDigitsMax, duckdb::DecimalType::GetScale(type)));
}

// Operands that need more than 38 digits between them would become DOUBLEs.
void GuardRemainder(duckdb::ClientContext& context, BoundArguments& arguments) {
  int whole_digits = 0;
  uint8_t places = 0;
  for (const auto& argument : arguments) {
    uint8_t width = 0;
    uint8_t scale = 0;
    if (!argument->return_type.GetDecimalProperties(width, scale)) return;
    whole_digits = std::max(whole_digits, width - scale);
    places = std::max(places, scale);
  }
  if (places == 0 || whole_digits + places <= kDecimalDigitsMax) return;
  for (auto& argument : arguments)
    CastArgument(context, argument, duckdb::LogicalType::DECIMAL(kDecimalDigitsMax, places));
}

// The filler would be rounded to the places of the list.
void GuardResizing(duckdb::ClientContext& context, BoundArguments& arguments) {
  if (arguments.size() < 3) return;
  arguments[0] = WithPlacesOf(context, std::move(arguments[0]), duckdb::LogicalType::LIST(arguments[2]->return_type));
}

// Each step's result would be rounded to the type of the list and the first value.
void GuardReducing(duckdb::ClientContext& context, BoundArguments& arguments) {
  arguments[0] = duckdb::BoundCastExpression::AddArrayCastToList(context, std::move(arguments[0]));
  if (arguments[0]->return_type.id() != duckdb::LogicalTypeId::LIST ||
      arguments[1]->GetExpressionClass() != duckdb::ExpressionClass::BOUND_LAMBDA)
    return;
  duckdb::LogicalType type = duckdb::ListType::GetChildType(arguments[0]->return_type);
  if (arguments.size() == 3) type = duckdb::LogicalType::MaxLogicalType(context, type, arguments[2]->return_type);
  auto& step = arguments[1]->Cast<duckdb::BoundLambdaExpression>().lambda_expr;
  step = UnroundedCast(context, std::move(step), type, "cast the list to more places, or the lambda's result to these");
}

// %,.0f takes an integer to be unsigned.
void GuardPrintf(duckdb::ClientContext& context, BoundArguments& arguments) {
  const std::string format = arguments.front()->IsFoldable() ? ConstantArgument(context, *arguments[0]).ToString() : "";
  size_t argument = 0;
  for (size_t at = format.find('%'); at != std::string::npos; at = format.find('%', at + 1)) {
    at = format.find_first_not_of("+- #,'_.0123456789", at + 1);
    if (at == std::string::npos || (format[at] != '%' && ++argument == arguments.size())) return;
    if (std::string_view("aefgAEFG").contains(format[at]) && arguments[argument]->return_type.IsIntegral())
      CastArgument(context, arguments[argument], duckdb::LogicalType::DOUBLE);
  }
}

template <typename Function, typename Info>
struct GuardedBind final : Info {
  using Bind = decltype(std::declval<Function>().GetBindCallback());

  GuardedBind(ArgumentGuard guard, Bind bind) : guard(guard), bind(bind) {}

  static void Install(duckdb::vector<Function>& overloads, ArgumentGuard guard) {
    for (Function& function : overloads) {
      if (!function.HasBindCallback()) continue;
      function.function_info = duckdb::make_shared_ptr<GuardedBind>(guard, function.GetBindCallback());
      function.SetBindCallback([](duckdb::ClientContext& context, Function& bound, BoundArguments& arguments) {
        const auto& own = static_cast<const GuardedBind&>(*bound.function_info);
        own.guard(context, arguments);
        return own.bind(context, bound, arguments);
      });
    }
  }

  ArgumentGuard guard;
  Bind bind;
};

}  // namespace

void RegisterFunctionGuards(duckdb::ExtensionLoader& loader) {
  duckdb::ScalarFunctionSet not_nan(kNotNanFunction);
  not_nan.AddFunction({{duckdb::LogicalType::FLOAT}, duckdb::LogicalType::FLOAT, RequireNumbers<float>});
  not_nan.AddFunction({{duckdb::LogicalType::DOUBLE}, duckdb::LogicalType::DOUBLE, RequireNumbers<double>});
  for (duckdb::ScalarFunction& function : not_nan.functions) function.SetFallible();
  loader.RegisterFunction(not_nan);

  using GuardedScalar = GuardedBind<duckdb::ScalarFunction, duckdb::ScalarFunctionInfo>;
  const auto guard_scalar = [&](const char* name, ArgumentGuard guard) {
    GuardedScalar::Install(loader.GetFunction(name).functions.functions, guard);
  };
  guard_scalar("round", GuardRounding);
  guard_scalar("printf", GuardPrintf);
  for (const char* name : {"%", "mod"}) guard_scalar(name, GuardRemainder);
  for (const char* name : {"array_resize", "list_resize"}) guard_scalar(name, GuardResizing);
  for (const char* name : {"array_reduce", "list_reduce", "reduce"}) guard_scalar(name, GuardReducing);

  duckdb::DatabaseInstance& database = loader.GetDatabaseInstance();
  const auto transaction = duckdb::CatalogTransaction::GetSystemTransaction(database);
  auto& schema = duckdb::Catalog::GetSystemCatalog(database).GetSchema(transaction, DEFAULT_SCHEMA);
  const auto guard_aggregate = [&](const char* name, ArgumentGuard guard) {
    auto& entry = schema.GetEntry(transaction, duckdb::CatalogType::AGGREGATE_FUNCTION_ENTRY, name)
                      ->Cast<duckdb::AggregateFunctionCatalogEntry>();
    GuardedBind<duckdb::AggregateFunction, duckdb::AggregateFunctionInfo>::Install(entry.functions.functions, guard);
  };
  for (const char* name : {"mad", "median", "quantile_cont"}) guard_aggregate(name, GuardInterpolation);
  for (const char* name : {"entropy", "histogram", "mode"}) guard_aggregate(name, GuardCounting);
}

}  // namespace ingot
