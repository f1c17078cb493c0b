#pragma once

#include <functional>
#include <string_view>

namespace ingot {

// While it lives, an error of this thread suggests only those names in place of a wrong one that `may_suggest` passes.
class LimitedSuggestions {
 public:
  explicit LimitedSuggestions(std::function<bool(std::string_view)> may_suggest);
  LimitedSuggestions(const LimitedSuggestions&) = delete;
  LimitedSuggestions& operator=(const LimitedSuggestions&) = delete;
  ~LimitedSuggestions();

  static bool Allow(std::string_view name);

 private:
  std::function<bool(std::string_view)> may_suggest_;
  const LimitedSuggestions* outer_;
};

}  // namespace ingot
