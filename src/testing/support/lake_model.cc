#include "testing/support/lake_model.h"

#include <algorithm>
#include <format>
#include <ranges>

namespace ingot {

PipelineModel::Rows PipelineModel::Sums() const {
  std::map<int64_t, int64_t> sums;
  for (const auto* counted : {&silver_, &erased_}) {
    for (const auto& [number, row] : *counted) sums[number % 10] += row.value;
  }
  Rows rows;
  for (const auto& [digit, sum] : sums) rows.push_back(std::format("{} {}", digit, sum));
  return rows;
}

void PipelineModel::Load(int64_t up_to_version, int64_t version) {
  for (const auto& [number, line] : lines) {
    if (line.version <= loaded_version_ || line.version > up_to_version) continue;
    loadings_[line.file] = {factor, version, line.version};
    if (!retracted.contains(line.file)) silver_[number] = {number * factor, version};
  }
  loaded_version_ = up_to_version;
}

void PipelineModel::AddUp(int64_t version) {
  totals_[version] = Sums();
  for (SilverRow& row : std::views::values(silver_)) {
    if (row.added_version == 0) row.added_version = version;
  }
}

void PipelineModel::KeepTotals(int64_t kept_version) {
  std::erase_if(erased_, [&](const auto& row) { return row.second.added_version > kept_version; });
  for (SilverRow& row : std::views::values(silver_)) {
    if (row.added_version > kept_version) row.added_version = 0;
  }
}

void PipelineModel::Erase(int64_t number, std::pair<int64_t, int64_t> gap) {
  lines.erase(number);
  erased_.insert(silver_.extract(number));
  erased_gap_ = gap;
}

void PipelineModel::Rebuild(int64_t since_version, int64_t version) {
  std::erase_if(silver_, [&](const auto& row) { return row.second.version > since_version; });
  for (Loading& loading : std::views::values(loadings_)) {
    if (loading.version <= since_version) continue;
    const bool keeps_its_sql = loading.is_replayed && loading.arrival <= since_version;
    loading = {keeps_its_sql ? loading.factor : factor, version, loading.arrival, true};
  }
  Replay(since_version, version);
}

void PipelineModel::Retract(int64_t kept_version, const std::set<int64_t>& kept, int64_t version) {
  std::erase_if(silver_, [&](const auto& row) {
    return !kept.contains(row.first) || (lines.contains(row.first) && retracted.contains(lines.at(row.first).file));
  });
  for (Loading& loading : std::views::values(loadings_)) {
    if (loading.version > kept_version) loading = {loading.factor, version, loading.arrival, true};
  }
  Replay(kept_version, version);
}

void PipelineModel::Replay(int64_t kept_version, int64_t version) {
  rebuilds_.emplace_back(kept_version, version);
  for (const auto& [number, line] : lines) {
    if (loadings_.contains(line.file) && !retracted.contains(line.file))
      silver_.try_emplace(number, number * loadings_.at(line.file).factor, version);
  }
  AddUp(version);
}

bool PipelineModel::HasCaughtUp() const {
  return std::ranges::all_of(std::views::values(lines), [&](const Line& line) { return IsLoaded(line); }) &&
         Totals(INT64_MAX) == Sums();
}

bool PipelineModel::IsIntact(int64_t version) const {
  const auto is_within = [&](const auto& gap) { return gap.first < version && version < gap.second; };
  return !is_within(erased_gap_) && std::ranges::none_of(rebuilds_, is_within);
}

PipelineModel::Rows PipelineModel::Raw(int64_t as_of) const {
  Rows rows;
  for (const auto& [number, line] : lines) {
    if (line.version <= as_of && !retracted.contains(line.file))
      rows.push_back(std::format("{} {}", number, line.version));
  }
  return rows;
}

PipelineModel::Rows PipelineModel::Silver(int64_t as_of) const {
  Rows rows;
  for (const auto& [number, row] : silver_) {
    if (row.version <= as_of) rows.push_back(std::format("{} {}", number, row.value));
  }
  return rows;
}

PipelineModel::Rows PipelineModel::Totals(int64_t as_of) const {
  const auto later = totals_.upper_bound(as_of);
  return later == totals_.begin() ? Rows() : std::prev(later)->second;
}

}  // namespace ingot
