#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/core/reporter.h"
#include "engine/query/stored_rows.h"
#include "refine/lineage/run_log.h"

namespace ingot {

struct WhyRequest {
  std::string table;  // Or a view.
  std::string condition;
  std::optional<int64_t> as_of;
  int64_t limit = 0;
  std::optional<std::string> seal;  // In place of `as_of`.
};

// A bronze line or a telemetry record.
struct SourceRow {
  std::string table;
  std::string source;
  int64_t line = 0;
  std::optional<std::string> entry;  // Unless it has expired or been erased.
  std::string tid;
  int64_t origin_row = 0;
};

struct ChainLink {
  const RunRecord* run = nullptr;
  std::set<std::string> from;  // The tids of the links before it.
  std::set<std::string> gaps;  // Why it can only be said what it read, and not which of those rows count.
};

struct Explanation {
  TextResult row;
  std::set<std::string> last_tids;  // Where the chain ends.
  std::map<std::string, ChainLink> chain;
  std::set<std::string> view_gaps;
  std::vector<const StoredRow*> rows;     // All that it is made of, and itself.
  std::vector<const SourceRow*> sources;  // In the order they were landed.

  bool IsExact() const;
};

// Explains each matching row in turn.
void Why(RunLog& runs, const WhyRequest& request, Reporter& reporter,
         const std::function<void(const Explanation&)>& visit);

}  // namespace ingot
