#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/json/path.h"

namespace ingot {

// Shreds the lines, and tells of the first thing that differs from what the lines themselves give: the lines, the
// values at the paths, their numbers and bounds, and the words.
std::optional<std::string> FaultInShredding(std::span<const std::string_view> lines, std::span<const JsonPath> paths);

}  // namespace ingot
