#include "scale/iceberg/old_versions.h"

#include <algorithm>
#include <optional>

#include "storage/catalog/links.h"
#include "storage/catalog/table.h"
#include "storage/columnar/chunk_reader.h"
#include "storage/segment/checksums.h"

namespace ingot {
namespace {

// A column of numbers or truth values. Empty if the file lacks it.
std::vector<std::optional<int64_t>> NumbersIn(const ObjectStore& store, const Segment& segment, int32_t field) {
  const std::unique_ptr<ObjectReader> file = store.Open(segment.object_key);
  const CheckedFooter checked = ReadCheckedFooter(*file, segment.bytes, segment.checksum);
  std::vector<std::optional<int64_t>> numbers;
  for (const Leaf& leaf : checked.footer.LeavesOf(field)) {
    for (size_t group = 0; group < checked.footer.groups.size(); ++group) {
      const DecodedChunk chunk = DecodeChunk(CheckedChunks(*file, checked), checked.footer, group, leaf);
      ByteReader values(chunk.bytes.view());
      for (size_t row = 0; row < chunk.items; ++row) {
        const int64_t number =
            leaf.stored == StoredType::kBoolean ? values.TakeFixed<uint8_t>() : values.TakeFixed<int64_t>();
        numbers.push_back(chunk.IsNull(row) ? std::nullopt : std::optional(number));
      }
    }
  }
  return numbers;
}

bool HasLinks(const Segment& segment) { return SerialsReplacedBy(segment).size() > 0; }

}  // namespace

OldVersionFinder::OldVersionFinder(const ObjectStore& store, std::span<const Segment> segments) : store_(store) {
  for (const Segment& segment : segments) {
    if (!HasLinks(segment)) continue;
    for (const std::optional<int64_t> link : NumbersIn(store, segment, kReplacesField)) {
      if (link) replaced_.push_back(*link);
    }
  }
  std::ranges::sort(replaced_);
}

std::vector<int64_t> OldVersionFinder::PositionsIn(const Segment& segment) const {
  const SerialRange range = SerialsIn(segment);
  std::vector<int64_t> positions;
  // A deletion loses its link only when a rewrite has taken the row that it deleted.
  const bool may_have_deletions = HasLinks(segment) || segment.level > 0;
  if (!may_have_deletions &&
      std::ranges::lower_bound(replaced_, range.first) == std::ranges::upper_bound(replaced_, range.last))
    return positions;
  const std::vector<std::optional<int64_t>> deleted = NumbersIn(store_, segment, kDeletedField);
  const std::vector<std::optional<int64_t>> serials = NumbersIn(store_, segment, kSerialField);
  for (int64_t row = 0; row < segment.rows; ++row) {
    const int64_t serial = serials.empty() ? range.first + row : serials.at(row).value();
    if (deleted.at(row) != 0 || std::ranges::binary_search(replaced_, serial)) positions.push_back(row);
  }
  return positions;
}

}  // namespace ingot
