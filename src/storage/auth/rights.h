#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

// Whether a table's name is among `patterns`, in which "ns.*" stands for all of a namespace.
bool MatchesAny(std::span<const std::string> patterns, std::string_view name);

// What a caller's SQL may touch. As it comes, everything: that is whoever holds the lake's own files.
struct Rights {
  bool may_write = true;
  std::optional<std::vector<std::string>> tables;             // Patterns, if it is confined.
  std::optional<std::vector<std::filesystem::path>> folders;  // Absolute. Where READ_JSONL may read, if not anywhere.

  bool is_admin = true;
  std::string caller;  // Whom its runs and statements are put down to. Empty stands for the process's own user.

  bool MayUse(std::string_view table) const { return !tables || MatchesAny(*tables, table); }

  // These fail with kDenied.
  void RequireTable(std::string_view table) const;
  void RequireWholeLake(std::string_view action) const;
  void RequireWriting(std::string_view action) const;
  // Nothing stands for a path that is not known before the query runs.
  void RequireFile(const std::optional<std::string>& path_or_glob) const;
};

}  // namespace ingot
