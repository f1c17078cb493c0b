#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/core/hash.h"
#include "storage/catalog/sources.h"
#include "storage/files/record_reader.h"

namespace ingot {

// A place shortly before the end of what has been landed of a file, from which its records and its hash can be taken
// up. Arriving from there at the landed hash shows that the file still has those last bytes.
struct ResumePoint {
  RecordReader::Position position;
  Hasher::Checkpoint hash;  // At or just before the position.

  std::string Encode() const;
  static std::optional<ResumePoint> Decode(const std::string& text);
};

// Picks a source's resume point among the places between its records, as they are passed.
class ResumePoints {
 public:
  ResumePoints(Source& source, const ResumePoint& start) : source_(source), next_(start) {}

  bool IsDueAt(int64_t offset) const;
  void Add(const ResumePoint& point) { chosen_ = std::exchange(next_, point); }

  // Moves the source's cursor to where `input` is.
  void MoveCursor(LineReader& input);

 private:
  Source& source_;
  std::optional<ResumePoint> chosen_;
  ResumePoint next_;
};

// Reads what a file has beyond a source's cursor, and moves the cursor over it.
class NewRecords {
 public:
  // `raw` is what restoring needs in place of the text: the content of a plain line, else all the record's new bytes.
  using Visitor = std::function<void(const Record& record, std::optional<std::string_view> raw)>;

  NewRecords(LineReader input, Source& source, SourcePart& part)
      : records_(std::move(input), source.layout), source_(source), part_(part) {}

  // `input` may start anywhere up to the source's resume point. Fails with kConflict if the file does not begin with
  // what was landed.
  void Read(const Visitor& visit);

  int64_t file_offset() { return records_.input().file_offset(); }

 private:
  void Resume(const Record& record, int64_t settled_bytes, const Visitor& visit);
  void Add(const Record& record, int64_t new_hole_bytes, std::string_view new_bytes, const Visitor& visit);
  void AddLateEnding(std::string_view bytes);

  RecordReader records_;
  Source& source_;
  SourcePart& part_;
  bool has_plain_lines_ = HasPlainLines(source_.layout);
};

// The bytes that a part's `late_ending` stands for.
std::string LateEndingOf(const SourcePart& part, const Layout& layout);

}  // namespace ingot
