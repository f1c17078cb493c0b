#include "storage/segment/group_words.h"

#include <algorithm>
#include <bit>

#include "storage/segment/words.h"

namespace ingot {
namespace {

// The place of the first byte that `marks` marks, or the text's size.
template <typename Marks>
size_t FindMarked(std::string_view text, const Marks& marks) {
  size_t at = 0;
  for (; at + sizeof(ByteVector) <= text.size(); at += sizeof(ByteVector)) {
    if (const uint16_t bits = HighBits(marks(LoadBytes(&text[at]))); bits != 0) return at + std::countr_zero(bits);
  }
  const uint16_t bits = HighBits(marks(LoadBytes(text.data() + at, text.size() - at)));
  return std::min(text.size(), at + std::countr_zero(bits));
}

// A text without these has no other reading.
ByteVector MayBeginEscape(ByteVector bytes) { return (bytes == '\\') | (bytes == '\x1B') | (bytes == '#'); }

// The length of a start that `text` shares with `known`, and that ends between words.
size_t KnownStartOf(std::string_view text, std::string_view known) {
  const size_t size = std::min(text.size(), known.size());
  size_t at = 0;
  for (; at + sizeof(ByteVector) <= size; at += sizeof(ByteVector)) {
    if (HighBits(LoadBytes(&text[at]) != LoadBytes(&known[at])) != 0) break;
  }
  const size_t rest = std::min(size - at, sizeof(ByteVector));
  const auto load = [&](const char* bytes) {
    return rest == sizeof(ByteVector) ? LoadBytes(bytes) : LoadBytes(bytes, rest);
  };
  at += std::min<size_t>(rest, std::countr_zero(HighBits(load(text.data() + at) != load(known.data() + at))));
  while (at > 0 &&
         (static_cast<uint8_t>(text[at - 1]) >= 0x80 || kFoldedAscii[static_cast<uint8_t>(text[at - 1])] != 0))
    --at;
  return at;
}

// Most values begin like the one before, and JSON repeats most of its members. Only what is new is cut into words.
class WordCollector {
 public:
  explicit WordCollector(size_t values)
      : recent_size_(std::bit_ceil(std::min<size_t>(16 * values, 4096))),
        seen_(recent_size_),
        words_{std::vector<uint64_t>(values)} {}

  void Add(std::string_view value) {
    // Batches mostly hold a text that repeats only once, and then its address is enough to know it again.
    std::string_view& known = addresses_[reinterpret_cast<uintptr_t>(value.data()) * 0x9E3779B97F4A7C15 >> 56];
    if (known.data() == value.data() && known.size() == value.size()) return;
    known = value;
    if (AreSameBytes(value, last_value_)) return;
    const std::string_view before = std::exchange(last_value_, value);
    if (FindComma(value) == value.size()) return AddWordsOf(value, before);
    recent_.resize(recent_size_);
    for (Piece* last = &start_; !value.empty();) {
      Piece& piece = TakePiece(value, last->next);
      last->next = &piece;
      last = &piece;
      value.remove_prefix(std::min(value.size(), piece.text.size() + 1));
    }
  }

  GroupWords Take() {
    words_.hashes.resize(count_);
    return std::move(words_);
  }

 private:
  struct Piece {
    std::string_view text;
    Piece* next = nullptr;  // What followed it last time.
    bool has_come_again = false;
  };

  // A comma is part of no word and of no escape.
  static size_t FindComma(std::string_view text) {
    return FindMarked(text, [](ByteVector bytes) -> ByteVector { return bytes == ','; });
  }

  // The piece that `rest` begins with, up to a comma.
  Piece& TakePiece(std::string_view rest, Piece* likely) {
    if (likely != nullptr && likely->text.size() < rest.size() && rest[likely->text.size()] == ',' &&
        AreSameBytes(rest.substr(0, likely->text.size()), likely->text))
      return *likely;
    const std::string_view text = rest.substr(0, FindComma(rest));
    const size_t place = XXH3_64bits(text.data(), text.size()) & (recent_.size() - 1);
    for (Piece* known : {&recent_[place], &recent_[place ^ 1]}) {
      if (!AreSameBytes(known->text, text)) continue;
      known->has_come_again = true;
      return *known;
    }
    // It is likely the same member with another value, and to be followed by the same.
    const Piece like = likely != nullptr ? *likely : Piece();
    AddWordsOf(text, like.text);
    return recent_[recent_[place].has_come_again ? place ^ 1 : place] = {text, like.next};
  }

  // The words of `known` have been added.
  void AddWordsOf(std::string_view text, std::string_view known) {
    const auto add = [&](const Word& word) { AddHash(word.hash); };
    const size_t plain_bytes = FindMarked(text, MayBeginEscape);
    const bool is_plain = plain_bytes == text.size();
    text.remove_prefix(KnownStartOf(text.substr(0, plain_bytes), known));
    if (is_plain) return ForEachWord(text, add);
    words_.may_hold_anything |= !ForEachReading(text, [&](std::string_view reading, bool /*has_codes*/) {
      ForEachWord(reading, add);
      return false;
    });
  }

  // It forgets, which takes far less time than a set would.
  void AddHash(uint64_t hash) {
    if (count_ == words_.hashes.size()) words_.hashes.resize(2 * count_);
    words_.hashes[count_] = hash;
    count_ += std::exchange(seen_[hash & (seen_.size() - 1)], hash) != hash ? 1 : 0;
  }

  size_t recent_size_;
  std::vector<Piece> recent_;
  Piece start_;
  std::string_view last_value_;
  std::array<std::string_view, 256> addresses_;
  std::vector<uint64_t> seen_;
  GroupWords words_;
  size_t count_ = 0;  // Of its hashes.
};

}  // namespace

GroupWords WordsIn(std::span<const std::string_view> values) {
  if (values.empty()) return {};
  WordCollector collector(values.size());
  // Sorted rows come from many batches in turn.
  constexpr size_t kAhead = 8;
  for (size_t index = 0; index < values.size(); ++index) {
    if (index + kAhead < values.size()) __builtin_prefetch(values[index + kAhead].data());
    collector.Add(values[index]);
  }
  return collector.Take();
}

}  // namespace ingot
