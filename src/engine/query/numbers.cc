// Exact numbers. DuckDB's own casts round a fraction to an integer, misplace the digits of a small exponent and take
// JSON through a DOUBLE, and its division of decimals is that of doubles.
#include <charconv>
#include <duckdb/common/operator/cast_operators.hpp>
#include <duckdb/common/types/bignum.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>

#include "base/core/decimal.h"
#include "engine/query/extensions.h"
#include "engine/query/text_casts.h"
#include "engine/query/unrounded_decimals.h"
#include "engine/sql/duckdb_faults.h"
#include "engine/sql/plan_host.h"

namespace ingot {
namespace {

using duckdb::hugeint_t;
using duckdb::LogicalType;
using duckdb::PhysicalType;

Int128 Native(hugeint_t number) { return static_cast<Int128>(static_cast<Uint128>(number.upper) << 64 | number.lower); }

template <typename Target>
Target Narrowed(Uint128 bits) {
  if constexpr (std::is_class_v<Target>) {
    return Target(static_cast<decltype(Target::upper)>(bits >> 64), static_cast<uint64_t>(bits));
  } else {
    return static_cast<Target>(bits);
  }
}

std::optional<WrittenNumber> NumberOrFlag(std::string_view text, bool is_json) {
  if (is_json && (text == "true" || text == "false")) text = text == "true" ? "1" : "0";
  return WrittenNumber::Parse(text);
}

template <typename Integer>
bool ParseInteger(std::string_view text, bool is_json, Integer& integer) {
  if constexpr (!std::is_class_v<Integer>) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), integer);
    if (error == std::errc() && end == text.data() + text.size()) return true;
  }
  const std::optional<WrittenNumber> number = NumberOrFlag(text, is_json);
  if (!number) {
    const bool is_hex_or_binary = text.find_first_of("xXbB") != std::string_view::npos && !text.contains('.');
    return is_hex_or_binary && duckdb::TryCast::Operation(duckdb::string_t(text.data(), text.size()), integer, false);
  }
  const std::optional<Uint128> magnitude = number->places() == 0 ? number->Magnitude(0) : std::nullopt;
  constexpr bool kIsSigned = std::is_signed_v<Integer> || std::is_same_v<Integer, hugeint_t>;
  constexpr Uint128 kHighest = ~Uint128{0} >> (128 - 8 * sizeof(Integer) + (kIsSigned ? 1 : 0));
  constexpr Uint128 kLowest = kIsSigned ? kHighest + 1 : 0;
  if (!magnitude || *magnitude > (number->is_negative() ? kLowest : kHighest)) return false;
  integer = Narrowed<Integer>(number->is_negative() ? -*magnitude : *magnitude);
  return true;
}

std::string NumberFault(std::string_view text, const LogicalType& type) {
  const std::optional<WrittenNumber> number = WrittenNumber::Parse(text);
  std::string_view cause = number ? "is out of range" : "is not a number";
  if (number && number->places() > 0 && type.id() != duckdb::LogicalTypeId::DECIMAL)
    cause = "has a fraction; a DECIMAL keeps that";
  return std::format("Could not convert '{}' to {}: it {}", Abbreviate(text, 80), type.ToString(), cause);
}

template <typename Integer>
bool CastToInteger(duckdb::Vector& source, duckdb::Vector& result, idx_t rows, duckdb::CastParameters& parameters) {
  const bool is_json = source.GetType().IsJSONType();
  return CastEachText<Integer>(
      source, result, rows, parameters,
      [&](std::string_view text, Integer& target) { return ParseInteger(text, is_json, target); },
      [&](std::string_view text) { return NumberFault(text, result.GetType()); });
}

bool CastToBignum(duckdb::Vector& source, duckdb::Vector& result, idx_t rows, duckdb::CastParameters& parameters) {
  const auto parse = [&](std::string_view text, duckdb::bignum_t& target) {
    const std::optional<WrittenNumber> number = WrittenNumber::Parse(text);
    return number && number->places() == 0 &&
           duckdb::TryCastToBignum::Operation(duckdb::string_t(text.data(), text.size()), target, result, parameters);
  };
  return CastEachText<duckdb::bignum_t>(source, result, rows, parameters, parse,
                                        [&](std::string_view text) { return NumberFault(text, result.GetType()); });
}

