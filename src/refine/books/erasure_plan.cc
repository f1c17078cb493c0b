#include "refine/books/erasure_plan.h"

#include <ranges>

#include "base/core/text.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"
#include "refine/books/lost_amounts.h"

namespace ingot {
namespace {

// A state's is the hash of its key that it has anyway.
std::optional<int64_t> TombstoneOf(const Holding& holding, const FoundRow& row) {
  const Table& table = holding.table;
  if (table.holds_lines()) {
    const std::string& entry = row.cells[table.PlaceOf("entry")].value();
    return Scrubber::CanFind(entry) ? std::optional(Tombstones::OfLine(entry)) : std::nullopt;
  }
  const TextResult::Cells key = holding.IdentityOf(row);
  if (table.kind == TableKind::kState) return std::stoll(key.front().value());
  if (!table.has_key() || table.is_derived()) return std::nullopt;
  return Tombstones::OfKey(std::vector<std::optional<std::string_view>>(key.begin(), key.end()));
}

// As `entry->>'cents'` gives it. A telephone number is longer, or begins with a zero.
bool ReadsAsAmount(std::string_view text) {
  constexpr size_t kWholeDigitsMax = 8;
  if (text.starts_with('-')) text.remove_prefix(1);
  const std::string_view whole = text.substr(0, text.find('.'));
  return std::ranges::all_of(whole, IsDigit) &&
         std::ranges::all_of(text.substr(std::min(text.size(), whole.size() + 1)), IsDigit) &&
         whole.size() <= kWholeDigitsMax && (whole.size() == 1 || !whole.starts_with('0'));
}

// A seal may hold the same rows as the table, or those of another generation.
void AddCounts(const FoundRows& rows, std::map<int64_t, int64_t>& by_version) {
  std::map<int64_t, int64_t> counts;
  for (const FoundRow& row : std::views::values(rows)) ++counts[row.version];
  for (const auto& [version, count] : counts) by_version[version] = std::max(by_version[version], count);
}

}  // namespace

ErasurePlan::ErasurePlan(RunLog& runs, const TableSources& sources, const Erasure& erasure)
    : runs_(runs),
      sources_(sources),
      erasure_(erasure),
      seals_(AllSeals(engine_.catalog().database())),
      holdings_(AllHoldings(engine_.catalog().database(), runs.snapshot(), seals_)),
      doomed_(FindDoomedRows(scope_)),
      lost_amounts_(LostAmounts(scope_, doomed_)),
      values_(FindErasedValues(scope_, doomed_)),
      scrubber_(values_.all, MarkOf(erasure.id)),
      changes_(holdings_.size()) {
  if (!lost_amounts_.empty() && !erasure.secret.value().is_forced) {
    Fail(ErrorKind::kInvalid,
         "nothing was erased, as the erased amounts would be lost:\n  {}\n"
         "  --force accepts that. A total keeps them if it reads a materialized view's sums, counts, minima or maxima",
         Join(lost_amounts_, "\n  "));
  }
  size_t rows = 0;
  for (auto&& [holding, doomed, changes] : std::views::zip(holdings_, doomed_.rows, changes_)) {
    FindValuesIn(holding, doomed, changes);
    RequireErasable(rows += doomed.size() + changes.scrubbed.size());
    if (holding.has_sealed_rows() && !holding.table.holds_lines()) changes.blanked = std::exchange(doomed, {});
    for (const int64_t id : std::views::keys(doomed)) changes.edits[SegmentOfRow(id)].removed.insert(PlaceOfRow(id));
    for (const int64_t id : std::views::keys(changes.scrubbed))
      changes.edits[SegmentOfRow(id)].scrubbed.insert(PlaceOfRow(id));
    if (!changes.blanked.empty()) Blank(holding, changes);
  }
  if (rows == 0)
    Fail(ErrorKind::kNotFound, "no row of {} matches, so nothing was erased", runs.TableName(erasure.table_id));
}

std::vector<std::string> ErasurePlan::ValuesFor(const Table& table) const {
  const bool is_near = HasOnlyCopies(scope_, table) || doomed_.table_ids.contains(table.id);
  return values_.all | std::views::take(is_near ? values_.of_tables : values_.named) | std::ranges::to<std::vector>();
}

void ErasurePlan::FindValuesIn(const Holding& holding, FoundRows& doomed, Changes& changes) {
  const bool has_copies = HasOnlyCopies(scope_, holding.table);
  if (!has_copies && !sources_.IsMadeFromOthers(holding.table.id)) return;
  const std::vector<std::string> values = ValuesFor(holding.table);
  const auto has_one = HasOneOf(values);
  std::vector<int64_t> ids = holding.MatchValues(engine_, values, kErasedRowsMax + 2);
  std::erase_if(ids, [&](int64_t id) { return doomed.contains(id); });
  for (auto& [id, row] : holding.Read(engine_, {.ids = std::move(ids)})) {
    if (has_one(row)) {
      (has_copies ? doomed : changes.scrubbed).emplace(id, std::move(row));
      continue;
    }
    for (const std::string& value : changes.longer_name.empty() ? values : std::vector<std::string>()) {
      const auto cell =
          std::ranges::find_if(row.cells, [&](const auto& one) { return one && Lower(*one).contains(Lower(value)); });
      if (cell != row.cells.end()) changes.longer_name = **cell;
    }
  }
}

// Such a row keeps its numbers and times, and the texts that other rows have too, such as its account.
void ErasurePlan::Blank(const Holding& holding, Changes& changes) {
  const Scrubber values(ValuesFor(holding.table), MarkOf(erasure_.id));
  const auto edits_of = [&](int64_t id) -> RowEdits& { return changes.edits[SegmentOfRow(id)]; };
  for (const int64_t id : std::views::keys(changes.blanked)) edits_of(id).scrubbed.insert(PlaceOfRow(id));
  for (const auto& [place, column] : std::views::enumerate(holding.table.columns)) {
    const bool is_nested = column.type.ends_with(']') || (column.type.ends_with(')') && !column.IsNumber());
    if (!column.IsText() && !is_nested && column.type != "BLOB") continue;
    std::map<std::string, bool> is_common;
    for (const auto& [id, row] : changes.blanked) {
      const std::optional<std::string>& cell = row.cells[place];
      if (!cell || ReadsAsAmount(*cell)) continue;
      std::optional<std::string> text;
      if (column.type == "VARCHAR") {
        const auto [known, is_new] = is_common.try_emplace(*cell);
        if (is_new) {
          const std::string condition = std::format("{} = {}", QuoteName(column.name), QuoteString(*cell));
          known->second = !std::ranges::all_of(holding.Match(engine_, condition, changes.blanked.size() + 1),
                                               [&](int64_t other) { return changes.blanked.contains(other); });
        }
        if (known->second || values.Scrub(*cell).starts_with(MarkOf(erasure_.id))) continue;
        text =
            marks_.try_emplace(*cell, std::format("{}{}", MarkOf(erasure_.id), values_.all.size() + marks_.size() + 1))
                .first->second;
      }
      edits_of(id).cells[PlaceOfRow(id)][column.name] = std::move(text);
    }
  }
}

// A row stays in the seal, or out of it, whatever the condition says of its new values.
ErasedRows::ChangedSeal ErasurePlan::ChangeOfSeal(const Holding& holding, const Changes& changes,
                                                  const Scrubber& values) const {
  const Seal& seal = *holding.seal;
  ErasedRows::ChangedSeal changed = {values.ScrubSql(seal.condition), values.ScrubSql(seal.filter)};
  const auto names_text = [&](const Token& token) {
    const Column* column = token.IsName() ? holding.table.FindColumn(token.Unquoted()) : nullptr;
    return column != nullptr && !column->IsNumber() && !column->IsTimestamp() && column->type != "DATE";
  };
  std::set<Origin> touched;
  for (const FoundRows* rows : {&changes.scrubbed, &changes.blanked}) {
    for (const FoundRow& row : std::views::values(*rows)) touched.insert(row.origin);
  }
  if (touched.empty() || std::ranges::none_of(Tokenize({seal.filter}), names_text)) return changed;
  const std::string is_touched = HasOriginSql(touched);
  std::set<Origin> sealed = {{}};
  ForEachRow(engine_, holding.snapshot,
             std::format("SELECT tid, origin_row FROM {} WHERE {} AND (\n{}\n)", NameInSql(holding.table.name),
                         is_touched, seal.filter),
             [&](ResultRow row) { sealed.emplace(row[0].value(), std::stoll(std::string(row[1].value()))); });
  changed.filter =
      std::format("CASE WHEN {} THEN {} ELSE (\n{}\n) END", is_touched, HasOriginSql(sealed), changed.filter);
  return changed;
}

std::vector<ErasedCounts> ErasurePlan::Counts() const {
  std::vector<ErasedCounts> counts;
  for (const auto& [holding, doomed, changes] : std::views::zip(holdings_, doomed_.rows, changes_)) {
    if (changes.edits.empty()) continue;
    auto known = std::ranges::find(counts, holding.Title(), &ErasedCounts::place);
    if (known == counts.end()) known = counts.insert(known, {holding.Title()});
    known->removed += std::ssize(doomed);
    known->changed += std::ssize(changes.scrubbed) + std::ssize(changes.blanked);
  }
  return counts;
}

std::vector<std::string> ErasurePlan::Warnings() const {
  std::vector<std::string> warnings = values_.warnings;
  std::ranges::copy(doomed_.warnings, std::back_inserter(warnings));
  for (const auto& [holding, doomed, changes] : std::views::zip(holdings_, doomed_.rows, changes_)) {
    if (!holding.is_live() || holding.table.kind == TableKind::kState) continue;
    if (!changes.longer_name.empty()) {
      warnings.push_back(std::format("{} keeps '{}', as a value that is only a part of a name may be another's",
                                     holding.Title(), Abbreviate(changes.longer_name, 100)));
    }
    const auto is_outlived = [&](int64_t id) { return doomed_.outlived_ids.contains(id); };
    if (holding.table.id == erasure_.table_id && std::ranges::any_of(std::views::keys(doomed), is_outlived)) {
      warnings.push_back(
          std::format("some keys of {} match only in old versions, and keep their later rows. If those are the "
                      "person's too, erase by the key",
                      holding.Title()));
    }
    for (const std::string& value :
         holding.table.holds_lines() && !doomed.empty() ? values_.all : std::vector<std::string>()) {
      if (std::ranges::all_of(
              holding.Match(engine_, std::format("has_term(source, {})", QuoteString(value)), doomed.size() + 1),
              [&](int64_t id) { return doomed.contains(id); }))
        continue;
      warnings.push_back(std::format("{} keeps '{}' in the source of lines that do not match", holding.Title(),
                                     Abbreviate(value, 100)));
    }
    if (std::ranges::any_of(std::views::values(changes.scrubbed), std::bind_front(&ErasurePlan::WasTypedIn, this))) {
      warnings.push_back(
          std::format("{} has rows that were typed in with such a value, and keep their other cells. If those are the "
                      "person's too, erase them by their mark",
                      holding.Title()));
    }
    if (KeepsNumbers(holding, doomed, changes)) {
      warnings.push_back(
          std::format("{} keeps rows that meet the condition, as no mark can stand for a number", holding.Title()));
    }
  }
  for (const std::string& loss : lost_amounts_) warnings.push_back(loss + ", and so loses the erased amounts");
  return warnings;
}

bool ErasurePlan::KeepsNumbers(const Holding& holding, const FoundRows& doomed, const Changes& changes) const {
  if (holding.table.id == erasure_.table_id || !doomed_.table_ids.contains(holding.table.id) || !scope_.ListsValues() ||
      !scope_.Constants().empty())
    return false;
  const auto ids = holding.MatchIfBinds(engine_, scope_.condition(), doomed.size() + changes.scrubbed.size() + 1);
  return ids && std::ranges::any_of(*ids, [&](int64_t id) { return !doomed.contains(id); });
}

std::vector<std::string> ErasurePlan::ReplacedValues() const {
  const bool replaces = std::ranges::any_of(changes_, [](const Changes& changes) { return !changes.scrubbed.empty(); });
  return values_.all | std::views::take(replaces ? values_.of_tables : 0) | std::ranges::to<std::vector>();
}

bool ErasurePlan::WasTypedIn(const FoundRow& row) const {
  const RunRecord* run = row.origin.first == row.last_tid ? runs_.Find(row.last_tid) : nullptr;
  const auto is_other = [&](const TableInput& input) { return input.table_id != row.table_id; };
  return run != nullptr && run->kind() == RunKind::kSql && std::ranges::none_of(run->inputs().tables, is_other);
}

RecordClues ErasurePlan::Clues() const {
  RecordClues clues = {.values = scrubber_,
                       .rejecting_tids = RunsRejecting(engine_.catalog().database(), doomed_.origins)};
  for (const FoundRows& doomed : doomed_.rows) {
    for (const FoundRow& row : std::views::values(doomed)) {
      if (!WasTypedIn(row)) continue;
      for (const std::optional<std::string>& cell : row.cells) {
        if (cell) clues.inserted_cells[row.last_tid].insert(*cell);
      }
    }
  }
  clues.table_ids = doomed_.table_ids;
  return clues;
}

ErasedRows ErasurePlan::Write(const std::set<int64_t>& table_ids, Run& run) const {
  ErasedRows erased = {.erasure_id = erasure_.id,
                       .secret = ErasureSecret{.values = values_.all, .table_ids = table_ids},
                       .origins = doomed_.origins};
  erased.secret->table_ids.insert(kArchivedRuns);
  for (const Seal& seal : seals_) erased.seal_ids.insert(seal.id);
  // The table and its seals mostly share their objects, and go on doing so.
  struct Written {
    const Table* table;
    RowEdits edits;
    std::vector<int64_t> ids;
  };
  std::map<std::string, std::vector<Written>> written;
  for (const auto& [holding, doomed, changes] : std::views::zip(holdings_, doomed_.rows, changes_)) {
    const Table& table = holding.table;
    const bool may_get_copies = holding.is_live() && !table.IsLanding() && table_ids.contains(table.id);
    if (may_get_copies && runs_.snapshot().tables.contains(table.id))
      erased.table_versions[table.id] = runs_.snapshot().StateOf(table.id).version;
    const Scrubber values(ValuesFor(table), MarkOf(erasure_.id));
    if (holding.has_sealed_rows() && (!changes.edits.empty() || values.IsIn(holding.seal->filter)))
      erased.seals[holding.seal->id] = ChangeOfSeal(holding, changes, values);
    if (changes.edits.empty()) continue;
    erased.secret->table_ids.insert(table.id);
    ErasedRows::OfTable& of_table = erased.tables[table.id];
    AddCounts(doomed, of_table.rows);
    for (const FoundRow& row : std::views::values(doomed)) {
      const std::optional<int64_t> hash =
          doomed_.outlived_ids.contains(row.id) ? std::nullopt : TombstoneOf(holding, row);
      if (hash) of_table.tombstones.insert(*hash);
    }
    erased.row_count += holding.is_live() ? std::ssize(doomed) : 0;
    of_table.has_lost_live_rows |= holding.is_live() && !doomed.empty();

    std::map<int64_t, RowEdits> all_edits = changes.edits;
    for (const int64_t id : std::views::keys(changes.blanked))
      all_edits[SegmentOfRow(id)].cells[PlaceOfRow(id)]["last_tid"] = run.tid();
    for (const auto& [segment_id, edits] : all_edits) {
      // Its retention has let it go.
      if (!holding.segments.contains(segment_id)) continue;
      const Segment& segment = holding.segments.at(segment_id);
      std::vector<Written>& of_object = written[segment.object_key];
      auto same = std::ranges::find_if(
          of_object, [&](const Written& one) { return one.table->columns == table.columns && one.edits == edits; });
      if (same == of_object.end()) {
        const RewriteRequest request = {
            .table = table, .segments = {segment}, .edits = edits, .scrub = std::bind_front(&Scrubber::Scrub, &values)};
        same = of_object.insert(
            same,
            {&table, edits, Rewrite(engine_, holding.snapshot, request, holding.generation.number, run).added_ids});
      }
      erased.substitutions.push_back({segment_id, same->ids, std::ssize(edits.removed)});
    }
  }
  return erased;
}

}  // namespace ingot
