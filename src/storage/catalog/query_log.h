#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/core/meter.h"
#include "storage/db/database.h"

// The catalog's record of who did what: system.query_log, and the callers of runs.
namespace ingot {

constexpr auto kQueryLog = "system.query_log";

// In a run's instance. The dot keeps it apart from a job's own variables.
constexpr auto kCallerVariable = "ingot.caller";

// As ParseColumns takes them.
constexpr std::string_view kQueryLogColumns =
    "started TIMESTAMP, caller, client, protocol, verb, sql, arguments, status, error, tables VARCHAR[], rows BIGINT, "
    "seconds DOUBLE, tid, cpu_seconds DOUBLE, bytes_read BIGINT, bytes_written BIGINT, object_reads BIGINT, "
    "object_writes BIGINT, bytes_stored BIGINT, cost_usd DOUBLE";

// One statement, or one use of a verb. Empty text stands for NULL.
struct LoggedQuery {
  std::string caller;
  std::string client;  // Its address.
  std::string protocol;
  std::string verb;
  std::string sql;
  std::string arguments;  // A line for each.
  int64_t started_ms = 0;
  std::string status = "succeeded";
  std::string error;
  std::set<std::string> tables;
  int64_t rows = 0;
  int64_t elapsed_micros = 0;
  std::string tid;
  Usage usage;
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;
  int64_t bytes_stored = 0;
};

// All or none.
void StoreQueries(Database& database, std::span<const LoggedQuery> queries);

// Reads the entries that were there when it was made, a few at a time.
class QueryLogCursor {
 public:
  // It may also give entries from before `since_ms`.
  QueryLogCursor(Database& database, std::optional<std::string> only_caller, int64_t since_ms);

  bool is_done() const { return next_id_ > last_id_; }
  // With kQueryLogColumns. There may be none although more will come.
  std::vector<Row> Next();

 private:
  Database& database_;
  std::optional<std::string> only_caller_;
  std::vector<double> usd_per_measure_;
  int64_t next_id_ = 1;
  int64_t last_id_ = 0;
};

// Nothing keeps all entries.
void SetQueryLogRetention(Database& database, std::optional<int64_t> ms);
int64_t CountQueriesOlderThan(Database& database, int64_t ms);

// Deletes the oldest of those that are past the retention, and returns how many.
int64_t ExpireQueries(Database& database, int64_t count_max);

// Makes those who have sent to a stream the caller of its run, whether or not that is listed yet.
void SetCallerOfStream(Database& database, const std::string& tid, const std::string& caller);

}  // namespace ingot
