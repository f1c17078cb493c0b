#pragma once

#include <duckdb/main/extension/extension_loader.hpp>

#include <filesystem>

#include "storage/files/bucket_files.h"

// What READ_JSONL and READ_CSV share.
namespace ingot {

struct FileToRead {
  std::filesystem::path path;
  int64_t bytes;  // When it was found.
  std::optional<BucketFile> object;
};

// Those that a path, a glob or a URL names, other than the lake's own.
std::vector<FileToRead> FindFilesToRead(duckdb::ClientContext& context, const std::string& pattern);

void RegisterReadCsv(duckdb::ExtensionLoader& loader);

}  // namespace ingot
