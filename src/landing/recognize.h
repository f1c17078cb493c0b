#pragma once

#include <optional>

#include "catalog/sources.h"
#include "landing/input_file.h"

namespace ingot {

// How a file stands to what a table already has.
enum class FileState {
  kNew,
  kUnchanged,
  kGrown,
  kRotated,  // Another file under a known name.
  kEdited,
  kRenamed,    // Begins with the bytes of a source that has left its place in the same folder.
  kCopy,       // Begins with the bytes of any other source.
  kRetracted,  // Has just the bytes of a source that was retracted.
};

struct Recognition {
  FileState state = FileState::kNew;
  std::optional<Source> latest;    // Under the file's own name.
  std::optional<Source> original;  // If it is renamed or a copy.
  Layout layout;                   // By the file and the choice alone.
};

Recognition Recognize(Database& database, int64_t table_id, const InputFile& file, const LayoutChoice& choice);

// For a file that is still being written: leaves out its unfinished last line. False if it is best left for later, as
// that would leave nothing, or less than has been landed.
bool HoldBackFragment(Database& database, int64_t table_id, InputFile& file, const LayoutChoice& choice);

bool HoldsExactly(const InputFile& file, const Source& source);

}  // namespace ingot
