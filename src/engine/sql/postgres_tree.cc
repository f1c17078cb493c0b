#include "engine/sql/postgres_tree.h"

#include <duckdb/parser/expression/type_expression.hpp>

#include <array>
#include <cmath>

#include "base/core/decimal.h"
#include "base/core/text.h"
#include "engine/sql/clock_functions.h"
#include "engine/sql/guards.h"
#include "engine/sql/parse.h"
#include "engine/sql/postgres_spelling.h"
#include "engine/sql/postgres_text.h"
#include "engine/sql/shape.h"
#include "engine/sql/token_cursor.h"

namespace ingot::postgres {
namespace {

using duckdb::ExpressionType;
using duckdb::FunctionExpression;
using duckdb::ParsedExpression;
using duckdb::Value;
using Operands = std::vector<ExpressionPtr*>;

// Those that have rules.
constexpr auto kTypedCalls = std::to_array<std::string_view>({"!~*",
                                                              "<@",
                                                              "@>",
                                                              "!~~",
                                                              "!~~*",
                                                              "%",
                                                              "/",
                                                              "||",
                                                              "~",
                                                              "~*",
                                                              "~~",
                                                              "~~*",
                                                              "array_length",
                                                              "cardinality",
                                                              "ceil",
                                                              "ceiling",
                                                              "date_part",
                                                              "date_trunc",
                                                              "exp",
                                                              "extract",
                                                              "floor",
                                                              "ln",
                                                              "log",
                                                              "octet_length",
                                                              "power",
                                                              "regexp_replace",
                                                              "regexp_split_to_array",
                                                              "round",
                                                              "sha256",
                                                              "sign",
                                                              "similar to",
                                                              "sqrt",
                                                              "string_to_array",
                                                              "substring",
                                                              "timezone",
                                                              "to_char",
                                                              "to_hex",
                                                              "trunc"});

// Their operands have one type, which text in quotes takes from the others.
constexpr auto kCallsOfOneType = std::to_array<std::string_view>({"&&", "<@", "@>", "array_cat", "greatest", "least"});

// Ingot has other functions of these names.
constexpr auto kRefusedCalls = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"format", "use concat or printf"},
    {"regexp_matches", "use ~ to test for a pattern, or substring(text FROM pattern) to take a part"},
});

constexpr auto kSynonyms = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"^", "power"},
    {"log10", "log"},
    {"mod", "%"},
    {"pow", "power"},
    {"substr", "substring"},
});

constexpr auto kJsonMakers =
    std::to_array<std::string_view>({"array_to_json", "json_array", "json_build_object", "row_to_json", "to_json"});

ExpressionPtr TypedCall(std::string_view name, Expressions arguments) {
  arguments.insert(arguments.begin(), Constant(Value(std::string(name))));
  return Call(kCallFunction, std::move(arguments));
}

// The new expression has the name and the place of the old.
void Supplant(ExpressionPtr& old, ExpressionPtr replacement) {
  replacement->SetQueryLocation(old->GetQueryLocation());
  old = Named(old->GetAlias(), std::move(replacement));
}

void Wrap(ExpressionPtr& expression, const std::function<ExpressionPtr(ExpressionPtr)>& wrapped) {
  const duckdb::optional_idx location = expression->GetQueryLocation();
  std::string alias = expression->GetAlias();
  expression = Named(std::move(alias), wrapped(Named("", std::move(expression))));
  expression->SetQueryLocation(location);
}

void WrapInCall(ExpressionPtr& expression, std::string_view name, ExpressionPtr second = nullptr) {
  Wrap(expression, [&](ExpressionPtr inner) {
    return TypedCall(name, second ? ListOf(std::move(inner), std::move(second)) : ListOf(std::move(inner)));
  });
}

FunctionExpression* CallNamed(ParsedExpression& expression, std::string_view name) {
  auto* call = As<FunctionExpression>(expression);
  return call != nullptr && call->function_name == name ? call : nullptr;
}

const std::string* LiteralText(const ParsedExpression& expression) {
  const auto* constant = As<duckdb::ConstantExpression>(expression);
  const bool is_text = constant != nullptr && constant->value.type() == duckdb::LogicalType::VARCHAR;
  return is_text && !constant->value.IsNull() ? &duckdb::StringValue::Get(constant->value) : nullptr;
}

FunctionExpression* TypedCallNamed(ParsedExpression& expression, std::string_view name) {
  FunctionExpression* call = CallNamed(expression, kCallFunction);
  const std::string* own = call != nullptr && call->children.size() > 1 ? LiteralText(*call->children[0]) : nullptr;
  return own != nullptr && *own == name ? call : nullptr;
}

bool IsDoubtfulLiteral(const ParsedExpression& expression) {
  const std::string* text = LiteralText(expression);
  return text != nullptr && DependsOnDialect(*text);
}

