#include "storage/catalog/sources.h"

#include <algorithm>
#include <utility>

#include <format>
#include <ranges>
#include <set>

#include "base/core/error.h"
#include "base/core/limits.h"
#include "base/core/text.h"

namespace ingot {
namespace {

Splitting SplittingNamed(const std::string& name) {
  return static_cast<Splitting>(std::ranges::find(kSplittingNames, name) - kSplittingNames.begin());
}

std::vector<Source> SelectSources(Database& database, std::string_view rest, const std::vector<Cell>& parameters) {
  constexpr std::string_view kSelect = R"(
      SELECT id, table_id, name, source_version, continues_id, bytes, hash, lines, head_bytes, head_hash,
             fragment_bytes, last_row_version, version, file_stamp,
             (SELECT count(*) FROM sources AS later WHERE later.continues_id = sources.id),
             encoding, splitting, file_id, modified_ns, resume_point, multiline
        FROM sources )";
  std::vector<Source> sources;
  for (const Row& row : database.Query(std::string(kSelect).append(rest), parameters)) {
    sources.push_back({row.Int(0),
                       row.Int(1),
                       row.Text(2),
                       row.Int(3),
                       row.OptionalInt(4),
                       row.Int(5),
                       row.Text(6),
                       row.Int(7),
                       row.Int(8),
                       row.Text(9),
                       row.Int(10),
                       row.Int(11),
                       row.Int(12),
                       {row.Text(13), row.Text(17), row.Int(18)},
                       row.Int(14) > 0,
                       {row.Text(15), SplittingNamed(row.Text(16)), row.Text(20)},
                       row.Text(19)});
  }
  return sources;
}

std::vector<SkippedCopy> SelectCopies(Database& database, std::string_view where, const std::vector<Cell>& parameters) {
  std::vector<SkippedCopy> copies;
  for (const Row& row : database.Query(
           std::format("SELECT name, hash, file_stamp, source_id FROM skipped_copies WHERE {}", where), parameters))
    copies.push_back({row.Text(0), row.Text(1), row.Text(2), row.Int(3)});
  return copies;
}

// As in "1:65536 9:131072".
std::string EncodeHoles(const std::map<int64_t, int64_t>& holes) {
  return Join(holes | std::views::transform([](auto hole) { return std::format("{}:{}", hole.first, hole.second); }),
              " ");
}

std::map<int64_t, int64_t> DecodeHoles(std::string_view text) {
  std::map<int64_t, int64_t> holes;
  for (const std::string& hole : Split(text, ' '))
    holes[std::stoll(hole)] = std::stoll(hole.substr(hole.find(':') + 1));
  return holes;
}

// As in "7 9".
std::string EncodeRows(const std::vector<int64_t>& rows) {
  return Join(rows | std::views::transform([](int64_t row) { return std::to_string(row); }), " ");
}

std::vector<int64_t> DecodeRows(std::string_view text) {
  std::vector<int64_t> rows;
  for (const std::string& row : Split(text, ' ')) rows.push_back(std::stoll(row));
  return rows;
}

// For the sources whose rows are not one line each.
constexpr std::string_view kHasRecords = "(splitting NOT IN ('lines', 'cr') OR multiline <> '')";

bool IsStillCurrent(Database& database, const Source& source, int64_t relied_on_version) {
  if (source.id == 0) {
    const std::optional<Source> latest = FindSource(database, source.table_id, source.name);
    if ((latest ? latest->source_version : 0) != source.source_version - 1) return false;
  }
  if (source.id == 0 && !source.continues_id) {
    // Another process may have landed the same file under another name.
    const auto same =
        source.file.id.empty() ? std::nullopt : FindSourceOfFile(database, source.table_id, source.file.id);
    return (same ? same->version : 0) == relied_on_version;
  }
  const std::vector<Source> base =
      SelectSources(database, "WHERE id = $1", {source.id == 0 ? *source.continues_id : source.id});
  return !base.empty() && base.front().version == relied_on_version && !base.front().continued;
}

}  // namespace

std::optional<Source> FindSource(Database& database, int64_t table_id, const std::string& name,
                                 std::optional<int64_t> source_version) {
  const std::vector<Source> found = SelectSources(database,
                                                  R"(WHERE table_id = $1 AND name = $2
                                                       AND source_version = coalesce($3, source_version)
                                                     ORDER BY source_version DESC LIMIT 1)",
                                                  {table_id, name, Nullable(source_version)});
  return found.empty() ? std::nullopt : std::optional(found.front());
}

Source GetSource(Database& database, int64_t id) { return SelectSources(database, "WHERE id = $1", {id}).at(0); }

