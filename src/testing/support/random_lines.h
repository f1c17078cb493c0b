#pragma once

#include <random>
#include <string>
#include <vector>

namespace ingot {

// Lines that are mostly JSON objects of a few shapes, as logs are, with everything that JSON allows in them, and much
// that it does not. Their keys are a, b, c, n, t and é, at any depth, and now and then one that does not repeat. They
// are UTF-8 without line breaks, unless `with_any_bytes`.
std::vector<std::string> RandomLines(std::mt19937_64& random, size_t count, bool with_any_bytes);

}  // namespace ingot
