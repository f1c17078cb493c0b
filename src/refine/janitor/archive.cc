#include "refine/janitor/archive.h"

#include <algorithm>
#include <bit>
#include <format>

#include "engine/query/history.h"
#include "storage/segment/batch_builder.h"
#include "storage/writer/table_writer.h"

namespace ingot {
namespace {

std::vector<Batch> BatchesOf(const Table& archive, const std::vector<Row>& rows) {
  std::vector<std::string> types(archive.columns.size());
  std::ranges::transform(archive.columns, types.begin(), &Column::type);
  BatchBuilder builder(types);
  for (const Row& row : rows) {
    for (size_t column = 0; column < types.size(); ++column) {
      const Cell& cell = row.cells[column];
      if (const auto* text = std::get_if<std::string>(&cell)) builder.SetBytes(column, *text);
      if (const auto* real = std::get_if<double>(&cell)) builder.SetNumber(column, std::bit_cast<int64_t>(*real));
      if (const auto* number = std::get_if<int64_t>(&cell))
        builder.SetNumber(column, *number * (types[column] == "TIMESTAMP" ? 1000 : 1));
    }
    builder.EndRow();
  }
  return builder.Take();
}

// `forget` takes the rows out of the catalog. Returns how many they are.
int64_t Archive(const RunServices& services, const Snapshot& snapshot, int64_t archive_id, const std::vector<Row>& rows,
                const Edit& forget) {
  const Table archive = ArchiveTable(archive_id);
  Run::Execute(services, {.kind = RunKind::kArchive, .instance = {{"table", archive.name}}}, [&](Run& run) {
    TableWriter writer(run, archive, snapshot.StateOf(archive.id).generation);
    for (const Batch& batch : BatchesOf(archive, rows)) writer.Append(batch);
    run.commit().writes.push_back(writer.Finish());
    run.commit().writes.back().read_version = snapshot.StateOf(archive.id).version;
    run.commit().edits.push_back(forget);
  });
  return std::ssize(rows);
}

int64_t ArchiveRuns(const RunServices& services, Engine& engine, int64_t recent_rows) {
  const Snapshot snapshot = services.catalog.Pin();
  const std::optional<HistoryChoice> old = HistoryChoice::OldRuns(services.catalog.database(), recent_rows);
  if (!old) return 0;
  const std::vector<Row> runs = ReadHistory(engine, *old).rows;
  ForgetRuns forget;
  for (const Row& run : runs) forget.tids.push_back(run.Text(RunColumn::kTid));
  return Archive(services, snapshot, kArchivedRuns, runs, forget);
}

int64_t ArchiveCommits(const RunServices& services, int64_t recent_rows) {
  const Snapshot snapshot = services.catalog.Pin();
  const std::optional<OldCommits> old = FindOldCommits(services.catalog.database(), snapshot.version, recent_rows);
  return old ? Archive(services, snapshot, kArchivedCommits, old->rows, old->edit) : 0;
}

}  // namespace

int64_t ArchiveHistory(const RunServices& services, Engine& engine, int64_t recent_rows) {
  int64_t rows = 0;
  try {
    // Runs first, as what they read is then still quick to look up.
    while (const int64_t runs = ArchiveRuns(services, engine, recent_rows)) rows += runs;
    while (const int64_t commits = ArchiveCommits(services, recent_rows)) rows += commits;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConflict) throw;
  }
  return rows;
}

}  // namespace ingot
