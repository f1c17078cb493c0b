#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/core/ids.h"
#include "engine/query/engine.h"
#include "engine/scan/scan_stats.h"
#include "storage/catalog/jobs.h"
#include "storage/writer/run.h"

namespace ingot {

struct StartedJob {
  std::string tid;
  // While it is kept, the job does not count as dead, whatever its timeout.
  std::unique_ptr<AdvisoryLock> hold;
};

// Fails with kInvalid if it has a name that it may not, or follows a run that there is not.
StartedJob BeginJob(Engine& engine, const RunServices& services, JobStart start);

// Runs a query, and adds to a job what it read and used, or its error.
ScanStats QueryForJob(Database& database, const std::string& tid, bool counts_cpu,
                      const std::function<ScanStats()>& query);

}  // namespace ingot
