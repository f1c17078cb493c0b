#include "base/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "base/error.h"

namespace ingot {
namespace {

template <typename Call>
size_t Retrying(std::string_view action, std::string_view name, const Call& call) {
  while (true) {
    const auto result = call();
    if (result >= 0) return static_cast<size_t>(result);
    if (errno != EINTR) FailWithErrno(action, name);
  }
}

}  // namespace

File File::Open(const std::filesystem::path& path, int flags) {
  const size_t descriptor =
      Retrying("open", path.native(), [&] { return open(path.c_str(), flags | O_CLOEXEC, 0666); });
  return {static_cast<int>(descriptor), path};
}

File File::Temporary() {
  std::string path = std::filesystem::temp_directory_path() / "ingot-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) FailWithErrno("create", path);
  unlink(path.c_str());
  return {descriptor, path};
}

File File::StandardInput() {
  const int descriptor = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) FailWithErrno("open", "standard input");
  return {descriptor, "standard input"};
}

File::File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

size_t File::ReadAt(int64_t offset, std::span<char> buffer) const {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const size_t count = Retrying("read", name_, [&] {
      return pread(descriptor_, buffer.data() + filled, buffer.size() - filled, offset + static_cast<int64_t>(filled));
    });
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

size_t File::ReadSome(std::span<char> buffer) const {
  return Retrying("read", name_, [&] { return read(descriptor_, buffer.data(), buffer.size()); });
}

std::string File::ReadToEnd() const {
  std::string bytes;
  std::array<char, 65536> buffer{};
  while (const size_t count = ReadSome(buffer)) bytes.append(buffer.data(), count);
  return bytes;
}

void File::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    bytes.remove_prefix(Retrying("write", name_, [&] { return write(descriptor_, bytes.data(), bytes.size()); }));
  }
}

void File::Sync() const {
  Retrying("sync", name_, [&] { return fsync(descriptor_); });
}

struct stat File::Stat() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) FailWithErrno("examine", name_);
  return status;
}

bool File::TryLock() const { return flock(descriptor_, LOCK_EX | LOCK_NB) == 0; }

void File::Mark(int64_t position) const {
  struct flock range = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = position, .l_len = 1};
  if (fcntl(descriptor_, F_OFD_SETLK, &range) != 0) FailWithErrno("lock", name_);
}

std::optional<int64_t> File::FindMark(int64_t first, int64_t last) const {
  struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = first, .l_len = last - first + 1};
  if (fcntl(descriptor_, F_OFD_GETLK, &range) != 0) FailWithErrno("test the locks of", name_);
  return range.l_type == F_UNLCK ? std::nullopt : std::optional<int64_t>(range.l_start);
}

void SyncDirectory(const std::filesystem::path& directory) { File::Open(directory, O_RDONLY | O_DIRECTORY).Sync(); }

void CreateDirectoriesDurably(const std::filesystem::path& directory) {
  const std::filesystem::path path = std::filesystem::absolute(directory);
  if (access(path.parent_path().c_str(), F_OK) != 0) CreateDirectoriesDurably(path.parent_path());
  if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) FailWithErrno("create the folder", path.native());
  // Also when it existed: the process that made it may not have synced it yet.
  SyncDirectory(path.parent_path());
}

}  // namespace ingot
