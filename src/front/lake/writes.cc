#include "front/lake/writes.h"

#include "base/core/hash.h"
#include "base/core/text.h"
#include "front/lake/transaction.h"
#include "refine/lineage/run_log.h"
#include "refine/task/task_runner.h"
#include "storage/auth/audit.h"
#include "storage/catalog/jobs.h"

namespace ingot {
namespace {

bool IsRepeat(Database& database, const CallersWrite& write, const Table& target) {
  audit::NoteTable(target.name);
  if (!write.key || !IsUsed(database, *write.key)) return false;
  const RunTotals skipped = {
      .outputs = {{target.id, 0}},
      .messages = {
          {0, "info", std::format("skipped a write to {}, as its idempotency key has been used", target.name)}}};
  if (write.start.job) database.Transaction(Access::kNote, [&] { AddToJob(database, *write.start.job, skipped); });
  return true;
}

}  // namespace

std::optional<WriteResult> ApplyWrite(Lake& lake, const CallersWrite& write, Transaction& transaction) {
  const Table target = write.target(*transaction.Pin(lake.catalog()).definitions);
  if (IsRepeat(lake.database(), write, target)) return std::nullopt;
  WriteResult written;
  transaction.Write(lake.services(), lake.transaction_turns(), target, write.start,
                    [&](const Snapshot& snapshot, Run& run) {
                      run.commit().idempotency_key = write.key;
                      written = write.write(snapshot, run);
                    });
  return written;
}

std::optional<WriteResult> ApplyWrite(Lake& lake, const CallersWrite& write) {
  return RetryConflicts([&]() -> std::optional<WriteResult> {
    const Table target = write.target(*lake.catalog().Pin().definitions);
    const auto turn = target.has_key() ? lake.catalog().AwaitTurn(target.id) : nullptr;
    if (IsRepeat(lake.database(), write, target)) return std::nullopt;
    RunStart start = write.start;
    start.target_id = target.id;
    WriteResult written;
    Run::Execute(lake.services(), start, [&](Run& run) {
      run.commit().idempotency_key = write.key;
      written = write.write(lake.catalog().Pin(), run);
    });
    return written;
  });
}

int64_t UploadRows(Lake& lake, const Upload& upload, const UploadOptions& options) {
  lake.rights().RequireWriting("write rows");
  lake.rights().RequireTable(upload.table);
  Engine engine = lake.EngineForCaller();
  const auto check_origins = [&](const std::set<std::string>& tids) {
    RunLog runs(lake.engine());
    runs.Load(tids);
    for (const std::string& tid : tids) {
      if (runs.Find(tid) == nullptr)
        Fail(ErrorKind::kInvalid, "a row has the tid '{}', which is no run of this lake", Abbreviate(tid, 100));
    }
  };
  CallersWrite write = {.target = [&](const Definitions& definitions) { return definitions.GetTable(upload.table); },
                        .start = {.kind = RunKind::kUpload, .job = options.job},
                        .write =
                            [&](const Snapshot& snapshot, Run& run) {
                              WriteResult result = ExecuteUpload(engine, snapshot, upload, run, check_origins);
                              run.commit().totals.bytes_read += std::ssize(upload.body);
                              return result;
                            }};
  if (upload.on_conflict == Upload::OnConflict::kUpdate) write.start.instance["on_conflict"] = "update";
  // Not of the rows: a job that starts again need not make the same bytes of them.
  if (options.idempotency_key) write.key = {*options.idempotency_key, HashOf("rows " + upload.table)};
  const RowCounts counts =
      (options.transaction != nullptr ? ApplyWrite(lake, write, *options.transaction) : ApplyWrite(lake, write))
          .value_or(WriteResult{})
          .counts;
  if (options.transaction != nullptr) return counts.inserted + counts.updated;

  TaskRunner tasks(lake.Tasks(), lake.reporter(), lake.rights());
  Attempt(lake.reporter(), kAfterCommitting,
          [&] { tasks.RunDue({write.target(*lake.catalog().Pin().definitions).id}); });
  tasks.ReportTotals();
  return counts.inserted + counts.updated;
}

}  // namespace ingot
