#include <utf8proc.h>
#include <algorithm>
#include <ranges>

#include "base/core/text.h"
#include "front/verbs/text_formats.h"
#include "storage/catalog/table.h"

namespace ingot {
namespace {

// The columns that printable text takes.
size_t DisplayWidth(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    utf8proc_int32_t character = 0;
    const auto bytes = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &character);
    width += bytes > 0 ? utf8proc_charwidth(character) : 1;
    text.remove_prefix(bytes > 0 ? bytes : 1);
  }
  return width;
}

// The first rows decide the widths; a later or longer value just pushes the rest of its row along.
constexpr size_t kRowsMeasured = 1000;
constexpr size_t kBytesMeasured = 4 << 20;
constexpr size_t kPaddedWidthMax = 100;

class TableSink final : public ResultSink {
 public:
  explicit TableSink(Output output) : output_(std::move(output)) {}

  void Begin(std::span<const ResultColumn> columns) override {
    if (!columns_.empty()) output_("\n");
    columns_.assign(columns.begin(), columns.end());
    widths_.clear();
    waiting_.assign(1, {});
    waiting_bytes_ = 0;
    for (const ResultColumn& column : columns) waiting_.front().push_back(Printable(column.name, false));
  }

  void Row(ResultRow row) override {
    // SQL and query plans are meant to be read as lines.
    const bool keeps_lines = columns_.back().name == "sql" && columns_.size() == 1;
    std::vector<std::string> cells;
    for (const auto& cell : row) {
      cells.push_back(cell ? Printable(*cell, keeps_lines || columns_.back().name == "explain_value") : "NULL");
      waiting_bytes_ += cells.back().size();
    }
    if (!widths_.empty()) {
      Print(cells);
      return;
    }
    waiting_.push_back(std::move(cells));
    if (waiting_.size() > kRowsMeasured || waiting_bytes_ > kBytesMeasured) End();
  }

  void End() override {
    if (!widths_.empty()) return;
    widths_.resize(columns_.size());
    for (const auto& row : waiting_) {
      for (const auto& [width, cell] : std::views::zip(widths_, row)) {
        width = std::clamp(DisplayWidth(std::string_view(cell).substr(0, cell.find('\n'))), width, kPaddedWidthMax);
      }
    }
    std::vector<std::string> rule;
    rule.reserve(widths_.size());
    for (const size_t width : widths_) rule.emplace_back(width, '-');
    waiting_.insert(waiting_.begin() + 1, std::move(rule));
    for (const auto& row : waiting_) Print(row);
    waiting_.clear();
  }

 private:
  void Print(const std::vector<std::string>& cells) {
    std::string line;
    for (size_t column = 0; column < cells.size(); ++column) {
      const std::string& cell = cells[column];
      const std::string padding(widths_[column] - std::min(widths_[column], DisplayWidth(cell)), ' ');
      const bool is_last = column + 1 == cells.size();
      if (cell.contains('\n') && column > 0) line += '\n';
      if (columns_[column].kind == CellKind::kNumber) {
        line.append(padding).append(cell);
      } else {
        line.append(cell).append(is_last ? "" : padding);
      }
      line += is_last ? "\n" : "  ";
    }
    output_(line);
  }

  Output output_;
  std::vector<ResultColumn> columns_;
  std::vector<size_t> widths_;  // Empty until the header is printed.
  std::vector<std::vector<std::string>> waiting_;
  size_t waiting_bytes_ = 0;
};

class LineSink final : public ResultSink {
 public:
  explicit LineSink(Output output) : output_(std::move(output)) {}

  void Begin(std::span<const ResultColumn> columns) override {
    const auto is_own = [](const ResultColumn& column) {
      return !std::ranges::contains(kSystemColumnNames, column.name);
    };
    const auto own = columns | std::views::filter(is_own) | std::ranges::to<std::vector>();
    const auto is_like = [&](const Table& table) {
      return std::ranges::equal(own, table.columns, {}, &ResultColumn::name, &Column::name);
    };
    std::vector<std::string> names(own.size());
    std::ranges::transform(own, names.begin(), &ResultColumn::name);
    if (is_like(BronzeTable(""))) names = {"entry"};
    if (is_like(TelemetryTable("")))
      names = {"timestamp", "service_name", "signal", "severity_text", "name", "body", "value", "attributes"};
    shown_.clear();
    for (const std::string& name : names)
      shown_.push_back(std::ranges::find(columns, name, &ResultColumn::name) - columns.begin());
  }

  void Row(ResultRow row) override {
    std::vector<std::string> values;
    for (const size_t column : shown_) {
      if (row[column] && (row[column] != "{}" || shown_.size() == 1)) values.push_back(Printable(*row[column], false));
    }
    output_(Join(values, "  ") + "\n");
  }

 private:
  Output output_;
  std::vector<size_t> shown_;
};

}  // namespace

std::unique_ptr<ResultSink> TableFormat(Output output) { return std::make_unique<TableSink>(std::move(output)); }

std::unique_ptr<ResultSink> LineFormat(Output output) { return std::make_unique<LineSink>(std::move(output)); }

}  // namespace ingot
