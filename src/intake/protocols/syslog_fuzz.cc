// A byte that chooses the size of the pieces, and what a connection sends. The pieces must not change the messages.
#include "intake/protocols/messages.h"
#include "intake/protocols/syslog.h"
#include "testing/support/fuzzed_protocol.h"

namespace ingot {
namespace {

// The batch of its messages, and whether it went through.
std::pair<std::string, bool> Framed(std::string_view sent, size_t piece_bytes) {
  constexpr size_t kMessageBytesMax = 300;
  MessageBatch batch(nullptr);
  std::string_view unseen = sent;
  const auto visit = [&](const SyslogMessage& message) {
    // Each is in what was sent, after the one before.
    const std::string whole = std::string(message.text).append(message.eol);
    Check(!message.text.empty() && unseen.contains(whole));
    unseen.remove_prefix(unseen.find(whole) + whole.size());
    batch.Add("lines", message.is_cut ? "cut" : "whole", message.text, message.eol);
  };
  const bool is_accepted = Accepts([&] {
    SyslogFramer framer(kMessageBytesMax);
    for (size_t at = 0; at < sent.size(); at += piece_bytes) framer.Add(sent.substr(at, piece_bytes), visit);
    framer.Finish(visit);
  });
  return {std::move(batch).Finish(), is_accepted};
}

}  // namespace

void Fuzz(std::string_view input) {
  const size_t piece_bytes = 1 + TakeChoice(input, 32);
  const std::pair<std::string, bool> at_once = Framed(input, input.size());
  Check(Framed(input, piece_bytes) == at_once);
  Check(FuzzRequest(Syslog(), {}, at_once.first).has_value());
}

}  // namespace ingot
