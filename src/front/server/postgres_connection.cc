#include "front/server/postgres_connection.h"

#include <openssl/rand.h>

#include <algorithm>
#include <memory>
#include <ranges>

#include "base/core/time.h"
#include "front/pgwire/limits.h"

namespace ingot {
namespace {

using pgwire::Opening;
using pgwire::Refuse;
namespace state = pgwire::state;

// A client sends a password only when asked, so this name asks for it even where none is needed.
constexpr auto kUserWithToken = "token";
constexpr int64_t kStallMsMin = 60'000;
constexpr size_t kReadBytes = 64 << 10;

class QueryWork final : public pgwire::Work {
 public:
  // Sets `is_error_logged` when it gives an error that the query log has.
  QueryWork(PostgresParts& parts, QueryFront::Asker asker, pgwire::Job job,
            std::function<std::optional<std::string>()> reason_to_stop, bool& is_error_logged)
      : queries_(parts.queries),
        is_error_logged_(is_error_logged),
        stream_(std::make_shared<StreamedWork>(
            [&parts, asker = std::move(asker), job = std::move(job), is_logged = is_logged_](StreamedWork& stream) {
              const pgwire::MessageWriter write = [&](std::string_view bytes) { stream.Write(bytes); };
              parts.queries.Run(
                  asker, [&](StreamedWork& own) { job(parts.lake, own.cancellation(), write); }, stream,
                  is_logged.get());
            },
            std::move(reason_to_stop))) {}

  Output Next() override {
    StreamedWork::Output output = stream_->Next();
    if (output.error) is_error_logged_ = *is_logged_;
    if (output.error && queries_.is_cancelling())
      output.error = std::make_exception_ptr(pgwire::StateError(state::kShutdown, kShuttingDown));
    return {std::move(output.bytes), output.is_last, output.error};
  }

 private:
  QueryFront& queries_;
  bool& is_error_logged_;
  std::shared_ptr<std::atomic<bool>> is_logged_ = std::make_shared<std::atomic<bool>>(false);
  std::shared_ptr<StreamedWork> stream_;
};

class Connection final : public pgwire::Host {
 public:
  Connection(PostgresParts& parts, TcpConnection& socket) : parts_(parts), socket_(socket) {}

  void Serve() {
    const std::optional<Opening> startup = AwaitStartup();
    if (!startup || !LogIn(*startup)) return;
    PostgresSessions::Place place(parts_.sessions);
    pgwire::Session session(*this, startup->parameters, place.key());
    std::string buffer(kReadBytes, '\0');
    place.Hold(&session);
    try {
      for (bool goes_on = true; goes_on;) {
        const std::optional<int64_t> idle_ms = session.IdleMsMax();
        const std::optional<int64_t> deadline_ms = idle_ms.transform([](int64_t ms) { return SteadyMs() + ms; });
        const size_t bytes = socket_.Read(buffer, deadline_ms);
        if (bytes == 0 && SteadyMs() >= deadline_ms.value_or(INT64_MAX)) {
          Refuse(state::kIdleInTransaction, "the transaction was idle for {}, so it is rolled back",
                 FormatExactDuration(idle_ms.value()));
        }
        goes_on = bytes > 0 && session.Receive(std::string_view(buffer).substr(0, bytes));
      }
    } catch (const std::exception& error) {
      place.Hold(nullptr);
      session.Dismiss(error);
    }
    place.Hold(nullptr);
    if (parts_.queries.is_draining()) session.Dismiss(pgwire::StateError(state::kShutdown, kShuttingDown));
  }

  Rights Admit() override {
    AccessToken token = parts_.gate.Identify(authorization_);
    if (token.id.empty()) token.name = rights_.caller.empty() ? Gate::CallerWithoutToken(endpoints_) : rights_.caller;
    token_id_ = token.id;
    token.Require(TokenScope::kRead, "query");
    return rights_ = parts_.gate.RightsOf(token);
  }

  void Record(std::string_view sql, const std::exception* error) override {
    if (std::exchange(is_error_logged_, false) && error != nullptr) return;
    LoggedQuery entry = BeginEntry("sql");
    entry.sql = audit::Clipped(sql);
    if (error != nullptr) audit::MarkFailed(entry, *error);
    parts_.queries.log().Add(std::move(entry));
  }

  std::shared_ptr<const Definitions> definitions() override { return parts_.gate.catalog().definitions(); }
  MemoryBudget& budget() override { return parts_.budget; }

  std::unique_ptr<pgwire::Work> Start(pgwire::Job job,
                                      std::function<std::optional<std::string>()> sessions_reason) override {
    if (parts_.queries.is_draining()) Refuse(state::kShutdown, kShuttingDown);
    const auto reason_to_stop = [this, sessions_reason = std::move(sessions_reason),
                                 start_ms = SteadyMs()]() -> std::optional<std::string> {
      if (parts_.queries.is_cancelling()) return kShuttingDown;
      if (socket_.HasPeerLeft()) return "the client has left";
      if (SteadyMs() - start_ms <= parts_.options.query_timeout_ms) return sessions_reason();
      return std::format("the query took longer than {}, which is the server's --query-timeout",
                         FormatExactDuration(parts_.options.query_timeout_ms));
    };
    is_error_logged_ = false;
    // A job that runs statements tells which.
    return std::make_unique<QueryWork>(parts_, QueryFront::Asker{token_id_, rights_, BeginEntry("")}, std::move(job),
                                       reason_to_stop, is_error_logged_);
  }

