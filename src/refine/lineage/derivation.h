#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/dml/trace.h"
#include "engine/query/stored_rows.h"
#include "engine/view/materialized_view.h"
#include "refine/lineage/past_generations.h"
#include "refine/lineage/run_log.h"
#include "storage/catalog/losses.h"
#include "storage/catalog/sources.h"

namespace ingot {

// What one stored row was made of.
struct Derivation {
  std::vector<StoredRow> inputs;
  // If there is any, `inputs` are only what is certain, and the rest lies somewhere in what the run read.
  std::set<std::string> gaps;
  std::optional<SourceLine> expired_line;  // Its origin, if that is known and no longer stored.
};

// Goes one step back from rows that SQL or a program wrote.
class Deriver {
 public:
  using LandedRowVisitor =
      std::function<void(const Table&, const StoredRow&, std::span<const ResultColumn>, ResultRow)>;

  // If given, `on_landed_row` gets the values of each bronze or telemetry row that is read, which saves a second scan.
  explicit Deriver(RunLog& runs, LandedRowVisitor on_landed_row = nullptr)
      : runs_(runs), engine_(runs.engine()), snapshot_(runs.snapshot()), on_landed_row_(std::move(on_landed_row)) {}

  // For rows of one commit to one table, in their order.
  std::vector<Derivation> Derive(std::span<const StoredRow> rows);

  // The same for rows of many commits to one table, in a few queries. It gives nothing for those that need Derive.
  // `replaced` may be null, or else is of these rows.
  std::vector<std::optional<Derivation>> DeriveJointly(std::span<const StoredRow> rows,
                                                       const ReplacedVersions* replaced = nullptr);

  // For current rows of a materialized view: what its query makes them of now, which a later refresh may have changed
  // without changing them. It gives nothing where the other two do as well.
  std::vector<std::optional<Derivation>> DeriveAtPresent(std::span<const StoredRow> rows);

  // Whether each row of a write is made of at most one, whose origin it keeps.
  bool KeepsOrigins(const RunRecord& write);

  std::vector<StoredRow> Read(int64_t table_id, const RowChoice& choice) {
    return Read(snapshot_.GenerationOf(table_id), choice);
  }
  std::vector<StoredRow> Read(Generation generation, const RowChoice& choice);
  // Also from the generations that have been replaced, and are kept.
  std::vector<StoredRow> ReadWithPast(int64_t table_id, const RowChoice& choice);
  bool IsPast(const StoredRow& row);
  std::vector<StoredRow> ReadById(const std::set<int64_t>& ids);

 private:
  class Commit;
  class Joint;

  // As opposed to trouble with the lake or the machine.
  static bool IsOfStatement(const Error& error);
  static std::string GapOf(const std::string& construct) { return "its SQL has " + construct; }
  const std::vector<Loss>& LossesOn(int64_t table_id);

  // Why what a run read can no longer be read as it was, if so.
  std::optional<std::string> LostInput(const RunRecord& write, bool by_expiry);
  // Says how many rows have been erased from it, if any.
  std::optional<std::string> ErasedInput(const RunRecord& write);
  // The highest version of a row that retention or a repair has taken. Zero if there is none.
  int64_t ExpiredVersionOf(int64_t table_id);
  // For a rebuild's run, which saw the retractions as its swap was to leave them.
  std::optional<int64_t> SwapVersionOf(const RunRecord& write);
  // Null unless it is a refresh of one.
  const Task* ViewOf(const RunRecord& write) const;
  const ViewPlan& PlanOf(const Task& view);
  // A refresh reads what has changed, but its rows may be made of any.
  std::set<TableInput> TablesBehind(const RunRecord& write) const;
  Snapshot SnapshotOf(const RunRecord& write);
  PastWrite Recall(const RunRecord& write, std::vector<Reject>& retried);
  const TraceFacts& FactsOf(const RunRecord& write);

  RunLog& runs_;
  Engine& engine_;
  const Snapshot& snapshot_;
  PastGenerations generations_{engine_.catalog().database(), snapshot_};
  LandedRowVisitor on_landed_row_;
  std::map<std::string, TraceFacts> facts_;                   // By all that a statement's meaning depends on.
  std::map<int64_t, std::shared_ptr<const ViewPlan>> plans_;  // By task id.
  std::map<int64_t, std::vector<Loss>> losses_;
};

// Fails with kLimit if that many are held already.
void RequireTraceable(size_t rows);

}  // namespace ingot
