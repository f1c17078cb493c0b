// Text to timestamps and dates, in UTC. DuckDB's own casts drop the offset, and refuse some spellings of RFC 3339.
#include <duckdb/common/operator/cast_operators.hpp>

#include "base/text.h"
#include "base/time.h"
#include "query/extensions.h"

namespace ingot {
namespace {

using duckdb::LogicalType;
using duckdb::timestamp_t;

template <typename Target>
bool Parse(std::string_view text, Target& target) {
  timestamp_t time;
  int32_t nanos = 0;
  constexpr bool kKeepsNanos = std::is_same_v<Target, duckdb::timestamp_ns_t>;
  if (const std::optional<int64_t> micros = kKeepsNanos ? std::nullopt : ParseTimestamp(text)) {
    time = timestamp_t(*micros);
  } else if (duckdb::Timestamp::TryConvertTimestamp(text.data(), text.size(), time, /*use_offset=*/true, &nanos) !=
             duckdb::TimestampCastResult::SUCCESS) {
    return false;
  }
  if constexpr (kKeepsNanos) {
    return duckdb::Timestamp::TryFromTimestampNanos(time, nanos, target);
  } else if constexpr (std::is_same_v<Target, duckdb::date_t>) {
    target = duckdb::Timestamp::GetDate(time);
  } else if constexpr (std::is_same_v<Target, duckdb::timestamp_ms_t>) {
    target.value = duckdb::Timestamp::IsFinite(time) ? time.value / 1000 : time.value;
  } else if constexpr (std::is_same_v<Target, duckdb::timestamp_sec_t>) {
    target.value = duckdb::Timestamp::IsFinite(time) ? time.value / 1'000'000 : time.value;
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
        if (Parse(text, target)) return target;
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
  for (const LogicalType& text : {LogicalType(LogicalType::VARCHAR), LogicalType::JSON()}) {
    loader.RegisterCastFunction(text, LogicalType::TIMESTAMP, duckdb::BoundCastInfo(CastText<timestamp_t>));
    loader.RegisterCastFunction(text, LogicalType::TIMESTAMP_S,
                                duckdb::BoundCastInfo(CastText<duckdb::timestamp_sec_t>));
    loader.RegisterCastFunction(text, LogicalType::TIMESTAMP_MS,
                                duckdb::BoundCastInfo(CastText<duckdb::timestamp_ms_t>));
    loader.RegisterCastFunction(text, LogicalType::TIMESTAMP_NS,
                                duckdb::BoundCastInfo(CastText<duckdb::timestamp_ns_t>));
    loader.RegisterCastFunction(text, LogicalType::DATE, duckdb::BoundCastInfo(CastText<duckdb::date_t>));
  }
  // From VARCHAR, DuckDB's own cast honours the offset, and also knows the names of time zones.
  loader.RegisterCastFunction(LogicalType::JSON(), LogicalType::TIMESTAMP_TZ,
                              duckdb::BoundCastInfo(CastText<timestamp_t>));
}

}  // namespace ingot
