#include "front/alerts/notifier.h"

#include <algorithm>
#include <ranges>

#include "front/alerts/notice_bodies.h"

namespace ingot {
namespace {

// Alertmanager keeps alerts in memory only, so this is also how soon one that has restarted has them again.
constexpr int64_t kRepeatFiringMs = 15'000;
constexpr size_t kRepeatsPerRequestMax = 64;

int64_t BackoffMs(int64_t earlier_failures) {
  constexpr int64_t kFirstMs = 500;
  constexpr int64_t kLongestMs = 30'000;
  return std::min(kLongestMs, kFirstMs << std::min<int64_t>(earlier_failures, 10));
}

}  // namespace

bool Notifier::SendWhatIsDue() {
  KeepListed();
  if (SteadyMs() < resting_until_ms_) return false;
  const bool repeats = receiver_.is_alertmanager() && SteadyMs() >= next_repeat_ms_;
  if (!repeats && DueNotices(database_, receiver_.name()).empty()) return false;
  const std::unique_ptr<AdvisoryLock> turn = database_.TryLock("notify-" + receiver_.name());
  if (!turn) return false;
  if (repeats) RepeatFiring();
  if (SteadyMs() < resting_until_ms_) return false;
  // Read again, as another server may have sent them meanwhile.
  const std::vector<Notice> notices = DueNotices(database_, receiver_.name());
  return !notices.empty() && std::ranges::all_of(notices, [&](const Notice& notice) { return Send(notice); });
}

void Notifier::KeepListed() {
  if (SteadyMs() < next_heartbeat_ms_) return;
  RecordReceiver(database_, receiver_.name());
  next_heartbeat_ms_ = SteadyMs() + kReceiverHeartbeatMs;
}

bool Notifier::Send(const Notice& notice) {
  KeepListed();
  const std::optional<Receiver::Failure> failure =
      receiver_.Post(receiver_.is_alertmanager()
                         ? AlertmanagerBody({&notice.instance, 1}, notice.resolves, database_.NowMs(), pages_url_)
                         : WebhookBody(notice, pages_url_),
                     stop_);
  if (!failure) {
    NoteDelivered(database_, receiver_.name(), notice.id);
    failures_ = 0;
    last_error_.clear();
    return true;
  }
  // One that the receiver will never take must not hold up the others.
  if (failure->is_of_body) PostponeNotice(database_, notice.id, BackoffMs(notice.refusals));
  NoteFailure(*failure, /*rests=*/!failure->is_of_body);
  return failure->is_of_body;
}

void Notifier::RepeatFiring() {
  next_repeat_ms_ = SteadyMs() + kRepeatFiringMs;
  const std::vector<AlertInstance> firing = AnnouncedInstances(database_, receiver_.name());
  // An empty request too, so that a wrong address shows before anything fires.
  for (size_t first = 0; first == 0 || first < firing.size(); first += kRepeatsPerRequestMax) {
    const auto some = std::span(firing).subspan(first, std::min(kRepeatsPerRequestMax, firing.size() - first));
    if (const auto failure = receiver_.Post(AlertmanagerBody(some, false, database_.NowMs(), pages_url_), stop_)) {
      if (!failure->is_of_body) next_repeat_ms_ = 0;
      return NoteFailure(*failure, /*rests=*/!failure->is_of_body);
    }
  }
  failures_ = 0;
  ClearReceiverError(database_, receiver_.name());
}

void Notifier::NoteFailure(const Receiver::Failure& failure, bool rests) {
  if (rests) resting_until_ms_ = SteadyMs() + std::max(failure.retry_after_ms, BackoffMs(failures_++));
  SetReceiverError(database_, receiver_.name(), failure.error);
  if (std::exchange(last_error_, failure.error) != failure.error)
    reporter_.Warn(std::format("receiver {} fails, and will be tried again: {}", receiver_.name(), failure.error));
}

}  // namespace ingot
