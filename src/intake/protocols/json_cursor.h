#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/core/error.h"
#include "base/core/limits.h"
#include "base/core/text.h"
#include "base/json/scanner.h"

namespace ingot {

// Reads JSON in place, a value at a time. Unlike simdjson it lets bytes that are not UTF-8 through, as shippers do.
// What is not as expected fails with kInvalid.
class JsonCursor {
 public:
  explicit JsonCursor(std::string_view json) : JsonCursor(json, json) {}
  // Errors count bytes from the start of `document`.
  JsonCursor(std::string_view part, std::string_view document)
      : origin_(document.data()), at_(part.data()), end_(at_ + part.size()) {}

  const char* position() const { return at_; }

  // The first byte of what comes next, or zero at the end.
  char Peek() {
    at_ = AfterJsonBlanks(at_, end_);
    return at_ < end_ ? *at_ : '\0';
  }

  bool Take(char mark) {
    if (Peek() != mark) return false;
    ++at_;
    return true;
  }

  void Expect(char mark, std::string_view what) {
    if (!Take(mark)) Expected(what);
  }

  void ExpectEnd() {
    if (Peek(); at_ != end_) Expected("the end");
  }

  // Any value, as written.
  std::string_view Value() {
    Peek();
    const char* after = AfterJsonValue(at_, end_, kJsonDepthMax);
    if (after == nullptr) Expected(std::format("valid JSON, at most {} levels deep,", kJsonDepthMax));
    return {std::exchange(at_, after), after};
  }

  // The result lies in the document or in `scratch`.
  std::string_view String(std::string& scratch, std::string_view what = "a string") {
    bool has_escape = false;
    const char* after = Peek() == '"' ? AfterJsonString(at_ + 1, end_, has_escape) : nullptr;
    if (after == nullptr) Expected(what);
    const std::string_view written(std::exchange(at_, after) + 1, after - 1);
    if (!has_escape) return written;
    const std::string_view text = UnescapeJson(written, scratch);
    has_lost_text_ |= text.contains("\uFFFD") && (written.contains("\\ud") || written.contains("\\uD"));
    return text;
  }

  // A string's text, or any other value as written.
  std::string_view Text(std::string& scratch) { return Peek() == '"' ? String(scratch) : Value(); }

  // Whether a string since the last call may have had half a surrogate pair, which reads as U+FFFD.
  bool TakeLoss() { return std::exchange(has_lost_text_, false); }

  // Each call of `read` is given a key, and must read its value.
  void Members(std::string_view what, const auto& read) {
    Expect('{', what);
    if (Take('}')) return;
    std::string scratch;
    do {
      const std::string_view key = String(scratch, "a key");
      Expect(':', "':'");
      read(key);
    } while (Take(','));
    Expect('}', "',' or '}'");
  }

  void Items(std::string_view what, const auto& read) {
    Expect('[', what);
    if (Take(']')) return;
    do {
      read();
    } while (Take(','));
    Expect(']', "',' or ']'");
  }

  [[noreturn]] void Expected(std::string_view what) const {
    Fail(ErrorKind::kInvalid, "expected {} at byte {}", what, at_ - origin_ + 1);
  }

 private:
  const char* origin_;
  const char* at_;
  const char* end_;
  bool has_lost_text_ = false;
};

}  // namespace ingot
