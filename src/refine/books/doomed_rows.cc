#include "refine/books/doomed_rows.h"

#include <ranges>

#include "base/core/text.h"
#include "engine/query/key_rows.h"
#include "engine/sql/names.h"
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

class DoomFinder {
 public:
  DoomFinder(RunLog& runs, const std::deque<Holding>& holdings, const TableSources& sources, const Erasure& erasure)
      : runs_(runs),
        holdings_(holdings),
        sources_(sources),
        erasure_(erasure),
        above_(sources.Above({erasure.table_id})),
        below_(sources.Below({erasure.table_id})),
        doomed_{std::vector<FoundRows>(holdings.size())} {}

  DoomedRows Find() && {
    for (auto&& [holding, rows] : std::views::zip(holdings_, doomed_.rows)) {
      if (holding.table.id == erasure_.table_id) rows = Matching(holding);
    }
    if (std::ranges::all_of(doomed_.rows, &FoundRows::empty)) {
      Fail(ErrorKind::kNotFound, "no row of {} matches, so nothing was erased", runs_.TableName(erasure_.table_id));
    }
    for (auto&& [holding, rows] : std::views::zip(holdings_, doomed_.rows)) {
      if (!rows.empty()) TakeOrigins(holding, rows);
    }
    for (const Origin& origin : doomed_.shared_origins) own_origins_.erase(origin);
    for (auto&& [holding, rows] : std::views::zip(holdings_, doomed_.rows)) {
      rows.merge(holding.Read(engine_, {.origins = OriginsFor(holding.table.id)}));
      if (!rows.empty()) carrier_ids_.insert(holding.table.id);
    }
    for (auto&& [holding, rows] : std::views::zip(holdings_, doomed_.rows)) {
      if (rows.empty() || !holding.table.has_key() || holding.has_sealed_rows()) continue;
      if (holding.table.is_derived()) AddOlderVersions(holding, rows);
      if (!holding.table.is_derived() && holding.table.id != erasure_.table_id) SpareKeysOfOthers(holding, rows);
    }
    for (auto&& [holding, rows] : std::views::zip(holdings_, doomed_.rows)) {
      if (holding.is_live()) RequireNoTotals(holding, rows);
      if (holding.table.holds_lines() && !rows.empty()) AddFragments(holding, rows);
    }
    doomed_.origins.insert(own_origins_.begin(), own_origins_.end());
    doomed_.table_ids = sources_.Below(carrier_ids_);
    return std::move(doomed_);
  }

 private:
  FoundRows Matching(const Holding& holding) {
    std::string condition = erasure_.secret.value().condition;
    // A rebuild gives rows later versions.
    if (holding.generation.number <= erasure_.asked_version)
      condition = std::format("(\n{}\n) AND ingest_ms <= {}", condition, erasure_.asked_version);
    try {
      return holding.Read(engine_, {.ids = holding.Match(engine_, condition, kErasedRowsMax + 2)});
    } catch (const Error& error) {
      // It had other columns then. Its rows are still found by their origins.
      if (holding.is_live() || error.kind() != ErrorKind::kInvalid) throw;
      return {};
    }
  }

  // Also adds the other versions of the rows' keys.
  void TakeOrigins(const Holding& holding, FoundRows& rows) {
    const std::set<int64_t> matching = std::ranges::to<std::set>(std::views::keys(rows));
    if (holding.table.has_key()) {
      const auto keys = RowsOfSameKeys(engine_, holding.snapshot, holding.table, ListOf(matching));
      rows = holding.Read(engine_, {.ids = ListOf(std::views::join(keys))});
    }
    std::set<Origin> origins;
    std::set<Origin> of_others;
    for (const FoundRow& row : std::views::values(rows)) {
      origins.insert(row.origin);
      // An update keeps the origin of a key's first row, which may be someone else's line.
      if (!matching.contains(row.id) && !row.is_deletion) of_others.insert(row.origin);
    }
    for (const FoundRow& row : std::views::values(holding.Read(engine_, {.origins = ListOf(origins)}))) {
      if (!rows.contains(row.id) && origins.erase(row.origin) > 0) doomed_.shared_origins.insert(row.origin);
    }
    for (const Origin& origin : origins) (of_others.contains(origin) ? key_origins_ : own_origins_).insert(origin);
    doomed_.origins.insert(doomed_.shared_origins.begin(), doomed_.shared_origins.end());
    if (holding.table.has_key() && !holding.table.is_derived()) TakeSourcesOfUpdates(holding, rows, matching);
  }

  // The lines that gave a key its later values. Those of the tables that were only looked up stay.
  void TakeSourcesOfUpdates(const Holding& holding, const FoundRows& rows, const std::set<int64_t>& matching) {
    std::set<Origin> origins;
    for (const FoundRow& row : std::views::values(rows)) origins.insert(row.origin);
    if (origins.size() == rows.size()) return;
    std::set<int64_t> source_ids;
    for (const Holding& other : holdings_) {
      if (above_.contains(other.table.id) && !other.Read(engine_, {.origins = ListOf(origins)}).empty())
        source_ids.insert(other.table.id);
    }
    const auto stored = matching | std::views::transform([&](int64_t id) { return StoredRow(rows.at(id)); });
    for (const std::vector<StoredRow>& inputs : Inputs(engine_, holding).Of(ListOf(stored))) {
      for (const StoredRow& input : inputs) {
        if (source_ids.contains(input.table_id)) own_origins_.insert(input.origin);
      }
    }
  }

