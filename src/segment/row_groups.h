#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "store/object_store.h"

namespace parquet {
class FileMetaData;
}

namespace ingot {

// Opens a segment as if it had only some of its row groups: its bytes, followed by another footer. Any Parquet reader
// then skips the rest, but no longer knows a row's place in the segment. It keeps the footers that it has parsed
// lately, as that takes longer than reading a group. Thread-safe.
class RowGroupOpener {
 public:
  explicit RowGroupOpener(const ObjectStore& store) : store_(store) {}

  // Without `groups`, all of them.
  std::unique_ptr<ObjectReader> Open(const std::string& key, std::optional<std::vector<int>> groups, bool reversed);

 private:
  std::shared_ptr<const parquet::FileMetaData> FooterOf(const std::string& key, const ObjectReader& segment);

  const ObjectStore& store_;
  std::mutex mutex_;  // Guards the rest.
  std::map<std::string, std::shared_ptr<const parquet::FileMetaData>> footers_;
  std::deque<std::string> oldest_first_;
  size_t footer_bytes_ = 0;
};

}  // namespace ingot
