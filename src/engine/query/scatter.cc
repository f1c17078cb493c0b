// The Session's part as a coordinator: it finds a way to split a SELECT that gives the same columns, and prunes.
#include "engine/query/gathering.h"
#include "engine/sql/clock_functions.h"
#include "engine/sql/planner.h"
#include "engine/sql/split_select.h"
#include "engine/sql/tree.h"
#include "storage/auth/audit.h"

namespace ingot {
namespace {

bool StandsAlone(duckdb::SelectNode& select) {
  bool has_subquery = false;
  ForEachExpression(select, [&](const ExpressionPtr& expression) { has_subquery |= expression->HasSubquery(); });
  return !has_subquery && select.cte_map.map.empty() && !select.sample && !select.from_table->sample &&
         select.from_table->column_name_alias.empty();
}

// So that all nodes have the same.
void FixNow(duckdb::QueryNode& query, int64_t now_ms) {
  DeepWalk{.on_expression = [&](ExpressionPtr& expression) { FixClock(expression, now_ms); }}(query);
}

// Binds and prunes in sessions of its own, which neither scatter nor read a tail.
class Rehearsal {
 public:
  Rehearsal(Session& session, const Arguments& parameters)
      : engine_(session.engine().LimitedTo({})), snapshot_(session.snapshot()), parameters_(parameters) {}

  // Nothing if it does not bind by itself. With `input`, that stands in for its table.
  std::optional<ResultHeader> ColumnsOf(const duckdb::SelectNode& select, const ResultHeader* input = nullptr) {
    Session session(engine_, snapshot_);
    Planner planner(session, {parameters_});
    QueryPtr query = select.Copy();
    if (input != nullptr) {
      planner.AddRelation(kGatherFunction, InternalTableRef(session.AddRows(session.MakeRowSet(*input, {}))),
                          {.system = {kSystemColumnNames.begin(), kSystemColumnNames.end()}});
      query->Cast<duckdb::SelectNode>().from_table = TableNamed(kGatherFunction, AliasOf(*select.from_table));
    }
    try {
      planner.PlanQuery(query);
      return session.Describe(*query);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kUnavailable || error.kind() == ErrorKind::kCancelled) throw;
      return std::nullopt;
    }
  }

  // Has the segments that the catalog's bounds leave, and the warnings of planning.
  ScanStats Survey(const duckdb::SelectNode& part) {
    Session session(engine_, snapshot_);
    session.scans().purpose = ScanPurpose::kSurvey;
    Planner planner(session, {parameters_});
    QueryPtr query = part.Copy();
    planner.PlanQuery(query);
    session.Stream(
        duckdb::make_uniq<duckdb::ExplainStatement>(AsStatement(std::move(query))), [](const ResultHeader&) {},
        [](duckdb::DataChunk&) {});
    ScanStats stats = session.scans().stats();
    stats.warnings = planner.facts().warnings;
    return stats;
  }

 private:
  Engine engine_;
  const Snapshot& snapshot_;
  const Arguments& parameters_;
};

}  // namespace

std::optional<std::string> Session::Scatter(duckdb::SelectNode& select, const Table& table,
                                            const Arguments& parameters) {
  audit::NoteTable(rights(), table.name);
  QueryNodes* nodes = engine_.query_nodes();
  const TableState state = snapshot_.StateOf(table.id);
  // The versions of one key may lie on several nodes, and no other node has a transaction's rows.
  if (!may_scatter_ || nodes == nullptr || state.first_replacement || snapshot_.uncommitted || table.is_derived() ||
      engine_.options().scans_everything || !StandsAlone(select))
    return std::nullopt;
  std::vector<Segment> segments = LiveSegments(database(), snapshot_.GenerationOf(table.id), snapshot_.version);
  const auto is_own = [&](const Segment& segment) { return nodes->OwnerOf(segment.object_key).empty(); };
  if (std::ranges::all_of(segments, is_own)) return std::nullopt;

  Rehearsal rehearsal(*this, parameters);
  const std::optional<ResultHeader> expected = rehearsal.ColumnsOf(select);
  for (SplitSelect& split :
       expected ? WaysToSplit(select, table, expected->names, *this) : std::vector<SplitSelect>()) {
    // It would ship the whole table, where a scan from here is pruned by the filters of the queries around it.
    if (!split.reduces && !split.part->where_clause && split.part->modifiers.empty()) continue;
    FixNow(*split.part, snapshot_.now_ms);
    const std::optional<ResultHeader> of_part = rehearsal.ColumnsOf(*split.part);
    const std::optional<ResultHeader> of_whole = of_part ? rehearsal.ColumnsOf(*split.whole, &*of_part) : std::nullopt;
    if (!of_whole || of_whole->names != expected->names || of_whole->types != expected->types) continue;

    const ScanStats survey = rehearsal.Survey(*split.part);
    std::erase_if(segments, [&](const Segment& segment) { return !survey.segments.contains(segment.id); });
    scans_->UpdateStats([&](ScanStats& stats) {
      stats.Add(survey);
      stats.tables.insert(table.id);
      stats.warnings.insert(survey.warnings.begin(), survey.warnings.end());
    });
    const bool has_tail = table.IsLanding() && !select.from_table->Cast<duckdb::BaseTableRef>().at_clause;
    const Fragment fragment = {
        EncodeFragmentQuery(*split.part), parameters, table.id, snapshot_.version, state, std::move(segments)};
    gatherings_.push_back(std::make_shared<Gathering>(engine_, snapshot_, fragment, *of_part, split.reduces,
                                                      has_tail ? TailOf(table) : std::vector<Batch>()));

    select.select_list = std::move(split.whole->select_list);
    select.where_clause = nullptr;
    select.groups = std::move(split.whole->groups);
    select.having = std::move(split.whole->having);
    select.qualify = std::move(split.whole->qualify);
    select.aggregate_handling = split.whole->aggregate_handling;
    select.modifiers = std::move(split.whole->modifiers);
    return std::format("{}({})", kGatherFunction, gatherings_.size() - 1);
  }
  return std::nullopt;
}

}  // namespace ingot
