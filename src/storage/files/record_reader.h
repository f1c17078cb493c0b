#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/json/extractor.h"
#include "storage/files/json_splitter.h"
#include "storage/files/layout.h"
#include "storage/files/line_reader.h"
#include "storage/files/text_decoder.h"

namespace ingot {

// One row's share of a file. The holes and `bytes` of all records, in order, are the file.
struct Record {
  int64_t line = 0;  // Where its text begins.
  // NULs before `bytes`. A writer that goes on at its old offset in a truncated file leaves as many as the file had.
  int64_t hole_bytes = 0;
  std::string_view bytes;
  size_t content_bytes = 0;  // Before its ending. Zero for separators without a JSON record.
  std::string_view text;     // Valid UTF-8. Valid JSON has lost the blanks between its tokens.
  std::string_view eol;      // Ends in a newline unless the file ends within the record.
  bool is_faithful = true;   // See TextDecoder::Text.
  bool is_bad_json = false;  // Only under Splitting::kJson.
  // The rest is only for messages.
  bool is_foreign = false;   // A line that the container's runtime would not write. `text` has it as written.
  bool lacks_start = false;  // Its first line does not match Layout::multiline, and has nothing to continue.
  bool lacks_end = false;    // The last part of its last line never came.

  std::string_view content() const { return bytes.substr(0, content_bytes); }
  bool is_whole() const { return eol.ends_with('\n'); }
};

// Whether a record's bytes are its content and its `eol`, as with lines in UTF-8.
bool HasPlainLines(const Layout& layout);

// Splits and decodes a file, holding little more than its longest record in memory. Where a layout has messages,
// it gives their lines.
class RecordReader {
 public:
  RecordReader(LineReader input, const Layout& layout)
      : input_(std::move(input)), splitting_(layout.splitting), decoder_(layout.encoding) {}

  // The views last until the next call. Fails with kLimit past kLineBytesMax.
  std::optional<Record> Next();

  // A place between two records.
  struct Position {
    int64_t offset = 0;
    int64_t lines = 0;
    JsonSplitter::State json;
  };

  Position position() const { return {input_.offset(), lines_, splitter_.state()}; }
  // Passes quickly to where a reader of the same content and layout has been.
  void SkipTo(const Position& position);

  // The `content_bytes` of a last record that had only these bytes, and was not whole.
  size_t ContentBytesOfFragment(std::string_view bytes) const;

  LineReader& input() { return input_; }

 private:
  Record NextPlainLine();
  Record NextLine();
  Record NextJson();
  void Decode(std::string_view bytes, Record& record);

  LineReader input_;
  Splitting splitting_;
  TextDecoder decoder_;
  int64_t lines_ = 0;
  int64_t hole_bytes_ = 0;  // Before the present record.
  JsonSplitter splitter_;
  std::optional<JsonExtractor> validator_;
  std::string compact_;
};

}  // namespace ingot
