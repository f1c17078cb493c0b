// The WindowFlows' part for what a SELECT computes of several of the window's rows.
#include "base/core/text.h"
#include "engine/dml/window_flow.h"
#include "engine/sql/guards.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

constexpr auto kSummingFunctions =
    std::to_array<std::string_view>({"count", "count_if", "count_star", "countif", "fsum", "kahan_sum", "sum"});

// The parts that these give for several windows can be combined, too.
bool PicksOrCollects(std::string_view function) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"any_value", "arbitrary", "array_agg", "first", "group_concat", "histogram", "json_group_array",
       "json_group_object", "last", "list", "listagg", "max_by", "min_by", "product", "string_agg"});
  return std::ranges::contains(kNames, function) || function.starts_with("arg") || function.starts_with("bool_") ||
         function.starts_with("bit_");
}

bool Subtracts(std::string_view function) {
  return std::ranges::contains(std::array{"-", "age", "date_diff", "date_sub", "datediff", "datesub", "subtract"},
                               function);
}

// What an operation does to sums so that they no longer add up, as in "ceil(…) of a sum". Empty if it is not known to.
std::string BendOf(const duckdb::ParsedExpression& value, const std::vector<Part>& operands) {
  constexpr auto kCurves = std::to_array<std::string_view>(
      {"%",     "**",       "//",    "^",          "abs",          "ceil",  "ceiling", "exp",
       "floor", "greatest", "least", "ln",         "log",          "log10", "log2",    "mod",
       "pow",   "power",    "round", "round_even", "roundbankers", "sign",  "sqrt",    "trunc"});
  const auto sums = std::ranges::count(operands, Part::kSum);
  if (sums == 0) return "";
  if (As<duckdb::ComparisonExpression>(value) != nullptr || As<duckdb::BetweenExpression>(value) != nullptr)
    return "a comparison of a sum";
  const auto* call = As<duckdb::FunctionExpression>(value);
  const std::string function = call != nullptr ? Lower(call->function_name) : "";
  if (function == "*" && sums > 1) return "a product of sums";
  if ((function == "+" || function == "-") && std::ranges::contains(operands, Part::kNone))
    return "a fixed amount beside a sum";
  if (!std::ranges::contains(kCurves, function)) return "";
  return std::format("{}{} of a sum", function, call->is_operator ? "" : "(…)");
}

bool IsRanking(const duckdb::ParsedExpression& window) {
  using Type = duckdb::ExpressionType;
  return std::ranges::contains(std::array{Type::WINDOW_ROW_NUMBER, Type::WINDOW_RANK, Type::WINDOW_RANK_DENSE},
                               window.GetExpressionType()) &&
         !window.Cast<duckdb::WindowExpression>().partitions.empty();
}

bool NamesCommitColumn(const duckdb::ParsedExpression& expression) {
  const auto* column = As<duckdb::ColumnRefExpression>(expression);
  return column != nullptr && std::ranges::contains(kSystemColumnNames, Lower(column->GetColumnName()));
}

}  // namespace

void WindowFlows::FindParts(const Select& select, Flow& flow) {
  duckdb::SelectNode& node = select.node;
  const Flow input = flow;
  const bool aggregates = Aggregates(node, session_);
  if (aggregates || std::ranges::none_of(node.select_list, [](const ExpressionPtr& item) { return IsStar(*item); })) {
    flow.parts.clear();
    flow.aggregates.clear();
  }
  bool has_aggregate = false;
  for (const ExpressionPtr& item : node.select_list) {
    const Part part = PartOf(*item, &select, input);
    names_commit_ |= aggregates && NamesCommitColumn(*item);
    if (part == Part::kNone) continue;
    has_aggregate = true;
    flow.has_sums |= part == Part::kSum || part == Part::kBent;
    const auto* column = As<duckdb::ColumnRefExpression>(*item);
    const std::string name =
        Lower(item->GetAlias().empty() && column != nullptr ? column->GetColumnName() : item->GetAlias());
    flow.parts[name] = part;
    const auto* call = As<duckdb::FunctionExpression>(*item);
    if (call != nullptr && part != Part::kOther && !input.is_grouped && session_.IsAggregate(call->function_name))
      flow.aggregates[name] = Lower(call->function_name);
  }
  if (input.is_grouped && (aggregates || node.where_clause)) is_unsure_ = true;
  if (!aggregates) return;
  names_commit_ |= std::ranges::any_of(node.groups.group_expressions,
                                       [](const ExpressionPtr& group) { return NamesCommitColumn(*group); });
  aggregates_distinct_rows_ |= input.is_distinct && flow.has_sums;
  is_unsure_ |= node.having || node.groups.grouping_sets.size() > 1;
  const Part of_having = node.having ? PartOf(*node.having, &select, input) : Part::kNone;
  if (of_having == Part::kSum || of_having == Part::kBent) NotePerWindow(select, "HAVING");
  if (has_aggregate) {
    flow.is_grouped = true;
  } else {
    NoteDeduplication(select, "GROUP BY", flow);
  }
}

void WindowFlows::FindWindowFunctions(const Select& select, Flow& flow) {
  ForEachExpression(select.node, [&](const ExpressionPtr& expression) {
    Contains(*expression, [&](const duckdb::ParsedExpression& part) {
      if (!IsWindow(part)) return false;
      const auto& window = part.Cast<duckdb::WindowExpression>();
      is_unsure_ = true;
      const auto is_of_one_row = [](const ExpressionPtr& key) { return NamesCommitColumn(*key); };
      if (std::ranges::any_of(window.partitions, is_of_one_row) || !IsOfWindowAlone(part, select)) return false;
      IsRanking(part) ? NoteDeduplication(select, "a ranking", flow)
                      : NotePerWindow(select, window.function_name + "(…) OVER (…)");
      return false;
    });
  });
  for (const auto& modifier : select.node.modifiers) {
    if (modifier->type == duckdb::ResultModifierType::DISTINCT_MODIFIER) {
      NoteDeduplication(select, "DISTINCT", flow);
    } else if (modifier->type != duckdb::ResultModifierType::ORDER_MODIFIER) {
      NotePerWindow(select, "LIMIT");
    }
  }
  if (select.node.sample) NotePerWindow(select, "a sample");
}

