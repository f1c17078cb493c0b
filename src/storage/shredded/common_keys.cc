#include "storage/shredded/common_keys.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <deque>

#include "base/json/scanner.h"

namespace ingot {
namespace {

constexpr int kKeyDepthMax = 16;
constexpr size_t kKeyBytesMax = 256;
constexpr size_t kSeenKeysMax = 16 * kShreddedKeysMax;

class KeyCounter {
 public:
  // It stops at what is not valid. The keys before that may as well count.
  void Add(std::string_view line) {
    end_ = line.data() + line.size();
    const char* const at = AfterJsonBlanks(std::to_address(line.begin()), end_);
    if (at < end_ && *at == '{') AfterObject(at, 0, 1);
  }

  std::vector<Outline::Key> Common() const {
    std::vector<uint32_t> chosen;
    for (uint32_t key = 1; key < seen_.size(); ++key) {
      if (seen_[key].count > 1) chosen.push_back(key);
    }
    if (chosen.size() > kShreddedKeysMax) {
      std::ranges::stable_sort(chosen, std::greater(), [&](uint32_t key) { return seen_[key].count; });
      chosen.resize(kShreddedKeysMax);
      std::ranges::sort(chosen);
    }
    std::vector<Outline::Key> keys(1);
    std::vector<uint32_t> places(seen_.size());
    for (const uint32_t key : chosen) {
      const uint32_t parent = seen_[key].parent;
      if (parent != 0 && places[parent] == 0) continue;
      places[key] = keys.size();
      keys.push_back({places[parent], std::string(seen_[key].name)});
    }
    return keys;
  }

 private:
  struct Seen {
    uint32_t parent = 0;
    std::string_view name;
    uint32_t count = 0;
  };

  // Zero if it is not counted.
  uint32_t Count(uint32_t parent, std::string_view name) {
    auto known = places_.find({parent, name});
    if (known == places_.end()) {
      if (seen_.size() == kSeenKeysMax || name.size() > kKeyBytesMax) return 0;
      if (name.data() == scratch_.data()) name = unescaped_.emplace_back(name);
      known = places_.try_emplace({parent, name}, seen_.size()).first;
      seen_.push_back({parent, name});
    }
    ++seen_[known->second].count;
    return known->second;
  }

  const char* AfterObject(const char* at, uint32_t parent, int depth) {
    do {
      const char* const quote = AfterJsonBlanks(at + 1, end_);
      if (quote == end_ || *quote != '"') return quote < end_ && *quote == '}' ? quote + 1 : nullptr;
      bool has_escape = false;
      at = AfterJsonString(quote + 1, end_, has_escape);
      if (at == nullptr) return nullptr;
      const uint32_t key = Count(parent, UnescapeJson({quote + 1, at - 1}, scratch_));
      at = AfterJsonBlanks(at, end_);
      if (at == end_ || *at != ':') return nullptr;
      at = AfterJsonBlanks(at + 1, end_);
      const bool goes_in = at < end_ && *at == '{' && key != 0 && depth < kKeyDepthMax;
      at = goes_in ? AfterObject(at, key, depth + 1) : AfterJsonValue(at, end_, kValueDepthMax);
      if (at == nullptr) return nullptr;
      at = AfterJsonBlanks(at, end_);
    } while (at < end_ && *at == ',');
    return at < end_ && *at == '}' ? at + 1 : nullptr;
  }

  const char* end_ = nullptr;
  std::vector<Seen> seen_ = std::vector<Seen>(1);
  absl::flat_hash_map<std::pair<uint32_t, std::string_view>, uint32_t> places_;
  std::deque<std::string> unescaped_;
  std::string scratch_;
};

}  // namespace

std::vector<Outline::Key> CommonKeysOf(std::span<const std::string_view> lines) {
  const size_t samples = std::min(lines.size(), std::clamp<size_t>(lines.size() / 32, 24, 256));
  KeyCounter counter;
  for (size_t sample = 0; sample < samples; ++sample) {
    // One from each stretch, but not from the same place, as kinds of lines often take turns.
    const size_t first = sample * lines.size() / samples;
    const size_t count = (sample + 1) * lines.size() / samples - first;
    counter.Add(lines[first + (sample * 0x9E3779B97F4A7C15 >> 32) % count]);
  }
  return counter.Common();
}

}  // namespace ingot
