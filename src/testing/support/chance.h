#pragma once

#include <cstdlib>
#include <random>
#include <string>
#include <vector>

namespace ingot {

class Chance {
 public:
  explicit Chance(uint64_t seed) : random_(seed) {}

  int Below(size_t limit) { return static_cast<int>(random_() % limit); }
  const std::string& Among(const std::vector<std::string>& choices) { return choices[Below(choices.size())]; }

 private:
  std::mt19937_64 random_;
};

// How many seeds a random test takes: what an environment variable asks for, or else its usual few.
inline int SeedsAskedBy(const char* variable, int usual) {
  const char* asked = std::getenv(variable);
  return asked != nullptr ? std::stoi(asked) : usual;
}

}  // namespace ingot
