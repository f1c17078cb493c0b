#include "base/json/extractor.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/core/byte_vector.h"
#include "base/core/limits.h"
#include "base/core/text.h"
#include "base/json/strings.h"

namespace ingot {
namespace {

// The wanted paths as a tree, so that each key of a document is looked up once.
struct PathNode {
  static constexpr size_t kBuckets = 64;

  JsonStep step;
  std::vector<PathNode> children;
  std::vector<size_t> ending_here;   // Indexes of paths.
  std::vector<size_t> going_deeper;  // Likewise.
  bool has_index_child = false;
  // The children with a key, chained by one more than their index.
  std::array<uint32_t, kBuckets> first_in_bucket = {};
  uint32_t next_in_bucket = 0;

  static size_t BucketOf(std::string_view key) {
    return key.empty() ? 0 : (key.size() * 5 + size_t{3} * key.front() + key.back()) % kBuckets;
  }

  void Add(std::span<const JsonStep> rest, size_t path) {
    if (rest.empty()) {
      ending_here.push_back(path);
      return;
    }
    going_deeper.push_back(path);
    auto child = std::ranges::find(children, rest.front(), &PathNode::step);
    if (child == children.end()) {
      child = children.emplace(child);
      child->step = rest.front();
      const auto* key = std::get_if<std::string>(&child->step);
      has_index_child |= key == nullptr;
      if (key != nullptr) child->next_in_bucket = std::exchange(first_in_bucket[BucketOf(*key)], children.size());
    }
    child->Add(rest.subspan(1), path);
  }

  [[gnu::always_inline]] const PathNode* Find(std::string_view key) const {
    for (uint32_t link = first_in_bucket[BucketOf(key)]; link != 0; link = children[link - 1].next_in_bucket) {
      if (std::get<std::string>(children[link - 1].step) == key) return &children[link - 1];
    }
    return nullptr;
  }
};

bool IsSpace(char c) { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r'); }

// The place after a number that begins at `at`, or zero if there is none. Something else must follow it.
size_t EndOfNumber(const char* text, size_t at) {
  const auto take_digits = [&] {
    const size_t start = at;
    while (IsDigit(text[at])) ++at;
    return at > start;
  };
  if (text[at] == '-') ++at;
  if (text[at] == '0') {
    ++at;
  } else if (!take_digits()) {
    return 0;
  }
  if (text[at] == '.') {
    ++at;
    if (!take_digits()) return 0;
  }
  if (text[at] != 'e' && text[at] != 'E') return at;
  at += text[at + 1] == '+' || text[at + 1] == '-' ? 2 : 1;
  return take_digits() ? at : 0;
}

}  // namespace

// Our own, as it takes half of simdjson's time on log lines, needs no padding after them, and accepts all valid
// numbers and escapes. One sweep marks the bytes at which a string may end; the walk then leaps from mark to mark.
//
// The text always ends in a bracket, at which any number, space or string stops, so only a bracket checks for the end.
// Each step returns the place after what it has read, or kInvalid.
class JsonExtractor::Walker {
 public:
  explicit Walker(std::span<const JsonPath> paths) : path_count_(paths.size()) {
    for (size_t index = 0; index < paths.size(); ++index) root_.Add(paths[index], index);
  }

  size_t path_count() const { return path_count_; }

  JsonKind Walk(std::string_view text, std::span<JsonSpan> spans, const MemberVisitor* visit) {
    std::ranges::fill(spans, JsonSpan{});
    while (!text.empty() && IsSpace(text.back())) text.remove_suffix(1);
    if (text.empty()) return JsonKind::kInvalid;
    spans_ = spans;
    visit_ = visit;
    found_escape_ = false;
    text_ = text;
    const size_t start = AfterSpace(0);
    JsonKind kind = JsonKind::kScalar;
    if (text[start] == '{' || text[start] == '[') {
      kind = text[start] == '{' ? JsonKind::kObject : JsonKind::kArray;
      if (text.back() != '}' && text.back() != ']') return JsonKind::kInvalid;
    } else {
      if (text[start] == '"' && text.back() != '"') return JsonKind::kInvalid;
      // No number or word is nearly this long, but for its digits.
      if (text[start] != '"' && text.size() - start > 5 && !IsDigit(text.back())) return JsonKind::kInvalid;
      text_ = scalar_.assign(text).append("]");
    }
    if (MarkStops() && Wanted(start, root_, 1) == text.size()) return kind;
    std::ranges::fill(spans, JsonSpan{});
    return JsonKind::kInvalid;
  }

  bool found_escape() const { return found_escape_; }

 private:
  static constexpr size_t kInvalid = 0;

