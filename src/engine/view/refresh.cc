#include "base/core/text.h"
#include "engine/query/row_choice.h"
#include "engine/sql/names.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"
#include "engine/view/combining.h"
#include "engine/view/materialized_view.h"
#include "engine/view/stage_queries.h"
#include "storage/catalog/erasures.h"

namespace ingot {
namespace {

constexpr int64_t kChangesWorthThreads = 20'000;

// What one pass has found out for the next.
struct Findings {
  bool recomputes_all = false;
  // By stage, the groups that cannot be recomputed since some of their input has expired.
  std::map<size_t, std::vector<std::vector<duckdb::Value>>> closed_groups;
};

// One attempt at a refresh. Each of its steps returns false if there must be another.
class RefreshPass {
 public:
  RefreshPass(Session& session, bool guarded, const Task& view, const ViewPlan& plan, const RefreshRequest& request,
              Findings& findings, Run& run)
      : session_(session),
        guarded_(guarded),
        view_(view),
        plan_(plan),
        request_(request),
        findings_(findings),
        run_(run),
        sources_(session, view, plan, request.inputs, {.guarded = guarded}) {}

  std::optional<RefreshResult> Execute() {
    run_.DiscardSegments();
    for (place_ = 0; place_ < plan_.stages.size(); ++place_) {
      rows_.emplace_back(session_, TableOf(session_.snapshot(), view_, place_), stage().key_count).WriteTo(run_);
      if (!RefreshStage() || HasNewFailures()) return std::nullopt;
    }
    for (DerivedRows& rows : rows_) {
      TableWrite& write = run_.commit().writes.emplace_back(rows.Finish());
      if (write.table_id != table_.id) write.view_id = table_.id;
    }
    result_.write.counts = rows_.back().counts();
    result_.write.facts = sources_.facts();
    result_.has_seen_all = findings_.recomputes_all;
    SortBadRows();
    result_.write.stats = session_.scans().stats();
    return std::move(result_);
  }

 private:
  const Stage& stage() const { return plan_.stages[place_]; }
  DerivedRows& rows() { return rows_.back(); }
  bool is_last() const { return place_ + 1 == plan_.stages.size(); }
  bool HasNewFailures() const { return session_.failures().HasNew(); }
  void Took(Strategy strategy) { result_.strategy = std::max(result_.strategy, strategy); }

  HeldRows Collect(QueryPtr of_stage) {
    return rows().Collect(sources_.Plan(StateRowsOf(stage(), std::move(of_stage))));
  }

  // The stored rows do not agree with the input, as when a bad row counts for one query and not for another.
  bool StartOverWithAll() {
    Check(!findings_.recomputes_all);
    findings_.recomputes_all = !HasNewFailures();
    return false;
  }

  bool RefreshStage() {
    Delta delta = findings_.recomputes_all ? Delta() : DeltaOf(*stage().rows, sources_.changes(), session_);
    if (findings_.recomputes_all || !delta.obstacle.empty()) {
      // Only all the rows can tell which rejects are mended.
      const auto has_expired = [&](const Stage& any) {
        return ExpiredInputOf(session_, view_, any) || HasErasedInput(session_, view_, any);
      };
      const auto is_of_groups = [](const std::string& source) { return source.starts_with(kGroupsPrefix); };
      if (request_.has_rejects && !findings_.recomputes_all &&
          !std::ranges::all_of(SourcesOf(*stage().rows->Copy()), is_of_groups) &&
          std::ranges::none_of(plan_.stages, has_expired))
        return StartOverWithAll();
      return RecomputeAll();
    }
    if (!delta.added && !delta.removed) return true;
    try {
      if (is_last()) return ChangeView(std::move(delta));
      return stage().is_grouped() ? ChangeGroups(std::move(delta)) : ChangePartitions(std::move(delta));
    } catch (const Error& error) {
      // DuckDB cannot probe every join, such as a lateral one.
      if (error.kind() != ErrorKind::kInvalid || !delta.has_probes) throw;
      return StartOverWithAll();
    }
  }

