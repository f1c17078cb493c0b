#include "storage/files/message_joiner.h"

#include <algorithm>
#include <utility>

#include "base/core/error.h"
#include "base/core/limits.h"

namespace ingot {

MessageJoiner::MessageJoiner(const Layout& layout, std::function<void(std::string_view)> write)
    : write_(std::move(write)) {
  if (layout.is_of_container()) format_.emplace(layout.splitting);
}

void MessageJoiner::Add(int64_t line, std::optional<std::string_view> raw, std::string_view entry,
                        std::string_view eol) {
  if (!format_) return write_(raw ? *raw : bytes_.assign(entry).append(eol));
  if (!raw) {
    const std::optional<ContainerOutput> output = format_->ParseEntry(entry);
    if (!output) Fail(ErrorKind::kCorrupt, "the row of line {} is not a container's output, and has no raw", line);
    bytes_.clear();
    format_->AppendLine(*output, bytes_);
    return AddLine(line, bytes_.append(eol));
  }
  for (int64_t number = line; !raw->empty(); ++number) {
    const std::string_view bytes = raw->substr(0, std::min(raw->find('\n'), raw->size() - 1) + 1);
    raw->remove_prefix(bytes.size());
    if (number == line || bytes != "\n") AddLine(number, bytes);
  }
}

void MessageJoiner::End() {
  while (!waiting_.empty()) WriteFirstWaiting();
}

void MessageJoiner::AddLine(int64_t number, std::string_view bytes) {
  if (number <= next_line_) {
    write_(bytes);
    next_line_ = std::max(next_line_, number + 1);
  } else {
    waiting_.emplace(number, bytes);
    waiting_bytes_ += bytes.size();
  }
  // No group is longer, so the line that they wait for has been erased.
  while (!waiting_.empty() && (waiting_.begin()->first <= next_line_ || waiting_bytes_ > kLineBytesMax))
    WriteFirstWaiting();
}

void MessageJoiner::WriteFirstWaiting() {
  const auto line = waiting_.extract(waiting_.begin());
  write_(line.mapped());
  waiting_bytes_ -= line.mapped().size();
  next_line_ = std::max(next_line_, line.key() + 1);
}

}  // namespace ingot
