#pragma once

#include <string>

#include "base/core/cancellation.h"
#include "base/core/reporter.h"
#include "front/alerts/receiver.h"
#include "storage/catalog/alerts.h"

namespace ingot {

// Sends one receiver its notices. Those of all servers take turns by a lock, and a notice leaves the catalog only once
// it has been accepted. So one is repeated only if its sender dies, or misses the reply, at that moment.
class Notifier {
 public:
  Notifier(Database& database, Receiver receiver, std::string pages_url, Reporter& reporter, Cancellation& stop)
      : database_(database),
        receiver_(std::move(receiver)),
        pages_url_(std::move(pages_url)),
        reporter_(reporter),
        stop_(stop) {}

  // Returns whether there may be more to do at once.
  bool SendWhatIsDue();

 private:
  void KeepListed();
  // Returns whether the receiver can be sent more.
  bool Send(const Notice& notice);
  void RepeatFiring();
  void NoteFailure(const Receiver::Failure& failure, bool rests);

  Database& database_;
  Receiver receiver_;
  std::string pages_url_;
  Reporter& reporter_;
  Cancellation& stop_;
  // By the steady clock.
  int64_t next_heartbeat_ms_ = 0;
  int64_t next_repeat_ms_ = 0;
  int64_t resting_until_ms_ = 0;
  int64_t failures_ = 0;  // In a row.
  std::string last_error_;
};

}  // namespace ingot