  // Marks quotes, backslashes, control characters and the last byte. False unless the text is UTF-8.
  bool MarkStops() {
    const size_t whole = text_.size() / sizeof(ByteVector);
    if (stops_.size() < whole + 5) stops_.resize(whole + 5);
    ByteVector all = {};
    const auto stops_in = [&](ByteVector bytes) {
      all |= bytes;
      return HighBits((bytes == '"') | (bytes == '\\') | (bytes < ' '));
    };
    uint16_t* const stops = stops_.data();
    const char* const text = text_.data();
    PrefetchAfter(text_);
#pragma GCC unroll 4
    for (size_t index = 0; index < whole; ++index)
      stops[index] = stops_in(LoadBytes(text + index * sizeof(ByteVector)));
    const size_t rest = text_.size() % sizeof(ByteVector);
    stops[whole] = whole == 0
                       ? stops_in(LoadBytes(text, rest))
                       : stops_in(LoadBytes(&text_.back() + 1 - sizeof(ByteVector))) >> (sizeof(ByteVector) - rest);
    stops[(text_.size() - 1) / 16] |= 1 << (text_.size() - 1) % 16;
    return HighBits(all) == 0 || IsValidUtf8(text_);
  }

  // At least the next 56, the lowest for the byte at `at`.
  uint64_t StopsFrom(size_t at) const {
    uint64_t bits = 0;
    std::memcpy(&bits, reinterpret_cast<const char*>(stops_.data()) + at / 8, sizeof(bits));
    return bits >> at % 8;
  }

  [[gnu::always_inline]] size_t NextStop(size_t at) const {
    for (;; at += 56) {
      if (const uint64_t bits = StopsFrom(at); bits != 0) return at + std::countr_zero(bits);
    }
  }

  [[gnu::always_inline]] size_t AfterSpace(size_t at) const {
    while (IsSpace(text_[at])) ++at;
    return at;
  }

  // The place of `expected`, if only space comes before it.
  [[gnu::always_inline]] size_t Find(char expected, size_t at) const {
    if (text_[at] == expected) [[likely]] {
      return at;
    }
    at = AfterSpace(at);
    return text_[at] == expected ? at : kInvalid;
  }

  [[gnu::always_inline]] size_t String(size_t quote) {
    const size_t stop = NextStop(quote + 1);
    return text_[stop] == '"' ? stop + 1 : EscapedString(stop);
  }

  size_t EscapedString(size_t stop) {
    found_escape_ = true;
    while (text_[stop] == '\\') {
      const size_t bytes = EscapeBytes(text_.substr(stop));
      if (bytes == 0) return kInvalid;
      stop = NextStop(stop + bytes);
    }
    return text_[stop] == '"' ? stop + 1 : kInvalid;
  }

  // `node` is null where no path leads.
  [[gnu::always_inline]] size_t Value(size_t at, const PathNode* node, int depth) {
    return text_[at] == '"' ? String(at) : OtherValue(at, node, depth);
  }

  size_t OtherValue(size_t at, const PathNode* node, int depth) {
    const auto word = [&](std::string_view word) {
      return text_.substr(at).starts_with(word) ? at + word.size() : kInvalid;
    };
    switch (text_[at]) {
      case '{':
      case '[': {
        if (depth > kJsonDepthMax) return kInvalid;
        const size_t end = text_[at] == '[' ? Array(at, node, depth)
                           : node != nullptr && (!node->children.empty() || visit_ != nullptr)
                               ? Object<true>(at, node, depth)
                               : Object<false>(at, node, depth);
        return end < text_.size() || depth == 1 ? end : kInvalid;
      }
      case 't':
        return word("true");
      case 'f':
        return word("false");
      case 'n':
        return word("null");
      default:
        return EndOfNumber(&text_.front(), at);
    }
  }

  // A repeated key replaces all that was found under it before.
  void Forget(const PathNode& node) {
    for (const size_t path : node.going_deeper) spans_[path] = {};
  }

  [[gnu::always_inline]] void Record(const PathNode& node, size_t at, size_t end) {
    for (const size_t path : node.ending_here) {
      spans_[path] =
          text_[at] == 'n' ? JsonSpan{} : JsonSpan{static_cast<uint32_t>(at), static_cast<uint32_t>(end - at)};
    }
  }

  size_t Wanted(size_t at, const PathNode& node, int depth) {
    if (depth > 1) Forget(node);
    const size_t end = Value(at, &node, depth);
    Record(node, at, end);
    return end;
  }

