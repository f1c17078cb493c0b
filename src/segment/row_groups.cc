#include "segment/row_groups.h"

#include <parquet/exception.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <cstring>
#include <numeric>

namespace ingot {
namespace {

// A file ends in its footer, the footer's length and this.
constexpr std::string_view kMagic = "PAR1";

// As stored. Parsed, they take about ten times as much.
constexpr size_t kKeptFooterBytesMax = 4 << 20;

class ReaderWithFooter final : public ObjectReader {
 public:
  ReaderWithFooter(std::unique_ptr<ObjectReader> segment, std::string footer)
      : segment_(std::move(segment)), footer_(std::move(footer)) {}

  int64_t size() const override { return segment_->size() + std::ssize(footer_); }

  void ReadAt(int64_t offset, std::span<char> buffer) const override {
    if (offset + std::ssize(buffer) > size()) Fail(ErrorKind::kCorrupt, "a segment ends too early");
    const size_t own = std::clamp<int64_t>(segment_->size() - offset, 0, std::ssize(buffer));
    if (own > 0) segment_->ReadAt(offset, buffer.first(own));
    if (own < buffer.size()) footer_.copy(buffer.data() + own, buffer.size() - own, offset + own - segment_->size());
  }

 private:
  std::unique_ptr<ObjectReader> segment_;
  std::string footer_;
};

std::string ReadFooter(const std::string& key, const ObjectReader& segment) {
  uint32_t length = 0;
  const int64_t end = segment.size() - static_cast<int64_t>(sizeof(length) + kMagic.size());
  if (end > 0) segment.ReadAt(end, {reinterpret_cast<char*>(&length), sizeof(length)});
  if (length == 0 || length > end) Fail(ErrorKind::kCorrupt, "{} has no Parquet footer", key);
  std::string footer(length, '\0');
  segment.ReadAt(end - length, footer);
  return footer;
}

}  // namespace

std::unique_ptr<ObjectReader> RowGroupOpener::Open(const std::string& key, std::optional<std::vector<int>> groups,
                                                   bool reversed) {
  std::unique_ptr<ObjectReader> segment = store_.Open(key);
  std::string footer;
  try {
    const auto whole = FooterOf(key, *segment);
    if (!groups) std::ranges::iota(groups.emplace(whole->num_row_groups()), 0);
    if (reversed) std::ranges::reverse(*groups);
    footer = whole->Subset(*groups)->SerializeToString();
  } catch (const parquet::ParquetException& error) {
    Fail(ErrorKind::kCorrupt, "the footer of {} is damaged: {}", key, error.what());
  }
  const auto length = static_cast<uint32_t>(footer.size());
  footer.append(reinterpret_cast<const char*>(&length), sizeof(length)).append(kMagic);
  return std::make_unique<ReaderWithFooter>(std::move(segment), std::move(footer));
}

std::shared_ptr<const parquet::FileMetaData> RowGroupOpener::FooterOf(const std::string& key,
                                                                      const ObjectReader& segment) {
  std::unique_lock lock(mutex_);
  if (const auto known = footers_.find(key); known != footers_.end()) return known->second;
  lock.unlock();
  const std::string bytes = ReadFooter(key, segment);
  auto length = static_cast<uint32_t>(bytes.size());
  std::shared_ptr<const parquet::FileMetaData> footer = parquet::FileMetaData::Make(bytes.data(), &length);
  lock.lock();
  if (!footers_.emplace(key, footer).second) return footer;
  oldest_first_.push_back(key);
  for (footer_bytes_ += footer->size(); footer_bytes_ > kKeptFooterBytesMax; oldest_first_.pop_front()) {
    footer_bytes_ -= footers_.extract(oldest_first_.front()).mapped()->size();
  }
  return footer;
}

}  // namespace ingot
