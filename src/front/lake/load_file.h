#pragma once

#include <string>

#include "engine/dml/load.h"
#include "front/lake/lake.h"

namespace ingot {

struct LoadRequest {
  std::string table;
  std::string source;  // The name under which the file is kept.
  std::string shown_name;
  std::string bytes;
  SheetOptions options;
  LoadMode mode;
  bool dry_run = false;
  TaskTiming tasks = TaskTiming::kEnd;
};

struct LoadOutcome {
  RowCounts counts;
  int64_t unchanged = 0;  // Of the file's rows.
  TextResult changes;     // The first few, after a dry run.
};

// Gives a table the rows of a CSV or JSON file, and lands that file in the bronze table `loads.TABLE`, in one
// transaction. If no row differs, it does neither. Then it runs the tasks that are due.
LoadOutcome LoadFile(Lake& lake, const LoadRequest& request);

}  // namespace ingot