  bool RecomputeAll() {
    const std::optional<std::string> expired = ExpiredInputOf(session_, view_, stage());
    if (expired && session_.snapshot().IsFilled(view_)) {
      Fail(ErrorKind::kInvalid,
           "it would have to be computed afresh, and lose what it made of the rows of {} that have expired; ingot "
           "rebuild {} --force accepts that",
           *expired, view_.name);
    }
    // A part that is always computed afresh has lost them by consent. Any other must not lose erased amounts unasked.
    if (findings_.recomputes_all && stage().is_grouped() && session_.snapshot().IsFilled(view_) &&
        HasErasedInput(session_, view_, stage())) {
      Fail(ErrorKind::kInvalid,
           "it would have to be computed afresh, and lose the amounts of erased rows; ingot rebuild {} --force accepts "
           "that",
           NameInSql(view_.name));
    }
    Took(Strategy::kRecomputeAll);
    session_.engine().UseAllThreads();
    const HeldRows stored = rows().AllStored();
    if (is_last() && stored.size() == 0) return InsertAll(Marked(*stage().rows));
    HeldRows wanted = Collect(Marked(*stage().rows));
    if (stage().ranking) wanted = rows().Collect(FirstRowsSql(sources_, stage(), place_, wanted.sql));
    return Replace(stored, wanted);
  }

  bool InsertAll(QueryPtr query) {
    rows().ForEachChunk(sources_.Plan(std::move(query)), [&](duckdb::DataChunk& chunk) {
      if (!HasNewFailures()) rows().Insert(chunk);
    });
    return true;
  }

  bool Replace(const HeldRows& stored, const HeldRows& wanted) {
    if (HasNewFailures()) return false;
    rows().Replace(stored, std::array{wanted});
    if (!is_last()) sources_.Change(place_, {stored, wanted});
    return true;
  }

  bool ChangeView(Delta delta) {
    const HeldRows removed = delta.removed ? Collect(std::move(delta.removed)) : HeldRows();
    if (removed.size() == 0) return !delta.added || InsertAll(std::move(delta.added));
    const HeldRows added = Collect(std::move(delta.added));
    if (HasNewFailures()) return false;
    const auto is_input = [&](const std::string& name) {
      return session_.snapshot().definitions->tables.contains(name) && sources_.changes().contains(name);
    };
    if (std::ranges::any_of(SourcesOf(*stage().rows->Copy()), is_input)) Took(Strategy::kRecomputeKeys);
    const HeldRows stored = rows().StoredLike(std::array{removed});
    const auto [rest, unmatched] = rows().Without(stored, removed);
    if (unmatched > 0 && HasOwnRowsExpired(session_, view_)) {
      Fail(ErrorKind::kInvalid,
           "a line has grown whose row has expired from {0}, so what reads {0} would count it twice; ingot rebuild {1} "
           "derives them again",
           view_.name, NameInSql(view_.name));
    }
    if (unmatched > 0) return StartOverWithAll();
    rows().Replace(stored, std::array{rest, added});
    return true;
  }

  // What was made of a key's erased row is still counted, so the key cannot simply begin anew.
  HeldRows WithoutErasedKeys(const HeldRows& added) {
    if (!stage().ranking || added.size() == 0 || !HasErasedSince(session_, view_, rows().table().id)) return added;
    const Tombstones erased(session_.database(), rows().table().id);
    std::set<std::string> buckets;
    for (duckdb::DataChunk& chunk : added.set->data->Chunks({OwnColumnsOf(rows().table()).size()})) {
      for (const int64_t bucket : std::span(duckdb::FlatVector::GetData<int64_t>(chunk.data[0]), chunk.size())) {
        if (erased.Has(bucket)) buckets.insert(std::to_string(bucket));
      }
    }
    if (buckets.empty()) return added;
    if (stage().drops_repeats) {
      return rows().Collect(std::format("SELECT {}, tid, origin_row FROM {} WHERE {} NOT IN ({})", ColumnsSql(stage()),
                                        added.sql, kBucketColumn, Join(buckets, ", ")));
    }
    if (std::ranges::none_of(plan_.stages | std::views::drop(place_), &Stage::is_grouped) &&
        session_.snapshot().definitions->TriggersBelow({table_.id}).empty())
      return added;
    Fail(ErrorKind::kInvalid,
         "a row has come for a key whose row was erased, and the totals below would count both. Erase the new row too, "
         "or derive them afresh without the erased amounts: ingot rebuild {} --force",
         NameInSql(view_.name));
  }

