#include "front/pgwire/copy.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "base/core/text.h"
#include "engine/formats/json_text.h"
#include "engine/query/csv_records.h"
#include "engine/sql/names.h"
#include "engine/sql/postgres_text.h"
#include "engine/sql/token_cursor.h"
#include "front/pgwire/parameter_values.h"
#include "front/pgwire/problem.h"
#include "front/pgwire/times.h"

namespace ingot::pgwire {
namespace {

constexpr auto kBadCopyData = "22P04";
constexpr std::string_view kEndOfData = "\\.";

using CopiedValues = std::vector<std::optional<std::string>>;

// `text` begins after a backslash.
char TakeEscaped(std::string_view& text) {
  const auto take_number = [&](std::string_view digits, size_t count_max, int base) {
    const std::string number(text.substr(0, std::min(text.find_first_not_of(digits), count_max)));
    text.remove_prefix(number.size());
    return static_cast<char>(std::stoi(number, nullptr, base));
  };
  const char first = text.front();
  if (first >= '0' && first <= '7') return take_number("01234567", 3, 8);
  text.remove_prefix(1);
  if (first == 'x' && !text.empty() && absl::ascii_isxdigit(text.front()))
    return take_number("0123456789abcdefABCDEF", 2, 16);
  const size_t place = std::string_view("bfnrtv").find(first);
  return place != std::string_view::npos ? "\b\f\n\r\t\v"[place] : first;
}

std::string WithoutBackslashes(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const char next = text.front();
    text.remove_prefix(1);
    plain += next == '\\' && !text.empty() ? TakeEscaped(text) : next;
  }
  return plain;
}

std::string TakeCopyName(TokenCursor& cursor, std::string_view what) { return cursor.TakeName(what).Unquoted(); }

std::string TakeCopyValue(TokenCursor& cursor) {
  const Token& token = cursor.TakeAny("a value");
  if (token.kind != TokenKind::kString || token.text.starts_with('\'')) return token.Unquoted();
  if (token.text.starts_with('$') || Lower(token.text).contains("\\u"))
    Refuse(state::kNotSupported, "write the options of COPY in plain quotes");
  return WithoutBackslashes(absl::StrReplaceAll(token.text.substr(2, token.text.size() - 3), {{"''", "'"}}));
}

// In brackets, or in the older form that psycopg2 sends.
std::map<std::string, std::string> TakeCopyOptions(TokenCursor& cursor) {
  std::map<std::string, std::string> options;
  cursor.Take("WITH");
  const bool has_brackets = cursor.Take("(");
  while (has_brackets ? options.empty() || cursor.Take(",") : !cursor.AtEnd()) {
    std::string name = Lower(TakeCopyName(cursor, "an option"));
    std::string value = "true";
    if (!has_brackets && (name == "csv" || name == "binary")) {
      value = std::exchange(name, "format");
    } else if (!std::ranges::contains(Split("format header delimiter null quote escape encoding", ' '), name)) {
      Refuse(state::kNotSupported, "Ingot's COPY has no {}; it has FORMAT, HEADER, DELIMITER, NULL, QUOTE and ESCAPE",
             name);
    } else if (name != "header" || (has_brackets && !cursor.LooksAt(",") && !cursor.LooksAt(")"))) {
      cursor.Take("AS");
      value = TakeCopyValue(cursor);
    }
    if (!options.emplace(name, value).second) Refuse(state::kSyntaxError, "the option {} is given twice", name);
  }
  if (has_brackets) cursor.Expect(")");
  cursor.ExpectEnd();
  return options;
}

void ApplyCopyOptions(const std::map<std::string, std::string>& options, CopyFrom& copy) {
  const auto given = [&](const std::string& name, const std::string& otherwise) {
    return options.contains(name) ? options.at(name) : otherwise;
  };
  const std::string format = Lower(given("format", "text"));
  if (format != "text" && format != "csv") Refuse(state::kNotSupported, "COPY takes text or csv, and not {}", format);
  if (const std::string name = Lower(given("encoding", "utf8")); name != "utf8" && name != "utf-8")
    Refuse(state::kNotSupported, "COPY takes UTF-8 only; ingot load --encoding reads others");
  copy.is_csv = format == "csv";
  copy.matches_header = Lower(given("header", "")) == "match";
  copy.has_header =
      copy.matches_header || ConstantFor(Type::Named("boolean"), Format::kText, given("header", "false")) == "true";
  copy.delimiter = given("delimiter", copy.is_csv ? "," : "\t");
  copy.null = given("null", copy.is_csv ? "" : "\\N");
  copy.quote = given("quote", "\"");
  copy.escape = given("escape", copy.quote);
  if (!copy.is_csv && (options.contains("quote") || options.contains("escape")))
    Refuse(state::kNotSupported, "QUOTE and ESCAPE are for FORMAT csv");
  for (const std::string& mark : {copy.delimiter, copy.quote, copy.escape}) {
    // The first of these frame the lines that DuckDB's reader gets.
    if (mark.size() != 1 || std::string_view("\x1e$\r\n.").contains(mark) || absl::ascii_isalnum(mark[0]) ||
        mark[0] == '\0' || !absl::ascii_isascii(mark[0]))
      Refuse(state::kNotSupported, "{} cannot be the delimiter, the quote or the escape", ShownCell(mark));
  }
  if (copy.delimiter == (copy.is_csv ? copy.quote : "\\") || copy.null.contains(copy.delimiter))
    Refuse(state::kBadSettingValue, "the delimiter must be no quote or backslash, and no part of the text for NULL");
}

// In Ingot's spelling.
std::string CopiedScalar(Kind kind, const std::string& text) {
  switch (kind) {
    case Kind::kBoolean:
      return ConstantFor(Type::Named("boolean"), Format::kText, text);
    case Kind::kBytes: {
      std::string escaped;
      for (const char byte : postgres::BytesIn(text)) escaped += "\\x" + Hex({&byte, 1});
      return escaped;
    }
    default:
      return TimeFromText(kind, text);
  }
}

std::string CopiedValue(Type type, const std::string& text) {
  if (type.is_array && text.starts_with('[') && !text.contains("]={")) return text;
  if (!type.is_array) return CopiedScalar(type.scalar->kind, text);
  return JsonOfEach(postgres::ArrayItemsIn(text), [&](const std::optional<std::string>& item) {
    return item ? JsonOfText(CopiedScalar(type.scalar->kind, *item)) : "null";
  });
}

class CopyReader {
 public:
  CopyReader(const CopyFrom& copy, const Table& table) : copy_(copy) {
    sheet_.name = "COPY " + table.name;
    sheet_.options.takes_every_row = true;
    for (const Column& column : ColumnsToCopy(copy, table)) {
      sheet_.columns.push_back({column.name});
      // The port sends some lists as JSON, but PostgreSQL's clients write them all as arrays.
      const bool is_list = column.type.ends_with("[]");
      types_.push_back(
          {Type::For(is_list ? column.type.substr(0, column.type.size() - 2) : column.type).scalar, is_list});
    }
  }