bool IsConstant(const ExpressionPtr& expression) { return As<duckdb::ConstantExpression>(*expression) != nullptr; }

Operands OperandsOf(ParsedExpression& expression) {
  Operands operands;
  ForEachChild(expression, [&](ExpressionPtr& child) { operands.push_back(&child); });
  return operands;
}

void TypeLiteralsAmong(const Operands& operands) {
  const auto typed = std::ranges::find_if(operands, [](const ExpressionPtr* one) { return !IsConstant(*one); });
  if (typed == operands.end()) return;
  for (ExpressionPtr* operand : operands) {
    if (IsDoubtfulLiteral(**operand)) WrapInCall(*operand, kLiteralLike, (**typed)->Copy());
  }
}

// Nothing unless it is a constant DECIMAL.
std::optional<double> DecimalConstant(const ParsedExpression& expression) {
  const auto* constant = As<duckdb::ConstantExpression>(expression);
  if (constant == nullptr || constant->value.type().id() != duckdb::LogicalTypeId::DECIMAL) return std::nullopt;
  return constant->value.GetValue<double>();
}

// A real is compared with a numeric as a float8, so it does not equal 0.1.
void TypeComparedLiterals(const Operands& operands) {
  const auto typed = std::ranges::find_if(operands, [](const ExpressionPtr* one) { return !IsConstant(*one); });
  if (typed == operands.end()) return;
  TypeLiteralsAmong(operands);
  for (ExpressionPtr* operand : operands) {
    const std::optional<double> number = DecimalConstant(**operand);
    if (number && static_cast<float>(*number) != *number) WrapInCall(*operand, kLiteralLike, (**typed)->Copy());
  }
}

// Empty unless it is a cast to a type that was written.
std::string TypeCastTo(const ParsedExpression& expression) {
  const auto* cast = As<duckdb::CastExpression>(expression);
  if (cast == nullptr) return "";
  if (const duckdb::TypeExpression* type = WrittenTypeOf(*cast)) return Lower(type->GetTypeName());
  return cast->cast_type == duckdb::LogicalType::INTERVAL ? "interval" : "";
}

// Only floats and numerics of many places have rules for +, - and *.
bool MayHaveRule(const FunctionExpression& arithmetic) {
  const auto is_of_time = [](const ExpressionPtr& operand) {
    const auto* call = As<FunctionExpression>(*operand);
    const std::string type = TypeCastTo(*operand);
    return type == "interval" || type == "date" || type.starts_with("time") || LiteralText(*operand) != nullptr ||
           (call != nullptr && call->function_name == "now");
  };
  const auto is_integer = [](const ExpressionPtr& operand) {
    return IsConstant(operand) && operand->Cast<duckdb::ConstantExpression>().value.type().IsIntegral();
  };
  return arithmetic.children.size() == 2 && std::ranges::none_of(arithmetic.children, is_of_time) &&
         !std::ranges::all_of(arithmetic.children, is_integer);
}

// Ingot would read it as infinity or zero.
void RequireFloatInRange(const std::string& text, bool is_single) {
  const std::optional<WrittenNumber> number = WrittenNumber::Parse(text);
  if (!number || number->whole_digits() + number->places() == 0) return;
  const double value = is_single ? std::strtof(text.c_str(), nullptr) : std::strtod(text.c_str(), nullptr);
  if (std::isinf(value) || value == 0) Fail(ErrorKind::kData, "'{}' is out of range for a float", Abbreviate(text, 40));
}

// It would be sent as a JSON object whose keys are all empty.
void RefuseRowsAsResults(duckdb::QueryNode& query) {
  if (query.type == duckdb::QueryNodeType::SET_OPERATION_NODE)
    return RefuseRowsAsResults(*query.Cast<duckdb::SetOperationNode>().children.front());
  if (query.type != duckdb::QueryNodeType::SELECT_NODE) return;
  for (const ExpressionPtr& item : query.Cast<duckdb::SelectNode>().select_list) {
    const FunctionExpression* all = CallNamed(*item, "array_agg");
    if (CallNamed(all != nullptr && !all->children.empty() ? *all->children.front() : *item, "row") != nullptr)
      RefuseFeature("a row as a column", "select its items, or use to_json", PositionOf(item->GetQueryLocation()));
  }
}

void PutNullsHighest(duckdb::vector<duckdb::OrderByNode>& orders) {
  for (duckdb::OrderByNode& order : orders) {
    if (order.type == duckdb::OrderType::DESCENDING && order.null_order == duckdb::OrderByNullType::ORDER_DEFAULT)
      order.null_order = duckdb::OrderByNullType::NULLS_FIRST;
  }
}

ExpressionPtr Either(ExpressionPtr left, ExpressionPtr right) {
  return duckdb::make_uniq<duckdb::ConjunctionExpression>(ExpressionType::CONJUNCTION_OR, std::move(left),
                                                          std::move(right));
}

