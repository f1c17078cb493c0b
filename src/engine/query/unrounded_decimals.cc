#include "engine/query/unrounded_decimals.h"

#include <dlfcn.h>

#include <duckdb/common/extra_type_info.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>
#include <duckdb/planner/expression/bound_comparison_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression_binder.hpp>

#include "base/core/decimal.h"
#include "base/core/text.h"
#include "engine/sql/decimal_faults.h"

namespace ingot {
namespace {

using duckdb::DecimalType;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;

template <typename Function>
Function* DuckDbsOwn(const char* symbol) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbol));  // NOLINT(cppcoreguidelines-pro-type-reinterpret-cast)
}

// Notes on a type, which DuckDB takes for no information at all. It finds a common type pair by pair, so in
// `text IN (1, 1.5)` the integer type has to pass them on to the DECIMAL.
struct ComparedWithText final : duckdb::ExtraTypeInfo {
  ComparedWithText() : ExtraTypeInfo(duckdb::ExtraTypeInfoType::GENERIC_TYPE_INFO) {}
};

struct QuotedFraction final : duckdb::ExtraTypeInfo {
  explicit QuotedFraction(int64_t places)
      : ExtraTypeInfo(duckdb::ExtraTypeInfoType::GENERIC_TYPE_INFO), places(places) {}

  int64_t places;
};

int64_t PlacesToKeep(const LogicalType& type) {
  if (const auto* quoted = dynamic_cast<const QuotedFraction*>(type.AuxInfo().get())) return quoted->places;
  return type.id() == LogicalTypeId::DECIMAL && type.AuxInfo() ? DecimalType::GetScale(type) : 0;
}

// Null unless it is a list, an array or a map.
const LogicalType* ItemTypeOf(const LogicalType& type) {
  if (type.id() == LogicalTypeId::ARRAY) return &duckdb::ArrayType::GetChildType(type);
  return type.InternalType() == duckdb::PhysicalType::LIST ? &duckdb::ListType::GetChildType(type) : nullptr;
}

// `common`, in which each number has at least the places of its counterpart in `side`.
LogicalType KeepingPlaces(const LogicalType& common, const LogicalType& side) {
  using enum LogicalTypeId;
  if (common.IsIntegral() && !common.HasAlias() && PlacesToKeep(side) > PlacesToKeep(common)) {
    if (side.id() == DECIMAL) return LogicalType::ForceMaxLogicalType(common, side);
    return {common.id(), duckdb::make_shared_ptr<QuotedFraction>(PlacesToKeep(side))};
  }
  if ((common.id() != DECIMAL && !common.IsNested()) || common == side) return common;
  if (ItemTypeOf(common) != nullptr && ItemTypeOf(side) != nullptr) {
    const LogicalType item = KeepingPlaces(*ItemTypeOf(common), *ItemTypeOf(side));
    if (common.id() == ARRAY) return LogicalType::ARRAY(item, duckdb::ArrayType::GetSize(common));
    return common.id() == MAP ? LogicalType::MAP(item) : LogicalType::LIST(item);
  }
  if (common.id() == DECIMAL && common.AuxInfo()) {
    const int64_t places = PlacesToKeep(side);
    const int64_t gained = places - DecimalType::GetScale(common);
    if (gained <= 0) return common;
    const auto capped = [](int64_t digits) {
      return static_cast<uint8_t>(std::min<int64_t>(digits, kDecimalDigitsMax));
    };
    return LogicalType::DECIMAL(capped(DecimalType::GetWidth(common) + gained), capped(places));
  }
  if (common.id() != side.id() || (common.id() != STRUCT && common.id() != UNION)) return common;
  const auto fields_of = [](const LogicalType& type) {
    return type.id() == UNION ? duckdb::UnionType::CopyMemberTypes(type) : duckdb::StructType::GetChildTypes(type);
  };
  auto fields = fields_of(common);
  const auto others = fields_of(side);
  for (size_t place = 0; auto& [name, type] : fields) {
    for (size_t other_place = 0; const auto& [other_name, other] : others) {
      if (name.empty() || other_name.empty() ? place == other_place : EqualsIgnoringCase(name, other_name))
        type = KeepingPlaces(type, other);
      ++other_place;
    }
    ++place;
  }
  return common.id() == UNION ? LogicalType::UNION(std::move(fields)) : LogicalType::STRUCT(std::move(fields));
}

