#include "refine/task/task_worker.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "engine/query/query.h"
#include "engine/sql/names.h"
#include "refine/task/changed_input.h"
#include "refine/task/refresh_run.h"
#include "storage/catalog/transactions.h"

namespace ingot {
namespace {

bool HasRowsFor(const Task& task, const Retractions& retractions, const ChainCommit& commit) {
  // Trino reads a replacement where it is stored.
  if (!task.RunsOnTrino() && retractions.IsPlace(commit.version)) return true;
  if (!task.RunsOnTrino() && retractions.places.contains(commit.version)) return false;
  return !retractions.Hides(commit.version) && commit.rows > retractions.CountRowsOf(commit.version);
}

bool GoesOnWithTransaction(Database& database, int64_t table_id, const ChainCommit& commit) {
  return std::ranges::any_of(TransactionPartsOf(database, table_id, commit.arrival), [&](VersionRange part) {
    return part.after < commit.version && commit.version <= part.up_to;
  });
}

// How many of the first rejects can go in one run.
size_t CountTogether(const TaskNode& node, std::span<const Reject> rejects, bool keeps_order) {
  const Reject& first = rejects.front();
  const bool has_arguments = !node.own_parameters.empty();
  return std::ranges::find_if(rejects,
                              [&](const Reject& reject) {
                                return reject.table_id != first.table_id ||
                                       (has_arguments && reject.run_tid != first.run_tid) ||
                                       (keeps_order && reject.input_version != first.input_version);
                              }) -
         rejects.begin();
}

bool KeepsOrder(const TaskNode& node) {
  return node.form.uses_window && (node.form.joining != Joining::kFree || node.task.options.is_per_commit);
}

}  // namespace

int64_t TaskWorker::LastAlike(const Snapshot& snapshot, const TaskNode& node, const RunPlan& plan) {
  int64_t last = node.form.reads_clock ? std::max(plan.moment.last_input, plan.clock_floor_ms) : INT64_MAX;
  for (const int64_t table_id : node.form.lookups) {
    const int64_t seen_ms = node.form.timed.contains(table_id) ? plan.moment.last_input : plan.moment.SeenMs(table_id);
    const std::optional<ChainCommit> next = chain_.FirstArrivingAfter(snapshot, table_id, seen_ms);
    if (next) last = std::min(last, next->arrival - 1);
  }
  return last;
}

TakenCommits TaskWorker::Take(const Snapshot& snapshot, const TaskNode& node, const Trigger& trigger,
                              const Reach& reach, int64_t commits_max) {
  const int64_t position = snapshot.WindowOf(trigger).version;
  const std::shared_ptr<const Retractions> retractions = snapshot.StateOf(trigger.table_id).retractions;
  TakenCommits taken = {{position, position}};
  TakenCommits before_transaction = taken;
  const int64_t page = reach.is_whole ? kWindowCommitsMax : commits_max + 1;
  for (std::vector<ChainCommit> commits;
       !(commits = chain_.After(snapshot, trigger.table_id, taken.versions.up_to, page)).empty();) {
    for (const ChainCommit& commit : commits) {
      if (commit.arrival > reach.last_arrival) return taken;
      const bool has_rows = HasRowsFor(node.task, *retractions, commit);
      const bool is_step = !reach.is_whole && taken.commits > 0 && commit.arrival == taken.last_arrival &&
                           GoesOnWithTransaction(database_, trigger.table_id, commit);
      if (!is_step) before_transaction = taken;
      // A change of a key goes by itself, or the window would hide the version before it.
      const bool is_full = before_transaction.commits >= commits_max || taken.rows + commit.rows > reach.rows_max ||
                           taken.has_replacements || commit.replaced_rows > 0;
      if (has_rows && before_transaction.commits > 0 && is_full && !reach.is_whole) {
        before_transaction.is_all = false;
        return before_transaction;
      }
      if (taken.first_arrival == 0) taken.first_arrival = commit.arrival;
      if (has_rows || taken.commits == 0) taken.last_arrival = commit.arrival;
      taken.versions.up_to = commit.version;
      taken.bytes += commit.bytes;
      if (!has_rows) continue;
      taken.commits += is_step ? 0 : 1;
      taken.rows += commit.rows;
      taken.has_replacements |= commit.replaced_rows > 0;
      taken.has_steps |= is_step;
    }
  }
  return taken;
}

TakenCommits TaskWorker::RunWindow(const Snapshot& snapshot, const TaskNode& node, Reach reach,
                                   const std::function<RunPlan(const TakenCommits&)>& plan_for) {
  const Trigger& trigger = node.triggers.front();
  const int64_t position = snapshot.WindowOf(trigger).version;
  const bool is_first = position == 0;
  const Hindsight hindsight = HindsightOf(chain_, snapshot, node, position);
  if (is_first && !reach.is_whole && snapshot.StateOf(trigger.table_id).first_replacement) {
    const int64_t changed = LastUnseenChange(engine_, chain_, snapshot, node,
                                             {0, chain_.VersionAt(snapshot, trigger.table_id, reach.settled_ms)});
    if (changed > 0) reach = {.last_arrival = chain_.ArrivalOf(snapshot, trigger.table_id, changed), .is_whole = true};
  }
  for (WindowSize& size = sizes_[node.task.id];;) {
    const TakenCommits taken = Take(snapshot, node, trigger, reach, node.goes_by_commit ? 1 : size.commits_max);
    RunPlan plan = plan_for(taken);
    Moment& moment = plan.moment;
    moment.first_input = taken.first_arrival;
    moment.is_whole = reach.is_whole;
    if (!moment.is_timed) moment.last_input = taken.last_arrival;
    if (!moment.is_timed) moment.arrival = std::max(moment.arrival, taken.last_arrival);
    if (!taken.is_all) plan.tick.reset();
    const VersionRange unknown = {std::max(position, hindsight.version), taken.versions.up_to};
    if (taken.has_replacements && !is_first && LastUnseenChange(engine_, chain_, snapshot, node, unknown) > 0)
      plan.refusal = RefusalOfChange(snapshot, node);
    TaskRun planned = Prepare(snapshot, node, std::move(plan));
    planned.request.context.window = {trigger.table_id, taken.versions, hindsight,
                                      taken.has_steps && taken.has_replacements};
    planned.request.window_rows = taken.rows;
    planned.outcome.windows = {{trigger.table_id, taken.versions}};
    planned.is_empty = taken.commits == 0 && !planned.moment.is_timed;
    planned.may_split = taken.commits > 1 && !reach.is_whole;
    try {
      Make(snapshot, node, planned);
    } catch (const WindowTooWide&) {
      size = {taken.commits / 2};
      continue;
    }
    constexpr int kSuccessesBeforeDoubling = 8;
    if (++size.successes == kSuccessesBeforeDoubling) size = {std::min(2 * size.commits_max, kWindowCommitsMax)};
    return taken;
  }
}

void TaskWorker::RunWhole(const Snapshot& snapshot, const TaskNode& node, int64_t last_arrival, RunPlan plan) {
  Moment& moment = plan.moment;
  std::vector<WindowMove> moves;
  bool has_rows = moment.is_timed;
  for (const Trigger& trigger : node.triggers) {
    if (trigger.table_id == 0) continue;
    const TakenCommits taken = Take(snapshot, node, trigger, {.last_arrival = last_arrival, .is_whole = true}, 1);
    moves.push_back({trigger.table_id, taken.versions});
    has_rows |= taken.commits > 0;
    if (taken.first_arrival == 0) continue;
    moment.first_input =
        moment.first_input == 0 ? taken.first_arrival : std::min(moment.first_input, taken.first_arrival);
    if (moment.is_timed) continue;
    moment.last_input = std::max(moment.last_input, taken.last_arrival);
    moment.arrival = std::max(moment.arrival, taken.last_arrival);
  }
  moment.is_whole = moment.first_input < moment.last_input;
  TaskRun planned = Prepare(snapshot, node, std::move(plan));
  planned.outcome.windows = std::move(moves);
  planned.is_empty = !has_rows;
  Make(snapshot, node, planned);
}

void TaskWorker::Refresh(const Snapshot& snapshot, const TaskNode& node, int64_t first_arrival, int64_t last_arrival) {
  while (true) {
    TaskRun planned = PrepareRefresh(snapshot, node, last_arrival);
    planned.may_split = planned.moment.last_input > first_arrival;
    try {
      return Make(snapshot, node, planned);
    } catch (const WindowTooWide&) {
      last_arrival = std::midpoint(first_arrival, planned.moment.last_input);
    }
  }
}

TaskRun TaskWorker::PrepareRefresh(const Snapshot& snapshot, const TaskNode& node, int64_t last_arrival) {
  const bool is_filled = snapshot.IsFilled(node.task);
  TaskRun planned = {.outcome = {.is_staged = is_staged_},
                     .moment = {.first_input = INT64_MAX, .last_input = 1},
                     .is_empty = is_filled};
  Moment& moment = planned.moment;
  RefreshRequest& request = planned.refresh.emplace();
  for (const Trigger& trigger : node.triggers) {
    if (trigger.IsFilling()) continue;
    const TakenCommits taken = Take(snapshot, node, trigger, {.last_arrival = last_arrival, .is_whole = true}, 1);
    planned.outcome.windows.push_back({trigger.table_id, taken.versions});
    request.inputs[trigger.table_id] = {taken.versions, std::max(taken.rows, taken.commits), taken.has_replacements};
    planned.is_empty &= taken.commits == 0;
    if (taken.first_arrival == 0) continue;
    moment.first_input = std::min(moment.first_input, taken.first_arrival);
    moment.last_input = std::max(moment.last_input, taken.last_arrival);
  }
  if (!is_filled) moment.first_input = 1;
  const bool joins = moment.first_input < moment.last_input;
  // Only where order counts must a replay take the same commits together.
  moment.is_whole = joins && node.goes_by_commit;
  moment.arrival = std::max(moment.last_input, LastArrival(database_, snapshot.GenerationOf(node.task.target_id)));
  const int64_t joined = snapshot.windows.at({node.task.id, 0}).version;
  planned.outcome.windows.push_back({0, {joined, std::max(joined, joins ? moment.last_input : 1)}});
  request.recomputes_all = !is_filled || HasLostTrack(database_, snapshot, node, is_staged_);
  return planned;
}

bool TaskWorker::RunTimed(const Snapshot& snapshot, const TaskNode& node, const RunPlan& plan, int64_t settled_ms,
                          const std::function<void(const TakenCommits&)>& check) {
  if (node.window_table_id() == 0) {
    RunWhole(snapshot, node, plan.moment.last_input, plan);
    return false;
  }
  // The schedule says which rows belong together.
  const bool is_whole =
      !node.task.options.is_per_commit && (node.form.appends_aggregates || !node.form.per_window.empty());
  const auto plan_for = [&](const TakenCommits& taken) {
    if (check) check(taken);
    return plan;
  };
  return !RunWindow(snapshot, node, {plan.moment.last_input, is_whole, settled_ms}, plan_for).is_all;
}

void TaskWorker::RunByHand(const Snapshot& snapshot, const TaskNode& node, const Arguments& arguments) {
  TaskRun planned = {.request = RequestFor(node.task, arguments), .is_by_hand = true};
  if (!node.triggers.empty() && arguments.contains(kParentVersion) && arguments.contains(kCurrentVersion)) {
    const auto version = [&](const char* name) {
      return QueryInteger(engine_, snapshot, std::format("SELECT CAST(({}) AS BIGINT)", arguments.at(name)));
    };
    planned.request.context.window = {node.triggers.front().table_id,
                                      {version(kParentVersion), version(kCurrentVersion)}};
  }
  Make(snapshot, node, planned);
}

void TaskWorker::RetryWaiting(const Snapshot& snapshot, const TaskNode& node, const RunPlan& plan) {
  const int64_t arrival = plan.moment.last_input;
  std::vector<Reject> rejects =
      OpenRejects(database_, {.task_id = node.task.id, .is_staged = is_staged_, .tried_before_ms = arrival});
  if (rejects.empty()) return;
  rejects.resize(CountTogether(node, rejects, /*keeps_order=*/false));
  std::set<int64_t> unmatched;
  if (rejects.front().table_id == node.window_table_id()) {
    unmatched = StillUnmatched(engine_, snapshot, PrepareRetry(snapshot, node, plan, rejects).request);
  } else {
    for (const Reject& reject : rejects) unmatched.insert(reject.id);
  }
  MarkTried(database_, std::vector(unmatched.begin(), unmatched.end()), arrival);
  std::erase_if(rejects, [&](const Reject& reject) { return unmatched.contains(reject.id); });
  // A run that joined commits stored its rejects in no order.
  std::ranges::stable_sort(rejects, {}, &Reject::input_version);
  if (!rejects.empty()) Retry(snapshot, node, plan, rejects);
}

size_t TaskWorker::Retry(const Snapshot& snapshot, const TaskNode& node, const RunPlan& plan,
                         std::span<const Reject> rejects) {
  rejects = rejects.first(CountTogether(node, rejects, KeepsOrder(node)));
  if (!node.Inputs().contains(rejects.front().table_id) && rejects.front().table_id != node.task.target_id)
    Fail(ErrorKind::kInvalid, "task {} no longer reads the table that its rejects came from; dismiss them",
         node.task.name);
  Make(snapshot, node, PrepareRetry(snapshot, node, plan, rejects));
  return rejects.size();
}

void TaskWorker::Refuse(const Snapshot& snapshot, const TaskNode& node, const std::string& reason) {
  Make(snapshot, node, {.refusal = reason});
  std::unreachable();
}

TaskRun TaskWorker::Prepare(const Snapshot& snapshot, const TaskNode& node, RunPlan plan) {
  Moment& moment = plan.moment;
  // A commit cannot go before one that its table already has.
  if (moment.arrival < snapshot.StateOf(node.task.target_id).version)
    moment.arrival = std::max(moment.arrival, LastArrival(database_, snapshot.GenerationOf(node.task.target_id)));
  if (std::ranges::contains(node.own_parameters, kScheduledTime))
    plan.arguments.try_emplace(kScheduledTime, TimestampInSql(moment.arrival));
  TaskRun planned = {.request = RequestFor(node.task, std::move(plan.arguments)),
                     .outcome = {.tick = plan.tick, .tried_ms = INT64_MAX, .is_staged = is_staged_},
                     .refusal = std::move(plan.refusal)};
  StatementContext& context = planned.request.context;
  context.task_revision = node.code_revision;
  context.now_ms = std::max(moment.last_input, plan.clock_floor_ms);
  planned.request.waits_for_partners = node.waits_for_partners();
  for (const int64_t table_id : node.form.lookups) {
    if (node.form.timed.contains(table_id) || table_id == node.window_table_id()) moment.floors[table_id] = 0;
    const bool comes_later = node.fed_back.contains(table_id) && moment.first_input != 0;
    const int64_t seen_ms = std::max(moment.last_input - (comes_later ? 1 : 0), moment.FloorOf(table_id));
    context.lookups[table_id] = chain_.VersionAt(snapshot, table_id, seen_ms);
    if (node.form.partners.contains(table_id)) planned.outcome.tried_ms = std::min(planned.outcome.tried_ms, seen_ms);
  }
  planned.moment = std::move(moment);
  return planned;
}

TaskRun TaskWorker::PrepareRetry(const Snapshot& snapshot, const TaskNode& node, RunPlan plan,
                                 std::span<const Reject> rejects) {
  const Reject& first = rejects.front();
  const std::vector<std::string>& parameters = node.own_parameters;
  plan.arguments.clear();
  for (const auto& [key, value] : InstanceOfRun(database_, first.run_tid)) {
    const std::string name = key.substr(kArgumentMark.size());
    if (key.starts_with(kArgumentMark) && std::ranges::contains(parameters, name)) plan.arguments[name] = value;
  }
  TaskRun planned = Prepare(snapshot, node, std::move(plan));
  WriteRequest& request = planned.request;
  request.rejects_bad_rows = true;
  for (const Reject& reject : rejects) planned.outcome.retried_rejects.push_back(reject.id);
  // A task that aggregates a whole table meets the rows again by itself. Any other gets them as a window that no real
  // commit is in, beside the rows that it has already read.
  if (!node.form.uses_window && CheckTask(engine_, snapshot, node.task).aggregates) return planned;
  const auto window = snapshot.windows.find({node.task.id, first.table_id});
  if (node.form.uses_window)
    request.replay_beside_version =
        window != snapshot.windows.end() ? window->second.version : snapshot.StateOf(first.table_id).version;
  const int64_t before = std::max(request.replay_beside_version, planned.moment.last_input - 1);
  request.context.window = {first.table_id, {before, before + 1}};
  request.replayed = rejects;
  request.window_rows = std::ssize(rejects);
  return planned;
}

void TaskWorker::Make(const Snapshot& snapshot, const TaskNode& node, const TaskRun& planned) {
  on_run_(snapshot, node, planned, RunTask(services_, engine_, snapshot, node, planned, kept_[node.task.id], stop_));
}

}  // namespace ingot
