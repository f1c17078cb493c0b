#include "storage/catalog/alerts.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>

#include "base/core/hash.h"
#include "base/core/text.h"
#include "storage/catalog/nodes.h"

namespace ingot {
namespace {

constexpr int64_t kAlertDayMs = 86'400'000;
constexpr int64_t kAlertHistoryMs = 30 * kAlertDayMs;
constexpr int64_t kReceiverMemoryMs = 7 * kAlertDayMs;
// Of one alert. The second holds for those whose notices are still waiting.
constexpr int64_t kResolvedInstancesMax = 1000;
constexpr int64_t kUndeliveredInstancesMax = 10'000;
// A later time to retry shows that the clock has been set back.
constexpr int64_t kPostponementMsMax = 120'000;

constexpr int64_t kBuiltInEveryMs = 2000;
constexpr std::array kBuiltInAlerts = {kFailingTaskAlert, kBacklogAlert, kDamageAlert, kDeliveryAlert};

constexpr std::string_view kInstanceColumns =
    "i.id, public_id, i.alert, reason, state, labels, details, row_count, since_ms, fired_ms, resolved_ms, ending, "
    "i.receiver, i.series";
constexpr size_t kInstanceColumnCount = 14;

constexpr std::string_view kClearReceiverError = R"(
    UPDATE alert_receivers SET error = NULL WHERE name = $1 AND error IS NOT NULL
       AND NOT EXISTS (SELECT 1 FROM alert_notices WHERE receiver = $1 AND refusals > 0))";

// Every value is a string, so that the text stays JSON when an erasure replaces a part of it.
std::string EncodeFields(const AlertFields& fields) {
  return nlohmann::json(fields).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

AlertFields DecodeFields(const std::string& text) {
  const nlohmann::json fields = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  // An erased value may have begun inside an escape.
  return fields.is_discarded() ? AlertFields{{"erased", text}} : fields.get<AlertFields>();
}

AlertInstance DecodeAlertInstance(const Row& row) {
  return {row.Int(0),
          row.Text(1),
          row.Text(2),
          row.Text(3),
          row.Text(4),
          DecodeFields(row.Text(5)),
          DecodeFields(row.Text(6)),
          row.Int(7),
          row.Int(8),
          row.OptionalInt(9),
          row.OptionalInt(10),
          row.Text(11),
          row.Text(12),
          row.Text(13)};
}

std::vector<AlertInstance> InstancesWhere(Database& database, std::string_view condition,
                                          const std::vector<Cell>& parameters) {
  return database.Query(
             std::format("SELECT {} FROM alert_instances AS i WHERE {} ORDER BY i.id", kInstanceColumns, condition),
             parameters) |
         std::views::transform(DecodeAlertInstance) | std::ranges::to<std::vector>();
}

std::vector<AlertInstance> LiveInstancesOf(Database& database, const std::string& alert) {
  return InstancesWhere(database, "alert = $1 AND state <> 'resolved'", {alert});
}

void QueueNotice(Database& database, const AlertInstance& instance, const std::string& receiver, bool resolves) {
  database.Query(
      "INSERT INTO alert_notices (receiver, instance_id, series, resolves) VALUES ($1, $2, $3, $4)",
      {receiver, instance.id, std::format("{} {}", instance.alert, instance.series), int64_t{resolves ? 1 : 0}});
}

void QueueNotices(Database& database, const AlertInstance& instance, bool resolves) {
  if (!instance.receiver.empty()) return QueueNotice(database, instance, instance.receiver, resolves);
  for (const Row& receiver : database.Query("SELECT name FROM alert_receivers", {}))
    QueueNotice(database, instance, receiver.Text(0), resolves);
}

// One that never fired leaves no trace.
void EndInstance(Database& database, const AlertInstance& instance, int64_t now_ms, const std::string& ending) {
  if (!instance.fired_ms) return void(database.Query("DELETE FROM alert_instances WHERE id = $1", {instance.id}));
  database.Query(
      "UPDATE alert_instances SET state = 'resolved', series = '', resolved_ms = $2, ending = $3 WHERE id = $1",
      {instance.id, std::max(now_ms, *instance.fired_ms), ending});
  QueueNotices(database, instance, /*resolves=*/true);
}

void InsertAlert(Database& database, const Alert& alert) {
  database.Query("INSERT INTO alerts (name, every_ms, for_ms, receiver, query) VALUES ($1, $2, $3, $4, $5)",
                 {alert.name, alert.every_ms, alert.for_ms, alert.receiver, alert.query});
}

std::string SeriesOf(const Finding& finding) { return HashOf(finding.reason + EncodeFields(finding.labels)); }

// What an evaluation does to an alert's instances.
class Transition {
 public:
  Transition(Database& database, const Alert& alert, const Evaluation& evaluation)
      : database_(database), alert_(alert), now_ms_(evaluation.started_ms) {
    std::map<std::string, AlertInstance> unseen;
    for (AlertInstance& instance : LiveInstancesOf(database, alert.name)) unseen.emplace(instance.series, instance);
    std::vector<Finding> fresh;
    const auto match = [&](const Finding& finding) {
      const auto known = unseen.extract(SeriesOf(finding));
      if (known) seen_.emplace_back(std::move(known.mapped()), finding);
      if (!known) fresh.push_back(finding);
    };
    std::ranges::for_each(evaluation.findings, match);
    const auto may_hold = [&](const AlertInstance& instance) {
      return evaluation.doubtful_reasons.contains(instance.reason) ||
             (evaluation.is_cut_short && instance.reason == kRowReason);
    };
    // Those that it has keep their places, or a query without an order would fire and resolve others each time.
    size_t rows = std::ranges::count_if(seen_, [](const auto& one) { return one.first.reason == kRowReason; }) +
                  std::ranges::count_if(std::views::values(unseen), [&](const AlertInstance& instance) {
                    return instance.reason == kRowReason && may_hold(instance);
                  });
    const auto has_no_room = [&](const Finding& one) {
      return one.reason == kRowReason && ++rows > kAlertInstancesMax;
    };
    if (std::erase_if(fresh, has_no_room) > 0 || evaluation.is_cut_short) {
      match({.reason = kOverflowReason,
             .details = {{"error", std::format("the query has too many rows, so at most {} fire on their own; GROUP BY "
                                               "makes fewer",
                                               kAlertInstancesMax)}},
             .for_ms = alert.for_ms});
    }
    fresh_ = std::move(fresh);
    for (AlertInstance& instance : std::views::values(unseen)) {
      if (!may_hold(instance)) gone_.push_back(std::move(instance));
    }
  }

  bool changes_something() const {
    const auto changes = [&](const auto& one) {
      return IsRipe(one.first, one.second) || Differs(one.first, one.second);
    };
    return !fresh_.empty() || !gone_.empty() || std::ranges::any_of(seen_, changes);
  }

  void Store(IdSource& ids) {
    for (const AlertInstance& instance : gone_) EndInstance(database_, instance, now_ms_, "");
    for (const auto& [instance, finding] : seen_) {
      if (Differs(instance, finding)) {
        database_.Query("UPDATE alert_instances SET details = $2, row_count = $3 WHERE id = $1",
                        {instance.id, EncodeFields(finding.details), finding.rows});
      }
      if (IsRipe(instance, finding)) Fire(instance);
    }
    for (const Finding& finding : fresh_) {
      AlertInstance instance = {
          .alert = alert_.name, .since_ms = now_ms_, .receiver = alert_.receiver, .series = SeriesOf(finding)};
      constexpr std::string_view kInsert = R"(
          INSERT INTO alert_instances (public_id, alert, reason, state, labels, details, row_count, since_ms, receiver, series)
          VALUES ($1, $2, $3, 'pending', $4, $5, $6, $7, $8, $9) RETURNING id)";
      instance.id =
          database_
              .Query(kInsert, {ids.Next(), alert_.name, finding.reason, EncodeFields(finding.labels),
                               EncodeFields(finding.details), finding.rows, now_ms_, alert_.receiver, instance.series})
              .at(0)
              .Int(0);
      if (IsRipe(instance, finding)) Fire(instance);
    }
  }

 private:
  static bool Differs(const AlertInstance& instance, const Finding& finding) {
    return instance.details != finding.details || instance.rows != finding.rows;
  }

  // A clock that was set back must not put it off.
  bool IsRipe(const AlertInstance& instance, const Finding& finding) const {
    return !instance.fired_ms && std::abs(now_ms_ - instance.since_ms) >= finding.for_ms;
  }

  void Fire(const AlertInstance& instance) {
    database_.Query("UPDATE alert_instances SET state = 'firing', fired_ms = $2 WHERE id = $1", {instance.id, now_ms_});
    QueueNotices(database_, instance, /*resolves=*/false);
  }

  Database& database_;
  const Alert& alert_;
  int64_t now_ms_;
  std::vector<std::pair<AlertInstance, Finding>> seen_;
  std::vector<Finding> fresh_;
  std::vector<AlertInstance> gone_;
};

// False if the alert is gone, or has a later one. A time ahead of the clock counts as none.
bool NoteEvaluation(Database& database, int64_t alert_id, int64_t started_ms, int64_t now_ms) {
  constexpr std::string_view kUpdate = R"(
      UPDATE alerts SET evaluated_ms = $2
       WHERE id = $1 AND (evaluated_ms IS NULL OR evaluated_ms <= $2 OR evaluated_ms > $3) RETURNING id)";
  return !database.Query(kUpdate, {alert_id, started_ms, now_ms}).empty();
}