ExpressionPtr CompareItems(const ParsedExpression& left, ExpressionType comparison, const ParsedExpression& right) {
  ExpressionPtr result = Compare(left.Copy(), comparison, right.Copy());
  TypeComparedLiterals(OperandsOf(*result));
  return result;
}

// Item by item, so that a NULL makes the answer unknown. DuckDB takes it for the highest value.
ExpressionPtr CompareRows(const Expressions& left, ExpressionType comparison, const Expressions& right) {
  using enum ExpressionType;
  const bool is_less = comparison == COMPARE_LESSTHAN || comparison == COMPARE_LESSTHANOREQUALTO;
  ExpressionPtr rest = CompareItems(*left.back(), comparison, *right.back());
  for (size_t at = left.size() - 1; at-- > 0;) {
    const auto items = [&](ExpressionType type) { return CompareItems(*left[at], type, *right[at]); };
    if (comparison == COMPARE_NOTEQUAL) {
      rest = Either(items(COMPARE_NOTEQUAL), std::move(rest));
      continue;
    }
    rest = And(items(COMPARE_EQUAL), std::move(rest));
    if (comparison == COMPARE_EQUAL) continue;
    // An unknown pair decides, whatever follows it.
    rest = Either(items(is_less ? COMPARE_LESSTHAN : COMPARE_GREATERTHAN), std::move(rest));
  }
  return rest;
}

// Beside a UNION, bytes or a time in quotes would take their type from the other side, where no rule can see it.
void RefuseUntypedItems(const duckdb::QueryNode& side) {
  if (side.type != duckdb::QueryNodeType::SELECT_NODE) return;
  for (const ExpressionPtr& item : side.Cast<duckdb::SelectNode>().select_list) {
    if (!IsDoubtfulLiteral(*item)) continue;
    const std::string& text = *LiteralText(*item);
    if (text.starts_with("\\x") || (IsDigit(text.front()) && !WrittenNumber::Parse(text)))
      RefuseFeature("this text in a set operation", "cast it to its type", PositionOf(item->GetQueryLocation()));
  }
}

// Grafana groups rows by floor(extract(epoch FROM t) / n). Doubles give the same number, many times faster than
// decimals of 38 digits. Null for another expression.
ExpressionPtr PeriodNumber(ParsedExpression& floored) {
  FunctionExpression* quotient = TypedCallNamed(floored, "/");
  if (quotient == nullptr || quotient->children.size() != 3) return nullptr;
  FunctionExpression* part = TypedCallNamed(*quotient->children[1], "extract");
  const std::string* unit = part != nullptr && part->children.size() == 3 ? LiteralText(*part->children[1]) : nullptr;
  const auto* seconds = As<duckdb::ConstantExpression>(*quotient->children[2]);
  if (unit == nullptr || !EqualsIgnoringCase(*unit, "epoch") || seconds == nullptr ||
      !seconds->value.type().IsIntegral() || seconds->value.IsNull() || seconds->value == Value(0)) {
    return nullptr;
  }
  ExpressionPtr epoch = Call("epoch", ListOf(std::move(part->children[2])));
  ExpressionPtr number = Call("floor", ListOf(Call("/", ListOf(std::move(epoch), seconds->Copy()))));
  return CastTo(duckdb::LogicalType::DECIMAL(18, 0), CastTo(duckdb::LogicalType::BIGINT, std::move(number)));
}

class Rewriter {
 public:
  Rewriter(std::span<const Token> tokens, bool is_query)
      : spelling_(tokens),
        divides_sums_(std::ranges::any_of(tokens, [](const Token& token) { return token.Is("/"); }) &&
                      std::ranges::any_of(tokens, [](const Token& token) { return token.Is("sum"); })),
        // In a write, only a division can tell a sum's types apart.
        types_sums_(is_query || divides_sums_) {}

  // The parts of a query that are not expressions. It comes first, as names are made from what was written.
  void Query(duckdb::QueryNode& query, bool names_columns = true) {
    Ctes(query.cte_map);
    for (const auto& modifier : query.modifiers) {
      if (modifier->type == duckdb::ResultModifierType::ORDER_MODIFIER)
        PutNullsHighest(modifier->Cast<duckdb::OrderModifier>().orders);
    }
    if (query.type == duckdb::QueryNodeType::SET_OPERATION_NODE) {
      for (const QueryPtr& side : query.Cast<duckdb::SetOperationNode>().children) {
        RefuseUntypedItems(*side);
        Query(*side, names_columns);
      }
    } else if (query.type == duckdb::QueryNodeType::RECURSIVE_CTE_NODE) {
      Query(*query.Cast<duckdb::RecursiveCTENode>().left);
      Query(*query.Cast<duckdb::RecursiveCTENode>().right);
    } else if (query.type == duckdb::QueryNodeType::SELECT_NODE && names_columns) {
      spelling_.NameColumns(query.Cast<duckdb::SelectNode>());
    }
  }

