#include "intake/landing/restore.h"

#include <fcntl.h>
#include <unistd.h>

#include <set>

#include "base/core/error.h"
#include "base/core/file.h"
#include "base/core/hash.h"
#include "base/core/limits.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "intake/landing/compare.h"
#include "intake/landing/input_file.h"
#include "intake/landing/new_records.h"
#include "storage/catalog/erasures.h"
#include "storage/files/find_files.h"
#include "storage/files/message_joiner.h"

namespace ingot {
namespace {

constexpr int64_t kPieceBytes = 256 << 10;

constexpr int64_t kBytesBesideLine = 100;

// Before any byte is written.
void CheckAllIsThere(Engine& engine, const Snapshot& snapshot, const Table& table, const Source& source,
                     const std::vector<SourcePart>& parts) {
  const TableState state = snapshot.StateOf(table.id);
  for (const SourcePart& part : parts) {
    if (state.retractions->Hides(part.version)) {
      Fail(ErrorKind::kNotFound, "{} has been retracted; ingot retract --undo brings it back", source.name);
    }
    if (part.version > state.expired_version || part.lines == 0) continue;
    const std::string count = std::format("SELECT count(*) FROM {0} VERSION AS OF {1} WHERE ingest_ms = {1}",
                                          NameInSql(table.name), part.version);
    const int64_t erased = CountErasedRows(engine.catalog().database(), {table.id}, {part.version - 1, part.version});
    if (QueryInteger(engine, snapshot, count) + erased < part.lines) {
      Fail(ErrorKind::kNotFound, "{} cannot be restored, as lines of it have expired under the retention of {}",
           source.name, table.name);
    }
  }
}

}  // namespace

Source GetSourceNamed(Database& database, const Table& table, const std::string& name,
                      std::optional<int64_t> source_version) {
  std::optional<Source> latest = FindSource(database, table.id, name);
  if (!latest && !name.empty()) latest = FindSource(database, table.id, CanonicalName(name));
  if (!latest) Fail(ErrorKind::kNotFound, "{} has no source {}; system.sources lists them", table.name, name);
  const std::optional<Source> source = FindSource(database, table.id, latest->name, source_version);
  if (!source) {
    Fail(ErrorKind::kNotFound, "{} has no version {}; its latest is {}", latest->name, *source_version,
         latest->source_version);
  }
  return *source;
}

void ReadLanded(Engine& engine, const Table& table, const Source& source, int64_t bytes_max,
                const std::function<void(std::string_view)>& write) {
  Snapshot snapshot = engine.catalog().Pin();
  // Lines that were retracted one by one are still the file's.
  std::shared_ptr<const Retractions>& retractions = snapshot.tables[table.id].retractions;
  retractions = std::make_shared<const Retractions>(retractions->versions);
  const std::vector<SourcePart> parts = PartsOf(engine.catalog().database(), source);
  CheckAllIsThere(engine, snapshot, table, source, parts);
  std::string piece;
  const bool has_plain_lines = HasPlainLines(source.layout);
  const auto flush = [&] {
    piece.resize(std::min(std::ssize(piece), bytes_max));
    bytes_max -= std::ssize(piece);
    write(piece);
    piece.clear();
  };
  MessageJoiner messages(source.layout, [&](std::string_view bytes) { piece += bytes; });
  std::set<std::optional<int64_t>> superseded;
  for (const SourcePart& part : parts) superseded.insert(part.supersedes_version);
  // It counts only if the line that it ends is not superseded.
  std::string late_ending;
  for (const SourcePart& part : parts) {
    late_ending = part.supersedes_version ? "" : late_ending + LateEndingOf(part, source.layout);
    if (part.lines == 0) continue;
    piece += std::exchange(late_ending, "");
    // Merges keep no order among segments, so the lines are sorted, a segment's worth at a time.
    const int64_t step = std::max<int64_t>(1, kSegmentBytesMax / (source.bytes / source.lines + kBytesBesideLine));
    for (int64_t first = 1; first <= part.lines; first += step) {
      if (std::ssize(piece) >= bytes_max) return flush();
      // As of the part itself, since fragments that the next file has superseded are still this one's bytes.
      const std::string sql = std::format(
          "SELECT raw, entry, eol, origin_row, line FROM {0} VERSION AS OF {1} WHERE ingest_ms = {1} AND origin_row "
          "BETWEEN {2} AND {3}{4} ORDER BY origin_row",
          NameInSql(table.name), part.version, first, first + step - 1,
          superseded.contains(part.version) ? " AND ends_with(eol, chr(10))" : "");
      ForEachRow(engine, snapshot, sql, [&](ResultRow row) {
        const auto hole = part.holes.empty() ? part.holes.end() : part.holes.find(std::stoll(std::string(*row[3])));
        for (int64_t left = hole != part.holes.end() ? hole->second : 0; left > 0; left -= kPieceBytes) {
          piece.append(std::min<size_t>(left, kPieceBytes), '\0');
          flush();
        }
        if (source.layout.has_messages()) {
          messages.Add(std::stoll(std::string(*row[4])), row[0], *row[1], *row[2]);
        } else {
          piece.append(row[0] ? *row[0] : *row[1]).append(has_plain_lines ? *row[2] : "");
        }
        if (std::ssize(piece) >= kPieceBytes) flush();
      });
    }
  }
  messages.End();
  piece += late_ending;
  flush();
}

int64_t CountErasedLines(Database& database, const Source& source) {
  int64_t lines = 0;
  for (const SourcePart& part : PartsOf(database, source))
    lines += CountErasedRows(database, {source.table_id}, {part.version - 1, part.version});
  return lines;
}

void RestoreSource(Engine& engine, const Table& table, const Source& source,
                   const std::function<void(std::string_view)>& write) {
  Hasher hasher;
  int64_t bytes = 0;
  ReadLanded(engine, table, source, INT64_MAX, [&](std::string_view piece) {
    hasher.Add(piece);
    bytes += std::ssize(piece);
    write(piece);
  });
  if ((bytes != source.bytes || hasher.Digest() != source.hash) &&
      CountErasedLines(engine.catalog().database(), source) == 0) {
    Fail(ErrorKind::kCorrupt, "the rows of {} give {} bytes with hash {}, but {} bytes with hash {} were landed",
         source.name, bytes, hasher.Digest(), source.bytes, source.hash);
  }
}

std::filesystem::path RestoreInto(Engine& engine, const Table& table, const Source& source,
                                  const std::filesystem::path& folder) {
  // Made absolute first, so that no `..` in a name can lead out of the folder.
  std::filesystem::path path = folder / std::filesystem::path("/" + source.name).lexically_normal().relative_path();
  if (FindSource(engine.catalog().database(), table.id, source.name)->id != source.id) {
    path += std::format(".~{}~", source.source_version);
  }
  if (std::filesystem::exists(path)) {
    if (HoldsExactly(InputFile::Open(path), source)) return path;
    Fail(ErrorKind::kAlreadyExists, "{} already exists, with other content", path.native());
  }
  CreateDirectoriesDurably(path.parent_path());
  const std::filesystem::path partial = path.parent_path() / std::format(".ingot-restore-{}", getpid());
  try {
    const File file = File::Open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
    RestoreSource(engine, table, source, [&](std::string_view bytes) { file.Write(bytes); });
    file.Sync();
    if (rename(partial.c_str(), path.c_str()) != 0) FailWithErrno("create", path.native());
  } catch (const Error&) {
    unlink(partial.c_str());
    throw;
  }
  return path;
}

}  // namespace ingot
