#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/core/ids.h"
#include "storage/db/database.h"

// Alerts, their instances, and the notices that wait for receivers. A change of state and its notices are one
// transaction, so no crash loses a notice, and no second evaluation repeats one.
namespace ingot {

// Those that come with the first receiver, and have no query.
constexpr auto kFailingTaskAlert = "system.failing_task";
constexpr auto kBacklogAlert = "system.backlog";
constexpr auto kDamageAlert = "system.damage";
constexpr auto kDeliveryAlert = "system.delivery";

// Why an instance exists.
constexpr auto kRowReason = "row";
constexpr auto kOverflowReason = "overflow";
constexpr auto kErrorReason = "error";
constexpr auto kStalledReason = "stalled";

// That one alert has of its rows at a time.
constexpr size_t kAlertInstancesMax = 100;

struct Alert {
  std::string name;
  int64_t every_ms = 0;
  int64_t for_ms = 0;
  std::string receiver;  // Empty for all.
  std::string query;
  int64_t id = 0;  // Zero until it is stored. A replacement gets a new one.
  std::optional<int64_t> evaluated_ms;

  bool is_built_in() const { return query.empty(); }
};

using Alerts = std::map<std::string, Alert>;  // By name.

Alerts ReadAlerts(Database& database);

// Inside the transaction that moves the definitions' revision. What was firing goes on to fire under a replacement with
// the same receiver, and is otherwise resolved.
void StoreAlerts(Database& database, const Alerts& before, const Alerts& after);

bool IsReceiverName(std::string_view name);

using AlertFields = std::map<std::string, std::string>;

// What an evaluation has seen of one instance.
struct Finding {
  std::string reason = kRowReason;
  AlertFields labels;
  AlertFields details;
  int64_t rows = 1;
  int64_t for_ms = 0;
};

struct Evaluation {
  int64_t started_ms = 0;
  std::vector<Finding> findings;  // No two with the same reason and labels.
  // An instance with one of these reasons may still hold although it was not found, and so is not resolved.
  std::set<std::string> doubtful_reasons;
  bool is_cut_short = false;  // The query has more rows than were read.
};

// Writes only if something changes. It does nothing if the alert has been replaced, or evaluated later, meanwhile.
void RecordEvaluation(Database& database, IdSource& ids, const Alert& alert, const Evaluation& evaluation);

// When each began, by the alert's id.
void NoteEvaluations(Database& database, const std::map<int64_t, int64_t>& times_ms);

struct AlertInstance {
  int64_t id = 0;
  std::string public_id;
  std::string alert;
  std::string reason;
  std::string state;  // "pending", "firing" or "resolved".
  AlertFields labels;
  AlertFields details;
  int64_t rows = 0;
  int64_t since_ms = 0;
  std::optional<int64_t> fired_ms;
  std::optional<int64_t> resolved_ms;
  std::string ending;  // "dropped" or "replaced", if that is what resolved it.
  std::string receiver;
  std::string series;  // A hash of its reason and labels, until it is resolved.

  // One line, for people.
  std::string Summary() const;
};

struct Notice {
  int64_t id = 0;
  bool resolves = false;
  int64_t refusals = 0;
  AlertInstance instance;
};

// A server says so every kReceiverHeartbeatMs. A new receiver is told of all that is firing.
constexpr int64_t kReceiverHeartbeatMs = 10'000;
void RecordReceiver(Database& database, const std::string& name);

// The oldest that may be sent now. None has an earlier one with the same labels waiting.
std::vector<Notice> DueNotices(Database& database, const std::string& receiver);
void NoteDelivered(Database& database, const std::string& receiver, int64_t notice_id);
// Others may then pass it, but for later ones with its labels.
void PostponeNotice(Database& database, int64_t notice_id, int64_t wait_ms);
void SetReceiverError(Database& database, const std::string& receiver, const std::string& error);
// Unless a notice that it has refused is still waiting.
void ClearReceiverError(Database& database, const std::string& receiver);

// The firing instances that it has been told of.
std::vector<AlertInstance> AnnouncedInstances(Database& database, const std::string& receiver);

struct ReceiverStatus {
  std::string name;
  bool is_served = false;  // By a running server.
  bool is_named = false;   // By an alert.
  int64_t waiting_notices = 0;
  std::optional<std::string> error;

  // Why it does not get what it should.
  std::optional<std::string> Trouble() const;
};

// Those that servers have had of late, that alerts name, or for which notices wait.
std::vector<ReceiverStatus> ReadReceivers(Database& database);

struct AlertStatus {
  Alert alert;
  std::string state;                     // "firing", "pending", "ok", or "unchecked" if no server has looked.
  std::vector<AlertInstance> instances;  // Pending and firing ones.

  int64_t CountFiring() const;
};

std::vector<AlertStatus> ReadAlertStatuses(Database& database);

// Whether a running server has the role.
bool AreAlertsEvaluated(Database& database);

constexpr std::string_view kAlertColumns =
    "alert, state, reason, labels JSON, details JSON, rows BIGINT, since TIMESTAMP, fired TIMESTAMP, resolved "
    "TIMESTAMP, ending, instance, undelivered BIGINT, receiver, every_seconds DOUBLE, for_seconds DOUBLE, evaluated "
    "TIMESTAMP, sql";
// Those of system.alerts: each instance, and each alert that has none now.
std::vector<Row> AlertRows(Database& database);

// Bounds the history, and forgets the receivers that no server has had for a week.
void ExpireAlertHistory(Database& database);

}  // namespace ingot
