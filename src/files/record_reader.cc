#include "files/record_reader.h"

#include <simdjson.h>

#include "files/unit_view.h"

namespace ingot {

bool HasPlainLines(const Layout& layout) {
  return layout.splitting == Splitting::kLines && TextDecoder(layout.encoding).unit().bytes == 1;
}

std::optional<Record> RecordReader::Next() {
  if (input_.AtEnd()) return std::nullopt;
  if (splitting_ == Splitting::kJson) return NextJson();
  if (splitting_ == Splitting::kReturns || decoder_.unit().bytes > 1) return NextLine();
  const Line line = input_.Next().value();
  Record record = {.line = ++lines_, .bytes = line.bytes(), .content_bytes = line.content.size(), .eol = line.ending};
  Decode(line.content, record);
  return record;
}

void RecordReader::SkipLines(int64_t lines, int64_t offset) {
  input_.SkipTo(offset);
  lines_ = lines;
}

size_t RecordReader::ContentBytesOfFragment(std::string_view bytes) const {
  std::string carriage_return(decoder_.unit().bytes, '\0');
  carriage_return[decoder_.unit().ascii_at] = '\r';
  const bool has_ending =
      splitting_ == Splitting::kLines && bytes.size() % carriage_return.size() == 0 && bytes.ends_with(carriage_return);
  return bytes.size() - (has_ending ? carriage_return.size() : 0);
}

Record RecordReader::NextLine() {
  UnitView units(input_, decoder_.unit());
  const auto ends_line = [&](size_t index) {
    const int unit = units[index];
    if (unit != '\r') return unit == '\n' || unit == UnitView::kEnd;
    return splitting_ == Splitting::kReturns || units[index + 1] == '\n' || units[index + 1] == UnitView::kEnd;
  };
  size_t content = 0;
  while (!ends_line(content)) ++content;
  const size_t returns = units[content] == '\r' ? 1 : 0;
  const size_t newlines = units[content + returns] == '\n' ? 1 : 0;
  Record record = {.line = ++lines_,
                   .content_bytes = units.BytesOf(content),
                   .eol = std::string_view("\r\n").substr(1 - returns, returns + newlines)};
  if (splitting_ == Splitting::kReturns && !record.eol.empty()) record.eol = "\n";
  record.bytes = input_.Take(units.BytesOf(content + returns + newlines));
  Decode(record.content(), record);
  return record;
}

Record RecordReader::NextJson() {
  UnitView units(input_, decoder_.unit());
  const JsonSplitter::Extent extent = splitter_.Next(units);
  Record record = {.line = extent.line,
                   .bytes = input_.Take(units.BytesOf(extent.separators_end)),
                   .eol = extent.is_whole ? "\n" : ""};
  if (extent.begin == extent.end) return record;
  record.content_bytes = units.BytesOf(extent.end);
  Decode(record.content().substr(units.BytesOf(extent.begin)), record);
  record.text = record.text.substr(0, record.text.find_last_not_of(" \t\r\n") + 1);
  if (!validator_) validator_.emplace();
  record.is_bad_json = validator_->Extract(record.text) == JsonKind::kInvalid;
  if (record.is_bad_json) return record;
  // So that a nested value reads as it does in a file of JSON lines.
  compact_.resize(record.text.size() + simdjson::SIMDJSON_PADDING);
  size_t size = 0;
  if (simdjson::minify(record.text.data(), record.text.size(), compact_.data(), size) == simdjson::SUCCESS)
    record.text = std::string_view(compact_).substr(0, size);
  return record;
}

void RecordReader::Decode(std::string_view bytes, Record& record) {
  const TextDecoder::Text text = decoder_.Decode(bytes);
  record.text = text.utf8;
  record.is_faithful = text.is_faithful;
}

}  // namespace ingot
