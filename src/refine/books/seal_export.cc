#include "refine/books/seal_export.h"

#include <ranges>

#include "base/core/text.h"
#include "base/core/time.h"
#include "engine/formats/formats.h"
#include "engine/formats/json_text.h"
#include "engine/query/query.h"
#include "engine/query/stored_rows.h"
#include "engine/sql/names.h"
#include "refine/books/scrubber.h"
#include "refine/books/sealing.h"
#include "refine/lineage/why.h"
#include "storage/catalog/definition_rows.h"
#include "storage/catalog/sha256.h"

namespace ingot {
namespace {

constexpr std::string_view kExportReadMe = R"(Rows of {0}, from the seal {1}
Sealed as of: {2} UTC
Digest of the whole seal (SHA-256): {3}

rows.csv      {4}, numbered in the column `row`
lines.csv     for each row, the raw lines that it was made from
lines/        those lines once more, each once and byte for byte, in a file for each table
sql/          the SQL that made the rows of them
SHA256SUMS    checksums of these files; check them with: sha256sum -c SHA256SUMS
{5})";

// Of the text columns that the condition names: the values that only other rows have.
std::vector<std::string> ValuesOfOthers(Engine& engine, const Snapshot& lake, const Table& table,
                                        const std::string& condition) {
  std::set<const Column*> columns;
  for (const Token& token : Tokenize({condition})) {
    const Column* column = token.IsName() ? table.FindColumn(token.Unquoted()) : nullptr;
    if (column != nullptr && (column->type == "VARCHAR" || column->type == "UUID") && !table.IsLanding())
      columns.insert(column);
  }
  std::vector<std::string> values;
  for (const Column* column : columns) {
    const std::string sql =
        std::format("SELECT {0} FROM {1} WHERE {0} IS NOT NULL EXCEPT SELECT {0} FROM {1} WHERE (\n{2}\n)",
                    QuoteName(column->name), NameInSql(table.name), condition);
    ForEachRow(engine, lake, sql, [&](ResultRow row) { values.emplace_back(row[0].value()); });
  }
  return values;
}

class Exporter {
 public:
  Exporter(RunLog& runs, Seal seal, const std::string& condition, Reporter& reporter)
      : runs_(runs), seal_(std::move(seal)), condition_(condition), reporter_(reporter) {}

  std::map<std::string, std::string> Export() && {
    constexpr int64_t kAllRows = INT32_MAX;
    Silence silence;
    Why(runs_, {seal_.table().name, condition_, std::nullopt, kAllRows, seal_.name}, silence,
        [&](const Explanation& explanation) { Add(explanation); });
    if (rows_.empty()) Fail(ErrorKind::kNotFound, "no row of the seal {} matches, so nothing was exported", seal_.name);
    std::ranges::sort(rows_, {}, &ExportedRow::cells);
    const Scrubber others(ValuesOfOthers(runs_.engine(), runs_.snapshot(), seal_.table(), condition_), "withheld-");
    WithholdSharedLines(others);
    WriteRows();
    WriteLines();
    WriteSql(others);
    for (const std::string& note : notes_) reporter_.Warn(note);
    files_["README.txt"] = std::format(kExportReadMe, seal_.table().name, seal_.name, FormatTime(seal_.lake.version),
                                       seal_.digest, Count(std::ssize(rows_), "row"),
                                       notes_.empty() ? "" : "\nNote: " + Join(notes_, "\nNote: ") + "\n");
    std::string sums;
    for (const auto& [path, bytes] : files_) sums += std::format("{}  {}\n", Sha256().Add(bytes).Finish(), path);
    files_["SHA256SUMS"] = std::move(sums);
    return std::move(files_);
  }

 private:
  struct ExportedRow {
    TextResult::Cells cells;
    std::vector<Origin> lines;
  };

  void Add(const Explanation& explanation) {
    const size_t own_columns = explanation.row.columns.size() - kSystemColumnNames.size();
    columns_ = explanation.row.columns | std::views::take(own_columns) | std::ranges::to<std::vector>();
    ExportedRow& row = rows_.emplace_back(explanation.row.rows.front() | std::views::take(own_columns) |
                                          std::ranges::to<std::vector>());
    for (const SourceRow* source : explanation.sources)
      lines_.try_emplace(row.lines.emplace_back(source->tid, source->origin_row), *source);
    for (const ChainLink& link : std::views::values(explanation.chain)) {
      chain_.insert(link.run);
      for (const std::string& gap : link.gaps)
        notes_.insert(std::format("the lines of some rows are incomplete at {}: {}", link.run->service(), gap));
    }
  }

