#pragma once

#include <optional>
#include <string>
#include <vector>

#include "storage/catalog/edits.h"
#include "storage/catalog/runs.h"
#include "storage/catalog/system_tables.h"

namespace ingot {

// The catalog's part of system.service_tracker and system.commits. Their older rows are in the segments of an archive,
// and `archive_id` says which.

constexpr auto kJobSteps = "system.job_steps";

// The places in a stored row of runs. Users see those before kJobTid, with the cost priced.
struct RunColumn {
  enum Place : size_t {
    kTid,
    kPrevTids,
    kService,
    kVersion,
    kInstance,
    kStatus,
    kError,
    kStarted,
    kFinished,
    kRowsIn,
    kRowsOut,
    kRowsRejected,
    kRowsSkipped,
    kCpuSeconds,
    kBytesRead,
    kBytesWritten,
    kCostUsd,
    kCommitVersion,
    kSql,
    kInputTables,
    kOutputTables,
    kObjectReads,
    kObjectWrites,
    kBytesStored,
    kJobTid,
    kInputs,
    kOutputs,
    kMessages,
    kJobTimeoutMs,
    kKind
  };
};

std::vector<SystemTable::Field> HistoryColumns(int64_t archive_id);

RunKind KindOfRun(const Row& run);

// Some rows of one of the two.
class HistoryChoice {
 public:
  static HistoryChoice Runs() { return {kArchivedRuns, "job_tid IS NULL"}; }
  static HistoryChoice JobSteps() { return {kArchivedRuns, "job_tid IS NOT NULL"}; }
  static HistoryChoice Commits();
  static HistoryChoice Run(const std::string& tid) { return {kArchivedRuns, "tid = $1", {tid}}; }
  static HistoryChoice StepsOf(const std::string& job_tid) { return {kArchivedRuns, "job_tid = $1", {job_tid}}; }
  static HistoryChoice RunsStartedIn(int64_t since_ms, int64_t until_ms);
  // Those that committed after a version, less most that ran no SQL.
  static HistoryChoice WritesAfter(int64_t version);
  // The next to be moved to the archive, if the catalog has too many.
  static std::optional<HistoryChoice> OldRuns(Database& database, int64_t recent_rows);

  // Oldest first. Runs lack the names of their tables and their previous tids.
  SystemTable Read(Database& database) const;

 private:
  HistoryChoice(int64_t archive_id, std::string condition, std::vector<Cell> parameters = {})
      : archive_id_(archive_id), condition_(std::move(condition)), parameters_(std::move(parameters)) {}

  int64_t archive_id_;
  std::string condition_;
  std::vector<Cell> parameters_;
};

struct OldCommits {
  std::vector<Row> rows;
  ForgetCommits edit;
};

// The next to be moved to the archive, up to a version of the lake, if the catalog has too many.
std::optional<OldCommits> FindOldCommits(Database& database, int64_t lake_version, int64_t recent_rows);

}  // namespace ingot
