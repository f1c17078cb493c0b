// Syslog's framing. A message lands as it is, whether RFC 5424, RFC 3164 or neither describes it.
#include "intake/protocols/syslog.h"

#include <charconv>
#include <cstring>

#include "intake/protocols/messages.h"

namespace ingot {
namespace {

constexpr size_t kLengthDigitsMax = 10;

// Takes batches that the server's listener has made.
class SyslogBatches final : public Protocol {
 public:
  SyslogBatches() : Protocol({.tag = 7, .noun = "line", .table_kind = TableKind::kBronze, .label = "syslog"}) {}

  CheckedRequest Check(const HttpRequest& /*request*/, RequestBody& body,
                       const TableCheck& /*check_table*/) const override {
    return CheckMessages(body.bytes());
  }

  void MakeRows(const StoredRequest& request, RowReceiver& receiver) const override {
    MakeMessageRows(request, receiver);
  }
};

}  // namespace

SyslogMessage SyslogMessage::Of(std::string_view frame) {
  size_t end = frame.size();
  // Python ends each message with a NUL.
  if (frame.ends_with('\0')) --end;
  if (frame.substr(0, end).ends_with('\n')) end -= frame.substr(0, end).ends_with("\r\n") ? 2 : 1;
  return {frame.substr(0, end), frame.substr(end)};
}

void SyslogFramer::Add(std::string_view bytes, const Visitor& visit) {
  std::string_view rest = held_ += bytes;
  while (const size_t taken = rest.empty() ? 0 : TakeFrame(rest, visit)) rest.remove_prefix(taken);
  if (rest.size() < held_.size()) std::string(rest).swap(held_);
}

void SyslogFramer::Finish(const Visitor& visit) {
  const bool has_lengths = has_lengths_.value_or(false);
  const std::optional<Length> length = has_lengths ? LengthAt(held_) : std::nullopt;
  const std::string_view text = std::string_view(held_).substr(length ? length->prefix_bytes : 0);
  if (!text.empty()) visit({text, "", has_lengths});
  held_.clear();
}

std::optional<SyslogFramer::Length> SyslogFramer::LengthAt(std::string_view rest) {
  const size_t digits = rest.substr(0, kLengthDigitsMax + 1).find_first_not_of("0123456789");
  if (digits == 0 || digits == std::string_view::npos || rest[digits] != ' ') return std::nullopt;
  Length length = {digits + 1};
  std::from_chars(rest.data(), rest.data() + rest.size(), length.message_bytes);
  return length;
}

size_t SyslogFramer::TakeFrame(std::string_view rest, const Visitor& visit) {
  const char first = rest.front();
  if (!has_lengths_ && rest.starts_with("\x16\x03"))
    Fail(ErrorKind::kInvalid, "it speaks TLS, and the server has no --tls-cert");
  if (!has_lengths_.value_or(true) || first == '<' || first == '\n' || first == '\r' || first == '\0')
    return TakeLine(rest, visit);
  if (rest.size() <= kLengthDigitsMax && std::ranges::all_of(rest, IsDigit)) return 0;
  const std::optional<Length> length = LengthAt(rest);
  if (!has_lengths_) {
    if (length && rest.size() == length->prefix_bytes) return 0;
    if (!length || rest[length->prefix_bytes] != '<') return TakeLine(rest, visit);
    has_lengths_ = true;
  }
  if (!length) {
    Fail(ErrorKind::kInvalid, "a message's length was expected, as the one before had, and not '{}'",
         Printable(rest.substr(0, 40), false));
  }
  if (length->message_bytes > bytes_max_)
    Fail(ErrorKind::kLimit, "a message has {} bytes, and the limit is {}", length->message_bytes, bytes_max_);
  if (rest.size() < length->prefix_bytes + length->message_bytes) return 0;
  const SyslogMessage message = SyslogMessage::Of(rest.substr(length->prefix_bytes, length->message_bytes));
  if (!message.text.empty()) visit(message);
  return length->prefix_bytes + length->message_bytes;
}

size_t SyslogFramer::TakeLine(std::string_view rest, const Visitor& visit) {
  // It ends where `held_` does, and so with a NUL.
  scanned_ = strchrnul(&rest.front() + scanned_, '\n') - rest.data();
  if (scanned_ > bytes_max_)
    Fail(ErrorKind::kLimit, "a message has more than {} bytes, which is the limit", bytes_max_);
  if (scanned_ == rest.size()) return 0;
  const std::string_view frame = rest.substr(0, std::exchange(scanned_, 0) + 1);
  const SyslogMessage message = SyslogMessage::Of(frame);
  if (message.text.empty()) return frame.size();
  if (!has_lengths_) {
    // A web page could otherwise make a browser send messages.
    if (!frame.starts_with('<') && (message.text.ends_with(" HTTP/1.1") || message.text.ends_with(" HTTP/1.0")))
      Fail(ErrorKind::kInvalid, "it speaks HTTP, and this port is for syslog");
    has_lengths_ = false;
  }
  visit(message);
  return frame.size();
}

const Protocol& Syslog() {
  static const SyslogBatches kProtocol;
  return kProtocol;
}

}  // namespace ingot
