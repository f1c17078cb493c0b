#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ingot {

// Finds some values in text, and puts marks in their place. A value counts in any ASCII case, and also as SQL, JSON and
// BLOBs escape it, but not as a part of a longer name: `ann@x.com` is not in `jo.ann@x.com`. Values and spellings that
// differ get marks that differ, so keys stay apart.
class Scrubber {
 public:
  // The marks are `prefix` and a number.
  Scrubber(const std::vector<std::string>& values, std::string prefix);

  // Whether it is long enough to stand for someone.
  static bool CanFind(std::string_view value);

  bool IsIn(std::string_view text) const { return Scrub(text) != text; }
  // JSON stays valid.
  std::string Scrub(std::string_view text, bool is_json = false) const;
  // Only its constants and comments.
  std::string ScrubSql(const std::string& sql) const;

 private:
  struct Spelling {
    std::string text;
    size_t number;
  };

  // The longest that stands at a place. Null if none does.
  const Spelling* SpellingAt(std::string_view text, size_t at) const;

  std::string prefix_;
  std::unordered_map<std::string, std::vector<Spelling>> by_start_;
};

// What stands between each pair of single quotes, in a text that need not be valid SQL.
std::vector<std::string> QuotedInSql(std::string_view text);

// Each with the last key before it. Nothing unless the text is an object or an array.
std::optional<std::multimap<std::string, std::string>> StringsOfJson(std::string_view text);

}  // namespace ingot