  bool ChangePartitions(Delta delta) {
    const HeldRows added = WithoutErasedKeys(Collect(std::move(delta.added)));
    const HeldRows removed = Collect(std::move(delta.removed));
    if (HasNewFailures()) return false;
    if (added.size() == 0 && removed.size() == 0) return true;
    const HeldRows stored = rows().StoredLike(std::array{added, removed});
    const auto [rest, unmatched] = rows().Without(stored, removed);
    std::string wanted = rows().Both(rest, added);
    Took(stage().ranking ? Strategy::kCombine : Strategy::kRecomputeKeys);
    if (!stage().ranking) {
      if (unmatched > 0) return StartOverWithAll();
      return Replace(stored,
                     rows().Collect(std::format("SELECT {}, tid, origin_row FROM {}", ColumnsSql(stage()), wanted)));
    }
    // Where the first row has gone, only the input knows the next.
    if (rest.size() < stored.size()) {
      Took(Strategy::kRecomputeKeys);
      const HeldRows gone = rows().Without(stored, rest).rest;
      const HeldRows again = Collect(WithKeysOf(gone, Marked(*stage().rows)));
      wanted = rows().Both({std::format("(FROM {} AS kept ANTI JOIN {} AS gone ON {})", wanted, gone.sql,
                                        SameKeySql(stage(), "kept", "gone"))},
                           again);
    }
    return Replace(stored, rows().Collect(FirstRowsSql(sources_, stage(), place_, wanted)));
  }

  bool ChangeGroups(Delta delta) {
    const std::vector<std::vector<duckdb::Value>>& closed = findings_.closed_groups[place_];
    HeldRows closed_groups;
    if (!closed.empty()) {
      closed_groups = Hold(session_, session_.MakeRowSet(rows().Header(false), closed));
      for (const QueryPtr* changed : {&delta.added, &delta.removed}) {
        if (*changed) SetAsideAsLate(WithKeysOf(closed_groups, (*changed)->Copy()));
      }
    }
    const HeldRows added = Collect(std::move(delta.added));
    const HeldRows removed = Collect(std::move(delta.removed));
    if (HasNewFailures()) return false;
    if (added.size() == 0 && removed.size() == 0 && closed.empty()) return true;
    Took(Strategy::kCombine);
    const HeldRows stored = rows().StoredLike(std::array{added, removed, closed_groups});
    if (stored.size() == 0 && removed.size() == 0) return Replace(stored, added);
    HeldRows old_groups = stored;
    if (!closed.empty()) {
      old_groups.sql =
          std::format("(SELECT * REPLACE ({0} OR EXISTS (FROM {1} AS late WHERE {2}) AS {0}) FROM {3} AS old)",
                      kClosedColumn, closed_groups.sql, SameKeySql(stage(), "old", "late"), stored.sql);
    }
    const bool has_all_input =
        removed.size() == 0 || (!ExpiredInputOf(session_, view_, stage()) && !HasErasedInput(session_, view_, stage()));
    const HeldRows combined = rows().Collect(CombinedSql(stage(), old_groups, added, removed, has_all_input));
    bool has_doubts = false;
    for (duckdb::DataChunk& chunk : combined.set->data->Chunks({stage().key_count, stage().types.size() + 1})) {
      const std::span counts(duckdb::FlatVector::GetData<int64_t>(chunk.data[0]), chunk.size());
      if (std::ranges::any_of(counts, [](int64_t count) { return count < 0; })) return StartOverWithAll();
      has_doubts |= duckdb::VectorOperations::HasNotNull(chunk.data[1], chunk.size());
    }
    return has_doubts ? RecomputeGroups(stored, combined, removed.size() > 0) : Replace(stored, combined);
  }

