#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/core/meter.h"
#include "storage/catalog/segments.h"
#include "storage/db/database.h"

// The catalog's record of runs, which users see as system.service_tracker.
namespace ingot {

// A task and a job have names of their own. Any other run's service is the name of its kind.
enum class RunKind {
  kTask,
  kJob,
  // What brings new data.
  kIngest,
  kLand,
  kPublish,
  kSql,
  kUpload,
  // Upkeep, from here on.
  kArchive,
  kExpire,
  kMerge,
  kPurge,
  kStage,
  kRebuild,
  kRetract,
  kRepair,
  kSeal,
  kErase,
};

constexpr auto kRunKindNames =
    std::to_array<std::string_view>({"task", "job", "ingest", "land", "publish", "sql", "upload", "archive", "expire",
                                     "merge", "purge", "stage", "rebuild", "retract", "repair", "seal", "erase"});

// In the instance of a statement's run: the id of its transaction, whose hold stands for the run's.
constexpr auto kTransactionVariable = "transaction";

// In the instance of a run whose SQL or arguments have lost a value to an erasure.
constexpr auto kErasedVariable = "erased";

// Nothing unless it is the service of one of Ingot's own runs.
std::optional<RunKind> KindOfOwnService(std::string_view service);

struct RunStart {
  RunKind kind;
  std::string service;  // Of a task or a job.
  std::string sql;      // Empty when the code is Ingot's own.
  std::optional<int64_t> task_id;
  std::map<std::string, std::string> instance;
  std::optional<int64_t> target_id;  // The table that it works on, if that is known.
  std::optional<std::string> job;    // Whose write it is.
  std::set<std::string> previous;    // Runs that it follows, beside those whose rows it reads.
};

struct TableInput {
  int64_t table_id = 0;
  int64_t generation = 0;
  VersionRange versions;

  auto operator<=>(const TableInput&) const = default;
};

// Where a task's run stands in the lake's order of events. Its result depends on this, and not on when it ran. Times
// and arrivals are on one scale with versions.
struct Moment {
  int64_t arrival = 0;  // Of its commit. Zero for a run that is an event in itself, and arrives at its own version.
  // The arrivals of the first and the last commit that it was run for.
  int64_t first_input = 0;
  int64_t last_input = 0;
  // It reads other tables as of its last input, or of this if it is later.
  int64_t floor_ms = 0;
  std::map<int64_t, int64_t> floors;  // By table id, where they differ.
  bool is_timed = false;              // A tick or a person set it off, and not a commit.
  bool is_whole = false;              // It was meant to take its commits together, or to retry all rejects.

  bool operator==(const Moment&) const = default;

