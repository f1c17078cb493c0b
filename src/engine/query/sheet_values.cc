#include "engine/query/sheet_values.h"

#include <charconv>
#include <duckdb/planner/expression_binder.hpp>

#include "base/core/decimal.h"
#include "base/core/text.h"
#include "base/json/extractor.h"

namespace ingot {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using Text = std::optional<std::string>;

bool IsTime(const LogicalType& type) {
  constexpr std::array kTimes = {LogicalTypeId::DATE,          LogicalTypeId::TIMESTAMP,
                                 LogicalTypeId::TIMESTAMP_TZ,  LogicalTypeId::TIMESTAMP_MS,
                                 LogicalTypeId::TIMESTAMP_SEC, LogicalTypeId::TIMESTAMP_NS};
  return std::ranges::contains(kTimes, type.id());
}

// Whether it prints as the same number, with as many digits.
template <typename Real>
bool SurvivesAs(std::string_view plain) {
  Real real{};
  if (std::from_chars(plain.data(), plain.data() + plain.size(), real).ec != std::errc()) return false;
  const std::optional<WrittenNumber> number = WrittenNumber::Parse(plain);
  if (WrittenNumber::Parse(std::format("{}", real)) == number) return true;
  std::string digits(plain.substr(0, plain.find_first_of("eE")));
  std::erase_if(digits, [](char c) { return !IsDigit(c); });
  const size_t count = digits.size() - std::min(digits.find_first_not_of('0'), digits.size() - 1);
  return WrittenNumber::Parse(std::format("{:.{}e}", real, count - 1)) == number;
}

// A spreadsheet saves 123456789012 as 1.23457E+11.
bool IsShortenedWholeNumber(std::string_view plain, const WrittenNumber& number) {
  constexpr int kShownDigitsMax = 11;
  const size_t exponent = plain.find("E+");
  return exponent != std::string_view::npos && plain.contains('.') && number.whole_digits() > kShownDigitsMax &&
         std::ranges::count_if(plain.substr(0, exponent), IsDigit) < number.whole_digits();
}

// So that 1.000 is shown as 1.
std::string WithoutLastZeros(std::string text) {
  if (!text.contains('.') || text.contains(':')) return text;
  text.erase(text.find_last_not_of('0') + 1);
  return text.ends_with('.') ? text.substr(0, text.size() - 1) : text;
}

// Reads one column's cells. Its decimal mark or its order of dates is the one that was given, or else the one that some
// of its cells allow alone.
class ColumnReader {
 public:
  ColumnReader(const Sheet& sheet, const SheetColumn& column, LogicalType type, SheetFaults& faults)
      : sheet_(sheet), column_(column), type_(std::move(type)), faults_(faults) {
    if (type_.IsNumeric()) given_ = options_.decimal.transform([](auto mark) { return std::to_underlying(mark); });
    if (IsTime(type_)) given_ = options_.date_order.transform([](auto order) { return std::to_underlying(order); });
    if (!given_ && (type_.IsNumeric() || IsTime(type_))) FindConvention();
  }

  // In SQL's spelling. Nothing for an empty cell, and for one whose fault it has noted.
  Text Respelled(size_t row) {
    const SheetCell& cell = column_.cells[row];
    if (cell.kind == SheetCell::Kind::kEmpty) return std::nullopt;
    Text text = cell.kind == SheetCell::Kind::kTyped ? Interpreted(row) : cell.text;
    const std::string loss = text ? LossIn(*text, cell.kind) : "";
    return loss.empty() ? text : Refuse(row, loss);
  }