bool CastMayRound(const LogicalType& from, const LogicalType& to) {
  if (ItemTypeOf(from) != nullptr && ItemTypeOf(to) != nullptr) return CastMayRound(*ItemTypeOf(from), *ItemTypeOf(to));
  if (from.IsFloating()) return to.IsIntegral() || to.id() == LogicalTypeId::DECIMAL;
  return KeepingPlaces(to, from) != to;
}

// DuckDB would round text to the places of the DECIMAL that it is compared with, and so find '1.54' equal to 1.5.
LogicalType TypeOfComparedText(const LogicalType& decimal) {
  constexpr int kPlacesOfComparedText = 18;
  const int places = DecimalType::GetScale(decimal);
  const int room = kDecimalDigitsMax - (DecimalType::GetWidth(decimal) - places);
  LogicalType type = LogicalType::DECIMAL(kDecimalDigitsMax, std::max(places, std::min(room, kPlacesOfComparedText)));
  // The mark by which the cast knows it. No result has this type. Its name is valid SQL, yet not the plain type's, as
  // the scan caches casts by name.
  type.SetAlias(std::format("DECIMAL({}, {})", kDecimalDigitsMax, DecimalType::GetScale(type)));
  return type;
}

// Of a value, a NULL of the type that it gets, and the advice.
void CastUnrounded(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/, duckdb::Vector& result) {
  using duckdb::VectorOperations;
  duckdb::Vector& values = arguments.data[0];
  const idx_t rows = arguments.size();
  VectorOperations::DefaultCast(values, result, rows);
  duckdb::Vector back(values.GetType(), rows);
  std::string ignored;
  VectorOperations::DefaultTryCast(result, back, rows, &ignored);
  duckdb::SelectionVector rounded(rows);
  if (VectorOperations::DistinctFrom(values, back, nullptr, rows, &rounded, nullptr) == 0) return;
  throw duckdb::InvalidInputException("%s would be rounded to fit %s; %s", values.GetValue(rounded[0]).ToString(),
                                      result.GetType().ToString(), arguments.GetValue(2, 0).ToString());
}

duckdb::ScalarFunction UnroundedCastFunction() {
  duckdb::ScalarFunction cast("__ingot_unrounded", {LogicalType::ANY, LogicalType::ANY, LogicalType::VARCHAR},
                              LogicalType::ANY, CastUnrounded);
  cast.SetBindCallback([](duckdb::ClientContext& /*context*/, duckdb::ScalarFunction& bound,
                          duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& arguments) {
    bound.SetReturnType(arguments[1]->return_type);
    return duckdb::unique_ptr<duckdb::FunctionData>();
  });
  cast.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  cast.SetFallible();
  return cast;
}

void RequireOwnCommonTypes() {
  const LogicalType wide = LogicalType::DECIMAL(kDecimalDigitsMax, 0);
  // The library compares these in their common type.
  if (duckdb::Value::DECIMAL(int16_t{1}, 2, 1) == duckdb::Value::INTEGER(0).DefaultCastAs(wide))
    throw duckdb::InternalException("this build would round DECIMALs; link DuckDB as a shared library, not -Bsymbolic");
}

}  // namespace

bool IsTypeOfComparedText(const LogicalType& type) { return type.id() == LogicalTypeId::DECIMAL && type.HasAlias(); }

duckdb::unique_ptr<duckdb::Expression> WithPlacesOf(duckdb::ClientContext& context,
                                                    duckdb::unique_ptr<duckdb::Expression> value,
                                                    const LogicalType& other) {
  if (!CastMayRound(other, value->return_type)) return value;
  const LogicalType common = LogicalType::MaxLogicalType(context, value->return_type, other);
  return duckdb::BoundCastExpression::AddCastToType(context, std::move(value), common);
}

duckdb::unique_ptr<duckdb::Expression> UnroundedCast(duckdb::ClientContext& context,
                                                     duckdb::unique_ptr<duckdb::Expression> value,
                                                     const LogicalType& type, const char* advice) {
  if (!CastMayRound(value->return_type, type))
    return duckdb::BoundCastExpression::AddCastToType(context, std::move(value), type);
  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> arguments;
  arguments.push_back(std::move(value));
  arguments.push_back(duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value(type)));
  arguments.push_back(duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value(advice)));
  return duckdb::FunctionBinder(context).BindScalarFunction(UnroundedCastFunction(), std::move(arguments));
}

