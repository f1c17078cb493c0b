// The Definer's part for alerts. No run depends on them, so they are kept beside the definitions and share their
// revision.

#include <ranges>

#include "engine/query/query.h"
#include "engine/sql/unattended_query.h"
#include "refine/ddl/definer.h"
#include "refine/ddl/definition_text.h"
#include "storage/catalog/commit.h"

namespace ingot {
namespace {

constexpr size_t kAlertsMax = 1000;
constexpr size_t kAlertColumnsMax = 100;

void CheckAlertQuery(Engine& engine, const Snapshot& snapshot, SqlText query) {
  if (Tokenize(query).front().Is("EXPLAIN")) FailAt(query.offset, "expected a query");
  CheckUnattendedQuery(*snapshot.definitions, query);
  if (CheckQuery(engine, snapshot, query).size() > kAlertColumnsMax)
    FailAt(query.offset, "an alert's query has at most {} columns", kAlertColumnsMax);
  if (IsOneTotal(engine, snapshot, query)) {
    FailAt(query.offset,
           "this query always gives a row, so the alert would always fire; say when it should with "
           "HAVING, such as HAVING count(*) > 0");
  }
}

std::optional<std::string> FaultOf(Engine& engine, const Snapshot& snapshot, const Alert& alert) {
  try {
    CheckAlertQuery(engine, snapshot, {alert.query});
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

Alerts& Definer::alerts() {
  if (!alerts_) {
    stored_alerts_ = ReadAlerts(engine_.catalog().database());
    std::erase_if(stored_alerts_, [](const auto& named) { return named.second.is_built_in(); });
    alerts_ = stored_alerts_;
  }
  return *alerts_;
}

void Definer::Define(const CreateAlert& statement) {
  const Alert alert = {statement.name.text, statement.every_ms, statement.for_ms, statement.receiver,
                       std::string(statement.query.text)};
  if (alert.name.starts_with("system.")) FailAt(statement.name.offset, "the name {} is reserved", alert.name);
  const bool exists = alerts().contains(alert.name);
  if (exists) {
    const std::string existing = AlertSql(alerts().at(alert.name));
    if (statement.if_exists == IfExists::kKeep || SameSql(existing, AlertSql(alert))) return;
    if (statement.if_exists != IfExists::kReplace)
      FailAsDifferent(ObjectKind::kAlert, statement.name, existing, AlertSql(alert));
  } else if (alerts().size() >= kAlertsMax) {
    Fail(ErrorKind::kLimit, "a lake has at most {} alerts; one can watch many things, with a row for each", kAlertsMax);
  }
  CheckAlertQuery(engine_, snapshot_, statement.query);
  alerts()[alert.name] = alert;
  Record(exists ? "replace" : "create", ObjectKind::kAlert, alert.name);
}

void Definer::DropAlert(const Drop& statement) {
  const std::string& name = statement.name.text;
  if (name.starts_with("system."))
    FailAt(statement.name.offset, "{} is one of Ingot's own, and cannot be dropped", name);
  if (alerts().erase(name) > 0) return Record("drop", ObjectKind::kAlert, name);
  if (!statement.if_exists) FailAt(statement.name.offset, "there is no alert named {}", name);
}

void Definer::CheckAlerts() {
  for (const auto& [name, alert] : alerts()) {
    const std::optional<std::string> fault = FaultOf(engine_, snapshot_, alert);
    if (fault && (alert.id == 0 || !FaultOf(engine_, before_, alert)))
      Fail(ErrorKind::kInvalid, "this would break the alert {}: {}", name, *fault);
  }
}

void Definer::StoreAlertsAfterRebuild() {
  if (!std::ranges::contains(changes_, ObjectKind::kAlert, &Change::kind)) return;
  RetryConflicts([&] {
    Definer later(engine_, engine_.catalog().Pin());
    for (const Change& change : changes_) {
      if (change.kind != ObjectKind::kAlert) continue;
      later.alerts().erase(change.name);
      if (alerts().contains(change.name)) later.alerts()[change.name] = alerts().at(change.name);
      later.changes_.push_back(change);
    }
    later.Store();
  });
}

std::vector<std::string> Definer::AlertWarnings() {
  std::set<std::string> receivers;
  for (const Change& change : changes_) {
    if (change.kind == ObjectKind::kAlert && alerts().contains(change.name))
      receivers.insert(alerts().at(change.name).receiver);
  }
  Database& database = engine_.catalog().database();
  if (receivers.empty()) return {};
  if (!AreAlertsEvaluated(database)) return {"alerts are evaluated only while ingot serve runs, with the tasks role"};
  std::vector<std::string> warnings;
  bool has_receiver = false;
  for (const ReceiverStatus& receiver : ReadReceivers(database)) {
    has_receiver |= receiver.is_served;
    if (const std::optional<std::string> trouble = receiver.Trouble(); trouble && receivers.contains(receiver.name))
      warnings.push_back(*trouble);
  }
  if (!has_receiver && receivers.contains(""))
    warnings.emplace_back("no server has a receiver, so nobody is told; ingot serve --notify NAME=URL names one");
  return warnings;
}

}  // namespace ingot
