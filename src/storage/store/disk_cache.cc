#include "storage/store/disk_cache.h"

#include <fcntl.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <vector>

#include "base/core/error.h"
#include "base/core/file.h"
#include "base/core/hash.h"
#include "storage/store/object_readers.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// No other file in the folder is touched.
constexpr auto kWhole = ".cached";
constexpr auto kUnfinished = ".caching";

std::string NameOf(const std::string& key) { return HashOf(key) + kWhole; }

}  // namespace

DiskCache::DiskCache(fs::path folder, int64_t bytes_max) : bytes_max_(bytes_max), folder_(std::move(folder)) {
  CreateDirectoriesDurably(folder_);
  std::multimap<fs::file_time_type, Entry> found;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_)) {
    if (file.path().extension() == kUnfinished) fs::remove(file);
    if (file.path().extension() == kWhole)
      found.emplace(file.last_write_time(), Entry{file.path().filename(), static_cast<int64_t>(file.file_size())});
  }
  for (const auto& [written, entry] : found) Add(entry);
}

std::unique_ptr<ObjectReader> DiskCache::Open(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_name_.find(NameOf(key));
  if (found == by_name_.end()) return nullptr;
  const Entry entry = *found->second;
  by_last_use_.splice(by_last_use_.end(), by_last_use_, found->second);
  try {
    auto object = std::make_unique<ObjectInFile>(File::Open(folder_ / entry.name, O_RDONLY));
    if (object->size() == entry.bytes) return object;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // Someone has removed it.
  }
  Remove(entry.name);
  return nullptr;
}

bool DiskCache::Has(const std::string& key) {
  const std::string name = NameOf(key);
  const std::scoped_lock lock(mutex_);
  return by_name_.contains(name);
}

void DiskCache::Put(const std::string& key, std::string_view body) {
  if (std::ssize(body) > bytes_max_) return;
  const std::string name = NameOf(key);
  const fs::path unfinished = (folder_ / name).replace_extension(kUnfinished);
  std::error_code ignored;
  try {
    const File file = File::Open(unfinished, O_WRONLY | O_CREAT | O_EXCL);
    try {
      file.Write(body);
      // Or after a power cut it could have its name and other bytes.
      file.Sync();
    } catch (const Error&) {
      fs::remove(unfinished, ignored);
      return;
    }
  } catch (const Error&) {
    // Another thread may be writing the same.
    return;
  }
  const std::scoped_lock lock(mutex_);
  Remove(name);
  fs::rename(unfinished, folder_ / name, ignored);
  Add({name, std::ssize(body)});
}

void DiskCache::Delete(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  Remove(NameOf(key));
}

void DiskCache::KeepOnly(std::span<const std::string> keys) {
  const auto kept = keys | std::views::transform(NameOf) | std::ranges::to<std::set>();
  const std::scoped_lock lock(mutex_);
  for (const std::string& name : std::views::keys(by_name_) | std::ranges::to<std::vector>()) {
    if (!kept.contains(name)) Remove(name);
  }
}

int64_t DiskCache::bytes() {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

void DiskCache::Add(Entry entry) {
  bytes_ += entry.bytes;
  const auto added = by_last_use_.insert(by_last_use_.end(), std::move(entry));
  by_name_[added->name] = added;
  while (bytes_ > bytes_max_) Remove(std::string(by_last_use_.front().name));
}

void DiskCache::Remove(const std::string& name) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return;
  std::error_code ignored;
  fs::remove(folder_ / name, ignored);
  bytes_ -= found->second->bytes;
  by_last_use_.erase(found->second);
  by_name_.erase(found);
}

}  // namespace ingot