Cell TextOrNull(const std::string& text) { return text.empty() ? Cell() : Cell(text); }

void ForgetReceivers(Database& database) {
  const std::vector<Cell> cutoff = {database.NowMs() - kReceiverMemoryMs};
  if (database.Query("SELECT 1 FROM alert_receivers WHERE heard_ms < $1", cutoff).empty()) return;
  database.Transaction(Access::kWrite, [&] {
    // Those that an alert has sent to it by name wait on.
    database.Query(R"(DELETE FROM alert_notices
                       WHERE receiver IN (SELECT name FROM alert_receivers WHERE heard_ms < $1)
                         AND instance_id IN (SELECT id FROM alert_instances WHERE receiver = ''))",
                   cutoff);
    database.Query("DELETE FROM alert_receivers WHERE heard_ms < $1", cutoff);
    if (!database.Query("SELECT 1 FROM alert_receivers", {}).empty()) return;
    Alerts built_in = ReadAlerts(database);
    std::erase_if(built_in, [](const auto& named) { return !named.second.is_built_in(); });
    StoreAlerts(database, built_in, {});
  });
}

}  // namespace

Alerts ReadAlerts(Database& database) {
  Alerts alerts;
  for (const Row& row :
       database.Query("SELECT name, every_ms, for_ms, receiver, query, id, evaluated_ms FROM alerts", {})) {
    alerts[row.Text(0)] = {row.Text(0), row.Int(1), row.Int(2),        row.Text(3),
                           row.Text(4), row.Int(5), row.OptionalInt(6)};
  }
  return alerts;
}