  // Most members are "key":"value", without space or escapes, and one look at the marks then finds both ends.
  template <bool kReadsKeys>
  [[gnu::always_inline]] size_t PlainMember(size_t quote, const PathNode* node, int depth) {
    const char* const text = text_.data();
    uint64_t stops = StopsFrom(quote);
    stops &= stops - 1;
    const size_t key_end = quote + std::countr_zero(stops);
    if (stops == 0 || text[quote] != '"' || text[key_end] != '"' || text[key_end + 1] != ':' ||
        text[key_end + 2] != '"') {
      return Member<kReadsKeys>(quote, node, depth);
    }
    stops &= stops - 1;
    stops &= stops - 1;
    const size_t stop = stops != 0 ? quote + std::countr_zero(stops) : NextStop(key_end + 3);
    const size_t end = text[stop] == '"' ? stop + 1 : EscapedString(stop);
    if constexpr (kReadsKeys) {
      if (const PathNode* child = node->Find({text + quote + 1, text + key_end})) {
        Forget(*child);
        Record(*child, key_end + 2, end);
      }
    }
    return end;
  }

  template <bool kReadsKeys>
  size_t Member(size_t at, const PathNode* node, int depth) {
    const size_t quote = Find('"', at);
    if (quote == kInvalid) return kInvalid;
    const size_t stop = NextStop(quote + 1);
    const size_t key_end = text_[stop] == '"' ? stop + 1 : EscapedString(stop);
    const size_t colon = key_end == kInvalid ? kInvalid : Find(':', key_end);
    if (colon == kInvalid) return kInvalid;
    const size_t value = AfterSpace(colon + 1);
    if constexpr (!kReadsKeys) return Value(value, nullptr, depth + 1);
    const std::string_view key(&text_[quote + 1], key_end - quote - 2);
    const PathNode* child = node->Find(key_end == stop + 1 ? key : UnescapeJson(key, key_));
    const size_t end = child != nullptr ? Wanted(value, *child, depth + 1) : Value(value, nullptr, depth + 1);
    if (visit_ != nullptr && depth == 1 && end != kInvalid)
      (*visit_)(UnescapeJson(key, key_), text_.substr(value, end - value));
    return end;
  }

  template <bool kReadsKeys>
  size_t Object(size_t at, const PathNode* node, int depth) {
    at = AfterSpace(at + 1);
    if (text_[at] == '}') return at + 1;
    for (;; ++at) {
      at = kReadsKeys && visit_ != nullptr ? Member<kReadsKeys>(at, node, depth)
                                           : PlainMember<kReadsKeys>(at, node, depth);
      if (at == kInvalid) return kInvalid;
      if (text_[at] == ',') continue;
      at = AfterSpace(at);
      if (text_[at] != ',') return text_[at] == '}' ? at + 1 : kInvalid;
    }
  }

  size_t Array(size_t at, const PathNode* node, int depth) {
    at = AfterSpace(at + 1);
    if (text_[at] == ']') return at + 1;
    const bool is_indexed = node != nullptr && node->has_index_child;
    std::vector<size_t> starts;
    for (;; at = AfterSpace(at + 1)) {
      if (is_indexed) starts.push_back(at);
      at = Value(at, nullptr, depth + 1);
      if (at == kInvalid) return kInvalid;
      at = AfterSpace(at);
      if (text_[at] != ',') break;
    }
    if (text_[at] != ']') return kInvalid;
    if (!is_indexed) return at + 1;
    // The wanted elements are read again, now that an index can count from the end.
    const int64_t count = std::ssize(starts);
    for (const PathNode& child : node->children) {
      const auto* index = std::get_if<int64_t>(&child.step);
      if (index == nullptr || *index >= count || *index < -count) continue;
      Wanted(starts[*index < 0 ? count + *index : *index], child, depth + 1);
    }
    return at + 1;
  }

  size_t path_count_;
  PathNode root_;
  std::string_view text_;
  std::vector<uint16_t> stops_;  // A bit for each byte of text_, and some more.
  std::string scalar_;
  std::string key_;
  std::span<JsonSpan> spans_;
  bool found_escape_ = false;
  const MemberVisitor* visit_ = nullptr;
};

JsonExtractor::JsonExtractor(std::span<const JsonPath> paths) : walker_(std::make_unique<Walker>(paths)) {}

JsonExtractor::~JsonExtractor() = default;

JsonKind JsonExtractor::Extract(std::string_view document, std::span<JsonSpan> spans) {
  return walker_->Walk(document, spans, nullptr);
}

bool JsonExtractor::found_escape() const { return walker_->found_escape(); }

JsonKind JsonExtractor::VisitMembers(std::string_view document, const MemberVisitor& visit) {
  std::vector<JsonSpan> unused(walker_->path_count());
  return walker_->Walk(document, unused, &visit);
}

bool IsJsonNumber(std::string_view text) {
  return !text.empty() && EndOfNumber(std::string(text).c_str(), 0) == text.size();
}

}  // namespace ingot
