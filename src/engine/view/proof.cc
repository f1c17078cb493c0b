#include "engine/view/combining.h"
#include "engine/view/materialized_view.h"
#include "engine/view/stage_queries.h"
#include "storage/catalog/erasures.h"

namespace ingot {
namespace {

// What is left of a stage's input proves only some of its rows.
HeldRows ProvableOf(const Sources& sources, const Stage& stage, size_t place, DerivedRows& rows, const HeldRows& stored,
                    const HeldRows& afresh) {
  if (stage.ranking) return rows.Collect(FirstRowsSql(sources, stage, place, rows.Both(stored, afresh)));
  if (!stage.is_grouped()) return afresh;
  return rows.Collect(std::format(
      "SELECT {}, NULL, NULL FROM {} AS afresh ANTI JOIN {} AS stored ON {} AND (stored.m0 > afresh.m0 OR stored.{})",
      ColumnsSql(stage), afresh.sql, stored.sql, SameKeySql(stage, "afresh", "stored"), kClosedColumn));
}

// The view was made of the values that the marks stand for.
bool ReadsMarks(Session& session, const Task& view, const std::map<int64_t, InputChange>& inputs) {
  const int64_t derived_version = std::max(view.defined_ms, session.snapshot().StateOf(view.target_id).generation);
  return std::ranges::any_of(std::views::keys(inputs), [&](int64_t table_id) {
    return ErasedVersionOf(session.database(), table_id) >= derived_version && !HasErasedSince(session, view, table_id);
  });
}

// It only bounds the versions of a group's rows, and stays when the oldest goes.
HeldRows WithoutFirstVersion(const Stage& stage, DerivedRows& rows, const HeldRows& groups) {
  if (!stage.is_grouped() || stage.measures.back().kind != Measure::Kind::kFirstVersion) return groups;
  return rows.Collect(std::format("SELECT {}, NULL, NULL FROM (SELECT * REPLACE (0 AS {}) FROM {})", ColumnsSql(stage),
                                  MeasureName(stage.measures.size() - 1), groups.sql));
}

}  // namespace

ViewProof ProveView(Engine& engine, const Snapshot& snapshot, const Task& view) {
  const std::shared_ptr<const ViewPlan> plan = PlanView(engine, snapshot, view);
  const std::map<int64_t, InputChange> inputs = InputsAt(VersionsReadBy(snapshot, view));
  engine.UseAllThreads();
  ViewProof proof;
  PassWithoutBadRows(engine, snapshot, view.options.rejects_bad_rows, [&](Session& session, bool guarded) {
    Sources sources(session, view, *plan, inputs, {.guarded = guarded});
    proof = {};
    proof.is_partial = ReadsMarks(session, view, inputs);
    if (proof.is_partial) return true;
    for (size_t place = 0; const Stage& stage : plan->stages) {
      DerivedRows rows(session, TableOf(snapshot, view, place), stage.key_count);
      const HeldRows stored = rows.AllStored();
      HeldRows afresh = rows.Collect(sources.Plan(StateRowsOf(stage, Marked(*stage.rows))));
      if (session.failures().HasNew()) return false;
      if (HasOwnRowsExpired(session, view)) {
        proof.is_partial = true;
        if (!ExpiredInputOf(session, view, stage))
          proof.surplus_rows += std::ranges::count(rows.Partners(stored, afresh, false), -1);
      } else if (!stage.is_grouped() && HasErasedInput(session, view, stage)) {
        // A row may depend on those that are gone, until it is next computed.
        proof.is_partial = true;
      } else if (ExpiredInputOf(session, view, stage) || HasErasedInput(session, view, stage)) {
        // Later stages go on from the stored state.
        proof.is_partial = true;
        proof.missing_rows +=
            rows.Without(WithoutFirstVersion(stage, rows, stored),
                         WithoutFirstVersion(stage, rows, ProvableOf(sources, stage, place, rows, stored, afresh)))
                .unmatched;
      } else if (stage.name.empty()) {
        const int64_t missing = std::ranges::count(rows.Partners(afresh, stored, false), -1);
        proof.missing_rows += missing;
        proof.surplus_rows += static_cast<int64_t>(stored.size() - afresh.size()) + missing;
      } else {
        sources.Change(place, {stored, afresh});
      }
      ++place;
    }
    return true;
  });
  return proof;
}

}  // namespace ingot
