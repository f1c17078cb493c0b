#include "refine/books/doomed_rows.h"

#include <absl/strings/str_replace.h>

#include <ranges>

#include "base/core/text.h"
#include "engine/query/key_rows.h"
#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"
#include "refine/books/scrubber.h"
#include "refine/lineage/derivation.h"

namespace ingot {
namespace {

template <typename Items>
auto ListOf(const Items& items) {
  return std::ranges::to<std::vector>(items);
}

// What the rows of one holding were made of.
class Inputs {
 public:
  Inputs(Engine& engine, const Holding& holding) : runs_(engine) {
    if (holding.seal != nullptr) runs_.GoBackTo(*holding.seal);
    if (runs_.snapshot().definitions->FindTable(holding.table.id) != nullptr) deriver_.emplace(runs_);
  }

  // For each, its inputs from other tables.
  std::vector<std::vector<StoredRow>> Of(const std::vector<StoredRow>& rows) {
    std::vector<std::vector<StoredRow>> inputs(rows.size());
    if (!deriver_ || rows.empty()) return inputs;
    std::map<int64_t, std::vector<size_t>> left;  // By version.
    for (auto&& [place, derivation] : std::views::enumerate(deriver_->DeriveJointly(rows))) {
      derivation ? void(inputs[place] = std::move(derivation->inputs)) : left[rows[place].version].push_back(place);
    }
    for (const std::vector<size_t>& places : std::views::values(left)) {
      const auto of_commit = ListOf(places | std::views::transform([&](size_t place) { return rows[place]; }));
      for (auto&& [place, derivation] : std::views::zip(places, deriver_->Derive(of_commit)))
        inputs[place] = std::move(derivation.inputs);
    }
    for (std::vector<StoredRow>& of_row : inputs)
      std::erase_if(of_row, [&](const StoredRow& input) { return input.table_id == rows.front().table_id; });
    return inputs;
  }

 private:
  RunLog runs_;
  std::optional<Deriver> deriver_;
};

std::vector<Origin> OriginsIn(const FoundRows& rows) {
  return ListOf(rows | std::views::values | std::views::transform(&StoredRow::origin) | std::ranges::to<std::set>());
}

// An origin stands for one person's row only as long as nothing has made several rows of it, and no key has been
// updated from others. Most of this class tells those cases apart.
class DoomFinder {
 public:
  explicit DoomFinder(const ErasureScope& scope)
      : scope_(scope), doomed_{std::vector<FoundRows>(scope.holdings.size())} {}

  DoomedRows Find() && {
    for (auto&& [holding, rows] : Places()) {
      if (holding.table.id == table_id_) TakeMatches(holding, rows);
    }
    for (const Holding& holding : scope_.holdings) {
      if (above_.contains(holding.table.id) && holding.table.id != table_id_) LookAbove(holding);
    }
    for (const Origin& origin : shared_origins_) own_origins_.erase(origin);
    for (auto&& [holding, rows] : Places()) TakeCopies(holding, rows);
    SpareWhatIsOthers();
    for (auto&& [holding, rows] : Places()) {
      if (holding.table.is_derived() && !holding.has_sealed_rows()) AddOlderVersions(holding, rows);
      if (holding.is_live()) RequireNoTotals(holding, rows);
      if (holding.table.holds_lines() && !rows.empty()) AddFragments(holding, rows);
    }
    for (const auto* origins : {&own_origins_, &shared_origins_})
      doomed_.origins.insert(origins->begin(), origins->end());
    doomed_.table_ids = sources_.Below(carrier_ids_);
    return std::move(doomed_);
  }

 private:
  using PlaceList = std::ranges::zip_view<std::ranges::ref_view<const std::deque<Holding>>,
                                          std::ranges::ref_view<std::vector<FoundRows>>>;

  PlaceList Places() { return std::views::zip(scope_.holdings, doomed_.rows); }

  // Nothing if the table lacks the condition's columns.
  std::optional<std::vector<int64_t>> Matching(const Holding& holding, const std::string& also) {
    try {
      return holding.Match(engine_, std::format("{} AND (\n{}\n)", also, scope_.condition()), kErasedRowsMax + 2);
    } catch (const Error& error) {
      const bool is_of_condition =
          error.kind() == ErrorKind::kInvalid || (error.kind() == ErrorKind::kData && holding.table.id != table_id_);
      if (!is_of_condition || (holding.is_live() && holding.table.id == table_id_)) throw;
      return std::nullopt;
    }
  }

