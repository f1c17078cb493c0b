#include "refine/lineage/graph.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "base/core/text.h"
#include "storage/catalog/definition_rows.h"

namespace ingot {
namespace {

// What the graph needs of a run.
struct Event {
  std::string tid;
  Step step;  // As this run alone shows it.
  int64_t started_ms;
  std::optional<int64_t> finished_ms;
  RunInputs inputs;
};

std::optional<double> MedianSeconds(std::vector<int64_t> ms) {
  if (ms.empty()) return std::nullopt;
  std::ranges::sort(ms);
  return static_cast<double>(ms[ms.size() / 2]) / 1000;
}

std::vector<std::string> Differences(const Step& was, const Step& is) {
  std::vector<std::string> changes;
  if (was.version != is.version)
    changes.push_back(std::format("changed from version {} to {}", was.version, is.version));
  for (const auto& [verb, names] :
       {std::pair("reads", &Step::reads), std::pair("writes", &Step::writes), std::pair("follows", &Step::follows)}) {
    for (const std::string& name : is.*names) {
      if (!(was.*names).contains(name)) changes.push_back(std::format("now {} {}", verb, name));
    }
    for (const std::string& name : was.*names) {
      if (!(is.*names).contains(name)) changes.push_back(std::format("no longer {} {}", verb, name));
    }
  }
  return changes;
}

class GraphBuilder {
 public:
  explicit GraphBuilder(RunLog& runs) : runs_(runs) {}

  Graph Build(int64_t since_ms, int64_t until_ms) {
    runs_.ForEach(since_ms, until_ms, [&](const RunRecord& run) { Collect(run); });
    std::ranges::sort(events_, {}, [](const Event& event) { return std::tie(event.started_ms, event.tid); });
    std::multimap<int64_t, std::string> dropped = DroppedTasks(runs_.engine().catalog().database());
    const auto drop_before = [&](int64_t time_ms) {
      for (; !dropped.empty() && dropped.begin()->first < time_ms; dropped.erase(dropped.begin())) {
        const auto& [dropped_ms, name] = *dropped.begin();
        if (states_.erase(name) > 0) graph_.changes.push_back({dropped_ms, name, "dropped"});
      }
    };
    for (Event& event : events_) {
      drop_before(event.started_ms);
      Take(event);
    }
    drop_before(until_ms);
    ListSteps();
    ListTables();
    return std::move(graph_);
  }

 private:
  struct State {
    Step step;
    std::map<int64_t, int64_t> read_up_to;  // By table.
    std::vector<int64_t> wait_ms;
    std::vector<int64_t> run_ms;
  };

  void Collect(const RunRecord& run) {
    // As in `cost --by step`, a rebuild's replays and runs that lost a race count too.
    if (!run.is_job_step()) cost_usd_[StepNameOf(runs_, run)] += run.cost_usd();
    if (run.is_upkeep() || run.status() == "abandoned") return;
    Step step = {.name = StepNameOf(runs_, run),
                 .service = run.service(),
                 .kind = std::string(kRunKindNames.at(std::to_underlying(run.kind()))),
                 .last_status = run.status()};
    for (const auto& [table_id, bytes] : run.outputs()) {
      step.writes.insert(runs_.TableName(table_id));
      if (run.commit_version() && bytes > 0) commits_[table_id][*run.commit_version()] = run.writer_tid();
    }
    if (run.is_job_step() || (step.kind == "sql" && step.writes.empty())) return;
    if (run.is_job() || run.is_task()) step.version = run.version();
    for (const TableInput& input : run.inputs().tables) step.reads.insert(runs_.TableName(input.table_id));
    step_of_run_[run.tid()] = step.name;
    events_.push_back({run.tid(), std::move(step), run.started_ms(), run.finished_ms(), run.inputs()});
  }

  void Take(Event& event) {
    Step& seen = event.step;
    for (const std::string& tid : event.inputs.previous) {
      if (step_of_run_.contains(tid) && step_of_run_.at(tid) != seen.name) seen.follows.insert(step_of_run_.at(tid));
    }
    if (!event.inputs.streams.empty()) seen.follows.insert("ingest");
    const bool succeeded = seen.last_status == "succeeded";
    const auto [entry, is_new] = states_.try_emplace(seen.name, seen);
    State& state = entry->second;
    Step& step = state.step;
    if (is_new) graph_.changes.push_back({event.started_ms, seen.name, "first ran", event.tid});

    // A run that ended early shows only some edges, and so may any run of code that decides what to do.
    const bool shows_all =
        seen.kind == "task" ? event.inputs.rejects.empty() : seen.kind == "job" && seen.version != step.version;
    if (!succeeded || !shows_all) {
      for (const auto names : {&Step::reads, &Step::writes, &Step::follows})
        (seen.*names).insert((step.*names).begin(), (step.*names).end());
    }
    for (std::string& change : Differences(step, seen))
      graph_.changes.push_back({event.started_ms, seen.name, std::move(change), event.tid});
    seen.runs = step.runs + 1;
    seen.failures = step.failures + (seen.last_status == "failed" || seen.last_status == "died" ? 1 : 0);
    seen.last_tid = event.tid;
    step = std::move(seen);
    if (succeeded && step.kind != "ingest") Time(event, state);
  }