  Sheet Read(Engine& engine, std::string_view data) {
    SplitLines(data, SheetCellsMax(engine.options()));
    if (copy_.is_csv) {
      ReadCsvRecords(engine, lines_, {copy_.delimiter.front(), copy_.quote, copy_.escape}, types_.size() + 1,
                     [&](const CsvRecord& record) { AddRow(record.line, ValuesOfCsv(record)); });
    } else {
      for (int64_t line = 1; line <= std::ssize(lines_); ++line) AddRow(line, ValuesOfText(line));
    }
    return std::move(sheet_);
  }

 private:
  [[noreturn]] void RefuseLine(const char* state, int64_t line, std::string_view fault) const {
    Refuse(state, "{}, line {}: {}", sheet_.name, line, fault);
  }

  void RequireText(int64_t line, std::string_view text) const {
    if (!IsValidUtf8(text) || text.contains('\0')) RefuseLine(state::kBadEncoding, line, "it is not text in UTF-8");
  }

  void SplitLines(std::string_view data, size_t cells_max) {
    while (!data.empty()) {
      const std::string_view text = data.substr(0, data.find_first_of("\r\n"));
      data.remove_prefix(text.size());
      const std::string_view eol = data.substr(0, data.starts_with("\r\n") ? 2 : 1);
      data.remove_prefix(eol.size());
      if (text == kEndOfData && data.empty()) return;
      lines_.push_back({std::string(text), eol});
      RequireRoomForCells(sheet_.name, lines_.size() * types_.size(), cells_max);
      RequireText(std::ssize(lines_), text);
    }
  }

  void RequireNewline(int64_t line) const {
    if (lines_[line - 1].eol == "\r")
      RefuseLine(kBadCopyData, line, "a carriage return needs quotes in csv, and is \\r in text");
  }

  CopiedValues ValuesOfText(int64_t line) const {
    RequireNewline(line);
    const std::string_view text = lines_[line - 1].text;
    CopiedValues values;
    for (size_t begin = 0, end = 0; end <= text.size(); ++end) {
      if (end < text.size() && text[end] == '\\') {
        ++end;
        if (end == text.size() || text[end] == '.')
          RefuseLine(kBadCopyData, line, "a backslash stands before a point or the line's end; write it twice");
      } else if (end == text.size() || text[end] == copy_.delimiter.front()) {
        const std::string_view cell = text.substr(begin, end - begin);
        values.push_back(cell == copy_.null ? std::nullopt : std::optional(WithoutBackslashes(cell)));
        RequireText(line, values.back().value_or(""));
        begin = end + 1;
      }
    }
    return values;
  }

