#include "engine/sql/clock_functions.h"

#include "base/core/text.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

using duckdb::LogicalTypeId;

// Each with the type that it gives the time as. The engine's zone is UTC.
constexpr auto kClockFunctions = std::to_array<std::pair<std::string_view, LogicalTypeId>>({
    {"ago", LogicalTypeId::TIMESTAMP_TZ},
    {"current_date", LogicalTypeId::DATE},
    {"current_localtime", LogicalTypeId::TIME},
    {"current_localtimestamp", LogicalTypeId::TIMESTAMP},
    {"current_time", LogicalTypeId::TIME_TZ},
    {"current_timestamp", LogicalTypeId::TIMESTAMP_TZ},
    {"get_current_time", LogicalTypeId::TIME_TZ},
    {"get_current_timestamp", LogicalTypeId::TIMESTAMP_TZ},
    {"localtime", LogicalTypeId::TIME},
    {"localtimestamp", LogicalTypeId::TIMESTAMP},
    {"now", LogicalTypeId::TIMESTAMP_TZ},
    {"today", LogicalTypeId::DATE},
    {"transaction_timestamp", LogicalTypeId::TIMESTAMP_TZ},
});

constexpr auto kDrawingFunctions =
    std::to_array<std::string_view>({"gen_random_uuid", "random", "uuid", "uuidv4", "uuidv7"});

// SQL writes some functions without parentheses, and those are parsed as columns.
std::string FunctionNamedBy(const duckdb::ParsedExpression& expression) {
  if (const auto* call = As<duckdb::FunctionExpression>(expression)) return Lower(call->function_name);
  const auto* column = As<duckdb::ColumnRefExpression>(expression);
  const std::string name = column != nullptr && !column->IsQualified() ? Lower(column->GetColumnName()) : "";
  return name.starts_with("current_") || name.starts_with("localtime") ? name : "";
}

std::optional<LogicalTypeId> ClockTypeOf(const duckdb::ParsedExpression& expression) {
  const std::string name = FunctionNamedBy(expression);
  const auto* call = As<duckdb::FunctionExpression>(expression);
  const size_t arguments = call != nullptr ? call->children.size() : 0;
  if (arguments != (name == "age" || name == "ago" ? 1 : 0)) return std::nullopt;
  if (name == "age") return LogicalTypeId::DATE;
  const auto* found = std::ranges::find(kClockFunctions, name, [](const auto& function) { return function.first; });
  return found != kClockFunctions.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace

bool ReadsClock(const duckdb::ParsedExpression& expression) { return ClockTypeOf(expression).has_value(); }

bool DrawsLots(const duckdb::ParsedExpression& expression) {
  return std::ranges::contains(kDrawingFunctions, FunctionNamedBy(expression));
}

void FixClock(ExpressionPtr& expression, int64_t now_ms) {
  const std::optional<LogicalTypeId> type = ClockTypeOf(*expression);
  if (!type) return;
  ExpressionPtr now = CastTo(*type, Constant(duckdb::Value::TIMESTAMP(duckdb::Timestamp::FromEpochMs(now_ms))));
  if (auto* call = As<duckdb::FunctionExpression>(*expression); call != nullptr && !call->children.empty()) {
    ExpressionPtr& argument = call->children.front();
    now = FunctionNamedBy(*call) == "age"
              ? Call("age", ListOf(std::move(now), std::move(argument)))
              : Call("subtract", ListOf(std::move(now), CastTo(LogicalTypeId::INTERVAL, std::move(argument))));
  }
  expression = Named(expression->GetAlias(), std::move(now));
}

}  // namespace ingot