  int64_t FloorOf(int64_t table_id) const { return floors.contains(table_id) ? floors.at(table_id) : floor_ms; }
  int64_t SeenMs(int64_t table_id) const { return std::max(last_input, FloorOf(table_id)); }
};

// Later changes of a keyed table that a task cannot follow, and so reads as if they had always been there.
struct Hindsight {
  int64_t version = 0;       // Those up to here. A row that has been deleted by then is never read.
  bool has_updates = false;  // Each other row is read once, where it was inserted, with the values that it had by then.
};

// With its SQL and parameters, all that is needed to run it again.
struct RunInputs {
  std::set<TableInput> tables;
  std::map<std::string, std::pair<int64_t, int64_t>> streams;  // By tid: the first offset read, and the end.
  std::map<std::string, std::string> views;                    // The hash of each one's query.
  std::set<std::string> previous;
  // These are zero where they do not apply, or were not recorded.
  int64_t pinned_version = 0;
  int64_t revision = 0;          // Columns added after it were no part of `*`.
  int64_t received_ms = 0;       // Of the oldest request in its streams.
  std::vector<int64_t> rejects;  // That it retried, beside the rows up to the next.
  int64_t retried_beside_version = 0;
  Moment moment;
  std::map<int64_t, int64_t> lookups;  // By table id: the version that it took for the present one.
  int64_t now_ms = 0;
  bool waits_for_partners = false;
  Hindsight hindsight;
  bool nets_changes = false;  // See TaskWindow.
  int64_t names_revision = 0;
  std::map<int64_t, int64_t>
      refreshed_from;  // Of a materialized view: where its windows stood. `lookups` has their ends.
  // Of a statement in a transaction: the first version of that, and the tables in which it saw earlier statements'
  // rows.
  int64_t transaction_version = 0;
  std::set<int64_t> uncommitted_tables;
};

// The bytes that a run wrote, by table id. A table that it only meant to write has none.
using RunOutputs = std::map<int64_t, int64_t>;

struct RunMessage {
  int64_t time_ms = 0;  // Zero stands for when it is stored.
  std::string level;
  std::string text;
};

struct RunTotals {
  RunInputs inputs;
  RunOutputs outputs;
  int64_t rows_in = 0;
  int64_t rows_out = 0;
  int64_t rows_rejected = 0;
  int64_t rows_skipped = 0;  // By ON CONFLICT DO NOTHING.
  Usage usage;
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;
  int64_t bytes_stored = 0;  // Of new rows.
  std::vector<RunMessage> messages;
  std::map<std::string, std::string> instance;  // Unless it is empty, it takes the place of the one at the start.
};

// Inside the caller's transaction. `program_version` is the code version of a run without SQL.
void StartRun(Database& database, const std::string& tid, const RunStart& start, const std::string& program_version);

// Ends a run that is still running, inside the caller's transaction.
void FinishRun(Database& database, const std::string& tid, const std::string& status,
               const std::optional<std::string>& error, std::optional<int64_t> commit_version, const RunTotals& totals);

// The version that a run committed, if it did.
std::optional<int64_t> CommitOfRun(Database& database, const std::string& tid);

std::map<std::string, std::string> InstanceOfRun(Database& database, const std::string& tid);

// To be held from before a run starts until it has ended.
std::unique_ptr<AdvisoryLock> HoldRun(Database& database, const std::string& tid);

// Those that count as running although nobody holds them and, if they are jobs, their time is up. One of them that
// is still running when it is next read has died.
std::vector<std::string> UnheldRuns(Database& database);

// Ends them, and returns how many there were.
int64_t MarkDeadRuns(Database& database);

struct ArchivedCommit {
  int64_t generation;
  int64_t version;
  std::string tid;
};

// All of a table's.
using ArchiveReader = std::function<const std::vector<ArchivedCommit>&(int64_t table_id)>;

// The runs that wrote what a run read, and those that it was said to follow.
std::set<std::string> PreviousTids(Database& database, const RunInputs& inputs, const ArchiveReader& read_archive);

struct TaskFailures {
  int64_t count = 0;  // Since the task last succeeded.
  std::string last_error;
  std::string last_tid;
};

TaskFailures FailuresOf(Database& database, int64_t task_id);

struct RunningTask {
  std::string tid;
  int64_t started_ms = 0;
};

// By task id, the runs that a process is at work on.
std::map<int64_t, RunningTask> RunningTasks(Database& database);

// Asks whichever process has a task's run to end it. False unless it is one that is running.
bool CancelRun(Database& database, const std::string& tid);
bool IsRunCancelled(Database& database, const std::string& tid);

// Whether a run of the task that began in this time, its end left out, has succeeded. Archived runs are not seen.
bool HasRunBetween(Database& database, int64_t task_id, int64_t from_ms, int64_t to_ms);

// A tid as a caller gave it. Fails with kNotFound if it cannot be one.
std::string CheckedTid(std::string tid);

std::string EncodeInputs(const RunInputs& inputs);
std::string EncodeOutputs(const RunOutputs& outputs);
// The last of them, within the limits. NULL if there are none.
Cell EncodeMessages(std::vector<RunMessage> messages, int64_t now_ms);
std::string EncodeInstance(const std::map<std::string, std::string>& instance);

// Each takes NULL for nothing.
RunInputs DecodeInputs(const Cell& stored);
RunOutputs DecodeOutputs(const Cell& stored);
std::vector<RunMessage> DecodeMessages(const Cell& stored);
std::map<std::string, std::string> DecodeInstance(const Cell& stored);

}  // namespace ingot
