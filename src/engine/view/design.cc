#include "base/core/text.h"
#include "engine/sql/guards.h"
#include "engine/sql/tree.h"
#include "engine/view/deltas.h"
#include "engine/view/materialized_view.h"

namespace ingot {
namespace {

// What it does with rows that come, and with rows that go.
ViewStep StepOf(const Stage& stage) {
  using enum Strategy;
  if (stage.name.empty())
    return {stage.part, "", kAppend, kRecomputeKeys, "each row is made of a few rows of the input"};
  if (stage.ranking)
    return {stage.part, "", kCombine, kRecomputeKeys,
            "it keeps the first row of each partition, and looks for the next when that goes"};
  if (!stage.is_grouped())
    return {stage.part, "", kRecomputeKeys, kRecomputeKeys,
            "a window depends on its whole partition, whose rows it keeps"};
  using Kind = Measure::Kind;
  const auto call_of = [&](std::initializer_list<Kind> kinds) {
    const auto found = std::ranges::find_if(
        stage.measures, [&](const Measure& measure) { return std::ranges::contains(kinds, measure.kind); });
    if (found == stage.measures.end()) return std::string();
    const auto& call = found->call->Cast<duckdb::FunctionExpression>();
    return std::format("{}({}…)", call.function_name, call.distinct ? "DISTINCT " : "");
  };
  if (const std::string other = call_of({Kind::kOther}); !other.empty())
    return {stage.part, "", kRecomputeKeys, kRecomputeKeys, other + " needs all the rows of a group"};
  if (!call_of({Kind::kFloatSum}).empty())
    return {stage.part, "", kCombine, kRecomputeKeys,
            "sums add up, but taking away a DOUBLE would leave its rounding behind"};
  if (const std::string extreme = call_of({Kind::kMin, Kind::kMax}); !extreme.empty())
    return {stage.part, "", kCombine, kRecomputeKeys,
            std::format("new rows can only widen {}, but when its row goes, the next must be found", extreme)};
  return {stage.part, "", kCombine, kCombine, "it keeps the counts and sums of each group"};
}

class Designer {
 public:
  Designer(Session& session, const ViewPlan& plan)
      : session_(session), plan_(plan), design_{plan.stages.back().table, plan.inputs} {}

  ViewDesign Design() && {
    for (const Stage& stage : plan_.stages) {
      if (!stage.name.empty()) design_.table.states.push_back(stage.table);
      const std::vector<std::string> sources = SourcesOf(*stage.rows->Copy());
      for (std::set<std::string> seen; const std::string& source : sources) {
        if (seen.insert(source).second) AddStep(stage, source, sources);
      }
    }
    design_.table.is_append_only = plan_.stages.size() == 1 && !design_.steps.empty() &&
                                   std::ranges::all_of(design_.steps, [](const ViewStep& step) {
                                     return step.on_insert == Strategy::kAppend && !step.on_change;
                                   });
    design_.facts = plan_.facts;
    return std::move(design_);
  }

 private:
  void AddStep(const Stage& stage, const std::string& source, const std::vector<std::string>& sources) {
    const Table* input = session_.snapshot().definitions->FindTable(source);
    ViewStep step = StepOf(stage);
    const auto state = std::ranges::find(plan_.stages, source, &Stage::name);
    step.source = input != nullptr ? source : state->part;
    const Delta delta = DeltaOf(*stage.rows, {{source, {true, true}}}, session_);
    if (HasTotalsWithin(stage) || (stage.is_grouped() && !delta.obstacle.empty()) ||
        std::ranges::contains(stage.measures, Measure::Kind::kOther, &Measure::kind))
      input != nullptr ? void(design_.totaled_inputs.insert(input->id))
                       : void(design_.totaled_states.insert(state - plan_.stages.begin()));
    if (!delta.obstacle.empty()) {
      step.on_change = step.on_insert = Strategy::kRecomputeAll;
      step.reason = "it has " + delta.obstacle;
      for (const std::string& other : sources) Keep(other, step.reason + ", and so is computed afresh at each change");
    } else if (delta.has_probes) {
      step.on_change = step.on_insert = Strategy::kRecomputeKeys;
      step.reason = "through an outer join or a subquery, a row changes what the rows that it meets give";
      Keep(source, "it reads that through an outer join or a subquery, and so looks at old rows again");
    } else if (input == nullptr && stage.name.empty() && sources.size() == 1) {
      return;
    }
    const auto needs_old_rows = [](const Measure& measure) {
      return measure.kind == Measure::Kind::kMin || measure.kind == Measure::Kind::kMax ||
             measure.kind == Measure::Kind::kOther;
    };
    const bool takes_rows_back = input == nullptr || !input->only_grows() || delta.has_probes;
    for (const std::string& other :
         takes_rows_back&& std::ranges::any_of(stage.measures, needs_old_rows) ? sources : std::vector<std::string>())
      Keep(other,
           std::format("a change of {} takes rows out of its groups, which it must then compute again", step.source));
    if (input != nullptr && input->only_grows()) step.on_change.reset();
    design_.steps.push_back(std::move(step));
  }

  // Those that have no state of their own: windows, ROLLUP, and aggregates in a correlated subquery. A row's
  // number is no amount.
  bool HasTotalsWithin(const Stage& stage) {
    bool has_totals = false;
    DeepWalk{.on_expression = [&](ExpressionPtr& part) {
      has_totals |= (IsWindow(*part) && part->GetExpressionType() != duckdb::ExpressionType::WINDOW_ROW_NUMBER) ||
                    IsAggregateCall(*part, session_);
    }}(*stage.rows->Copy());
    return has_totals;
  }

  void Keep(const std::string& source, const std::string& reason) {
    const Table* input = session_.snapshot().definitions->FindTable(source);
    if (input != nullptr && input->only_grows()) design_.kept_inputs.try_emplace(input->id, reason);
  }

  Session& session_;
  const ViewPlan& plan_;
  ViewDesign design_;
};

}  // namespace

ViewDesign DesignView(Engine& engine, const Snapshot& snapshot, SqlText query, int64_t revision) {
  const ViewPlan plan = PlanQueryOfView(engine, snapshot, query, revision);
  Session session(engine, snapshot);
  return Designer(session, plan).Design();
}

}  // namespace ingot
