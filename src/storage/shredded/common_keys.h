#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "storage/shredded/outline.h"

namespace ingot {

// The keys that are worth columns: those that come twice in a sample of the lines, and the commonest if they are too
// many. Keys that are ids thus stay part of a value.
std::vector<Outline::Key> CommonKeysOf(std::span<const std::string_view> lines);

}  // namespace ingot