void StoreAlerts(Database& database, const Alerts& before, const Alerts& after) {
  for (const auto& [name, old] : before) {
    const Alert* next = after.contains(name) ? &after.at(name) : nullptr;
    if (next != nullptr && next->id == old.id) continue;
    database.Query("DELETE FROM alerts WHERE name = $1", {name});
    for (const AlertInstance& instance : LiveInstancesOf(database, name)) {
      const bool goes_on =
          next != nullptr && next->receiver == instance.receiver && (instance.fired_ms || next->query == old.query);
      if (!goes_on) EndInstance(database, instance, database.NowMs(), next != nullptr ? "replaced" : "dropped");
    }
  }
  for (const Alert& alert : std::views::values(after)) {
    if (alert.id == 0) InsertAlert(database, alert);
  }
}

bool IsReceiverName(std::string_view name) {
  constexpr size_t kBytesMax = 64;
  return !name.empty() && name.size() <= kBytesMax &&
         std::ranges::all_of(name, [](unsigned char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; });
}

void RecordEvaluation(Database& database, IdSource& ids, const Alert& alert, const Evaluation& evaluation) {
  if (!Transition(database, alert, evaluation).changes_something()) return;
  // No notice may be sent for a change that a power cut can undo.
  database.Transaction(Access::kWrite, [&] {
    if (NoteEvaluation(database, alert.id, evaluation.started_ms, database.NowMs()))
      Transition(database, alert, evaluation).Store(ids);
  });
}

void NoteEvaluations(Database& database, const std::map<int64_t, int64_t>& times_ms) {
  database.Transaction(Access::kNote, [&] {
    const int64_t now_ms = database.NowMs();
    for (const auto& [id, started_ms] : times_ms) NoteEvaluation(database, id, started_ms, now_ms);
  });
}

std::string AlertInstance::Summary() const {
  constexpr size_t kSummaryBytesMax = 3000;
  std::vector<std::string> fields;
  for (const AlertFields* some : {&labels, &details}) {
    for (const auto& [name, value] : *some) fields.push_back(std::format("{}={}", name, value));
  }
  const std::string_view trouble = reason == kErrorReason      ? " (its query fails)"
                                   : reason == kStalledReason  ? " (its input has stalled)"
                                   : reason == kOverflowReason ? " (too many rows)"
                                                               : "";
  const std::string summary = std::format("{}{}{}{}{}", alert, trouble, fields.empty() ? "" : ": ", Join(fields, ", "),
                                          rows > 1 ? std::format(" (the first of {})", Count(rows, "row")) : "");
  return Abbreviate(Printable(summary, /*keep_newlines=*/false), kSummaryBytesMax);
}

