// The arithmetic of PostgreSQL's dialect. A numeric there has as many places as its value calls for, and here those of
// its type. So a result is rounded where PostgreSQL rounds it, if the type has that place, and fails if it is too large
// for the type or would keep too few digits.
#include <cmath>

#include <array>

#include "base/core/decimal.h"
#include "engine/query/postgres_calls.h"

namespace ingot::postgres {
namespace {

using duckdb::hugeint_t;
using duckdb::LogicalType;
using BoundOperands = duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>;

// PostgreSQL aims at so many significant digits.
constexpr int kAimedDigits = 16;
// Each further place is one less for the whole part of what is added to the result or compared with it.
constexpr int kQuotientPlacesMax = 24;
constexpr int kQuotientDigitsMin = 9;
// Lower, as the square of a small difference is seldom more than a term of a sum.
constexpr int kOtherDigitsMin = 6;

[[noreturn]] void FailOutOfRange(const std::string& message) { throw duckdb::OutOfRangeException(message); }

[[noreturn]] void FailAsTooLarge(int places) {
  FailOutOfRange(
      std::format("the result is out of range: this numeric has {} digits before its point; cast an operand to float8",
                  kDecimalDigitsMax - places));
}

long double Scaled(long double number, int exponent) {
  const long double power = std::abs(exponent) <= kDecimalDigitsMax
                                ? static_cast<long double>(PowerOfTen(std::abs(exponent)))
                                : std::pow(10.0L, std::abs(exponent));
  return exponent < 0 ? number / power : number * power;
}

// The power of ten of the first digit.
int DecadeOf(long double number) {
  return number == 0 ? 0 : static_cast<int>(std::floor(std::log10(std::abs(number))));
}

struct Numeric {
  Int128 units = 0;  // Of the last place.
  int places = 0;

  Uint128 magnitude() const { return units < 0 ? -static_cast<Uint128>(units) : static_cast<Uint128>(units); }
  long double value() const { return Scaled(static_cast<long double>(units), -places); }

  // Exact also where the value is close to one.
  long double Logarithm() const {
    if (units <= 0)
      FailOutOfRange(std::format("cannot take logarithm of {}", units == 0 ? "zero" : "a negative number"));
    const Numeric excess = {units - static_cast<Int128>(PowerOfTen(places)), places};
    return std::abs(excess.value()) < 0.5L ? std::log1p(excess.value()) : std::log(value());
  }

