#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "storage/files/container_format.h"
#include "storage/files/record_reader.h"

namespace re2 {
class RE2;
}

namespace ingot {

// Fails with kUsage unless it is a regular expression that Layout::multiline can hold.
void CheckMultiline(const std::string& pattern);

struct Message {
  static constexpr int64_t kOpen = INT64_MAX;

  // Its `bytes` are its own lines, with a newline for each line of another message that stands between them. Its `eol`
  // is empty while it is open. Its `line` is zero if it is all in the file before.
  Record record;
  bool needs_raw = true;    // MessageJoiner cannot tell its bytes from its text and `eol`.
  bool is_carried = false;  // It began in the file before.

  // Offsets in the file.
  int64_t begin = 0;
  int64_t end = 0;
  int64_t closed_at = kOpen;  // The end of the line which showed that it has no more.
};

// The row of a message that was open at the end of a file.
struct OpenMessage {
  std::string entry;
  std::string raw;
};

// Joins lines into messages, for a layout that has them. What it makes of a line depends only on the lines before, so a
// message that is closed stays the same however the file grows.
//
// The messages of stdout and stderr may overlap. Those that do form a group, which is taken from the input as a whole,
// and before which reading can begin afresh. A group with an open message reaches to the end of the file.
class MessageReader {
 public:
  // Fails with kInvalid if the layout's parts do not go together.
  MessageReader(LineReader input, const Layout& layout);
  ~MessageReader();

  // These come before Next.

  // Passes over the lines before `offset`, where a group must begin. `known` is the start of a line up to there.
  void SkipTo(int64_t offset, const RecordReader::Position& known);
  // Lets the file's first lines continue those of the file before it.
  void Carry(std::span<const OpenMessage> messages);
  // Makes the file seem to end before an open group.
  void HoldBack() { holds_back_ = true; }

  // In the order in which they begin. The views last until the next call. Fails with kLimit past kLineBytesMax.
  std::optional<Message> Next();

  // Where the next group begins.
  RecordReader::Position position() const { return {input_.offset(), taken_lines_, {}}; }
  // Where the open group begins, once it has been taken.
  std::optional<int64_t> open_offset() const { return open_offset_; }
  // The first line's content, once it has been read.
  const std::optional<std::string>& head() const { return head_; }

  LineReader& input() { return input_; }

 private:
  // A message, or a line that has yet to show whether it begins one.
  struct Draft {
    Message message;
    int64_t last_line = 0;
    std::string bytes;
    std::string text;  // Not decoded until its line has ended, but for what was carried.
    size_t decoded_bytes = 0;
    std::string time;
    std::string attrs;
    int64_t last_time_us = 0;
    bool is_stderr = false;
    bool is_partial = false;
    bool is_output = false;    // Else it is not a container's, or is foreign.
    bool is_absorbed = false;  // By the message before it.
  };

  struct Stream {
    Draft* message = nullptr;  // That its next line may continue.
    Draft* line = nullptr;     // That its next part continues.
  };

  struct NextLine {
    std::string_view bytes;
    std::string_view content;
    std::string_view eol;  // Empty unless it is whole.
  };

  bool TakeGroup();
  NextLine PeekLine();
  std::string_view PeekAhead(size_t bytes);
  bool ScanLine();
  void CloseStale(const std::optional<ContainerOutput>& output);
  Draft& Begin(int64_t offset, const std::optional<ContainerOutput>& output);
  void Extend(Draft& draft, int64_t first_line, int64_t last_line, std::string_view bytes) const;
  void EndLine(Stream& stream);
  void Decode(Draft& draft);
  void Close(Draft& draft) const;
  Message Finish(Draft& draft);
  [[noreturn]] void FailAsTooLong(int64_t line) const;

  LineReader input_;
  TextDecoder decoder_;
  std::optional<ContainerFormat> format_;
  std::unique_ptr<re2::RE2> first_line_;
  bool holds_back_ = false;

  std::deque<Draft> drafts_;
  size_t taken_drafts_ = 0;  // So many of those are of the group that was taken last.
  std::array<Stream, 2> streams_;
  int64_t scanned_ = 0;  // It runs ahead of the input's offset.
  int64_t scanned_lines_ = 0;
  int64_t taken_lines_ = 0;
  int64_t hole_bytes_ = 0;
  bool has_scanned_all_ = false;
  std::optional<int64_t> open_offset_;
  std::optional<std::string> head_;

  Draft given_;
  std::string entry_;
  std::string line_;
};

}  // namespace ingot
