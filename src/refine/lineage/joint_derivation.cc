// The Deriver's part for the rows of many commits at once. It settles the common cases as Derive would, with a few
// queries for all of them, and leaves the rest to that.
#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "base/core/text.h"
#include "refine/lineage/derivation.h"
#include "refine/task/task_run.h"

namespace ingot {

class Deriver::Joint {
 public:
  Joint(Deriver& deriver, std::span<const StoredRow> rows, const ReplacedVersions* replaced)
      : deriver_(deriver), rows_(rows), replaced_(replaced), derived_(rows.size()) {}

  std::vector<std::optional<Derivation>> Derive() {
    std::map<int64_t, std::vector<size_t>> by_version;
    for (size_t place = 0; place < rows_.size(); ++place) by_version[rows_[place].version].push_back(place);
    if (by_version.size() < 2) return std::move(derived_);
    std::set<std::string> tids;
    for (const std::vector<size_t>& places : std::views::values(by_version))
      tids.insert(rows_[places.front()].last_tid);
    deriver_.runs_.Load(tids);
    for (auto& [version, places] : by_version) {
      const RunRecord* write = deriver_.runs_.FindWrite(rows_[places.front()].last_tid, version);
      if (write != nullptr && IsPlainSql(*write)) Sort({write, version, std::move(places)});
    }
    FindByOrigins();
    for (const std::vector<Written>& alike : std::views::values(to_run_again_)) RunAgainInBatches(alike);
    return std::move(derived_);
  }

 private:
  struct Written {
    const RunRecord* write;
    int64_t version;
    std::vector<size_t> places;  // Of its rows.
    const TraceFacts* facts = nullptr;
    const TableInput* window = nullptr;
  };

  const Table& TableOf(int64_t id) const { return deriver_.snapshot_.definitions->GetTable(id); }
  const Table& target() const { return TableOf(rows_.front().table_id); }

  const ReplacedVersions& Replaced() {
    if (replaced_ == nullptr) {
      if (target().has_key()) own_replaced_ = VersionsReplacedBy(deriver_.engine_, deriver_.snapshot_, target(), rows_);
      replaced_ = &own_replaced_;
    }
    return *replaced_;
  }

  bool IsPlainSql(const RunRecord& write) {
    if (!write.has_recorded_inputs() || write.kind() == RunKind::kUpload || !write.Variable("engine").empty() ||
        !write.inputs().rejects.empty() || write.inputs().hindsight.version != 0)
      return false;
    const auto is_gone = [&](const TableInput& input) {
      return deriver_.snapshot_.definitions->FindTable(input.table_id) == nullptr ||
             std::ranges::any_of(deriver_.LossesOn(input.table_id), [&](const Loss& loss) {
               return loss.cause == kRebuild && loss.generation > input.generation &&
                      loss.intact_version < input.versions.up_to;
             });
    };
    return std::ranges::none_of(write.inputs().tables, is_gone);
  }

  void Sort(Written written) {
    const RunRecord& write = *written.write;
    if (write.inputs().tables.empty() && !target().is_derived()) return FindOldRows(written);
    written.facts = &deriver_.FactsOf(write);
    if (!written.facts->combines_rows) return to_find_by_origin_.push_back(std::move(written));
    written.window = WindowOf(write);
    if (written.window == nullptr || written.facts->is_volatile || write.Integer(RunColumn::kRowsRejected) > 0 ||
        HasFragment(*written.window))
      return;
    std::set<TableInput> inputs = write.inputs().tables;
    inputs.insert({written.window->table_id, written.window->generation, {}});
    inputs.erase(*written.window);
    to_run_again_[{written.facts, std::move(inputs)}].push_back(std::move(written));
  }

  static const TableInput* WindowOf(const RunRecord& write) {
    const auto number = [&](const char* name) {
      return std::strtoll(write.Variable(std::string(kArgumentMark) + name).c_str(), nullptr, 10);
    };
    const auto read = std::ranges::find(
        write.inputs().tables, VersionRange{number(kParentVersion), number(kCurrentVersion)}, &TableInput::versions);
    return write.is_task() && read != write.inputs().tables.end() ? &*read : nullptr;
  }

