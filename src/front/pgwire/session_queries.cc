// The Session's part for simple and extended queries.
#include <algorithm>
#include <ranges>

#include "base/core/clock.h"
#include "base/core/limits.h"
#include "front/lake/transaction.h"
#include "front/pgwire/limits.h"
#include "front/pgwire/parameter_types.h"
#include "front/pgwire/parameter_values.h"
#include "front/pgwire/session.h"

namespace ingot::pgwire {
namespace {

constexpr size_t kSendBytes = 64 << 10;
// The type "unknown", which like zero leaves the choice to the server.
constexpr uint32_t kUnknownOid = 705;
// About what a statement or a portal takes beside its text, and a parameter beside its value.
constexpr size_t kEntryBytes = 512;
constexpr size_t kParameterBytes = 96;

bool StandsAlone(const Request& request) {
  return request.kind == Request::Kind::kCommand || request.UsesCursor() || request.needs_translation;
}

bool BeginsOrEnds(const Request& request) {
  using enum Command::Verb;
  return request.command.verb == kBegin || request.command.verb == kCommit || request.command.verb == kRollback;
}

// After `error`, and beyond the statements that were completed.
bool MayHaveWritten(std::span<const Request> rest, const std::exception& error) {
  if (rest.empty()) return false;
  const ErrorKind kind = KindOf(error);
  const bool is_in_doubt = kind == ErrorKind::kUnavailable || kind == ErrorKind::kCancelled;
  if (kind == ErrorKind::kDenied) return false;
  // A script's definitions are stored before its other statements run, and EXECUTE may commit more than once.
  const bool runs_others =
      std::ranges::any_of(rest, [](const Request& r) { return r.kind != Request::Kind::kDefinition; });
  return std::ranges::any_of(rest, [&](const Request& request) {
    return request.kind == Request::Kind::kExecute || (request.kind == Request::Kind::kDefinition && runs_others) ||
           (request.ChangesLake() && is_in_doubt);
  });
}

template <typename Map>
void MakeRoom(Map& entries, std::string_view name, size_t count_max, std::string_view noun, const char* duplicate) {
  if (name.empty()) entries.erase("");
  if (entries.contains(name)) Refuse(duplicate, "there is a {} named {} already", noun, name);
  if (!name.empty() && entries.size() - entries.count("") >= count_max)
    Refuse(state::kLimit, "a session has at most {} {}s; close one", count_max, noun);
}

}  // namespace

void Session::Query(std::string_view sql) {
  statements_.erase("");
  portals_.erase("");
  sql_ = std::make_shared<const std::string>(sql);
  const std::vector<Request> requests = ParseRequests(*sql_);
  if (requests.empty()) {
    // Pools ping in this way, and should drop a connection whose token is revoked.
    Admit();
    PutReply(Reply::kEmptyQuery, out_);
  }
  if (requests.size() > 1 && std::ranges::contains(requests, Request::Kind::kCopy, &Request::kind))
    Refuse(state::kNotSupported, "a COPY must be the only statement of its query");
  for (auto begin = requests.begin(); begin != requests.end();) {
    const auto control = std::find_if(begin, requests.end(), BeginsOrEnds);
    const Request* ending = control != requests.end() ? &*control : nullptr;
    const auto end = ending != nullptr ? control + 1 : control;
    if (transaction_.is_open() || end - begin == 1) {
      RunInTurn({begin, end});
    } else {
      RunAsTransaction({begin, control}, ending);
    }
    begin = end;
  }
}

// As in PostgreSQL, the statements of one message are a transaction. A BEGIN, COMMIT or ROLLBACK after them is its
// `ending`. While the client has heard nothing of them, they can be undone and run again: after a conflict, or without
// a transaction if one of them cannot be in any.
void Session::RunAsTransaction(std::span<const Request> requests, const Request* ending) {
  constexpr int kAttemptsMax = 5;
  const auto writes = std::ranges::count(requests, Request::Kind::kWrite, &Request::kind);
  for (int attempt = 1; std::cmp_less_equal(writes, kTransactionWritesMax); ++attempt) {
    const auto [flushes, unsent_bytes] = std::pair(flushes_, out_.size());
    try {
      transaction_.Begin({});
      RunInTurn(requests);
      return FinishImplicitTransaction(ending);
    } catch (const std::exception& error) {
      portals_.clear();
      if (transaction_.is_open()) transaction_.Rollback();
      const std::string_view state = Problem::Of(error).state;
      const bool tries_again = state == state::kSerializationFailure && attempt < kAttemptsMax;
      if (flushes_ != flushes || (!tries_again && state != state::kActiveTransaction)) throw;
      out_.resize(unsent_bytes);
      if (!tries_again) break;
    }
  }
  RunInTurn(requests);
  if (ending != nullptr) RunInTurn({ending, 1});
}

void Session::FinishImplicitTransaction(const Request* ending) {
  if (ending != nullptr && ending->command.verb == Command::Verb::kBegin) {
    transaction_.Begin(ending->command.assignments);
    PutCommandComplete(ending->tag, out_);
  } else if (ending != nullptr) {
    RunInTurn({ending, 1});
  } else if (transaction_.has_changes()) {
    StartClock();
    const auto send_notices = [this](std::string_view message) {
      if (static_cast<Reply>(message.front()) == Reply::kNotice) out_ += message;
    };
    Portal([this] { return StartCommit(); }, send_notices).SendAll();
  } else {
    EndTransaction(/*commits=*/true);
  }
}

void Session::RunInTurn(std::span<const Request> requests) {
  const std::shared_ptr<const std::string> text = sql_;
  // The lake's statements go together, so that they are checked before any runs and their definitions apply all or
  // none.
  for (auto begin = requests.begin(); begin != requests.end();) {
    const auto end = StandsAlone(*begin) ? begin + 1 : std::find_if(begin, requests.end(), StandsAlone);
    const Script script = {text, {std::exchange(begin, end), end}};
    Portal portal = PortalFor(script);
    if (script.requests.front().copy) return BeginCopy(script, portal, /*ends_cycle=*/true);
    Drive(script, portal, [&] { portal.SendAll(); });
  }
}

void Session::Parse(const ParseMessage& message) {
  MakeRoom(statements_, message.statement, kStatementsMax, "prepared statement", state::kDuplicateStatement);
  sql_ = std::make_shared<const std::string>(message.sql);
  Prepared prepared = {.script = {sql_, ParseRequests(*sql_)}, .memory = Reservation(host_.budget())};
  if (prepared.script.requests.size() > 1)
    Refuse(state::kSyntaxError, "a prepared statement is one statement; a simple query may have several");
  for (const Request& request : prepared.script.requests) transaction_.RequireUsable(request);
  std::vector<std::optional<Type>>& types = prepared.parameter_types;
  types = InferParameterTypes(Tokenize({*sql_}), *definitions(), Admit());
  types.resize(std::max(types.size(), message.parameter_oids.size()));
  for (size_t index = 0; index < types.size(); ++index) {
    uint32_t oid = index < message.parameter_oids.size() ? message.parameter_oids[index] : 0;
    if (oid == 0 || oid == kUnknownOid) {
      oid = types[index] ? types[index]->oid() : 0;
    } else {
      types[index] = Type::WithOid(oid);
    }
    prepared.parameter_oids.push_back(oid);
  }
  Reserve(prepared.memory, kEntryBytes + message.statement.size() + sql_->size() + types.size() * kParameterBytes);
  statements_.emplace(message.statement, std::move(prepared));
  PutReply(Reply::kParseComplete, out_);
}

void Session::Bind(const BindMessage& message) {
  MakeRoom(portals_, message.portal, kPortalsMax, "portal", state::kDuplicatePortal);
  const Prepared& prepared = GetStatement(message.statement);
  for (const Request& request : prepared.script.requests) transaction_.RequireUsable(request);
  if (message.values.size() != prepared.parameter_types.size()) {
    Refuse(state::kProtocolViolation, "the statement has {}, but the Bind message has {}",
           Count(std::ssize(prepared.parameter_types), "parameter"), Count(std::ssize(message.values), "value"));
  }
  const auto bound = std::make_shared<Bound>(prepared.script, Reservation(host_.budget()));
  bound->script.formats = message.result_formats;
  Reserve(bound->memory, kEntryBytes + message.portal.size() + prepared.script.sql->size());
  for (size_t index = 0; index < message.values.size(); ++index) {
    std::string& constant = bound->script.parameters[std::to_string(index + 1)];
    try {
      constant = ConstantFor(prepared.parameter_types[index], message.value_formats[index], message.values[index]);
    } catch (const StateError& error) {
      Refuse(error.state(), "in ${}, {}", index + 1, error.what());
    }
    Reserve(bound->memory, kParameterBytes + constant.size());
  }
  if (!bound->script.requests.empty()) bound->portal.emplace(PortalFor(bound->script));
  portals_.emplace(message.portal, bound);
  PutReply(Reply::kBindComplete, out_);
}

void Session::DescribeStatement(std::string_view name) {
  Prepared& prepared = GetStatement(name);
  Script& script = prepared.script;
  sql_ = script.sql;
  const bool returns_rows = !script.requests.empty() && script.requests.front().ReturnsRows();
  std::vector<Field> fields;
  if (returns_rows) transaction_.RequireUsable(script.requests.front());
  std::string description;
  if (returns_rows && script.requests.front().kind == Request::Kind::kCommand) {
    fields = FieldsOfShow(script.requests.front().command);
  } else if (returns_rows && script.requests.front().UsesCursor()) {
    description = GetCursor(script.requests.front().cursor)->portal->Description();
  } else if (returns_rows || std::ranges::contains(prepared.parameter_oids, 0U)) {
    StartClock();
    const auto start = [&] { return Start(DescribingOf(script, caller(), prepared.parameter_types, fields)); };
    Portal(start, nullptr).SendAll();
    if (returns_rows) script.promised = fields;
  }
  for (const auto& [oid, type] : std::views::zip(prepared.parameter_oids, prepared.parameter_types)) {
    if (oid == 0 && type) oid = type->oid();
    // The client may have named a type that Ingot lacks.
    type = Type::WithOid(oid);
  }
  if (description.empty())
    returns_rows ? PutRowDescription(fields, description) : PutReply(Reply::kNoData, description);
  PutParameterDescription(prepared.parameter_oids, out_);
  out_ += description;
}

void Session::DescribePortal(std::string_view name) {
  const std::shared_ptr<Bound> bound = GetPortal(name);
  if (!bound->portal || !bound->script.requests.front().ReturnsRows()) return PutReply(Reply::kNoData, out_);
  // It only reads, so it may as well start now and be planned once.
  Drive(bound->script, *bound->portal, [&] { bound->portal->SendDescription(); });
}

void Session::Execute(const ExecuteMessage& message) {
  const std::shared_ptr<Bound> bound = GetPortal(message.portal);
  if (!bound->portal) return PutReply(Reply::kEmptyQuery, out_);
  if (bound->script.requests.front().copy) return BeginCopy(bound->script, *bound->portal, /*ends_cycle=*/false);
  Drive(bound->script, *bound->portal, [&] { bound->portal->SendRows(message.rows_max); });
}

void Session::BeginCopy(const Script& script, Portal& portal, bool ends_cycle) {
  if (portal.has_started()) Refuse(state::kWrongState, "the portal has been run already");
  Drive(script, portal, [&] { portal.SendAll(); });
  copy_.emplace(script, ends_cycle, Reservation(host_.budget()));
  Flush();
}

void Session::ContinueCopy(char type) {
  sql_ = copy_.value().script.sql;
  // Drivers send these two before they know that the statement is a COPY.
  if (type == 'H' || type == 'S') return;
  const std::string_view body = inbox_.Body();
  if (type == 'f') Refuse(state::kCancelled, "the client gave up the COPY: {}", DecodeText(body));
  if (type != 'd' && type != 'c') Refuse(state::kProtocolViolation, "expected the data of a COPY, or its end");
  Copy& copy = copy_.value();
  if (copy.data.size() + body.size() > kMessageBytesMax)
    Refuse(state::kLimit, "a COPY takes at most {} MiB; send several in one transaction", kMessageBytesMax >> 20);
  Reserve(copy.memory, body.size());
  copy.data += body;
  if (type == 'd') return;
  Portal portal = PortalOf([&] { return Start(CopyingOf(copy.script, caller(), std::move(copy.data))); });
  Drive(copy.script, portal, [&] { portal.SendAll(); });
  copy_.reset();
}

Session::Prepared& Session::GetStatement(std::string_view name) {
  const auto found = statements_.find(name);
  if (found == statements_.end()) Refuse(state::kUnknownStatement, "there is no prepared statement named '{}'", name);
  return found->second;
}

std::shared_ptr<Session::Bound> Session::GetPortal(std::string_view name) {
  const auto found = portals_.find(name);
  if (found == portals_.end()) Refuse(state::kUnknownPortal, "there is no portal named '{}'", name);
  return found->second;
}

Portal Session::PortalFor(const Script& script) {
  return PortalOf([this, &script] {
    const Request& first = script.requests.front();
    if (first.command.verb == Command::Verb::kCommit && transaction_.has_changes() && !transaction_.has_failed())
      return StartCommit();
    if (first.kind == Request::Kind::kCommand) {
      std::string messages = Perform(first, script.formats);
      host_.Record(first.sql.text, nullptr);
      return FinishedWork(std::move(messages));
    }
    if (first.UsesCursor()) return UseCursor(script);
    const auto change = std::ranges::find_if(script.requests, &Request::ChangesLake);
    if (change != script.requests.end() && settings_.is_read_only())
      Refuse(state::kReadOnlyTransaction, "cannot run {} in a read-only transaction", Split(change->tag, ' ').front());
    return Start((first.copy ? OpeningOfCopy : RunningOf)(script, caller()));
  });
}

Portal Session::PortalOf(std::function<std::unique_ptr<Work>()> start) {
  const auto send = [this](std::string_view message) {
    out_ += message;
    if (out_.size() >= kSendBytes) Flush();
    if (is_over_) Fail(ErrorKind::kCancelled, "the client has left");
  };
  return {std::move(start), send};
}

void Session::Drive(const Script& script, Portal& portal, const std::function<void()>& send) {
  sql_ = script.sql;
  transaction_.RequireUsable(script.requests.front());
  Admit();
  StartClock();
  const std::span<const Request> requests = script.requests;
  const bool may_write = !portal.has_started() && !settings_.is_read_only() && !transaction_.is_open();
  const auto has_written = [&] {
    return std::ranges::any_of(requests.first(portal.completed()), &Request::ChangesLake);
  };
  try {
    send();
  } catch (const std::exception& error) {
    if (may_write && (has_written() || MayHaveWritten(requests.subspan(portal.completed()), error)))
      has_written_since_ready_ = true;
    throw;
  }
  rights_.reset();
  has_written_since_ready_ |= may_write && has_written();
}

std::shared_ptr<const Definitions> Session::definitions() {
  std::shared_ptr<const Definitions> own = transaction_.is_open() ? transaction_.writes()->definitions() : nullptr;
  return own ? own : host_.definitions();
}

std::unique_ptr<Work> Session::Start(Job job) {
  return host_.Start(std::move(job), [this]() -> std::optional<std::string> {
    if (activity_ == Activity::kCancelled) return "the client cancelled the statement";
    const int64_t deadline_ms = deadline_ms_;
    if (deadline_ms != 0 && SteadyMs() > deadline_ms) return "the statement took longer than statement_timeout";
    return std::nullopt;
  });
}

void Session::StartClock() {
  const int64_t timeout_ms = settings_.statement_timeout_ms();
  deadline_ms_ = timeout_ms == 0 ? 0 : SteadyMs() + timeout_ms;
}

const Rights& Session::Admit() {
  if (!rights_) rights_ = host_.Admit();
  return *rights_;
}

}  // namespace ingot::pgwire
