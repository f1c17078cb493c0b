#include "engine/query/sheet.h"

#include <utf8proc.h>

#include <map>
#include <ranges>

#include "base/core/text.h"
#include "base/json/strings.h"
#include "engine/query/csv_records.h"
#include "storage/files/detect_layout.h"
#include "storage/files/record_reader.h"
#include "storage/files/text_decoder.h"

namespace ingot {
namespace {

constexpr std::string_view kSeparators = ",;\t|";
constexpr size_t kHeaderLinesMax = 100;
constexpr size_t kFaultsShownMax = 10;
constexpr size_t kNoColumn = SIZE_MAX;

int64_t RowBytesMax(const EngineOptions& options) {
  return std::clamp<int64_t>(options.MemoryLimitBytes() / 2, 2 * kRequestBytesMax, kRequestRowBytesMax);
}

// What is left of a column's name when its case and its spacing do not count.
std::string Folded(std::string_view name) {
  utf8proc_uint8_t* mapped = nullptr;
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
  const auto size = utf8proc_map(reinterpret_cast<const uint8_t*>(name.data()), std::ssize(name), &mapped, options);
  const std::unique_ptr<void, decltype(&std::free)> owner(mapped, &std::free);
  std::string folded(size < 0 ? name : std::string_view(reinterpret_cast<const char*>(mapped), size));
  std::erase_if(folded, [](char c) { return std::string_view(" \t\r\n_-.:()[]").contains(c); });
  return folded;
}

bool IsFilled(const std::string& cell) { return !Trimmed(cell).empty(); }
int64_t FilledCells(const CsvRecord& record) { return std::ranges::count_if(record.cells, IsFilled); }
bool IsComment(const CsvRecord& record) { return !record.cells.empty() && record.cells.front().starts_with('#'); }

void RefuseWorkbook(const std::string& name, std::string_view bytes) {
  const bool is_old_excel = bytes.starts_with("\xD0\xCF\x11\xE0");
  const bool is_zipped =
      PackedFormatOf(bytes) == "zip" && (bytes.contains("xl/workbook") || bytes.contains("opendocument.spreadsheet") ||
                                         bytes.contains("Index/Document.iwa"));
  if (is_old_excel || is_zipped)
    Fail(ErrorKind::kInvalid, "{} is a workbook; open its sheet, save that as CSV (UTF-8), and give that file", name);
}

class SheetReader {
 public:
  SheetReader(Engine& engine, Sheet& sheet, std::string_view bytes, std::span<const Column> target)
      : engine_(engine), sheet_(sheet), bytes_(bytes), target_(target), faults_(sheet.name) {
    for (const Column& column : target) by_folded_name_.emplace(Folded(column.name), &column);
  }

  void Read() {
    RefuseWorkbook(sheet_.name, bytes_);
    try {
      sheet_.layout =
          DetectLayout([&] { return Open(); },
                       {options_.encoding, target_.empty() ? std::optional(Splitting::kLines) : std::nullopt});
    } catch (const Error& error) {
      Fail(error.kind(), "cannot read {}: {}", sheet_.name, error.what());
    }
    if (sheet_.layout.splitting == Splitting::kJson) return ReadJson();
    std::vector<TextLine> lines = Lines();
    const auto first = std::ranges::find_if(lines, IsFilled, &TextLine::text);
    if (first == lines.end()) Fail(ErrorKind::kInvalid, "{} is empty", sheet_.name);
    if (!target_.empty() && Trimmed(first->text).starts_with('{')) return ReadJson();
    if (std::ranges::any_of(lines, [](const TextLine& line) { return line.text.contains('\r'); })) {
      sheet_.layout.splitting = Splitting::kReturns;
      lines = Lines();
    }
    for (TextLine& line : lines | std::views::take(options_.skipped_lines.value_or(0))) line.text.clear();
    ReadCsv(lines);
  }

 private:
  struct Header {
    CsvDialect dialect;
    CsvRecord record;
    int64_t merit = 0;
  };

  LineReader Open() const { return LineReader(OpenBytes(bytes_, Compression::kNone)); }

