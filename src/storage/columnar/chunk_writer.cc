#include "storage/columnar/chunk_writer.h"

#include <array>
#include <bit>

#include "storage/columnar/dictionary.h"
#include "storage/columnar/packing.h"
#include "storage/columnar/page_header.h"

namespace ingot {
namespace {

constexpr size_t kPageBytes = 1 << 20;

// Bounds on whole lines and payloads cost time and never prune.
constexpr size_t kBoundedTextBytesMean = 64;
constexpr size_t kBoundBytesMax = 4096;

void AppendPage(PageHeader header, std::string_view page, Effort effort, EncodedChunk& chunk) {
  ByteWriter compressed;
  Compress(page, effort, compressed);
  header.plain_bytes = std::ssize(page);
  header.stored_bytes = static_cast<int64_t>(compressed.size());
  const size_t start = chunk.pages.size();
  header.Write(chunk.pages);
  chunk.info.plain_bytes += static_cast<int64_t>(chunk.pages.size() - start) + header.plain_bytes;
  chunk.info.encoding = header.encoding;
  chunk.pages.Append(compressed.view());
  chunk.info.stored_bytes = static_cast<int64_t>(chunk.pages.size());
  if (header.is_dictionary) chunk.info.dictionary_bytes = chunk.info.stored_bytes;
}

class ChunkWriter {
 public:
  ChunkWriter(const Leaf& leaf, const LeafValues& values, Effort effort)
      : leaf_(leaf), values_(values), effort_(effort) {}

  EncodedChunk Encode(bool take_small_steps) {
    const size_t entries = values_.definitions.size();
    chunk_.info.entries = static_cast<int64_t>(entries);
    chunk_.info.nulls = entries - values_.size();
    if (leaf_.stored == StoredType::kBoolean) {
      WriteBooleans();
    } else if (take_small_steps && leaf_.stored == StoredType::kInt64 && values_.size() > 0) {
      BeginDataPage(0, entries);
      PackDeltas(values_.numbers, page_);
      EndPage({.entries = chunk_.info.entries, .encoding = Encoding::kDeltas});
    } else if (!TryDictionary()) {
      WritePlain();
    }
    if ((leaf_.stored == StoredType::kInt32 || leaf_.stored == StoredType::kInt64) && values_.size() > 0) {
      // Floats have none: Parquet's bounds leave NaN out, which DuckDB orders above all numbers.
      const auto [min, max] = std::ranges::minmax(values_.numbers);
      chunk_.info.min = BytesOf(min);
      chunk_.info.max = BytesOf(max);
    }
    return std::move(chunk_);
  }

 private:
  std::string_view BytesOf(const int64_t& number) const {
    return {reinterpret_cast<const char*>(&number), leaf_.width};
  }

  std::string_view ValueAt(size_t index) const {
    return values_.numbers.empty() ? values_.bytes[index] : BytesOf(values_.numbers[index]);
  }

  void AppendPlain(std::string_view value) {
    if (leaf_.width == 0) page_.AppendFixed(static_cast<uint32_t>(value.size()));
    page_.Append(value);
  }

  void WriteBooleans() {
    BeginDataPage(0, values_.definitions.size());
    const size_t bytes = (values_.size() + 7) / 8;
    char* bits = page_.Extend(bytes);
    std::fill_n(bits, bytes, 0);
    for (size_t index = 0; index < values_.size(); ++index)
      bits[index / 8] |= (values_.numbers[index] != 0 ? 1 : 0) << index % 8;
    EndPage({.entries = chunk_.info.entries});
    if (values_.size() == 0) return;
    const auto [min, max] = std::ranges::minmax(values_.numbers);
    chunk_.info.min.emplace(1, static_cast<char>(min != 0));
    chunk_.info.max.emplace(1, static_cast<char>(max != 0));
  }

  // These return false if the dictionary is hopeless.
  bool IndexNumbers(Dictionary& dictionary, std::span<uint32_t> indices) const {
    const std::span<const int64_t> numbers = values_.numbers;
    for (size_t index = 0; index < numbers.size(); ++index) {
      if (index > 0 && numbers[index] == numbers[index - 1]) {
        indices[index] = indices[index - 1];
        continue;
      }
      indices[index] = dictionary.IndexOf(BytesOf(numbers[index]));
      if (dictionary.IsHopeless(index + 1)) return false;
    }
    return true;
  }

  bool IndexTexts(Dictionary& dictionary, std::span<uint32_t> indices) const {
    // Batches mostly hold a text that repeats only once, and then its address is enough to know it again.
    std::array<std::pair<std::string_view, uint32_t>, 256> recent = {};
    for (size_t index = 0; const std::string_view text : values_.bytes) {
      auto& [known, known_index] = recent[reinterpret_cast<uintptr_t>(text.data()) * 0x9E3779B97F4A7C15 >> 56];
      if (text.data() == nullptr || text.data() != known.data() || text.size() != known.size()) {
        known_index = dictionary.IndexOf(known = text);
        if (index >= 32 && dictionary.IsHopeless(index + 1)) return false;
      }
      indices[index++] = known_index;
    }
    return true;
  }

