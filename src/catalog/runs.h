#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "catalog/database.h"
#include "catalog/segments.h"

// The catalog's record of runs, which users see as system.service_tracker.
namespace ingot {

struct RunStart {
  std::string service;
  std::string sql;  // Empty when the code is Ingot's own.
  std::optional<int64_t> task_id;
  std::map<std::string, std::string> instance;
};

struct TableInput {
  int64_t table_id = 0;
  int64_t generation = 0;
  VersionRange versions;

  auto operator<=>(const TableInput&) const = default;
};

// With its SQL and parameters, all that is needed to run it again.
struct RunInputs {
  std::set<TableInput> tables;
  std::map<std::string, std::pair<int64_t, int64_t>> streams;  // By tid: the first offset read, and the end.
  std::map<std::string, std::string> views;                    // The hash of each one's query.
};

struct RunTotals {
  RunInputs inputs;
  int64_t rows_in = 0;
  int64_t rows_out = 0;
  int64_t rows_rejected = 0;
  int64_t rows_skipped = 0;  // By ON CONFLICT DO NOTHING.
  double cpu_seconds = 0;
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;
};

// `program_version` is the code version of a run without SQL.
void StartRun(Database& database, const std::string& tid, const RunStart& start, const std::string& program_version);

// Ends a run that is still running, inside the caller's transaction.
void FinishRun(Database& database, const std::string& tid, const std::string& status,
               const std::optional<std::string>& error, std::optional<int64_t> commit_version, const RunTotals& totals);

// The version that a run committed, if it did.
std::optional<int64_t> CommitOfRun(Database& database, const std::string& tid);

std::map<std::string, std::string> InstanceOfRun(Database& database, const std::string& tid);

// To be held from before a run starts until it has ended.
std::unique_ptr<AdvisoryLock> HoldRun(Database& database, const std::string& tid);

// Ends the runs that nobody holds, and returns how many there were. A stream has no end but its own.
int64_t MarkDeadRuns(Database& database);

struct ArchivedCommit {
  int64_t generation;
  int64_t version;
  std::string tid;
};

// All of a table's.
using ArchiveReader = std::function<const std::vector<ArchivedCommit>&(int64_t table_id)>;

// The runs that wrote what a run read, given its stored inputs.
std::vector<std::string> PreviousTids(Database& database, const std::string& inputs_json,
                                      const ArchiveReader& read_archive);

struct TaskFailures {
  int64_t count = 0;  // Since the task last succeeded.
  std::string last_error;
};

TaskFailures FailuresOf(Database& database, int64_t task_id);

}  // namespace ingot