  void Ctes(duckdb::CommonTableExpressionMap& ctes) {
    for (auto& cte : ctes.map) Query(*cte.second->query->node);
  }

  void Table(duckdb::TableRef& ref) {
    if (ref.type == duckdb::TableReferenceType::SUBQUERY) Query(*ref.Cast<duckdb::SubqueryRef>().subquery->node);
    if (ref.type == duckdb::TableReferenceType::SHOW_REF && ref.Cast<duckdb::ShowRef>().query)
      Query(*ref.Cast<duckdb::ShowRef>().query);
    if (ref.type != duckdb::TableReferenceType::TABLE_FUNCTION) return;
    ExpressionPtr& call = ref.Cast<duckdb::TableFunctionRef>().function;
    FunctionExpression* series = CallNamed(*call, "generate_series");
    // DuckDB's is of BIGINTs, whose sum is divided exactly. As a list it has the right type, but is not streamed.
    if (series != nullptr && divides_sums_) {
      if (ref.alias.empty()) ref.alias = "generate_series";
      Supplant(call, Call("unnest", ListOf(TypedCall("generate_series", std::move(series->children)))));
    }
    // Its alias names its one column too.
    if (!ref.alias.empty() && ref.column_name_alias.empty() && (series != nullptr || IsUnnest(*call)))
      ref.column_name_alias.push_back(ref.alias);
  }

  // Its parts have been rewritten.
  void Expression(ExpressionPtr& expression) {
    using enum duckdb::ExpressionClass;
    switch (expression->GetExpressionClass()) {
      case FUNCTION:
        return Function(expression);
      case WINDOW: {
        auto& window = expression->Cast<duckdb::WindowExpression>();
        PutNullsHighest(window.orders);
        PutNullsHighest(window.arg_orders);
        return Aggregate<duckdb::WindowExpression>(expression);
      }
      case CAST:
        return Cast(expression->Cast<duckdb::CastExpression>());
      case COMPARISON:
        return Comparison(expression);
      case BETWEEN:
        return TypeComparedLiterals(OperandsOf(*expression));
      case CASE: {
        auto& choice = expression->Cast<duckdb::CaseExpression>();
        Operands results = {&choice.else_expr};
        for (duckdb::CaseCheck& check : choice.case_checks) results.push_back(&check.then_expr);
        return TypeLiteralsAmong(results);
      }
      case OPERATOR:
        return Operation(expression);
      case SUBQUERY:
        return Any(expression);
      case CONSTANT:
        return Number(*expression);
      default:
        return;
    }
  }

 private:
  // The parser gives one name to ~ and SIMILAR TO, and one to extract and date_part.
  std::string OperationOf(const FunctionExpression& call, const ParsedExpression& written) const {
    if (call.function_name == "regexp_full_match") {
      if (spelling_.IsWrittenAs(written, "SIMILAR") || spelling_.IsWrittenAs(written, "NOT")) return "similar to";
      if (spelling_.IsWrittenAs(written, "~") || spelling_.IsWrittenAs(written, "!")) return "~";
    }
    if (call.function_name == "date_part" && spelling_.IsWrittenAs(written, "extract")) return "extract";
    return std::string(Lookup(kSynonyms, call.function_name).value_or(call.function_name));
  }

