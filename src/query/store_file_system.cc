// Lets DuckDB read the lake's objects, as ingot://KEY, and do nothing else with them.
#include <duckdb/common/file_opener.hpp>

#include "base/text.h"
#include "query/extensions.h"
#include "query/session.h"
#include "segment/row_groups.h"

namespace ingot {
namespace {

using duckdb::FileHandle;

template <typename Call>
auto AsIoError(const Call& call) {
  try {
    return call();
  } catch (const Error& error) {
    throw duckdb::IOException(std::string(error.what()));
  }
}

std::unique_ptr<ObjectReader> OpenSegment(const ObjectStore& store, RowGroupOpener& opener, std::string key) {
  const bool reversed = key.ends_with(kReversedMark);
  if (reversed) key.pop_back();
  std::optional<std::vector<int>> groups;
  if (const size_t mark = key.find(kGroupsMark); mark != std::string::npos) {
    groups.emplace();
    for (const std::string& group : Split(key.substr(mark + 1), ',')) groups->push_back(std::stoi(group));
    key.resize(mark);
  }
  return groups || reversed ? opener.Open(key, std::move(groups), reversed) : store.Open(key);
}

struct ObjectHandle final : FileHandle {
  ObjectHandle(duckdb::FileSystem& owner, const std::string& path, duckdb::FileOpenFlags flags,
               std::unique_ptr<ObjectReader> object, Session& session)
      : FileHandle(owner, path, flags), reader(std::move(object)), session(session) {}

  void Close() override {}

  std::unique_ptr<ObjectReader> reader;
  Session& session;
};

class StoreFileSystem final : public duckdb::FileSystem {
 public:
  explicit StoreFileSystem(const ObjectStore& store) : store_(store), row_groups_(store) {}

  std::string GetName() const override { return "IngotStore"; }
  bool CanHandleFile(const std::string& path) override { return path.starts_with(kStoreScheme); }

  duckdb::unique_ptr<FileHandle> OpenFile(const std::string& path, duckdb::FileOpenFlags flags,
                                          duckdb::optional_ptr<duckdb::FileOpener> opener) override {
    if (flags.OpenForWriting()) throw duckdb::PermissionException("segments are never changed");
    auto reader = AsIoError([&] { return OpenSegment(store_, row_groups_, path.substr(kStoreScheme.size())); });
    Session& session = Session::Of(*duckdb::FileOpener::TryGetClientContext(opener));
    return duckdb::make_uniq<ObjectHandle>(*this, path, flags, std::move(reader), session);
  }

  using FileSystem::Read;
  void Read(FileHandle& handle, void* buffer, int64_t bytes, idx_t offset) override {
    const auto& object = handle.Cast<ObjectHandle>();
    const std::span into(static_cast<char*>(buffer), bytes);
    AsIoError([&] { object.reader->ReadAt(static_cast<int64_t>(offset), into); });
    object.session.UpdateStats([&](ScanStats& stats) { stats.bytes_read += bytes; });
  }

  int64_t GetFileSize(FileHandle& handle) override { return handle.Cast<ObjectHandle>().reader->size(); }
  duckdb::timestamp_t GetLastModifiedTime(FileHandle& /*handle*/) override { return duckdb::timestamp_t::epoch(); }
  bool CanSeek() override { return true; }
  bool OnDiskFile(FileHandle& /*handle*/) override { return true; }

 private:
  const ObjectStore& store_;
  RowGroupOpener row_groups_;
};

}  // namespace

void RegisterStoreFileSystem(duckdb::ExtensionLoader& loader, const ObjectStore& store) {
  loader.GetDatabaseInstance().GetFileSystem().RegisterSubSystem(duckdb::make_uniq<StoreFileSystem>(store));
}

}  // namespace ingot
