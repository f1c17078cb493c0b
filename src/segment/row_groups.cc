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

std::string ReadFooter(const ObjectReader& segment) {
  uint32_t length = 0;
  const int64_t end = segment.size() - static_cast<int64_t>(sizeof(length) + kMagic.size());
  if (end > 0) segment.ReadAt(end, {reinterpret_cast<char*>(&length), sizeof(length)});
  if (length == 0 || length > end) Fail(ErrorKind::kCorrupt, "a segment has no Parquet footer");
  std::string footer(length, '\0');
  segment.ReadAt(end - length, footer);
  return footer;
}

}  // namespace

std::unique_ptr<ObjectReader> WithRowGroups(std::unique_ptr<ObjectReader> segment,
                                            std::optional<std::vector<int>> groups, bool reversed) {
  std::string footer = ReadFooter(*segment);
  auto length = static_cast<uint32_t>(footer.size());
  try {
    const auto metadata = parquet::FileMetaData::Make(footer.data(), &length);
    if (!groups) std::ranges::iota(groups.emplace(metadata->num_row_groups()), 0);
    if (reversed) std::ranges::reverse(*groups);
    footer = metadata->Subset(*groups)->SerializeToString();
  } catch (const parquet::ParquetException& error) {
    Fail(ErrorKind::kCorrupt, "a segment's footer is damaged: {}", error.what());
  }
  length = static_cast<uint32_t>(footer.size());
  footer.append(reinterpret_cast<const char*>(&length), sizeof(length)).append(kMagic);
  return std::make_unique<ReaderWithFooter>(std::move(segment), std::move(footer));
}

}  // namespace ingot
