#pragma once

#include <algorithm>
#include <optional>

#include "storage/catalog/catalog.h"
#include "storage/catalog/segments.h"

namespace ingot {

// The versions of a trigger's table that its task has not read. Empty if `up_to` is not above `after`.
inline VersionRange Backlog(const Snapshot& snapshot, const Trigger& trigger) {
  return {snapshot.WindowOf(trigger).version, snapshot.StateOf(trigger.table_id).version};
}

inline bool HasBacklog(const Snapshot& snapshot, const Trigger& trigger) {
  const VersionRange backlog = Backlog(snapshot, trigger);
  return backlog.up_to > backlog.after;
}

// How long a trigger's minimum interval still holds it back.
inline int64_t ThrottledForMs(const Snapshot& snapshot, const Trigger& trigger) {
  const std::optional<int64_t> last_run_ms = snapshot.WindowOf(trigger).last_run_ms;
  // A clock that was set back must not hold it for longer than the interval.
  if (!last_run_ms || *last_run_ms > snapshot.now_ms) return 0;
  return std::max<int64_t>(0, trigger.minimum_interval_ms - (snapshot.now_ms - *last_run_ms));
}

// The latest tick of a schedule up to a time, if it has not been run. That can be one before the last that has, if the
// clock was ahead and has come back.
std::optional<int64_t> DueTick(Database& database, const Snapshot& snapshot, const Trigger& trigger, int64_t time_ms);

}  // namespace ingot