std::optional<Source> FindSourceOfFile(Database& database, int64_t table_id, const std::string& file_id) {
  const std::vector<Source> found =
      SelectSources(database, "WHERE table_id = $1 AND file_id = $2 ORDER BY id DESC LIMIT 1", {table_id, file_id});
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::optional<int64_t> FirstLandingOf(Database& database, int64_t table_id, const std::string& name) {
  constexpr std::string_view kSelect = R"(
      SELECT min(version) FROM source_parts
       WHERE source_id = (SELECT id FROM sources WHERE table_id = $1 AND name = $2 AND source_version = 1))";
  return database.Query(kSelect, {table_id, name}).at(0).OptionalInt(0);
}

Source LastContinuationOf(Database& database, Source source) {
  while (source.continued) source = SelectSources(database, "WHERE continues_id = $1", {source.id}).at(0);
  return source;
}

std::vector<Source> AllSources(Database& database, int64_t table_id) {
  return SelectSources(database, "WHERE table_id = $1 ORDER BY name, source_version", {table_id});
}

std::vector<Source> SourcesBeginningLike(Database& database, int64_t table_id, const std::string& head_hash) {
  std::vector<Source> sources =
      SelectSources(database, "WHERE table_id = $1 AND head_hash = $2 AND bytes > 0 ORDER BY id DESC LIMIT $3",
                    {table_id, head_hash, kLookalikeSourcesMax});
  // A first line that was cut short has another hash than the whole line.
  std::ranges::move(
      SelectSources(database, "WHERE table_id = $1 AND lines = 1 AND fragment_bytes > 0 ORDER BY id DESC LIMIT $2",
                    {table_id, kLookalikeSourcesMax}),
      std::back_inserter(sources));
  return sources;
}

std::vector<SourcePart> PartsOf(Database& database, const Source& source) {
  constexpr std::string_view kSelect = R"(
      SELECT tid, version, first_line, lines, late_ending, supersedes_version, holes, superseding_rows, fragment_rows
        FROM source_parts WHERE source_id = $1 AND version <= $2)";
  std::vector<SourcePart> parts;
  for (std::optional<int64_t> id = source.id; id; id = GetSource(database, *id).continues_id) {
    for (const Row& row : database.Query(kSelect, {*id, source.version})) {
      parts.push_back({row.Text(0), row.Int(1), row.Int(2), row.Int(3), row.Text(4), row.OptionalInt(5),
                       DecodeHoles(row.Text(6)), row.Int(7), DecodeRows(row.Text(8))});
    }
  }
  std::ranges::sort(parts, {}, &SourcePart::version);
  return parts;
}

std::vector<Supersession> Supersessions(Database& database, int64_t table_id) {
  constexpr std::string_view kSelect = R"(
      SELECT supersedes_version, version, superseding_rows FROM source_parts
       WHERE table_id = $1 AND supersedes_version IS NOT NULL ORDER BY version)";
  std::vector<Supersession> found;
  for (const Row& row : database.Query(kSelect, {table_id})) found.push_back({row.Int(0), row.Int(1), row.Int(2)});
  return found;
}

std::vector<Supersession> SupersessionsInForce(Database& database, int64_t table_id, const Retractions& retractions) {
  std::vector<Supersession> in_force;
  std::set<int64_t> hidden;
  for (const Supersession& supersession : Supersessions(database, table_id)) {
    if (!retractions.Hides(supersession.version) && hidden.insert(supersession.fragment_version).second)
      in_force.push_back(supersession);
  }
  return in_force;
}

std::vector<std::pair<std::string, int64_t>> FragmentsOf(Database& database, int64_t table_id, int64_t version) {
  const Row part = database
                       .Query("SELECT tid, lines, fragment_rows FROM source_parts WHERE table_id = $1 AND version = $2",
                              {table_id, version})
                       .at(0);
  std::vector<std::pair<std::string, int64_t>> origins;
  for (const int64_t row : DecodeRows(part.Text(2))) origins.emplace_back(part.Text(0), row);
  if (origins.empty()) origins.emplace_back(part.Text(0), part.Int(1));
  return origins;
}

std::optional<RecordLanding> FindRecordLanding(Database& database, const std::string& tid) {
  constexpr std::string_view kSelect = R"(
      SELECT sources.table_id, source_parts.version FROM source_parts JOIN sources ON id = source_id
       WHERE tid = $1 AND {})";
  const std::vector<Row> rows = database.Query(std::format(kSelect, kHasRecords), {tid});
  if (rows.empty()) return std::nullopt;
  return RecordLanding{rows.front().Int(0), rows.front().Int(1)};
}

std::optional<SourceLine> FindOrigin(Database& database, const std::string& tid, int64_t origin_row) {
  constexpr std::string_view kSelect = R"(
      SELECT name, first_line FROM source_parts JOIN sources ON id = source_id
       WHERE tid = $1 AND $2 <= source_parts.lines AND NOT {})";
  const std::vector<Row> rows = database.Query(std::format(kSelect, kHasRecords), {tid, origin_row});
  if (rows.empty()) return std::nullopt;
  return SourceLine{rows.front().Text(0), rows.front().Int(1) + origin_row - 1};
}

