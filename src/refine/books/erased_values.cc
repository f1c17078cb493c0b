#include "refine/books/erased_values.h"

#include <ranges>
#include <unordered_set>

#include "base/core/text.h"
#include "engine/sql/tokenizer.h"
#include "refine/books/erased_records.h"

namespace ingot {
namespace {

// Other than the keys of JSON, and without the wildcards at the ends of a pattern.
std::vector<std::string> ConstantsOf(const std::string& condition) {
  std::vector<std::string> constants;
  bool is_key = false;
  for (const Token& token : Tokenize({condition})) {
    if (token.kind == TokenKind::kString && !is_key) {
      std::string text = token.Unquoted();
      text.erase(text.find_last_not_of('%') + 1).erase(0, text.find_first_not_of('%'));
      if (!text.starts_with('$')) constants.push_back(std::move(text));
    }
    is_key = token.Is("->") || token.Is("->>");
  }
  return constants;
}

class ValueFinder {
 public:
  ValueFinder(RunLog& runs, const std::deque<Holding>& holdings, const TableSources& sources, const Erasure& erasure,
              const DoomedRows& doomed)
      : runs_(runs), holdings_(holdings), sources_(sources), erasure_(erasure), doomed_(doomed) {}

  ErasedValues Find() && {
    for (const std::string& value : ConstantsOf(erasure_.secret.value().condition)) {
      const std::optional<std::string> place = IsInErasedRows(value) ? Consider(value) : std::nullopt;
      if (place)
        values_.warnings.push_back(std::format("'{}' is also in {}, so it stays there, and in totals and records",
                                               Abbreviate(value, 100), *place));
    }
    values_.named = values_.all.size();

    const Definitions& definitions = *runs_.snapshot().definitions;
    const bool is_kept_by_hand =
        !definitions.GetTable(erasure_.table_id).IsLanding() &&
        !std::ranges::contains(std::views::values(definitions.tasks), erasure_.table_id, &Task::target_id);
    std::unordered_set<std::string> pieces;
    ForEachErasedText([&](const Holding& holding, const Column& column, const std::string& text) {
      if (is_kept_by_hand && holding.table.id == erasure_.table_id &&
          (column.type == "VARCHAR" || column.type == "UUID"))
        Consider(text);
      pieces.insert(text);
      for (std::string& piece : QuotedPieces(text, '"')) pieces.insert(std::move(piece));
    });
    ConsiderCopies(pieces);
    values_.of_tables = values_.all.size();

    ForEachQuotedPiece(runs_.engine().catalog().database(), [&](const std::string& piece) {
      if (pieces.contains(piece)) Consider(piece);
    });
    return std::move(values_);
  }

 private:
  // A total's label may be that of rows which have expired, so it stays unless the condition names it.
  void ConsiderCopies(const std::unordered_set<std::string>& pieces) {
    std::map<std::string, std::string> labels;  // Each with its place.
    for (const auto& [holding, rows] : std::views::zip(holdings_, doomed_.rows)) {
      const Table& table = holding.table;
      const bool may_have_totals = !table.only_grows() || rows.empty();
      if (!holding.is_live() || !doomed_.table_ids.contains(table.id) || table.kind == TableKind::kState ||
          !may_have_totals)
        continue;
      for (const Column& column : table.columns) {
        if (column.type != "VARCHAR") continue;
        const bool is_label = !table.has_key() || table.is_derived() || std::ranges::contains(table.key, column.name);
        for (const std::string& text : holding.TextsAmong(runs_.engine(), column, pieces)) {
          const std::vector<int64_t> ids =
              holding.Match(runs_.engine(), QuoteName(column.name) + " = " + QuoteString(text), rows.size() + 1);
          if (std::ranges::all_of(ids, [&](int64_t id) { return rows.contains(id); })) continue;
          is_label ? void(labels.try_emplace(text, table.name + "." + column.name)) : void(Consider(text));
        }
      }
    }
    std::set<std::string> warned;
    for (const auto& [text, place] : labels) {
      if (!Scrubber::CanFind(text) || considered_.contains(Lower(text)) || warned.contains(place) || WhereItStays(text))
        continue;
      warned.insert(place);
      values_.warnings.push_back(std::format(
          "{} keeps '{}', which only the erased rows had. A total loses only the values that the condition names",
          place, Abbreviate(text, 100)));
    }
  }

  void ForEachErasedText(const std::function<void(const Holding&, const Column&, const std::string&)>& visit) const {
    for (const auto& [holding, rows] : std::views::zip(holdings_, doomed_.rows)) {
      for (const FoundRow& row : std::views::values(rows)) {
        for (const auto& [column, cell] : std::views::zip(holding.table.columns, row.cells)) {
          const bool is_text =
              column.type.contains("VARCHAR") || column.type.contains("JSON") || column.type.contains("UUID");
          if (cell && is_text && (!holding.table.holds_lines() || column.id == kEntryField))
            visit(holding, column, *cell);
        }
      }
    }
  }

  bool IsInErasedRows(const std::string& value) const {
    const Scrubber one({value}, "");
    bool is_found = false;
    ForEachErasedText([&](const Holding& /*holding*/, const Column& /*column*/, const std::string& text) {
      is_found = is_found || one.IsIn(text);
    });
    return is_found;
  }

  // Takes it as a value, or else says where it stays.
  std::optional<std::string> Consider(const std::string& value) {
    if (!Scrubber::CanFind(value) || !considered_.insert(Lower(value)).second) return std::nullopt;
    std::optional<std::string> place = WhereItStays(value);
    if (!place) values_.all.push_back(value);
    return place;
  }

  std::optional<std::string> WhereItStays(const std::string& value) const {
    const Scrubber one({value}, "");
    const Definitions& definitions = *runs_.snapshot().definitions;
    for (const Task& task : std::views::values(definitions.tasks)) {
      if (one.ScrubSql(task.sql) != task.sql) return "the SQL of " + task.Title();
    }
    for (const auto& [name, sql] : definitions.views) {
      if (one.ScrubSql(sql) != sql) return "the SQL of the view " + name;
    }
    for (const auto& [holding, rows] : std::views::zip(holdings_, doomed_.rows)) {
      const bool is_original = holding.table.id == erasure_.table_id || !sources_.IsMadeFromOthers(holding.table.id);
      if (!is_original || KeepsFilesOf(holding.table, erasure_.table_id, sources_)) continue;
      const std::vector<int64_t> ids = holding.MatchValues(runs_.engine(), {&value, 1}, rows.size() + 1);
      if (!std::ranges::all_of(ids, [&](int64_t id) { return rows.contains(id); }))
        return "other rows of " + holding.Title();
    }
    return std::nullopt;
  }

  RunLog& runs_;
  const std::deque<Holding>& holdings_;
  const TableSources& sources_;
  const Erasure& erasure_;
  const DoomedRows& doomed_;
  std::unordered_set<std::string> considered_;
  ErasedValues values_;
};

}  // namespace

bool KeepsFilesOf(const Table& table, int64_t loaded_id, const TableSources& sources) {
  return table.id != loaded_id && table.holds_lines() && table.name.starts_with("loads.") &&
         sources.IsMadeFrom(loaded_id, table.id);
}

ErasedValues FindErasedValues(RunLog& runs, const std::deque<Holding>& holdings, const TableSources& sources,
                              const Erasure& erasure, const DoomedRows& doomed) {
  return ValueFinder(runs, holdings, sources, erasure, doomed).Find();
}

}  // namespace ingot
