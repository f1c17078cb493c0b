#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "auth/tokens.h"
#include "lake/follow.h"
#include "lake/parts.h"
#include "server/options.h"

namespace ingot {

enum class Format { kTable, kCsv, kJson, kNdjson, kParquet };

// What the command line, the INGOT_* variables and the settings file ask for, in that order of precedence.
struct Options {
  std::string verb;  // With its action, as in "table list".

  std::string lake = "./lake";
  Format format = Format::kTable;
  bool exact_csv = false;
  bool quiet = false;
  std::optional<std::string> settings_file;
  EngineOptions engine;
  std::optional<std::string> server;
  std::optional<std::string> token;
  std::optional<std::string> tls_ca;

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
  bool replace = false;
  bool watch = false;
  int64_t idle_ms = 5000;

  // restore
  std::optional<std::string> source;
  std::optional<int64_t> source_version;
  bool all = false;
  std::optional<std::string> to;

  // sql
  std::optional<std::string> statements;
  std::optional<std::string> file;
  bool stats = false;
  std::string script_origin;  // For errors, when the statements are sent to a server.

  // status
  bool check = false;
  std::optional<int64_t> max_lag_ms;

  // tail, and its filter for search
  FollowOptions follow;

  // search and fields
  std::vector<std::string> words;
  int64_t limit = 100;
  int64_t sample = 100'000;
  bool as_sql = false;

  // table
  std::optional<int64_t> duration_ms;
  bool immediate = false;

  // rebuild and retract
  bool force = false;
  bool undo = false;

  // token
  std::optional<TokenScope> scope;
  std::vector<std::string> allowed_tables;
  std::string token_name;
  std::string token_id;

  // serve, and maintain for the grace period
  ServerOptions serving;
  std::optional<std::string> tls_certificate;
  std::optional<std::string> tls_key;
  std::optional<LogFormat> log_format;
};

// Nothing if it has printed help or the version. Fails with kUsage.
std::optional<Options> ParseOptions(std::vector<std::string> arguments);

}  // namespace ingot
