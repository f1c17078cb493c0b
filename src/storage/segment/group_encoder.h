#pragma once

#include <map>
#include <span>
#include <vector>

#include "storage/columnar/file_writer.h"
#include "storage/segment/layout.h"
#include "storage/segment/stored_segment.h"

namespace ingot {

// A row group with all that its segment's index and bounds need of it.
struct FinishedGroup {
  EncodedGroup encoded;
  int64_t row_bytes = 0;
  std::map<int32_t, WordFilter> filters;  // By field id.
  LineTimes times;
  std::vector<uint64_t> key_hashes;
};

// Makes the row groups of one segment, in any order and at once, and then the segment. It alone knows how the columns
// of a layout become those of a file.
class GroupEncoder {
 public:
  // `layout` must outlive it. `sample` gives the columns' types.
  GroupEncoder(const SegmentLayout& layout, const Batch& sample, bool shreds);

  // What a full group has.
  int64_t group_bytes() const;
  size_t group_rows() const;

  // At least one row.
  FinishedGroup Encode(std::span<const Batch> batches, std::span<const RowPlace> rows, int64_t row_bytes) const;

  // Whether the segment's groups can be copied. Shredded lines can, into a plain segment too.
  bool CanCopyFrom(const StoredSegment& segment) const;
  // Keeps what it can as it is. A fresh segment gets what it lacks, and its plain lines are compressed harder.
  // Fails with kCorrupt.
  FinishedGroup Copy(const StoredGroup& stored) const;

  EncodedSegment Finish(std::vector<FinishedGroup> groups) &&;

 private:
  const SegmentField& FieldOf(size_t leaf) const;
  bool IsOfLines(size_t leaf) const;
  bool MayRepack(const StoredGroup& stored, const Leaf& leaf) const;
  void AddLines(const LeafValues& lines, size_t leaf, FinishedGroup& group) const;
  void CopyLines(const StoredGroup& stored, size_t leaf, FinishedGroup& group) const;

  const SegmentLayout& layout_;
  bool shreds_;
  Effort effort_;
  ParquetWriter writer_;
};

}  // namespace ingot
