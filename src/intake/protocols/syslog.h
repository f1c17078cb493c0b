#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace ingot {

constexpr size_t kSyslogMessageBytesMax = 8 << 20;

struct SyslogMessage {
  std::string_view text;
  std::string_view eol;  // The line ending or NUL that followed it, if any.
  bool is_cut = false;   // The connection ended before its length was reached.

  // For a datagram, or what a length has framed.
  static SyslogMessage Of(std::string_view frame);
};

// Finds the messages of one connection, as RFC 6587 frames them: each after its length, or before a line feed. The
// result does not depend on the pieces in which the bytes come. Empty messages are skipped.
class SyslogFramer {
 public:
  using Visitor = std::function<void(const SyslogMessage&)>;

  explicit SyslogFramer(size_t message_bytes_max = kSyslogMessageBytesMax) : bytes_max_(message_bytes_max) {}

  // Fails with kInvalid or kLimit, after the messages before the fault. It is then of no more use.
  void Add(std::string_view bytes, const Visitor& visit);
  // At the end of the connection.
  void Finish(const Visitor& visit);

  size_t held_bytes() const { return held_.capacity(); }

 private:
  struct Length {
    size_t prefix_bytes;
    size_t message_bytes;
  };

  // These return how many bytes they took, which is zero if they need more.
  size_t TakeFrame(std::string_view rest, const Visitor& visit);
  size_t TakeLine(std::string_view rest, const Visitor& visit);
  static std::optional<Length> LengthAt(std::string_view rest);

  size_t bytes_max_;
  std::string held_;
  size_t scanned_ = 0;               // Of the line at hand, without finding its end.
  std::optional<bool> has_lengths_;  // As the first message shows. A later line may well begin with a number.
};

}  // namespace ingot
