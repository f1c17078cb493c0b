#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/core/cancellation.h"
#include "intake/protocols/request_body.h"
#include "storage/auth/rights.h"
#include "storage/catalog/definitions.h"

namespace ingot {
class Lake;
}

namespace ingot::pgwire {

// Takes whole messages. It waits while its reader is behind, and may fail with kCancelled.
using MessageWriter = std::function<void(std::string_view)>;

// Runs on a thread of its own. The lake has all rights.
using Job = std::function<void(const Lake& lake, Cancellation& cancellation, const MessageWriter& write)>;

// A job under way. Destroying it cancels the job and waits for it.
class Work {
 public:
  struct Output {
    std::string messages;
    bool is_last = false;
    std::exception_ptr error;  // With the last.
  };

  virtual ~Work() = default;
  virtual Output Next() = 0;
};

// What a session needs of the server and of its connection.
class Host {
 public:
  virtual ~Host() = default;

  // What the connection's token may do now. Fails with kUnknownCaller once it is revoked.
  virtual Rights Admit() = 0;
  virtual std::shared_ptr<const Definitions> definitions() = 0;
  // For the messages, statements and portals of all sessions.
  virtual MemoryBudget& budget() = 0;

  // Under the server's limits. `reason_to_stop` is asked now and then, on any thread.
  virtual std::unique_ptr<Work> Start(Job job, std::function<std::optional<std::string>()> reason_to_stop) = 0;

  // For the query log: a statement that ran without a job, or else any error that the client is told.
  virtual void Record(std::string_view /*sql*/, const std::exception* /*error*/) {}

  // False if the client is gone.
  virtual bool Send(std::string_view bytes) = 0;
};

}  // namespace ingot::pgwire
