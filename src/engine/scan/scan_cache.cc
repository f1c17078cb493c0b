#include "engine/scan/scan_cache.h"

namespace ingot {

std::shared_ptr<const void> ScanCache::Find(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  last_used_first_.splice(last_used_first_.begin(), last_used_first_, found->second);
  return found->second->value;
}

void ScanCache::Keep(Entry entry) {
  constexpr int64_t kBytesOfAnyEntry = 600;
  entry.bytes += kBytesOfAnyEntry;
  if (entry.bytes > bytes_max_ / 2) return;
  std::list<Entry> dropped;  // Freed without the lock.
  const std::scoped_lock lock(mutex_);
  if (entries_.contains(entry.key)) return;
  bytes_ += entry.bytes;
  last_used_first_.push_front(std::move(entry));
  entries_.emplace(last_used_first_.front().key, last_used_first_.begin());
  while (bytes_ > bytes_max_) {
    dropped.splice(dropped.end(), last_used_first_, std::prev(last_used_first_.end()));
    bytes_ -= dropped.back().bytes;
    entries_.erase(dropped.back().key);
  }
}

void ScanCache::Clear() {
  const std::scoped_lock lock(mutex_);
  entries_.clear();
  last_used_first_.clear();
  bytes_ = 0;
}

}  // namespace ingot