  // Whether a half-written line counts depends on when a run read it.
  bool HasFragment(const TableInput& window) {
    const auto [fragments, is_new] = fragments_.try_emplace(window.table_id);
    if (is_new) {
      for (const Supersession& supersession : Supersessions(deriver_.engine_.catalog().database(), window.table_id))
        fragments->second.insert(supersession.fragment_version);
    }
    const auto next = fragments->second.upper_bound(window.versions.after);
    return next != fragments->second.end() && *next <= window.versions.up_to;
  }

  // A row with a gap and no input must fall back on its origin.
  void Settle(const Written& written, size_t place, std::vector<StoredRow> inputs,
              const std::optional<std::string>& gap) {
    Derivation derivation = {std::move(inputs)};
    if (written.facts != nullptr) {
      for (const std::string& construct : written.facts->gaps) derivation.gaps.insert(GapOf(construct));
    }
    if (gap) derivation.gaps.insert(*gap);
    if (derivation.gaps.empty() || !derivation.inputs.empty()) derived_[place] = std::move(derivation);
  }

  void FindOldRows(const Written& written) {
    // With a segment given up, the row before may not be the one that was replaced.
    if (!target().has_key() || std::ranges::contains(deriver_.LossesOn(target().id), kRepair, &Loss::cause)) return;
    const auto [reads, is_new] = reads_only_old_rows_.try_emplace(written.write->version());
    if (is_new) reads->second = ReadsOnlyOldRows({written.write->Text(RunColumn::kSql)}, target());
    if (!reads->second) return;
    const std::optional<std::string> expired = deriver_.LostInput(*written.write, true);
    for (const size_t place : written.places) {
      if (const auto old = Replaced().find(rows_[place].id); old != Replaced().end())
        Settle(written, place, {old->second}, expired);
    }
  }

  // What a run read of each table that its rows may come from.
  std::map<int64_t, VersionRange> RangesReadBy(const Written& written) const {
    std::map<int64_t, VersionRange> ranges;
    for (const TableInput& input : deriver_.TablesBehind(*written.write)) {
      if (!written.facts->tables.contains(input.table_id)) continue;
      VersionRange& range = ranges.try_emplace(input.table_id, input.versions).first->second;
      range = {std::min(range.after, input.versions.after),
               std::min(std::max(range.up_to, input.versions.up_to), written.version - 1)};
    }
    return ranges;
  }

  void FindByOrigins() {
    std::map<int64_t, RowChoice> choices;
    for (const Written& written : to_find_by_origin_) {
      for (const auto& [table_id, range] : RangesReadBy(written)) {
        RowChoice& choice = choices.try_emplace(table_id, RowChoice{.versions = range}).first->second;
        choice.versions = {std::min(choice.versions.after, range.after), std::max(choice.versions.up_to, range.up_to)};
        if (!choice.origins) choice.origins.emplace();
        for (const size_t place : written.places) choice.origins->push_back(rows_[place].origin);
      }
    }
    const auto place_of = [](const StoredRow& row) { return std::tie(row.origin, row.version); };
    std::map<int64_t, std::vector<StoredRow>> read;
    for (const auto& [table_id, choice] : choices)
      std::ranges::sort(read[table_id] = deriver_.Read(table_id, choice), {}, place_of);

    for (const Written& written : to_find_by_origin_) {
      const std::map<int64_t, VersionRange> ranges = RangesReadBy(written);
      for (const size_t place : written.places) {
        const StoredRow& row = rows_[place];
        std::vector<StoredRow> found;
        for (const auto& [table_id, range] : ranges) {
          const std::vector<StoredRow>& all = read.at(table_id);
          for (auto at = std::ranges::upper_bound(all, std::tie(row.origin, range.after), {}, place_of);
               at != all.end() && at->origin == row.origin && at->version <= range.up_to && found.size() < 2; ++at)
            found.push_back(*at);
        }
        if (found.size() == 1 || (found.empty() && row.origin.first == row.last_tid))
          Settle(written, place, std::move(found), std::nullopt);
      }
    }
  }