  template <typename Visit>
  void ForEachRecord(const Visit& visit) const {
    RecordReader records(Open(), sheet_.layout);
    while (const std::optional<Record> record = records.Next()) {
      if (record->text.contains('\0') || record->hole_bytes > 0) {
        FailOn(record->line, "it has a NUL byte, which text does not; if the file is UTF-16, give {}",
               options_.Spelled("encoding", "utf-16le"));
      }
      if (!record->is_faithful) {
        FailOn(record->line, "it is not valid {}; name the file's encoding, as in {}, or save it as CSV (UTF-8)",
               sheet_.layout.encoding, options_.Spelled("encoding", "windows-1252"));
      }
      visit(*record);
    }
  }

  template <typename... Args>
  [[noreturn]] void FailOn(int64_t line, std::format_string<const Args&...> format, const Args&... args) const {
    Fail(ErrorKind::kInvalid, "{}, line {}: {}", sheet_.name, line, std::format(format, args...));
  }

  std::vector<TextLine> Lines() const {
    std::vector<TextLine> lines;
    ForEachRecord([&](const Record& record) {
      RequireRoom(lines.size());
      lines.push_back({std::string(record.text)});
    });
    return lines;
  }

  void RequireRoom(size_t cells) const { RequireRoomForCells(sheet_.name, cells, cells_max_); }

  // Null if it names none, or several.
  const Column* ColumnNamed(std::string_view name) const {
    const auto [first, end] = by_folded_name_.equal_range(Folded(name));
    for (const auto& [folded, column] : std::ranges::subrange(first, end)) {
      if (std::next(first) == end || EqualsIgnoringCase(column->name, Trimmed(name))) return column;
    }
    return nullptr;
  }

  // Returns its place among the sheet's columns.
  size_t AddColumn(std::string_view name, int64_t line) {
    const Column* known = ColumnNamed(name);
    if (known == nullptr && !target_.empty()) {
      if (!std::ranges::contains(kSystemColumnNames, name)) sheet_.unknown_columns.emplace_back(name);
      return kNoColumn;
    }
    const std::string own_name(known != nullptr ? known->name : name);
    if (std::ranges::any_of(sheet_.columns,
                            [&](const SheetColumn& other) { return EqualsIgnoringCase(other.name, own_name); }))
      FailOn(line, "two columns are named {}", own_name);
    RequireRoom(sheet_.lines.size() * (sheet_.columns.size() + 1));
    sheet_.columns.push_back({own_name, std::vector<SheetCell>(sheet_.lines.size())});
    return sheet_.columns.size() - 1;
  }

  void AddRow(int64_t line, int64_t record) {
    sheet_.lines.push_back(line);
    sheet_.records.push_back(record);
    RequireRoom(sheet_.lines.size() * sheet_.columns.size());
    for (SheetColumn& column : sheet_.columns) column.cells.emplace_back();
  }

  // Objects need not all spell a column alike.
  size_t PlaceOfKey(std::string_view key, int64_t line) {
    const Column* known = ColumnNamed(key);
    const auto found = std::ranges::find(sheet_.columns, known != nullptr ? known->name : "", &SheetColumn::name);
    return found != sheet_.columns.end() ? found - sheet_.columns.begin() : AddColumn(key, line);
  }

  void ReadJson() {
    // Programs write no headings or totals.
    sheet_.options.takes_every_row = true;
    JsonExtractor extractor;
    std::map<std::string, std::pair<size_t, const Column*>, std::less<>> places;
    int64_t number = 0;
    ForEachRecord([&](const Record& record) {
      ++number;
      if (Trimmed(record.text).empty()) return;
      if (const JsonKind kind = extractor.Extract(record.text); kind != JsonKind::kObject)
        return faults_.Add(record.line,
                           kind == JsonKind::kInvalid ? "it is not valid JSON" : "it is not a JSON object");
      AddRow(record.line, number);
      std::set<size_t> filled;
      extractor.VisitMembers(record.text, [&](std::string_view key, std::string_view json) {
        if (places.size() > kColumnsMax) FailOn(record.line, "the file has more than {} keys", kColumnsMax);
        if (!places.contains(key)) places.emplace(key, std::pair(PlaceOfKey(key, record.line), ColumnNamed(key)));
        const auto [place, column] = places.find(key)->second;
        if (place == kNoColumn) return;
        if (!filled.insert(place).second) faults_.Add(record.line, std::format("it has {} twice", column->name));
        sheet_.columns[place].cells.back() = CellOfJson(json, *column);
      });
    });
    faults_.FailIfAny();
    TextDecoder decoder(sheet_.layout.encoding);
    if (const std::string_view whole = StripBlanks(decoder.Decode(bytes_).utf8);
        whole.starts_with('[') && !whole.ends_with(']'))
      Fail(ErrorKind::kInvalid, "{} ends within its array, so it has been cut short", sheet_.name);
  }