  // Those of another table's rows that meet the condition, or else have one of its constants.
  FoundRows Concerned(const Holding& holding, FoundRows rows) {
    if (rows.empty()) return rows;
    const std::vector<Origin> origins = OriginsIn(rows);
    const auto matching =
        Matching(holding, std::format("tid BETWEEN {} AND {}", QuoteString(origins.front().first),
                                      QuoteString(origins.back().first)))
            .transform([](const std::vector<int64_t>& ids) { return std::ranges::to<std::set>(ids); });
    const auto names_it = [&](const std::optional<std::string>& cell) { return cell && constants_.IsIn(*cell); };
    std::erase_if(rows, [&](const auto& row) {
      return matching ? !matching->contains(row.first) : std::ranges::none_of(row.second.cells, names_it);
    });
    return rows;
  }

  void TakeMatches(const Holding& holding, FoundRows& rows) {
    // A rebuild gives rows later versions.
    const int64_t asked_version = scope_.erasure.asked_version;
    const std::vector<int64_t> ids =
        Matching(holding,
                 holding.generation.number <= asked_version ? std::format("ingest_ms <= {}", asked_version) : "true")
            .value_or(std::vector<int64_t>());
    const FoundRows matching = rows = holding.Read(engine_, {.ids = ids});
    AddOlderVersions(holding, rows);
    // An update keeps the origin of a key's first row, which may be someone else's line.
    std::set<Origin> of_others;
    for (const FoundRow& row : std::views::values(rows)) {
      if (!matching.contains(row.id) && !row.is_deletion) of_others.insert(row.origin);
    }
    std::set<Origin> outlived;
    for (const FoundRow& row : std::views::values(holding.Read(engine_, {.origins = OriginsIn(rows)}))) {
      if (!rows.contains(row.id)) outlived.insert(row.origin);
    }
    for (const Origin& origin : OriginsIn(rows)) {
      if (!of_others.contains(origin)) (outlived.contains(origin) ? shared_origins_ : own_origins_).insert(origin);
      if (of_others.contains(origin) && !outlived.contains(origin)) key_origins_.insert(origin);
    }
    if (holding.table.has_key() && !holding.table.is_derived() && OriginsIn(rows).size() < rows.size())
      TakeSourcesOfUpdates(holding, matching);
  }

  // Or one of them would be the key's row again. A deletion goes with the row that it ends.
  void AddOlderVersions(const Holding& holding, FoundRows& rows) {
    if (!holding.table.has_key() || rows.empty()) return;
    const auto keys = RowsOfSameKeys(engine_, holding.snapshot, holding.table, ListOf(std::views::keys(rows)));
    FoundRows versions = holding.Read(engine_, {.ids = ListOf(std::views::join(keys))});
    for (const std::vector<int64_t>& ids : keys) {
      auto end = std::ranges::find_last_if(ids, [&](int64_t id) { return rows.contains(id); }).begin() + 1;
      if (end != ids.end() && versions.at(*end).is_deletion) ++end;
      if (end != ids.end()) doomed_.outlived_ids.insert(ids.begin(), end);
      for (const int64_t id : std::ranges::subrange(ids.begin(), end)) rows.insert(versions.extract(id));
    }
  }

  // The lines that gave a key its later values. Those of the tables that were only looked up stay.
  void TakeSourcesOfUpdates(const Holding& holding, const FoundRows& matching) {
    std::set<int64_t> source_ids;
    for (const Holding& other : scope_.holdings) {
      if (above_.contains(other.table.id) && !other.Read(engine_, {.origins = OriginsIn(matching)}).empty())
        source_ids.insert(other.table.id);
    }
    const std::vector<Origin> first_origins = OriginsIn(matching);
    for (const std::vector<StoredRow>& inputs :
         Inputs(engine_, holding).Of(std::ranges::to<std::vector<StoredRow>>(std::views::values(matching)))) {
      for (const StoredRow& input : inputs) {
        if (source_ids.contains(input.table_id) && !std::ranges::binary_search(first_origins, input.origin))
          own_origins_.insert(input.origin);
      }
    }
  }