  void Fill(duckdb::ClientContext& context, size_t first_row, size_t rows, duckdb::Vector& values) {
    duckdb::Vector texts(LogicalType::VARCHAR, rows);
    for (size_t row = 0; row < rows; ++row) {
      const Text text = Respelled(first_row + row);
      duckdb::FlatVector::SetNull(texts, row, !text);
      if (text)
        duckdb::FlatVector::GetData<duckdb::string_t>(texts)[row] = duckdb::StringVector::AddString(texts, *text);
    }
    std::string error;
    if (type_.IsNested()) {
      for (size_t row = 0; row < rows; ++row) values.SetValue(row, duckdb::Value(type_));
    } else {
      duckdb::VectorOperations::TryCast(context, texts, values, rows, &error);
    }
    for (size_t row = 0; row < rows && (!error.empty() || type_.IsNested()); ++row) {
      if (duckdb::FlatVector::IsNull(texts, row)) continue;
      duckdb::Value text = texts.GetValue(row);
      // SQL's own spelling of a list would take the escapes of JSON for text.
      if (type_.IsNested() && JsonExtractor().Extract(text.ToString()) != JsonKind::kInvalid)
        text.Reinterpret(LogicalType::JSON());
      duckdb::Value value;
      if (std::string own_error; !text.TryCastAs(context, type_, value, &own_error) || !own_error.empty()) {
        Refuse(first_row + row,
               std::format("{} {}", type_.IsNumeric() ? "does not fit in" : "is not a valid", type_.ToString()));
      } else if (type_.IsNested() && RoundsWithin(context, text, value)) {
        Refuse(first_row + row, std::format("has more decimal places than {} keeps", type_.ToString()));
      } else if (type_.IsNested()) {
        values.SetValue(row, value);
      }
    }
  }

 private:
  Text ReadingOf(std::string_view text, int convention) const {
    if (type_.IsNumeric()) return PlainNumber(text, static_cast<DecimalMark>(convention));
    return IsoTime(text, static_cast<DateOrder>(convention), /*takes_short_years=*/given_.has_value());
  }

  void FindConvention() {
    for (size_t row = 0; row < column_.cells.size() && !witness_; ++row) {
      const SheetCell& cell = column_.cells[row];
      if (cell.kind != SheetCell::Kind::kTyped) continue;
      const bool allows_first = ReadingOf(cell.text, 0).has_value();
      if (allows_first != ReadingOf(cell.text, 1).has_value()) witness_ = {row, allows_first ? 0 : 1};
    }
  }

  std::string OptionFor(int convention) const {
    if (type_.IsNumeric()) return options_.Spelled("decimal", convention == 0 ? "point" : "comma");
    return options_.Spelled("date_order", std::array{"dmy", "mdy", "ymd"}.at(convention));
  }

  std::string ShownAt(size_t row) const {
    return std::format("{} in line {}", ShownCell(column_.cells[row].text), sheet_.lines[row]);
  }

  Text Refuse(size_t row, std::string_view fault) {
    faults_.Add(sheet_.lines[row], std::format("{}: {} {}", column_.name, ShownCell(column_.cells[row].text), fault));
    return std::nullopt;
  }

  Text Interpreted(size_t row) {
    const std::string& text = column_.cells[row].text;
    if (type_.id() == LogicalTypeId::TIME) return IsoClock(text).value_or(text);
    if (!type_.IsNumeric() && !IsTime(type_)) return text;
    const int convention = given_.value_or(witness_ ? witness_->second : 0);
    Text reading = ReadingOf(text, convention);
    if (!reading) return Refuse(row, WhyUnreadable(text, convention));
    if (const Text other = given_ || witness_ ? reading : ReadingOf(text, 1); other != reading) {
      // Once is enough, as one option settles them all.
      if (std::exchange(has_refused_doubt_, true)) return std::nullopt;
      return Refuse(row, std::format("is ambiguous: {} reads it as {}, and {} as {}", OptionFor(0),
                                     WithoutLastZeros(*reading), OptionFor(1), WithoutLastZeros(other.value())));
    }
    if (!type_.IsNumeric() || CurrencyIn(text).empty()) return reading;
    if (!priced_row_) priced_row_ = row;
    if (CurrencyIn(text) == CurrencyIn(column_.cells[*priced_row_].text)) return reading;
    return Refuse(row, "is in another currency than " + ShownAt(*priced_row_));
  }