void RegisterUnroundedDecimals(duckdb::ExtensionLoader& loader) {
  RequireOwnCommonTypes();
  // DuckDB looks it up when it copies a plan.
  loader.RegisterFunction(UnroundedCastFunction());

  duckdb::ScalarFunction widen(kWithPlacesOfFunction, {LogicalType::ANY, LogicalType::ANY}, LogicalType::ANY, nullptr);
  widen.SetBindExpressionCallback([](duckdb::FunctionBindExpressionInput& input) {
    return WithPlacesOf(input.context, std::move(input.children[0]),
                        duckdb::ExpressionBinder::GetExpressionReturnType(*input.children[1]));
  });
  widen.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  loader.RegisterFunction(std::move(widen));
}

}  // namespace ingot

// Every construct that brings values to one type asks these functions for it, and DuckDB has no hook for them. A
// program's definition comes before a shared library's, also for the library's own calls, so these stand in front of
// DuckDB's. Where two DECIMALs need more than 38 digits between them, its own give up places. These give up whole
// digits, for which the cast checks each value.
namespace duckdb {

bool LogicalType::TryGetMaxLogicalTypeUnchecked(const LogicalType& left, const LogicalType& right,
                                                LogicalType& result) {
  static auto* const kOwn = ingot::DuckDbsOwn<decltype(TryGetMaxLogicalTypeUnchecked)>(
      "_ZN6duckdb11LogicalType29TryGetMaxLogicalTypeUncheckedERKS0_S2_RS0_");
  LogicalType common;  // `result` may be one of the sides.
  if (!kOwn(left, right, common)) return false;
  result = ingot::KeepingPlaces(ingot::KeepingPlaces(common, left), right);
  return true;
}

LogicalType LogicalType::ForceMaxLogicalType(const LogicalType& left, const LogicalType& right) {
  static auto* const kOwn =
      ingot::DuckDbsOwn<decltype(ForceMaxLogicalType)>("_ZN6duckdb11LogicalType19ForceMaxLogicalTypeERKS0_S2_");
  return ingot::KeepingPlaces(ingot::KeepingPlaces(kOwn(left, right), left), right);
}

bool BoundComparisonExpression::TryBindComparison(ClientContext& context, const LogicalType& left_type,
                                                  const LogicalType& right_type, LogicalType& result_type,
                                                  ExpressionType comparison_type) {
  static auto* const kOwn = ingot::DuckDbsOwn<decltype(TryBindComparison)>(
      "_ZN6duckdb25BoundComparisonExpression17TryBindComparisonERNS_13ClientContextERKNS_11LogicalTypeES5_RS3_NS_"
      "14ExpressionTypeE");
  const bool has_text = left_type.id() == LogicalTypeId::VARCHAR || right_type.id() == LogicalTypeId::VARCHAR ||
                        ingot::IsTypeOfComparedText(left_type) ||
                        dynamic_cast<const ingot::ComparedWithText*>(left_type.AuxInfo().get()) != nullptr;
  LogicalType common;
  if (!kOwn(context, left_type, right_type, common, comparison_type)) return false;
  result_type = ingot::KeepingPlaces(common, left_type);
  if (has_text && common.id() == LogicalTypeId::DECIMAL) result_type = ingot::TypeOfComparedText(result_type);
  if (has_text && common.IsIntegral())
    result_type = LogicalType(common.id(), make_shared_ptr<ingot::ComparedWithText>());
  return true;
}

LogicalType ExpressionBinder::GetExpressionReturnType(const Expression& expr) {
  static auto* const kOwn = ingot::DuckDbsOwn<decltype(GetExpressionReturnType)>(
      "_ZN6duckdb16ExpressionBinder23GetExpressionReturnTypeERKNS_10ExpressionE");
  LogicalType type = kOwn(expr);
  if (type.id() != LogicalTypeId::STRING_LITERAL) return type;
  const Value& text = expr.Cast<BoundConstantExpression>().value;
  const auto number = text.IsNull() ? std::nullopt : ingot::WrittenNumber::Parse(StringValue::Get(text));
  if (!number || number->places() == 0) return type;
  return {LogicalTypeId::STRING_LITERAL, make_shared_ptr<ingot::QuotedFraction>(number->places())};
}

}  // namespace duckdb
