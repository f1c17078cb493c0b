#include "engine/dml/row_wise_insert.h"

#include "base/core/text.h"
#include "engine/dml/change_sink.h"
#include "engine/sql/parse.h"
#include "engine/sql/tree.h"

namespace ingot {
namespace {

using duckdb::ExpressionType;
using duckdb::ParsedExpression;

bool IsWindowBound(const ParsedExpression& term, ExpressionType comparison, std::string_view parameter) {
  if (term.GetExpressionType() != comparison) return false;
  const auto& sides = term.Cast<duckdb::ComparisonExpression>();
  const auto* column = As<duckdb::ColumnRefExpression>(*sides.left);
  return column != nullptr && !column->IsQualified() && EqualsIgnoringCase(column->GetColumnName(), "ingest_ms") &&
         IsParameter(*sides.right, parameter);
}

// Takes the window's upper bound out of a SELECT over `table`, and returns whether its lower bound is then all that
// ties it to a window. That one can stay, as every later window lies above it too.
bool LoosenFromWindow(duckdb::SelectNode& select, const Table& table) {
  if (select.from_table->type != duckdb::TableReferenceType::BASE_TABLE || !select.where_clause ||
      !select.cte_map.map.empty()) {
    return false;
  }
  auto& from = select.from_table->Cast<duckdb::BaseTableRef>();
  const auto as_of = std::move(from.at_clause);
  if (DottedName(from) != table.name ||
      (as_of && (as_of->Unit() != kAtVersion || !IsParameter(*as_of->ExpressionMutable(), kCurrentVersion)))) {
    return false;
  }
  ExpressionPtr lower_bound;
  const ExpressionPtr whole = std::move(select.where_clause);
  ForEachConjunct(*whole, [&](const ParsedExpression& term) {
    if (IsWindowBound(term, ExpressionType::COMPARE_GREATERTHAN, kParentVersion)) {
      lower_bound = term.Copy();
    } else if (!IsWindowBound(term, ExpressionType::COMPARE_LESSTHANOREQUALTO, kCurrentVersion)) {
      select.where_clause = And(std::move(select.where_clause), term.Copy());
    }
  });
  bool stands_alone = lower_bound != nullptr;
  ForEachExpression(select, [&](const ExpressionPtr& expression) {
    stands_alone = stands_alone && !expression->HasParameter() && !expression->HasSubquery();
  });
  select.where_clause = And(std::move(lower_bound), std::move(select.where_clause));
  return stands_alone;
}

// A plan is kept for long, and reads no segment.
Snapshot WithoutHold(Snapshot snapshot) {
  snapshot.hold = nullptr;
  return snapshot;
}

}  // namespace

struct RowWiseInsert::Plan {
  Plan(Engine of_caller, Snapshot snapshot)
      : engine(std::move(of_caller)), session(engine, WithoutHold(std::move(snapshot))) {}

  Engine engine;  // A copy, as the plan outlives its first run.
  void Prepare(const WriteRequest& request, const Table& input) {
    WriteStatement statement = ParseWrite(request.sql);
    auto* insert = std::get_if<Insert>(&statement.body);
    target = &session.snapshot().definitions->GetTable(statement.target);
    if (insert == nullptr || target->has_key() || target->IsLanding() || !statement.ctes.map.empty() ||
        insert->rows->type != duckdb::QueryNodeType::SELECT_NODE ||
        !LoosenFromWindow(insert->rows->Cast<duckdb::SelectNode>(), input)) {
      return;
    }
    Planner planner(session, request.context);
    const ChangeBuilder builder = {
        session, planner, request.sql, *target, request.default_columns, statement.target_position, true};
    QueryPtr changes = PlanChanges(builder, std::move(statement));
    if (!session.scans().all.at(0).in_memory) return;
    facts = planner.facts();
    prepared = session.Prepare(std::move(changes));
  }

  Session session;
  const Table* target = nullptr;
  PlanFacts facts;
  duckdb::unique_ptr<duckdb::PreparedStatement> prepared;  // Null if the statement is of another kind.
};

RowWiseInsert::RowWiseInsert() = default;
RowWiseInsert::~RowWiseInsert() = default;

std::optional<WriteResult> RowWiseInsert::TryExecute(Engine& engine, const Snapshot& snapshot,
                                                     const WriteRequest& request, Run& run) {
  const std::optional<TaskWindow>& window = request.context.window;
  if (!window || !request.replayed.empty()) return std::nullopt;
  const Table& input = snapshot.definitions->GetTable(window->table_id);
  const std::optional<RowsInMemory> fresh = FindFreshRows(engine, snapshot, input, window->versions);
  if (!fresh || std::ranges::contains(Supersessions(engine.catalog().database(), input.id), *fresh->version,
                                      &Supersession::fragment_version)) {
    return std::nullopt;
  }
  WriteResult result;
  try {
    if (!plan_ || plan_->session.snapshot().definitions != snapshot.definitions) {
      plan_ = std::make_unique<Plan>(engine, snapshot);
      plan_->Prepare(request, input);
    }
    if (!plan_->prepared) return std::nullopt;
    plan_->session.MoveOn(WithoutHold(snapshot), *fresh);
    ChangeSink sink(plan_->session, *plan_->target, &run, /*skips_conflicts=*/false, /*guarded=*/false);
    plan_->session.RunInSteps(*plan_->prepared, [&](duckdb::DataChunk& chunk) { return sink.Prepare(chunk); });
    run.commit().writes.push_back(sink.Finish().value());
    result = {.counts = sink.counts(), .facts = plan_->facts};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kData) throw;
    return std::nullopt;
  }
  RunTotals& totals = run.commit().totals;
  totals.inputs = {.tables = {{input.id, snapshot.StateOf(input.id).generation, window->versions}},
                   .pinned_version = snapshot.version,
                   .revision = request.context.task_revision.value_or(0),
                   .now_ms = request.context.now_ms.value_or(0)};
  totals.bytes_read = fresh->stored_bytes;
  totals.rows_in = request.window_rows.value_or(0);
  return result;
}

}  // namespace ingot
