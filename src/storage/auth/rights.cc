#include "storage/auth/rights.h"

#include <algorithm>
#include <ranges>

#include "base/core/error.h"
#include "base/core/text.h"
#include "storage/files/find_files.h"
#include "storage/store/bucket.h"

namespace ingot {

bool MatchesAny(std::span<const std::string> patterns, std::string_view name) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    return pattern.ends_with(".*") ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
  });
}

void Rights::RequireTable(std::string_view table) const {
  if (!MayUse(table)) Fail(ErrorKind::kDenied, "this token is for {} only, and not for {}", Join(*tables, ", "), table);
}

void Rights::RequireWholeLake(std::string_view action) const {
  if (tables) Fail(ErrorKind::kDenied, "this token is for {} only, so it may not {}", Join(*tables, ", "), action);
}

void Rights::RequireWriting(std::string_view action) const {
  if (may_write) return;
  Fail(ErrorKind::kDenied,
       "this caller may only read, so it cannot {}; writing takes a token of the write scope, and a request without "
       "read_only",
       action);
}

void Rights::RequireFile(const std::optional<std::string>& path_or_glob) const {
  if (!folders) return;
  const std::filesystem::path path = path_or_glob.value_or("");
  const auto holds_it = [&](const std::filesystem::path& folder) {
    return path.native().starts_with((folder / "").native());
  };
  // A glob such as .* matches "..", too.
  const auto may_leave = [](const std::filesystem::path& part) {
    return part.native().starts_with('.') || part.native().contains('\\') || part.native().contains('\0');
  };
  const auto folder = std::ranges::find_if(*folders, holds_it);
  if (folder == folders->end() ||
      std::ranges::any_of(std::filesystem::path(path.native().substr(folder->native().size())), may_leave)) {
    Fail(ErrorKind::kDenied,
         "over the network, READ_CSV or READ_JSONL takes only a literal, absolute path below a folder that the server "
         "was given "
         "with --allow-read, or a URL below such a prefix of a bucket");
  }
  if (IsBucketUrl(path.native())) return;
  for (const std::filesystem::path& file : FindFiles(path)) {
    const auto really_holds_it = [&](const std::filesystem::path& allowed) {
      return std::filesystem::weakly_canonical(file).native().starts_with(
          (std::filesystem::weakly_canonical(allowed) / "").native());
    };
    if (std::ranges::none_of(*folders, really_holds_it)) {
      Fail(ErrorKind::kDenied, "{} is a link that leads out of the folders given with --allow-read", file.native());
    }
  }
}

}  // namespace ingot
