#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "landing/misfits.h"
#include "landing/recognize.h"
#include "writer/run.h"

namespace ingot {

struct LandOptions {
  bool append_edited = false;  // Land an edited file whole, as its source's next version.
  bool dry_run = false;
  // For the caller: retract what was landed of an edited file, or of one landed in another layout, and try again.
  bool replace_edited = false;
  std::set<std::string> previous;  // The runs that the landings follow.
  LayoutChoice layout;
  // If set, a new file is read while earlier ones are still being landed, and this waits until they have been.
  std::function<void()> await_turn;
  // If the caller can open the file again: a version that its source had before it was opened, or 0.
  std::optional<int64_t> known_version;
};

// A last line that was landed unterminated and has now been replaced.
struct SupersededLine {
  int64_t line = 0;
  int64_t version = 0;
  std::string tid;
  int64_t origin_row = 0;
};

struct LandedFile {
  FileState state = FileState::kNew;
  int64_t source_version = 1;
  bool refused = false;  // It was edited, and the options do not say what to do.
  int64_t lines = 0;     // Added, as are the bytes, which are uncompressed.
  int64_t bytes = 0;
  std::string original;  // The source that it is a renamed file or a copy of.
  std::optional<SupersededLine> superseded;
  Layout layout;
  std::optional<Layout> wanted_layout;  // If that is another, as the file began to be landed in `layout`.
  Misfits misfits;
  // If nothing was landed because another process may have landed a later state of the file: the source's version.
  std::optional<int64_t> overtaken_by;
};

// Adds what is new in `file` to a bronze table, in one commit and in bounded memory. `progress` is told how many of the
// file's own bytes have been read.
LandedFile LandFile(const RunServices& services, const Table& table, const InputFile& file, const LandOptions& options,
                    const std::function<void(int64_t)>& progress);

}  // namespace ingot