  static SheetCell CellOfJson(std::string_view json, const Column& column) {
    if (json == "null") return {};
    if (!json.starts_with('"') || column.type == "JSON") return {std::string(json), SheetCell::Kind::kExact};
    std::string scratch;
    const std::string_view text = UnescapeJson(json.substr(1, json.size() - 2), scratch);
    if (column.IsText()) return {std::string(text), SheetCell::Kind::kExact};
    return TypedCell(text);
  }

  static SheetCell TypedCell(std::string_view text) {
    text = Trimmed(text);
    return {std::string(text), text.empty() ? SheetCell::Kind::kEmpty : SheetCell::Kind::kTyped};
  }

  // How well a record would do as the header. `next` is the next that is not empty, and may be null.
  int64_t MeritOf(const CsvRecord& record, const CsvRecord* next) const {
    if (!target_.empty())
      return std::ranges::count_if(record.cells, [&](const std::string& cell) { return ColumnNamed(cell) != nullptr; });
    // The first that has several cells, and best as many as the next; of that line's readings, the widest.
    const bool is_wide = FilledCells(record) > 1 && !IsComment(record);
    const bool fits = is_wide && (next == nullptr || next->cells.size() == record.cells.size());
    const int64_t rank = (is_wide ? 2 : 1) + (fits ? 1 : 0);
    return FilledCells(record) == 0 ? 0 : (rank << 48) - (record.line << 16) + FilledCells(record);
  }

  Header FindHeader(std::span<const TextLine> lines) const {
    lines = lines.first(std::min<size_t>(lines.size(), options_.skipped_lines.value_or(0) + kHeaderLinesMax));
    Header best;
    for (const char separator : options_.separator ? std::string_view(&*options_.separator, 1) : kSeparators) {
      const auto count = [&](const TextLine& line) { return std::ranges::count(line.text, separator); };
      const size_t most = std::ranges::max(lines | std::views::transform(count));
      if (most == 0 && best.merit > 0) continue;
      std::vector<CsvRecord> records;
      ReadCsvRecords(engine_, lines, {separator}, std::min(4 * most + 4, kColumnsMax), [&](CsvRecord& record) {
        if (record.cells.empty() || FilledCells(record) > 0) records.push_back(std::move(record));
      });
      for (const CsvRecord& record : records) {
        const int64_t merit = MeritOf(record, &record != &records.back() ? &record + 1 : nullptr);
        if (merit > best.merit) best = {{separator}, record, merit};
        if (options_.skipped_lines || !options_.has_header) break;
      }
    }
    if (best.merit > 0) return best;
    const auto first = std::ranges::find_if(lines, IsFilled, &TextLine::text);
    const std::string begins = first != lines.end() ? "; it begins with " + ShownCell(first->text) : "";
    if (target_.empty()) Fail(ErrorKind::kInvalid, "{} has no header that can be read{}", sheet_.name, begins);
    Fail(ErrorKind::kInvalid, "{} needs a header that names the columns, which are {}{}", sheet_.name,
         Join(target_ | std::views::transform(&Column::name), ", "), begins);
  }

  void TakeHeader(const CsvRecord& header) {
    for (const std::string& cell : header.cells) {
      const std::string_view name = Trimmed(cell);
      const bool is_year = name.size() == 4 && std::ranges::all_of(name, IsDigit);
      if (target_.empty() && options_.has_header && !options_.skipped_lines && !is_year &&
          (PlainNumber(name, DecimalMark::kPoint) || PlainNumber(name, DecimalMark::kComma))) {
        FailOn(header.line,
               "{} is a number, and not a column's name; {} reads a file that has no header, and {} "
               "takes the line after so many as the header",
               ShownCell(name), options_.Spelled("header", "false"), options_.Spelled("skip", "0"));
      }
      // Data frames are saved with their index in a first column that has no name.
      const bool is_numbered = target_.empty() && (!options_.has_header || (name.empty() && places_.empty()));
      const std::string own_name = is_numbered ? std::format("column{}", places_.size()) : std::string(name);
      places_.push_back(own_name.empty() ? kNoColumn : AddColumn(own_name, header.line));
      if (!own_name.empty()) named_cells_ = places_.size();
    }
  }