  // PostgreSQL's digits are groups of four: the power of 10,000 of the first, and that group.
  std::pair<int, Uint128> FirstGroup() const {
    int digits = 1;
    while (digits < kDecimalDigitsMax && magnitude() >= PowerOfTen(digits)) ++digits;
    const int weight = (digits - 1 - places) >> 2;
    const int below = 4 * weight + places;
    return {weight, below >= 0 ? magnitude() / PowerOfTen(below) : magnitude() * PowerOfTen(-below)};
  }
};

Int128 WithPlaces(Numeric number, int places) {
  if (number.magnitude() >= PowerOfTen(kDecimalDigitsMax - (places - number.places))) FailAsTooLarge(places);
  return number.units * static_cast<Int128>(PowerOfTen(places - number.places));
}

// `exact` is called only for a result of few digits.
template <typename Exact>
Int128 RequireDigits(Numeric result, int digits, const Exact& exact) {
  if (result.magnitude() < PowerOfTen(digits - 1) &&
      std::abs(result.value() - exact()) > Scaled(std::abs(exact()), -digits)) {
    FailOutOfRange(std::format(
        "{:.6g} is out of range: this numeric has {} places, which keep too little of it; cast an operand to float8",
        exact(), result.places));
  }
  return result.units;
}

Int128 NumericQuotient(Numeric dividend, Numeric divisor, int places) {
  if (divisor.units == 0) FailOutOfRange("division by zero");
  if (dividend.units == 0) return 0;
  const auto [dividend_weight, dividend_group] = dividend.FirstGroup();
  const auto [divisor_weight, divisor_group] = divisor.FirstGroup();
  const int weight = dividend_weight - divisor_weight - (dividend_group <= divisor_group ? 1 : 0);
  const int kept = std::min(places, std::max({kAimedDigits - 4 * weight, dividend.places, divisor.places}));
  const auto units = ScaledQuotient(dividend.units, divisor.units, kept - dividend.places + divisor.places);
  if (!units) FailAsTooLarge(places);
  return RequireDigits({WithPlaces({*units, kept}, places), places}, kQuotientDigitsMin,
                       [&] { return dividend.value() / divisor.value(); });
}

Int128 NumericProduct(Numeric left, Numeric right, int places) {
  // Of 256 bits, with the lowest first.
  std::array<uint64_t, 4> limbs = {};
  for (size_t one = 0; one < 2; ++one) {
    Uint128 carry = 0;
    for (size_t other = 0; other < 2; ++other) {
      carry += Uint128{static_cast<uint64_t>(left.magnitude() >> (64 * one))} *
                   static_cast<uint64_t>(right.magnitude() >> (64 * other)) +
               limbs[one + other];
      limbs[one + other] = static_cast<uint64_t>(carry);
      carry >>= 64;
    }
    limbs[one + 2] = static_cast<uint64_t>(carry);
  }
  constexpr int kLimbDigits = 19;
  bool rounds_up = false;
  for (int excess = left.places + right.places - places; excess > 0; excess -= kLimbDigits) {
    const Uint128 divisor = PowerOfTen(std::min(excess, kLimbDigits));
    Uint128 rest = 0;
    for (uint64_t& limb : limbs | std::views::reverse) {
      rest = rest << 64 | limb;
      limb = static_cast<uint64_t>(rest / divisor);
      rest %= divisor;
    }
    rounds_up = 2 * rest >= divisor;
  }
  const Uint128 cut = Uint128{limbs[1]} << 64 | limbs[0];
  if (limbs[2] != 0 || limbs[3] != 0 || cut >= PowerOfTen(kDecimalDigitsMax) - 1) FailAsTooLarge(places);
  const Int128 units = static_cast<Int128>(cut) + (rounds_up ? 1 : 0);
  return RequireDigits({(left.units < 0) != (right.units < 0) ? -units : units, places}, kOtherDigitsMin,
                       [&] { return left.value() * right.value(); });
}

// PostgreSQL gives `wanted` places. A long double has no more than 18 digits to fill them with.
Int128 Approximated(long double number, int wanted, int places) {
  constexpr int kKnownDigits = 18;
  if (std::abs(number) >= Scaled(1, kDecimalDigitsMax - places)) FailAsTooLarge(places);
  const int kept = std::clamp(std::min(wanted, kKnownDigits - 1 - DecadeOf(number)), 0, places);
  const Numeric rounded = {static_cast<Int128>(std::round(Scaled(number, kept))), kept};
  return RequireDigits({WithPlaces(rounded, places), places}, kOtherDigitsMin, [&] { return number; });
}

Int128 WithAimedDigits(long double number, int operand_places, int places) {
  const long double decade = number == 0 || std::isinf(number) ? 0 : std::log10(std::abs(number));
  return Approximated(number, std::max(kAimedDigits - static_cast<int>(decade), operand_places), places);
}

template <typename Float>
Float RequireInRange(Float result, bool may_be_infinite, bool may_be_zero) {
  if (std::isinf(result) && !may_be_infinite) FailOutOfRange("value out of range: overflow");
  if (result == 0 && !may_be_zero) FailOutOfRange("value out of range: underflow");
  return result;
}

struct FloatSum {
  template <typename Float>
  Float operator()(Float left, Float right) const {
    return RequireInRange(left + right, std::isinf(left) || std::isinf(right), true);
  }
};

struct FloatDifference {
  template <typename Float>
  Float operator()(Float left, Float right) const {
    return FloatSum()(left, -right);
  }
};

struct FloatProduct {
  template <typename Float>
  Float operator()(Float left, Float right) const {
    return RequireInRange(left * right, std::isinf(left) || std::isinf(right), left == 0 || right == 0);
  }
};

struct FloatPower {
  template <typename Float>
  Float operator()(Float base, Float exponent) const {
    if (base == 0 && exponent < 0) FailOutOfRange("zero raised to a negative power is undefined");
    if (base < 0 && std::isfinite(exponent) && exponent != std::floor(exponent))
      FailOutOfRange("a negative number raised to a non-integer power yields a complex result");
    const bool has_infinity = std::isinf(base) || std::isinf(exponent);
    return RequireInRange(std::pow(base, exponent), has_infinity, has_infinity || base == 0);
  }
};

struct PlainQuotient {
  template <typename Number>
  Number operator()(Number dividend, Number divisor) const {
    if (divisor == 0) FailOutOfRange("division by zero");
    if constexpr (std::is_integral_v<Number>) {
      if (divisor == -1 && dividend == std::numeric_limits<Number>::min()) FailOutOfRange("Overflow in division");
      return dividend / divisor;
    } else {
      return RequireInRange(dividend / divisor, std::isinf(dividend), dividend == 0 || std::isinf(divisor));
    }
  }
};

struct IntegerRemainder {
  template <typename Integer>
  Integer operator()(Integer dividend, Integer divisor) const {
    if (divisor == 0) FailOutOfRange("division by zero");
    return divisor == -1 ? 0 : dividend % divisor;
  }
};

double FloatExponential(double power) { return RequireInRange(std::exp(power), std::isinf(power), std::isinf(power)); }

double RoundedHalfEven(double number) { return std::nearbyint(number); }

Int128 NumericPower(Numeric base, Numeric exponent, int places) {
  return WithAimedDigits(FloatPower()(base.value(), exponent.value()), std::max(base.places, exponent.places), places);
}

Int128 NumericLogarithm(Numeric base, Numeric number, int places) {
  const long double of_base = base.Logarithm();
  const long double of_number = number.Logarithm();
  if (of_base == 0) FailOutOfRange("division by zero");
  const auto decade = [](long double log) { return log == 0 ? 0 : static_cast<int>(std::log10(std::abs(log))); };
  const int wanted = std::max({kAimedDigits - decade(of_number) + decade(of_base), base.places, number.places});
  return Approximated(of_number / of_base, wanted, places);
}

// These three have one operand, which is passed twice.
Int128 NumericRoot(Numeric number, Numeric /*same*/, int places) {
  if (number.units < 0) FailOutOfRange("cannot take square root of a negative number");
  const int wanted = std::max(kAimedDigits - 2 * number.FirstGroup().first - 1, number.places);
  return Approximated(std::sqrt(number.value()), wanted, places);
}

Int128 NumericNaturalLogarithm(Numeric number, Numeric /*same*/, int places) {
  return WithAimedDigits(number.Logarithm(), number.places, places);
}

Int128 NumericExponential(Numeric power, Numeric /*same*/, int places) {
  return WithAimedDigits(RequireInRange(std::exp(power.value()), false, false), power.places, places);
}

struct OperandShape {
  int places = 0;
  int decade = 0;  // Of a constant above one.
};

using PlacesRule = int (*)(OperandShape first, OperandShape last);

// What a constant divisor takes from the whole digits can go to the places, so that bytes / 1024.0 / 1024 stays exact.
int PlacesOfQuotient(OperandShape dividend, OperandShape divisor) {
  return std::max(dividend.places,
                  std::min(std::max(dividend.places, kNumericPlaces) + divisor.decade, kQuotientPlacesMax));
}

// It leaves room for any bigint.
int PlacesOfMeanOfBigints(OperandShape /*sum*/, OperandShape /*count*/) { return kNumericPlaces - 1; }

int PlacesOfProduct(OperandShape left, OperandShape right) {
  return std::max(
      {std::min(left.places + right.places, kNumericPlaces), left.places - right.decade, right.places - left.decade});
}

int UsualPlaces(OperandShape /*first*/, OperandShape /*last*/) { return kNumericPlaces; }

template <PlacesRule Places>
duckdb::unique_ptr<duckdb::FunctionData> BindNumerics(duckdb::ClientContext& context, duckdb::ScalarFunction& function,
                                                      BoundOperands& operands) {
  std::vector<OperandShape> shapes;
  for (const auto& operand : operands) {
    const LogicalType& type = operand->return_type;
    const uint8_t places = type.id() == duckdb::LogicalTypeId::DECIMAL ? duckdb::DecimalType::GetScale(type) : 0;
    duckdb::Value constant;
    const bool is_constant = operand->IsFoldable() &&
                             duckdb::ExpressionExecutor::TryEvaluateScalar(context, *operand, constant) &&
                             !constant.IsNull();
    function.arguments[shapes.size()] = LogicalType::DECIMAL(kDecimalDigitsMax, places);
    shapes.push_back({places, is_constant ? std::max(0, DecadeOf(constant.GetValue<double>())) : 0});
  }
  function.SetReturnType(LogicalType::DECIMAL(kDecimalDigitsMax, Places(shapes.front(), shapes.back())));
  return nullptr;
}

template <Int128 (*Compute)(Numeric, Numeric, int)>
void ComputeNumerics(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  const auto places_of = [](const duckdb::Vector& values) { return duckdb::DecimalType::GetScale(values.GetType()); };
  const auto units_of = [](hugeint_t number) {
    return static_cast<Int128>(static_cast<Uint128>(number.upper) << 64 | number.lower);
  };
  const int first_places = places_of(arguments.data.front());
  const int last_places = places_of(arguments.data.back());
  const int places = places_of(result);
  duckdb::BinaryExecutor::Execute<hugeint_t, hugeint_t, hugeint_t>(
      arguments.data.front(), arguments.data.back(), result, arguments.size(), [&](hugeint_t first, hugeint_t last) {
        const Int128 units = Compute({units_of(first), first_places}, {units_of(last), last_places}, places);
        return hugeint_t(static_cast<int64_t>(units >> 64), static_cast<uint64_t>(units));
      });
}

template <Int128 (*Compute)(Numeric, Numeric, int), PlacesRule Places = UsualPlaces>
void AddNumericFunction(duckdb::ExtensionLoader& loader, const char* name, size_t operands) {
  duckdb::ScalarFunction function(name, duckdb::vector<LogicalType>(operands, LogicalType::ANY),
                                  LogicalType::DECIMAL(kDecimalDigitsMax, kNumericPlaces), ComputeNumerics<Compute>,
                                  BindNumerics<Places>);
  function.SetFallible();
  loader.RegisterFunction(std::move(function));
}

template <typename Operation, typename Number>
duckdb::ScalarFunction OverloadOf() {
  const LogicalType type = duckdb::Value::CreateValue(Number{}).type();
  duckdb::ScalarFunction function(
      {type, type}, type, [](duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
        duckdb::BinaryExecutor::Execute<Number, Number, Number>(arguments.data[0], arguments.data[1], result,
                                                                arguments.size(), Operation());
      });
  function.SetFallible();
  return function;
}

template <typename Operation, typename... Numbers>
void AddOperator(duckdb::ExtensionLoader& loader, const char* name) {
  duckdb::ScalarFunctionSet overloads(name);
  (overloads.AddFunction(OverloadOf<Operation, Numbers>()), ...);
  loader.RegisterFunction(std::move(overloads));
}

void AddFloatFunction(duckdb::ExtensionLoader& loader, const char* name, double (*compute)(double)) {
  duckdb::ScalarFunction function(
      name, {LogicalType::DOUBLE}, LogicalType::DOUBLE,
      [compute](duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
        duckdb::UnaryExecutor::Execute<double, double>(arguments.data[0], result, arguments.size(), compute);
      });
  function.SetFallible();
  loader.RegisterFunction(std::move(function));
}

}  // namespace

void RegisterArithmetic(duckdb::ExtensionLoader& loader) {
  AddNumericFunction<NumericQuotient, PlacesOfQuotient>(loader, "__ingot_numeric_quotient", 2);
  AddNumericFunction<NumericQuotient, PlacesOfMeanOfBigints>(loader, "__ingot_mean_of_bigints", 2);
  AddNumericFunction<NumericProduct, PlacesOfProduct>(loader, "__ingot_numeric_product", 2);
  AddNumericFunction<NumericPower>(loader, "__ingot_numeric_power", 2);
  AddNumericFunction<NumericLogarithm>(loader, "__ingot_numeric_log", 2);
  AddNumericFunction<NumericRoot>(loader, "__ingot_numeric_sqrt", 1);
  AddNumericFunction<NumericNaturalLogarithm>(loader, "__ingot_numeric_ln", 1);
  AddNumericFunction<NumericExponential>(loader, "__ingot_numeric_exp", 1);
  AddOperator<FloatSum, float, double>(loader, "__ingot_float_sum");
  AddOperator<FloatDifference, float, double>(loader, "__ingot_float_difference");
  AddOperator<FloatProduct, float, double>(loader, "__ingot_float_product");
  AddOperator<FloatPower, double>(loader, "__ingot_float_power");
  AddOperator<PlainQuotient, int32_t, int64_t, float, double>(loader, "__ingot_quotient");
  AddOperator<IntegerRemainder, int32_t, int64_t>(loader, "__ingot_remainder");
  AddFloatFunction(loader, "__ingot_float_exp", FloatExponential);
  AddFloatFunction(loader, "__ingot_round_half_even", RoundedHalfEven);
}

}  // namespace ingot::postgres
