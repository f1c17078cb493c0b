#include "engine/scan/word_conditions.h"

#include <duckdb/planner/expression/list.hpp>

#include "engine/sql/plan_host.h"
#include "storage/segment/words.h"

namespace ingot {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ExpressionType;

// Past this many, looking them up costs more than it is likely to save.
constexpr size_t kAlternativesMax = 1000;

bool IsText(const Expression& expression) { return expression.return_type.id() == duckdb::LogicalTypeId::VARCHAR; }

std::optional<std::string> ConstantText(const Expression& expression) {
  if (expression.GetExpressionClass() != ExpressionClass::BOUND_CONSTANT || !IsText(expression)) return std::nullopt;
  const duckdb::Value& value = expression.Cast<duckdb::BoundConstantExpression>().value;
  return value.IsNull() ? std::nullopt : std::optional(duckdb::StringValue::Get(value));
}

class Prover {
 public:
  explicit Prover(const FieldFinder& field_of) : field_of_(field_of) {}

  WordCondition Of(const Expression& filter) const {
    switch (filter.GetExpressionType()) {
      case ExpressionType::CONJUNCTION_AND:
      case ExpressionType::CONJUNCTION_OR:
        return Combined(filter.GetExpressionType() == ExpressionType::CONJUNCTION_AND,
                        filter.Cast<duckdb::BoundConjunctionExpression>().children,
                        [&](const auto& part) { return Of(*part); });
      case ExpressionType::COMPARE_EQUAL: {
        const auto& sides = filter.Cast<duckdb::BoundComparisonExpression>();
        return ConstantText(*sides.left) ? Equal(*sides.right, *sides.left) : Equal(*sides.left, *sides.right);
      }
      case ExpressionType::COMPARE_IN: {
        const auto& operands = filter.Cast<duckdb::BoundOperatorExpression>().children;
        return Combined(false, std::span(operands).subspan(1),
                        [&](const auto& value) { return Equal(*operands.front(), *value); });
      }
      case ExpressionType::BOUND_FUNCTION:
        return OfCall(filter.Cast<duckdb::BoundFunctionExpression>());
      default:
        return {};
    }
  }

 private:
  template <typename Parts, typename ConditionOf>
  static WordCondition Combined(bool needs_all, const Parts& parts, const ConditionOf& condition_of) {
    WordCondition combined = {.needs_all = needs_all};
    for (const auto& part : parts) {
      WordCondition condition = condition_of(part);
      if (!needs_all && (condition.IsTrivial() || parts.size() > kAlternativesMax)) return {};
      if (!condition.IsTrivial()) combined.parts.push_back(std::move(condition));
    }
    return combined;
  }

  // The indexed column that has every word of `text`. A JSON value stands between quotes or punctuation in its
  // document, and the index reads that with its escapes undone, too.
  std::optional<int32_t> FieldUnder(const Expression& text) const {
    if (!IsText(text)) return std::nullopt;
    if (text.GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF)
      return field_of_(text.Cast<duckdb::BoundColumnRefExpression>().binding);
    if (text.GetExpressionClass() == ExpressionClass::BOUND_CAST)
      return FieldUnder(*text.Cast<duckdb::BoundCastExpression>().child);
    if (text.GetExpressionClass() != ExpressionClass::BOUND_FUNCTION) return std::nullopt;
    const auto& call = text.Cast<duckdb::BoundFunctionExpression>();
    return call.function.name == kJsonFunction ? FieldUnder(*call.children.front()) : std::nullopt;
  }

  // `pattern` is as for LIKE, with these wildcards. A word beside one may be part of a longer word.
  WordCondition Matching(const Expression& text, std::string_view pattern, std::string_view wildcards, bool open_start,
                         bool open_end) const {
    WordCondition all;
    const std::optional<int32_t> field = FieldUnder(text);
    for (size_t start = 0; field && start <= pattern.size();) {
      const size_t end = std::min(pattern.find_first_of(wildcards, start), pattern.size());
      const std::string_view literal = pattern.substr(start, end - start);
      ForEachWord(literal, [&](const Word& word) {
        if (word.text.begin() == literal.begin() && (start > 0 || open_start)) return;
        if (word.text.end() == literal.end() && (end < pattern.size() || open_end)) return;
        all.parts.push_back({.word = WordCondition::Term{*field, word.hash, std::string(word.text)}});
      });
      start = end + 1;
    }
    return all;
  }

  WordCondition Equal(const Expression& text, const Expression& value) const {
    const std::optional<std::string> constant = ConstantText(value);
    return constant ? Matching(text, *constant, "", false, false) : WordCondition{};
  }

  WordCondition OfCall(const duckdb::BoundFunctionExpression& call) const {
    const std::optional<std::string> constant =
        call.children.size() == 2 ? ConstantText(*call.children[1]) : std::nullopt;
    if (!constant) return {};
    const std::string& name = call.function.name;
    const Expression& text = *call.children.front();
    if (name == kHasTokenFunction || name == kHasTermFunction) return Matching(text, *constant, "", false, false);
    if (name == "~~" || name == "~~*") return Matching(text, *constant, "%_", false, false);
    if (name == "contains") return Matching(text, *constant, "", true, true);
    if (name == "prefix" || name == "starts_with" || name == "^@") return Matching(text, *constant, "", false, true);
    if (name == "suffix" || name == "ends_with") return Matching(text, *constant, "", true, false);
    return {};
  }

  const FieldFinder& field_of_;
};

}  // namespace

WordCondition WordsRequiredBy(const duckdb::Expression& filter, const FieldFinder& field_of) {
  return Prover(field_of).Of(filter);
}

}  // namespace ingot
