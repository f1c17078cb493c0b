#pragma once

#include "engine/sql/planner.h"
#include "engine/view/deltas.h"
#include "engine/view/derived_rows.h"
#include "storage/catalog/sources.h"

namespace ingot {

// What a refresh has done to a state.
struct StateChange {
  HeldRows removed;  // They are stored.
  HeldRows added;
};

// A bad row of a view's input, or of a state of partitions.
struct BadRow {
  Reject reject;
  Purpose purpose = Purpose::kAfter;
  bool is_of_state = false;
};

// Gives the queries of one pass over a view the rows of its inputs and its states that they ask for.
class Sources {
 public:
  // All must outlive it. Of `handling`, only `guarded` and `traced` count.
  Sources(Session& session, const Task& view, const ViewPlan& plan, const std::map<int64_t, InputChange>& inputs,
          const InputHandling& handling);

  // For a query whose sources are marked with their readings. It gets the carried columns.
  QueryPtr Plan(QueryPtr query);

  // Lets later queries read some rows of a stage under a name, in the types that queries see.
  void AddRows(const std::string& name, size_t stage, const HeldRows& rows);

  void Change(size_t stage, StateChange change);
  const SourceChanges& changes() const { return changes_; }

  // Those of its stage's rows, as an item of FROM with the state's alias, that are set aside or that are not.
  std::string RowsOfPartitions(size_t stage, const std::string& rows, bool set_aside) const;

  // The rows that the session has set aside, but for probes.
  std::vector<BadRow> BadRows();

  const PlanFacts& facts() const { return facts_; }
  const TraceFacts& trace() const { return planner_.facts().trace; }

 private:
  std::pair<TableRefPtr, Shape> OfInput(const Table& table, Reading reading);
  std::pair<TableRefPtr, Shape> ReadInput(const Table& table, Purpose purpose, int64_t version,
                                          std::optional<int64_t> after);
  std::pair<TableRefPtr, Shape> RemovedRows(const Table& table, Purpose purpose);
  std::vector<Supersession> CompletedFragments(const Table& table) const;
  void RequireFragment(const Table& table, const Supersession& completed);
  std::pair<TableRefPtr, Shape> OfState(size_t stage, Reading reading);
  std::string RowsOfState(size_t stage, Part part);
  std::string AsQueriesSee(size_t stage, const std::string& rows) const;
  std::string IdOfStateRow(size_t stage, Purpose purpose) const;
  void AddBadRowsOfState(size_t stage, Purpose purpose, std::vector<BadRow>& rows);

  Session& session_;
  const Table& table_;
  const ViewPlan& plan_;
  const std::map<int64_t, InputChange>& inputs_;
  InputHandling handling_;
  StatementContext context_;
  Planner planner_;
  PlanFacts facts_;
  std::set<std::string> added_;  // To the planner.
  SourceChanges changes_;
  std::map<size_t, StateChange> states_;
};

}  // namespace ingot
