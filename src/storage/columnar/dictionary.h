#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "base/core/byte_vector.h"

namespace ingot {

// Numbers values in the order in which they first come. They must outlive it.
class Dictionary {
 public:
  uint32_t IndexOf(std::string_view value) {
    const auto hash = static_cast<uint32_t>(XXH3_64bits(value.data(), value.size()));
    size_t place = hash & (slots_.size() - 1);
    for (; slots_[place].number != 0; place = (place + 1) & (slots_.size() - 1)) {
      if (slots_[place].hash == hash && AreSameBytes(values_[slots_[place].number - 1], value))
        return slots_[place].number - 1;
    }
    values_.push_back(value);
    bytes_ += value.size();
    slots_[place] = {hash, static_cast<uint32_t>(values_.size())};
    if (4 * values_.size() > slots_.size()) Grow();
    return static_cast<uint32_t>(values_.size() - 1);
  }

  // Whether to give up after `seen` values: they look all different, which is sure the sooner the longer they are.
  bool IsHopeless(size_t seen) const {
    constexpr size_t kBytesMax = 1 << 20;
    return bytes_ > kBytesMax || (values_.size() * 16 > seen * 15 && (seen >= 1024 || bytes_ > (32 << 10)));
  }

  const std::vector<std::string_view>& values() const { return values_; }
  size_t bytes() const { return bytes_; }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t number = 0;  // One more than the index.
  };

  void Grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(4 * slots_.size()))) {
      if (slot.number == 0) continue;
      size_t place = slot.hash & (slots_.size() - 1);
      while (slots_[place].number != 0) place = (place + 1) & (slots_.size() - 1);
      slots_[place] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(128);
  std::vector<std::string_view> values_;
  size_t bytes_ = 0;
};

}  // namespace ingot
