// A line, read as logfmt and as syslog. What either makes of it must be a JSON object, and logfmt must give back any
// text that is quoted for it.
#include "base/core/text.h"
#include "base/json/extractor.h"
#include "base/json/strings.h"
#include "storage/files/logfmt.h"
#include "storage/files/syslog_line.h"
#include "testing/support/fuzzing.h"

namespace ingot {

void Fuzz(std::string_view input) {
  const std::string line = ToValidUtf8(input);
  const JsonPath message_path = {"message"};
  JsonExtractor extractor({&message_path, 1});
  JsonSpan message;
  std::string json;
  const auto is_object = [&] {
    return IsValidUtf8(json) && extractor.Extract(json, {&message, 1}) == JsonKind::kObject;
  };
  if (LogfmtToJson(line, json)) Check(is_object());
  if (SyslogToJson(line, json)) {
    Check(is_object() && message.size >= 2);
    std::string scratch;
    Check(line.contains(UnescapeJson(message.In(json).substr(1, message.size - 2), scratch)));
  }
  std::string quoted;
  AppendJsonString(line, quoted);
  Check(LogfmtToJson("k=" + quoted, json) && json == "{\"k\":" + quoted + "}");
}

}  // namespace ingot
