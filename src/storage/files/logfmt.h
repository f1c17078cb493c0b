#pragma once

#include <string>
#include <string_view>

namespace ingot {

// Sets `json` to an object of the pairs in a line such as `level=info msg="a b" cached`. A value is a string, and a key
// without one is true. Of a key that repeats, the last counts. False if the line has no pair, or is malformed. `line`
// must be valid UTF-8.
bool LogfmtToJson(std::string_view line, std::string& json);

}  // namespace ingot
