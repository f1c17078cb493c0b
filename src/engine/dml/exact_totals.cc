#include "engine/dml/exact_totals.h"

#include "base/core/text.h"
#include "engine/dml/running_totals.h"

namespace ingot {
namespace {

using duckdb::LogicalType;
using duckdb::ParsedExpression;
using duckdb::Value;

constexpr std::string_view kRoundedTotal = ", and a total of rounded sums would depend on which rows arrive together";

// Sums of DOUBLEs are off by about this share.
constexpr double kFloatingError = 1e-12;

ExpressionPtr Coalesce(Expressions values) {
  return duckdb::make_uniq<duckdb::OperatorExpression>(duckdb::ExpressionType::OPERATOR_COALESCE, std::move(values));
}

void TakeNullForZero(ExpressionPtr& value) { value = Coalesce(ListOf(std::move(value), Constant(Value::TINYINT(0)))); }

// `value`, unless `rounded` differs from `exact`.
ExpressionPtr UnlessRounded(const ParsedExpression& exact, const ParsedExpression& rounded, const std::string& culprit,
                            ExpressionPtr value) {
  const auto number = [](const ParsedExpression& part) -> ExpressionPtr {
    return duckdb::make_uniq<duckdb::CastExpression>(LogicalType::DOUBLE, part.Copy(), /*try_cast=*/true);
  };
  const auto size = [](ExpressionPtr part) { return Call("abs", ListOf(std::move(part))); };
  ExpressionPtr scale = Call("+", ListOf(size(number(exact)), Constant(Value::DOUBLE(1000))));
  ExpressionPtr differs =
      Compare(size(Call("-", ListOf(number(exact), number(rounded)))), duckdb::ExpressionType::COMPARE_GREATERTHAN,
              Call("*", ListOf(std::move(scale), Constant(Value::DOUBLE(kFloatingError)))));
  ExpressionPtr message =
      Call("concat",
           ListOf(Constant(culprit + " would round the sum "), exact.Copy(),
                  Constant(std::format("{}. Keep more decimals, or round each row inside the sum", kRoundedTotal))));
  return If(std::move(differs), Call("error", ListOf(std::move(message))), std::move(value));
}

class TotalKeeper {
 public:
  TotalKeeper(const ChangeBuilder& builder, WriteStatement& statement)
      : builder_(builder), statement_(statement), flows_(builder.session, builder.sql) {}

  void Keep() {
    for (const auto& clause : std::views::values(merge_.clauses) | std::views::join) {
      if (!clause->update_info) continue;
      for (const auto& [name, value] :
           std::views::zip(clause->update_info->columns, clause->update_info->expressions)) {
        const Column* column = builder_.target.FindColumn(name);
        if (column != nullptr && BuildsOnOldValue(merge_, name, *value) && KeepAddition(*column, value))
          totals_.insert(column);
      }
    }
    if (totals_.empty()) return;
    for (const auto& clause : std::views::values(merge_.clauses) | std::views::join) {
      if (clause->action_type == duckdb::MergeActionType::MERGE_INSERT) KeepFirstParts(*clause);
    }
    const auto keep = [&](ExpressionPtr& part) {
      const auto place = PlaceOf(*part);
      if (flows_.added_sums().contains(place)) TakeNullForZero(part);
      if (!flows_.cast_sums().contains(place)) return;
      const auto& cast = part->Cast<duckdb::CastExpression>();
      const std::string type = Lower(cast.cast_type.ToString());
      if (!type.contains("float") && !type.contains("real"))
        part = Named(part->GetAlias(), UnlessRounded(*cast.child, cast, "a cast", part->Copy()));
    };
    if (!flows_.added_sums().empty() || !flows_.cast_sums().empty()) WalkWrite(statement_, {keep});
  }

 private:
  bool IsSum(const ParsedExpression& term) { return flows_.PartOfWritten(term) == Part::kSum; }

  bool IsCount(const ParsedExpression& term) const {
    const auto* column = As<duckdb::ColumnRefExpression>(term);
    const auto& aggregates = flows_.rows().aggregates;
    const auto found = column != nullptr ? aggregates.find(Lower(column->GetColumnName())) : aggregates.end();
    return found != aggregates.end() && (found->second == "count" || found->second == "count_star");
  }

  // Returns whether `value` adds a sum to a number.
  bool KeepAddition(const Column& column, ExpressionPtr& value) {
    const LogicalType& type = builder_.session.TypeNamed(column.type);
    std::vector<ExpressionPtr*> terms;
    ForEachTerm(value, [&](ExpressionPtr& term) { terms.push_back(&term); });
    Expressions sums;
    for (const ExpressionPtr* term : terms) {
      if (IsSum(**term)) sums.push_back((*term)->Copy());
    }
    if (!type.IsNumeric() || sums.empty()) return false;
    const auto* call = As<duckdb::FunctionExpression>(*value);
    if (terms.size() == 2 && call->function_name == "+") {
      // As for sum, a total of nothing but NULLs is NULL.
      value = Coalesce(ListOf(value->Copy(), call->children.front()->Copy(), call->children.back()->Copy()));
    } else if (terms.size() > 1) {
      for (ExpressionPtr* term : terms) {
        if (IsSum(**term) || ReadsOldRow(merge_, builder_.target, **term)) TakeNullForZero(*term);
      }
    }
    for (ExpressionPtr& sum : type.IsFloating() ? std::span<ExpressionPtr>() : sums) {
      if (IsCount(*sum)) continue;
      const std::string culprit = std::format("{}, which is {},", column.name, column.type);
      const ExpressionPtr rounded = CastTo(type, sum->Copy());
      value = UnlessRounded(*sum, *rounded, culprit, std::move(value));
      const bool is_of_source = !Contains(*sum, [&](const ParsedExpression& part) {
        return ReadsOldRow(merge_, builder_.target, part) && As<duckdb::ColumnRefExpression>(part) != nullptr &&
               flows_.PartOfWritten(part) == Part::kNone;
      });
      if (is_of_source)
        none_is_rounded_ =
            And(std::move(none_is_rounded_), UnlessRounded(*sum, *rounded, culprit, Constant(Value::BOOLEAN(true))));
    }
    return true;
  }

  void KeepFirstParts(duckdb::MergeIntoAction& insert) {
    for (const auto& [column, value] :
         std::views::zip(builder_.ColumnsNamed(insert.insert_columns), insert.expressions)) {
      if (!totals_.contains(column)) continue;
      ForEachTerm(value, [&](ExpressionPtr& term) {
        if (&term != &value && IsSum(*term)) TakeNullForZero(term);
      });
    }
    if (none_is_rounded_) insert.condition = And(std::move(insert.condition), none_is_rounded_->Copy());
  }

  const ChangeBuilder& builder_;
  WriteStatement& statement_;
  Merge& merge_ = std::get<Merge>(statement_.body);
  WindowFlows flows_;
  std::set<const Column*> totals_;
  ExpressionPtr none_is_rounded_;  // True, or else it fails.
};

}  // namespace

void KeepTotalsExact(const ChangeBuilder& builder, WriteStatement& statement) {
  const auto* merge = std::get_if<Merge>(&statement.body);
  if (merge != nullptr && merge->source && !OnlyOverwrites(*merge)) TotalKeeper(builder, statement).Keep();
}

bool IsOfRoundedTotal(std::string_view error) { return error.contains(kRoundedTotal); }

}  // namespace ingot