void RecordReceiver(Database& database, const std::string& name) {
  database.Transaction(Access::kWrite, [&] {
    const std::vector<Cell> heard = {name, database.NowMs()};
    if (!database.Query("UPDATE alert_receivers SET heard_ms = $2 WHERE name = $1 RETURNING name", heard).empty())
      return;
    database.Query("INSERT INTO alert_receivers (name, heard_ms) VALUES ($1, $2)", heard);
    for (const AlertInstance& instance : InstancesWhere(database, "state = 'firing' AND receiver = ''", {}))
      QueueNotice(database, instance, name, /*resolves=*/false);
    const Alerts alerts = ReadAlerts(database);
    for (const char* built_in : kBuiltInAlerts) {
      if (!alerts.contains(built_in)) InsertAlert(database, {built_in, kBuiltInEveryMs});
    }
  });
}

std::vector<Notice> DueNotices(Database& database, const std::string& receiver) {
  if (database.Query("SELECT 1 FROM alert_notices WHERE receiver = $1 LIMIT 1", {receiver}).empty()) return {};
  const std::string select = std::format(R"(
      SELECT {}, n.id, resolves, refusals FROM alert_notices AS n JOIN alert_instances AS i ON i.id = instance_id
       WHERE n.id IN (SELECT min(id) FROM alert_notices WHERE receiver = $1 GROUP BY series)
         AND (retry_ms <= $2 OR retry_ms > $3)
       ORDER BY n.id LIMIT 100)",
                                         kInstanceColumns);
  const int64_t now_ms = database.NowMs();
  std::vector<Notice> notices;
  for (const Row& row : database.Query(select, {receiver, now_ms, now_ms + kPostponementMsMax})) {
    notices.push_back({row.Int(kInstanceColumnCount), row.Int(kInstanceColumnCount + 1) != 0,
                       row.Int(kInstanceColumnCount + 2), DecodeAlertInstance(row)});
  }
  return notices;
}

void NoteDelivered(Database& database, const std::string& receiver, int64_t notice_id) {
  database.Transaction(Access::kWrite, [&] {
    database.Query("DELETE FROM alert_notices WHERE id = $1", {notice_id});
    database.Query(kClearReceiverError, {receiver});
  });
}

void ClearReceiverError(Database& database, const std::string& receiver) {
  database.Transaction(Access::kNote, [&] { database.Query(kClearReceiverError, {receiver}); });
}

void PostponeNotice(Database& database, int64_t notice_id, int64_t wait_ms) {
  database.Transaction(Access::kNote, [&] {
    database.Query("UPDATE alert_notices SET refusals = refusals + 1, retry_ms = $2 WHERE id = $1",
                   {notice_id, database.NowMs() + wait_ms});
  });
}

void SetReceiverError(Database& database, const std::string& receiver, const std::string& error) {
  database.Transaction(Access::kNote, [&] {
    database.Query("UPDATE alert_receivers SET error = $2 WHERE name = $1", {receiver, error});
  });
}

std::vector<AlertInstance> AnnouncedInstances(Database& database, const std::string& receiver) {
  return InstancesWhere(database, R"(state <> 'resolved' AND fired_ms IS NOT NULL AND receiver IN ('', $1)
                                     AND id NOT IN (SELECT instance_id FROM alert_notices WHERE receiver = $1))",
                        {receiver});
}

std::optional<std::string> ReceiverStatus::Trouble() const {
  if (is_served)
    return error.transform([&](const std::string& why) { return std::format("receiver {} fails: {}", name, why); });
  if (!is_named) return std::nullopt;
  return std::format(
      "no running server has the receiver {0}, so its notices wait; ingot serve --notify {0}=URL names it", name);
}