  std::vector<Origin> OriginsFor(int64_t table_id) const {
    std::vector<Origin> origins = ListOf(own_origins_);
    if (table_id == erasure_.table_id) return origins;
    if (below_.contains(table_id)) std::ranges::copy(key_origins_, std::back_inserter(origins));
    if (above_.contains(table_id)) std::ranges::copy(doomed_.shared_origins, std::back_inserter(origins));
    return origins;
  }

  // Or one of them would be the key's row again.
  void AddOlderVersions(const Holding& holding, FoundRows& rows) {
    std::vector<int64_t> older;
    for (const std::vector<int64_t>& ids :
         RowsOfSameKeys(engine_, holding.snapshot, holding.table, ListOf(std::views::keys(rows)))) {
      const auto last = std::ranges::find_last_if(ids, [&](int64_t id) { return rows.contains(id); });
      older.insert(older.end(), ids.begin(), last.begin());
    }
    rows.merge(holding.Read(engine_, {.ids = std::move(older)}));
  }

  // A key that began with an erased line and has gone on with those of others is a total of theirs too.
  void SpareKeysOfOthers(const Holding& holding, FoundRows& rows) {
    std::map<std::pair<Origin, TextResult::Cells>, std::vector<StoredRow>> keys;
    for (const FoundRow& row : std::views::values(rows)) {
      const auto cell = [&](const std::string& name) { return row.cells[holding.table.PlaceOf(name)]; };
      keys[{row.origin, ListOf(holding.table.key | std::views::transform(cell))}].push_back(row);
    }
    const auto is_of_others = [&](const std::vector<StoredRow>& inputs) {
      const auto is_carried = [&](const StoredRow& input) { return carrier_ids_.contains(input.table_id); };
      const auto is_erased = [&](const StoredRow& input) {
        return own_origins_.contains(input.origin) || key_origins_.contains(input.origin) ||
               doomed_.shared_origins.contains(input.origin);
      };
      return std::ranges::any_of(inputs, is_carried) && std::ranges::none_of(inputs, is_erased);
    };
    Inputs inputs(engine_, holding);
    for (std::vector<StoredRow>& versions : std::views::values(keys)) {
      if (versions.size() == 1) continue;
      // The newest mostly settles it.
      const StoredRow newest = std::ranges::max(versions, {}, &StoredRow::version);
      if (!is_of_others(inputs.Of({newest}).front()) && std::ranges::none_of(inputs.Of(versions), is_of_others))
        continue;
      for (const StoredRow& version : versions) rows.erase(version.id);
    }
  }

  void RequireNoTotals(const Holding& holding, const FoundRows& rows) {
    const Definitions& definitions = *runs_.snapshot().definitions;
    const auto tasks = std::views::values(definitions.tasks);
    const auto task = std::ranges::find(tasks, holding.table.id, &Task::target_id);
    if (task == tasks.end() || !above_.contains(holding.table.id)) return;
    std::vector<StoredRow> totals;
    for (const FoundRow& row : std::views::values(rows)) {
      const RunRecord* first_run = runs_.Find(row.origin.first);
      if (first_run != nullptr && first_run->is_task() && first_run->outputs().contains(holding.table.id))
        totals.push_back(row);
    }
    std::set<std::string> names;
    for (const std::vector<StoredRow>& inputs : Inputs(engine_, holding).Of(totals)) {
      for (const StoredRow& input : inputs) names.insert(runs_.TableName(input.table_id));
    }
    if (names.empty()) return;
    Fail(ErrorKind::kInvalid,
         "nothing was erased, as {} would make those rows again from {}. Erase the rows there: the totals then keep "
         "their amounts, and lose the values that the condition names",
         (*task).Title(), Join(names, " and "));
  }

  // What was landed of a line before it was finished.
  void AddFragments(const Holding& holding, FoundRows& rows) {
    Database& database = engine_.catalog().database();
    for (const auto& [fragment_version, version] : Supersessions(database, holding.table.id) | std::views::reverse) {
      const auto completes = [&](const FoundRow& row) { return row.version == version && row.origin.second == 1; };
      if (std::ranges::none_of(std::views::values(rows), completes)) continue;
      const Origin fragment = LastLineOf(database, holding.table.id, fragment_version);
      doomed_.origins.insert(fragment);
      rows.merge(holding.Read(engine_, {.origins = {{fragment}}}));
    }
  }

  RunLog& runs_;
  Engine& engine_ = runs_.engine();
  const std::deque<Holding>& holdings_;
  const TableSources& sources_;
  const Erasure& erasure_;
  std::set<int64_t> above_;
  std::set<int64_t> below_;
  DoomedRows doomed_;
  std::set<Origin> own_origins_;   // All rows of these go.
  std::set<Origin> key_origins_;   // Those below the table do.
  std::set<int64_t> carrier_ids_;  // The tables that have rows of either.
};

}  // namespace

DoomedRows FindDoomedRows(RunLog& runs, const std::deque<Holding>& holdings, const TableSources& sources,
                          const Erasure& erasure) {
  return DoomFinder(runs, holdings, sources, erasure).Find();
}

}  // namespace ingot
