#include "files/line_reader.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace ingot {
namespace {

// Small enough to stay in the processor's cache between reading, hashing and splitting.
constexpr size_t kReadBytes = 64 << 10;

}  // namespace

Line Line::Split(std::string_view bytes) {
  size_t content = bytes.size();
  if (bytes.ends_with('\n')) --content;
  if (bytes.substr(0, content).ends_with('\r')) --content;
  return {bytes.substr(0, content), bytes.substr(content)};
}

std::string_view Line::text() const {
  return content.starts_with(kByteOrderMark) ? content.substr(kByteOrderMark.size()) : content;
}

std::optional<Line> LineReader::Next() {
  size_t searched = 0;
  while (true) {
    const std::string_view waiting(buffer_.get() + begin_, end_ - begin_);
    const size_t newline = waiting.find('\n', searched);
    if (std::min(newline, waiting.size()) > kLineBytesMax) {
      Fail(ErrorKind::kLimit, "the line at byte {} is longer than the limit of {} MiB", offset_, kLineBytesMax >> 20);
    }
    if (newline != std::string_view::npos) return Line::Split(Take(newline + 1));
    searched = waiting.size();
    if (!Fill()) return searched == 0 ? std::nullopt : std::optional(Line::Split(Take(searched)));
  }
}

bool LineReader::SkipTo(int64_t offset, std::string* kept) {
  while (offset_ < offset) {
    if (AtEnd()) return false;
    const std::string_view passed = Take(std::min<size_t>(end_ - begin_, offset - offset_));
    if (kept != nullptr) kept->append(passed);
  }
  return true;
}

std::string LineReader::Hash() {
  HashPassed();
  return hasher_.Digest();
}

bool LineReader::Fill() {
  HashPassed();
  const size_t waiting = end_ - begin_;
  if (capacity_ < waiting + kReadBytes) {
    capacity_ = 2 * (waiting + kReadBytes);
    auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
    std::copy_n(buffer_.get() + begin_, waiting, larger.get());
    buffer_ = std::move(larger);
  } else if (begin_ > 0) {
    std::memmove(buffer_.get(), buffer_.get() + begin_, waiting);
  }
  hashed_ = begin_ = 0;
  end_ = waiting;
  end_ += stream_->Read({buffer_.get() + waiting, kReadBytes});
  return end_ > waiting;
}

void LineReader::HashPassed() {
  hasher_.Add({buffer_.get() + hashed_, begin_ - hashed_});
  hashed_ = begin_;
}

std::string_view LineReader::Take(size_t bytes) {
  const std::string_view taken(buffer_.get() + begin_, bytes);
  begin_ += bytes;
  offset_ += static_cast<int64_t>(bytes);
  return taken;
}

}  // namespace ingot
