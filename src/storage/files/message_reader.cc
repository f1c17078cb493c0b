#include "storage/files/message_reader.h"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "base/core/error.h"
#include "base/core/limits.h"
#include "base/core/text.h"

namespace ingot {
namespace {

// A quiet stream's last message must not stay open while the other stream goes on, or nothing after it would ever be
// settled. These bounds go by the file's own lines, so that the rows do not depend on when it is landed.
constexpr int64_t kNextLineWaitUs = 5'000'000;
constexpr int64_t kNextPartWaitUs = 60'000'000;
constexpr int64_t kWaitLines = 100'000;
constexpr int64_t kWaitBytes = kLineBytesMax / 4;

constexpr size_t kGroupMessagesMax = 4 * kWaitLines;

std::unique_ptr<RE2> CompileMultiline(const std::string& pattern) {
  auto regex = std::make_unique<RE2>(pattern, RE2::Quiet);
  if (!regex->ok()) Fail(ErrorKind::kUsage, "--multiline is no regular expression in RE2's syntax: {}", regex->error());
  return regex;
}

// Without a short hole, or the rest of a long one.
std::string_view AfterNuls(std::string_view text, bool follows_hole) {
  if (!follows_hole && !text.starts_with(std::string_view("\0\0\0\0", 4))) return text;
  return text.substr(std::min(text.find_first_not_of('\0'), text.size()));
}

// A runtime parts a line at any byte, so the last character of `text` may be only half in `raw`. Puts those bytes
// back in place of their U+FFFD, and returns how many they are.
size_t RestoreHalfCharacter(std::string& text, std::string_view raw) {
  constexpr size_t kHalfBytesMax = 3;
  const std::string_view content = Line::Split(raw).content;
  for (size_t bytes = 1; bytes <= std::min(kHalfBytesMax, content.size()); ++bytes) {
    const std::string_view half = content.substr(content.size() - bytes);
    if (IsUtf8Continuation(half.front())) continue;
    const std::string replaced = ToValidUtf8(half);
    if (replaced == half || !text.ends_with(replaced)) break;
    text.replace(text.size() - replaced.size(), replaced.size(), half);
    return bytes;
  }
  return 0;
}

}  // namespace

void CheckMultiline(const std::string& pattern) { CompileMultiline(pattern); }

MessageReader::MessageReader(LineReader input, const Layout& layout)
    : input_(std::move(input)), decoder_(layout.encoding), scanned_(input_.offset()) {
  if (!layout.multiline.empty()) first_line_ = CompileMultiline(layout.multiline);
  if (!layout.is_of_container()) return;
  if (layout.splitting == Splitting::kDocker ? layout.encoding != kUtf8 : decoder_.unit().bytes > 1) {
    Fail(ErrorKind::kInvalid, "--split {} cannot read {}, which that runtime does not write; convert it to UTF-8",
         kSplittingNames.at(std::to_underlying(layout.splitting)), layout.encoding);
  }
  format_.emplace(layout.splitting);
}

MessageReader::~MessageReader() = default;

void MessageReader::SkipTo(int64_t offset, const RecordReader::Position& known) {
  input_.SkipTo(known.offset);
  if (input_.offset() == 0 && offset > 0) input_.SkipHole();
  scanned_lines_ = known.lines;
  for (scanned_ = input_.offset(); scanned_ < offset; scanned_ = input_.offset()) {
    const NextLine line = PeekLine();
    if (line.bytes.empty()) break;
    if (std::ssize(line.bytes) <= offset - scanned_ && !line.eol.empty()) ++scanned_lines_;
    input_.Take(std::min(std::ssize(line.bytes), offset - scanned_));
  }
  taken_lines_ = scanned_lines_;
}

void MessageReader::Carry(std::span<const OpenMessage> messages) {
  const auto close_at_once = [](Draft* draft) {
    if (draft != nullptr) draft->message.closed_at = 1;
  };
  for (const auto& [entry, raw] : messages) {
    const std::optional<ContainerOutput> output = format_ ? format_->ParseEntry(entry) : std::nullopt;
    Draft& draft = Begin(0, output);
    draft.message.is_carried = true;
    draft.text = output ? output->log : entry;
    if (format_ && !(output && (output->is_partial || first_line_))) {
      close_at_once(&draft);
      continue;
    }
    Stream& stream = streams_.at(draft.is_stderr ? 1 : 0);
    if (!draft.is_partial) close_at_once(std::exchange(stream.message, nullptr));
    close_at_once(std::exchange(stream.line, nullptr));
    (draft.is_partial ? stream.line : stream.message) = &draft;
    const size_t half_bytes = draft.is_partial ? RestoreHalfCharacter(draft.text, raw) : 0;
    draft.decoded_bytes = draft.text.size() - half_bytes;
  }
}

std::optional<Message> MessageReader::Next() {
  while (taken_drafts_ > 0 || TakeGroup()) {
    given_ = std::move(drafts_.front());
    drafts_.pop_front();
    --taken_drafts_;
    if (!given_.is_absorbed) return Finish(given_);
  }
  return std::nullopt;
}

bool MessageReader::TakeGroup() {
  if (drafts_.empty() && !ScanLine()) return false;
  int64_t end = input_.offset();
  int64_t lines = taken_lines_;
  bool is_open = false;
  size_t count = 0;
  do {
    const Draft& draft = drafts_[count++];
    while (draft.message.closed_at == Message::kOpen && ScanLine()) {
    }
    is_open |= draft.message.closed_at == Message::kOpen;
    end = std::max(end, draft.message.end);
    lines = std::max(lines, draft.last_line);
  } while (count < drafts_.size() &&
           (is_open || drafts_[count].message.begin < end || drafts_[count].message.is_carried));
  if (is_open && holds_back_) return false;
  if (is_open) open_offset_ = drafts_.front().message.begin;
  input_.Take(end - input_.offset());
  taken_lines_ = lines;
  taken_drafts_ = count;
  return true;
}

// What follows the scanned lines, of which at least `bytes` unless the file ends sooner.
std::string_view MessageReader::PeekAhead(size_t bytes) {
  const auto scanned = static_cast<size_t>(scanned_ - input_.offset());
  if (scanned + bytes > kLineBytesMax + decoder_.unit().bytes) FailAsTooLong(taken_lines_ + 1);
  return input_.Peek(scanned + bytes).substr(scanned);
}

MessageReader::NextLine MessageReader::PeekLine() {
  const auto [unit_bytes, ascii_at] = decoder_.unit();
  const auto is_unit = [&](std::string_view ahead, size_t at, char wanted) {
    const std::string_view unit = ahead.substr(at, unit_bytes);
    return unit.size() == unit_bytes && unit[ascii_at] == wanted &&
           std::ranges::count(unit, '\0') + 1 == std::ssize(unit);
  };
  for (size_t at = 0;;) {
    const std::string_view ahead = PeekAhead(at + unit_bytes);
    const bool is_last = ahead.size() < at + unit_bytes;
    if (!is_last && !is_unit(ahead, at, '\n')) {
      const size_t next = std::min(ahead.find('\n', at + unit_bytes), ahead.size());
      at = next - next % unit_bytes;
      continue;
    }
    const size_t returns = at > 0 && is_unit(ahead, at - unit_bytes, '\r') ? unit_bytes : 0;
    if (is_last) return {ahead, ahead.size() == at ? ahead.substr(0, at - returns) : ahead, ""};
    return {ahead.substr(0, at + unit_bytes), ahead.substr(0, at - returns), returns > 0 ? "\r\n" : "\n"};
  }
}

bool MessageReader::ScanLine() {
  if (has_scanned_all_) return false;
  const int64_t begin = scanned_;
  if (begin == 0) scanned_ = hole_bytes_ = input_.SkipHole();
  const NextLine line = PeekLine();
  if (line.bytes.empty()) {
    // From here on nothing is closed, as the file may grow.
    has_scanned_all_ = true;
    for (Stream& stream : streams_) EndLine(stream);
    return false;
  }
  if (drafts_.size() >= kGroupMessagesMax) FailAsTooLong(taken_lines_ + 1);
  if (begin == 0) head_ = line.content;
  scanned_ += std::ssize(line.bytes);
  ++scanned_lines_;

  const std::optional<ContainerOutput> output =
      format_ ? format_->ParseLine(Line{AfterNuls(line.content, begin < hole_bytes_), ""}.text()) : std::nullopt;
  const bool is_whole = !line.eol.empty();
  if (format_ && is_whole) CloseStale(output);
  Stream foreign;
  Stream& stream = format_ && !output ? foreign : streams_.at(output && output->is_stderr ? 1 : 0);
  if (stream.line == nullptr) stream.line = &Begin(begin, output);
  Draft& draft = *stream.line;
  Extend(draft, scanned_lines_, scanned_lines_, line.bytes);
  draft.message.end = scanned_;
  draft.message.record.eol = line.eol;
  draft.text += output ? output->log : line.content;
  draft.is_partial = output && output->is_partial;
  draft.last_time_us = output ? output->time_us : 0;
  if (&stream == &foreign) {
    Decode(draft);
    draft.message.record.is_foreign = is_whole;
    if (is_whole) Close(draft);
  } else if (is_whole && !draft.is_partial) {
    EndLine(stream);
  }
  return true;
}

void MessageReader::CloseStale(const std::optional<ContainerOutput>& output) {
  for (Stream& stream : streams_) {
    const Draft* last = stream.line != nullptr ? stream.line : stream.message;
    if (last == nullptr) continue;
    const int64_t waited_us = output ? output->time_us - last->last_time_us : 0;
    // Files may have been lost between the one before and this.
    const bool is_of_other_file = last->last_line == 0 && std::abs(waited_us) > kNextPartWaitUs;
    const bool is_passed = !(output && output->is_stderr == last->is_stderr) &&
                           (waited_us > (last == stream.line ? kNextPartWaitUs : kNextLineWaitUs) ||
                            scanned_lines_ - last->last_line > kWaitLines ||
                            scanned_ - std::max(last->message.end, hole_bytes_) > kWaitBytes);
    if (!is_of_other_file && !is_passed) continue;
    EndLine(stream);
    if (stream.message != nullptr) Close(*std::exchange(stream.message, nullptr));
  }
}

MessageReader::Draft& MessageReader::Begin(int64_t offset, const std::optional<ContainerOutput>& output) {
  Draft& draft = drafts_.emplace_back();
  draft.message.begin = offset;
  draft.message.record.eol = "\n";
  if (!output) return draft;
  draft.is_output = true;
  draft.time = output->time;
  draft.attrs = output->attrs;
  draft.last_time_us = output->time_us;
  draft.is_stderr = output->is_stderr;
  draft.is_partial = output->is_partial;
  return draft;
}

void MessageReader::Extend(Draft& draft, int64_t first_line, int64_t last_line, std::string_view bytes) const {
  if (draft.last_line == 0) {
    draft.message.record.line = first_line;
    if (first_line == 1) draft.message.record.hole_bytes = hole_bytes_;
  } else {
    draft.bytes.append(first_line - draft.last_line - 1, '\n');
  }
  draft.bytes += bytes;
  draft.last_line = last_line;
}

void MessageReader::EndLine(Stream& stream) {
  if (stream.line == nullptr) return;
  Draft& line = *std::exchange(stream.line, nullptr);
  Decode(line);
  if (!first_line_) return Close(line);
  // Too little of a partial line may be there to tell, so it continues no message.
  const bool is_first = line.is_partial || RE2::PartialMatch(line.text, *first_line_);
  if (is_first || stream.message == nullptr) {
    line.message.record.lacks_start = !is_first && !has_scanned_all_;
    if (stream.message != nullptr) Close(*stream.message);
    stream.message = &line;
    return;
  }
  Draft& draft = *stream.message;
  Extend(draft, line.message.record.line, line.last_line, line.bytes);
  draft.text.append("\n").append(line.text);
  draft.message.end = line.message.end;
  draft.message.record.eol = line.message.record.eol;
  draft.message.record.is_faithful &= line.message.record.is_faithful;
  draft.last_time_us = line.last_time_us;
  if (&line == &drafts_.back()) return drafts_.pop_back();
  line = {.message = {.begin = line.message.begin, .closed_at = 0}, .is_absorbed = true};
}

void MessageReader::Decode(Draft& draft) {
  const std::string_view bytes = std::string_view(draft.text).substr(draft.decoded_bytes);
  const TextDecoder::Text text = decoder_.Decode(bytes);
  std::string_view utf8 = draft.is_output ? text.utf8 : AfterNuls(text.utf8, draft.message.record.hole_bytes > 0);
  // A container with a terminal ends its lines with both.
  if (draft.is_output && !draft.is_partial && utf8.ends_with('\r')) utf8.remove_suffix(1);
  if (utf8.data() != bytes.data() || utf8.size() != bytes.size())
    draft.text.replace(draft.decoded_bytes, bytes.size(), utf8);
  // The rest of a character may be yet to come.
  draft.message.record.is_faithful = text.is_faithful || has_scanned_all_;
}

void MessageReader::Close(Draft& draft) const {
  if (!has_scanned_all_) draft.message.closed_at = scanned_;
}

Message MessageReader::Finish(Draft& draft) {
  Message message = draft.message;
  Record& record = message.record;
  if (message.closed_at == Message::kOpen) record.eol = "";
  record.lacks_end = draft.is_partial && record.is_whole();
  record.bytes = draft.bytes;
  record.text = draft.text;
  std::string_view content = draft.text;
  if (draft.is_output) {
    const ContainerOutput output = {draft.time, 0, draft.is_stderr, draft.text, draft.is_partial, draft.attrs};
    entry_.clear();
    ContainerFormat::AppendEntry(output, entry_);
    record.text = entry_;
    line_.clear();
    if (record.line == draft.last_line) format_->AppendLine(output, line_);
    content = line_;
  }
  if (record.text.size() > kLineBytesMax) FailAsTooLong(record.line);
  message.needs_raw = (format_ && (!draft.is_output || content.empty())) ||
                      record.bytes.size() != content.size() + record.eol.size() || !record.bytes.starts_with(content) ||
                      !record.bytes.ends_with(record.eol);
  return message;
}

void MessageReader::FailAsTooLong(int64_t line) const {
  Fail(ErrorKind::kLimit, "the message at line {} does not end within the limit of {} MiB{}{}", line,
       kLineBytesMax >> 20,
       format_ ? std::format(", or of {} between its lines", Count(kGroupMessagesMax, "message")) : "",
       first_line_ ? "; see that --multiline matches the first line of every message" : "");
}

}  // namespace ingot
