#include "storage/segment/encoder.h"

#include <algorithm>
#include <deque>
#include <future>

#include "base/core/meter.h"
#include "base/core/parallel.h"
#include "storage/columnar/file_writer.h"
#include "storage/segment/bounds.h"
#include "storage/segment/checksums.h"
#include "storage/segment/key_index.h"
#include "storage/segment/sort.h"
#include "storage/segment/token_index.h"

namespace ingot {
namespace {

constexpr size_t kRowGroupRowsMax = 122'880;

// Below this, starting a thread costs more than it gains.
constexpr int64_t kBytesForEachThread = 2 << 20;
constexpr int kThreadsMax = 4;

using Groups = std::vector<std::span<const RowPlace>>;

size_t UnsharedBytesOf(const Array& array) {
  size_t bytes = array.rows * (array.type.width > 0 ? array.type.width : sizeof(uint32_t));
  for (size_t row = 0; array.type.IsBytes() && row < array.rows; ++row) bytes += array.BytesAt(row).size();
  for (const Array& child : array.children) bytes += UnsharedBytesOf(child);
  return bytes;
}

// What each row would take in memory, were no value shared.
std::vector<size_t> BytesOfRows(const Batch& batch) {
  std::vector<size_t> bytes(RowsIn(batch));
  size_t of_each = 0;
  for (const Array& column : *batch) {
    if (column.IsAllNull()) continue;
    of_each += column.type.width > 0 ? column.type.width : sizeof(uint32_t);
    for (const Array& child : column.children) of_each += UnsharedBytesOf(child) / bytes.size();
    if (!column.type.IsBytes()) continue;
    if (column.is_constant) of_each += column.BytesAt(0).size();
    for (size_t row = 0; !column.is_constant && row < bytes.size(); ++row) bytes[row] += column.BytesAt(row).size();
  }
  for (size_t& of_row : bytes) of_row += of_each;
  return bytes;
}

// Ends a row group after any stretch of rows that brings it to its size, so that a few long lines make a short group.
// Returns the bytes of all.
int64_t CutIntoGroups(std::span<const Batch> batches, std::span<const RowPlace> rows, int64_t bytes_max,
                      size_t rows_max, Groups& groups) {
  std::vector<std::vector<size_t>> row_bytes(batches.size());
  int64_t all_bytes = 0;
  while (!rows.empty()) {
    size_t count = 0;
    for (const int64_t end = all_bytes + bytes_max; count < std::min(rows.size(), rows_max) && all_bytes < end;
         ++count) {
      const auto [batch, row] = rows[count];
      if (row_bytes[batch].empty()) row_bytes[batch] = BytesOfRows(batches[batch]);
      all_bytes += static_cast<int64_t>(row_bytes[batch][row]);
    }
    groups.push_back(rows.first(count));
    rows = rows.subspan(count);
  }
  return all_bytes;
}

bool IsIndexed(const SegmentLayout& layout) {
  return layout.has_keys || std::ranges::any_of(layout.fields, &SegmentField::is_indexed);
}

std::vector<std::vector<uint64_t>> KeyHashesIn(std::span<const Batch> batches, const Groups& groups) {
  std::vector<std::vector<uint64_t>> hashes(groups.size());
  for (const auto& [rows, of_group] : std::views::zip(groups, hashes)) {
    of_group.reserve(rows.size());
    for (const auto [batch, row] : rows) of_group.push_back(batches[batch]->back().At<uint64_t>(row));
  }
  return hashes;
}

ParquetWriter WriterFor(const SegmentLayout& layout, const Batch& sample) {
  std::vector<FileColumn> columns;
  columns.reserve(layout.fields.size());
  for (const SegmentField& field : layout.fields) columns.push_back({field.id, field.name, field.ascends});
  return {columns, sample, layout.is_for_long ? Effort::kThorough : Effort::kQuick};
}

EncodedSegment SegmentOf(ParquetFile file, int64_t row_bytes, std::string index) {
  AddChecksums(file.footer, file.bytes);
  return {std::move(file.bytes), file.footer.rows(), BoundsOf(file.footer), row_bytes, std::move(index)};
}

struct EncodedRows {
  std::vector<EncodedGroup> groups;
  int64_t row_bytes = 0;
};

// In one group, unless they are too many.
EncodedRows EncodeAsTheyAre(const ParquetWriter& writer, const std::vector<Batch>& batches) {
  const std::vector<RowPlace> rows = SortedBy(std::nullopt, batches);
  Groups groups;
  EncodedRows encoded = {.row_bytes = CutIntoGroups(batches, rows, 4 * kRowGroupBytesMax, kRowGroupRowsMax, groups)};
  for (const std::span<const RowPlace> group : groups) encoded.groups.push_back(writer.Encode(batches, group));
  return encoded;
}

}  // namespace

EncodedSegment EncodeSegment(const SegmentLayout& layout, std::span<const Batch> batches,
                             std::span<const RowPlace> rows) {
  Groups groups;
  const int64_t row_bytes = CutIntoGroups(batches, rows, layout.row_group_bytes,
                                          layout.has_keys ? kKeyedGroupRows : kRowGroupRowsMax, groups);
  ParquetWriter writer = WriterFor(layout, batches.front());
  const size_t leaves = writer.leaf_count();
  std::vector<EncodedGroup> encoded;
  for (const std::span<const RowPlace> group : groups)
    encoded.emplace_back(std::ssize(group), std::vector<EncodedChunk>(leaves));
  std::map<int32_t, std::vector<GroupWords>> words;
  for (const SegmentField& field : layout.fields) {
    if (field.is_indexed) words[field.id].resize(groups.size());
  }
  const int64_t threads_wanted = std::min<int64_t>(row_bytes / kBytesForEachThread, kThreadsMax);
  InParallel(groups.size() * leaves, threads_wanted > 1 ? std::min<int>(threads_wanted, CoreCount()) : 1,
             [&](size_t job) {
               const size_t group = job / leaves;
               const size_t leaf = job % leaves;
               const LeafValues values = writer.ValuesOf(batches, groups[group], leaf);
               encoded[group].chunks[leaf] = writer.Encode(values, leaf);
               const SegmentField& field = layout.fields[writer.ColumnOf(leaf)];
               if (field.is_indexed) words.at(field.id)[group] = WordsIn(values.bytes);
             });
  // A small write is spared a second file.
  const bool indexes_keys = layout.has_keys && groups.size() > 1;
  std::string index = words.empty() && !indexes_keys ? "" : EncodeIndex(words, groups.size());
  if (indexes_keys) AppendKeyIndex(KeyHashesIn(batches, groups), index);
  return SegmentOf(std::move(writer).Finish(std::move(encoded)), row_bytes, std::move(index));
}

struct SegmentEncoder::EarlyGroups {
  ParquetWriter writer;
  EncodedRows done;
  std::deque<std::future<EncodedRows>> running;

