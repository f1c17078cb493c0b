#include "refine/task/schedule.h"

#include <numeric>

#include "storage/catalog/cron.h"
#include "storage/catalog/runs.h"

namespace ingot {

std::optional<int64_t> DueTick(Database& database, const Snapshot& snapshot, const Trigger& trigger, int64_t time_ms) {
  if (!trigger.IsScheduled()) return std::nullopt;
  const int64_t tick_ms = Cron(trigger.schedule).Latest(time_ms);
  const int64_t last_ms = snapshot.LastTickOf(trigger);
  if (tick_ms > last_ms) return tick_ms;
  // A clock that jumped ahead has left a stretch without runs. One that was set back meets ticks that have been run.
  const bool has_jumped = last_ms > snapshot.now_ms + kClockSkewMsMax &&
                          !HasRunBetween(database, trigger.task_id, tick_ms, std::midpoint(snapshot.now_ms, last_ms));
  return has_jumped ? std::optional(tick_ms) : std::nullopt;
}

}  // namespace ingot
