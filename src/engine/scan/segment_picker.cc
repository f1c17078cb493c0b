#include "engine/scan/segment_picker.h"

#include "base/core/text.h"
#include "engine/scan/key_set.h"
#include "engine/scan/path_bounds.h"
#include "engine/scan/pruning.h"

namespace ingot {

SegmentPicker::SegmentPicker(Scans& scans, const TableScan& scan, ScanFilters filters, WordCondition words,
                             std::shared_ptr<const KeySet> keys)
    : scans_(scans), scan_(scan), versions_{0, scan.up_to_version} {
  if (scans.prunes) {
    filters_ = std::move(filters);
    words_ = std::move(words);
    keys_ = std::move(keys);
  }
  for (const auto& [column, filter] : filters_) {
    if (column < scan.columns.size() && scan.columns[column].id == kIngestMsField) NarrowVersions(*filter, versions_);
  }
  for (const Segment& segment : scan.segments
                                    ? *scan.segments
                                    : scans.SegmentsOf({scan.table_id, scan.state.generation, scan.state.seal_id},
                                                       scan.lake_version, versions_)) {
    if (MayHoldRows(segment)) segments_.push_back(&segment);
  }
  OrderForTopN();
}

void SegmentPicker::LeaveOut(const std::function<bool(const Segment&)>& is_needless) {
  std::erase_if(segments_, [&](const Segment* segment) { return is_needless(*segment); });
}

std::optional<PickedSegment> SegmentPicker::Next(ScanStats& stats) {
  using Step = ReadAhead<PickedSegment>::Step;
  const auto plan = [&]() -> std::optional<Step> {
    while (next_ < segments_.size() && !MayHoldRows(*segments_[next_])) ++next_;
    if (next_ == segments_.size()) return std::nullopt;
    const Segment* segment = segments_[next_++];
    return Step{ConsultsIndex(*segment) && scans_.store.IsFar(IndexKeyOf(segment->object_key)), segment->index_bytes,
                [this, segment] { return PickedSegment{segment, ConsultIndex(*segment)}; }};
  };
  while (std::optional<PickedSegment> picked = indexes_.Next(plan)) {
    stats.indexed_groups += std::ssize(picked->groups);
    stats.skipped_groups += std::ranges::count(picked->groups, false);
    if (picked->groups.empty() || std::ranges::contains(picked->groups, true)) return picked;
  }
  return std::nullopt;
}

std::optional<ColumnBounds> SegmentPicker::BoundsOf(const Segment& segment, duckdb::column_t column) const {
  if (column == kSegmentColumnId) return ColumnBounds{segment.id, segment.id};
  if (const PathColumn* path = scan_.PathAt(column)) return BoundsOfPath(*path, scan_, segment);
  if (column >= scan_.columns.size()) return std::nullopt;
  if (scan_.columns[column].id == kIngestMsField) return ColumnBounds{segment.first_version, segment.version};
  const auto bounds = segment.bounds.find(scan_.columns[column].id);
  return bounds != segment.bounds.end() ? std::optional(bounds->second) : std::nullopt;
}

bool SegmentPicker::MayHoldRows(const Segment& segment) const {
  return std::ranges::all_of(filters_, [&](const auto& filter) {
    const std::optional<ColumnBounds> bounds = BoundsOf(segment, filter.first);
    return !bounds || MayPass(*filter.second, *bounds, segment.rows);
  });
}

void SegmentPicker::OrderForTopN() {
  for (const auto& [column, filter] : filters_) {
    const std::optional<bool> highest_first = WantsHighestFirst(*filter);
    const PathColumn* path = scan_.PathAt(column);
    if (!highest_first || (column >= scan_.columns.size() && path == nullptr)) continue;
    const auto best_in = [&](const Segment* segment) {
      const ColumnBounds bounds = BoundsOf(*segment, column).value_or(ColumnBounds{});
      return *highest_first ? bounds.max : bounds.min;
    };
    std::ranges::stable_sort(segments_, {}, best_in);
    if (*highest_first) std::ranges::reverse(segments_);
    wants_latest_first_ = *highest_first && (path != nullptr ? path->Type().IsTemporal()
                                                             : scan_.columns[column].name == scan_.time_column);
    return;
  }
}

bool SegmentPicker::ConsultsIndex(const Segment& segment) const {
  return segment.index_bytes > 0 && scans_.purpose != ScanPurpose::kSurvey && (keys_ || !words_.IsTrivial());
}

std::vector<bool> SegmentPicker::ConsultIndex(const Segment& segment) const {
  if (!ConsultsIndex(segment)) return {};
  try {
    std::vector<bool> groups = keys_ ? keys_->GroupsIn(segment, scans_.store) : std::vector<bool>();
    if (!groups.empty() || words_.IsTrivial() || segment.index_rules != kIndexRules) return groups;
    return GroupsThatMayHold(*scans_.store.Open(IndexKeyOf(segment.object_key)), words_);
  } catch (const Error& error) {
    // An index changes no answer, so the query goes on without.
    scans_.Warn(
        std::format("{} was read without its index: {}; ingot check tells more", segment.object_key, error.what()));
    return {};
  }
}

}  // namespace ingot