  std::string WhyUnreadable(const std::string& text, int convention) const {
    if (ReadingOf(text, convention == 0 ? 1 : 0)) {
      if (given_) return "does not go with " + OptionFor(convention);
      return std::format("has another {} than {}; write them alike",
                         type_.IsNumeric() ? "decimal mark" : "order of day and month",
                         ShownAt(witness_.value().first));
    }
    if (type_.IsNumeric())
      return text.ends_with('%') ? "is a percentage; write the number that is meant" : "is not a number";
    const auto has_short_year = [&](DateOrder order) { return IsoTime(text, order, true).has_value(); };
    if (!given_ && std::ranges::any_of(std::array{DateOrder::kDayFirst, DateOrder::kMonthFirst, DateOrder::kYearFirst},
                                       has_short_year))
      return std::format("has a year of two digits; write four, or give {}, mdy or ymd", OptionFor(0));
    if (PlainNumber(text, DecimalMark::kPoint))
      return "is a number, and not a date; format the column as dates before saving it";
    if (type_.id() == LogicalTypeId::DATE) return "is not a date with a year of four digits, such as 2026-03-31";
    return "is not a time such as 2026-03-31 14:00, which an offset or a zone such as Europe/Paris may follow";
  }

  // What the cast would drop without a word, if anything.
  std::string LossIn(const std::string& text, SheetCell::Kind kind) const {
    if (type_.id() == LogicalTypeId::DATE && kind == SheetCell::Kind::kTyped &&
        text.find_first_not_of(" 0:.+Z", kIsoDateBytes) != std::string::npos)
      return "has a time of day or a zone, which a DATE does not keep";
    if (type_.id() == LogicalTypeId::TIME && kind == SheetCell::Kind::kTyped &&
        text.find_first_not_of("0123456789:.") != std::string::npos)
      return "is not a time of day such as 14:00";
    if (!type_.IsNumeric() || (type_.IsFloating() && kind == SheetCell::Kind::kCopied)) return "";
    const std::optional<WrittenNumber> number = WrittenNumber::Parse(text);
    if (!number) return "is not a number";
    if (type_.IsFloating()) {
      const bool survives = type_.id() == LogicalTypeId::FLOAT ? SurvivesAs<float>(text) : SurvivesAs<double>(text);
      return survives ? "" : std::format("would be rounded in a {}; a DECIMAL keeps it", type_.ToString());
    }
    if (number->places() > (type_.IsIntegral() ? 0 : duckdb::DecimalType::GetScale(type_))) {
      return std::format("has {}, but the column is {}; round it in the file, or widen the column",
                         Count(number->places(), "decimal place"), type_.ToString());
    }
    if (kind == SheetCell::Kind::kTyped && IsShortenedWholeNumber(text, *number))
      return "has lost its last digits; format the column as numbers before saving it";
    return "";
  }

  // For the DECIMALs in a list, a struct or a map.
  bool RoundsWithin(duckdb::ClientContext& context, const duckdb::Value& text, const duckdb::Value& value) const {
    const LogicalType with_doubles =
        duckdb::ExpressionBinder::ExchangeType(type_, LogicalTypeId::DECIMAL, LogicalType::DOUBLE);
    return with_doubles != type_ &&
           !duckdb::Value::NotDistinctFrom(text.CastAs(context, with_doubles), value.CastAs(context, with_doubles));
  }

