#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace ingot {

// What makes a row: a line, a JSON record of any number of lines, a line that a carriage return may end too, or a line
// of a container's output, which Kubernetes' runtimes (CRI) or Docker may have written in several parts.
enum class Splitting { kLines, kJson, kReturns, kCri, kDocker };
constexpr std::array<std::string_view, 5> kSplittingNames = {"lines", "json", "cr", "cri", "docker"};

constexpr std::string_view kUtf8 = "utf-8";

// How a file's bytes become rows.
struct Layout {
  std::string encoding = std::string(kUtf8);  // As EncodingNamed gives it.
  Splitting splitting = Splitting::kLines;
  // If not empty, a regular expression for a message's first line. Any other line continues the message before it.
  std::string multiline;

  bool is_of_container() const { return splitting == Splitting::kCri || splitting == Splitting::kDocker; }
  // Whether a row is a message, which later lines may add to. See MessageReader.
  bool has_messages() const { return is_of_container() || !multiline.empty(); }

  auto operator<=>(const Layout&) const = default;
};

// What the user has said of it. The rest is told from the file.
struct LayoutChoice {
  std::optional<std::string> encoding;
  std::optional<Splitting> splitting;
  std::optional<std::string> multiline;

  bool empty() const { return !encoding && !splitting && !multiline; }
};

}  // namespace ingot
