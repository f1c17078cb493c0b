#pragma once

#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "storage/store/object_store.h"

namespace ingot {

// Copies of objects in a folder, within a size: those used longest ago go first. It takes up what an earlier process
// left there. Trouble with the disk makes a miss, and no error. Thread-safe.
class DiskCache {
 public:
  DiskCache(std::filesystem::path folder, int64_t bytes_max);

  // Null if it is not there. It stays readable even if it is evicted.
  std::unique_ptr<ObjectReader> Open(const std::string& key);
  bool Has(const std::string& key);
  void Put(const std::string& key, std::string_view body);
  void Delete(const std::string& key);
  void KeepOnly(std::span<const std::string> keys);

  int64_t bytes();

 private:
  struct Entry {
    std::string name;
    int64_t bytes;
  };

  // These need the lock.
  void Add(Entry entry);
  void Remove(const std::string& name);

  int64_t bytes_max_;
  std::filesystem::path folder_;
  std::mutex mutex_;  // Guards the rest.
  std::list<Entry> by_last_use_;
  std::map<std::string, std::list<Entry>::iterator> by_name_;
  int64_t bytes_ = 0;
};

}  // namespace ingot