  // Each takes no more input than one run may.
  void RunAgainInBatches(std::span<const Written> alike) {
    while (!alike.empty()) {
      size_t count = 0;
      for (int64_t rows = 0; count < alike.size() && rows < kWindowRowsMax; ++count)
        rows += alike[count].write->Integer(RunColumn::kRowsIn);
      RunAgain(alike.first(count));
      alike = alike.subspan(count);
    }
  }

  void RunAgain(std::span<const Written> alike) {
    if (alike.size() < 2) return;
    std::vector<PastRun> runs;
    std::vector<StoredRow> wanted;
    for (const Written& written : alike) {
      runs.push_back({written.window->versions, written.version});
      for (const size_t place : written.places) wanted.push_back(rows_[place]);
    }
    MadeOf made_of;
    try {
      std::vector<Reject> retried;
      made_of =
          TraceRowsOfRuns(deriver_.engine_, deriver_.Recall(*alike.back().write, retried), runs, wanted, Replaced());
    } catch (const Error& error) {
      if (!IsOfStatement(error)) throw;
      if (error.kind() != ErrorKind::kData) return;
      // A filter has met a row that a run between these rejected.
      RunAgain(alike.first(alike.size() / 2));
      return RunAgain(alike.subspan(alike.size() / 2));
    }
    SettleAll(alike, made_of);
  }

  void SettleAll(std::span<const Written> alike, const MadeOf& made_of) {
    std::set<int64_t> ids;
    for (const std::vector<int64_t>& of_row : std::views::values(made_of)) ids.insert(of_row.begin(), of_row.end());
    std::unordered_map<int64_t, StoredRow> inputs;
    for (const StoredRow& row : std::views::values(Replaced())) {
      if (ids.erase(row.id) > 0) inputs.emplace(row.id, row);
    }
    for (StoredRow& row : deriver_.ReadById(ids)) inputs.emplace(row.id, std::move(row));
    for (const Written& written : alike) {
      const std::optional<std::string> expired = deriver_.LostInput(*written.write, true);
      for (const size_t place : written.places) {
        const auto found = made_of.find(rows_[place].id);
        if (found == made_of.end()) continue;
        const auto rows = found->second | std::views::transform([&](int64_t id) { return inputs.at(id); });
        Settle(written, place, std::ranges::to<std::vector>(rows), expired);
      }
    }
  }

  Deriver& deriver_;
  std::span<const StoredRow> rows_;
  const ReplacedVersions* replaced_;
  ReplacedVersions own_replaced_;
  std::vector<std::optional<Derivation>> derived_;

  std::vector<Written> to_find_by_origin_;
  // By the statement's meaning, and by what was read of other tables.
  std::map<std::pair<const TraceFacts*, std::set<TableInput>>, std::vector<Written>> to_run_again_;
  std::map<int64_t, std::set<int64_t>> fragments_;   // Their versions, by table id.
  std::map<std::string, bool> reads_only_old_rows_;  // By the hash of the SQL.
};

std::vector<std::optional<Derivation>> Deriver::DeriveJointly(std::span<const StoredRow> rows,
                                                              const ReplacedVersions* replaced) {
  if (std::ranges::any_of(rows, [&](const StoredRow& row) { return IsPast(row); }))
    return std::vector<std::optional<Derivation>>(rows.size());
  return Joint(*this, rows, replaced).Derive();
}

const std::vector<Loss>& Deriver::LossesOn(int64_t table_id) {
  const auto [losses, is_new] = losses_.try_emplace(table_id);
  if (is_new) losses->second = LossesOf(engine_.catalog().database(), table_id);
  return losses->second;
}

}  // namespace ingot