  bool RecomputeGroups(const HeldRows& stored, const HeldRows& combined, bool has_removals) {
    Took(Strategy::kRecomputeKeys);
    session_.engine().UseAllThreads();
    const auto materialize = [&](const std::string& sql) {
      return Hold(session_, session_.Materialize(ParseInternalQuery(sql)));
    };
    const HeldRows doubtful = materialize(std::format("FROM {} WHERE tid IS NOT NULL", combined.sql));
    const HeldRows again = Collect(WithKeysOf(doubtful, Marked(*stage().rows)));
    if (HasNewFailures()) return false;
    // A group that has fewer rows than were counted into it has lost some.
    const HeldRows lacking =
        materialize(std::format("SELECT counted.* FROM {} AS counted LEFT JOIN {} AS found ON {} WHERE counted.m0 > 0 "
                                "AND (counted.{} OR counted.m0 IS DISTINCT FROM found.m0)",
                                doubtful.sql, again.sql, SameKeySql(stage(), "counted", "found"), kClosedColumn));
    if (lacking.size() == 0) {
      return Replace(stored,
                     rows().Collect(std::format(
                         "SELECT {0}, NULL, NULL FROM {1} WHERE tid IS NULL UNION ALL SELECT {0}, NULL, NULL FROM {2}",
                         ColumnsSql(stage()), combined.sql, again.sql)));
    }
    std::vector<std::vector<duckdb::Value>>& closed = findings_.closed_groups[place_];
    if (!ExpiredInputOf(session_, view_, stage())) {
      if (!HasErasedInput(session_, view_, stage())) return StartOverWithAll();
      // Only a forced erasure leaves a group with a measure that cannot be combined.
      if (!std::ranges::contains(stage().measures, Measure::Kind::kOther, &Measure::kind)) {
        Fail(
            ErrorKind::kInvalid,
            "a group has lost the row with its minimum or maximum, and the next may be an erased one; ingot rebuild {} "
            "--force derives it without the erased amounts",
            NameInSql(view_.name));
      }
      return Replace(stored, rows().Collect(PartlyRecomputedSql(stage(), combined, again, has_removals)));
    }
    if (!closed.empty() || !view_.options.rejects_bad_rows) Fail(ErrorKind::kLimit, "{}", WhyLate());
    for (duckdb::DataChunk& chunk : lacking.set->data->Chunks()) {
      for (size_t row = 0; row < chunk.size(); ++row) {
        std::vector<duckdb::Value>& values = closed.emplace_back();
        for (size_t column = 0; column < chunk.ColumnCount(); ++column) values.push_back(chunk.GetValue(column, row));
      }
    }
    if (!guarded_) throw Error(ErrorKind::kData, WhyLate());
    return false;
  }

  std::string WhyLate() const {
    return std::format(
        "its group of {} would have to be computed again, but some of the group's rows of {} have expired", view_.name,
        ExpiredInputOf(session_, view_, stage()).value());
  }

  void SetAsideAsLate(QueryPtr of_stage) {
    const std::string error = WhyLate();
    session_.Stream(sources_.Plan(std::move(of_stage)), [&](duckdb::DataChunk& chunk) {
      for (size_t row = 0; row < chunk.size(); ++row)
        session_.failures().Note(chunk.GetValue(chunk.ColumnCount() - 1, row), error);
    });
  }

