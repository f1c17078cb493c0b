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

}  // namespace

void KeepFile(Database& database, Run& run, const Snapshot& snapshot, const Table& table, const std::string& name,
              std::string_view bytes, const Layout& layout, const std::set<int64_t>& continuing_lines) {
  const std::optional<Source> latest = FindSource(database, table.id, name);
  SourceMove move = {{.table_id = table.id,
                      .name = name,
                      .source_version = latest ? latest->source_version + 1 : 1,
                      .layout = layout}};
  TableWriter writer(run, table, snapshot.StateOf(table.id).generation);
  BronzeRows rows(name, move.source.source_version, std::ssize(bytes));
  ArrayBuilder origin_rows(kBigintType);
  const auto write_batch = [&] {
    std::vector<Array> columns = *rows.Take();
    columns.push_back(RepeatedText(run.tid(), origin_rows.rows()));
    columns.push_back(origin_rows.Finish());
    writer.Append(BatchOf(std::move(columns)));
  };
  const bool has_plain_lines = HasPlainLines(layout);
  std::optional<JoinedRecords> row;
  const auto end_row = [&] {
    if (!row) return;
    const bool needs_raw = !has_plain_lines || row->raw != row->text;
    rows.Add({.line = row->line, .text = row->text, .eol = row->eol},
             needs_raw ? std::optional<std::string_view>(row->raw) : std::nullopt);
    origin_rows.AppendNumber(row->number);
    if (rows.IsFull()) write_batch();
  };
  NewRecords(LineReader(OpenBytes(bytes, Compression::kNone)), move.source, move.part)
      .Read([&](const Record& record, std::optional<std::string_view> raw) {
        if (!continuing_lines.contains(record.line)) {
          end_row();
          row = {move.part.lines, record.line};
        }
        row.value().Add(record, raw, has_plain_lines);
      });
  end_row();
  write_batch();
  Commit& commit = run.commit();
  commit.writes.push_back(writer.Finish());
  commit.source = move;
  commit.totals.rows_in = move.part.lines;
  commit.totals.bytes_read = std::ssize(bytes);
}

}  // namespace ingot