Part WindowFlows::PartOf(const duckdb::ParsedExpression& value, const Select* select, const Flow& input) {
  if (const auto* column = As<duckdb::ColumnRefExpression>(value)) {
    const bool is_of_target =
        select == nullptr && EqualsIgnoringCase(QualifierOf(*column), std::get<Merge>(statement_.body).target_alias);
    return is_of_target ? Part::kNone : input.PartNamed(column->GetColumnName());
  }
  const auto* call = As<duckdb::FunctionExpression>(value);
  if (select != nullptr && call != nullptr && !call->is_operator && session_.IsAggregate(call->function_name))
    return PartOfAggregate(*call, *select, input);
  std::vector<Part> operands;
  duckdb::ParsedExpressionIterator::EnumerateChildren(
      value, [&](const duckdb::ParsedExpression& operand) { operands.push_back(PartOf(operand, select, input)); });
  const std::string function = call != nullptr ? Lower(call->function_name) : "";
  if (select != nullptr && Subtracts(function) && std::ranges::count(operands, Part::kExtreme) > 1)
    NotePerWindow(*select, "the difference of a maximum and a minimum");
  if (select != nullptr && (function == "/" || function == "//") && operands.back() == Part::kSum)
    NotePerWindow(*select, "a division by a sum or a count");
  if (std::ranges::contains(operands, Part::kBent)) return Part::kBent;
  if (std::string bend = BendOf(value, operands); !bend.empty()) {
    bend_ = std::move(bend);
    return Part::kBent;
  }
  const auto sums = std::ranges::count(operands, Part::kSum);
  if (select != nullptr && sums == 2 && (function == "+" || function == "-")) NoteAddedSums(value, input);
  if (sums == 1 && As<duckdb::CastExpression>(value) != nullptr) cast_sums_.insert(PlaceOf(value));
  std::erase(operands, Part::kNone);
  if (operands.empty()) return Part::kNone;
  return std::ranges::count(operands, operands.front()) == std::ssize(operands) ? operands.front() : Part::kOther;
}

void WindowFlows::NoteAddedSums(const duckdb::ParsedExpression& value, const Flow& input) {
  const auto* column = As<duckdb::ColumnRefExpression>(value);
  const auto* call = As<duckdb::FunctionExpression>(value);
  if (column != nullptr ? input.PartNamed(column->GetColumnName()) == Part::kSum
                        : call != nullptr && std::ranges::contains(kSummingFunctions, Lower(call->function_name))) {
    added_sums_.insert(PlaceOf(value));
  } else if ((call != nullptr && call->is_operator) || As<duckdb::CastExpression>(value) != nullptr) {
    duckdb::ParsedExpressionIterator::EnumerateChildren(
        value, [&](const duckdb::ParsedExpression& operand) { NoteAddedSums(operand, input); });
  }
}

Part WindowFlows::PartOfAggregate(const duckdb::FunctionExpression& call, const Select& select, const Flow& input) {
  const std::string function = Lower(call.function_name);
  if (!IsOfWindowAlone(call, select) || PicksOrCollects(function)) return Part::kOther;
  if (function == "min" || function == "max") return input.is_grouped ? Part::kOther : Part::kExtreme;
  if (std::ranges::contains(kSummingFunctions, function) && !call.distinct) {
    const Part of_groups = call.children.empty() ? Part::kNone : PartOf(*call.children.front(), &select, input);
    if (of_groups == Part::kBent) return Part::kBent;
    // It counts each group once, as it would after DISTINCT.
    if (input.is_grouped && of_groups != Part::kSum && !select.place.only_selects) {
      aggregates_distinct_rows_ = true;
      deduplication_ = "GROUP BY";
    }
    return Part::kSum;
  }
  NotePerWindow(select, std::format("{}({}…)", function, call.distinct ? "DISTINCT " : ""));
  return Part::kOther;
}

// False if it may be of a table that the window's rows are joined with, and so of rows that are all there.
bool WindowFlows::IsOfWindowAlone(const duckdb::ParsedExpression& value, const Select& select) {
  if (std::ranges::all_of(select.items, [](const Item& item) { return item.is_of_window || !item.reads_tables; }))
    return true;
  bool has_column = false;
  const bool may_be_other = Contains(value, [&](const duckdb::ParsedExpression& part) {
    const auto* column = As<duckdb::ColumnRefExpression>(part);
    has_column |= column != nullptr;
    return column != nullptr && std::ranges::any_of(select.items, [&](const Item& item) {
             if (item.is_of_window || !item.reads_tables) return false;
             if (column->IsQualified()) return EqualsIgnoringCase(QualifierOf(*column), item.alias);
             return item.table == nullptr || item.table->FindColumn(column->GetColumnName()) != nullptr;
           });
  });
  return has_column && !may_be_other;
}

void WindowFlows::NotePerWindow(const Select& select, const std::string& reason) {
  is_unsure_ = true;
  if (!select.place.only_selects && form_.per_window.empty()) form_.per_window = reason;
}

void WindowFlows::NoteDeduplication(const Select& select, const char* how, Flow& flow) {
  is_unsure_ = flow.is_distinct = true;
  if (!select.place.only_selects) deduplication_ = how;
}

}  // namespace ingot