  void Function(ExpressionPtr& expression) {
    auto& call = expression->Cast<FunctionExpression>();
    // One that the parser has made up, as for INTERVAL '1' DAY.
    if (spelling_.TokensAt(call).empty()) return;
    const std::string name = OperationOf(call, call);
    if (call.is_operator && call.children.size() == 2 && (name == kArrow || name == kTextArrow))
      return Arrow(expression);
    if (const auto advice = Lookup(kRefusedCalls, name))
      RefuseFeature(name, *advice, PositionOf(call.GetQueryLocation()));
    if (call.order_bys) PutNullsHighest(call.order_bys->orders);
    if (std::ranges::contains(kCallsOfOneType, name)) TypeLiteralsAmong(OperandsOf(call));
    if (name == "+" || name == "-" || name == "*") {
      if (MayHaveRule(call)) Supplant(expression, TypedCall(name, std::move(call.children)));
    } else if (name == "nullif") {
      TypeComparedLiterals(OperandsOf(call));
    } else if (name == "array_agg") {
      WrapInCall(expression, kFlatArray);
    } else if (name == "array_to_string" && !call.children.empty()) {
      WrapInCall(call.children.front(), kOutputs);
    } else if (name == "concat" || name == "concat_ws") {
      for (ExpressionPtr& argument : call.children) WrapInCall(argument, kOutput);
    } else if (name == "split_part" && call.children.size() == 3) {
      // DuckDB would split into characters, where PostgreSQL does not split at all.
      const std::string* delimiter = LiteralText(*call.children[1]);
      if (delimiter != nullptr && delimiter->empty()) call.children[1] = Constant(Value(std::string(1, '\0')));
    } else if (ExpressionPtr period =
                   name == "floor" && call.children.size() == 1 ? PeriodNumber(*call.children[0]) : nullptr) {
      Supplant(expression, std::move(period));
    } else if (std::ranges::contains(kJsonMakers, name)) {
      if (name == "json_build_object") call.function_name = "json_object";
      for (ExpressionPtr& argument : call.children) {
        if (!IsConstant(argument)) WrapInCall(argument, kForJson);
      }
    } else if (name == "generate_series") {
      Supplant(expression, Call("unnest", ListOf(TypedCall(name, std::move(call.children)))));
    } else if (name == "regexp_split_to_table") {
      Supplant(expression, Call("unnest", ListOf(TypedCall("regexp_split_to_array", std::move(call.children)))));
    } else if (IsUnnest(call) && call.children.size() == 1 && IsUnnest(*call.children.front()) &&
               spelling_.IsWrittenAs(*call.children.front(), "generate_series")) {
      Supplant(expression, std::move(call.children.front()));
    } else if (std::ranges::contains(kTypedCalls, name) && (name != "~" || call.children.size() == 2)) {
      Supplant(expression, TypedCall(name, std::move(call.children)));
    } else {
      Aggregate<FunctionExpression>(expression);
    }
  }

  // The type of an aggregate's argument cannot be seen outside it, so a second aggregate brings it out.
  template <typename Kind>
  void Aggregate(ExpressionPtr& expression) const {
    const auto& call = expression->Cast<Kind>();
    const std::string name = call.function_name.starts_with("stddev") ? "stddev" : call.function_name;
    if (call.children.size() != 1 || (name != "avg" && name != "stddev" && (name != "sum" || !types_sums_))) return;
    const auto companion = [&](const char* function, const char* operation) {
      ExpressionPtr copy = Named("", call.Copy());
      copy->Cast<Kind>().function_name = function;
      WrapInCall(copy->Cast<Kind>().children.front(), operation);
      return copy;
    };
    Expressions arguments = ListOf(companion("sum", name == "sum" ? kIfNarrow : kIfExact));
    if (name == "avg") arguments.push_back(companion("count", kIfExact));
    Wrap(expression, [&](ExpressionPtr own) {
      arguments.insert(arguments.begin(), std::move(own));
      return TypedCall(name, std::move(arguments));
    });
  }

  static void Cast(duckdb::CastExpression& cast) {
    const duckdb::TypeExpression* type = WrittenTypeOf(cast);
    const std::string name = TypeCastTo(cast);
    if (name.empty()) return;
    if (name == "bit") RefuseFeature("a bit string", "use an integer or a bytea", PositionOf(cast.GetQueryLocation()));
    const bool reads_text =
        name == "blob" || name == "date" || name == "list" || name == "interval" || name.starts_with("time");
    const std::string* literal = LiteralText(*cast.child);
    if (literal != nullptr && (name == "double" || name == "float"))
      RequireFloatInRange(*literal, /*is_single=*/name == "float");
    if (name == "decimal" && literal == nullptr) {
      const auto& digits = type->GetChildren();
      WrapInCall(cast.child, kAsNumeric,
                 digits.empty()      ? nullptr
                 : digits.size() > 1 ? digits[1]->Copy()
                                     : Constant(Value(0)));
    }
    if (literal != nullptr
            ? reads_text && (DependsOnDialect(*literal) || (name == "interval" && literal->contains('.')))
            : reads_text || name == "varchar")
      WrapInCall(cast.child, kCastLike, CastTo(cast.cast_type, Constant(Value())));
    // From a TIMESTAMP these round, but from text they cut.
    if (name == "timestamp_s" || name == "timestamp_ms" || (name == "timestamp" && !type->GetChildren().empty()))
      cast.child = CastTo(duckdb::LogicalType::TIMESTAMP, std::move(cast.child));
    if (name == "varchar" && type->GetChildren().size() == 1)
      cast.child =
          Call("left", ListOf(CastTo(cast.cast_type, std::move(cast.child)), type->GetChildren().front()->Copy()));
  }

  // A number with an exponent is exact, as far as a DECIMAL can be.
  static void Number(ParsedExpression& expression) {
    constexpr int64_t kDigitsMax = 18;
    Value& value = expression.Cast<duckdb::ConstantExpression>().value;
    if (value.type() != duckdb::LogicalType::DOUBLE || value.IsNull()) return;
    const std::string text = value.ToString();
    const std::optional<WrittenNumber> number = WrittenNumber::Parse(text);
    if (!number || number->whole_digits() + number->places() > kDigitsMax) return;
    // With no more digits than that, DuckDB would keep its products within them too.
    value = DecimalOf(*number).value().DefaultCastAs(duckdb::LogicalType::DECIMAL(kDigitsMax + 1, number->places()));
  }