  void LookAbove(const Holding& holding) {
    std::vector<Origin> origins = ListOf(own_origins_);
    std::ranges::copy(shared_origins_, std::back_inserter(origins));
    const FoundRows rows = holding.Read(engine_, {.origins = std::move(origins)});
    if (rows.empty()) return;
    if (holding.table.holds_lines() && !KeepsLoadedFiles(holding.table)) return AddRepeats(holding, rows);
    const FoundRows concerned = Concerned(holding, rows);
    const std::vector<Origin> own = OriginsIn(concerned);
    const bool is_joined = std::ranges::any_of(sources_.Below({holding.table.id}), [&](int64_t id) {
      return above_.contains(id) && sources_.HasSeveralSources(id);
    });
    const Task* task = scope_.TaskOf(table_id_);
    if (task != nullptr && is_joined && scope_.IsKeptByHand(holding.table) && !KeepsLoadedFiles(holding.table) &&
        own.size() < OriginsIn(rows).size()) {
      Fail(ErrorKind::kInvalid,
           "nothing was erased, as {} makes those rows by a join that begins with {}, whose rows are not the person's. "
           "Erase them in the table that the condition's columns come from",
           task->Title(), holding.table.name);
    }
    if (task == nullptr && scope_.IsKeptByHand(holding.table) && !KeepsLoadedFiles(holding.table))
      SpareTemplates(holding, rows, own);
    std::set<TextResult::Cells> own_rows;
    for (const FoundRow& row : std::views::values(concerned)) own_rows.insert(holding.IdentityOf(row));
    for (const FoundRow& row : std::views::values(rows)) {
      if (std::ranges::binary_search(own, row.origin) && !own_rows.contains(holding.IdentityOf(row)))
        shared_origins_.insert(row.origin);
    }
  }

  // A statement may have copied a row that is everyone's, such as a plan's defaults.
  void SpareTemplates(const Holding& holding, const FoundRows& rows, const std::vector<Origin>& own) {
    bool has_spared = false;
    for (const Origin& origin : OriginsIn(rows)) {
      if (std::ranges::binary_search(own, origin) || own_origins_.erase(origin) == 0) continue;
      key_origins_.insert(origin);
      has_spared = true;
    }
    if (has_spared) {
      doomed_.warnings.push_back(
          std::format("{} keeps the rows that these were copied from, as the condition does not tell them. If they are "
                      "the person's, erase there too",
                      holding.Title()));
    }
  }

  // A line that was sent twice and dropped as a repeat would take the place of the first.
  void AddRepeats(const Holding& holding, const FoundRows& lines) {
    constexpr size_t kLinesInQueryMax = 1000;
    std::set<std::string> entries;
    for (const FoundRow& line : std::views::values(lines)) {
      const std::string& entry = line.cells[holding.table.PlaceOf("entry")].value();
      if (own_origins_.contains(line.origin) && Scrubber::CanFind(entry)) entries.insert(QuoteString(entry));
    }
    std::set<Origin> repeats;
    for (const auto& some : std::views::chunk(entries, kLinesInQueryMax)) {
      std::vector<int64_t> ids =
          holding.Match(engine_, std::format("entry IN ({})", Join(some, ", ")), kErasedRowsMax + 2);
      std::erase_if(ids, [&](int64_t id) { return lines.contains(id); });
      repeats.merge(OriginsIn(holding.Read(engine_, {.ids = std::move(ids)})) | std::ranges::to<std::set>());
    }
    for (const Holding& erased : scope_.holdings) {
      if (erased.table.id != table_id_) continue;
      for (const Origin& origin : OriginsIn(erased.Read(engine_, {.origins = ListOf(repeats)}))) repeats.erase(origin);
    }
    own_origins_.merge(repeats);
  }

  void TakeCopies(const Holding& holding, FoundRows& rows) {
    const int64_t table_id = holding.table.id;
    std::vector<Origin> origins = ListOf(own_origins_);
    if (table_id != table_id_ && below_.contains(table_id))
      std::ranges::copy(key_origins_, std::back_inserter(origins));
    rows.merge(holding.Read(engine_, {.origins = std::move(origins)}));
    if (table_id != table_id_ && !shared_origins_.empty()) {
      FoundRows shared = holding.Read(engine_, {.origins = ListOf(shared_origins_)});
      if (!holding.table.IsLanding()) shared = Concerned(holding, std::move(shared));
      AddOlderVersions(holding, shared);
      rows.merge(shared);
    }
    if (!rows.empty()) carrier_ids_.insert(table_id);
  }

