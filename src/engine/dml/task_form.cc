#include "engine/dml/task_form.h"

#include "base/core/text.h"
#include "engine/dml/running_totals.h"
#include "engine/dml/window_flow.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

using duckdb::MergeActionCondition;
using duckdb::MergeActionType;

bool IsTakenAsSum(const duckdb::ParsedExpression& value, const Flow& source) {
  return Contains(value, [&](const duckdb::ParsedExpression& part) {
    const auto* column = As<duckdb::ColumnRefExpression>(part);
    const Part taken = column != nullptr ? source.PartNamed(column->GetColumnName()) : Part::kNone;
    return taken == Part::kSum || taken == Part::kBent;
  });
}

bool NamesWindow(const duckdb::ParsedExpression* term) {
  return Contains(*term, [](const duckdb::ParsedExpression& part) {
    return IsParameter(part, kParentVersion) || IsParameter(part, kCurrentVersion);
  });
}

// Whether its source is all of a keyed table's window, matched on that table's own key, which no update changes.
bool CopiesKeys(const Merge& merge, const std::map<std::string, std::string>& matched, const Table& input) {
  const duckdb::SelectNode* select = SelectOf(*merge.source);
  if (select == nullptr || select->from_table->type != duckdb::TableReferenceType::BASE_TABLE ||
      DottedName(select->from_table->Cast<duckdb::BaseTableRef>()) != input.name ||
      !std::ranges::all_of(FiltersOf(*select), NamesWindow))
    return false;
  return std::ranges::all_of(std::views::values(matched), [&](const std::string& name) {
    return std::ranges::contains(input.key, name, Lower) &&
           std::ranges::none_of(select->select_list,
                                [&](const ExpressionPtr& item) { return Lower(item->GetAlias()) == name; });
  });
}

class FormFinder {
 public:
  FormFinder(Session& session, const std::string& sql)
      : definitions_(*session.snapshot().definitions),
        flows_(session, {sql}),
        form_(flows_.form()),
        uses_tick_(std::ranges::contains(ParameterNames(sql), kScheduledTime)) {}

  TaskForm Find() {
    if (const auto* insert = std::get_if<Insert>(&flows_.statement().body)) {
      OfInsert(*insert);
    } else {
      OfMerge(std::get<Merge>(flows_.statement().body));
    }
    // Dropping a window's repeats is right if the statement drops those of earlier windows too.
    const bool needs_memory = !has_key_ || accumulates_ || flows_.aggregates_distinct_rows();
    if (needs_memory && !flows_.has_memory()) PerWindow(flows_.deduplication());
    if (!form_.reads_target && !flows_.looks_back()) PerWindow(bend_);
    if (flows_.names_commit()) form_.per_window.clear();
    if (has_key_ && !accumulates_ && !adds_rows_) form_.bypassed.clear();
    if ((accumulates_ || adds_rows_) && !form_.reads_target && !form_.reads_clock && !flows_.names_commit())
      form_.repeated = rows_.whole;
    form_.accumulates = accumulates_;
    if (!flows_.hides_changes()) form_.takes_updates = form_.takes_deletes = true;
    form_.needs_each_tick = flows_.reads_rows() && (uses_tick_ || form_.appends_aggregates ||
                                                    (!form_.uses_window && (accumulates_ || appends_)));
    if (form_.reads_target || flows_.looks_back() || !form_.per_window.empty()) form_.joining = Joining::kNever;
    return form_;
  }

 private:
  void PerWindow(const std::string& reason) {
    if (form_.per_window.empty()) form_.per_window = reason;
  }

  bool IsPlain() const {
    return rows_.is_of_window && !flows_.is_unsure() && flows_.deduplication().empty() && rows_.whole.empty();
  }

  void OfInsert(const Insert& insert) {
    form_.totaled.clear();
    appends_ = !insert.skips_conflicts;
    adds_rows_ = appends_ && !rows_.is_grouped;
    if (std::ranges::contains(std::views::values(rows_.parts), Part::kBent)) bend_ = flows_.bend();
    if (insert.skips_conflicts && rows_.has_sums) PerWindow("a total that ON CONFLICT DO NOTHING writes once");
    form_.is_row_for_row = IsPlain() && !rows_.is_grouped && form_.lookups.empty();
    form_.appends_aggregates = rows_.is_of_window && rows_.is_grouped;
    form_.takes_updates = has_key_ && !rows_.has_sums;
    form_.takes_deletes = false;
    if (!IsPlain() || rows_.is_grouped) return;
    form_.joining = !has_key_ ? Joining::kFree : form_.partners.empty() ? Joining::kIfKeysDiffer : Joining::kNever;
  }

  // How a term of a total's new value keeps the windows' parts from adding up. Empty if it is not known to.
  std::string BendIn(const Merge& merge, const duckdb::ParsedExpression& term, bool is_added) {
    if (!ReadsOldRow(merge, *target_, term)) {
      const Part part = flows_.PartOfWritten(term);
      if (part == Part::kExtreme && is_added) return "a sum of minima or maxima";
      return part == Part::kBent ? flows_.bend() : "";
    }
    const auto* call = As<duckdb::FunctionExpression>(term);
    const std::string function = call != nullptr ? Lower(call->function_name) : "";
    const auto is_sum = [&](const ExpressionPtr& operand) { return flows_.PartOfWritten(*operand) == Part::kSum; };
    const bool rounds = std::ranges::contains(std::array{"ceil", "ceiling", "floor", "round", "trunc"}, function);
    const bool picks = (function == "greatest" || function == "least") && std::ranges::any_of(call->children, is_sum);
    return picks || (rounds && IsTakenAsSum(term, rows_)) ? function + "(…) of a sum" : "";
  }

