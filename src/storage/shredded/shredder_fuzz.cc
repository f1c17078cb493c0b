// A JSON path, and then lines, all parted by newlines. What is read back must be what the lines themselves give.
#include <ranges>

#include "storage/shredded/outline.h"
#include "testing/support/fuzzing.h"
#include "testing/support/shredding_faults.h"

namespace ingot {

void Fuzz(std::string_view input) {
  std::vector<std::string_view> lines;
  for (const auto line : std::views::split(input, '\n')) lines.emplace_back(line);
  if (lines.size() < 2 || lines.size() > kShreddedRowsMax) return;
  std::vector<JsonPath> paths = {{"a"}, {"a", "b"}};
  Accepts([&] { paths.push_back(ParseJsonPath(lines.front())); });
  const std::optional<std::string> fault = FaultInShredding(std::span(lines).subspan(1), paths);
  if (fault) throw std::logic_error(*fault);
}

}  // namespace ingot