std::vector<ReceiverStatus> ReadReceivers(Database& database) {
  std::map<std::string, ReceiverStatus> receivers;
  const int64_t cutoff_ms = database.NowMs() - 3 * kReceiverHeartbeatMs;
  for (const Row& row : database.Query("SELECT name, heard_ms, error FROM alert_receivers", {})) {
    receivers[row.Text(0)] = {.is_served = row.Int(1) >= cutoff_ms,
                              .error = row.IsNull(2) ? std::nullopt : std::optional(row.Text(2))};
  }
  for (const Row& row : database.Query("SELECT DISTINCT receiver FROM alerts WHERE receiver <> ''", {}))
    receivers[row.Text(0)].is_named = true;
  for (const Row& row : database.Query("SELECT receiver, count(*) FROM alert_notices GROUP BY receiver", {}))
    receivers[row.Text(0)].waiting_notices = row.Int(1);
  for (auto& [name, receiver] : receivers) receiver.name = name;
  return std::views::values(receivers) | std::ranges::to<std::vector>();
}

int64_t AlertStatus::CountFiring() const { return std::ranges::count(instances, "firing", &AlertInstance::state); }

std::vector<AlertStatus> ReadAlertStatuses(Database& database) {
  const Alerts alerts = ReadAlerts(database);
  const bool are_evaluated = !alerts.empty() && AreAlertsEvaluated(database);
  std::vector<AlertStatus> statuses;
  for (const Alert& alert : std::views::values(alerts)) {
    AlertStatus& status = statuses.emplace_back(alert, "unchecked", LiveInstancesOf(database, alert.name));
    if (are_evaluated && alert.evaluated_ms) status.state = "ok";
    if (!status.instances.empty()) status.state = status.CountFiring() > 0 ? "firing" : "pending";
  }
  return statuses;
}

bool AreAlertsEvaluated(Database& database) { return !NodesWithRole(LiveNodes(database), "tasks").empty(); }

std::vector<Row> AlertRows(Database& database) {
  std::vector<AlertStatus> statuses;
  std::vector<AlertInstance> resolved;
  std::map<int64_t, int64_t> undelivered;
  database.Transaction(Access::kRead, [&] {
    statuses = ReadAlertStatuses(database);
    resolved = InstancesWhere(database, "state = 'resolved'", {});
    for (const Row& row : database.Query("SELECT instance_id, count(*) FROM alert_notices GROUP BY instance_id", {}))
      undelivered[row.Int(0)] = row.Int(1);
  });
  const auto cells_of = [&](const AlertInstance& one) -> std::vector<Cell> {
    return {one.alert,
            one.state,
            one.reason,
            EncodeFields(one.labels),
            EncodeFields(one.details),
            one.rows,
            one.since_ms,
            Nullable(one.fired_ms),
            Nullable(one.resolved_ms),
            TextOrNull(one.ending),
            one.public_id,
            undelivered[one.id],
            TextOrNull(one.receiver)};
  };
  constexpr size_t kReceiverColumn = 12;
  std::vector<Row> rows;
  for (const AlertStatus& status : statuses) {
    const Alert& alert = status.alert;
    const auto add = [&](std::vector<Cell> cells) {
      cells.resize(kReceiverColumn);
      cells.insert(cells.end(),
                   {TextOrNull(alert.receiver), static_cast<double>(alert.every_ms) / 1000,
                    static_cast<double>(alert.for_ms) / 1000, Nullable(alert.evaluated_ms), TextOrNull(alert.query)});
      rows.push_back({std::move(cells)});
    };
    if (status.instances.empty()) add({alert.name, status.state});
    for (const AlertInstance& instance : status.instances) add(cells_of(instance));
  }
  const size_t columns = std::ranges::count(kAlertColumns, ',') + 1;
  for (const AlertInstance& instance : resolved | std::views::reverse)
    rows.emplace_back(cells_of(instance)).cells.resize(columns);
  return rows;
}

void ExpireAlertHistory(Database& database) {
  ForgetReceivers(database);
  constexpr std::string_view kExpired = R"(
      SELECT id FROM (SELECT id, resolved_ms, row_number() OVER (PARTITION BY alert ORDER BY id DESC) AS place
                        FROM alert_instances WHERE state = 'resolved') AS history
       WHERE resolved_ms < $1 OR place > $2 OR (place > $3 AND id NOT IN (SELECT instance_id FROM alert_notices)))";
  const std::vector<Row> expired =
      database.Query(kExpired, {database.NowMs() - kAlertHistoryMs, kUndeliveredInstancesMax, kResolvedInstancesMax});
  if (expired.empty()) return;
  database.Transaction(Access::kNote, [&] {
    for (const Row& instance : expired) database.Query("DELETE FROM alert_instances WHERE id = $1", instance.cells);
    database.Query("DELETE FROM alert_notices WHERE instance_id NOT IN (SELECT id FROM alert_instances)", {});
  });
}

}  // namespace ingot
