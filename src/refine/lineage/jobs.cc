#include "refine/lineage/jobs.h"

#include <algorithm>

#include "base/core/meter.h"
#include "base/core/text.h"
#include "refine/lineage/run_log.h"
#include "storage/catalog/query_log.h"

namespace ingot {
namespace {

void CheckLabel(std::string_view what, const std::string& text) {
  constexpr size_t kBytesMax = 200;
  if (text.size() > kBytesMax || Printable(text, false) != text)
    Fail(ErrorKind::kInvalid, "a {} must be printable text of at most {} bytes", what, kBytesMax);
}

}  // namespace

StartedJob BeginJob(Engine& engine, const RunServices& services, JobStart start) {
  constexpr size_t kInstanceBytesMax = 64 << 10;
  CheckLabel("service", start.service);
  CheckLabel("version", start.version);
  if (start.service.empty()) Fail(ErrorKind::kInvalid, "a run needs the name of its service");
  RunLog runs(engine);
  // Many a job is called repair, and the two are never confused by kind.
  if (KindOfOwnService(start.service).value_or(RunKind::kRepair) != RunKind::kRepair) {
    Fail(ErrorKind::kInvalid, "{} is the name of a service of Ingot's own", start.service);
  }
  if (runs.snapshot().definitions->tasks.contains(start.service))
    Fail(ErrorKind::kInvalid, "{} is the name of a task, so a job needs another", start.service);
  size_t bytes = 0;
  for (const auto& [name, value] : start.instance) bytes += name.size() + value.size();
  if (bytes > kInstanceBytesMax)
    Fail(ErrorKind::kInvalid, "the instance variables take more than {} KiB", kInstanceBytesMax >> 10);
  runs.Load(start.previous);
  for (const std::string& tid : start.previous) {
    if (runs.Find(tid) == nullptr)
      Fail(ErrorKind::kInvalid, "the previous run '{}' is not one of this lake's", Abbreviate(tid, 100));
  }
  if (!start.instance.emplace(kCallerVariable, services.caller).second)
    Fail(ErrorKind::kInvalid, "the instance variable {} is Ingot's own", kCallerVariable);
  StartedJob job = {services.ids.Next()};
  job.hold = HoldRun(engine.catalog().database(), job.tid);
  StartJob(engine.catalog().database(), job.tid, start);
  return job;
}

ScanStats QueryForJob(Database& database, const std::string& tid, bool counts_cpu,
                      const std::function<ScanStats()>& query) {
  Meter meter;
  const auto add = [&](RunTotals totals) {
    totals.usage = meter.Read();
    if (!counts_cpu) totals.usage.cpu_micros = 0;
    database.Transaction(Access::kWrite, [&] { AddToJob(database, tid, totals); });
  };
  ScanStats stats;
  try {
    stats = query();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnavailable)
      add({.messages = {{0, "error", std::format("a query failed: {}", error.what())}}});
    throw;
  }
  add({.inputs = {.tables = stats.inputs}, .rows_in = stats.RowsInSegmentsRead(), .bytes_read = stats.bytes_read});
  return stats;
}

}  // namespace ingot
