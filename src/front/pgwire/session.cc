// The Session's part for the flow of messages.
#include "front/pgwire/session.h"

#include <algorithm>

namespace ingot::pgwire {
namespace {

std::string DatabaseOf(const std::map<std::string, std::string>& startup) {
  const auto database = startup.find("database");
  return database != startup.end() && !database->second.empty() ? database->second : startup.at("user");
}

// From "-c name=value --name=value", in which a backslash keeps a space.
std::vector<Command::Assignment> AssignmentsIn(std::string_view options) {
  std::vector<std::string> words(1);
  for (size_t at = 0; at < options.size(); ++at) {
    if (options[at] == ' ') {
      words.emplace_back();
    } else {
      words.back() += options[options[at] == '\\' && at + 1 < options.size() ? ++at : at];
    }
  }
  std::vector<Command::Assignment> assignments;
  for (std::string& word : words) {
    if (word.starts_with("-c") || word.starts_with("--")) word.erase(0, 2);
    const size_t equals = std::min(word.find('='), word.size());
    if (!word.empty()) assignments.push_back({word.substr(0, equals), word.substr(std::min(equals + 1, word.size()))});
  }
  return assignments;
}

bool EndsSession(const Problem& problem) {
  return problem.state == state::kBadPassword || problem.state == state::kShutdown;
}

}  // namespace

Session::Session(Host& host, const std::map<std::string, std::string>& startup, uint64_t cancel_key)
    : host_(host), inbox_(host.budget()), settings_(startup.at("user"), DatabaseOf(startup)), transaction_(settings_) {
  PutAuthenticationOk(out_);
  ApplyStartup(startup);
  ReportSettings();
  PutBackendKey(cancel_key, out_);
  BecomeReady();
  Flush();
}

// Drivers send the time zone of their machine and the like unasked, so what cannot be honoured is only a warning.
void Session::ApplyStartup(const std::map<std::string, std::string>& startup) {
  std::vector<Command::Assignment> assignments;
  for (const auto& [name, value] : startup) {
    if (name == "options") {
      std::ranges::move(AssignmentsIn(value), std::back_inserter(assignments));
    } else if (name != "user" && name != "database" && !name.starts_with("_pq_.")) {
      assignments.push_back({name, value});
    }
  }
  for (const auto& [name, value] : assignments) {
    try {
      settings_.Set(name, value);
    } catch (const StateError& error) {
      Warn(error.what(), error.state());
    }
  }
  settings_.KeepAsDefaults();
}

bool Session::Receive(std::string_view bytes) {
  constexpr size_t kUnsentBytesMax = 64 << 10;
  activity_ = Activity::kBusy;
  rights_.reset();
  try {
    while (!is_over_ && inbox_.Fill(bytes)) {
      Handle();
      inbox_.Clear();
      // Short requests can have long replies.
      if (out_.size() >= kUnsentBytesMax) Flush();
    }
  } catch (const std::exception& error) {
    Dismiss(error);
  }
  activity_ = Activity::kIdle;
  deadline_ms_ = 0;
  Flush();
  return !is_over_;
}

std::optional<int64_t> Session::IdleMsMax() const {
  const int64_t asked_ms = transaction_.is_open() ? settings_.idle_timeout_ms() : 0;
  const int64_t ms =
      std::min(asked_ms > 0 ? asked_ms : INT64_MAX, transaction_.has_changes() ? kTransactionIdleMsMax : INT64_MAX);
  return ms < INT64_MAX ? std::optional(ms) : std::nullopt;
}

void Session::Dismiss(const std::exception& reason) {
  Problem problem = Problem::Of(reason);
  problem.severity = "FATAL";
  PutProblem(problem, out_);
  Flush();
  is_over_ = true;
}

void Session::Cancel() {
  Activity busy = Activity::kBusy;
  activity_.compare_exchange_strong(busy, Activity::kCancelled);
}

void Session::Handle() {
  const char type = inbox_.type();
  if (skips_to_sync_ && type != 'S' && type != 'X') return;
  const bool ends_cycle = copy_ ? copy_->ends_cycle : type == 'Q' || type == 'S' || type == 'F';
  try {
    copy_&& type != 'X' ? ContinueCopy(type) : Dispatch(type);
  } catch (const std::exception& error) {
    copy_.reset();
    Report(error);
    skips_to_sync_ = true;
  }
  sql_.reset();
  if (ends_cycle && !copy_ && !is_over_) BecomeReady();
}

void Session::Dispatch(char type) {
  const std::string_view body = inbox_.Body();
  switch (type) {
    case 'Q':
      return Query(DecodeText(body));
    case 'P':
      return Parse(ParseMessage::Decode(body));
    case 'B':
      return Bind(BindMessage::Decode(body));
    case 'D': {
      const Target target = Target::Decode(body);
      return target.is_portal ? DescribePortal(target.name) : DescribeStatement(target.name);
    }
    case 'E':
      return Execute(ExecuteMessage::Decode(body));
    case 'C': {
      const Target target = Target::Decode(body);
      target.is_portal ? portals_.erase(std::string(target.name)) : statements_.erase(std::string(target.name));
      return PutReply(Reply::kCloseComplete, out_);
    }
    case 'H':
      return Flush();
    case 'X':
      is_over_ = true;
      return;
    case 'F':
      Refuse(state::kNotSupported, "Ingot has no FunctionCall message; call a function with SELECT");
    default:
      // Sync; or the data of a COPY, which may be on its way when the COPY is refused.
      return;
  }
}

void Session::Report(const std::exception& error) {
  if (sql_) host_.Record(*sql_, &error);
  Problem problem = Problem::Of(error, sql_ ? *sql_ : std::string_view());
  if (EndsSession(problem)) return Dismiss(error);
  if (has_written_since_ready_)
    problem.detail = "What earlier statements wrote stays: outside a transaction, each is committed as it runs.";
  PutProblem(problem, out_);
  transaction_.NoteError();
  activity_ = Activity::kBusy;
}

void Session::BecomeReady() {
  if (!transaction_.is_open()) portals_.clear();
  has_written_since_ready_ = skips_to_sync_ = false;
  // A request to cancel that came too late must not hit the next statement.
  Activity cancelled = Activity::kCancelled;
  activity_.compare_exchange_strong(cancelled, Activity::kBusy);
  deadline_ms_ = 0;
  ReportSettings();
  PutReady(transaction_.status(), out_);
  Flush();
}

void Session::ReportSettings() {
  for (const Settings::Entry& entry : settings_.All()) {
    const auto known = reported_settings_.find(entry.name);
    if (!entry.is_reported || (known != reported_settings_.end() && known->second == entry.value)) continue;
    PutParameterStatus(entry.name, reported_settings_[entry.name] = entry.value, out_);
  }
}

void Session::Warn(std::string_view message, const char* state) {
  if (settings_.shows_warnings()) PutProblem(Problem::Warning(message, state), out_);
}

void Session::Flush() {
  if (!out_.empty() && !is_over_ && !host_.Send(out_)) is_over_ = true;
  ++flushes_;
  std::string().swap(out_);
}

}  // namespace ingot::pgwire
