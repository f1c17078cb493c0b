#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <map>

#include "storage/catalog/retractions.h"
#include "storage/db/database.h"
#include "storage/files/layout.h"

// The catalog's record of what has been landed.
namespace ingot {

// What a file's metadata said when it was last read. A pipe has none of it, and an object only a stamp.
struct FileMarks {
  std::string stamp;  // While the file gives this stamp, it need not be read. Empty if it had only just changed.
  std::string id;     // The same under any name. See InputFile.
  int64_t modified_ns = 0;

  bool operator==(const FileMarks&) const = default;
};

// One version of one file in one table: the cursor that landing moves. Sizes and hashes are of uncompressed bytes.
struct Source {
  int64_t id = 0;  // Zero until it is stored.
  int64_t table_id = 0;
  std::string name;
  int64_t source_version = 1;
  std::optional<int64_t> continues_id;  // The source that holds its first bytes, landed under an earlier name.
  int64_t bytes = 0;
  std::string hash;
  int64_t lines = 0;
  int64_t head_bytes = 0;  // The first line, without its ending.
  std::string head_hash;
  int64_t fragment_bytes = 0;    // Of a last line that has no newline yet, or from the first message that may yet grow.
  int64_t last_row_version = 0;  // The commit that holds the last line.
  int64_t version = 0;           // The last commit that moved this cursor.
  FileMarks file;
  bool continued = false;    // Another source carries on from this one, which therefore never grows again.
  Layout layout;             // Unless that is lines, `lines` here and in its parts counts records or messages.
  std::string resume_point;  // See ResumePoint. Empty for a short file.
};

// What one commit added to a source.
struct SourcePart {
  std::string tid;
  int64_t version = 0;
  int64_t first_line = 1;
  int64_t lines = 0;
  // The ending of the line before, which had been landed without it. In hex, unless the layout HasPlainLines.
  std::string late_ending;
  // The commit whose fragments this part's first `superseding_rows` replace. Only a message's may be another source's.
  std::optional<int64_t> supersedes_version;
  // The NULs that stand before some of its rows and are not in them, by `origin_row`.
  std::map<int64_t, int64_t> holes;
  int64_t superseding_rows = 1;
  // By `origin_row`, its messages that may yet grow. Without messages, only the last row can be a fragment.
  std::vector<int64_t> fragment_rows;
};

struct Supersession {
  int64_t fragment_version;
  int64_t version;
  int64_t rows = 1;  // So many of that version's first rows stand for the fragments.
};

// The origins of the rows that a landing which has been superseded left unfinished.
std::vector<std::pair<std::string, int64_t>> FragmentsOf(Database& database, int64_t table_id, int64_t version);

struct SourceLine {
  std::string source;
  int64_t line;
};

// The latest version, unless one is given.
std::optional<Source> FindSource(Database& database, int64_t table_id, const std::string& name,
                                 std::optional<int64_t> source_version = std::nullopt);
Source GetSource(Database& database, int64_t id);

// The latest that was read from a file, under any name.
std::optional<Source> FindSourceOfFile(Database& database, int64_t table_id, const std::string& file_id);

// The version of the first commit that landed anything under a name, even an empty file.
std::optional<int64_t> FirstLandingOf(Database& database, int64_t table_id, const std::string& name);

// The same file under its latest name, which may be `source` itself.
Source LastContinuationOf(Database& database, Source source);

// Every version of every source, by name and version.
std::vector<Source> AllSources(Database& database, int64_t table_id);

// The sources that a file could begin with, given the hash of its first line.
std::vector<Source> SourcesBeginningLike(Database& database, int64_t table_id, const std::string& head_hash);

// Whether the landing that last added to it is among a table's retracted ones.
inline bool IsRetracted(const Source& source, const Retractions& retractions) {
  return retractions.Hides(source.version);
}

// In order, beginning with those of the sources that it continues.
std::vector<SourcePart> PartsOf(Database& database, const Source& source);

std::vector<Supersession> Supersessions(Database& database, int64_t table_id);
// Those that hide their fragments, of which each has at most one. A message that began in another file is cut back to
// its fragment there when the file that completed it is retracted.
std::vector<Supersession> SupersessionsInForce(Database& database, int64_t table_id, const Retractions& retractions);

struct RecordLanding {
  int64_t table_id;
  int64_t version;
};

// If a run landed JSON records or messages, whose lines only their rows can tell.
std::optional<RecordLanding> FindRecordLanding(Database& database, const std::string& tid);

// Where a row began, if its origin is any other landing.
std::optional<SourceLine> FindOrigin(Database& database, const std::string& tid, int64_t origin_row);

// Changes nothing if the source has moved on.
void SetFileMarks(Database& database, const Source& source, const FileMarks& marks);

// A file that was not landed, since a source has all its bytes.
struct SkippedCopy {
  std::string name;
  std::string hash;
  std::string file_stamp;
  int64_t source_id = 0;

  bool operator==(const SkippedCopy&) const = default;
};

std::optional<SkippedCopy> FindSkippedCopy(Database& database, int64_t table_id, const std::string& name);
std::vector<SkippedCopy> SkippedCopiesOf(Database& database, const Source& source);
void RecordSkippedCopy(Database& database, int64_t table_id, const SkippedCopy& copy);

// For the commit: stores `source` as it is after `part`, or fails with kConflict if it, or the source it continues, is
// not at `relied_on_version` any more.
void MoveSource(Database& database, Source source, const SourcePart& part, int64_t relied_on_version);

struct LandedLines {
  std::string source;
  int64_t source_version;
  int64_t first;
  int64_t last;
};

// Of each file, by the commits from one version to another.
std::vector<LandedLines> LinesLandedIn(Database& database, int64_t table_id, int64_t first_version,
                                       int64_t last_version);

// For a retracted file: `land` no longer knows its content, and so takes it again.
void ForgetContent(Database& database, const Source& source);

}  // namespace ingot