  // Narrows a query for rows of the stage to the keys of some rows of its state.
  QueryPtr WithKeysOf(const HeldRows& keys, QueryPtr of_stage) {
    const std::string name = std::format("{}_keys_{}", kReservedPrefix, ++named_keys_);
    sources_.AddRows(name, place_, keys);
    QueryPtr query = ParseInternalQuery(
        std::format("FROM rows SEMI JOIN {} AS keys ON {}", name, SameKeySql(stage(), "rows", "keys")));
    auto& select = query->Cast<duckdb::SelectNode>();
    select.from_table->Cast<duckdb::JoinRef>().left = Subquery(std::move(of_stage), "rows");
    select.where_clause = RangeOf(session_, rows().table(), *keys.set,
                                  std::views::iota(size_t{0}, stage().key_count) | std::ranges::to<std::vector>());
    if (stage().is_grouped() && stage().measures.back().kind == Measure::Kind::kFirstVersion) {
      int64_t first = INT64_MAX;
      for (duckdb::DataChunk& chunk : keys.set->data->Chunks({stage().types.size() - 2})) {
        for (size_t row = 0; row < chunk.size(); ++row) {
          if (const duckdb::Value version = chunk.GetValue(0, row); !version.IsNull())
            first = std::min(first, version.GetValue<int64_t>());
        }
      }
      const auto& version = stage().measures.back().call->Cast<duckdb::FunctionExpression>().children.front();
      select.where_clause =
          And(std::move(select.where_clause),
              Compare(ColumnRef(version->GetName()), duckdb::ExpressionType::COMPARE_GREATERTHANOREQUALTO,
                      Constant(duckdb::Value::BIGINT(first))));
    }
    return query;
  }

  void SortBadRows() {
    if (session_.failures().set_aside().empty()) return;
    std::vector<BadRow> bad = sources_.BadRows();
    std::set<std::string> still_bad;
    for (BadRow& row : bad) {
      const bool is_late = row.reject.error.starts_with("its group of ");
      if ((row.purpose == Purpose::kAfter || is_late) &&
          still_bad.insert(row.reject.origin_tid + std::to_string(row.reject.origin_row) + row.reject.input).second) {
        result_.write.rejects.push_back(row.reject);
      }
    }
    const Definitions& definitions = *session_.snapshot().definitions;
    const bool has_events =
        std::ranges::any_of(plan_.inputs, [&](int64_t id) { return definitions.GetTable(id).only_grows(); });
    for (BadRow& row : bad) {
      if (still_bad.contains(row.reject.origin_tid + std::to_string(row.reject.origin_row) + row.reject.input))
        continue;
      // A row of a lookup table that has lost one partner may still fail with the others.
      const int64_t table_id = row.reject.table_id;
      const bool is_lookup =
          !definitions.GetTable(table_id).only_grows() && (has_events || table_id != plan_.inputs.front());
      if (row.is_of_state || !is_lookup || request_.inputs.at(table_id).has_replacements)
        result_.mended.push_back(std::move(row.reject));
    }
  }

  Session& session_;
  bool guarded_;
  const Task& view_;
  const Table& table_ = session_.snapshot().definitions->GetTable(view_.target_id);
  const ViewPlan& plan_;
  const RefreshRequest& request_;
  Findings& findings_;
  Run& run_;
  Sources sources_;
  size_t place_ = 0;
  std::deque<DerivedRows> rows_;
  int named_keys_ = 0;
  RefreshResult result_;
};

}  // namespace

RefreshResult RefreshView(Engine& engine, const Snapshot& snapshot, const Task& view, const ViewPlan& plan,
                          const RefreshRequest& request, Run& run) {
  RunTotals& totals = run.commit().totals;
  for (const InputChange& input : std::views::values(request.inputs)) totals.rows_in += input.rows;
  if (totals.rows_in >= kChangesWorthThreads) engine.UseAllThreads();
  Findings findings = {request.recomputes_all};
  std::optional<RefreshResult> result;
  PassWithoutBadRows(engine, snapshot, view.options.rejects_bad_rows, [&](Session& session, bool guarded) {
    result = RefreshPass(session, guarded, view, plan, request, findings, run).Execute();
    return result.has_value();
  });
  totals.inputs.tables = result->write.facts.inputs.tables;
  totals.bytes_read = result->write.stats.bytes_read;
  for (const std::string& warning : result->write.stats.warnings) totals.messages.push_back({0, "warning", warning});
  return std::move(*result);
}

}  // namespace ingot