  // Readers differ on blanks beside quotes and on quotes within a cell, but not on a record that is written as its
  // cells would be. That also tells which of them have quotes, and so are never NULL.
  CopiedValues ValuesOfCsv(const CsvRecord& record) const {
    RequireNewline(record.last_line);
    std::string written;
    for (int64_t line = record.line; line <= record.last_line; ++line)
      written.append(lines_[line - 1].text).append(line < record.last_line ? lines_[line - 1].eol : copy_.delimiter);
    std::string_view rest = written;
    CopiedValues values;
    for (const std::string& cell : record.cells) {
      const bool has_quotes = rest.starts_with(copy_.quote);
      const std::string escaped = absl::StrReplaceAll(
          cell, {{copy_.quote, copy_.escape + copy_.quote}, {copy_.escape, copy_.escape + copy_.escape}});
      const std::string expected = (has_quotes ? copy_.quote + escaped + copy_.quote : cell) + copy_.delimiter;
      if (!rest.starts_with(expected) || (!has_quotes && cell.contains(copy_.quote))) break;
      rest.remove_prefix(expected.size());
      values.push_back(!has_quotes && cell == copy_.null ? std::nullopt : std::optional(cell));
    }
    if (record.cells.empty() && !written.contains(copy_.quote))
      RefuseLine(kBadCopyData, record.line, "it has too many values");
    if (!rest.empty())
      RefuseLine(kBadCopyData, record.line, "it has too many values, or a quote that is not around a whole value");
    if (lines_[record.line - 1].text == kEndOfData) RefuseLine(kBadCopyData, record.line, "data follows the end mark");
    return values;
  }

  void AddRow(int64_t line, const CopiedValues& values) {
    if (line == 1 && copy_.has_header) {
      if (copy_.matches_header && !std::ranges::equal(values, sheet_.columns, {}, {}, &SheetColumn::name))
        RefuseLine(kBadCopyData, line, "the header does not match the columns");
      return;
    }
    if (values.size() != types_.size()) {
      RefuseLine(
          kBadCopyData, line,
          std::format("it has {} for {}", Count(std::ssize(values), "value"), Count(std::ssize(types_), "column")));
    }
    sheet_.lines.push_back(line);
    for (const auto& [column, type, value] : std::views::zip(sheet_.columns, types_, values)) {
      try {
        column.cells.push_back(value ? SheetCell{CopiedValue(type, *value), SheetCell::Kind::kCopied} : SheetCell());
      } catch (const Error& error) {
        RefuseLine(state::kBadText, line, std::format("{}: {}", column.name, error.what()));
      }
    }
  }

  const CopyFrom& copy_;
  Sheet sheet_;
  std::vector<Type> types_;
  std::vector<TextLine> lines_;
};

}  // namespace

CopyFrom ParseCopy(std::span<const Token> tokens) {
  TokenCursor cursor(tokens);
  cursor.Expect("COPY");
  CopyFrom copy;
  std::vector<std::string> name;
  while (!cursor.LooksAt("(") && (name.empty() || cursor.Take("."))) name.push_back(TakeCopyName(cursor, "a table"));
  if (!name.empty() && cursor.Take("(")) {
    while (copy.columns.empty() || cursor.Take(",")) copy.columns.push_back(TakeCopyName(cursor, "a column"));
    cursor.Expect(")");
  }
  if (name.empty() || !cursor.Take("FROM STDIN")) {
    Refuse(state::kNotSupported,
           "Ingot has only COPY … FROM STDIN; psql's \\copy sends a file in that way, and psql --csv or ingot sql "
           "--format exports rows");
  }
  copy.table = JoinName(name);
  ApplyCopyOptions(TakeCopyOptions(cursor), copy);
  return copy;
}

std::vector<Column> ColumnsToCopy(const CopyFrom& copy, const Table& table) {
  if (copy.columns.empty()) return table.columns;
  std::vector<Column> columns;
  for (const std::string& name : copy.columns) {
    const Column* column = table.FindColumn(name);
    if (column == nullptr) Refuse(state::kUnknownColumn, "{} has no column {}", table.name, name);
    if (std::ranges::contains(columns, *column)) Fail(ErrorKind::kInvalid, "the column {} is named twice", name);
    columns.push_back(*column);
  }
  return columns;
}

Sheet ReadCopyData(const CopyFrom& copy, Engine& engine, const Table& table, std::string_view data) {
  return CopyReader(copy, table).Read(engine, data);
}

}  // namespace ingot::pgwire
