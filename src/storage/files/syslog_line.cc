#include "storage/files/syslog_line.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <format>
#include <iterator>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/core/text.h"
#include "base/core/time.h"
#include "base/json/strings.h"

namespace ingot {
namespace {

// The values of each parameter of each element.
using StructuredData = std::map<std::string_view, std::map<std::string_view, std::vector<std::string>>>;

// What it lacks is empty.
struct SyslogFields {
  std::string_view time;
  std::string_view stamp;  // Without a year or a zone.
  std::string_view host;
  std::string_view program;
  std::string_view pid;
  std::string_view msgid;
  StructuredData data;
  std::string_view message;
};

class SyslogCursor {
 public:
  explicit SyslogCursor(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }

  std::string_view Take(size_t bytes) {
    return std::exchange(rest_, rest_.substr(std::min(bytes, rest_.size()))).substr(0, bytes);
  }
  std::string_view TakeUntil(std::string_view ends) { return Take(rest_.find_first_of(ends)); }

  bool Skip(std::string_view text) { return rest_.starts_with(text) && !Take(text.size()).empty(); }
  bool SkipEndOfField() { return rest_.empty() || Skip(" "); }

  std::string_view TakeField() {
    const std::string_view field = TakeUntil(" ");
    Skip(" ");
    return field;
  }

  std::optional<int> TakeNumber(size_t digits_min, size_t digits_max, int greatest) {
    const std::string_view digits = Take(rest_.find_first_not_of("0123456789"));
    int number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (digits.size() < digits_min || digits.size() > digits_max || number > greatest) return std::nullopt;
    return number;
  }