  // An arrow gives NULL for JSON's null, which only the last of a chain can tell from a missing key.
  static void Arrow(ExpressionPtr& expression) {
    auto& arrow = expression->Cast<FunctionExpression>();
    if (FunctionExpression* inner = TypedCallNamed(*arrow.children.front(), kArrow))
      arrow.children.front() = std::exchange(inner->children[1], nullptr);
    const auto wrap = [&](std::string_view operation, const ParsedExpression& document) {
      Wrap(expression, [&](ExpressionPtr own) {
        return TypedCall(operation, ListOf(std::move(own), document.Copy(), arrow.children[1]->Copy()));
      });
    };
    if (arrow.function_name == kArrow) wrap(kArrow, *arrow.children[0]);
    const std::string* key = LiteralText(*arrow.children[1]);
    if (key != nullptr ? !key->starts_with('$') : IsConstant(arrow.children[1])) return;
    // PostgreSQL has no arrows for text, so those keep their paths.
    ParsedExpression* document = arrow.children[0].get();
    while (FunctionExpression* inner = CallNamed(*document, kArrow)) document = inner->children[0].get();
    if (TypedCallNamed(*document, kKeyed) == nullptr) wrap(kKeyed, *document);
  }

  static void Comparison(ExpressionPtr& expression) {
    auto& comparison = expression->Cast<duckdb::ComparisonExpression>();
    const ExpressionType type = comparison.GetExpressionType();
    const FunctionExpression* left = CallNamed(*comparison.left, "row");
    const FunctionExpression* right = CallNamed(*comparison.right, "row");
    if (left == nullptr || right == nullptr || left->children.empty() ||
        left->children.size() != right->children.size() || type == ExpressionType::COMPARE_DISTINCT_FROM ||
        type == ExpressionType::COMPARE_NOT_DISTINCT_FROM) {
      return TypeComparedLiterals(OperandsOf(comparison));
    }
    Supplant(expression, CompareRows(left->children, type, right->children));
  }

  void Operation(ExpressionPtr& expression) const {
    using enum ExpressionType;
    Expressions& operands = expression->Cast<duckdb::OperatorExpression>().children;
    const ExpressionType type = expression->GetExpressionType();
    const FunctionExpression* row = operands.empty() ? nullptr : CallNamed(*operands.front(), "row");
    if (type == OPERATOR_NOT) {
      auto* match = CallNamed(*operands.front(), "regexp_full_match");
      if (match != nullptr && spelling_.TokensAt(*match).empty())
        operands.front() = TypedCall(OperationOf(*match, *expression), std::move(match->children));
    } else if ((type == OPERATOR_IS_NULL || type == OPERATOR_IS_NOT_NULL) && row != nullptr && !row->children.empty()) {
      ExpressionPtr all;
      for (const ExpressionPtr& item : row->children) all = And(std::move(all), Operator(type, item->Copy()));
      Supplant(expression, std::move(all));
    } else if ((type == COMPARE_IN || type == COMPARE_NOT_IN) && row != nullptr) {
      RowIn(expression, row->children);
    } else if (type == COMPARE_IN || type == COMPARE_NOT_IN) {
      // A longer list takes the type of a real.
      (operands.size() == 2 ? TypeComparedLiterals : TypeLiteralsAmong)(OperandsOf(*expression));
    } else if (type == OPERATOR_COALESCE || type == ARRAY_CONSTRUCTOR) {
      const bool may_nest = type == ARRAY_CONSTRUCTOR && !std::ranges::all_of(operands, IsConstant);
      TypeLiteralsAmong(OperandsOf(*expression));
      if (may_nest) WrapInCall(expression, kFlatArray);
    } else if (type == ARRAY_EXTRACT && MayBeNegative(*operands[1])) {
      Supplant(expression, TypedCall(kSubscript, std::move(operands)));
    } else if (type == ARRAY_SLICE) {
      for (ExpressionPtr& bound : operands | std::views::drop(1) | std::views::take(2)) {
        if (MayBeNegative(*bound)) WrapInCall(bound, kSliceBound, operands.front()->Copy());
      }
    }
  }

  static bool MayBeNegative(const ParsedExpression& index) {
    const auto* constant = As<duckdb::ConstantExpression>(index);
    return constant == nullptr ||
           (constant->value.type().IsIntegral() && !constant->value.IsNull() && constant->value < Value(0));
  }

