#pragma once

#include <deque>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "storage/catalog/segments.h"
#include "storage/segment/sort.h"
#include "storage/store/object_store.h"

namespace ingot {

// Opens a segment to copy from, with what its index has unless that is outdated or damaged. Fails with kCorrupt.
StoredSegment OpenStored(const ObjectStore& store, const Segment& segment, bool with_index);

// Which row groups of some segments a merge can copy as they are: those of a good size that no other row falls among.
// The other rows are read, sorted and encoded anew.
class MergePlan {
 public:
  // `layout` must outlive it. `sample` gives the columns' types. Of a single segment, the rows at the places `changed`
  // are not to be copied, and those of them that are `removed` will not be among the other rows either.
  MergePlan(const ObjectStore& store, const SegmentLayout& layout, const Batch& sample,
            std::span<const Segment> segments, std::optional<TimeSplit> split, const std::set<int64_t>& changed,
            const std::set<int64_t>& removed);

  // Whether the segments have lines that call for it, as far as it has looked.
  bool shreds() const { return shreds_; }

  // Each by its segment's id and its number.
  std::set<std::pair<int64_t, int>> CopiedGroups() const;

  int64_t CopiedBytes() const;

  // All in order, given the other rows in theirs.
  std::vector<Stretch> Among(std::span<const RowPlace> other_rows) const;

 private:
  // A row group, or all of a segment that is not opened.
  struct Span {
    KeyRange keys;
    int64_t rows = 0;
    int64_t segment_id = 0;
    StoredGroup group;
    bool may_be_copied = false;
    bool is_copied = false;
  };

  void Choose(int64_t group_bytes, size_t group_rows);

  std::deque<StoredSegment> opened_;
  std::vector<Span> spans_;
  bool shreds_ = false;
};

}  // namespace ingot
