#include "storage/segment/sort.h"

#include <algorithm>

namespace ingot {
namespace {

struct KeyedPlace {
  int64_t key;
  RowPlace place;
};

int64_t KeyOf(int column, std::span<const Batch> batches, RowPlace place) {
  const Array& keys = (*batches[place.batch])[column];
  return keys.IsNull(place.row) ? KeyRange::kNull : keys.NumberAt(place.row);
}

// Logs come nearly in order, or as a few such stretches. So a row that is a little late is moved back, and one that is
// later begins a run; then the runs are merged.
void Sort(std::vector<KeyedPlace>& rows) {
  constexpr size_t kMoveMax = 32;
  std::vector<size_t> run_starts = {0};
  for (size_t next = 1; next < rows.size(); ++next) {
    const KeyedPlace row = rows[next];
    if (next - run_starts.back() > kMoveMax && rows[next - kMoveMax - 1].key > row.key) {
      run_starts.push_back(next);
      continue;
    }
    size_t place = next;
    for (; place > run_starts.back() && rows[place - 1].key > row.key; --place) rows[place] = rows[place - 1];
    rows[place] = row;
  }
  const auto start_of = [&](size_t run) {
    return rows.begin() + (run < run_starts.size() ? run_starts[run] : rows.size());
  };
  for (size_t step = 1; step < run_starts.size(); step *= 2) {
    for (size_t run = 0; run + step < run_starts.size(); run += 2 * step) {
      std::ranges::inplace_merge(start_of(run), start_of(run + step), start_of(run + 2 * step), {}, &KeyedPlace::key);
    }
  }
}

}  // namespace

std::vector<RowPlace> SortedBy(std::optional<int> column, std::span<const Batch> batches) {
  std::vector<RowPlace> places;
  for (uint32_t batch = 0; batch < batches.size(); ++batch) {
    for (uint32_t row = 0; row < RowsIn(batches[batch]); ++row) places.push_back({batch, row});
  }
  if (!column) return places;
  std::vector<KeyedPlace> keyed(places.size());
  std::ranges::transform(places, keyed.begin(),
                         [&](RowPlace place) { return KeyedPlace{KeyOf(*column, batches, place), place}; });
  Sort(keyed);
  std::ranges::transform(keyed, places.begin(), &KeyedPlace::place);
  return places;
}

KeyRange KeyRange::Of(const std::optional<ColumnBounds>& bounds) {
  if (!bounds) return {};
  if (!bounds->min || !bounds->max) return {kNull, kNull};
  return {std::get<int64_t>(*bounds->min), bounds->nulls > 0 ? kNull : std::get<int64_t>(*bounds->max)};
}

KeyRange KeyRange::Of(const SegmentLayout& layout, const StoredGroup& group) {
  const StoredSegment& segment = *group.segment;
  const int32_t field = layout.fields[layout.sort_column.value()].id;
  if (field == layout.version_field && segment.is_fresh) return {segment.version, segment.version};
  const std::span<const Leaf> leaves = segment.footer().LeavesOf(field);
  if (leaves.empty()) return {kNull, kNull};
  return Of(BoundsOf(leaves.front(), segment.footer().ChunkOf(group.number, leaves.front())));
}

bool KeyRange::FitsIn(TimeSplit split) const {
  if (last == kNull) return first == kNull;
  if (first < split.cutoff) return last < split.cutoff;
  return static_cast<uint64_t>(last) - first <= static_cast<uint64_t>(split.span);
}

std::vector<std::vector<Stretch>> SplitBy(const SegmentLayout& layout, std::span<const Batch> batches,
                                          std::span<const Stretch> sorted, TimeSplit split) {
  std::vector<std::vector<Stretch>> pieces;
  int64_t piece_start = 0;
  const auto begins_piece = [&](KeyRange keys) {
    const bool is_first_null = keys.first == KeyRange::kNull && piece_start != KeyRange::kNull;
    const bool is_too_late = !KeyRange{piece_start, keys.last}.FitsIn(split);
    if (!pieces.empty() && !is_first_null && !(is_too_late && pieces.size() < kMergePiecesMax - 1)) return false;
    pieces.emplace_back();
    piece_start = keys.first;
    return true;
  };
  for (const Stretch& stretch : sorted) {
    if (stretch.rows.empty()) {
      begins_piece(KeyRange::Of(layout, stretch.copied));
      pieces.back().push_back(stretch);
    }
    for (const RowPlace& place : stretch.rows) {
      const int64_t key = KeyOf(layout.sort_column.value(), batches, place);
      if (begins_piece({key, key}) || &place == stretch.rows.data()) pieces.back().push_back({{&place, 0}});
      std::span<const RowPlace>& rows = pieces.back().back().rows;
      rows = {rows.data(), rows.size() + 1};
    }
  }
  return pieces;
}

}  // namespace ingot