  const Sheet& sheet_;
  const SheetOptions& options_ = sheet_.options;
  const SheetColumn& column_;
  LogicalType type_;
  SheetFaults& faults_;
  std::optional<int> given_;                       // A convention is a DecimalMark or a DateOrder.
  std::optional<std::pair<size_t, int>> witness_;  // The first row that allows only one, and that.
  std::optional<size_t> priced_row_;               // The first with a currency.
  bool has_refused_doubt_ = false;
};

const SheetColumn* FindColumn(const Sheet& sheet, const std::string& name) {
  const auto found = std::ranges::find_if(
      sheet.columns, [&](const SheetColumn& column) { return EqualsIgnoringCase(column.name, name); });
  return found != sheet.columns.end() ? &*found : nullptr;
}

bool IsLabelOfTotal(std::string_view text) {
  constexpr auto kLabels = std::to_array<std::string_view>({"total", "totals", "grand", "subtotal", "sum", "summe",
                                                            "gesamt", "gesamtsumme", "zwischensumme", "somme", "totale",
                                                            "totaal", "suma", "summa", "Итого", "合计", "合計"});
  const std::string_view word = text.substr(0, text.find_first_of(" :"));
  return std::ranges::any_of(kLabels, [&](std::string_view label) { return EqualsIgnoringCase(word, label); });
}

// Whether a row's number is the sum of all those above it, or of the last few.
bool IsSumOfRowsAbove(const RowSet& rows, size_t column, size_t row) {
  constexpr double kHalfACent = 0.005;
  std::vector<std::optional<double>> numbers;
  for (const duckdb::DataChunk& chunk : rows.data->Chunks({column})) {
    for (size_t place = 0; place < chunk.size() && numbers.size() <= row; ++place) {
      const duckdb::Value value = chunk.GetValue(0, place);
      numbers.push_back(value.IsNull() ? std::nullopt : std::optional(value.GetValue<double>()));
    }
  }
  double rest = numbers.back().value_or(0);
  return rest != 0 && std::ranges::any_of(numbers | std::views::reverse | std::views::drop(1), [&](auto number) {
           rest -= number.value_or(0);
           return std::abs(rest) <= kHalfACent;
         });
}

// It says so, or it is the last and has nothing but numbers where the rows above have more.
bool MayBeTotal(const Sheet& sheet, size_t row) {
  const auto is_label = [&](const SheetColumn& column) {
    return column.cells[row].kind == SheetCell::Kind::kTyped && IsLabelOfTotal(column.cells[row].text);
  };
  if (std::ranges::any_of(sheet.columns, is_label)) return true;
  const auto is_text = [](const SheetCell& cell) {
    return cell.kind != SheetCell::Kind::kEmpty && !PlainNumber(cell.text, DecimalMark::kPoint) &&
           !PlainNumber(cell.text, DecimalMark::kComma);
  };
  const auto has_text = [&](size_t place) {
    return std::ranges::any_of(sheet.columns, [&](const SheetColumn& column) { return is_text(column.cells[place]); });
  };
  return row > 1 && row + 1 == sheet.lines.size() && !has_text(row) && has_text(row - 1);
}

// Loaded as a row, a total would count everything twice.
void FindTotals(const Sheet& sheet, const RowSet& rows, SheetFaults& faults) {
  constexpr int kRowsTriedMax = 10;
  int tried = 0;
  for (size_t row = sheet.lines.size(); row-- > 0 && tried < kRowsTriedMax;) {
    if (!MayBeTotal(sheet, row)) continue;
    ++tried;
    for (size_t column = 0; column < rows.names.size(); ++column) {
      if (!rows.data->Types()[column].IsNumeric() || !IsSumOfRowsAbove(rows, column, row)) continue;
      faults.Add(sheet.lines[row],
                 std::format("its {} looks like the total of the rows above it; remove the line, or give {}",
                             rows.names[column], sheet.options.Spelled("every_row")));
      break;
    }
  }
}

// What all the cells of a column could be.
struct CellsGuess {
  bool has_cells = false;
  bool all_boolean = true;
  bool all_numbers = true;
  bool all_times = true;
  bool has_clock = false;
  int64_t whole_digits = 0;
  int64_t places = 0;

  void Add(const Sheet& sheet, const SheetColumn& column) {
    for (const SheetCell& cell : column.cells) {
      if (cell.kind != SheetCell::Kind::kEmpty) AddKind(cell.text, sheet.options);
    }
    if (!all_numbers) return;
    SheetFaults for_later(sheet.name);
    ColumnReader reader(sheet, column, LogicalType::DECIMAL(kDecimalDigitsMax, kDecimalDigitsMax), for_later);
    for (size_t row = 0; row < column.cells.size(); ++row) {
      if (const Text plain = reader.Respelled(row)) AddDigits(*plain);
    }
  }

