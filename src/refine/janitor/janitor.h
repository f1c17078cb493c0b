#pragma once

#include <cstdint>
#include <map>

#include "base/core/reporter.h"
#include "engine/query/engine.h"
#include "storage/writer/run.h"

namespace ingot {

// Merges, expires, archives and deletes. Any number may work at once: what loses a race gives up.
class Janitor {
 public:
  Janitor(const RunServices& services, Engine& engine, Reporter& reporter, int64_t grace_ms);

  // Everything that can be done now. What fails for one table is reported, and the others go on.
  void RunToTheEnd();

  // One round of a janitor that keeps going. It lets small segments gather, and sweeps for retention now and then.
  void RunWhatIsDue();

 private:
  void Round(bool eager);
  void TidyUp();
  bool MayNeedWork(const Snapshot& snapshot, const Table& table, bool eager);
  void ExpireTable(const Table& table, bool eager);
  void SweepCopies();
  // Returns whether anything changed.
  bool Merge(const Table& table, bool eager);

  RunServices services_;
  Engine& engine_;
  Reporter& reporter_;
  int64_t grace_ms_;
  // When a table that has not changed since is to be looked at again.
  struct Look {
    int64_t version = -1;
    std::optional<int64_t> retention_ms;
    std::optional<int64_t> merge_span_ms;
    int64_t next_ms = 0;
  };

  // By table id.
  std::map<int64_t, Look> looks_;
  std::map<int64_t, int64_t> next_sweep_ms_;
  std::map<int64_t, int64_t> resting_until_ms_;  // After a failure.
};

// So that it cannot be resurrected.
void Purge(const RunServices& services, const Table& deleted);

}  // namespace ingot
