#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/net/http.h"
#include "front/alerts/receiver.h"
#include "front/server/log.h"
#include "front/verbs/command.h"

namespace ingot {

enum class Role { kIngest, kNursery, kQuery, kTasks, kJanitor };

constexpr std::array<std::string_view, 5> kRoleNames = {"ingest", "nursery", "query", "tasks", "janitor"};

struct ServerOptions {
  LakeLocation lake;
  std::string listen = "127.0.0.1";
  int http_port = 4318;
  int grpc_port = 4317;
  std::optional<int> pg_port;
  std::optional<int> syslog_port;
  std::optional<std::string> syslog_table;
  std::optional<std::string> advertised_host;  // By which other nodes reach it, if not `listen`.
  std::set<Role> roles = {Role::kIngest, Role::kNursery, Role::kQuery, Role::kTasks, Role::kJanitor};
  std::optional<bool> needs_token;  // Default: unless it listens on loopback.
  std::optional<TlsFiles> tls;
  std::vector<std::filesystem::path> readable_folders;
  std::vector<std::string> host_names;
  int64_t publish_interval_ms = 10'000;
  int64_t grace_ms = kGraceMs;
  int64_t query_timeout_ms = 300'000;
  int64_t iceberg_keep_ms = 3'600'000;
  std::optional<std::filesystem::path> cache_folder;
  int64_t cache_bytes = 10'000'000'000;
  int64_t ingest_bytes = 0;
  std::vector<Receiver> receivers;
  LogFormat log_format = LogFormat::kJson;
  bool quiet = false;
  bool omits_query_log = false;

  Log LogOf(std::string_view role) const { return {log_format, quiet, std::string(role)}; }
};

}  // namespace ingot