  void SpareWhatIsOthers() {
    std::map<int64_t, std::set<Origin>> spared;  // By table id.
    for (auto&& [holding, rows] : Places()) {
      if (rows.empty() || above_.contains(holding.table.id) || holding.table.IsLanding()) continue;
      spared[holding.table.id].merge(OriginsOfOthers(holding, rows));
    }
    // What was made of a row that stays has its origin too.
    for (bool has_spared_more = true; std::exchange(has_spared_more, false);) {
      std::map<int64_t, std::set<Origin>> taken;
      for (auto&& [holding, rows] : Places()) {
        std::erase_if(rows, [&](const auto& row) { return spared[holding.table.id].contains(row.second.origin); });
        taken[holding.table.id].merge(OriginsIn(rows) | std::ranges::to<std::set>());
      }
      for (const auto& [table_id, origins] : taken) {
        const auto is_in_source = [&](const auto& tables, const Origin& origin) {
          return std::ranges::any_of(tables, [&](const auto& one) {
            return sources_.IsMadeFrom(table_id, one.first) && one.second.contains(origin);
          });
        };
        for (const Origin& origin : above_.contains(table_id) ? std::set<Origin>() : origins) {
          if (is_in_source(spared, origin) && !is_in_source(taken, origin))
            has_spared_more |= spared[table_id].insert(origin).second;
        }
      }
    }
  }

  // Those of the rows that are totals, joined to the erased ones, or have gone on with the lines of others.
  std::set<Origin> OriginsOfOthers(const Holding& holding, const FoundRows& rows) {
    const int64_t table_id = holding.table.id;
    if (sources_.Accumulates(table_id)) return std::ranges::to<std::set>(OriginsIn(rows));
    std::map<std::pair<Origin, TextResult::Cells>, std::vector<StoredRow>> keys;
    for (const FoundRow& row : std::views::values(rows)) keys[{row.origin, holding.IdentityOf(row)}].push_back(row);
    std::set<Origin> origins;
    const Holding& erased =
        *std::ranges::find(scope_.holdings, table_id_, [](const Holding& one) { return one.table.id; });
    if (scope_.IsKeptByHand(erased.table) && sources_.HasSeveralSources(table_id)) {
      const bool has_events =
          std::ranges::any_of(scope_.holdings, [&, above = sources_.Above({table_id})](const Holding& one) {
            return one.table.IsLanding() && !KeepsLoadedFiles(one.table) && above.contains(one.table.id) &&
                   !above_.contains(one.table.id);
          });
      std::set<Origin> seen;
      for (const Origin& origin : keys | std::views::keys | std::views::keys) {
        if (has_events || !seen.insert(origin).second) origins.insert(origin);
      }
    }
    if (!holding.table.has_key() || holding.table.is_derived()) return origins;
    const auto is_of_others = [&](const std::vector<StoredRow>& inputs) {
      const auto is_carried = [&](const StoredRow& input) { return carrier_ids_.contains(input.table_id); };
      const auto is_erased = [&](const StoredRow& input) {
        return own_origins_.contains(input.origin) || key_origins_.contains(input.origin) ||
               shared_origins_.contains(input.origin);
      };
      return std::ranges::any_of(inputs, is_carried) && std::ranges::none_of(inputs, is_erased);
    };
    Inputs inputs(engine_, holding);
    for (const auto& [key, versions] : keys) {
      if (versions.size() == 1) continue;
      // The newest mostly settles it.
      const StoredRow newest = std::ranges::max(versions, {}, &StoredRow::version);
      if (is_of_others(inputs.Of({newest}).front()) || std::ranges::any_of(inputs.Of(versions), is_of_others))
        origins.insert(key.first);
    }
    return origins;
  }

