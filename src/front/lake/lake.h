#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "engine/query/engine.h"
#include "engine/sql/plan_options.h"
#include "intake/stream/streams.h"
#include "refine/janitor/backup.h"
#include "refine/lineage/run_log.h"
#include "refine/task/task_services.h"
#include "scale/cluster/cluster.h"

namespace ingot {

class Transaction;
class TransactionTurns;

struct LakeLocation {
  std::string objects = "./lake";      // A folder, or s3://bucket/prefix.
  std::optional<std::string> catalog;  // A postgresql:// URL, unless it is SQLite in that folder.
};

enum class IfMissing {
  kCreate,
  kFail,
  kPretendEmpty,  // For what only reads: nothing is made on disk.
};

// When a command runs the tasks that its commits fire.
enum class TaskTiming { kEnd, kEach, kNone };

struct ScriptOptions {
  std::string origin;  // The script's file, for errors. May be empty.
  TaskTiming tasks = TaskTiming::kEnd;
  bool dry_run = false;  // Check everything, and give as the one result what would change.
  bool stats = false;
  Arguments parameters;
  // If given, each write of the script is applied once, however often the script is run with this key.
  std::optional<std::string> idempotency_key;
  // The outside job that it reads and writes for.
  std::optional<std::string> job;
  bool runs_inside_job = false;  // Then the job counts this process's CPU time itself.
  bool locates_errors = true;    // Or else errors keep their position, and their message does not show it.
  // The caller's, which goes on from script to script. Without one, a script must end what it begins.
  Transaction* transaction = nullptr;
};

// An open lake at work for one caller. It wires the parts together and runs scripts; all else is done by the part
// whose job it is, which takes what it needs from here. The lakes that For gives share their parts, across threads.
class Lake {
 public:
  // `clock` and `reporter` must outlive it.
  Lake(std::unique_ptr<ObjectStore> store, std::unique_ptr<Database> database, const Clock& clock, uint64_t seed,
       const EngineOptions& engine_options, Reporter& reporter);

  static bool Exists(const LakeLocation& location);
  static Lake Open(const LakeLocation& location, IfMissing if_missing, const EngineOptions& engine_options,
                   const Clock& clock, Reporter& reporter);

  // Another connection to the catalog of a lake that exists.
  static std::unique_ptr<Database> ConnectToCatalog(const LakeLocation& location, const Clock& clock);

  // The same lake for another caller. `reporter` and `cancellation`, which may be null, must outlive it.
  Lake For(Reporter& reporter, Rights rights, Cancellation* cancellation) const;

  Catalog& catalog() const { return services_.catalog; }
  Database& database() const { return services_.catalog.database(); }
  ObjectStore& store() const { return services_.store; }
  Metrics& metrics() const { return services_.metrics; }
  const RunServices& services() const { return services_; }
  StreamState& stream_state() const;
  TransactionTurns& transaction_turns() const;
  Cluster* cluster() const;  // Null for an embedded lake.

  Reporter& reporter() const { return reporter_; }
  const Rights& rights() const { return rights_; }
  Engine& engine() { return engine_; }  // It has all rights, for tasks and Ingot's own queries.
  Engine EngineForCaller() const { return engine_.LimitedTo(rights_); }
  Streams streams() const { return {services_, stream_state(), reporter_, engine_.cancellation()}; }
  RunLog Runs() const;
  TaskServices Tasks();  // They refer to this lake.

  // Checks all of a script's statements, then runs them and the tasks that they fire. Stops at the first error, whose
  // message says where in the script it is.
  void Sql(std::string_view script, const ScriptOptions& options, ResultSink& sink);

  // The columns that a query would give.
  std::vector<ResultColumn> Describe(std::string_view select, const Arguments& parameters,
                                     const Transaction* transaction = nullptr) const;

  // Of all that an erasure may have deleted.
  void ClearCaches() const;

  // Into a folder that is missing or empty.
  BackupTotals Backup(const std::filesystem::path& folder) const;

  // Copies it to a bucket and a catalog that are empty.
  BackupTotals MoveTo(const LakeLocation& location) const;

 private:
  struct Shared;

  Lake(std::shared_ptr<Shared> shared, Reporter& reporter);

  std::shared_ptr<Shared> shared_;
  RunServices services_;
  Reporter& reporter_;
  Rights rights_;
  Engine engine_;
};

// Whether a script could change a lake that does not exist yet. False if it does not parse.
bool CreatesSomething(std::string_view script);

}  // namespace ingot
