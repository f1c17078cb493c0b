// DuckDB's reader does not tell on which line a record is, skips empty lines, and gives a missing cell as it gives an
// empty one. So it gets each line between two more cells, the line's number and an end mark.
#include "engine/query/csv_records.h"

#include <absl/strings/numbers.h>
#include <duckdb/common/multi_file/multi_file_list.hpp>
#include <duckdb/main/client_data.hpp>

#include "base/core/text.h"
#include "engine/query/session.h"
#include "engine/sql/parse.h"
#include "engine/sql/tokenizer.h"

namespace ingot {
namespace {

constexpr std::string_view kEndMark = "\x1e$\x1e";

// All that one connection sees of the file system: any path leads to the same text.
class OneText final : public duckdb::FileSystem {
 public:
  explicit OneText(std::string text) : text_(std::move(text)) {}

  std::string GetName() const override { return "OneText"; }
  duckdb::unique_ptr<duckdb::FileHandle> OpenFile(const std::string& path, duckdb::FileOpenFlags flags,
                                                  duckdb::optional_ptr<duckdb::FileOpener> /*opener*/) override {
    return duckdb::make_uniq<Handle>(*this, path, flags);
  }
  int64_t Read(duckdb::FileHandle& file, void* buffer, int64_t bytes) override {
    size_t& offset = file.Cast<Handle>().offset;
    const size_t count = text_.copy(static_cast<char*>(buffer), bytes, offset);
    offset += count;
    return static_cast<int64_t>(count);
  }
  int64_t GetFileSize(duckdb::FileHandle& /*file*/) override { return std::ssize(text_); }
  void Seek(duckdb::FileHandle& file, idx_t offset) override { file.Cast<Handle>().offset = offset; }
  idx_t SeekPosition(duckdb::FileHandle& file) override { return file.Cast<Handle>().offset; }
  bool CanSeek() override { return true; }
  bool OnDiskFile(duckdb::FileHandle& /*file*/) override { return false; }

 protected:
  bool SupportsGlobExtended() const override { return true; }
  duckdb::unique_ptr<duckdb::MultiFileList> GlobFilesExtended(
      const std::string& path, const duckdb::FileGlobInput& /*input*/,
      duckdb::optional_ptr<duckdb::FileOpener> /*opener*/) override {
    return duckdb::make_uniq<duckdb::SimpleMultiFileList>(duckdb::vector<duckdb::OpenFileInfo>{path});
  }

 private:
  struct Handle final : duckdb::FileHandle {
    using FileHandle::FileHandle;
    void Close() override {}

    size_t offset = 0;
  };

  std::string text_;
};

std::string ReadingSql(const CsvDialect& dialect, size_t columns, size_t bytes) {
  const auto column = [](size_t number) { return std::format("c{}: 'VARCHAR'", number); };
  // One buffer holds it all, so that no record is too long. A record that DuckDB passes over leaves a gap in the lines.
  return std::format(
      R"(FROM read_csv_auto('text', auto_detect = false, header = false, delim = {}, quote = {}, escape = {},
                       new_line = '\n', null_padding = true, parallel = false, ignore_errors = true,
                       compression = 'none', hive_partitioning = false, max_line_size = {}, buffer_size = {},
                       columns = {{{}}}))",
      QuoteString({&dialect.separator, 1}), QuoteString(dialect.quote), QuoteString(dialect.escape), bytes + 16,
      bytes + 1024, Join(std::views::iota(size_t{0}, columns) | std::views::transform(column), ", "));
}

// Takes the marks and the numbers out of a cell that has line breaks, and counts those.
void Unframe(std::string& cell, std::span<const TextLine> lines, char separator, int64_t& line) {
  std::string plain;
  size_t from = 0;
  for (size_t end = 0; (end = cell.find('\n', from)) != std::string::npos; ++line) {
    plain.append(cell, from, end - from - kEndMark.size() - 1).append(lines[line - 1].eol);
    from = std::min(cell.find(separator, end), cell.size() - 1) + 1;
  }
  if (from > 0) cell = plain.append(cell, from);
}

CsvRecord RecordIn(const duckdb::DataChunk& flat, size_t row, std::span<const TextLine> lines, char separator) {
  const auto text = [&](size_t column) {
    return duckdb::FlatVector::GetData<duckdb::string_t>(flat.data[column])[row].GetString();
  };
  const auto is_null = [&](size_t column) { return duckdb::FlatVector::IsNull(flat.data[column], row); };
  CsvRecord record;
  // After a broken record, DuckDB may take up again in the middle of a line.
  if (is_null(0) || !absl::SimpleAtoi(text(0), &record.line)) return {};
  record.last_line = record.line;
  size_t end = flat.ColumnCount() - 1;
  while (is_null(end)) --end;
  if (text(end) != kEndMark) return record;
  record.cells.reserve(end - 1);
  for (size_t column = 1; column < end; ++column)
    Unframe(record.cells.emplace_back(is_null(column) ? "" : text(column)), lines, separator, record.last_line);
  return record;
}

}  // namespace

void ReadCsvRecords(Engine& engine, std::span<const TextLine> lines, const CsvDialect& dialect, size_t cells_max,
                    const std::function<void(CsvRecord&)>& visit) {
  if (lines.empty()) return;
  std::string framed;
  for (size_t number = 0; const TextLine& line : lines) {
    framed.append(std::to_string(++number)).append(1, dialect.separator).append(line.text);
    framed.append(1, dialect.separator).append(kEndMark).append("\n");
  }
  const std::string sql = ReadingSql(dialect, cells_max + 2, framed.size());
  Session session(engine, {});
  duckdb::ClientData::Get(session.context()).client_file_system = duckdb::make_uniq<OneText>(std::move(framed));
  int64_t next_line = 1;
  const auto fill_gap_before = [&](int64_t line) {
    if (CsvRecord broken = {next_line, line - 1}; line > next_line) visit(broken);
  };
  session.Stream(ParseInternalQuery(sql), [&](duckdb::DataChunk& chunk) {
    chunk.Flatten();
    for (size_t row = 0; row < chunk.size(); ++row) {
      CsvRecord record = RecordIn(chunk, row, lines, dialect.separator);
      if (record.line < next_line) continue;
      fill_gap_before(record.line);
      next_line = record.last_line + 1;
      visit(record);
    }
  });
  fill_gap_before(std::ssize(lines) + 1);
}

}  // namespace ingot
