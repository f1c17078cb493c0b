#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ingot {

// An open file descriptor whose errors name the file.
class File {
 public:
  // `flags` are open(2)'s.
  static File Open(const std::filesystem::path& path, int flags);

  // A file without a name in the system's temporary folder, gone once closed.
  static File Temporary();

  static File StandardInput();

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  // Fills `buffer`, or less at the end of the file. Thread-safe.
  size_t ReadAt(int64_t offset, std::span<char> buffer) const;

  // For pipes. Zero only at the end.
  size_t ReadSome(std::span<char> buffer) const;

  std::string ReadToEnd() const;

  void Write(std::string_view bytes) const;
  void Sync() const;
  struct stat Stat() const;

  // Takes an exclusive lock that ends with this file or this process.
  bool TryLock() const;

  // Likewise a shared lock on one position, which need not be within the file.
  void Mark(int64_t position) const;
  // Some position from `first` to `last` that another open file has marked.
  std::optional<int64_t> FindMark(int64_t first, int64_t last) const;

  const std::string& name() const { return name_; }

 private:
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}

  int descriptor_;
  std::string name_;
};

void SyncDirectory(const std::filesystem::path& directory);

// Like `mkdir -p`, and the new directories survive a power cut.
void CreateDirectoriesDurably(const std::filesystem::path& directory);

}  // namespace ingot