  void RequireNoTotals(const Holding& holding, const FoundRows& rows) {
    const Task* task = scope_.TaskOf(holding.table.id);
    if (task == nullptr || !above_.contains(holding.table.id)) return;
    std::vector<StoredRow> totals;
    for (const FoundRow& row : std::views::values(rows)) {
      const RunRecord* first_run = scope_.runs.Find(row.origin.first);
      const bool began_here =
          first_run != nullptr && first_run->is_task() && first_run->outputs().contains(holding.table.id);
      const bool stays_above =
          holding.table.is_derived() && !own_origins_.contains(row.origin) && !shared_origins_.contains(row.origin);
      if (began_here || stays_above || sources_.Accumulates(holding.table.id)) totals.push_back(row);
    }
    std::set<std::string> names;
    for (const std::vector<StoredRow>& inputs : Inputs(engine_, holding).Of(totals)) {
      for (const StoredRow& input : inputs) names.insert(scope_.runs.TableName(input.table_id));
    }
    if (names.empty()) return;
    Fail(ErrorKind::kInvalid,
         "nothing was erased, as {} would make those rows again from {}. Erase the rows there: the totals then keep "
         "their amounts, and lose the values that the condition names",
         task->Title(), Join(names, " and "));
  }

  // What was landed of a line before it was finished.
  void AddFragments(const Holding& holding, FoundRows& rows) {
    Database& database = engine_.catalog().database();
    for (const auto& [fragment_version, version, whole_rows] :
         Supersessions(database, holding.table.id) | std::views::reverse) {
      const auto completes = [&](const FoundRow& row) {
        return row.version == version && row.origin.second <= whole_rows;
      };
      if (std::ranges::none_of(std::views::values(rows), completes)) continue;
      for (const Origin& fragment : FragmentsOf(database, holding.table.id, fragment_version)) {
        doomed_.origins.insert(fragment);
        rows.merge(holding.Read(engine_, {.origins = {{fragment}}}));
      }
    }
  }

  const ErasureScope& scope_;
  Engine& engine_ = scope_.engine();
  const TableSources& sources_ = scope_.sources;
  int64_t table_id_ = scope_.erasure.table_id;
  std::set<int64_t> above_ = sources_.Above({table_id_});
  std::set<int64_t> below_ = sources_.Below({table_id_});
  Scrubber constants_{scope_.Constants(), ""};
  DoomedRows doomed_;
  std::set<Origin> own_origins_;                 // All rows of these go.
  std::set<Origin> key_origins_;                 // Those below the table do.
  std::set<Origin> shared_origins_;              // Their lines do, and the rows that the condition concerns.
  std::set<int64_t> carrier_ids_ = {table_id_};  // The tables that have any such rows.
};

}  // namespace

std::vector<std::string> ErasureScope::Constants() const {
  std::vector<std::string> constants;
  bool is_key = false;
  for (const Token& token : Tokenize({condition()})) {
    if (token.kind == TokenKind::kString && !is_key) {
      std::string text = token.Unquoted();
      text.erase(text.find_last_not_of('%') + 1).erase(0, text.find_first_not_of('%'));
      if (!text.starts_with('$')) constants.push_back(std::move(text));
    }
    is_key = token.Is("->") || token.Is("->>");
  }
  return constants;
}

bool ErasureScope::ListsValues() const {
  std::string shape;  // With N for each name and V for each value.
  for (const Token& token : Tokenize({condition()})) {
    const bool is_syntax = token.kind == TokenKind::kSymbol || token.Is("in") || token.Is("or");
    if (!token.Is("(") && !token.Is(")")) shape += is_syntax ? Lower(token.text) : token.IsName() ? "N" : "V";
  }
  shape = absl::StrReplaceAll(shape, {{"->>V", ""}, {"->V", ""}, {",V", ""}, {"in", "="}, {"or", "|"}});
  return std::ranges::all_of(Split(shape, '|'), [](const std::string& term) { return term == "N=V"; });
}

bool ErasureScope::HasExpiredRows(int64_t table_id) const {
  return std::ranges::contains(LossesOf(engine().catalog().database(), table_id), kRetention, &Loss::cause);
}

const Task* ErasureScope::TaskOf(int64_t table_id) const {
  const auto tasks = std::views::values(runs.snapshot().definitions->tasks);
  const auto task = std::ranges::find(tasks, table_id, &Task::target_id);
  return task == tasks.end() ? nullptr : &*task;
}

DoomedRows FindDoomedRows(const ErasureScope& scope) { return DoomFinder(scope).Find(); }

}  // namespace ingot
