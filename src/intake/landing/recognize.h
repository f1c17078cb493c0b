#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "engine/query/engine.h"
#include "intake/landing/input_file.h"
#include "storage/catalog/sources.h"

namespace ingot {

// The source of piped input that was given no name.
constexpr std::string_view kUnnamedSource = "-";

// How a file stands to what a table already has.
enum class FileState {
  kNew,
  kUnchanged,
  kGrown,
  kRotated,  // Another file under a known name.
  kEdited,
  kRenamed,    // A source's file under another name, or what rotation has made of it.
  kCopy,       // All its bytes are in a source, of which it is known to be a copy.
  kRetracted,  // Has just the bytes of a source that was retracted.
  kCopying,    // A copy of a file that is still in its place, and may have lines that are not yet landed from there.
  kTwin,       // May be a source's file or another, and nothing shows which.
};

// What the caller knows of a file, besides its content.
struct FileContext {
  // The files that are being landed too, and of which its name makes it a rotation.
  std::vector<std::filesystem::path> originals;
  // The file that its log was written to before it, if that is being landed too.
  std::optional<std::filesystem::path> predecessor;
  // For the rest, what watching it has shown.
  bool is_watched = false;  // So a long file that is the same near the end of what was landed is taken to be the same.
  bool is_being_written = false;
  bool was_truncated = false;
  bool has_departed = false;  // It is held open, and its name is another file's by now, or none's.
};

struct Recognition {
  FileState state = FileState::kNew;
  std::optional<Source> latest;   // Under the file's own name.
  std::optional<Source> of_file;  // The last that was read from this very file.
  std::optional<Source> known;    // That the state is about. Nothing if the file is new or rotated.
  Layout layout;                  // By the file and the choice alone.
  bool is_exact = false;          // It has just the bytes of `known`.
  std::string hash;               // Of a copy.
};

// Whether its stamp shows that there is nothing to land, so that it need not be read.
bool IsKnownByStamp(Database& database, int64_t table_id, const InputFile& file);

// `expects_edits` says that another file with a known name and first line is an edit, however little else it shares.
Recognition Recognize(Engine& engine, const Table& table, const InputFile& file, const LayoutChoice& choice,
                      const FileContext& context, bool expects_edits);

}  // namespace ingot
