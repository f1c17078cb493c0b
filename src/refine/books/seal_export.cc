#include "refine/books/seal_export.h"

#include <ranges>

#include "base/core/text.h"
#include "base/core/time.h"
#include "engine/formats/formats.h"
#include "engine/formats/json_text.h"
#include "engine/query/query.h"
#include "engine/query/stored_rows.h"
#include "engine/sql/names.h"
#include "refine/books/other_customers.h"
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
    const OtherCustomers others(runs_.engine(), runs_.snapshot(), seal_.table(), condition_);
    WithholdSharedLines(others);
    WriteRows();
    WriteLines();
    WriteSql(others);
    if (seal_.present_digest != seal_.digest)
      notes_.insert("an erasure has since taken values out of some rows of the seal, whose digest is now " +
                    seal_.present_digest);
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
    for (const StoredRow* stored : explanation.rows) used_[stored->table_id][stored->origin].insert(stored->id);
    for (const ChainLink& link : std::views::values(explanation.chain)) {
      chain_.insert(link.run);
      for (const std::string& gap : link.gaps)
        notes_.insert(std::format("the lines of some rows are incomplete at {}: {}", link.run->service(), gap));
    }
  }

  void Withhold(const Origin& origin, const std::string& reason) {
    constexpr size_t kReasonsShownMax = 3;
    const auto line = lines_.find(origin);
    if (line != lines_.end() && withheld_.insert(origin).second && withheld_.size() <= kReasonsShownMax)
      reporter_.Warn(std::format("{}:{} is withheld, as it {}", line->second.source, line->second.line, reason));
  }

  // A line is another's too if it names another, or has also given a row that is not this customer's.
  void WithholdSharedLines(const OtherCustomers& others) {
    for (const auto& [origin, line] : lines_) {
      const std::optional<std::string> name =
          others.NameIn(line.entry.value_or("")).or_else([&] { return others.NameIn(line.source); });
      if (name) Withhold(origin, std::format("names '{}'", *name));
    }
    for (const Table& table : std::views::values(runs_.snapshot().definitions->tables)) {
      if (lines_.empty() || table.IsLanding()) continue;
      const std::string reason = "also gave other rows of " + table.name;
      if (ForEachOrigin(table, std::format("({}) IS NOT TRUE", others.own_condition()),
                        [&](const Origin& origin) { Withhold(origin, reason); }))
        continue;
      // Where nothing says whose a row is, only those that went into these are known to be the customer's.
      std::map<Origin, size_t> counts;
      ForEachOrigin(table, "true", [&](const Origin& origin) {
        const auto used = used_[table.id].find(origin);
        if (used != used_[table.id].end() && ++counts[origin] > used->second.size()) Withhold(origin, reason);
      });
    }
    if (!withheld_.empty())
      notes_.insert(std::format("{} withheld, for others are in them",
                                Count(std::ssize(withheld_), "line") + (withheld_.size() == 1 ? " is" : " are")));
  }

  // Of at least the rows that stem from the lines. False if the table lacks the condition's columns, or has them in
  // other types.
  bool ForEachOrigin(const Table& table, const std::string& condition,
                     const std::function<void(const Origin&)>& visit) {
    const std::string sql =
        std::format("SELECT tid, origin_row FROM {} WHERE tid BETWEEN {} AND {} AND {}", NameInSql(table.name),
                    QuoteString(lines_.begin()->first.first), QuoteString(lines_.rbegin()->first.first), condition);
    try {
      ForEachRow(runs_.engine(), runs_.snapshot(), sql,
                 [&](ResultRow row) { visit(Origin(row[0].value(), std::stoll(std::string(row[1].value())))); });
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInvalid && error.kind() != ErrorKind::kData) throw;
      return false;
    }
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

  void WriteSql(const OtherCustomers& others) {
    constexpr size_t kShownHashBytes = 8;
    const auto add = [&](const std::string& name, const std::string& hash, const std::string& sql) {
      files_.try_emplace(std::format("sql/{}-{}.sql", name, hash.substr(0, kShownHashBytes)),
                         others.Anonymous(sql) + "\n");
    };
    for (const RunRecord* run : chain_) {
      const std::string& sql = run->Text(RunColumn::kSql);
      const auto is_other_table = [&](const TableInput& input) { return !run->outputs().contains(input.table_id); };
      if (sql.empty() || run->is_job()) continue;
      // A statement that brings its own values may have anyone's.
      if (!run->is_task() &&
          (!SameSql(others.Anonymous(sql), sql) || std::ranges::none_of(run->inputs().tables, is_other_table))) {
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
  std::map<int64_t, std::map<Origin, std::set<int64_t>>> used_;  // The ids of the rows on the way, by table.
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
