// The contract of ObjectStore. Another kind of store adds a factory to the list at the end.
#include <gtest/gtest.h>

#include <functional>

#include "store/folder_store.h"
#include "testing/errors.h"
#include "testing/scratch_folder.h"

namespace ingot {
namespace {

using StoreFactory = std::function<std::unique_ptr<ObjectStore>(const ScratchFolder&)>;

class StoreContract : public testing::TestWithParam<StoreFactory> {
 protected:
  std::string Read(const std::string& key, int64_t offset, size_t bytes) const {
    std::string text(bytes, '\0');
    store_->Open(key)->ReadAt(offset, text);
    return text;
  }

  ScratchFolder folder_;
  std::unique_ptr<ObjectStore> store_ = GetParam()(folder_);
};

TEST_P(StoreContract, ReadsRanges) {
  store_->PutIfAbsent("a/b/c", "0123456789");
  EXPECT_EQ(store_->Open("a/b/c")->size(), 10);
  EXPECT_EQ(Read("a/b/c", 3, 4), "3456");
  EXPECT_EQ(ErrorFrom([&] { Read("a/b/c", 8, 4); }).kind(), ErrorKind::kCorrupt);
}

TEST_P(StoreContract, NeverReplacesAnObject) {
  store_->PutIfAbsent("key", "first");
  EXPECT_EQ(ErrorFrom([&] { store_->PutIfAbsent("key", "other"); }).kind(), ErrorKind::kAlreadyExists);
  EXPECT_EQ(Read("key", 0, 5), "first");
}

TEST_P(StoreContract, DeletesWhetherOrNotTheObjectIsThere) {
  store_->PutIfAbsent("key", "body");
  store_->Delete("key");
  store_->Delete("key");
  EXPECT_EQ(ErrorFrom([&] { store_->Open("key"); }).kind(), ErrorKind::kNotFound);
}

INSTANTIATE_TEST_SUITE_P(Folder, StoreContract, testing::Values([](const ScratchFolder& folder) {
                           return std::make_unique<FolderStore>(folder.path() / "objects");
                         }));

}  // namespace
}  // namespace ingot