  // A line is another's too if it names another, or has also given a row for which the condition does not hold.
  void WithholdSharedLines(const Scrubber& others) {
    for (const auto& [origin, line] : lines_) {
      if (line.entry && (others.IsIn(*line.entry) || others.IsIn(line.source))) withheld_.insert(origin);
    }
    if (lines_.empty()) return;
    for (const Table& table : std::views::values(runs_.snapshot().definitions->tables)) {
      const std::string sql = std::format(
          "SELECT tid, origin_row FROM {} WHERE tid BETWEEN {} AND {} AND (\n{}\n) IS NOT TRUE", NameInSql(table.name),
          QuoteString(lines_.begin()->first.first), QuoteString(lines_.rbegin()->first.first), condition_);
      try {
        ForEachRow(runs_.engine(), runs_.snapshot(), sql, [&](ResultRow row) {
          const Origin origin(row[0].value(), std::stoll(std::string(row[1].value())));
          if (lines_.contains(origin)) withheld_.insert(origin);
        });
      } catch (const Error& error) {
        // The table lacks the condition's columns, or has them in other types.
        if (error.kind() != ErrorKind::kInvalid && error.kind() != ErrorKind::kData) throw;
      }
    }
    if (!withheld_.empty())
      notes_.insert(std::format("{} withheld, as other rows than these are in them",
                                Count(std::ssize(withheld_), "line") + (withheld_.size() == 1 ? " is" : " are")));
  }

  void WriteCsv(const std::string& path, const TextResult& table) {
    table.WriteTo(*CsvFormat([&](std::string_view bytes) { files_[path] += bytes; }, /*exact=*/false));
  }

  void WriteRows() {
    TextResult table = {.columns = columns_};
    table.columns.insert(table.columns.begin(), {"row", CellKind::kNumber});
    for (const ExportedRow& row : rows_) {
      TextResult::Cells& cells = table.rows.emplace_back(row.cells);
      cells.insert(cells.begin(), std::to_string(table.rows.size()));
    }
    WriteCsv("rows.csv", table);
  }

  void WriteLines() {
    TextResult table = {
        .columns = {
            {"row", CellKind::kNumber}, {"table"}, {"source"}, {"line", CellKind::kNumber}, {"entry"}, {"missing"}}};
    for (int64_t number = 0; const ExportedRow& row : rows_) {
      ++number;
      for (const Origin& origin : row.lines) {
        const SourceRow& line = lines_.at(origin);
        table.rows.push_back(withheld_.contains(origin)
                                 ? TextResult::Cells{std::to_string(number), line.table, {}, {}, {}, "withheld"}
                                 : TextResult::Cells{std::to_string(number), line.table, line.source,
                                                     std::to_string(line.line), line.entry,
                                                     line.entry ? std::nullopt : std::optional("gone")});
      }
    }
    WriteCsv("lines.csv", table);
    for (const auto& [origin, line] : lines_) {
      if (line.entry && !withheld_.contains(origin))
        files_[std::format("lines/{}.txt", line.table)] += *line.entry + "\n";
    }
  }

  void WriteSql(const Scrubber& others) {
    constexpr size_t kShownHashBytes = 8;
    const auto add = [&](const std::string& name, const std::string& hash, const std::string& sql) {
      files_.try_emplace(std::format("sql/{}-{}.sql", name, hash.substr(0, kShownHashBytes)),
                         others.ScrubSql(sql) + "\n");
    };
    for (const RunRecord* run : chain_) {
      const std::string& sql = run->Text(RunColumn::kSql);
      const auto is_other_table = [&](const TableInput& input) { return !run->outputs().contains(input.table_id); };
      if (sql.empty() || run->is_job()) continue;
      // A statement that brings its own values may have anyone's.
      if (!run->is_task() && (others.IsIn(sql) || std::ranges::none_of(run->inputs().tables, is_other_table))) {
        notes_.insert("statements that were written by hand are withheld, as they may hold other rows than these");
        continue;
      }
      add(run->service(), run->version(), sql);
      for (const auto& [view, hash] : run->inputs().views)
        add(view, hash, FindCode(runs_.engine().catalog().database(), hash).value());
    }
  }

  RunLog& runs_;
  Seal seal_;
  const std::string& condition_;
  Reporter& reporter_;
  std::vector<ResultColumn> columns_;
  std::vector<ExportedRow> rows_;
  std::map<Origin, SourceRow> lines_;
  std::set<Origin> withheld_;
  std::set<const RunRecord*> chain_;
  std::set<std::string> notes_;
  std::map<std::string, std::string> files_;
};

}  // namespace

std::map<std::string, std::string> ExportSeal(RunLog& runs, const std::string& seal_name, const std::string& condition,
                                              Reporter& reporter) {
  return Exporter(runs, GetSeal(runs.engine().catalog().database(), seal_name), condition, reporter).Export();
}

}  // namespace ingot
