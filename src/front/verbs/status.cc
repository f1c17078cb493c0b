#include <ranges>

#include "base/core/text.h"
#include "base/core/time.h"
#include "engine/sql/names.h"
#include "front/verbs/command.h"
#include "front/verbs/lake_status.h"

namespace ingot {
namespace {

constexpr size_t kStateColumn = 6;
constexpr size_t kLagColumn = 9;
constexpr size_t kErrorColumn = 12;

std::optional<std::string> Number(std::optional<int64_t> value) {
  return value.transform([](int64_t number) { return std::to_string(number); });
}

std::optional<std::string> Seconds(std::optional<int64_t> ms) {
  return ms.transform([](int64_t value) { return std::format("{:.3f}", static_cast<double>(value) / 1000); });
}

constexpr size_t kInstancesShownMax = 3;

std::string StateOf(const ReceiverStatus& receiver) {
  return !receiver.is_served ? "unserved" : receiver.error ? "failing" : "ok";
}

void AddAlertRows(const LakeStatus& status, TextResult& result) {
  for (const AlertStatus& alert : status.alerts) {
    TextResult::Cells& row =
        result.rows.emplace_back(TextResult::Cells{"alert", alert.alert.name, Number(alert.CountFiring())});
    row.resize(result.columns.size());
    row[kStateColumn] = alert.state;
    for (const AlertInstance& instance : alert.instances) {
      if (instance.reason != kRowReason) row[kErrorColumn] = Join(std::views::values(instance.details), "; ");
    }
  }
  for (const ReceiverStatus& receiver : status.receivers) {
    TextResult::Cells& row =
        result.rows.emplace_back(TextResult::Cells{"receiver", receiver.name, Number(receiver.waiting_notices)});
    row.resize(result.columns.size());
    row[kStateColumn] = StateOf(receiver);
    row[kErrorColumn] = receiver.Trouble();
  }
}

// Ingot's own are left out while they are quiet.
TextResult AlertsForPeople(const LakeStatus& status, std::vector<std::string>& advice) {
  TextResult alerts = {.columns = {{"alert"}, {"state"}, {"firing", CellKind::kNumber}, {"notifies"}, {"evaluated"}}};
  for (const AlertStatus& one : status.alerts) {
    const Alert& alert = one.alert;
    if (alert.is_built_in() && one.instances.empty()) continue;
    alerts.rows.push_back(
        {alert.name, one.state, Number(one.CountFiring()), alert.receiver.empty() ? "all" : alert.receiver,
         alert.evaluated_ms ? FormatDuration(std::max<int64_t>(0, status.now_ms - *alert.evaluated_ms)) + " ago"
                            : "never"});
    const auto is_told = [](const AlertInstance& instance) {
      return instance.fired_ms && instance.reason != kErrorReason;
    };
    std::string lines;
    for (const AlertInstance& instance :
         one.instances | std::views::filter(is_told) | std::views::take(kInstancesShownMax))
      lines += Abbreviate(instance.Summary(), 200) + "\n";
    if (!lines.empty()) {
      advice.push_back(
          std::format("{}  See its rows: SELECT * FROM system.alerts WHERE alert = {} AND state = 'firing'", lines,
                      QuoteString(alert.name)));
    }
  }
  std::ranges::move(status.AlertTroubles(), std::back_inserter(advice));
  for (const ReceiverStatus& receiver : status.receivers) {
    if (receiver.waiting_notices > 0)
      advice.push_back(
          std::format("receiver {} has yet to get {}", receiver.name, Count(receiver.waiting_notices, "notice")));
  }
  if (!alerts.rows.empty() && std::ranges::none_of(status.receivers, &ReceiverStatus::is_served))
    advice.emplace_back(
        "no server has a receiver, so nobody is told of alerts; ingot serve --notify NAME=URL names one");
  return alerts;
}

// One row for each table and task, for programs.
TextResult AsRows(const LakeStatus& status) {
  TextResult result = {.columns = {{"kind"},
                                   {"name"},
                                   {"rows", CellKind::kNumber},
                                   {"last_commit"},
                                   {"age_seconds", CellKind::kNumber},
                                   {"non_json_lines", CellKind::kNumber},
                                   {"state"},
                                   {"backlog_commits", CellKind::kNumber},
                                   {"backlog_rows", CellKind::kNumber},
                                   {"lag_seconds", CellKind::kNumber},
                                   {"failures", CellKind::kNumber},
                                   {"rejects", CellKind::kNumber},
                                   {"error"},
                                   {"held_rows", CellKind::kNumber},
                                   {"tid"}}};
  for (const TableStatus& table : status.tables) {
    result.rows.push_back({"table", table.name, Number(table.rows), table.last_commit_ms.transform(FormatTime),
                           Seconds(table.age_ms), Number(table.non_json_lines)});
    result.rows.back().resize(result.columns.size());
    result.rows.back()[kErrorColumn + 1] = Number(table.held_rows);
  }
  for (const TaskStatus& task : status.tasks) {
    result.rows.push_back(
        {"task", task.name, std::nullopt, std::nullopt, std::nullopt, std::nullopt, task.state,
         Number(task.backlog_commits), Number(task.backlog_rows), Seconds(task.lag_ms), Number(task.failures.count),
         Number(task.rejects), task.failures.count > 0 ? std::optional(task.failures.last_error) : std::nullopt,
         std::nullopt, task.failures.count > 0 ? std::optional(task.failures.last_tid) : std::nullopt});
    if (task.run && task.failures.count == 0) result.rows.back().back() = task.run->tid;
  }
  for (const FailedJob& job : status.failed_jobs) {
    TextResult::Cells& row = result.rows.emplace_back(result.columns.size());
    row[0] = "job";
    row[1] = job.service;
    row[kStateColumn] = job.status;
    if (!job.error.empty()) row[kErrorColumn] = job.error;
    row.back() = job.tid;
  }
  for (const StreamBacklog& stream : status.streams) {
    TextResult::Cells& row = result.rows.emplace_back(result.columns.size());
    row[0] = "stream";
    row[1] = stream.stream_tid;
    row[kStateColumn] = stream.trouble.empty() ? "unpublished" : "damaged";
    row[kStateColumn + 1] = Number(stream.objects);
    row[kLagColumn] = Seconds(status.now_ms - stream.oldest_ms);
    if (!stream.trouble.empty()) row[kErrorColumn] = stream.trouble;
  }
  AddAlertRows(status, result);
  if (status.rerouted_rows > 0) {
    result.rows.push_back({"rerouted", std::nullopt, Number(status.rerouted_rows)});
    result.rows.back().resize(result.columns.size());
  }
  for (const Node& node : status.nodes) {
    TextResult::Cells& row = result.rows.emplace_back(result.columns.size());
    row[0] = "node";
    row[1] = node.address;
    row[kStateColumn] = Join(Split(node.roles, '\n'), ",");
  }
  return result;
}

void PrintForPeople(const Command& command, const LakeStatus& status) {
  std::vector<std::string> advice;
  if (const std::optional<std::string> trouble = status.ClockTrouble()) advice.push_back(*trouble);
  TextResult tables = {
      .columns = {
          {"table"}, {"kind"}, {"stored rows", CellKind::kNumber}, {"last commit"}, {"not JSON", CellKind::kNumber}}};
  for (const TableStatus& table : status.tables) {
    tables.rows.push_back({table.name, std::string(KindName(table.kind)), Number(table.rows),
                           table.age_ms ? FormatDuration(*table.age_ms) + " ago" : "never",
                           Number(table.non_json_lines).value_or("-")});
    if (table.held_rows > 0) {
      advice.push_back(std::format("retention of {} holds back {} that task {} has yet to read", table.name,
                                   Count(table.held_rows, "row"), table.holding_task));
    }
    if (table.non_json_lines > 0) {
      advice.push_back(
          std::format("{0} has {1} that its tasks cannot read as JSON: SELECT source, line, entry FROM {0} "
                      "WHERE entry IS NOT {2}",
                      NameInSql(table.name), Count(*table.non_json_lines, "line"), table.json_test));
    }
  }
  TextResult tasks = {
      .columns = {{"task"}, {"state"}, {"backlog"}, {"failures", CellKind::kNumber}, {"rejects", CellKind::kNumber}}};
  for (const TaskStatus& task : status.tasks) {
    const std::string backlog = std::format("{} in {}, for {}", Count(task.backlog_rows, "row"),
                                            Count(task.backlog_commits, "commit"), FormatDuration(task.lag_ms));
    tasks.rows.push_back({task.name, task.state, task.backlog_commits > 0 ? backlog : "none",
                          Number(task.failures.count), Number(task.rejects)});
    if (task.run) {
      advice.push_back(std::format("{} has been running for {}; to end that run: ingot cancel {}", task.name,
                                   FormatDuration(std::max<int64_t>(0, status.now_ms - task.run->started_ms)),
                                   task.run->tid));
    }
    if (task.failures.count > 0)
      advice.push_back(std::format("{} fails: {}\n  See what it read: ingot impact {}", task.name,
                                   task.failures.last_error, task.failures.last_tid));
    if (task.rejects > 0) {
      advice.push_back(std::format("{} has {}: SELECT source, line, error FROM system.rejects", task.name,
                                   Count(task.rejects, "open reject")));
    }
  }
  for (const FailedJob& job : status.failed_jobs) {
    advice.push_back(std::format("job {} {}{}{}\n  See what it read: ingot impact {}", job.service, job.status,
                                 job.error.empty() ? "" : ": ", job.error, job.tid));
  }
  for (const StreamBacklog& stream : status.streams) {
    advice.push_back(std::format(
        "stream {} has {}, for {}{}{}", stream.stream_tid, Count(stream.objects, "unpublished object"),
        FormatDuration(status.now_ms - stream.oldest_ms), stream.trouble.empty() ? "" : ": ", stream.trouble));
  }
  if (!status.streams.empty() && status.nodes.empty())
    advice.emplace_back("no server is running; ingot maintain publishes them");
  if (status.rerouted_rows > 0) {
    advice.push_back(std::format("{} could not go to the table asked for: SELECT * FROM system.streams",
                                 Count(status.rerouted_rows, "rerouted row")));
  }
  TextResult nodes = {.columns = {{"server"}, {"host"}, {"pid", CellKind::kNumber}, {"roles"}, {"up for"}}};
  for (const Node& node : status.nodes) {
    nodes.rows.push_back({node.address, node.host, Number(node.pid), Join(Split(node.roles, '\n'), ","),
                          FormatDuration(status.now_ms - node.started_ms)});
  }
  const TextResult alerts = AlertsForPeople(status, advice);
  const auto results = command.Results();
  tables.WriteTo(*results);
  if (!tasks.rows.empty()) tasks.WriteTo(*results);
  if (!alerts.rows.empty()) alerts.WriteTo(*results);
  if (!nodes.rows.empty()) nodes.WriteTo(*results);
  if (!advice.empty()) command.terminal.Write(Printable(std::format("\n{}\n", Join(advice, "\n")), true));
}

struct StatusVerb final : Verb {
  bool check = false;
  std::optional<int64_t> max_lag_ms;

  void Declare(OptionList& options) override {
    options.Flag("--check", check, "Exit with 1 on a failure, an open reject or a backlog").Sent("check");
    options
        .Duration("--max-lag", max_lag_ms,
                  "For --check: the oldest that a backlog, or a bronze table's last commit, may be")
        .Sent("max_lag_ms");
  }

  void Run(const Command& command) override {
    Lake lake = command.Open(IfMissing::kFail);
    const LakeStatus status = ReadStatus(lake);
    if (command.options.format == Format::kTable) {
      PrintForPeople(command, status);
    } else {
      AsRows(status).WriteTo(*command.Results());
    }
    if (!check) return;
    for (const std::string& trouble : status.Troubles(max_lag_ms)) command.terminal.Failure(trouble);
  }
};

}  // namespace

void AddStatusVerb(VerbList& verbs) {
  verbs.Add<StatusVerb>({.name = "status",
                         .help = "Show each table's freshness and each task's backlog, failures and rejects",
                         .scope = TokenScope::kRead,
                         .has_route = true});
}

}  // namespace ingot
