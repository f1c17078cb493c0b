#include "storage/segment/encoder.h"

#include <algorithm>
#include <deque>
#include <future>

#include "base/core/meter.h"
#include "base/core/parallel.h"
#include "storage/segment/group_encoder.h"
#include "storage/segment/sort.h"
#include "storage/shredded/shredder.h"

namespace ingot {
namespace {

// Below this, starting a thread costs more than it gains.
constexpr int64_t kBytesForEachThread = 2 << 20;
constexpr int kThreadsMax = 4;

// Rows gather for so many bytes before a thread takes them.
constexpr int64_t kEarlyBytes = 4 << 20;

struct PlannedGroup {
  Stretch stretch;
  int64_t row_bytes = 0;
};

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

// Cuts rows into groups of about the same size, so that a few long lines make a short group and none is left tiny.
class GroupCutter {
 public:
  GroupCutter(const GroupEncoder& encoder, std::span<const Batch> batches)
      : encoder_(encoder), batches_(batches), row_bytes_(batches.size()) {}

  void Cut(std::span<const RowPlace> rows, std::vector<PlannedGroup>& groups) {
    int64_t bytes_left = 0;
    for (const RowPlace row : rows) bytes_left += BytesOf(row);
    while (!rows.empty()) {
      const int64_t groups_left =
          std::max<int64_t>(1, (bytes_left + encoder_.group_bytes() / 2) / encoder_.group_bytes());
      PlannedGroup& group = groups.emplace_back();
      size_t count = 0;
      const size_t rows_max = std::min(rows.size(), encoder_.group_rows());
      while (count < rows_max && (count == 0 || groups_left == 1 || group.row_bytes < bytes_left / groups_left))
        group.row_bytes += BytesOf(rows[count++]);
      group.stretch.rows = rows.first(count);
      rows = rows.subspan(count);
      bytes_left -= group.row_bytes;
    }
  }

 private:
  int64_t BytesOf(RowPlace place) {
    if (row_bytes_[place.batch].empty()) row_bytes_[place.batch] = BytesOfRows(batches_[place.batch]);
    return static_cast<int64_t>(row_bytes_[place.batch][place.row]);
  }

  const GroupEncoder& encoder_;
  std::span<const Batch> batches_;
  std::vector<std::vector<size_t>> row_bytes_;
};

std::vector<FinishedGroup> EncodeGroups(const GroupEncoder& encoder, std::span<const Batch> batches,
                                        std::span<const Stretch> stretches, int threads_max) {
  std::vector<PlannedGroup> planned;
  GroupCutter cutter(encoder, batches);
  for (const Stretch& stretch : stretches) {
    stretch.rows.empty() ? planned.push_back({stretch, stretch.copied.row_bytes()}) : cutter.Cut(stretch.rows, planned);
  }
  int64_t row_bytes = 0;
  for (const PlannedGroup& group : planned) row_bytes += group.row_bytes;
  const int64_t threads = std::min<int64_t>(row_bytes / kBytesForEachThread, threads_max);
  std::vector<FinishedGroup> groups(planned.size());
  InParallel(planned.size(), threads > 1 ? std::min<int>(threads, CoreCount()) : 1, [&](size_t index) {
    const auto& [stretch, bytes] = planned[index];
    groups[index] = stretch.rows.empty() ? encoder.Copy(stretch.copied) : encoder.Encode(batches, stretch.rows, bytes);
  });
  return groups;
}

std::vector<FinishedGroup> EncodeAsTheyAre(const GroupEncoder& encoder, const std::vector<Batch>& batches) {
  const std::vector<RowPlace> rows = SortedBy(std::nullopt, batches);
  return rows.empty() ? std::vector<FinishedGroup>() : EncodeGroups(encoder, batches, {{Stretch{rows}}}, 1);
}

}  // namespace

bool WouldShred(const SegmentLayout& layout, std::span<const Batch> batches) {
  if (!layout.may_shred) return false;
  std::vector<std::string_view> lines;
  for (const Batch& batch : batches) {
    const Array& column = (*batch)[layout.lines_column.value()];
    for (size_t row = 0; row < column.rows; ++row) lines.push_back(column.BytesAt(row));
  }
  return AreWorthShredding(lines);
}

EncodedSegment EncodeSegment(const SegmentLayout& layout, bool shreds, std::span<const Batch> batches,
                             std::span<const Stretch> stretches) {
  GroupEncoder encoder(layout, batches.front(), shreds);
  std::vector<FinishedGroup> groups = EncodeGroups(encoder, batches, stretches, kThreadsMax);
  return std::move(encoder).Finish(std::move(groups));
}

struct SegmentEncoder::EarlyGroups {
  GroupEncoder encoder;
  std::vector<FinishedGroup> done;
  std::deque<std::future<std::vector<FinishedGroup>>> running;

  void Add(std::vector<FinishedGroup> groups) { std::ranges::move(groups, std::back_inserter(done)); }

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
  if (waiting_bytes_ < std::max(kEarlyBytes, layout_.row_group_bytes) || layout_.sort_column || layout_.has_keys)
    return;
  if (!early_)
    early_ = std::make_unique<EarlyGroups>(GroupEncoder(layout_, waiting_.front(), WouldShred(layout_, waiting_)));
  early_->AwaitAllBut(std::min(CoreCount(), kThreadsMax) - 1);
  early_->running.push_back(std::async(
      std::launch::async,
      [&encoder = early_->encoder, batches = std::exchange(waiting_, {}), account = Meter::OfThisThread()]() mutable {
        const Meter meter(account);
        return EncodeAsTheyAre(encoder, std::exchange(batches, {}));
      }));
  waiting_bytes_ = 0;
}

EncodedSegment SegmentEncoder::Finish() {
  if (!early_) {
    const std::vector<RowPlace> rows = SortedBy(layout_.sort_column, waiting_);
    SegmentLayout layout = layout_;
    for (SegmentField& field : layout.fields) field.is_indexed &= bytes_ >= layout.indexed_bytes_min;
    return EncodeSegment(layout, WouldShred(layout, waiting_), waiting_, {{Stretch{rows}}});
  }
  std::vector<FinishedGroup> last = EncodeAsTheyAre(early_->encoder, waiting_);
  early_->AwaitAllBut(0);
  early_->Add(std::move(last));
  return std::move(early_->encoder).Finish(std::move(early_->done));
}

}  // namespace ingot
