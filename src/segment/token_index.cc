#include "segment/token_index.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "base/hash.h"
#include "segment/words.h"

namespace ingot {
namespace {

// The object: the header; a ColumnEntry for each column; then for each column and block, that block of every group.
// The entries and each row of blocks are followed by four bytes of their hash. Numbers are little-endian.
struct Header {
  std::array<char, 8> magic = {'i', 'n', 'g', 'o', 't', 'i', 'x', '1'};
  uint32_t groups = 0;
  uint32_t columns = 0;
};

struct ColumnEntry {
  int32_t field;
  uint32_t blocks;
};

using Block = std::array<uint64_t, 8>;

// With one bit in each of a block's words, this lets about 1 in 2,000 absent words through.
constexpr size_t kBitsPerWord = 18;
constexpr size_t kHashBytes = 4;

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
    const std::string head = ReadChecked(0, sizeof(Header) + size_t{header_.columns} * sizeof(ColumnEntry));
    size_t offset = head.size() + kHashBytes;
    for (size_t column = 0; column < header_.columns; ++column) {
      ColumnEntry entry{};
      std::memcpy(&entry, head.data() + sizeof(Header) + column * sizeof(entry), sizeof(entry));
      columns_[entry.field] = {offset, entry.blocks};
      offset += entry.blocks * (RowBytes() + kHashBytes);
    }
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

  size_t RowBytes() const { return header_.groups * sizeof(Block); }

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
    std::vector<bool> groups(header_.groups, column == columns_.end());
    if (column == columns_.end() || column->second.second == 0) return groups;
    const auto [offset, blocks] = column->second;
    const std::string row = ReadChecked(offset + BlockOf(word.hash, blocks) * (RowBytes() + kHashBytes), RowBytes());
    const Block mask = MaskOf(word.hash);
    for (size_t group = 0; group < groups.size(); ++group) {
      Block block;
      std::memcpy(block.data(), row.data() + group * sizeof(block), sizeof(block));
      groups[group] = std::ranges::equal(block, mask, [](uint64_t bits, uint64_t bit) { return (bits & bit) != 0; });
    }
    return groups;
  }

  const ObjectReader& object_;
  Header header_;
  std::map<int32_t, std::pair<size_t, uint32_t>> columns_;  // Where each begins, and its blocks.
};

}  // namespace

struct TokenIndexBuilder::State {
  struct Group {
    std::vector<uint64_t> words;
    bool may_hold_anything = false;
  };

  Header header;
  std::vector<ColumnEntry> columns;
  std::string rows;
  std::vector<Group> groups = {{}};  // Of this column.
  absl::flat_hash_set<uint64_t, std::identity> seen;
  // Values that came lately, as many columns repeat a few.
  std::array<std::string_view, 256> recent;
};

TokenIndexBuilder::TokenIndexBuilder() : state_(std::make_unique<State>()) {}
TokenIndexBuilder::~TokenIndexBuilder() = default;

void TokenIndexBuilder::Add(std::string_view value) {
  State& state = *state_;
  if (std::exchange(state.recent[ShortHashOf(value) % state.recent.size()], value) == value) return;
  State::Group& group = state.groups.back();
  group.may_hold_anything |= !ForEachReading(value, [&](std::string_view reading) {
    ForEachWord(reading, [&](const Word& word) {
      if (state.seen.insert(word.hash).second) group.words.push_back(word.hash);
    });
    return false;
  });
}

void TokenIndexBuilder::EndGroup() {
  state_->seen.erase(state_->seen.begin(), state_->seen.end());
  state_->seen.reserve(state_->groups.back().words.size());
  state_->recent.fill({});
  state_->groups.emplace_back();
}

void TokenIndexBuilder::EndColumn(int32_t field) {
  std::vector<State::Group> groups = std::exchange(state_->groups, {{}});
  groups.pop_back();
  size_t most = 0;
  for (const State::Group& group : groups)
    most = std::max(most, group.words.size() + (group.may_hold_anything ? 1 : 0));
  const auto blocks = static_cast<uint32_t>((most * kBitsPerWord + 511) / 512);
  std::vector<Block> filters(blocks * groups.size());
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const uint64_t hash : groups[group].words) {
      Block& block = filters[BlockOf(hash, blocks) * groups.size() + group];
      std::ranges::transform(block, MaskOf(hash), block.begin(), std::bit_or());
    }
    for (size_t block = 0; groups[group].may_hold_anything && block < blocks; ++block)
      filters[block * groups.size() + group].fill(UINT64_MAX);
  }
  for (size_t block = 0; block < blocks; ++block) {
    AppendChecked(BytesOf<Block>(std::span(filters).subspan(block * groups.size(), groups.size())), state_->rows);
  }
  state_->columns.push_back({field, blocks});
  state_->header.groups = static_cast<uint32_t>(groups.size());
  ++state_->header.columns;
}

std::string TokenIndexBuilder::Finish() {
  std::string index;
  if (state_->columns.empty()) return index;
  AppendChecked(std::string(BytesOf<Header>({&state_->header, 1})).append(BytesOf<ColumnEntry>(state_->columns)),
                index);
  return index + state_->rows;
}

std::vector<bool> GroupsThatMayHold(const ObjectReader& index, const WordCondition& condition) {
  return IndexReader(index).Evaluate(condition);
}

}  // namespace ingot