  bool Send(std::string_view bytes) override {
    return socket_.Write(bytes, std::max(parts_.options.query_timeout_ms, kStallMsMin));
  }

 private:
  LoggedQuery BeginEntry(std::string verb) const {
    return parts_.queries.log().Begin(rights_.caller, endpoints_, "postgres", std::move(verb));
  }

  // Nothing if the client has gone, or came only to cancel.
  std::optional<Opening> AwaitStartup() {
    if (parts_.tls && socket_.BeginsWithTls(login_deadline_ms_) && !socket_.StartTls(*parts_.tls, login_deadline_ms_))
      return std::nullopt;
    // A client may ask for each of two kinds of encryption first.
    for (int message = 0; message < 3; ++message) {
      const std::optional<std::string> length = socket_.ReadExactly(4, login_deadline_ms_);
      const auto body = length ? socket_.ReadExactly(Opening::BodyBytes(*length), login_deadline_ms_) : std::nullopt;
      if (!body) return std::nullopt;
      Opening opening = Opening::Decode(*body);
      if (opening.kind == Opening::Kind::kStartup) return opening;
      if (opening.kind == Opening::Kind::kCancel) {
        parts_.sessions.Cancel(opening.cancel_key);
        return std::nullopt;
      }
      const bool agrees = opening.kind == Opening::Kind::kTls && parts_.tls && !socket_.has_tls();
      if (!Send(agrees ? "S" : "N") || (agrees && !socket_.StartTls(*parts_.tls, login_deadline_ms_)))
        return std::nullopt;
    }
    Refuse(state::kProtocolViolation, "expected a startup message");
  }

  // False if the client has gone.
  bool LogIn(const Opening& startup) {
    if (parts_.tls && !socket_.has_tls()) Refuse(state::kNotAuthorized, "this server takes TLS only; set sslmode");
    const auto user = startup.parameters.find("user");
    if (user == startup.parameters.end() || user->second.empty())
      Refuse(state::kNotAuthorized, "the startup message names no user; any name will do");
    std::vector<std::string> extensions;
    for (const std::string& name : startup.parameters | std::views::keys) {
      if (name.starts_with("_pq_.")) extensions.push_back(name);
    }
    std::string reply;
    if (startup.minor_version > 0 || !extensions.empty()) pgwire::PutNegotiateVersion(extensions, reply);
    const bool needs_password = user->second == kUserWithToken || !parts_.gate.Trusts(endpoints_);
    if (needs_password) pgwire::PutPasswordRequest(reply);
    if (!Send(reply) || (needs_password && !TakePassword())) return false;
    Admit();
    if (parts_.queries.is_draining()) Refuse(state::kShutdown, kShuttingDown);
    return true;
  }

  bool TakePassword() {
    const std::optional<std::string> bytes = socket_.ReadExactly(pgwire::Header::kBytes, login_deadline_ms_);
    if (!bytes) return false;
    const pgwire::Header header = pgwire::Header::Decode(*bytes);
    if (header.type != 'p' || header.body_bytes > pgwire::kLoginMessageBytesMax)
      Refuse(state::kProtocolViolation, "expected a token as the password");
    const std::optional<std::string> body = socket_.ReadExactly(header.body_bytes, login_deadline_ms_);
    if (body) authorization_ = std::format("Bearer {}", pgwire::DecodeText(*body));
    return body.has_value();
  }

  PostgresParts& parts_;
  TcpConnection& socket_;
  Endpoints endpoints_ = socket_.endpoints();
  int64_t login_deadline_ms_ = SteadyMs() + pgwire::kLoginMsMax;
  std::optional<std::string> authorization_;
  std::string token_id_;
  Rights rights_;  // As they were last found.
  bool is_error_logged_ = false;
};

}  // namespace

PostgresSessions::Place::Place(PostgresSessions& sessions) : sessions_(sessions) {
  const std::scoped_lock lock(sessions_.mutex_);
  if (sessions_.by_key_.size() >= pgwire::kSessionsMax)
    Refuse(state::kTooManyConnections, "{} sessions are open, which is the limit", pgwire::kSessionsMax);
  do {
    if (RAND_bytes(reinterpret_cast<unsigned char*>(&key_), sizeof(key_)) != 1)
      Fail(ErrorKind::kUnavailable, "the system gives no random bytes");
    // Clients take the first half for a process id, which is positive.
    key_ >>= 1;
  } while (!sessions_.by_key_.emplace(key_, nullptr).second);
}

PostgresSessions::Place::~Place() {
  const std::scoped_lock lock(sessions_.mutex_);
  sessions_.by_key_.erase(key_);
}

void PostgresSessions::Place::Hold(pgwire::Session* session) {
  const std::scoped_lock lock(sessions_.mutex_);
  sessions_.by_key_.at(key_) = session;
}

void PostgresSessions::Cancel(uint64_t key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found != by_key_.end() && found->second != nullptr) found->second->Cancel();
}

void ServePostgres(PostgresParts& parts, TcpConnection& connection) noexcept {
  try {
    Connection(parts, connection).Serve();
  } catch (const std::exception& error) {
    TurnAway(connection, error);
  }
}

void TurnAway(TcpConnection& connection, const std::exception& reason) {
  pgwire::Problem problem = pgwire::Problem::Of(reason);
  problem.severity = "FATAL";
  std::string message;
  pgwire::PutProblem(problem, message);
  connection.Write(message, /*stall_ms=*/0);
}

}  // namespace ingot