  // A title is passed over, but nothing that could be a row of the table or its real header.
  void TakeLineAbove(const CsvRecord& record, const CsvRecord& header) {
    if (!record.cells.empty() && FilledCells(record) == 0) return;
    sheet_.lines_above_header = header.line - 1;
    const int64_t title_cells_max = target_.empty() ? 1 : std::max<int64_t>(1, (FilledCells(header) + 1) / 2);
    // A data frame of one column is saved with a header such as ",price".
    const bool may_be_header =
        target_.empty() && record.cells.size() == 2 && header.cells.size() == 2 && !IsFilled(record.cells.front());
    if (IsComment(record) || (FilledCells(record) <= title_cells_max && !may_be_header)) return;
    faults_.Add(
        record.line,
        std::format("it looks like a part of the table, but stands above the header in line {}; {}", header.line,
                    target_.empty() ? options_.Spelled("skip", "N") + " takes the line after N as the header"
                                    : "move it below, or remove it"));
  }

  // Empty if it has the header's shape.
  std::string FaultOfShape(const CsvRecord& record, const Header& header, const TextLine& line) const {
    const bool has_commas = header.dialect.separator == ',';
    const std::string advice = has_commas ? "; a cell with a comma needs quotes around it" : "";
    if (record.cells.empty()) {
      return line.text.contains('"') ? "a quote in it is not closed, or is followed by more text; within quotes, "
                                       "a quote is written twice"
                                     : "it has far more cells than the header" + advice;
    }
    const size_t count = record.cells.size();
    // An empty cell too many may be one that a comma in a number has pushed there.
    if (count < named_cells_ || (count > places_.size() && has_commas)) {
      return std::format("it has {}, but the header in line {} has {}{}", Count(std::ssize(record.cells), "cell"),
                         header.record.line, places_.size(), count > places_.size() ? advice : "");
    }
    for (size_t place = 0; place < count; ++place) {
      const std::string& cell = record.cells[place];
      const bool has_name =
          place < places_.size() && (places_[place] != kNoColumn || IsFilled(header.record.cells[place]));
      if (!has_name && place > 0 && IsFilled(cell))
        return std::format("{} is in column {}, which has no name in the header{}", ShownCell(cell), place + 1, advice);
      // The reader would take its quotes for text.
      if (cell.starts_with("  ") && Trimmed(cell).starts_with('"'))
        return std::format("several spaces stand before the quote in {}; remove them", ShownCell(Trimmed(cell)));
    }
    return "";
  }

  // As opposed to a row of the table.
  bool LooksLikeHeading(const CsvRecord& record, const CsvRecord& header) const {
    if (options_.takes_every_row || !options_.has_header) return false;
    return record.cells == header.cells ||
           (FilledCells(header) > 2 && FilledCells(record) == 1 && IsFilled(record.cells.front()));
  }

  void TakeRow(const CsvRecord& record, const Header& header, const TextLine& line) {
    if (!record.cells.empty() && FilledCells(record) == 0) return;
    if (std::string fault = FaultOfShape(record, header, line); !fault.empty())
      return faults_.Add(record.line, std::move(fault));
    if (LooksLikeHeading(record, header.record)) {
      return faults_.Add(record.line, std::format("{} looks like a heading or a note; remove the line, or give {}",
                                                  ShownCell(record.cells.front()), options_.Spelled("every_row")));
    }
    AddRow(record.line, record.line);
    for (const auto& [place, cell] : std::views::zip(places_, record.cells)) {
      if (place != kNoColumn) sheet_.columns[place].cells.back() = TypedCell(cell);
    }
  }

  void ReadCsv(std::span<const TextLine> lines) {
    const Header header = FindHeader(lines);
    TakeHeader(header.record);
    constexpr size_t kSurplusCellsMax = 8;
    ReadCsvRecords(engine_, lines, header.dialect, places_.size() + kSurplusCellsMax, [&](const CsvRecord& record) {
      for (int64_t line = record.line + 1; line <= record.last_line && !record.cells.empty(); ++line)
        sheet_.continuing_lines.insert(line);
      if (record.last_line < header.record.line) return TakeLineAbove(record, header.record);
      if (record.line != header.record.line || !options_.has_header) TakeRow(record, header, lines[record.line - 1]);
    });
    faults_.FailIfAny();
  }

