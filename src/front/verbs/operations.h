#pragma once

#include "front/lake/lake.h"
#include "intake/landing/land_all.h"
#include "refine/books/erasing.h"
#include "refine/task/rebuild.h"

namespace ingot {

// The work of the verbs that join several wings, for callers without a command line. Names are as ParseName gives them.

// Lands in a bronze table, which is made if it is missing, and runs the tasks that this fires.
std::vector<LandOutcome> LandFiles(Lake& lake, const std::string& table, const Selection& selection,
                                   std::vector<LandInput> inputs, const LandOptions& options, TaskTiming timing);

struct NamedSource {
  std::string table;
  std::optional<std::string> source;
  std::optional<int64_t> source_version;
};

// Fails unless it is one that holds files.
Table BronzeTableNamed(const Lake& lake, const std::string& name);

void RestoreFile(Lake& lake, const NamedSource& file, const std::function<void(std::string_view)>& write);

// These two then run the tasks that were behind.
std::vector<TableChange> RebuildTable(Lake& lake, const std::string& table, const RebuildOptions& options);
std::vector<TableChange> RetractFile(Lake& lake, const NamedSource& file, bool undo, const RebuildOptions& options);

// These two first have all that was acknowledged reach the tables. An empty condition stands for all rows.
Seal SealTable(Lake& lake, const std::string& name, const std::string& table, const std::string& condition, bool force);
ErasureReport EraseRowsOf(Lake& lake, const ErasureRequest& request);

// Does once, to the end, what a server does in the background.
void Maintain(Lake& lake, int64_t grace_ms);

// Returns how many there were.
int64_t RetryRejects(Lake& lake, const std::string& task, TaskTiming timing, RejectIds ids = {});

// As UTF-8.
std::string ReadScript(const std::string& path);

// What a rebuild reports.
TextResult ReportOf(const std::vector<TableChange>& changes);

}  // namespace ingot
