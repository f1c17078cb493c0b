#include "storage/writer/merge_plan.h"

#include <algorithm>

#include "base/core/hash.h"
#include "storage/segment/group_encoder.h"
#include "storage/segment/stored_lines.h"
#include "storage/shredded/shredder.h"
#include "storage/store/object_readers.h"

namespace ingot {
namespace {

// By its first group, as when a segment is written.
bool HasJsonLines(const StoredSegment& segment, const SegmentLayout& layout) {
  const std::span<const Leaf> leaves = segment.footer().LeavesOf(layout.fields[layout.lines_column.value()].id);
  return leaves.empty() ||
         AreWorthShredding(
             DecodeChunk(CheckedChunks(*segment.file, segment.checked), segment.footer(), 0, leaves.front()).texts);
}

// Such lines are worth the slower compression of a merge.
bool HasMostlyWholeLines(const StoredGroup& group) {
  const Outline outline = ReadOutline(*group.segment->file, group.segment->checked, group.number);
  const auto whole = std::ranges::find(outline.columns, Piece::kLine, &Outline::Column::kind);
  return whole != outline.columns.end() && 2 * whole->part.size > outline.parts_bytes();
}

KeyRange KeysOf(const SegmentLayout& layout, const Segment& segment) {
  const int32_t field = layout.fields[layout.sort_column.value()].id;
  if (field == layout.version_field) return {segment.first_version, segment.version};
  const auto bounds = segment.bounds.find(field);
  return bounds != segment.bounds.end() ? KeyRange::Of(bounds->second) : KeyRange();
}

}  // namespace

StoredSegment OpenStored(const ObjectStore& store, const Segment& segment, bool with_index) {
  StoredSegment stored = {.file = std::make_unique<ObjectInMemory>(store.Get(segment.object_key)),
                          .row_bytes = segment.row_bytes,
                          .is_fresh = segment.level == 0,
                          .version = segment.version};
  stored.checked = ReadCheckedFooter(*stored.file, segment.bytes, segment.checksum);
  RequireIntact(stored.footer().rows() == segment.rows, "it has other rows than the catalog says");
  if (!with_index || segment.index_bytes == 0 || segment.index_rules != kIndexRules) return stored;
  const std::unique_ptr<ObjectReader> index = store.OpenIfPresent(IndexKeyOf(segment.object_key));
  std::string bytes = index ? index->ReadAll() : "";
  if (HashOf(bytes) == segment.index_checksum) stored.filters = DecodeIndex(ObjectInMemory(std::move(bytes)));
  return stored;
}

MergePlan::MergePlan(const ObjectStore& store, const SegmentLayout& layout, const Batch& sample,
                     std::span<const Segment> segments, std::optional<TimeSplit> split,
                     const std::set<int64_t>& changed, const std::set<int64_t>& removed) {
  const auto is_opened = [&](const Segment& segment) {
    return !layout.has_keys && 2 * segment.row_bytes >= layout.row_group_bytes;
  };
  std::vector<const Segment*> large;
  for (const Segment& segment : segments) {
    if (is_opened(segment)) large.push_back(&segment);
  }
  opened_.resize(large.size());
  store.AtOnce(large.size(),
               [&](size_t number) { opened_[number] = OpenStored(store, *large[number], /*with_index=*/true); });
  for (size_t next = 0; const Segment& segment : segments) {
    shreds_ |= layout.may_shred && IsShredded(segment.bounds);
    if (!is_opened(segment)) {
      spans_.push_back({KeysOf(layout, segment), segment.rows});
      continue;
    }
    const StoredSegment& stored = opened_[next++];
    shreds_ = shreds_ || (layout.may_shred && HasJsonLines(stored, layout));
    for (size_t number = 0; number < stored.footer().groups.size(); ++number) {
      const StoredGroup group = {&stored, number};
      spans_.push_back({KeyRange::Of(layout, group), group.rows(), segment.id, group});
    }
  }
  if (opened_.empty()) return;
  const GroupEncoder encoder(layout, sample, shreds_);
  for (int64_t end = 0; Span& span : spans_) {
    const int64_t first = std::exchange(end, end + span.rows);
    span.rows -= std::distance(removed.lower_bound(first), removed.lower_bound(end));
    const StoredSegment* segment = span.group.segment;
    span.may_be_copied = segment != nullptr && changed.lower_bound(first) == changed.lower_bound(end) &&
                         encoder.CanCopyFrom(*segment) && span.group.row_bytes() <= 2 * encoder.group_bytes() &&
                         (!split || span.keys.FitsIn(*split)) &&
                         !(shreds_ && segment->is_fresh && HasMostlyWholeLines(span.group));
  }
  Choose(encoder.group_bytes(), encoder.group_rows());
}

void MergePlan::Choose(int64_t group_bytes, size_t group_rows) {
  std::ranges::stable_sort(spans_, {}, &Span::keys);
  int64_t last_key = INT64_MIN;
  for (size_t index = 0; index < spans_.size(); ++index) {
    Span& span = spans_[index];
    span.may_be_copied &=
        last_key <= span.keys.first && (index + 1 == spans_.size() || span.keys.last <= spans_[index + 1].keys.first);
    span.is_copied = span.may_be_copied &&
                     (2 * span.group.row_bytes() >= group_bytes || std::cmp_greater_equal(2 * span.rows, group_rows));
    last_key = std::max(last_key, span.keys.last);
  }
  // A small one has nothing to gain, if there is none beside it to join.
  const auto is_copied = [&](size_t index) { return index >= spans_.size() || spans_[index].is_copied; };
  for (size_t index = 0; spans_.size() > 1 && index < spans_.size(); ++index)
    spans_[index].is_copied |= spans_[index].may_be_copied && is_copied(index - 1) && is_copied(index + 1);
}

std::set<std::pair<int64_t, int>> MergePlan::CopiedGroups() const {
  std::set<std::pair<int64_t, int>> groups;
  for (const Span& span : spans_) {
    if (span.is_copied) groups.emplace(span.segment_id, span.group.number);
  }
  return groups;
}

int64_t MergePlan::CopiedBytes() const {
  int64_t bytes = 0;
  for (const Span& span : spans_) {
    if (!span.is_copied) continue;
    for (const ChunkInfo& chunk : span.group.segment->footer().groups[span.group.number].chunks)
      bytes += chunk.stored_bytes;
  }
  return bytes;
}

std::vector<Stretch> MergePlan::Among(std::span<const RowPlace> other_rows) const {
  std::vector<Stretch> stretches;
  size_t rows_before = 0;
  for (const Span& span : spans_) {
    if (!span.is_copied) {
      rows_before += span.rows;
      continue;
    }
    RequireIntact(rows_before <= other_rows.size(), "a segment has other rows than the catalog says");
    if (rows_before > 0) stretches.push_back({other_rows.first(rows_before)});
    other_rows = other_rows.subspan(std::exchange(rows_before, 0));
    stretches.push_back({.copied = span.group});
  }
  if (!other_rows.empty()) stretches.push_back({other_rows});
  return stretches;
}

}  // namespace ingot
