#pragma once

#include <string>
#include <string_view>

namespace ingot {

// Sets `json` to an object of the fields that a syslog message has, in one of these forms, each with or without <PRI>:
//   RFC 5424  1 2026-03-01T12:00:00Z host program pid msgid [id name="value"] message
//   RFC 3164  Mar  1 12:00:00 host program[pid]: message
//   rsyslog   2026-03-01T12:00:00+01:00 host program[pid]: message
// After a <PRI>, anything else is all message. False if it is none of these. `line` must be valid UTF-8.
bool SyslogToJson(std::string_view line, std::string& json);

}  // namespace ingot
