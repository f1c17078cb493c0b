#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "front/pgwire/host.h"
#include "front/pgwire/inbox.h"
#include "front/pgwire/jobs.h"
#include "front/pgwire/portal.h"
#include "front/pgwire/transaction.h"

namespace ingot::pgwire {

// The protocol from the moment that a client is let in. It takes bytes, and knows nothing of sockets.
class Session {
 public:
  // `startup` has the parameters of the startup message, of which `user` is one. Greets the client.
  Session(Host& host, const std::map<std::string, std::string>& startup, uint64_t cancel_key);

  // Answers each message that `bytes` complete. False when the session is over.
  bool Receive(std::string_view bytes);

  // How long it may wait for the client, if a transaction limits that.
  std::optional<int64_t> IdleMsMax() const;

  // Ends the session with a last message.
  void Dismiss(const std::exception& reason);

  // Stops the statement that is running, if there is one. The one function that other threads may call.
  void Cancel();

 private:
  enum class Activity { kIdle, kBusy, kCancelled };

  struct Prepared {
    Script script;  // With no request if it is empty.
    std::vector<uint32_t> parameter_oids;
    std::vector<std::optional<Type>> parameter_types;
    Reservation memory;
  };

  struct Bound {
    Script script;
    Reservation memory;
    std::optional<Portal> portal;
  };

  // A COPY whose data is arriving.
  struct Copy {
    Script script;
    bool ends_cycle;  // It came as a simple query.
    Reservation memory;
    std::string data;
  };

  // In session.cc.
  void ApplyStartup(const std::map<std::string, std::string>& startup);
  void Handle();
  void Dispatch(char type);
  void Report(const std::exception& error);
  void BecomeReady();
  void ReportSettings();
  void Warn(std::string_view message, const char* state);
  void Flush();

  // In session_queries.cc.
  void Query(std::string_view sql);
  void RunInTurn(std::span<const Request> requests);
  void RunAsTransaction(std::span<const Request> requests, const Request* ending);
  void FinishImplicitTransaction(const Request* ending);
  void Parse(const ParseMessage& message);
  void Bind(const BindMessage& message);
  void DescribeStatement(std::string_view name);
  void DescribePortal(std::string_view name);
  void Execute(const ExecuteMessage& message);
  Prepared& GetStatement(std::string_view name);
  std::shared_ptr<Bound> GetPortal(std::string_view name);
  // `script` must outlive the portal.
  Portal PortalFor(const Script& script);
  Portal PortalOf(std::function<std::unique_ptr<Work>()> start);
  void BeginCopy(const Script& script, Portal& portal, bool ends_cycle);
  void ContinueCopy(char type);
  void Drive(const Script& script, Portal& portal, const std::function<void()>& send);
  std::unique_ptr<Work> Start(Job job);
  void StartClock();
  const Rights& Admit();
  std::shared_ptr<const Definitions> definitions();
  Caller caller() { return {Admit(), settings_, definitions(), transaction_.writes()}; }

  // In session_commands.cc.
  std::string Perform(const Request& request, const std::vector<Format>& formats);
  std::unique_ptr<Work> StartCommit();
  std::string_view EndTransaction(bool commits);
  std::vector<Field> FieldsOfShow(const Command& show) const;

  // In cursors.cc.
  std::unique_ptr<Work> UseCursor(const Script& script);
  void Declare(const Script& script);
  std::shared_ptr<Bound> GetCursor(std::string_view name);

  Host& host_;
  Inbox inbox_;
  std::string out_;
  int64_t flushes_ = 0;
  Settings settings_;
  std::map<std::string_view, std::string> reported_settings_;
  Transaction transaction_;
  std::optional<Rights> rights_;            // As they were found for this statement.
  std::shared_ptr<const std::string> sql_;  // That this message is about.
  std::optional<Copy> copy_;
  bool has_written_since_ready_ = false;  // Outside a transaction.
  bool skips_to_sync_ = false;
  bool is_over_ = false;
  std::atomic<Activity> activity_ = Activity::kIdle;
  std::atomic<int64_t> deadline_ms_ = 0;  // Of statement_timeout, if not zero.
  std::map<std::string, Prepared, std::less<>> statements_;
  // Last, since their work reads the atomics until it has ended. Shared, since COMMIT closes the portal that runs it.
  std::map<std::string, std::shared_ptr<Bound>, std::less<>> portals_;
};

}  // namespace ingot::pgwire