void SetFileMarks(Database& database, const Source& source, const FileMarks& marks) {
  database.Transaction(Access::kNote, [&] {
    database.Query("UPDATE sources SET file_stamp = $3, file_id = $4, modified_ns = $5 WHERE id = $1 AND version = $2",
                   {source.id, source.version, marks.stamp, marks.id, marks.modified_ns});
  });
}

std::optional<SkippedCopy> FindSkippedCopy(Database& database, int64_t table_id, const std::string& name) {
  const std::vector<SkippedCopy> found = SelectCopies(database, "table_id = $1 AND name = $2", {table_id, name});
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::vector<SkippedCopy> SkippedCopiesOf(Database& database, const Source& source) {
  return SelectCopies(database, "source_id = $1", {source.id});
}

void RecordSkippedCopy(Database& database, int64_t table_id, const SkippedCopy& copy) {
  database.Transaction(Access::kNote, [&] {
    database.Query(R"(INSERT INTO skipped_copies VALUES ($1, $2, $3, $4, $5)
                          ON CONFLICT (table_id, name) DO UPDATE SET hash = $3, file_stamp = $4, source_id = $5)",
                   {table_id, copy.name, copy.hash, copy.file_stamp, copy.source_id});
  });
}

void MoveSource(Database& database, Source source, const SourcePart& part, int64_t relied_on_version) {
  // The file's own growth and the next file may both claim its fragments.
  const auto is_taken = [&](int64_t version) {
    const Retractions retractions = ReadRetractions(database, source.table_id);
    return std::ranges::contains(SupersessionsInForce(database, source.table_id, retractions), version,
                                 &Supersession::fragment_version);
  };
  if ((part.supersedes_version && is_taken(*part.supersedes_version)) ||
      !IsStillCurrent(database, source, relied_on_version)) {
    Fail(ErrorKind::kConflict, "another process landed {}", source.name);
  }
  if (part.lines > 0) source.last_row_version = part.version;
  constexpr std::string_view kUpsert = R"(
      INSERT INTO sources (table_id, name, source_version, continues_id, bytes, hash, lines, head_bytes, head_hash,
                           fragment_bytes, last_row_version, version, file_stamp, encoding, splitting, file_id,
                           modified_ns, resume_point, multiline)
      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)
          ON CONFLICT (table_id, name, source_version) DO UPDATE
         SET bytes = $5, hash = $6, lines = $7, head_bytes = $8, head_hash = $9, fragment_bytes = $10,
             last_row_version = $11, version = $12, file_stamp = $13, encoding = $14, splitting = $15, file_id = $16,
             modified_ns = $17, resume_point = $18, multiline = $19
      RETURNING id)";
  const std::vector<Row> stored = database.Query(
      kUpsert, {source.table_id, source.name, source.source_version, Nullable(source.continues_id), source.bytes,
                source.hash, source.lines, source.head_bytes, source.head_hash, source.fragment_bytes,
                source.last_row_version, part.version, source.file.stamp, source.layout.encoding,
                std::string(kSplittingNames.at(std::to_underlying(source.layout.splitting))), source.file.id,
                source.file.modified_ns, source.resume_point, source.layout.multiline});
  database.Query("INSERT INTO source_parts VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
                 {part.tid, stored.at(0).Int(0), source.table_id, part.version, part.first_line, part.lines,
                  part.late_ending, Nullable(part.supersedes_version), EncodeHoles(part.holes), part.superseding_rows,
                  EncodeRows(part.fragment_rows)});
}

std::vector<LandedLines> LinesLandedIn(Database& database, int64_t table_id, int64_t first_version,
                                       int64_t last_version) {
  constexpr std::string_view kFiles = R"(
      SELECT name, source_version, min(first_line), max(first_line + source_parts.lines - 1)
        FROM source_parts JOIN sources ON id = source_id
       WHERE source_parts.table_id = $1 AND source_parts.version BETWEEN $2 AND $3 AND source_parts.lines > 0
       GROUP BY name, source_version ORDER BY name, source_version)";
  std::vector<LandedLines> lines;
  for (const Row& file : database.Query(kFiles, {table_id, first_version, last_version}))
    lines.push_back({file.Text(0), file.Int(1), file.Int(2), file.Int(3)});
  return lines;
}

void ForgetContent(Database& database, const Source& source) {
  database.Transaction(Access::kWrite, [&] {
    for (std::optional<int64_t> id = source.id; id; id = GetSource(database, *id).continues_id)
      database.Query("UPDATE sources SET hash = '', file_stamp = '' WHERE id = $1", {*id});
  });
}

}  // namespace ingot
