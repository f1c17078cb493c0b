#include "storage/segment/token_index.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>

#include "base/core/hash.h"
#include "storage/columnar/bytes.h"

namespace ingot {
namespace {

// The object: the header; for each column, its field id and each group's number of blocks; then for each column, size
// of filter and block, that block of every group of that size. The numbers and each row of blocks are followed by four
// bytes of their hash. Numbers are little-endian.
struct Header {
  std::array<char, 8> magic = {'i', 'n', 'g', 'o', 't', 'i', 'x', '2'};
  uint32_t groups = 0;
  uint32_t columns = 0;
};

using Block = WordFilter::value_type;

// With one bit in each of a block's words, this lets about 1 in 1,000 absent words through. Rounding up adds a tenth.
constexpr size_t kBitsPerWord = 16;
constexpr size_t kHashBytes = 4;

// The row groups of a column, by the number of blocks in their filters.
using GroupsBySize = std::map<uint32_t, std::vector<uint32_t>>;

size_t BlockOf(uint64_t hash, uint32_t blocks) { return (hash >> 32) * blocks >> 32; }

Block MaskOf(uint64_t hash) {
  Block mask{};
  uint64_t bits = hash * 0xD6E8FEB86659FD93 >> 16;
  for (uint64_t& part : mask) {
    part = uint64_t{1} << (bits & 63);
    bits >>= 6;
  }
  return mask;
}

template <typename T>
std::string_view BytesOf(std::span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

void AppendChecked(std::string_view bytes, std::string& out) {
  const uint64_t hash = ShortHashOf(bytes);
  out.append(bytes).append(reinterpret_cast<const char*>(&hash), kHashBytes);
}

class IndexReader {
 public:
  explicit IndexReader(const ObjectReader& object) : object_(object) {
    object.ReadAt(0, {reinterpret_cast<char*>(&header_), sizeof(header_)});
    if (header_.magic != Header().magic) Damaged();
    const uint64_t numbers = header_.columns * (uint64_t{header_.groups} + 1);
    if (header_.groups > kGroupsMax || numbers > object.size() / sizeof(uint32_t)) Damaged();
    const std::string head = ReadChecked(0, sizeof(Header) + numbers * sizeof(uint32_t));
    ByteReader in(std::string_view(head).substr(sizeof(Header)));
    size_t offset = head.size() + kHashBytes;
    for (size_t place = 0; place < header_.columns; ++place) {
      Column& column = columns_[in.TakeFixed<int32_t>()] = {offset};
      for (uint32_t group = 0; group < header_.groups; ++group) column.sizes[in.TakeFixed<uint32_t>()].push_back(group);
      for (const auto& [blocks, groups] : column.sizes) offset += blocks * RowBytes(groups);
      if (std::cmp_greater(offset, object.size())) Damaged();
    }
  }

  WordFilters All() const {
    WordFilters all;
    for (const auto& [field, column] : columns_) {
      std::vector<WordFilter>& filters = all[field] = std::vector<WordFilter>(header_.groups);
      for (size_t offset = column.offset; const auto& [blocks, groups] : column.sizes) {
        for (const uint32_t group : groups) filters[group].resize(blocks);
        for (size_t block = 0; block < blocks; ++block, offset += RowBytes(groups))
          ReadRow(offset, groups, [&](uint32_t group, const Block& bits) { filters[group][block] = bits; });
      }
    }
    return all;
  }

  std::vector<bool> Evaluate(const WordCondition& condition) const {
    if (condition.word) return Find(*condition.word);
    std::vector<bool> groups(header_.groups, condition.needs_all || condition.parts.empty());
    for (const WordCondition& part : condition.parts) {
      if (!std::ranges::contains(groups, condition.needs_all)) break;
      const std::vector<bool> of_part = Evaluate(part);
      for (size_t group = 0; group < groups.size(); ++group) {
        if (of_part[group] != condition.needs_all) groups[group] = of_part[group];
      }
    }
    return groups;
  }

 private:
  [[noreturn]] static void Damaged() { Fail(ErrorKind::kCorrupt, "the index is damaged"); }

  static constexpr uint32_t kGroupsMax = 1 << 20;

  struct Column {
    size_t offset = 0;
    GroupsBySize sizes;
  };

  static size_t RowBytes(std::span<const uint32_t> groups) { return groups.size() * sizeof(Block) + kHashBytes; }

  template <typename Visit>
  void ReadRow(size_t offset, std::span<const uint32_t> groups, const Visit& visit) const {
    const std::string row = ReadChecked(offset, groups.size() * sizeof(Block));
    for (ByteReader in(row); const uint32_t group : groups) visit(group, in.TakeFixed<Block>());
  }

  std::string ReadChecked(size_t offset, size_t size) const {
    if (offset + size + kHashBytes > static_cast<size_t>(object_.size())) Damaged();
    std::string bytes(size + kHashBytes, '\0');
    object_.ReadAt(static_cast<int64_t>(offset), bytes);
    const uint64_t hash = ShortHashOf({bytes.data(), size});
    if (std::memcmp(&hash, bytes.data() + size, kHashBytes) != 0) Damaged();
    bytes.resize(size);
    return bytes;
  }

  std::vector<bool> Find(const WordCondition::Term& word) const {
    const auto column = columns_.find(word.field);
    std::vector<bool> may_hold(header_.groups, column == columns_.end());
    if (column == columns_.end()) return may_hold;
    const Block mask = MaskOf(word.hash);
    const auto test = [&](uint32_t group, const Block& block) {
      may_hold[group] = std::ranges::equal(block, mask, [](uint64_t bits, uint64_t bit) { return (bits & bit) != 0; });
    };
    for (size_t offset = column->second.offset; const auto& [blocks, groups] : column->second.sizes) {
      if (blocks > 0) ReadRow(offset + BlockOf(word.hash, blocks) * RowBytes(groups), groups, test);
      offset += blocks * RowBytes(groups);
    }
    return may_hold;
  }

  const ObjectReader& object_;
  Header header_;
  std::map<int32_t, Column> columns_;
};

// Nearly: by the share of a bitmap that they leave clear.
size_t CountDistinct(std::span<const uint64_t> hashes) {
  std::vector<uint64_t> bitmap(std::bit_ceil(hashes.size() / 16 + 16));
  for (const uint64_t hash : hashes) bitmap[hash >> 6 & (bitmap.size() - 1)] |= uint64_t{1} << hash % 64;
  const auto bits = static_cast<double>(64 * bitmap.size());
  double set_bits = 0;
  for (const uint64_t word : bitmap) set_bits += std::popcount(word);
  return static_cast<size_t>(std::ceil(-bits * std::log1p(-set_bits / bits)));
}

void AppendFilters(std::span<const WordFilter> filters, std::string& rows) {
  GroupsBySize sizes;
  for (uint32_t group = 0; group < filters.size(); ++group) sizes[filters[group].size()].push_back(group);
  for (const auto& [blocks, groups] : sizes) {
    WordFilter row(groups.size());
    for (size_t block = 0; block < blocks; ++block) {
      std::ranges::transform(groups, row.begin(), [&](uint32_t group) { return filters[group][block]; });
      AppendChecked(BytesOf<Block>(row), rows);
    }
  }
}

}  // namespace

WordFilter FilterOf(const GroupWords& words) {
  if (words.may_hold_anything) return {{~0UL, ~0UL, ~0UL, ~0UL, ~0UL, ~0UL, ~0UL, ~0UL}};
  const size_t needed = (CountDistinct(words.hashes) * kBitsPerWord + 511) / 512;
  // Four sizes from each power of two to the next.
  const size_t step = std::max<size_t>(1, std::bit_floor(needed) / 4);
  WordFilter filter((needed + step - 1) / step * step);
  for (const uint64_t hash : words.hashes) {
    Block& block = filter[BlockOf(hash, filter.size())];
    std::ranges::transform(block, MaskOf(hash), block.begin(), std::bit_or());
  }
  return filter;
}

std::string EncodeIndex(const WordFilters& columns, size_t groups) {
  const Header header = {.groups = static_cast<uint32_t>(groups), .columns = static_cast<uint32_t>(columns.size())};
  std::vector<uint32_t> numbers;
  for (const auto& [field, filters] : columns) {
    numbers.push_back(field);
    for (const WordFilter& filter : filters) numbers.push_back(filter.size());
  }
  std::string index;
  AppendChecked(std::string(BytesOf<Header>({&header, 1})).append(BytesOf<uint32_t>(numbers)), index);
  for (const std::vector<WordFilter>& filters : std::views::values(columns)) AppendFilters(filters, index);
  return index;
}

WordFilters DecodeIndex(const ObjectReader& index) { return IndexReader(index).All(); }

std::vector<bool> GroupsThatMayHold(const ObjectReader& index, const WordCondition& condition) {
  return IndexReader(index).Evaluate(condition);
}

}  // namespace ingot
