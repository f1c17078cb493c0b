#include "base/json/scanner.h"

#include "base/core/text.h"

namespace ingot {
namespace {

const char* AfterDigits(const char* at, const char* end) {
  const char* const start = at;
  while (at < end && IsDigit(*at)) ++at;
  return at > start ? at : nullptr;
}

const char* AfterNumber(const char* at, const char* end) {
  if (*at == '-') ++at;
  at = at < end && *at == '0' ? at + 1 : AfterDigits(at, end);
  if (at != nullptr && at < end && *at == '.') at = AfterDigits(at + 1, end);
  if (at == nullptr || at == end || (*at != 'e' && *at != 'E')) return at;
  ++at;
  return AfterDigits(at < end && (*at == '+' || *at == '-') ? at + 1 : at, end);
}

const char* AfterWord(const char* at, const char* end, std::string_view word) {
  return std::string_view(at, end).starts_with(word) ? at + word.size() : nullptr;
}

// With its colon, and the blanks after that.
const char* AfterKey(const char* at, const char* end) {
  bool has_escape = false;
  at = at < end && *at == '"' ? AfterJsonString(at + 1, end, has_escape) : nullptr;
  if (at == nullptr) return nullptr;
  at = AfterJsonBlanks(at, end);
  return at < end && *at == ':' ? AfterJsonBlanks(at + 1, end) : nullptr;
}

const char* AfterItems(const char* at, const char* end, char closing, int depth) {
  if (depth == 0) return nullptr;
  at = AfterJsonBlanks(at + 1, end);
  if (at < end && *at == closing) return at + 1;
  while (true) {
    if (closing == '}') at = AfterKey(at, end);
    if (at != nullptr) at = AfterJsonValue(at, end, depth - 1);
    if (at == nullptr) return nullptr;
    at = AfterJsonBlanks(at, end);
    if (at == end || *at != ',') return at < end && *at == closing ? at + 1 : nullptr;
    at = AfterJsonBlanks(at + 1, end);
  }
}

}  // namespace

const char* AfterJsonValue(const char* at, const char* end, int depth) {
  if (at == end) return nullptr;
  bool has_escape = false;
  switch (*at) {
    case '"':
      return AfterJsonString(at + 1, end, has_escape);
    case '{':
      return AfterItems(at, end, '}', depth);
    case '[':
      return AfterItems(at, end, ']', depth);
    case 't':
      return AfterWord(at, end, "true");
    case 'f':
      return AfterWord(at, end, "false");
    case 'n':
      return AfterWord(at, end, "null");
    default:
      return AfterNumber(at, end);
  }
}

}  // namespace ingot