template <typename Stored, bool MayRound = true>
bool CastToDecimal(duckdb::Vector& source, duckdb::Vector& result, idx_t rows, duckdb::CastParameters& parameters) {
  const bool is_json = source.GetType().IsJSONType();
  const Uint128 limit = PowerOfTen(duckdb::DecimalType::GetWidth(result.GetType()));
  const int scale = duckdb::DecimalType::GetScale(result.GetType());
  const auto is_too_fine = [&](const std::optional<WrittenNumber>& number) {
    return !MayRound && number && number->places() > scale;
  };
  const auto parse = [&](std::string_view text, Stored& target) {
    const std::optional<WrittenNumber> number = NumberOrFlag(text, is_json);
    const Uint128 magnitude = number ? number->Magnitude(scale).value_or(limit) : limit;
    if (magnitude >= limit || is_too_fine(number)) return false;
    target = Narrowed<Stored>(number->is_negative() ? -magnitude : magnitude);
    return true;
  };
  return CastEachText<Stored>(source, result, rows, parameters, parse, [&](std::string_view text) {
    if (!is_too_fine(WrittenNumber::Parse(text))) return NumberFault(text, result.GetType());
    return std::format("'{}' has more than {} places; say how many to keep, as in DECIMAL(38,18)", Abbreviate(text, 80),
                       scale);
  });
}

// A DECIMAL without digits has these for text, which leaves room for a product of three.
constexpr int kPlacesOfText = 9;
constexpr int kPlacesOfFloat = 12;

// What is not text becomes a plain cast.
duckdb::unique_ptr<duckdb::Expression> BindToDecimal(duckdb::FunctionBindExpressionInput& input) {
  const LogicalType& type = input.children[0]->return_type;
  if (type.id() == duckdb::LogicalTypeId::VARCHAR) return nullptr;
  if (type.id() == duckdb::LogicalTypeId::DECIMAL) return std::move(input.children[0]);
  const LogicalType target = LogicalType::DECIMAL(kDecimalDigitsMax, type.IsIntegral() ? 0 : kPlacesOfFloat);
  const bool gives_null = ConstantArgument(input.context, *input.children[1]).GetValue<bool>();
  return duckdb::BoundCastExpression::AddCastToType(input.context, std::move(input.children[0]), target, gives_null);
}

void TextToDecimal(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  std::string ignored;
  duckdb::CastParameters parameters(/*strict=*/false, arguments.GetValue(1, 0).GetValue<bool>() ? &ignored : nullptr);
  CastToDecimal<hugeint_t, /*MayRound=*/false>(arguments.data[0], result, arguments.size(), parameters);
}

template <bool MayRound>
duckdb::cast_function_t CastToDecimalStoredAs(PhysicalType stored) {
  switch (stored) {
    case PhysicalType::INT16:
      return CastToDecimal<int16_t, MayRound>;
    case PhysicalType::INT32:
      return CastToDecimal<int32_t, MayRound>;
    case PhysicalType::INT64:
      return CastToDecimal<int64_t, MayRound>;
    default:
      return CastToDecimal<hugeint_t, MayRound>;
  }
}

duckdb::BoundCastInfo BindDecimalCast(duckdb::BindCastInput& /*input*/, const LogicalType& /*source*/,
                                      const LogicalType& target) {
  const PhysicalType stored = target.InternalType();
  return {IsTypeOfComparedText(target) ? CastToDecimalStoredAs<false>(stored) : CastToDecimalStoredAs<true>(stored)};
}

// The quotient has 12 places, and up to 10 more than the dividend where that leaves room for its whole digits: a unit
// price needs those to stay precise, whereas each place is one less for the products that follow.
duckdb::unique_ptr<duckdb::FunctionData> BindDivision(
    duckdb::ClientContext& /*context*/, duckdb::ScalarFunction& function,
    duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& arguments) {
  constexpr int kPlacesMin = 12;
  constexpr int kPlacesGained = 10;
  constexpr int kPlacesMax = 20;
  std::array<uint8_t, 2> widths = {};
  std::array<uint8_t, 2> scales = {};
  for (size_t side = 0; side < 2; ++side) {
    arguments[side]->return_type.GetDecimalProperties(widths[side], scales[side]);
    function.arguments[side] = LogicalType::DECIMAL(kDecimalDigitsMax, scales[side]);
  }
  const int room = kDecimalDigitsMax - (widths[0] - scales[0] + scales[1]);
  const int places = std::max({kPlacesMin, int{scales[0]}, std::min({scales[0] + kPlacesGained, room, kPlacesMax})});
  function.SetReturnType(LogicalType::DECIMAL(kDecimalDigitsMax, places));
  return nullptr;
}

void DivideDecimals(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  const auto scale = [](const duckdb::Vector& values) { return duckdb::DecimalType::GetScale(values.GetType()); };
  duckdb::Vector& dividends = arguments.data[0];
  duckdb::Vector& divisors = arguments.data[1];
  const int shift = scale(result) - scale(dividends) + scale(divisors);
  duckdb::BinaryExecutor::Execute<hugeint_t, hugeint_t, hugeint_t>(
      dividends, divisors, result, arguments.size(), [&](hugeint_t dividend, hugeint_t divisor) {
        const auto text = [&](hugeint_t number, const duckdb::Vector& of) {
          return duckdb::Value::DECIMAL(number, kDecimalDigitsMax, scale(of)).ToString();
        };
        if (divisor == 0) {
          throw duckdb::OutOfRangeException("%s is divided by zero; / nullif(divisor, 0) gives NULL instead",
                                            text(dividend, dividends));
        }
        const std::optional<Int128> quotient = ScaledQuotient(Native(dividend), Native(divisor), shift);
        if (!quotient) {
          throw duckdb::OutOfRangeException("Overflow in division: %s / %s does not fit in %s",
                                            text(dividend, dividends), text(divisor, divisors),
                                            result.GetType().ToString());
        }
        return Narrowed<hugeint_t>(*quotient);
      });
}

