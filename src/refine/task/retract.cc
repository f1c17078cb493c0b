#include "refine/task/retract.h"

#include <algorithm>

#include "base/core/text.h"
#include "engine/query/query.h"
#include "engine/sql/names.h"

namespace ingot {
namespace {

RetractedRow RowIn(ResultRow cells) {
  return {std::stoll(std::string(cells[0].value())), std::string(cells[1].value()),
          std::stoll(std::string(cells[2].value()))};
}

// Of those that have lines, and are hidden if it is to `undo`, and shown otherwise.
std::vector<int64_t> LandingsOf(Catalog& catalog, Reporter& reporter, const Source& source, bool undo) {
  const std::shared_ptr<const Retractions> retractions = catalog.Pin().StateOf(source.table_id).retractions;
  const Source whole = LastContinuationOf(catalog.database(), source);
  if (whole.continues_id)
    reporter.Note(std::format("{} has been landed under several names, and all its lines go together", whole.name));
  std::vector<int64_t> versions;
  for (const SourcePart& part : PartsOf(catalog.database(), whole)) {
    if (retractions->Hides(part.version) == undo && (part.lines > 0 || !versions.empty() || whole.lines == 0))
      versions.push_back(part.version);
  }
  return versions;
}

RebuildRequest RequestToRetract(Catalog& catalog, const Table& table, const Retraction& retraction,
                                const RebuildOptions& options) {
  const std::shared_ptr<const Retractions> retractions = catalog.Pin().StateOf(table.id).retractions;
  RebuildRequest request = {table.name, options, table.id, retraction};
  int64_t& since = request.options.since_version = INT64_MAX;
  for (const int64_t version : retraction.versions) since = std::min(since, retractions->PlaceOf(version) - 1);
  // The start of a message in the file before comes back with that, or goes again.
  for (const Supersession& supersession : Supersessions(catalog.database(), table.id)) {
    if (std::ranges::contains(retraction.versions, supersession.version))
      since = std::min(since, retractions->PlaceOf(supersession.fragment_version) - 1);
  }
  for (const RetractedRow& row : retraction.rows) since = std::min(since, retractions->PlaceOf(row.version) - 1);
  return request;
}

// A line that was retracted or dismissed stays so, wherever it stands in the file's new content.
void CarryOverLines(Engine& engine, const Table& table, const Source& source, Retraction& retraction) {
  Database& database = engine.catalog().database();
  Snapshot snapshot = engine.catalog().Pin();
  const std::shared_ptr<const Retractions> before =
      std::exchange(snapshot.tables[table.id].retractions, NoRetractions());
  std::set<RetractedRow> marked;
  for (const RetractedRow& row : before->rows) {
    if (std::ranges::binary_search(retraction.versions, row.version)) marked.insert(row);
  }
  for (const SourcePart& part : PartsOf(database, LastContinuationOf(database, source))) {
    for (const int64_t origin_row : DismissedLines(database, part.tid))
      marked.insert({part.version, part.tid, origin_row});
  }
  if (marked.empty()) return;
  const auto for_each_line = [&](const std::vector<int64_t>& versions, const auto& visit) {
    const std::string sql = std::format(
        "SELECT ingest_ms, tid, origin_row, md5(entry) FROM {} WHERE ingest_ms IN ({}) ORDER BY ingest_ms, origin_row",
        NameInSql(table.name),
        Join(versions | std::views::transform([](int64_t one) { return std::to_string(one); }), ", "));
    ForEachRow(engine, snapshot, sql, [&](ResultRow cells) { visit(RowIn(cells), std::string(cells[3].value())); });
  };
  std::multimap<std::string, RetractedRow> by_hash;
  for_each_line(retraction.versions, [&](const RetractedRow& row, const std::string& hash) {
    if (marked.contains(row)) by_hash.emplace(hash, row);
  });
  std::vector<std::pair<RetractedRow, RetractedRow>> moves;
  for_each_line({retraction.replacement.value()}, [&](const RetractedRow& row, const std::string& hash) {
    if (const auto old = by_hash.extract(hash)) moves.emplace_back(old.mapped(), row);
  });
  database.Transaction(Access::kWrite, [&] {
    for (const auto& [from, to] : moves) CopyDismissals(database, from, to);
  });
  for (const auto& [from, to] : moves) {
    if (std::ranges::binary_search(before->rows, from)) retraction.rows.push_back(to);
  }
}

}  // namespace

std::vector<TableChange> RetractSource(const RunServices& services, Engine& engine, Reporter& reporter,
                                       const Table& table, const Source& source, bool undo,
                                       const RebuildOptions& options) {
  const Retraction retraction = {.versions = LandingsOf(services.catalog, reporter, source, undo), .undoes = undo};
  if (!retraction.versions.empty())
    return Rebuild(services, engine, reporter, RequestToRetract(services.catalog, table, retraction, options));
  reporter.Note(std::format("{} is {} retracted", source.name, undo ? "not" : "already"));
  return {};
}

std::vector<TableChange> RetractRows(const RunServices& services, Engine& engine, Reporter& reporter,
                                     const Table& table, const std::string& condition, bool undo,
                                     const RebuildOptions& options) {
  Retraction retraction = {.undoes = undo};
  {
    Snapshot snapshot = services.catalog.Pin();
    const std::shared_ptr<const Retractions> before = snapshot.StateOf(table.id).retractions;
    if (undo) snapshot.tables[table.id].retractions = std::make_shared<const Retractions>(before->versions);
    const std::string sql =
        std::format("SELECT ingest_ms, tid, origin_row FROM {} WHERE (\n{}\n)", NameInSql(table.name), condition);
    const auto add = [&](ResultRow cells) {
      RetractedRow row = RowIn(cells);
      if (undo && !std::ranges::binary_search(before->rows, row)) return;
      if (!undo && before->rows.size() + retraction.rows.size() >= kRetractedRowsMax) {
        Fail(ErrorKind::kLimit,
             "{} would have more than {} retracted by a condition, which is the limit; retract whole files, or filter "
             "them in the tasks and rebuild",
             table.name, Count(kRetractedRowsMax, "row"));
      }
      retraction.rows.push_back(std::move(row));
    };
    WithoutPosition([&] { ForEachRow(engine, snapshot, sql, add); });
  }
  if (retraction.rows.empty())
    Fail(ErrorKind::kNotFound, "no {}row of {} matches, so nothing was changed", undo ? "retracted " : "", table.name);
  return Rebuild(services, engine, reporter, RequestToRetract(services.catalog, table, retraction, options));
}

std::vector<TableChange> ReplaceSource(const RunServices& services, Engine& engine, Reporter& reporter,
                                       const Table& table, const Source& source,
                                       const std::function<std::optional<SourceMove>()>& land_hidden) {
  const Retraction retraction = {.versions = LandingsOf(services.catalog, reporter, source, /*undo=*/false)};
  if (retraction.versions.empty()) Fail(ErrorKind::kConflict, "another process retracted it meanwhile");
  RebuildRequest request = RequestToRetract(services.catalog, table, retraction, {});
  request.land_hidden = [&](Retraction& with_replacement) {
    std::optional<SourceMove> move = land_hidden();
    if (!move) return move;
    with_replacement.replacement = move->part.version;
    CarryOverLines(engine, table, source, with_replacement);
    return move;
  };
  return Rebuild(services, engine, reporter, std::move(request));
}

}  // namespace ingot
