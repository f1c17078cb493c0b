// Text to timestamps and dates, in UTC. DuckDB's own casts drop the offset, and refuse some spellings of RFC 3339.
#include <duckdb/common/operator/cast_operators.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>

#include "base/text.h"
#include "base/time.h"
#include "query/extensions.h"

namespace ingot {
namespace {

using duckdb::LogicalType;
using duckdb::Timestamp;
using duckdb::timestamp_t;

struct CastState final : duckdb::FunctionLocalState {
  duckdb::optional_ptr<duckdb::ClientContext> context;
};

duckdb::unique_ptr<duckdb::FunctionLocalState> MakeState(duckdb::CastLocalStateParameters& parameters) {
  auto state = duckdb::make_uniq<CastState>();
  state->context = parameters.context;
  return state;
}

// For a zone given by name, as in "2026-03-01 12:00:00 Europe/London".
bool ConvertFromZone(const std::string& zone, timestamp_t& time, const duckdb::CastParameters& parameters) {
  if (EqualsIgnoringCase(zone, "UTC")) return true;
  auto context = parameters.local_state ? parameters.local_state->Cast<CastState>().context : nullptr;
  if (!context) return false;
  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> arguments;
  for (const duckdb::Value& value : {duckdb::Value(zone), duckdb::Value::TIMESTAMP(time)}) {
    arguments.push_back(duckdb::make_uniq<duckdb::BoundConstantExpression>(value));
  }
  duckdb::ErrorData error;
  const auto call =
      duckdb::FunctionBinder(*context).BindScalarFunction(DEFAULT_SCHEMA, "timezone", std::move(arguments), error);
  duckdb::Value utc;
  if (!call || !duckdb::ExpressionExecutor::TryEvaluateScalar(*context, *call, utc)) return false;
  time = timestamp_t(utc.GetValueUnsafe<int64_t>());
  return true;
}

template <typename Target>
bool Parse(std::string_view text, Target& target, const duckdb::CastParameters& parameters) {
  constexpr bool kKeepsNanos = std::is_same_v<Target, duckdb::timestamp_ns_t>;
  timestamp_t time;
  int32_t nanos = 0;
  if (const std::optional<int64_t> micros = kKeepsNanos ? std::nullopt : ParseTimestamp(text)) {
    time = timestamp_t(*micros);
  } else {
    bool has_offset = false;
    duckdb::string_t zone(nullptr, 0);
    const auto result =
        Timestamp::TryConvertTimestampTZ(text.data(), text.size(), time, /*use_offset=*/true, has_offset, zone, &nanos);
    if (result != duckdb::TimestampCastResult::SUCCESS) return false;
    if (zone.GetSize() > 0 && (has_offset || !ConvertFromZone(zone.GetString(), time, parameters))) return false;
  }
  if constexpr (kKeepsNanos) {
    return Timestamp::TryFromTimestampNanos(time, nanos, target);
  } else if constexpr (std::is_same_v<Target, duckdb::date_t>) {
    target = Timestamp::GetDate(time);
  } else if constexpr (std::is_same_v<Target, duckdb::timestamp_ms_t>) {
    target.value = Timestamp::IsFinite(time) ? time.value / 1000 : time.value;
  } else if constexpr (std::is_same_v<Target, duckdb::timestamp_sec_t>) {
    target.value = Timestamp::IsFinite(time) ? time.value / 1'000'000 : time.value;
  } else {
    target = time;
  }
  return true;
}

template <typename Target>
bool CastText(duckdb::Vector& source, duckdb::Vector& result, idx_t rows, duckdb::CastParameters& parameters) {
  const bool is_json = source.GetType().IsJSONType();
  bool all_converted = true;
  duckdb::UnaryExecutor::ExecuteWithNulls<duckdb::string_t, Target>(
      source, result, rows, [&](duckdb::string_t value, duckdb::ValidityMask& valid, idx_t row) {
        std::string_view text(value.GetData(), value.GetSize());
        if (is_json && text.size() > 1 && text.front() == '"') text = text.substr(1, text.size() - 2);
        Target target{};
        if (Parse(text, target, parameters)) return target;
        if (!is_json || text != "null") {
          const std::string message = std::format("'{}' is not a {} such as 2026-03-01T12:00:00Z", Abbreviate(text, 80),
                                                  Lower(result.GetType().ToString()));
          duckdb::HandleCastError::AssignError(message, parameters);
          all_converted = false;
        }
        valid.SetInvalid(row);
        return target;
      });
  return all_converted;
}

}  // namespace

void RegisterTimestampCasts(duckdb::ExtensionLoader& loader) {
  const auto add = [&](const LogicalType& target, duckdb::cast_function_t cast) {
    for (const LogicalType& text : {LogicalType(LogicalType::VARCHAR), LogicalType::JSON()}) {
      loader.RegisterCastFunction(text, target, duckdb::BoundCastInfo(cast, nullptr, MakeState));
    }
  };
  add(LogicalType::TIMESTAMP, CastText<timestamp_t>);
  add(LogicalType::TIMESTAMP_TZ, CastText<timestamp_t>);
  add(LogicalType::TIMESTAMP_S, CastText<duckdb::timestamp_sec_t>);
  add(LogicalType::TIMESTAMP_MS, CastText<duckdb::timestamp_ms_t>);
  add(LogicalType::TIMESTAMP_NS, CastText<duckdb::timestamp_ns_t>);
  add(LogicalType::DATE, CastText<duckdb::date_t>);
}

}  // namespace ingot
