#pragma once

#include <memory>
#include <vector>

#include "storage/catalog/table.h"
#include "storage/writer/run.h"

namespace ingot {

enum class SegmentUse {
  kFresh,      // To be written quickly, and merged soon. Only lines are indexed, unless they are few.
  kPublished,  // The same, but searchable at once.
  kMerged,     // With `ingest_ms`, indexed, and small.
};

std::optional<TimePath> TimePathOf(const Table& table);

// For a keyed table, the stored columns are followed by kReplacesColumn, and if it is merged by kSerialColumn.
SegmentLayout LayoutOf(const Table& table, SegmentUse use);

// Turns batches of rows into a run's segments for one table, holding at most one segment in memory.
class TableWriter {
 public:
  TableWriter(Run& run, const Table& table, int64_t generation, SegmentUse use = SegmentUse::kFresh);

  // `batch` has the table's own columns and, if it is keyed, `deleted`. Then may follow `tid` and `origin_row`: a row
  // without them has this run as its origin.
  void Append(const Batch& batch) { Append(batch, {}); }

  // For a keyed table. `of_keys` has for each row the serial that it replaces, and the hash of its key.
  void Append(const Batch& batch, std::span<const Array> of_keys);
  void NumberFrom(int64_t serial) { next_serial_ = serial; }

  // Writes what is left, and returns the part of the commit that makes it all live.
  TableWrite Finish();

 private:
  Batch WithSystemColumns(const Batch& batch, std::span<const Array> of_keys);
  void Flush();

  Run& run_;
  SegmentLayout layout_;

  TableWrite write_;
  int64_t next_serial_ = 0;
  std::optional<SegmentEncoder> encoder_;
  std::optional<std::vector<Batch>> fresh_;  // All of a bronze table's rows, while they are few.
};

}  // namespace ingot
