#include "refine/books/erased_values.h"

#include <ranges>
#include <unordered_set>

#include "base/core/text.h"
#include "engine/sql/tokenizer.h"
#include "refine/books/computed_texts.h"
#include "refine/books/erased_records.h"

namespace ingot {
namespace {

// A text of an erased row: a cell, or a string within one that has JSON or a list.
struct ErasedText {
  std::string text;
  std::string name;  // Of its column or its key, in lower case.
  bool is_of_table;  // That is erased from.
};

class ValueFinder {
 public:
  ValueFinder(const ErasureScope& scope, const DoomedRows& doomed) : scope_(scope), doomed_(doomed) {}

  ErasedValues Find() && {
    const std::vector<ErasedText> texts = ErasedTexts();
    // Totals may have a name whose rows have all expired.
    const bool trusts_condition = scope_.ListsValues() && scope_.HasExpiredRows(scope_.erasure.table_id);
    for (const std::string& value : scope_.Constants()) {
      const auto has_it = [&, one = Scrubber({value}, "")](const ErasedText& erased) {
        return erased.text == value || one.IsIn(erased.text);
      };
      if (trusts_condition || std::ranges::any_of(texts, has_it)) ConsiderNamed(value);
    }
    for (const std::set<std::string> names = NamesIn(scope_.condition());
         const auto& [text, name, is_of_table] : texts) {
      if (is_of_table && names.contains(name)) ConsiderNamed(text);
    }
    values_.named = values_.all.size();
    RequireNoOthersInExpired(texts);

    const auto table =
        std::ranges::find(scope_.holdings, scope_.erasure.table_id, [](const Holding& one) { return one.table.id; });
    const bool is_kept_by_hand = scope_.IsKeptByHand(table->table) && !table->table.IsLanding();
    std::unordered_set<std::string> pieces;
    std::set<std::string> cells;
    for (const auto& [text, name, is_of_table] : texts) {
      if (is_kept_by_hand && is_of_table && Scrubber::CanFind(text) && !considered_.contains(Lower(text)))
        cells.insert(text);
      pieces.insert(text);
    }
    ConsiderCells(cells);
    ConsiderComputed(texts);
    ConsiderCopies(pieces);
    values_.of_tables = values_.all.size();

    ForEachQuotedPiece(scope_.engine().catalog().database(), [&](const std::string& piece) {
      if (pieces.contains(piece)) Consider(piece);
    });
    return std::move(values_);
  }

 private:
  std::vector<ErasedText> ErasedTexts() const {
    std::vector<ErasedText> texts;
    for (const auto& [holding, rows] : std::views::zip(scope_.holdings, doomed_.rows)) {
      const bool is_of_table = holding.table.id == scope_.erasure.table_id;
      for (const FoundRow& row : std::views::values(rows)) {
        for (const auto& [column, cell] : std::views::zip(holding.table.columns, row.cells)) {
          if (!cell || !HoldsText(holding.table, column)) continue;
          texts.push_back({*cell, holding.table.holds_lines() ? "" : Lower(column.name), is_of_table});
          for (const auto& [key, text] : StringsOfJson(*cell).value_or(std::multimap<std::string, std::string>()))
            texts.push_back({text, Lower(key), is_of_table});
        }
      }
    }
    return texts;
  }

  // In "account = 'acme' AND email = …", only other rows can show that the account is not the person's.
  void RequireNoOthersInExpired(const std::vector<ErasedText>& texts) const {
    std::set<std::string> names;
    for (const auto& [text, name, is_of_table] : texts) {
      if (is_of_table && !name.empty() && std::ranges::contains(values_.all, text)) names.insert(name);
    }
    if (names.size() < 2 || values_.all.size() < 2 ||
        std::ranges::none_of(Tokenize({scope_.condition()}), [](const Token& token) { return token.Is("and"); }) ||
        !scope_.HasExpiredRows(scope_.erasure.table_id))
      return;
    Fail(ErrorKind::kInvalid,
         "nothing was erased, as totals would lose the values of {}, which rows that have expired may have had for "
         "others. "
         "Name only what is the person's own",
         Join(names, " and "));
  }

  // Once for each place.
  void Warn(const std::string& place, std::string warning) {
    if (warned_.insert(place).second) values_.warnings.push_back(std::move(warning));
  }

  void ConsiderNamed(const std::string& value) {
    if (!Scrubber::CanFind(value) && !value.empty() && !std::ranges::all_of(value, IsDigit))
      Warn("", std::format("'{}' is too short to be looked for, so it stays in totals and records", value));
    if (const std::optional<std::string> place = Consider(value))
      Warn(*place, std::format("'{}' is also in {}, so it stays there, and in totals and records",
                               Abbreviate(value, 100), *place));
  }

  // Takes it as a value, or else says where it stays.
  std::optional<std::string> Consider(const std::string& value) {
    if (!Scrubber::CanFind(value) || !considered_.insert(Lower(value)).second) return std::nullopt;
    std::optional<std::string> place = WhereItStays(value);
    if (!place) values_.all.push_back(value);
    return place;
  }