  Engine& engine_;
  Sheet& sheet_;
  const SheetOptions& options_ = sheet_.options;
  size_t cells_max_ = SheetCellsMax(engine_.options());
  std::string_view bytes_;
  std::span<const Column> target_;
  std::multimap<std::string, const Column*> by_folded_name_;
  SheetFaults faults_;
  std::vector<size_t> places_;  // For each cell of the header, among the sheet's columns.
  size_t named_cells_ = 0;      // Up to the header's last name.
};

}  // namespace

void SheetOptions::Set(std::string_view name, const std::string& value) {
  const std::string word = Lower(value);
  const ErrorKind kind = place == Place::kCommandLine ? ErrorKind::kUsage : ErrorKind::kInvalid;
  if (name == "encoding") {
    encoding = EncodingNamed(value);
  } else if (name == "decimal") {
    if (word != "." && word != "," && word != "point" && word != "comma")
      Fail(kind, "the decimal mark is . or , (point or comma), and not {}", ShownCell(value));
    decimal = word == "." || word == "point" ? DecimalMark::kPoint : DecimalMark::kComma;
  } else {
    constexpr auto kOrders = std::to_array<std::string_view>({"dmy", "mdy", "ymd"});
    const auto* order = std::ranges::find(kOrders, word);
    if (order == kOrders.end()) Fail(kind, "the date order is dmy, mdy or ymd, and not {}", ShownCell(value));
    date_order = static_cast<DateOrder>(order - kOrders.begin());
  }
}

std::string SheetOptions::Spelled(std::string_view name, std::string_view value) const {
  if (place == Place::kCommandLine) {
    std::string flag = "--" + std::string(name);
    std::ranges::replace(flag, '_', '-');
    return value.empty() ? flag : std::format("{} {}", flag, value);
  }
  if (value.empty()) value = "true";
  if (place == Place::kUrl) return std::format("?{}={}", name, value);
  const bool is_text = name == "encoding" || name == "decimal" || name == "date_order";
  // DECIMAL is a keyword.
  return std::format("{0} => {1}{2}{1}", name == "decimal" ? "decimal_separator" : name, is_text ? "'" : "", value);
}

int64_t SheetBytesMax(const EngineOptions& options) { return RowBytesMax(options) / 4; }

size_t SheetCellsMax(const EngineOptions& options) { return RowBytesMax(options) / sizeof(SheetCell); }

void RequireRoomForCells(const std::string& sheet_name, size_t cells, size_t cells_max) {
  if (cells <= cells_max) return;
  Fail(ErrorKind::kLimit, "{} has more than {}, which is the limit here; split it", sheet_name,
       Count(static_cast<int64_t>(cells_max), "cell"));
}

std::string ReadWhole(ByteStream& stream, const std::string& name, int64_t bytes_max) {
  std::string bytes;
  std::vector<char> buffer(size_t{256} << 10);
  while (const size_t count = stream.Read(buffer)) {
    bytes.append(buffer.data(), count);
    if (std::ssize(bytes) > bytes_max) {
      Fail(ErrorKind::kLimit, "{} is larger than {} MiB, which is the limit here; split it", name, bytes_max >> 20);
    }
  }
  return bytes;
}

Sheet ReadSheet(Engine& engine, std::string name, std::string_view bytes, const SheetOptions& options,
                std::span<const Column> target) {
  Sheet sheet = {std::move(name), options};
  SheetReader(engine, sheet, bytes, target).Read();
  return sheet;
}

void SheetFaults::Add(int64_t line, std::string fault) {
  ++count_;
  first_.emplace(line, std::move(fault));
  if (first_.size() > kFaultsShownMax) first_.erase(std::prev(first_.end()));
}

void SheetFaults::FailIfAny() const {
  if (count_ == 0) return;
  std::string message = sheet_name_ + (count_ == 1 ? "," : std::format(" has {}:", Count(count_, "fault")));
  for (const auto& [line, fault] : first_)
    message += std::format("{}line {}: {}", count_ == 1 ? " " : "\n  ", line, fault);
  if (count_ > std::ssize(first_)) message += "\n  …";
  throw Error(ErrorKind::kInvalid, message);
}

std::string ShownCell(std::string_view text) { return std::format("'{}'", Printable(Abbreviate(text, 60), false)); }

}  // namespace ingot