  void OfMerge(const Merge& merge) {
    bool overwrites_with_sum = false;
    bool has_condition = false;
    for (const auto& clause : std::views::values(merge.clauses) | std::views::join) {
      has_condition |= clause->condition != nullptr;
      if (!clause->update_info) continue;
      for (const auto& [column, value] :
           std::views::zip(clause->update_info->columns, clause->update_info->expressions)) {
        overwrites_with_sum |= IsTakenAsSum(*value, rows_);
        if (!BuildsOnOldValue(merge, column, *value)) continue;
        accumulates_ = true;
        ForEachTerm(value, [&](const ExpressionPtr& term) {
          if (bend_.empty()) bend_ = BendIn(merge, *term, /*is_added=*/&term != &value);
        });
      }
    }
    if (overwrites_with_sum && !accumulates_ && !form_.reads_target)
      PerWindow("a total that overwrites the one before");
    form_.takes_updates = !accumulates_ && !rows_.has_sums;
    if (form_.takes_updates && flows_.hides_changes() &&
        merge.clauses.contains(MergeActionCondition::WHEN_NOT_MATCHED_BY_TARGET)) {
      const std::map<std::string, std::string> matched = MatchedColumns(merge, *target_);
      form_.may_strand = !matched.empty() &&
                         !merge.clauses.contains(MergeActionCondition::WHEN_NOT_MATCHED_BY_SOURCE) &&
                         !CopiesKeys(merge, matched, definitions_.GetTable(*form_.windowed.begin()));
    }
    form_.takes_deletes = merge.origin == Merge::Origin::kDelete;
    // An UPDATE or a DELETE of keys that are there already is meant for each run.
    if (merge.origin != Merge::Origin::kMerge) rows_.whole.clear();
    if (!form_.uses_window) {
      // Only its last run counts, unless a key can drop out of its source and stay in its target.
      const bool may_lose_keys =
          flows_.reads_keyed_table() && !merge.clauses.contains(MergeActionCondition::WHEN_NOT_MATCHED_BY_SOURCE);
      const bool overwrites =
          merge.origin == Merge::Origin::kMerge && merge.clauses.contains(MergeActionCondition::WHEN_MATCHED);
      if (overwrites && !accumulates_ && !has_condition && !may_lose_keys) form_.joining = Joining::kFree;
    } else if (IsPlain() && !has_condition && target_->checks.empty() && CombinesParts(merge, *target_, rows_)) {
      form_.joining = Joining::kFree;
    }
  }

  const Definitions& definitions_;
  WindowFlows flows_;
  TaskForm form_;
  bool uses_tick_;
  Flow rows_ = flows_.rows();
  const Table* target_ = flows_.target();
  bool has_key_ = target_->has_key();
  bool accumulates_ = false;  // An update builds on the old value.
  bool appends_ = false;
  bool adds_rows_ = false;  // One for each row that it reads.
  std::string bend_;        // Why what it adds or appends does not add up, if it does not.
};

// The tokens of `[alias.]ingest_ms > :parent_version` and its like that end at `last`. Zero if they are not that.
size_t LengthOfBound(std::span<const Token> tokens, size_t last) {
  size_t first = last;
  while (first > 0 && tokens[first - 1].kind == TokenKind::kSymbol) --first;
  if (first == 0 || !tokens[first - 1].Is("ingest_ms")) return 0;
  --first;
  return last + 1 - first + (first >= 2 && tokens[first - 1].Is(".") ? 2 : 0);
}

std::span<const Token> QueryIn(std::span<const Token> tokens) {
  const auto starts = [](const Token& token) { return token.Is("SELECT") || token.Is("WITH") || token.Is("FROM"); };
  const std::span<const Token> rest = {std::ranges::find_if(tokens, starts), tokens.end()};
  int depth = 0;
  for (size_t index = 0; index < rest.size(); ++index) {
    depth += (rest[index].Is("(") ? 1 : 0) - (rest[index].Is(")") ? 1 : 0);
    if (depth < 0 || (index + 1 < rest.size() && rest[index].Is("ON") && rest[index + 1].Is("CONFLICT")))
      return rest.first(index);
  }
  return rest;
}

}  // namespace

TaskForm FormOf(Engine& engine, const Snapshot& snapshot, const std::string& sql) {
  Session session(engine, snapshot);
  return FormFinder(session, sql).Find();
}

std::string QueryWithoutWindow(std::string_view sql) {
  const std::vector<Token> all = Tokenize({sql});
  if (!all.front().Is("INSERT") && !all.front().Is("MERGE")) return "";
  const std::span<const Token> tokens = QueryIn(all);
  std::vector<bool> goes(tokens.size());
  for (size_t last = 0; last < tokens.size(); ++last) {
    if (tokens[last].kind != TokenKind::kParameter || !Lower(tokens[last].text).ends_with("_version")) continue;
    const bool is_as_of = last >= 3 && tokens[last - 1].Is("OF");
    const size_t length = is_as_of ? 4 : LengthOfBound(tokens, last);
    if (length == 0) continue;
    size_t first = last + 1 - length;
    size_t end = last + 1;
    if (!is_as_of && end < tokens.size() && (tokens[end].Is("AND") || tokens[end].Is("OR"))) {
      ++end;
    } else if (!is_as_of) {
      while (first > 1 && goes[first - 1]) --first;
      if (first > 0 && !tokens[first - 1].Is("(")) --first;
    }
    for (size_t index = first; index < end; ++index) goes[index] = true;
  }
  std::string query;
  for (size_t index = 0; index < tokens.size(); ++index) {
    if (goes[index]) continue;
    if (!query.empty() && tokens[index].offset > tokens[index - 1].end()) query += ' ';
    query += tokens[index].text;
  }
  return query;
}

}  // namespace ingot