  void AddKind(const std::string& text, const SheetOptions& options) {
    const std::optional<DateOrder> order = options.date_order;
    has_cells = true;
    all_boolean = all_boolean && (EqualsIgnoringCase(text, "true") || EqualsIgnoringCase(text, "false"));
    // As numbers, the codes 007 and 12E3 and the telephone +4930123 would be lost.
    const bool is_code =
        (text.size() > 1 && text[0] == '0' && IsDigit(text[1])) || text.starts_with('+') ||
        (text.find_first_of("eE") != std::string::npos && text.find_first_of(".,+-") == std::string::npos);
    // So would the address 192.168.100.200 and the telephone 555 123 456.
    const bool may_be_code =
        !text.contains(',') &&
        (std::ranges::count(text, '.') > 1 || (text.contains(' ') && CurrencyIn(text).empty() && !text.contains('.')));
    all_numbers = all_numbers && !is_code && (!may_be_code || options.decimal) &&
                  (PlainNumber(text, DecimalMark::kPoint) || PlainNumber(text, DecimalMark::kComma));
    if (!all_times) return;
    const Text time = order ? IsoTime(text, *order, true) : IsoTime(text, DateOrder::kDayFirst, false).or_else([&] {
      return IsoTime(text, DateOrder::kMonthFirst, false);
    });
    all_times = time && !std::ranges::all_of(text, IsDigit);
    has_clock |= time && time->size() > kIsoDateBytes;
  }

  void AddDigits(std::string_view plain) {
    const WrittenNumber number = WrittenNumber::Parse(plain).value();
    // 12.50 keeps its zero, but a long run of them would leave no room for a sum.
    constexpr int64_t kPaddedPlacesMax = 12;
    const bool has_zeros = plain.contains('.') && plain.find_first_of("eE") == std::string_view::npos;
    const int64_t written = has_zeros ? std::ssize(plain.substr(plain.find('.') + 1)) : 0;
    whole_digits = std::max(whole_digits, number.whole_digits());
    places = std::max({places, number.places(), std::min(written, kPaddedPlacesMax)});
  }

  LogicalType Type() const {
    constexpr int kBigintDigits = 18;
    if (!has_cells) return LogicalType::VARCHAR;
    if (all_boolean) return LogicalType::BOOLEAN;
    if (all_numbers && places == 0 && whole_digits <= kBigintDigits) return LogicalType::BIGINT;
    if (all_numbers && whole_digits + places <= kDecimalDigitsMax)
      return LogicalType::DECIMAL(kDecimalDigitsMax, places);
    if (all_times) return has_clock ? LogicalType::TIMESTAMP : LogicalType::DATE;
    return LogicalType::VARCHAR;
  }
};

}  // namespace

RowSet ValuesOf(Session& session, const Sheet& sheet, const ResultHeader& header) {
  SheetFaults faults(sheet.name);
  std::vector<std::optional<ColumnReader>> readers(header.names.size());
  for (const auto& [reader, name, type] : std::views::zip(readers, header.names, header.types)) {
    if (const SheetColumn* column = FindColumn(sheet, name)) reader.emplace(sheet, *column, type, faults);
  }
  RowSet rows = session.MakeRowSet(header, {});
  // A time with the name of a zone is cast by a function of the catalog.
  session.context().RunFunctionInTransaction([&] {
    for (size_t first = 0; first < sheet.lines.size(); first += STANDARD_VECTOR_SIZE) {
      duckdb::DataChunk chunk;
      chunk.Initialize(session.context(), header.types);
      chunk.SetCardinality(std::min<size_t>(STANDARD_VECTOR_SIZE, sheet.lines.size() - first));
      for (const auto& [reader, values] : std::views::zip(readers, chunk.data)) {
        reader ? reader->Fill(session.context(), first, chunk.size(), values)
               : values.Reference(duckdb::Value(values.GetType()));
      }
      rows.data->Append(chunk);
    }
  });
  if (!sheet.options.takes_every_row) FindTotals(sheet, rows, faults);
  faults.FailIfAny();
  return rows;
}

ResultHeader ColumnsOf(std::span<const Sheet> sheets) {
  ResultHeader header;
  std::vector<CellsGuess> guesses;
  for (const Sheet& sheet : sheets) {
    for (const SheetColumn& column : sheet.columns) {
      const size_t place = std::ranges::find(header.names, Lower(column.name), Lower) - header.names.begin();
      if (place == guesses.size()) header.names.push_back(column.name);
      guesses.resize(header.names.size());
      guesses[place].Add(sheet, column);
    }
  }
  for (const CellsGuess& guess : guesses) header.types.push_back(guess.Type());
  return header;
}

}  // namespace ingot