  bool TryDictionary() {
    Dictionary dictionary;
    std::vector<uint32_t> indices(values_.size());
    if (!(values_.numbers.empty() ? IndexTexts(dictionary, indices) : IndexNumbers(dictionary, indices))) return false;
    const std::vector<std::string_view>& distinct = dictionary.values();
    if (distinct.empty() || (distinct.size() > 1 && distinct.size() * 4 > indices.size() * 3)) return false;
    if (distinct.size() == 1 || dictionary.bytes() <= kBoundedTextBytesMean * distinct.size()) SetTextBounds(distinct);

    page_.Truncate(0);
    for (const std::string_view value : distinct) AppendPlain(value);
    EndPage({.is_dictionary = true, .entries = std::ssize(distinct)});
    BeginDataPage(0, values_.definitions.size());
    const int bits = std::max(1, static_cast<int>(std::bit_width(distinct.size() - 1)));
    page_.AppendFixed(static_cast<uint8_t>(bits));
    PackRuns(indices, bits, page_);
    EndPage({.entries = chunk_.info.entries, .encoding = Encoding::kDictionary});
    return true;
  }

  // In pages that stay in the processor's cache until they are compressed. Each begins with a row.
  void WritePlain() {
    const size_t entries = values_.definitions.size();
    size_t all_bytes = 0;
    for (size_t first = 0, first_value = 0, end = 0, end_value = 0; first < entries;
         first = end, first_value = end_value) {
      size_t bytes = 0;
      for (; end < entries && (bytes < kPageBytes || (leaf_.repetition_max > 0 && values_.repetitions[end] > 0));
           ++end) {
        if (values_.definitions[end] == leaf_.definition_max) bytes += sizeof(uint32_t) + ValueAt(end_value++).size();
      }
      BeginDataPage(first, end - first);
      page_.Reserve(page_.size() + bytes);
      for (size_t index = first_value; index < end_value; ++index) AppendPlain(ValueAt(index));
      EndPage({.entries = static_cast<int64_t>(end - first)});
      all_bytes += bytes;
    }
    if (all_bytes <= (sizeof(uint32_t) + kBoundedTextBytesMean) * values_.size()) SetTextBounds(values_.bytes);
  }

  void SetTextBounds(std::span<const std::string_view> texts) {
    if (!leaf_.is_text || texts.empty()) return;
    const auto [min, max] = std::ranges::minmax(texts);
    if (std::max(min.size(), max.size()) > kBoundBytesMax) return;
    chunk_.info.min = min;
    chunk_.info.max = max;
  }

  void BeginDataPage(size_t first_entry, size_t entries) {
    page_.Truncate(0);
    for (const auto& [levels, level_max] : {std::pair(&values_.repetitions, leaf_.repetition_max),
                                            std::pair(&values_.definitions, leaf_.definition_max)}) {
      if (level_max == 0) continue;
      page_.AppendFixed(uint32_t{0});
      const size_t start = page_.size();
      PackRuns(std::span(*levels).subspan(first_entry, entries), std::bit_width(level_max), page_);
      const auto bytes = static_cast<uint32_t>(page_.size() - start);
      std::memcpy(page_.data() + start - sizeof(bytes), &bytes, sizeof(bytes));
    }
  }

  void EndPage(PageHeader header) {
    if (chunk_.info.plain_bytes + page_.size() > kChunkBytesMax / 2 || chunk_.info.entries > kChunkEntriesMax) {
      Fail(ErrorKind::kLimit, "a few rows of {} take more than {} GiB, which is the limit", leaf_.path.front(),
           kChunkBytesMax >> 31);
    }
    AppendPage(header, page_.view(), effort_, chunk_);
  }

  const Leaf& leaf_;
  const LeafValues& values_;
  Effort effort_;
  ByteWriter page_;
  EncodedChunk chunk_;
};

}  // namespace

EncodedChunk Repacked(const EncodedChunk& chunk, Effort effort) {
  EncodedChunk repacked = {.info = chunk.info};
  repacked.info.plain_bytes = 0;
  ByteWriter page;
  for (ByteReader in(chunk.pages.view()); !in.rest().empty(); page.Truncate(0)) {
    const PageHeader header = PageHeader::Read(in);
    RequireIntact(header.plain_bytes >= 0 && header.plain_bytes <= chunk.info.plain_bytes, "a page has no valid size");
    Decompress(in.Take(header.stored_bytes),
               {page.Extend(header.plain_bytes), static_cast<size_t>(header.plain_bytes)});
    AppendPage(header, page.view(), effort, repacked);
  }
  return repacked;
}

EncodedChunk EncodeChunk(const Leaf& leaf, const LeafValues& values, bool take_small_steps, Effort effort) {
  return ChunkWriter(leaf, values, effort).Encode(take_small_steps);
}

}  // namespace ingot
