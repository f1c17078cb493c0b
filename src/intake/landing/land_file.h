#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "intake/landing/format_warnings.h"
#include "intake/landing/recognize.h"
#include "storage/writer/run.h"

namespace ingot {

// What to do with a file that may or may not be one that has been landed.
enum class Copies { kLand, kSkip };

struct LandOptions {
  bool append_edited = false;  // Land an edited file whole, as its source's next version.
  bool dry_run = false;
  // For the caller: put an edited file, or one landed in another layout, in the place of what was landed of it.
  bool replace_edited = false;
  std::set<std::string> previous;  // The runs that the landings follow.
  LayoutChoice layout;
  std::optional<Copies> copies;  // Without it, such a file is refused.
};

// One try at landing one file.
struct LandAttempt {
  FileContext context;
  // It is not named but lies among a named file's rotations, and is landed only if it goes on from a source.
  bool is_only_if_known = false;
  bool is_replacement = false;  // An edited file is landed hidden, and its source stays as it is.
  int64_t lake_version = 0;     // Before the file was opened.
  // If set, a new file is read while earlier ones are still being landed, and this waits until they have been.
  std::function<void()> await_turn;
  std::function<void(int64_t)> progress;  // Told how many of the file's own bytes have been read.
};

struct LandedFile {
  FileState state = FileState::kNew;
  int64_t source_version = 1;
  bool refused = false;  // It was or may have been edited, or is a twin, and the options do not say what to do.
  int64_t lines = 0;     // Added, as are the bytes, which are uncompressed.
  int64_t bytes = 0;
  std::optional<Source> known;  // That its state is about.
  bool is_exact = false;        // It has just the bytes of that.
  // Of a replacement, whose rows are hidden: what the commit that shows them must do too.
  std::optional<SourceMove> pending_move;
  Layout layout;
  std::optional<Layout> wanted_layout;  // If that is another, as the file began to be landed in `layout`.
  int64_t erased_lines = 0;             // That it left out.
  FormatWarnings format_warnings;
};

// Adds what is new in `file` to a bronze table, in one commit and in bounded memory. Fails with kConflict if the file
// or the table's record of it changes meanwhile: open it again.
LandedFile LandFile(const RunServices& services, Engine& engine, const Table& table, InputFile& file,
                    const LandOptions& options, const LandAttempt& attempt);

}  // namespace ingot
