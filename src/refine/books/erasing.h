#pragma once

#include "base/core/reporter.h"
#include "refine/books/erasure_plan.h"

namespace ingot {

struct ErasureRequest {
  std::string table;
  std::string condition;
  bool dry_run = false;
  bool force = false;
  int64_t wait_ms = 0;  // For older queries to end, and for servers to clear their caches.
};

struct ErasureReport {
  int64_t id = 0;
  std::vector<ErasedCounts> counts;
  int64_t records = 0;
  std::vector<std::string> values;      // That marks stand for in rows.
  std::optional<std::string> obstacle;  // If it has not finished: what it waits for.
};

// The caller has published all that was acknowledged, and holds no snapshot.
ErasureReport Erase(const RunServices& services, Engine& engine, Reporter& reporter, const ErasureRequest& request);

// For the janitor: takes each erasure that has not finished as far as it can go.
void FinishErasures(const RunServices& services, Engine& engine, Reporter& reporter);

}  // namespace ingot
