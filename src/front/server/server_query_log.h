#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "base/core/clock.h"
#include "base/core/metrics.h"
#include "base/net/local_user.h"
#include "storage/auth/audit.h"

namespace ingot {

struct Invocation;

// Gathers a server's entries of system.query_log, and stores them in batches. Thread-safe.
class QueryLog final : public audit::Recorder {
 public:
  // Unless it `is_on`, it records nothing.
  QueryLog(Database& database, Metrics& metrics, const Clock& clock, bool is_on);

  // An entry that starts now.
  LoggedQuery Begin(std::string caller, const Endpoints& connection, std::string protocol, std::string verb) const;

  // As audit::Record.
  void Record(LoggedQuery entry, const std::function<void()>& work, std::atomic<bool>* is_recorded = nullptr);
  // For what may refuse a request before its work begins. Records the entry only if `admit` throws.
  void RecordRefusal(const LoggedQuery& entry, const std::function<void()>& admit);

  // It does not fail. While the catalog cannot be written, entries wait, and those that find no room are counted.
  void Add(LoggedQuery entry) override;
  void Flush() override;

 private:
  void StoreWaiting();

  Database& database_;
  Metrics& metrics_;
  const Clock& clock_;
  const bool is_on_;
  std::atomic<bool> is_failing_ = false;
  std::mutex storing_;  // Guards the next, and is taken first.
  std::vector<LoggedQuery> unstored_;
  std::mutex mutex_;  // Guards the rest.
  std::vector<LoggedQuery> waiting_;
  size_t bytes_ = 0;  // Of both lists.
  int64_t lost_ = 0;
  int64_t first_lost_ms_ = 0;
};

// Gives an entry the SQL and the options that a verb was sent with.
void DescribeInvocation(const Invocation& invocation, LoggedQuery& entry);

}  // namespace ingot
