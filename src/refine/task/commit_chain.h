#pragma once

#include <map>
#include <optional>
#include <vector>

#include "engine/query/engine.h"
#include "storage/catalog/commit_log.h"

namespace ingot {

// Reads the commits of a snapshot's tables one by one, also where they have moved to the archive.
class CommitChain {
 public:
  explicit CommitChain(Engine& engine) : engine_(engine) {}

  // In order. Fewer than `count_max` may be given although there are more, but never none.
  std::vector<ChainCommit> After(const Snapshot& snapshot, int64_t table_id, int64_t version, int64_t count_max);

  std::optional<ChainCommit> FirstAfter(const Snapshot& snapshot, int64_t table_id, int64_t version);
  std::optional<ChainCommit> FirstArrivingAfter(const Snapshot& snapshot, int64_t table_id, int64_t arrival);

  // The table's version once all that arrived by then was in it.
  int64_t VersionAt(const Snapshot& snapshot, int64_t table_id, int64_t arrival);

  // Of its last commit up to a version. Zero if there is none.
  int64_t ArrivalOf(const Snapshot& snapshot, int64_t table_id, int64_t version);

 private:
  struct Stretch {
    Generation generation;
    VersionRange versions;
    std::vector<ChainCommit> commits;
  };

  const std::vector<ChainCommit>& CommitsOf(Generation generation, const ChainCommit& stretch);

  Engine& engine_;
  Database& database_ = engine_.catalog().database();
  std::map<int64_t, Stretch> stretches_;  // The last that was read of each table.
  std::optional<Stretch> newest_;         // The one commit that a task was behind by, which its run asks for again.
};

}  // namespace ingot
