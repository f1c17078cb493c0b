#include "storage/segment/key_index.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/core/hash.h"

namespace ingot {
namespace {

// The part is all in words of 32 bits: the buckets, the directory, and the ending. A bucket is its entries in order,
// and their checksum. An entry has a row group's number in its low bits, and some of a key's hash in the others. The
// directory has the word at which each bucket begins, the word after the last, and their checksum.
using KeyWords = std::vector<uint32_t>;

struct KeyIndexEnding {
  uint32_t groups = 0;
  uint32_t buckets = 0;
  uint32_t checksum = 0;  // Of those two.
  std::array<char, 8> magic = {'i', 'n', 'g', 'o', 't', 'k', 'y', '1'};
};

// With 128 row groups, about 1 in 100,000 absent keys then finds an entry.
constexpr size_t kKeysPerBucket = 256;
// Buckets that are at most this many apart are read together.
constexpr size_t kBucketsBridgedMax = 4;

size_t BucketOf(uint64_t hash, uint32_t buckets) { return (hash >> 32) * buckets >> 32; }

uint32_t GroupMask(uint32_t groups) { return std::bit_ceil(groups) - 1; }

uint32_t ChecksumOfWords(std::span<const uint32_t> words) {
  return static_cast<uint32_t>(ShortHashOf({reinterpret_cast<const char*>(words.data()), words.size_bytes()}));
}

uint32_t ChecksumOfEnding(const KeyIndexEnding& ending) {
  return ChecksumOfWords(std::array{ending.groups, ending.buckets});
}

void AppendWords(std::span<const uint32_t> words, std::string& index) {
  const uint32_t checksum = ChecksumOfWords(words);
  index.append(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  index.append(reinterpret_cast<const char*>(&checksum), sizeof(checksum));
}

void RequireSoundIndex(bool holds) {
  if (!holds) Fail(ErrorKind::kCorrupt, "the index is damaged");
}

KeyWords ReadWords(const ObjectReader& index, int64_t offset, size_t count) {
  RequireSoundIndex(offset >= 0 && count <= (index.size() - offset) / sizeof(uint32_t));
  KeyWords words(count);
  index.ReadAt(offset, {reinterpret_cast<char*>(words.data()), count * sizeof(uint32_t)});
  return words;
}

// Without the checksum that ends them.
std::span<const uint32_t> CheckedWords(std::span<const uint32_t> words) {
  RequireSoundIndex(!words.empty() && words.back() == ChecksumOfWords(words.first(words.size() - 1)));
  return words.first(words.size() - 1);
}

}  // namespace

void AppendKeyIndex(std::span<const std::vector<uint64_t>> groups, std::string& index) {
  size_t keys = 0;
  for (const std::vector<uint64_t>& hashes : groups) keys += hashes.size();
  KeyIndexEnding ending = {static_cast<uint32_t>(groups.size()), static_cast<uint32_t>(keys / kKeysPerBucket + 1)};
  ending.checksum = ChecksumOfEnding(ending);
  const uint32_t mask = GroupMask(ending.groups);
  std::vector<KeyWords> buckets(ending.buckets);
  for (uint32_t group = 0; group < ending.groups; ++group) {
    for (const uint64_t hash : groups[group])
      buckets[BucketOf(hash, ending.buckets)].push_back((static_cast<uint32_t>(hash) & ~mask) | group);
  }
  KeyWords directory = {0};
  for (KeyWords& entries : buckets) {
    std::ranges::sort(entries);
    entries.erase(std::ranges::unique(entries).begin(), entries.end());
    AppendWords(entries, index);
    directory.push_back(directory.back() + entries.size() + 1);
  }
  AppendWords(directory, index);
  index.append(reinterpret_cast<const char*>(&ending), sizeof(ending));
}

std::vector<bool> GroupsThatMayHoldKeys(const ObjectReader& index, std::span<const uint64_t> hashes, bool at_once) {
  constexpr int64_t kWordBytes = sizeof(uint32_t);
  KeyIndexEnding ending;
  const int64_t ending_offset = index.size() - static_cast<int64_t>(sizeof(ending));
  RequireSoundIndex(ending_offset >= 0);
  index.ReadAt(ending_offset, {reinterpret_cast<char*>(&ending), sizeof(ending)});
  if (ending.magic != KeyIndexEnding().magic) return {};
  RequireSoundIndex(ending.checksum == ChecksumOfEnding(ending) && ending.buckets > 0 && ending.groups <= index.size());
  const int64_t directory_words = int64_t{ending.buckets} + 2;
  const int64_t directory_offset = ending_offset - directory_words * kWordBytes;
  const KeyWords stored_directory = ReadWords(index, directory_offset, directory_words);
  const std::span<const uint32_t> starts = CheckedWords(stored_directory);
  RequireSoundIndex(std::ranges::is_sorted(starts));
  const int64_t buckets_offset = directory_offset - starts.back() * kWordBytes;

  const uint32_t mask = GroupMask(ending.groups);
  const auto bucket_at = [&](size_t place) { return BucketOf(hashes[place], ending.buckets); };
  std::vector<bool> groups(ending.groups);
  for (size_t next = 0; next < hashes.size();) {
    size_t end = next + 1;
    while (end < hashes.size() && (at_once || bucket_at(end) - bucket_at(end - 1) <= kBucketsBridgedMax)) ++end;
    const uint32_t first = starts[bucket_at(next)];
    const KeyWords read = ReadWords(index, buckets_offset + first * kWordBytes, starts[bucket_at(end - 1) + 1] - first);
    while (next < end) {
      const size_t bucket = bucket_at(next);
      const auto entries =
          CheckedWords(std::span(read).subspan(starts[bucket] - first, starts[bucket + 1] - starts[bucket]));
      for (; next < end && bucket_at(next) == bucket; ++next) {
        const uint32_t mark = static_cast<uint32_t>(hashes[next]) & ~mask;
        for (auto at = std::ranges::lower_bound(entries, mark); at != entries.end() && (*at & ~mask) == mark; ++at) {
          RequireSoundIndex((*at & mask) < groups.size());
          groups[*at & mask] = true;
        }
      }
    }
  }
  return groups;
}

}  // namespace ingot