  // Another's row may come by the same word, as by the name of a month.
  void ConsiderCells(const std::set<std::string>& cells) {
    for (const auto& [text, call] : computed_.OfOtherRows(cells, values_.all)) {
      considered_.insert(text);
      Warn(call, std::format("'{}' is also what {} gives for other rows, so it stays in totals and records",
                             Abbreviate(text, 100), call));
    }
    for (const std::string& text : cells) Consider(text);
  }

  // A label that is made of a value, such as its hash or its first part, stands for the person as much.
  void ConsiderComputed(const std::vector<ErasedText>& texts) {
    const std::vector<std::string> values = values_.all;
    const Scrubber scrubber(values, "");
    std::set<std::string> names;
    for (const ErasedText& erased : texts) {
      if (!erased.name.empty() && scrubber.IsIn(erased.text)) names.insert(erased.name);
    }
    std::set<std::string> labels = computed_.OfDoomedRows(names);
    std::erase_if(labels, [&](const std::string& text) { return !Scrubber::CanFind(text) || scrubber.IsIn(text); });
    const std::map<std::string, std::string> of_others = computed_.OfOtherRows(labels, values);
    for (const std::string& text : labels) {
      if (of_others.contains(Lower(text))) continue;
      const auto has_part = [&](const std::string& value) { return Lower(value).contains(Lower(text)); };
      if (scope_.HasExpiredRows(scope_.erasure.table_id) && std::ranges::any_of(values, has_part)) {
        Warn(text,
             std::format("totals keep '{}', which rows that have expired may have given too", Abbreviate(text, 100)));
      } else {
        Consider(text);
      }
    }
  }

  // A total's label may be that of rows which have expired, so it stays unless the condition names it.
  void ConsiderCopies(const std::unordered_set<std::string>& pieces) {
    std::map<std::string, std::string> labels;  // Each with its place.
    for (const auto& [holding, rows] : std::views::zip(scope_.holdings, doomed_.rows)) {
      const Table& table = holding.table;
      const bool may_have_totals =
          table.has_key() ? !table.is_append_only && table.kind != TableKind::kState : rows.empty();
      if (!holding.is_live() || !doomed_.table_ids.contains(table.id) || !may_have_totals) continue;
      for (const Column& column : table.columns) {
        if (column.type != "VARCHAR") continue;
        const bool is_label = !table.has_key() || table.is_derived() || std::ranges::contains(table.key, column.name);
        for (const std::string& text : holding.TextsAmong(scope_.engine(), column, pieces)) {
          const std::string has_it = std::format("{} = {}", QuoteName(column.name), QuoteString(text));
          if (std::ranges::all_of(holding.Match(scope_.engine(), has_it, rows.size() + 1),
                                  [&](int64_t id) { return rows.contains(id); }))
            continue;
          is_label ? void(labels.try_emplace(text, table.name + "." + column.name)) : void(Consider(text));
        }
      }
    }
    for (const auto& [text, place] : labels) {
      if (!Scrubber::CanFind(text) || considered_.contains(Lower(text)) || warned_.contains(place) ||
          WhereItStays(text))
        continue;
      Warn(place,
           std::format(
               "{} keeps '{}', which only the erased rows had. A total loses only the values that the condition names",
               place, Abbreviate(text, 100)));
    }
  }

  std::optional<std::string> WhereItStays(const std::string& value) const {
    const Scrubber one({value}, "");
    const Definitions& definitions = *scope_.runs.snapshot().definitions;
    for (const Task& task : std::views::values(definitions.tasks)) {
      if (one.ScrubSql(task.sql) != task.sql) return "the SQL of " + task.Title();
    }
    for (const auto& [name, sql] : definitions.views) {
      if (one.ScrubSql(sql) != sql) return "the SQL of the view " + name;
    }
    const auto has_it = HasOneOf({value});
    for (const auto& [holding, rows] : std::views::zip(scope_.holdings, doomed_.rows)) {
      const bool is_original =
          holding.table.id == scope_.erasure.table_id || !scope_.sources.IsMadeFromOthers(holding.table.id);
      if (!is_original || HasOnlyCopies(scope_, holding.table)) continue;
      // The index also finds it within longer names, so the first few rows need not settle it.
      for (const size_t count : {rows.size() + 1, kErasedRowsMax}) {
        std::vector<int64_t> ids = holding.MatchValues(scope_.engine(), {&value, 1}, count);
        const bool is_all = ids.size() < count;
        std::erase_if(ids, [&](int64_t id) { return rows.contains(id); });
        if (std::ranges::any_of(std::views::values(holding.Read(scope_.engine(), {.ids = ids})), has_it))
          return "other rows of " + holding.Title();
        if (is_all) break;
      }
    }
    return std::nullopt;
  }

  const ErasureScope& scope_;
  const DoomedRows& doomed_;
  ComputedTexts computed_{scope_, doomed_};
  std::unordered_set<std::string> considered_;
  std::set<std::string> warned_;
  ErasedValues values_;
};

}  // namespace

bool HasOnlyCopies(const ErasureScope& scope, const Table& table) {
  return table.id != scope.erasure.table_id && KeepsLoadedFiles(table) &&
         scope.sources.IsMadeFrom(scope.erasure.table_id, table.id);
}

ErasedValues FindErasedValues(const ErasureScope& scope, const DoomedRows& doomed) {
  return ValueFinder(scope, doomed).Find();
}

}  // namespace ingot
