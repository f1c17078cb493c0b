#include "lake/lake.h"

#include <fcntl.h>

#include <ranges>

#include "base/file.h"
#include "base/text.h"
#include "catalog/sqlite_database.h"
#include "janitor/janitor.h"
#include "lake/streams.h"
#include "landing/restore.h"
#include "store/folder_store.h"
#include "task/task_runner.h"

namespace ingot {
namespace {

std::filesystem::path CatalogFile(const std::string& location) {
  return std::filesystem::path(location) / "catalog.sqlite";
}

}  // namespace

bool Lake::Exists(const std::string& location) {
  std::error_code error;
  const bool exists = std::filesystem::exists(CatalogFile(location), error);
  if (error) Fail(ErrorKind::kUnavailable, "cannot open the lake {}: {}", location, error.message());
  return exists;
}

Lake Lake::Open(const std::string& location, IfMissing if_missing, const EngineOptions& engine_options,
                const Clock& clock, Reporter& reporter) {
  if (location.empty() || location.contains("://")) {
    Fail(ErrorKind::kUsage, "--lake is '{}', but this release keeps a lake in a folder only", location);
  }
  // Looked for first: another process may be making the lake, and writes its catalog before any segment.
  const bool has_segments = std::filesystem::is_directory(std::filesystem::path(location) / "tables");
  const bool exists = Exists(location);
  if (!exists && has_segments) {
    Fail(ErrorKind::kCorrupt, "{} has a tables folder but no catalog.sqlite; put that back, or choose another folder",
         location);
  }
  if (!exists && if_missing == IfMissing::kFail) {
    Fail(ErrorKind::kNotFound, "there is no lake in {}; --lake or INGOT_LAKE names another folder", location);
  }
  const bool creates = !exists && if_missing == IfMissing::kCreate;
  if (creates) CreateDirectoriesDurably(location);
  auto database = exists || creates ? OpenSqlite(CatalogFile(location), clock) : OpenSqliteInMemory(clock);
  Lake lake(std::make_shared<SharedParts>(std::make_unique<FolderStore>(location), std::move(database), clock,
                                          IdSource::RandomSeed(), engine_options),
            reporter);
  if (creates) SyncDirectory(location);
  return lake;
}

std::unique_ptr<Database> Lake::ConnectToCatalog(const std::string& location, const Clock& clock) {
  return OpenSqlite(CatalogFile(location), clock);
}

Lake Lake::For(Reporter& reporter, Rights rights, Cancellation& cancellation) const {
  Lake lake(parts_->shared, reporter);
  lake.parts_->rights = std::move(rights);
  lake.parts_->engine = lake.parts_->engine.CancelledBy(cancellation);
  return lake;
}

void Lake::Sql(std::string_view script, const ScriptOptions& options, ResultSink& sink) {
  RunScript(*parts_, script, options, sink);
}

std::vector<LandOutcome> Lake::Land(const std::string& table, const std::vector<LandInput>& inputs,
                                    const LandOptions& options, TaskTiming timing) {
  return LandAll(*parts_, table, inputs, options, timing);
}

void Lake::Restore(const RestoreRequest& request, const std::function<void(std::string_view)>& write) {
  const Table table = BronzeTableNamed(request.table);
  const Source source =
      GetSourceNamed(parts_->catalog.database(), table, request.source.value(), request.source_version);
  RestoreSource(parts_->engine, table, source, write);
}

std::vector<Lake::RestoredFile> Lake::RestoreTo(const RestoreRequest& request, const std::filesystem::path& folder) {
  Database& database = parts_->catalog.database();
  const Table table = BronzeTableNamed(request.table);
  std::vector<Source> sources =
      request.source ? std::vector{GetSourceNamed(database, table, *request.source, request.source_version)}
                     : AllSources(database, table.id);
  const std::vector<int64_t> retracted = parts_->catalog.Pin().StateOf(table.id).retracted;
  if (!request.source) std::erase_if(sources, [&](const Source& source) { return IsRetracted(source, retracted); });
  int64_t bytes_total = 0;
  for (const Source& source : sources) bytes_total += source.bytes;
  std::vector<RestoredFile> restored;
  for (int64_t bytes_done = 0; const Source& source : sources) {
    parts_->reporter.Progress(source.name, std::exchange(bytes_done, bytes_done + source.bytes), bytes_total);
    try {
      restored.push_back({source, RestoreInto(parts_->engine, table, source, folder)});
    } catch (const Error& error) {
      parts_->reporter.Failure(std::format("{} was not restored: {}", source.name, error.what()));
    }
  }
  return restored;
}

void Lake::Maintain(int64_t grace_ms) {
  const int64_t start_ms = parts_->catalog.database().NowMs();
  PublishAll(*parts_);
  TaskRunner tasks(parts_->services(), parts_->engine, parts_->reporter);
  tasks.RunAllDue(start_ms);
  tasks.ReportTotals();
  Janitor(parts_->services(), parts_->engine, parts_->reporter, grace_ms).RunToTheEnd();
  if (const int64_t deleted = DeleteStreamObjects(*parts_, grace_ms))
    parts_->reporter.Note("deleted " + Count(deleted, "published stream object"));
}

std::vector<TableChange> Lake::Retract(const RestoreRequest& request, bool undo, const RebuildOptions& options) {
  const Table table = BronzeTableNamed(request.table);
  const Source source =
      GetSourceNamed(parts_->catalog.database(), table, request.source.value(), request.source_version);
  return ingot::Retract(*parts_, table, source, undo, options);
}

BackupTotals Lake::Backup(const std::filesystem::path& folder) {
  if (folder.native().contains("://")) Fail(ErrorKind::kUsage, "this release writes a backup to a folder only");
  if (std::filesystem::exists(folder) &&
      !(std::filesystem::is_directory(folder) && std::filesystem::is_empty(folder))) {
    Fail(ErrorKind::kAlreadyExists, "{} is not empty; a backup needs a folder of its own", folder.native());
  }
  CreateDirectoriesDurably(folder);
  // Under this name, a backup that was interrupted does not open as a lake.
  const std::filesystem::path unfinished = std::filesystem::absolute(folder) / "catalog.unfinished";
  const Snapshot keeps_objects = parts_->catalog.Pin();
  parts_->catalog.database().CopyTo(unfinished);
  FolderStore objects(folder);
  const SystemClock clock;
  const BackupTotals totals =
      CompleteBackup(*OpenSqlite(unfinished, clock), *parts_->shared->store, objects, parts_->reporter);
  File::Open(unfinished, O_RDONLY).Sync();
  std::filesystem::rename(unfinished, CatalogFile(folder));
  SyncDirectory(folder);
  return totals;
}

Lake::RetryOutcome Lake::RetryRejects(const std::string& task, TaskTiming timing) {
  const Task named = parts_->catalog.Pin().definitions->GetTask(task);
  TaskRunner tasks(parts_->services(), parts_->engine, parts_->reporter);
  const int64_t retried = tasks.RetryRejects(task);
  if (timing != TaskTiming::kNone) tasks.RunDue({named.target_id});
  tasks.ReportTotals();
  return {retried, CountOpenRejects(parts_->catalog.database(), named.id)};
}

int64_t Lake::DismissRejects(const std::string& task) {
  return ingot::DismissRejects(parts_->catalog.database(), parts_->catalog.Pin().definitions->GetTask(task).id);
}

Table Lake::BronzeTableNamed(const std::string& name) {
  Table table = parts_->catalog.Pin().definitions->GetTable(name);
  if (table.kind != TableKind::kBronze)
    Fail(ErrorKind::kInvalid, "{} is not a bronze table, so it holds no files", name);
  return table;
}

}  // namespace ingot
