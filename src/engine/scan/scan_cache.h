#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace ingot {

// Keeps the footers and decoded columns that scans have used last. Segments never change, so nothing in it goes stale.
// Thread-safe.
class ScanCache {
 public:
  explicit ScanCache(int64_t bytes_max) : bytes_max_(bytes_max) {}

  // What is kept under `key`, or else what `make` returns, which has memory_bytes().
  template <typename Make>
  auto Get(std::string key, const Make& make) -> decltype(make()) {
    using Value = decltype(make())::element_type;
    if (auto kept = Find(key)) return std::static_pointer_cast<Value>(kept);
    auto made = make();
    Keep({std::move(key), made, made->memory_bytes()});
    return made;
  }

  // Whether it has been asked this before, as far as it remembers.
  bool HasSeen(std::string key) {
    constexpr int64_t kEntryBytes = 256;
    if (Find(key)) return true;
    Keep({std::move(key), std::make_shared<char>(), kEntryBytes});
    return false;
  }

  void Clear();

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const void> value;
    int64_t bytes;
  };

  std::shared_ptr<const void> Find(std::string_view key);
  void Keep(Entry entry);

  int64_t bytes_max_;
  std::mutex mutex_;  // Guards the rest.
  std::list<Entry> last_used_first_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> entries_;
  int64_t bytes_ = 0;
};

}  // namespace ingot
