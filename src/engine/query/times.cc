// Text to timestamps and dates, in UTC. DuckDB's own casts drop the offset, and refuse some spellings of RFC 3339.
#include <duckdb/common/operator/cast_operators.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>

#include <duckdb/catalog/default/default_functions.hpp>

#include "base/core/text.h"
#include "base/core/time.h"
#include "engine/query/extensions.h"
#include "engine/query/text_casts.h"
#include "engine/sql/duckdb_faults.h"
#include "engine/sql/plan_host.h"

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

// DuckDB would read 04/03/26 as a day in the year 4.
bool HasShortYear(std::string_view text) {
  text = StripBlanks(text);
  const auto digits = std::ranges::find_if_not(text, IsDigit) - text.begin();
  return digits > 0 && digits < 4;
}

template <typename Target>
bool ParseTime(std::string_view text, Target& target, const duckdb::CastParameters& parameters) {
  constexpr bool kKeepsNanos = std::is_same_v<Target, duckdb::timestamp_ns_t>;
  timestamp_t time;
  int32_t nanos = 0;
  if (const std::optional<int64_t> micros = kKeepsNanos ? std::nullopt : ParseTimestamp(text)) {
    time = timestamp_t(*micros);
  } else {
    if (HasShortYear(text)) return false;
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
bool CastToTime(duckdb::Vector& source, duckdb::Vector& result, idx_t rows, duckdb::CastParameters& parameters) {
  return CastEachText<Target>(
      source, result, rows, parameters,
      [&](std::string_view text, Target& target) { return ParseTime(text, target, parameters); },
      [&](std::string_view text) {
        return std::format(
            "'{}' is not a {} such as 2026-03-01T12:00:00Z{}", Abbreviate(text, 80), Lower(result.GetType().ToString()),
            HasShortYear(text) ? "; it must begin with a year of four digits, or be read with strptime" : "");
      });
}

// For %Y, DuckDB's strptime takes 26 as the year 26.
void RequireFullYear(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  duckdb::Vector& times = arguments.data[0];
  const bool gives_null = arguments.GetValue(1, 0).GetValue<bool>();
  // A TIMESTAMP_NS cannot be so early.
  if (times.GetType().id() == duckdb::LogicalTypeId::TIMESTAMP_NS) return result.Reference(times);
  static const timestamp_t kYearZero = Timestamp::FromDatetime(duckdb::Date::FromDate(-1, 12, 30), duckdb::dtime_t(0));
  static const timestamp_t kYearHundred =
      Timestamp::FromDatetime(duckdb::Date::FromDate(100, 1, 1), duckdb::dtime_t(0));
  duckdb::UnaryExecutor::ExecuteWithNulls<timestamp_t, timestamp_t>(
      times, result, arguments.size(), [&](timestamp_t time, duckdb::ValidityMask& valid, idx_t row) {
        if (time < kYearZero || time >= kYearHundred) return time;
        if (!gives_null)
          throw duckdb::InvalidInputException(
              std::string("strptime found a year of two digits for %Y; %y reads those"));
        valid.SetInvalid(row);
        return time;
      });
}

void LineTime(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  const auto given = arguments.ToUnifiedFormat();
  result.SetVectorType(duckdb::VectorType::FLAT_VECTOR);
  for (size_t row = 0; row < arguments.size(); ++row) {
    std::optional<int64_t> micros;
    if (const size_t index = given[0].sel->get_index(row); given[0].validity.RowIsValid(index)) {
      const duckdb::string_t& text = given[0].GetData<duckdb::string_t>()[index];
      micros = ParseLineTime({text.GetData(), text.GetSize()});
    }
    const size_t index = given[1].sel->get_index(row);
    if (int64_t arrival = 0; !micros && given[1].validity.RowIsValid(index) &&
                             !__builtin_mul_overflow(given[1].GetData<int64_t>()[index], 1000, &arrival))
      micros = arrival;
    duckdb::FlatVector::GetData<timestamp_t>(result)[row] = timestamp_t(micros.value_or(0));
    duckdb::FlatVector::SetNull(result, row, !micros);
  }
  if (arguments.AllConstant()) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

}  // namespace

void RegisterTimeFunctions(duckdb::ExtensionLoader& loader) {
  duckdb::ScalarFunction line_time(kLineTimeFunction, {LogicalType::VARCHAR, LogicalType::BIGINT},
                                   LogicalType::TIMESTAMP, LineTime);
  line_time.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  loader.RegisterFunction(std::move(line_time));
  duckdb::ScalarFunctionSet full_year(kFullYearFunction);
  for (const LogicalType type : {LogicalType::TIMESTAMP, LogicalType::TIMESTAMP_TZ, LogicalType::TIMESTAMP_NS}) {
    duckdb::ScalarFunction function({type, LogicalType::BOOLEAN}, type, RequireFullYear);
    function.SetFallible();
    full_year.AddFunction(function);
  }
  loader.RegisterFunction(full_year);
  // The session's zone is UTC, so the cast takes a TIMESTAMP for that instant.
  const duckdb::DefaultMacro local_time = {DEFAULT_SCHEMA,
                                           "local_time",
                                           {"instant", "zone", nullptr},
                                           {{nullptr, nullptr}},
                                           "timezone(zone, CAST(instant AS TIMESTAMPTZ))"};
  loader.RegisterFunction(*duckdb::DefaultFunctionGenerator::CreateInternalMacroInfo(local_time));
}

void RegisterTimestampCasts(duckdb::ExtensionLoader& loader) {
  const auto add = [&](const LogicalType& target, duckdb::cast_function_t cast) {
    for (const LogicalType& text : {LogicalType(LogicalType::VARCHAR), LogicalType::JSON()}) {
      loader.RegisterCastFunction(text, target, duckdb::BoundCastInfo(cast, nullptr, MakeState));
    }
  };
  add(LogicalType::TIMESTAMP, CastToTime<timestamp_t>);
  add(LogicalType::TIMESTAMP_TZ, CastToTime<timestamp_t>);
  add(LogicalType::TIMESTAMP_S, CastToTime<duckdb::timestamp_sec_t>);
  add(LogicalType::TIMESTAMP_MS, CastToTime<duckdb::timestamp_ms_t>);
  add(LogicalType::TIMESTAMP_NS, CastToTime<duckdb::timestamp_ns_t>);
  add(LogicalType::DATE, CastToTime<duckdb::date_t>);
}

}  // namespace ingot