  void Time(const Event& event, State& state) {
    int64_t ready_ms = event.inputs.received_ms != 0 ? event.inputs.received_ms : event.started_ms;
    int64_t arrival_ms = ready_ms;
    const auto follow = [&](const std::string& tid) {
      if (arrivals_.contains(tid)) arrival_ms = std::min(arrival_ms, arrivals_.at(tid));
    };
    for (const TableInput& input : event.inputs.tables) {
      int64_t& read_up_to = state.read_up_to[input.table_id];
      const std::map<int64_t, std::string>& commits = commits_[input.table_id];
      const auto oldest = commits.upper_bound(std::max(input.versions.after, read_up_to));
      read_up_to = std::max(read_up_to, input.versions.up_to);
      if (oldest == commits.end() || oldest->first > input.versions.up_to) continue;
      ready_ms = std::min(ready_ms, oldest->first);
      follow(oldest->second);
    }
    for (const std::string& tid : event.inputs.previous) {
      if (step_of_run_.contains(tid) && step_of_run_.at(tid) != state.step.name) follow(tid);
    }
    arrivals_[event.tid] = std::min(arrival_ms, ready_ms);
    state.wait_ms.push_back(std::max<int64_t>(0, event.started_ms - ready_ms));
    state.run_ms.push_back(std::max<int64_t>(0, event.finished_ms.value_or(0) - event.started_ms));
  }

  void ListSteps() {
    for (State& state : std::views::values(states_)) {
      Step& step = state.step;
      std::erase_if(step.follows, [&](const std::string& name) { return !states_.contains(name); });
      step.after = step.follows;
      step.cost_usd = cost_usd_[step.name];
      for (const auto& [name, other] : states_) {
        const auto is_read = [&](const std::string& table) { return step.reads.contains(table); };
        if (name != step.name && std::ranges::any_of(other.step.writes, is_read)) step.after.insert(name);
      }
      step.wait_seconds = MedianSeconds(state.wait_ms);
      step.run_seconds = MedianSeconds(state.run_ms);
    }
    std::set<std::string> listed;
    for (const std::string& name : std::views::keys(states_))
      ForEachUpTo(name, listed, [&](const Step& step) { graph_.steps.push_back(step); });
  }

  // A step and all that feed it, each once and after its own feeders.
  void ForEachUpTo(const std::string& name, std::set<std::string>& seen,
                   const std::function<void(const Step&)>& visit) const {
    if (!seen.insert(name).second) return;
    for (const std::string& feeder : states_.at(name).step.after) ForEachUpTo(feeder, seen, visit);
    visit(states_.at(name).step);
  }

  void ListTables() {
    std::map<std::string, std::vector<int64_t>> ready_ms;
    for (const auto& [table_id, commits] : commits_) {
      for (const auto& [version, tid] : commits) {
        if (arrivals_.contains(tid))
          ready_ms[runs_.TableName(table_id)].push_back(std::max<int64_t>(0, version - arrivals_.at(tid)));
      }
    }
    for (const Step& step : graph_.steps) {
      for (const std::set<std::string>* names : {&step.reads, &step.writes}) {
        for (const std::string& name : *names) {
          if (!std::ranges::contains(graph_.tables, name, &TableTiming::name))
            graph_.tables.push_back(TimingOf(name, ready_ms[name]));
        }
      }
    }
  }

  TableTiming TimingOf(const std::string& name, const std::vector<int64_t>& ready_ms) const {
    TableTiming timing = {name, MedianSeconds(ready_ms)};
    if (!ready_ms.empty()) timing.ready_seconds_max = static_cast<double>(std::ranges::max(ready_ms)) / 1000;
    double slowest = -1;
    std::set<std::string> seen;
    for (const Step& writer : graph_.steps) {
      if (!writer.writes.contains(name)) continue;
      ForEachUpTo(writer.name, seen, [&](const Step& step) {
        if (!step.run_seconds || *step.wait_seconds + *step.run_seconds <= slowest) return;
        slowest = *step.wait_seconds + *step.run_seconds;
        timing.slowest_step = step.name;
      });
    }
    return timing;
  }

  RunLog& runs_;
  std::vector<Event> events_;
  std::map<int64_t, std::map<int64_t, std::string>> commits_;  // The writers, by table and version.
  std::unordered_map<std::string, std::string> step_of_run_;
  std::unordered_map<std::string, int64_t> arrivals_;  // Of the oldest new data behind each run.
  std::map<std::string, State> states_;
  std::map<std::string, double> cost_usd_;  // By step.
  Graph graph_;
};

}  // namespace

Graph GraphOf(RunLog& runs, int64_t since_ms, int64_t until_ms) { return GraphBuilder(runs).Build(since_ms, until_ms); }

std::string StepNameOf(RunLog& runs, const RunRecord& run) {
  if (run.is_job() || run.is_task() || run.kind() == RunKind::kPublish) return run.service();
  const std::string table =
      run.outputs().empty() ? run.Variable("table") : runs.TableName(run.outputs().begin()->first);
  return table.empty() ? run.service() : std::format("{} {}", run.service(), table);
}

}  // namespace ingot