  static void RowIn(ExpressionPtr& expression, const Expressions& items) {
    auto any = duckdb::make_uniq<duckdb::ConjunctionExpression>(ExpressionType::CONJUNCTION_OR);
    for (const ExpressionPtr& other : expression->Cast<duckdb::OperatorExpression>().children | std::views::drop(1)) {
      const FunctionExpression* row = CallNamed(*other, "row");
      if (row == nullptr || row->children.empty() || row->children.size() != items.size()) return;
      any->AddExpression(CompareRows(items, ExpressionType::COMPARE_EQUAL, row->children));
    }
    ExpressionPtr test = any->children.size() == 1 ? std::move(any->children.front()) : std::move(any);
    const bool is_negated = expression->GetExpressionType() == ExpressionType::COMPARE_NOT_IN;
    Supplant(expression, is_negated ? Operator(ExpressionType::OPERATOR_NOT, std::move(test)) : std::move(test));
  }

  static void Any(ExpressionPtr& expression) {
    auto& any = expression->Cast<duckdb::SubqueryExpression>();
    ExpressionPtr* array = ArrayOfAny(any);
    const std::string* text = array != nullptr ? LiteralText(**array) : nullptr;
    if (array != nullptr && text == nullptr && (*array)->GetExpressionType() != ExpressionType::ARRAY_CONSTRUCTOR) {
      // DuckDB takes a NULL for an empty array.
      *array = duckdb::make_uniq<duckdb::OperatorExpression>(ExpressionType::OPERATOR_COALESCE, std::move(*array),
                                                             Call("list_value", ListOf(Constant(Value()))));
    }
    if (text == nullptr || any.comparison_type != ExpressionType::COMPARE_EQUAL) return;
    // In x = ANY('{1,2}'), each item takes the type of x, as in an IN.
    Expressions operands = ListOf(std::move(any.child));
    for (const std::optional<std::string>& item :
         At(PositionOf((*array)->GetQueryLocation()), [&] { return ArrayItemsIn(*text); }))
      operands.push_back(Constant(item ? Value(*item) : Value()));
    if (operands.size() == 1) return Supplant(expression, Constant(Value::BOOLEAN(false)));
    Supplant(expression,
             duckdb::make_uniq<duckdb::OperatorExpression>(ExpressionType::COMPARE_IN, std::move(operands)));
    TypeLiteralsAmong(OperandsOf(*expression));
  }

  Spelling spelling_;
  bool divides_sums_;  // Or may.
  bool types_sums_;
};

// Its parser drops their lengths and precisions.
void RefuseOtherTypes(std::span<const Token> tokens) {
  for (size_t at = 1; at < tokens.size(); ++at) {
    if (!tokens[at - 1].Is("::") && !tokens[at - 1].Is("AS")) continue;
    TokenCursor type(tokens.subspan(at));
    if (type.Take("CHAR") || type.Take("CHARACTER") || type.Take("bpchar")) {
      if (tokens[at - 1].Is("::") ? !type.LooksAt("VARYING") : type.LooksAt("(") || type.LooksAt(")"))
        RefuseFeature("char(n)", "use varchar or rpad", tokens[at].offset);
    } else if (type.Take("TIMESTAMP (") || type.Take("timestamptz (") || type.Take("TIME (") ||
               type.Take("INTERVAL (")) {
      const std::string_view places = type.TakeAny("a precision").text;
      const bool is_rounded = tokens[at].Is("TIMESTAMP") && (places == "0" || places == "3") && !type.LooksAt(") WITH");
      if (places != "6" && !is_rounded) RefuseFeature("this precision", "use date_trunc", tokens[at].offset);
    }
  }
}

// DuckDB reads x'1F' as text, and 0x1F as a zero named x1F.
void RefuseOtherNotations(std::span<const Token> tokens) {
  for (size_t at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    const bool has_base = token.kind == TokenKind::kNumber && token.text.size() > 1 && token.text[0] == '0' &&
                          std::string_view("xXoObB").contains(token.text[1]);
    const bool is_bit_string = (token.Is("x") || token.Is("b")) && at + 1 < tokens.size() &&
                               tokens[at + 1].kind == TokenKind::kString && tokens[at + 1].offset == token.end();
    if (has_base || is_bit_string) RefuseFeature("this notation", "write a decimal number or a bytea", token.offset);
  }
}

void MarkWrittenLiterals(Expressions& values) {
  for (ExpressionPtr& value : values) {
    // A number is rounded to its column in either dialect.
    if (IsDoubtfulLiteral(*value) && !WrittenNumber::Parse(*LiteralText(*value))) WrapInCall(value, kLiteralLike);
  }
}

void MarkInsertedLiterals(duckdb::QueryNode& rows) {
  if (rows.type != duckdb::QueryNodeType::SELECT_NODE) return;
  auto& select = rows.Cast<duckdb::SelectNode>();
  MarkWrittenLiterals(select.select_list);
  if (select.from_table->type == duckdb::TableReferenceType::EXPRESSION_LIST)
    std::ranges::for_each(select.from_table->Cast<duckdb::ExpressionListRef>().values, MarkWrittenLiterals);
}