 private:
  std::string_view rest_;
};

// A cast would take a time without a zone for UTC.
bool IsZonedTime(std::string_view text) {
  constexpr size_t kSecondsEnd = 19;
  return ParseTimestamp(text) && text.find_first_of("Zz+-", kSecondsEnd) != std::string_view::npos;
}

bool SkipStamp(SyslogCursor& cursor) {
  constexpr auto kMonths = std::to_array<std::string_view>(
      {"Jan ", "Feb ", "Mar ", "Apr ", "May ", "Jun ", "Jul ", "Aug ", "Sep ", "Oct ", "Nov ", "Dec "});
  constexpr size_t kFractionDigitsMax = 9;
  if (!std::ranges::contains(kMonths, cursor.Take(4))) return false;
  cursor.Skip(" ");
  return cursor.TakeNumber(1, 2, 31).value_or(0) > 0 && cursor.Skip(" ") && cursor.TakeNumber(2, 2, 23) &&
         cursor.Skip(":") && cursor.TakeNumber(2, 2, 59) && cursor.Skip(":") && cursor.TakeNumber(2, 2, 60) &&
         (!cursor.Skip(".") || cursor.TakeNumber(1, kFractionDigitsMax, INT32_MAX));
}

std::optional<std::string> TakeParameterValue(SyslogCursor& cursor) {
  if (!cursor.Skip("=\"")) return std::nullopt;
  for (std::string value; !cursor.rest().empty();) {
    value += cursor.TakeUntil("\\\"");
    if (cursor.Skip("\"")) return value;
    // Before any other character, a backslash stands for itself.
    if (cursor.rest().size() > 1 && std::string_view("\"\\]").contains(cursor.rest()[1])) cursor.Take(1);
    value += cursor.Take(1);
  }
  return std::nullopt;
}

bool TakeStructuredData(SyslogCursor& cursor, StructuredData& data) {
  constexpr std::string_view kNameEnds = " =]\"";
  if (cursor.Skip("-")) return true;
  while (cursor.Skip("[")) {
    const std::string_view id = cursor.TakeUntil(kNameEnds);
    auto& parameters = data[id];
    while (cursor.Skip(" ")) {
      const std::string_view name = cursor.TakeUntil(kNameEnds);
      std::optional<std::string> value = TakeParameterValue(cursor);
      if (name.empty() || !value) return false;
      parameters[name].push_back(std::move(*value));
    }
    if (id.empty() || !cursor.Skip("]")) return false;
  }
  return !data.empty();
}

std::optional<SyslogFields> ParseRfc5424(SyslogCursor cursor) {
  if (!cursor.Skip("1 ")) return std::nullopt;
  SyslogFields fields;
  for (std::string_view* field : {&fields.time, &fields.host, &fields.program, &fields.pid, &fields.msgid}) {
    *field = cursor.TakeField();
    if (field->empty()) return std::nullopt;
    if (*field == "-") *field = "";
  }
  if ((!fields.time.empty() && !IsZonedTime(fields.time)) || !TakeStructuredData(cursor, fields.data) ||
      !cursor.SkipEndOfField())
    return std::nullopt;
  cursor.Skip(kByteOrderMark);
  fields.message = cursor.rest();
  return fields;
}

// As in "sshd[12]: ". Moves the cursor only if there is one.
bool TakeTag(SyslogCursor& cursor, SyslogFields& fields) {
  SyslogCursor tag = cursor;
  const std::string_view program = tag.TakeUntil(" :[");
  const bool has_pid = tag.Skip("[");
  const std::string_view pid = has_pid ? tag.TakeUntil(" ]") : "";
  if (program.empty() || !tag.Skip(has_pid ? "]:" : ":") || !(tag.SkipEndOfField() || has_pid)) return false;
  fields.program = program;
  fields.pid = pid;
  cursor = tag;
  return true;
}

std::optional<SyslogFields> ParseRfc3164(std::string_view text) {
  SyslogFields fields;
  SyslogCursor cursor(text);
  if (SkipStamp(cursor)) {
    fields.stamp = text.substr(0, text.size() - cursor.rest().size());
    if (!cursor.SkipEndOfField()) return std::nullopt;
  } else {
    cursor = SyslogCursor(text);
    fields.time = cursor.TakeField();
    if (!IsZonedTime(fields.time)) return std::nullopt;
  }
  // A program that writes to the local socket leaves the host out.
  if (!TakeTag(cursor, fields)) {
    fields.host = cursor.TakeField();
    TakeTag(cursor, fields);
  }
  fields.message = cursor.rest();
  return fields;
}

// Each of these ends in a comma, which the end of the object or array replaces.

void AppendTextMember(std::string_view key, std::string_view text, std::string& json) {
  AppendJsonString(key, json);
  json += ':';
  AppendJsonString(text, json);
  json += ',';
}

void CloseWith(char bracket, std::string& json) {
  if (json.ends_with(',')) json.pop_back();
  json += bracket;
  json += ',';
}

void AppendStructuredData(const StructuredData& data, std::string& json) {
  json += R"("data":{)";
  for (const auto& [id, parameters] : data) {
    AppendJsonString(id, json);
    json += ":{";
    for (const auto& [name, values] : parameters) {
      AppendJsonString(name, json);
      json += values.size() > 1 ? ":[" : ":";
      for (const std::string& value : values) {
        AppendJsonString(value, json);
        json += ',';
      }
      if (values.size() > 1) CloseWith(']', json);
    }
    CloseWith('}', json);
  }
  CloseWith('}', json);
}

}  // namespace

bool SyslogToJson(std::string_view line, std::string& json) {
  constexpr int kPriorityMax = 191;
  constexpr auto kLevels =
      std::to_array<std::string_view>({"emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"});
  // Senders end a message in any of these ways.
  SyslogCursor cursor(line.substr(0, line.find_last_not_of(std::string_view("\r\n\0", 3)) + 1));
  std::optional<int> priority;
  if (cursor.Skip("<")) {
    priority = cursor.TakeNumber(1, 3, kPriorityMax);
    if (!priority || !cursor.Skip(">")) return false;
  }
  std::optional<SyslogFields> fields = ParseRfc5424(cursor).or_else([&] { return ParseRfc3164(cursor.rest()); });
  if (!fields && !priority) return false;
  if (!fields) fields = SyslogFields{.message = cursor.rest()};

  json = "{";
  if (priority) {
    std::format_to(std::back_inserter(json), R"("facility":{},"severity":{},"level":"{}",)", *priority / 8,
                   *priority % 8, kLevels.at(*priority % 8));
  }
  for (const auto& [key, text] : {std::pair("time", fields->time),
                                  {"stamp", fields->stamp},
                                  {"host", fields->host},
                                  {"program", fields->program},
                                  {"pid", fields->pid},
                                  {"msgid", fields->msgid}}) {
    if (!text.empty()) AppendTextMember(key, text, json);
  }
  if (!fields->data.empty()) AppendStructuredData(fields->data, json);
  AppendTextMember("message", fields->message, json);
  json.back() = '}';
  return true;
}

}  // namespace ingot
