#include "storage/segment/token_index.h"

#define XXH_INLINE_ALL
#include <absl/container/flat_hash_set.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>

#include "base/core/hash.h"
#include "storage/segment/words.h"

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
constexpr size_t kRecentPiecesMax = 4096;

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

// Many columns repeat a few values, and JSON repeats most of its members, so only new pieces are cut into words.
class WordCollector {
 public:
  explicit WordCollector(size_t values) : recent_(std::bit_ceil(std::min(16 * values, kRecentPiecesMax))) {
    seen_.reserve(4 * std::min(values, kRecentPiecesMax));
  }

  void Add(std::string_view value) {
    for (Piece* last = nullptr; !value.empty();) {
      Piece& piece = TakePiece(value, last != nullptr ? last->next : nullptr);
      if (last != nullptr) last->next = &piece;
      last = &piece;
      value.remove_prefix(std::min(value.size(), piece.text.size() + 1));
    }
  }

  GroupWords Take() { return std::move(words_); }

 private:
  struct Piece {
    std::string_view text;
    Piece* next = nullptr;  // What followed it last time.
    bool has_come_again = false;
  };

  // The piece that `rest` begins with. A comma is part of no word and of no escape, so that ends it.
  Piece& TakePiece(std::string_view rest, Piece* likely) {
    if (likely != nullptr && likely->text.size() < rest.size() && rest[likely->text.size()] == ',' &&
        rest.starts_with(likely->text))
      return *likely;
    const std::string_view text = rest.substr(0, rest.find(','));
    const size_t place = XXH3_64bits(text.data(), text.size()) & (recent_.size() - 1);
    for (Piece* known : {&recent_[place], &recent_[place ^ 1]}) {
      if (known->text != text) continue;
      known->has_come_again = true;
      return *known;
    }
    // It is likely the same member with another value, and to be followed by the same.
    const Piece like = likely != nullptr ? *likely : Piece();
    AddWordsOf(text.substr(KnownStartOf(text, like.text)));
    return recent_[recent_[place].has_come_again ? place ^ 1 : place] = {text, like.next};
  }

  // The length of a start that `text` shares with `known`, and that ends between words and before any escape.
  static size_t KnownStartOf(std::string_view text, std::string_view known) {
    size_t start = 0;
    for (size_t at = 0; at < std::min(text.size(), known.size()) && text[at] == known[at] && text[at] != '\\' &&
                        text[at] != '\x1B' && text[at] != '#';
         ++at) {
      const auto byte = static_cast<uint8_t>(text[at]);
      start = byte < 0x80 && kFoldedAscii[byte] == 0 ? at + 1 : start;
    }
    return start;
  }

  void AddWordsOf(std::string_view text) {
    words_.may_hold_anything |= !ForEachReading(text, [&](std::string_view reading, bool /*has_codes*/) {
      ForEachWord(reading, [&](const Word& word) {
        if (seen_.insert(word.hash).second) words_.hashes.push_back(word.hash);
      });
      return false;
    });
  }

  std::vector<Piece> recent_;
  absl::flat_hash_set<uint64_t, std::identity> seen_;
  GroupWords words_;
};

// Returns the number of blocks.
uint32_t AppendFilters(std::span<const GroupWords> groups, std::string& rows) {
  size_t most = 0;
  for (const GroupWords& group : groups) most = std::max(most, group.hashes.size() + (group.may_hold_anything ? 1 : 0));
  const auto blocks = static_cast<uint32_t>((most * kBitsPerWord + 511) / 512);
  std::vector<Block> filters(blocks * groups.size());
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const uint64_t hash : groups[group].hashes) {
      Block& block = filters[BlockOf(hash, blocks) * groups.size() + group];
      std::ranges::transform(block, MaskOf(hash), block.begin(), std::bit_or());
    }
    for (size_t block = 0; groups[group].may_hold_anything && block < blocks; ++block)
      filters[block * groups.size() + group].fill(UINT64_MAX);
  }
  for (size_t block = 0; block < blocks; ++block) {
    AppendChecked(BytesOf<Block>(std::span(filters).subspan(block * groups.size(), groups.size())), rows);
  }
  return blocks;
}

}  // namespace

GroupWords WordsIn(std::span<const std::string_view> values) {
  if (values.empty()) return {};
  WordCollector collector(values.size());
  for (const std::string_view value : values) collector.Add(value);
  return collector.Take();
}

std::string EncodeIndex(const std::map<int32_t, std::vector<GroupWords>>& columns, size_t groups) {
  std::string index;
  const Header header = {.groups = static_cast<uint32_t>(groups), .columns = static_cast<uint32_t>(columns.size())};
  std::vector<ColumnEntry> entries;
  entries.reserve(columns.size());
  std::string rows;
  for (const auto& [field, words] : columns) entries.push_back({field, AppendFilters(words, rows)});
  AppendChecked(std::string(BytesOf<Header>({&header, 1})).append(BytesOf<ColumnEntry>(entries)), index);
  return index + rows;
}

std::vector<bool> GroupsThatMayHold(const ObjectReader& index, const WordCondition& condition) {
  return IndexReader(index).Evaluate(condition);
}

}  // namespace ingot