// What belongs to the statement itself, and not to a query or an expression inside it.
void RewriteTop(duckdb::SQLStatement& statement, Rewriter& rewriter) {
  using enum duckdb::StatementType;
  if (statement.type == SELECT_STATEMENT) {
    RefuseRowsAsResults(*statement.Cast<duckdb::SelectStatement>().node);
    rewriter.Query(*statement.Cast<duckdb::SelectStatement>().node);
  } else if (statement.type == EXPLAIN_STATEMENT) {
    RewriteTop(*statement.Cast<duckdb::ExplainStatement>().stmt, rewriter);
  } else if (statement.type == INSERT_STATEMENT) {
    auto& insert = statement.Cast<duckdb::InsertStatement>();
    rewriter.Ctes(insert.cte_map);
    if (!insert.select_statement) return;
    duckdb::QueryNode& rows = *insert.select_statement->node;
    // Only ORDER BY can tell what the inserted columns are called.
    rewriter.Query(rows, /*names_columns=*/!rows.modifiers.empty());
    MarkInsertedLiterals(rows);
  } else if (statement.type == UPDATE_STATEMENT) {
    rewriter.Ctes(statement.Cast<duckdb::UpdateStatement>().cte_map);
    MarkWrittenLiterals(statement.Cast<duckdb::UpdateStatement>().set_info->expressions);
  } else if (statement.type == DELETE_STATEMENT) {
    rewriter.Ctes(statement.Cast<duckdb::DeleteStatement>().cte_map);
  } else if (statement.type == MERGE_INTO_STATEMENT) {
    auto& merge = statement.Cast<duckdb::MergeIntoStatement>();
    rewriter.Ctes(merge.cte_map);
    for (auto& action : merge.actions | std::views::values | std::views::join)
      MarkWrittenLiterals(action->update_info ? action->update_info->expressions : action->expressions);
  }
}

}  // namespace

void RewriteStatement(duckdb::SQLStatement& statement, std::span<const Token> tokens,
                      const std::function<void(const DeepWalk&)>& walk) {
  RefuseOtherTypes(tokens);
  RefuseOtherNotations(tokens);
  Rewriter rewriter(tokens, statement.type == duckdb::StatementType::SELECT_STATEMENT);
  const auto name_subquery = [&](ExpressionPtr& expression) {
    auto* subquery = As<duckdb::SubqueryExpression>(*expression);
    if (subquery == nullptr) return;
    rewriter.Query(*subquery->subquery->node, /*names_columns=*/!subquery->subquery->node->modifiers.empty());
  };
  walk({.on_expression = name_subquery, .on_table = [&](duckdb::TableRef& ref) { rewriter.Table(ref); }});
  RewriteTop(statement, rewriter);
  walk({.on_expression = [&](ExpressionPtr& expression) { rewriter.Expression(expression); }});
}

void TypeWrittenLiteral(duckdb::ParsedExpression& value, const duckdb::LogicalType& type) {
  FunctionExpression* call = TypedCallNamed(value, kLiteralLike);
  if (call != nullptr && call->children.size() == 2) call->children.push_back(CastTo(type, Constant(Value())));
}

ExpressionPtr* ArrayOfAny(duckdb::SubqueryExpression& any) {
  duckdb::QueryNode& query = *any.subquery->node;
  if (any.subquery_type != duckdb::SubqueryType::ANY || query.type != duckdb::QueryNodeType::SELECT_NODE)
    return nullptr;
  FunctionExpression* items = CallNamed(*query.Cast<duckdb::SelectNode>().select_list.front(), "unnest");
  // The user's own unnest has a location.
  if (items == nullptr || items->GetQueryLocation().IsValid()) return nullptr;
  ExpressionPtr& array = items->children.front();
  const bool is_rewritten =
      array->GetExpressionType() == ExpressionType::OPERATOR_COALESCE && !array->GetQueryLocation().IsValid();
  return is_rewritten ? &array->Cast<duckdb::OperatorExpression>().children.front() : &array;
}

std::optional<Value> DecimalOf(const WrittenNumber& number) {
  const int64_t digits = std::max<int64_t>(number.whole_digits(), 1) + number.places();
  if (digits > kDecimalDigitsMax) return std::nullopt;
  const Uint128 magnitude = number.Magnitude(static_cast<int>(number.places())).value();
  const duckdb::hugeint_t scaled(static_cast<int64_t>(magnitude >> 64), static_cast<uint64_t>(magnitude));
  const auto places = static_cast<uint8_t>(number.places());
  return Value::DECIMAL(number.is_negative() ? -scaled : scaled, kDecimalDigitsMax, places)
      .DefaultCastAs(duckdb::LogicalType::DECIMAL(static_cast<uint8_t>(digits), places));
}

}  // namespace ingot::postgres