// `//` counts the whole times that a divisor goes in, as it does for integers.
duckdb::unique_ptr<duckdb::FunctionData> BindWholeDivision(
    duckdb::ClientContext& /*context*/, duckdb::ScalarFunction& function,
    duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& arguments) {
  uint8_t places = 0;
  for (const auto& argument : arguments) {
    if (argument->return_type.id() == duckdb::LogicalTypeId::DECIMAL)
      places = std::max(places, duckdb::DecimalType::GetScale(argument->return_type));
  }
  std::ranges::fill(function.arguments, LogicalType::DECIMAL(kDecimalDigitsMax, places));
  return nullptr;
}

void DivideWhole(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  duckdb::BinaryExecutor::Execute<hugeint_t, hugeint_t, hugeint_t>(
      arguments.data[0], arguments.data[1], result, arguments.size(), [](hugeint_t dividend, hugeint_t divisor) {
        if (divisor != 0) return dividend / divisor;
        throw duckdb::OutOfRangeException(
            std::string("a number is divided by zero; // nullif(divisor, 0) gives NULL instead"));
      });
}

// With the width that avg() divides in, so that the two agree to the last bit.
void Average(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  const double scale = duckdb::Hugeint::Cast<double>(
      duckdb::Hugeint::POWERS_OF_TEN[duckdb::DecimalType::GetScale(arguments.data[0].GetType())]);
  duckdb::BinaryExecutor::Execute<duckdb::hugeint_t, int64_t, double>(
      arguments.data[0], arguments.data[1], result, arguments.size(), [&](duckdb::hugeint_t sum, int64_t count) {
        return static_cast<double>(duckdb::Hugeint::Cast<long double>(sum) / (static_cast<long double>(count) * scale));
      });
}

}  // namespace

void RegisterNumberCasts(duckdb::ExtensionLoader& loader) {
  for (const LogicalType& text : {LogicalType(LogicalType::VARCHAR), LogicalType::JSON()}) {
    const auto add = [&](const LogicalType& target, duckdb::cast_function_t cast) {
      loader.RegisterCastFunction(text, target, duckdb::BoundCastInfo(cast));
    };
    add(LogicalType::TINYINT, CastToInteger<int8_t>);
    add(LogicalType::SMALLINT, CastToInteger<int16_t>);
    add(LogicalType::INTEGER, CastToInteger<int32_t>);
    add(LogicalType::BIGINT, CastToInteger<int64_t>);
    add(LogicalType::HUGEINT, CastToInteger<hugeint_t>);
    add(LogicalType::UTINYINT, CastToInteger<uint8_t>);
    add(LogicalType::USMALLINT, CastToInteger<uint16_t>);
    add(LogicalType::UINTEGER, CastToInteger<uint32_t>);
    add(LogicalType::UBIGINT, CastToInteger<uint64_t>);
    add(LogicalType::UHUGEINT, CastToInteger<duckdb::uhugeint_t>);
    add(LogicalType::BIGNUM, CastToBignum);
    loader.RegisterCastFunction(text, duckdb::LogicalTypeId::DECIMAL, BindDecimalCast);
  }
}

void RegisterDecimalFunctions(duckdb::ExtensionLoader& loader) {
  const LogicalType decimal(duckdb::LogicalTypeId::DECIMAL);
  duckdb::ScalarFunction division("/", {decimal, decimal}, decimal, DivideDecimals, BindDivision);
  division.SetFallible();
  loader.AddFunctionOverload(std::move(division));
  for (const char* name : {"//", "divide"}) {
    duckdb::ScalarFunction whole(name, {decimal, decimal}, LogicalType::DECIMAL(kDecimalDigitsMax, 0), DivideWhole,
                                 BindWholeDivision);
    whole.SetFallible();
    loader.AddFunctionOverload(std::move(whole));
  }

  duckdb::ScalarFunction cast(kToDecimalFunction, {LogicalType::ANY, LogicalType::BOOLEAN},
                              LogicalType::DECIMAL(kDecimalDigitsMax, kPlacesOfText), TextToDecimal);
  cast.SetBindExpressionCallback(BindToDecimal);
  cast.SetFallible();
  loader.RegisterFunction(std::move(cast));

  loader.RegisterFunction(
      duckdb::ScalarFunction(kAverageFunction, {LogicalType::ANY, LogicalType::BIGINT}, LogicalType::DOUBLE, Average));
}

}  // namespace ingot
