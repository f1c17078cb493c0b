#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "refine/task/commit_chain.h"
#include "refine/task/journal.h"
#include "refine/task/pipeline.h"
#include "refine/task/rebuild.h"

namespace ingot {

// What a rebuild keeps and what it makes again. It is settled from one snapshot, but for the runs that come meanwhile.
class RebuildPlan {
 public:
  // `request` must outlive it.
  RebuildPlan(Engine& engine, const Snapshot& start, const RebuildRequest& request);

  const RebuildRequest& request() const { return request_; }
  const Pipeline& pipeline() const { return pipeline_; }
  Journal& journal() { return journal_; }
  CommitChain& chain() { return chain_; }
  bool keeps_code() const { return request_.changed_table_id.has_value(); }
  // An earlier rebuild's rows stay or go together, so those from before --since are made again just as they were.
  bool IsBeforeSince(const JournalEntry& entry, int64_t arrival) const {
    return entry.is_of_rebuild && arrival <= since_version_;
  }
  int64_t since_version() const { return since_version_; }
  const Definitions& definitions() const { return definitions_; }
  int64_t start_version() const { return start_version_; }

  const std::vector<int64_t>& tables() const { return tables_; }  // Those replaced, each after all that feed it.
  bool Replaces(int64_t table_id) const { return kept_versions_.contains(table_id); }
  // A replaced table keeps the rows that it had then.
  int64_t KeptVersionOf(int64_t table_id) const { return kept_versions_.at(table_id); }
  // Nothing that arrived by then is made again.
  int64_t settled_arrival() const { return settled_arrival_; }

  // Whether a run's rows are among those replaced.
  bool Drops(const JournalEntry& entry);
  // The task that takes a run's place. Null for a statement, and for a run that nothing replays.
  const TaskNode* HeirOf(const JournalEntry& entry) const;
  bool IsCorrection(const JournalEntry& entry);
  // The tasks that write a replaced table, and can be run.
  std::vector<const TaskNode*> TasksOf(int64_t table_id) const;

  // Where the replay of a task begins on a trigger's table: after a version, and after an arrival.
  struct Start {
    int64_t version = 0;
    int64_t arrival = 0;
  };
  const std::map<WindowKey, Start>& starts() const { return starts_; }

  // A sentence for each reason why a table would lose rows.
  std::set<std::string> RowsAtRisk(const Snapshot& snapshot);

  // By replaced table: the tables that go on having rows which were made of its old ones.
  std::map<int64_t, std::set<int64_t>> Readers();

 private:
  void FindTables(const Snapshot& start);
  bool IsAffected(const JournalEntry& entry) const;
  void FindStart(const Snapshot& start, const TaskNode& node, const Trigger& trigger);
  std::optional<std::string> WhyNotReplayed(const JournalEntry& entry);
  bool HasReadExpiredRows(const TaskNode& view, const Table& input, int64_t expired_version);
  bool HasMadeTotalsOf(const TaskNode& node, int64_t input_id, int64_t erased_version, int64_t erased_at);
  void AddRisksOfExpiry(const Snapshot& snapshot, const TaskNode& node, std::set<std::string>& risks);

  Engine& engine_;
  Database& database_ = engine_.catalog().database();
  const RebuildRequest& request_;
  Snapshot start_;  // Without its hold.
  const Definitions& definitions_ = *start_.definitions;
  int64_t start_version_ = start_.version;
  int64_t since_version_;
  int64_t settled_arrival_ = since_version_;
  Pipeline pipeline_;
  Journal journal_;
  CommitChain chain_;
  std::vector<int64_t> tables_;
  std::map<int64_t, int64_t> kept_versions_;
  std::map<WindowKey, Start> starts_;
  std::map<const std::string*, bool> repeatable_;  // By statement.
};

}  // namespace ingot
