#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lake/parts.h"

namespace ingot {

enum class Format { kTable, kCsv, kJson, kNdjson, kParquet };

// What the command line, the INGOT_* variables and the settings file ask for, in that order of precedence.
struct Options {
  std::string verb;  // With its action, as in "table list".

  std::string lake = "./lake";
  Format format = Format::kTable;
  bool exact_csv = false;
  bool quiet = false;
  EngineOptions engine;

  std::string table;
  std::string task;
  TaskTiming tasks = TaskTiming::kEnd;
  bool dry_run = false;

  // land
  std::vector<std::string> paths;
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  std::string pipe_name = "-";
  bool append = false;

  // restore
  std::optional<std::string> source;
  std::optional<int64_t> source_version;
  bool all = false;
  std::optional<std::string> to;

  // sql
  std::optional<std::string> statements;
  std::optional<std::string> file;
  bool stats = false;

  // status
  bool check = false;
  std::optional<int64_t> max_lag_ms;
};

// Nothing if it has printed help or the version. Fails with kUsage.
std::optional<Options> ParseOptions(std::vector<std::string> arguments);

}  // namespace ingot
