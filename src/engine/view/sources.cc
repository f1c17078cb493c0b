#include "engine/view/sources.h"

#include "base/core/text.h"
#include "engine/dml/keys.h"
#include "engine/dml/reject_copies.h"
#include "engine/query/stored_rows.h"
#include "engine/sql/names.h"
#include "engine/sql/parse.h"
#include "engine/sql/table_source.h"
#include "engine/sql/tree.h"
#include "storage/catalog/sources.h"

namespace ingot {
namespace {

// The id of a row has its purpose in these bits, and the one below them if it is a state's.
constexpr int kPurposeShift = 60;
constexpr int64_t kStateRow = int64_t{1} << (kPurposeShift - 1);

int64_t OffsetFor(Purpose purpose) { return int64_t{std::to_underlying(purpose)} << kPurposeShift; }

void Filter(std::pair<TableRefPtr, Shape>& relation, const std::string& condition) {
  QueryPtr filtered = ParseInternalQuery("FROM rows WHERE " + condition);
  filtered->Cast<duckdb::SelectNode>().from_table = std::move(relation.first);
  relation.first = Subquery(std::move(filtered), "");
}

}  // namespace

Sources::Sources(Session& session, const Task& view, const ViewPlan& plan, const std::map<int64_t, InputChange>& inputs,
                 const InputHandling& handling)
    : session_(session),
      table_(session.snapshot().definitions->GetTable(view.target_id)),
      plan_(plan),
      inputs_(inputs),
      handling_{.guarded = handling.guarded, .traced = handling.traced, .carries_buckets = true},
      context_{.task_revision = plan.revision, .reads_in_place = true},
      planner_(session, context_, handling_) {
  for (const auto& [table_id, input] : inputs) {
    if (input.versions.after == input.versions.up_to) continue;
    const Table& table = session.snapshot().definitions->GetTable(table_id);
    const SourceChange change = {input.rows > 0, input.has_replacements || !CompletedFragments(table).empty()};
    if (change.adds || change.removes) changes_[table.name] = change;
  }
}

QueryPtr Sources::Plan(QueryPtr query) {
  if (!query) return query;
  DeepWalk{.on_table = [&](duckdb::TableRef& ref) {
    duckdb::BaseTableRef* source = SourceIn(ref);
    if (source == nullptr || !added_.insert(source->at_clause->Unit()).second) return;
    const std::string name = DottedName(*source);
    const auto stage = std::ranges::find(plan_.stages, name, &Stage::name);
    auto [rows, shape] = stage != plan_.stages.end()
                             ? OfState(stage - plan_.stages.begin(), ReadingOf(*source))
                             : OfInput(session_.snapshot().definitions->GetTable(name), ReadingOf(*source));
    planner_.AddRelation(source->at_clause->Unit(), std::move(rows), std::move(shape));
  }}(*query);
  planner_.PlanRows(query, SystemColumns::kNone);
  return query;
}

void Sources::AddRows(const std::string& name, size_t stage, const HeldRows& rows) {
  planner_.AddRelation(name, InternalTableRef(AsQueriesSee(stage, rows.sql)), {});
}

void Sources::Change(size_t stage, StateChange change) {
  if (change.added.size() == 0 && change.removed.size() == 0) return;
  changes_[plan_.stages[stage].name] = {change.added.size() > 0, change.removed.size() > 0};
  states_[stage] = std::move(change);
}

std::pair<TableRefPtr, Shape> Sources::OfInput(const Table& table, Reading reading) {
  const InputChange& input = inputs_.at(table.id);
  const auto [after, up_to] = input.versions;
  if (reading.part == Part::kRemoved) return RemovedRows(table, reading.purpose);
  if (reading.part == Part::kBefore) return ReadInput(table, reading.purpose, after, std::nullopt);
  if (reading.part == Part::kAdded) {
    const size_t scans = session_.scans().all.size();
    auto added = ReadInput(table, reading.purpose, up_to, after);
    // So that a join knows which side is the small one.
    for (TableScan& scan : session_.scans().all | std::views::drop(scans)) scan.state.rows = input.rows;
    return added;
  }
  auto rows = ReadInput(table, reading.purpose, up_to, std::nullopt);
  if (reading.part == Part::kKept) Filter(rows, std::format("ingest_ms <= {}", after));
  return rows;
}

std::pair<TableRefPtr, Shape> Sources::ReadInput(const Table& table, Purpose purpose, int64_t version,
                                                 std::optional<int64_t> after) {
  InputHandling handling = handling_;
  handling.table_id = table.id;
  handling.row_id_offset = OffsetFor(purpose);
  auto rows = TableResolver(session_, context_, handling, facts_)
                  .Resolve(table, {.version = version, .is_named = true, .needed_after = after});
  if (after) Filter(rows, std::format("ingest_ms > {}", *after));
  // Where an event and its lookup fail together, the event is the one to set aside.
  rows.second.is_windowed = table.only_grows();
  return rows;
}

std::pair<TableRefPtr, Shape> Sources::RemovedRows(const Table& table, Purpose purpose) {
  const auto [after, up_to] = inputs_.at(table.id).versions;
  if (!table.has_key()) {
    std::vector<int64_t> fragments;
    for (const Supersession& completed : CompletedFragments(table)) {
      RequireFragment(table, completed);
      fragments.push_back(completed.fragment_version);
    }
    auto rows = ReadInput(table, purpose, after, std::ranges::min(fragments) - 1);
    Filter(rows,
           std::format("ingest_ms IN ({}) AND NOT ends_with(eol, chr(10))",
                       Join(fragments | std::views::transform([](int64_t one) { return std::to_string(one); }), ", ")));
    return rows;
  }
  const std::string key = Join(table.key | std::views::transform(QuoteName), ", ");
  const HeldRows keys = Hold(
      session_,
      session_.Materialize(ParseInternalQuery(std::format("SELECT {} FROM {} WHERE ingest_ms > {} AND ingest_ms <= {}",
                                                          key, session_.AddScan(table, up_to), after, up_to))));
  std::vector<KeyColumnMatch> matches;
  matches.reserve(table.key.size());
  for (const std::string& name : table.key) matches.push_back({name, matches.size()});
  const KeyLookup lookup(session_, table, *keys.set, matches);
  auto [rows, shape] = ReadInput(table, purpose, after, std::nullopt);
  lookup.ConfineLastScan();
  QueryPtr query = ParseInternalQuery(std::format("FROM rows SEMI JOIN {} AS changed USING ({})", keys.sql, key));
  auto& replaced = query->Cast<duckdb::SelectNode>();
  replaced.from_table->Cast<duckdb::JoinRef>().left = std::move(rows);
  replaced.where_clause = lookup.Range();
  return {Subquery(std::move(query), ""), std::move(shape)};
}

// The unfinished lines that the view's window completes, each with the version at which the view has read it.
std::vector<Supersession> Sources::CompletedFragments(const Table& table) const {
  std::vector<Supersession> completed;
  if (!table.holds_lines()) return completed;
  const auto [after, up_to] = inputs_.at(table.id).versions;
  const std::shared_ptr<const Retractions> retractions = session_.snapshot().StateOf(table.id).retractions;
  for (const Supersession& supersession : SupersessionsInForce(session_.database(), table.id, *retractions)) {
    const int64_t place = retractions->PlaceOf(supersession.fragment_version);
    if (supersession.version > after && supersession.version <= up_to && place <= after)
      completed.push_back({place, supersession.version});
  }
  return completed;
}

// What was made of one that has expired cannot be taken back, so the whole line would count beside it.
void Sources::RequireFragment(const Table& table, const Supersession& completed) {
  if (completed.fragment_version > session_.snapshot().StateOf(table.id).expired_version) return;
  PlanFacts unrecorded;
  const auto rows_at = [&](int64_t version) {
    return TableResolver(session_, context_, {}, unrecorded).RowsSql(table, {}, version);
  };
  const std::string sql = std::format(
      "SELECT source, line, tid FROM {} WHERE ingest_ms = {} AND origin_row = 1 AND NOT EXISTS (FROM {} WHERE "
      "ingest_ms = {} AND NOT ends_with(eol, chr(10)))",
      rows_at(completed.version), completed.version, rows_at(inputs_.at(table.id).versions.after),
      completed.fragment_version);
  session_.Stream(ParseInternalQuery(sql), [&](duckdb::DataChunk& chunk) {
    if (chunk.size() == 0) return;
    Fail(ErrorKind::kInvalid,
         "{} line {} has grown after its first part expired, and would count twice; to keep what was made of that "
         "part: ingot retract {} --where \"tid = '{}' AND origin_row = 1\"",
         chunk.GetValue(0, 0).ToString(), chunk.GetValue(1, 0).ToString(), NameInSql(table.name),
         chunk.GetValue(2, 0).ToString());
  });
}

std::pair<TableRefPtr, Shape> Sources::OfState(size_t stage, Reading reading) {
  const Stage& of_state = plan_.stages[stage];
  const std::string rows = AsQueriesSee(stage, RowsOfState(stage, reading.part));
  Shape shape = {.hidden = {kBucketColumn}, .tid = "tid", .origin_row = "origin_row", .bucket = kBucketColumn};
  if (of_state.is_grouped())
    return {InternalTableRef(
                std::format("(SELECT * REPLACE (NULL::VARCHAR AS tid, NULL::BIGINT AS origin_row) FROM {})", rows)),
            shape};
  if (!handling_.guarded) return {InternalTableRef(rows), shape};
  shape.has_row_ids = shape.is_guardable = shape.is_windowed = true;
  shape.hidden.emplace_back(kRowIds);
  return {InternalTableRef(std::format("(SELECT *, [{0}] AS {1} FROM {2} WHERE NOT {3}({0}))",
                                       IdOfStateRow(stage, reading.purpose), kRowIds, rows, kRejectedFunction)),
          shape};
}

std::string Sources::RowsOfState(size_t stage, Part part) {
  const auto change = states_.find(stage);
  if (part == Part::kAdded) return change->second.added.sql;
  if (part == Part::kRemoved) return change->second.removed.sql;
  const Table& state = table_.states[stage];
  PlanFacts unrecorded;
  std::string stored =
      TableResolver(session_, {}, {}, unrecorded).RowsSql(state, {}, session_.snapshot().StateOf(state.id).version);
  if (part == Part::kBefore || change == states_.end()) return stored;
  const HeldRows kept = {std::format("(FROM {} AS stored ANTI JOIN {} AS removed USING ({}))", stored,
                                     change->second.removed.sql, kIdColumn)};
  return part == Part::kKept ? kept.sql : DerivedRows(session_, state, 0).Both(kept, change->second.added);
}

std::string Sources::AsQueriesSee(size_t stage, const std::string& rows) const {
  const Stage& of_state = plan_.stages[stage];
  std::string columns;
  for (const auto& [column, type] : std::views::zip(of_state.table.columns, of_state.types)) {
    columns += type.ToString() == column.type ? column.name
                                              : std::format("CAST({0} AS {1}) AS {0}", column.name, type.ToString());
    columns += ", ";
  }
  return std::format("(SELECT {}{}, tid, origin_row FROM {})", columns, kBucketColumn, rows);
}

// A row need not be stored yet, and rows with the same values fail alike.
std::string Sources::IdOfStateRow(size_t stage, Purpose purpose) const {
  const auto names = OwnColumnsOf(plan_.stages[stage].table) | std::views::transform(&Column::name);
  return std::format("(CAST(md5_number_lower(CAST(row({}, {}) AS VARCHAR)) >> {} AS BIGINT) + {})", stage,
                     Join(names, ", "), 64 - (kPurposeShift - 1), kStateRow + OffsetFor(purpose));
}

std::string Sources::RowsOfPartitions(size_t stage, const std::string& rows, bool set_aside) const {
  const std::string is_set_aside =
      handling_.guarded ? std::format("{}({})", kRejectedFunction, IdOfStateRow(stage, Purpose::kAfter)) : "false";
  return std::format("(FROM {} WHERE {} = {}) AS {}", AsQueriesSee(stage, rows), is_set_aside, set_aside, kStateAlias);
}

std::vector<BadRow> Sources::BadRows() {
  std::vector<BadRow> rows;
  for (const Purpose purpose : {Purpose::kAfter, Purpose::kBefore}) {
    const std::map<int64_t, std::string>& all = session_.failures().set_aside();
    const int64_t offset = OffsetFor(purpose);
    std::map<int64_t, int64_t> table_ids;  // By segment.
    std::map<int64_t, std::map<int64_t, std::string>> by_table;
    for (const auto& [id, error] :
         std::ranges::subrange(all.lower_bound(offset), all.lower_bound(offset + kStateRow))) {
      const auto [of_segment, is_new] = table_ids.try_emplace(SegmentOfRow(id - offset));
      if (is_new) of_segment->second = GenerationOfSegment(session_.database(), of_segment->first).table_id;
      by_table[of_segment->second][id - offset] = error;
    }
    for (const auto& [table_id, errors] : by_table) {
      for (Reject& reject : CopyStoredRows(session_, session_.snapshot().definitions->GetTable(table_id), errors))
        rows.push_back({std::move(reject), purpose});
    }
    if (all.lower_bound(offset + kStateRow) == all.lower_bound(offset + 2 * kStateRow)) continue;
    for (size_t stage = 0; stage + 1 < plan_.stages.size(); ++stage) {
      if (!plan_.stages[stage].is_grouped()) AddBadRowsOfState(stage, purpose, rows);
    }
  }
  return rows;
}

void Sources::AddBadRowsOfState(size_t stage, Purpose purpose, std::vector<BadRow>& rows) {
  std::vector<Column> columns;
  for (const std::string& label : plan_.stages[stage].labels) columns.push_back({.name = label});
  // It is shown as a row of the first input that it is made of.
  std::string source = plan_.stages[stage].name;
  for (auto made = plan_.stages.begin();
       (made = std::ranges::find(plan_.stages, source, &Stage::name)) != plan_.stages.end();) {
    const std::vector<std::string> sources = SourcesOf(*made->rows->Copy());
    source = sources.empty() ? table_.name : sources.front();
  }
  const std::string sql =
      std::format("SELECT *, {0} FROM {1} WHERE {2}({0})", IdOfStateRow(stage, purpose),
                  AsQueriesSee(stage, RowsOfState(stage, purpose == Purpose::kAfter ? Part::kAfter : Part::kBefore)),
                  kRejectedFunction);
  session_.Stream(ParseInternalQuery(sql), [&](duckdb::DataChunk& chunk) {
    for (size_t row = 0; row < chunk.size(); ++row) {
      Reject reject = CopyOfRow(chunk, row, columns);
      reject.table_id = session_.snapshot().definitions->GetTable(source).id;
      if (const duckdb::Value tid = chunk.GetValue(columns.size() + 1, row); !tid.IsNull()) {
        reject.origin_tid = tid.ToString();
        reject.origin_row = chunk.GetValue(columns.size() + 2, row).GetValue<int64_t>();
      }
      reject.error = StorableError(
          session_.failures().set_aside().at(chunk.GetValue(columns.size() + 3, row).GetValue<int64_t>()));
      rows.push_back({std::move(reject), purpose, /*is_of_state=*/true});
    }
  });
}

}  // namespace ingot
