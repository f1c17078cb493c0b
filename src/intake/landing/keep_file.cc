#include "intake/landing/keep_file.h"

#include "intake/landing/bronze_rows.h"
#include "intake/landing/new_records.h"
#include "storage/writer/table_writer.h"

namespace ingot {
namespace {

// Records that make one row.
struct JoinedRecords {
  int64_t number = 0;
  int64_t line = 0;
  std::string text;
  std::string raw;
  std::string eol;

  void Add(const Record& record, std::optional<std::string_view> own_raw, bool has_plain_lines) {
    text.append(eol).append(record.text);
    raw.append(has_plain_lines ? eol : "").append(own_raw.value_or(record.text));
    eol = record.eol;
  }
};

// Moves the source's cursor over the file.
void ForEachKeptRow(const FileToKeep& file, SourceMove& move, const std::function<void(const JoinedRecords&)>& visit) {
  const bool has_plain_lines = HasPlainLines(file.layout);
  std::optional<JoinedRecords> row;
  move.source.layout = file.layout;
  NewRecords(LineReader(OpenBytes(file.bytes, Compression::kNone)), move.source, move.part)
      .Read([&](const Record& record, std::optional<std::string_view> raw) {
        if (!file.continuing_lines.contains(record.line)) {
          if (row) visit(*row);
          row = {move.part.lines, record.line};
        }
        row.value().Add(record, raw, has_plain_lines);
      });
  if (row) visit(*row);
}

}  // namespace

std::set<int64_t> ErasedRowsOf(const FileToKeep& file, const Tombstones& tombstones) {
  std::set<int64_t> numbers;
  if (tombstones.empty()) return numbers;
  SourceMove unused;
  ForEachKeptRow(file, unused, [&](const JoinedRecords& row) {
    if (tombstones.Has(Tombstones::OfLine(row.text))) numbers.insert(row.number);
  });
  return numbers;
}

void KeepFile(Database& database, Run& run, const Snapshot& snapshot, const Table& table, const FileToKeep& file,
              const std::set<int64_t>& left_out) {
  const std::optional<Source> latest = FindSource(database, table.id, file.name);
  SourceMove move = {
      {.table_id = table.id, .name = file.name, .source_version = latest ? latest->source_version + 1 : 1}};
  TableWriter writer(run, table, snapshot.StateOf(table.id).generation);
  BronzeRows rows(file.name, move.source.source_version, std::ssize(file.bytes), run.tid());
  const bool has_plain_lines = HasPlainLines(file.layout);
  std::string kept_bytes;
  ForEachKeptRow(file, move, [&](const JoinedRecords& row) {
    if (left_out.contains(row.number)) return;
    if (!left_out.empty()) kept_bytes.append(row.raw).append(has_plain_lines ? row.eol : "");
    const bool needs_raw = !has_plain_lines || row.raw != row.text;
    rows.Add({.line = row.line, .text = row.text, .eol = row.eol},
             needs_raw ? std::optional<std::string_view>(row.raw) : std::nullopt, row.number);
    if (rows.IsFull()) writer.Append(rows.Take());
  });
  writer.Append(rows.Take());
  // The source describes what can be restored.
  if (!left_out.empty()) {
    move.source.bytes = std::ssize(kept_bytes);
    move.source.hash = HashOf(kept_bytes);
    move.source.resume_point.clear();
  }
  Commit& commit = run.commit();
  commit.writes.push_back(writer.Finish());
  commit.source = move;
  commit.totals.rows_in = move.part.lines;
  commit.totals.bytes_read = std::ssize(file.bytes);
}

}  // namespace ingot