  void Add(EncodedRows rows) {
    std::ranges::move(rows.groups, std::back_inserter(done.groups));
    done.row_bytes += rows.row_bytes;
  }

  void AwaitAllBut(size_t count) {
    for (; running.size() > count; running.pop_front()) Add(running.front().get());
  }
};

SegmentEncoder::SegmentEncoder(const SegmentLayout& layout) : layout_(layout) {}

SegmentEncoder::~SegmentEncoder() = default;

void SegmentEncoder::Append(Batch batch) {
  const auto bytes = std::ranges::fold_left(BytesOfRows(batch), int64_t{0}, std::plus<int64_t>());
  bytes_ += bytes;
  waiting_bytes_ += bytes;
  waiting_.push_back(std::move(batch));
  if (waiting_bytes_ < layout_.row_group_bytes || layout_.sort_column || IsIndexed(layout_)) return;
  if (!early_) early_ = std::make_unique<EarlyGroups>(WriterFor(layout_, waiting_.front()));
  early_->AwaitAllBut(std::min(CoreCount(), kThreadsMax) - 1);
  early_->running.push_back(std::async(
      std::launch::async,
      [&writer = early_->writer, batches = std::exchange(waiting_, {}), account = Meter::OfThisThread()]() mutable {
        const Meter meter(account);
        return EncodeAsTheyAre(writer, std::exchange(batches, {}));
      }));
  waiting_bytes_ = 0;
}

EncodedSegment SegmentEncoder::Finish() {
  if (!early_) return EncodeSegment(layout_, waiting_, SortedBy(layout_.sort_column, waiting_));
  EncodedRows last = EncodeAsTheyAre(early_->writer, waiting_);
  early_->AwaitAllBut(0);
  early_->Add(std::move(last));
  return SegmentOf(std::move(early_->writer).Finish(std::move(early_->done.groups)), early_->done.row_bytes, "");
}

}  // namespace ingot
