#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/json/extractor.h"
#include "storage/files/layout.h"

namespace ingot {

// What a container wrote, with what its runtime noted of it.
struct ContainerOutput {
  std::string_view time;  // As written.
  int64_t time_us = 0;
  bool is_stderr = false;
  std::string_view log;     // Without a last newline.
  bool is_partial = false;  // Its last line goes on in the stream's next output.
  std::string_view attrs;   // Docker's, as JSON. Empty if there are none.
};

// Reads and writes the lines of a container's log file, and the entries that they become:
//   CRI     2026-03-01T12:00:00.5Z stdout F text
//   Docker  {"log":"text\n","stream":"stdout","time":"2026-03-01T12:00:00.5Z"}
//   entry   {"time":"2026-03-01T12:00:00.5Z","stream":"stdout","log":"text"}
// What it returns lasts until the next call, and no longer than the argument.
class ContainerFormat {
 public:
  explicit ContainerFormat(Splitting splitting);

  std::optional<ContainerOutput> ParseLine(std::string_view content);
  std::optional<ContainerOutput> ParseEntry(std::string_view entry);

  // As the runtime would write it, less the ending. A row whose line this gives back has no `raw`, so this is part of
  // the on-disk format.
  void AppendLine(const ContainerOutput& output, std::string& out) const;
  // `log` must be valid UTF-8.
  static void AppendEntry(const ContainerOutput& output, std::string& out);

 private:
  bool is_docker_;
  JsonExtractor extractor_;
  std::string valid_;
  std::string unescaped_;
};

}  // namespace ingot
