#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/db/database.h"

namespace ingot {

// The catalog's record of running servers.

// In a cluster, others take over a node's work once it has missed a few.
inline int64_t HeartbeatMs(const Database& database) { return database.is_shared() ? 1000 : 3000; }

struct Node {
  std::string id;
  std::string host;
  int64_t pid = 0;
  std::string roles;  // A line for each.
  std::string address;
  std::string version;
  int64_t started_ms = 0;
  int64_t heartbeat_ms = 0;
  int64_t swept_version = 0;  // Its caches hold nothing that erasures had deleted by then.
};

void RecordHeartbeat(Database& database, const Node& node);
void RemoveNode(Database& database, const std::string& id);

// Those that have not missed several heartbeats, oldest first.
std::vector<Node> LiveNodes(Database& database);

// What the nodes of a cluster know each other by. Only those who can read the catalog have it.
std::string NodeSecret(Database& database, const std::function<std::string()>& make);

std::vector<Node> NodesWithRole(std::span<const Node> nodes, std::string_view role);

// By rendezvous hashing: a node that comes or goes moves only its own share. Null if there are none.
const Node* OwnerOf(std::string_view name, std::span<const Node> nodes);

// The lock that Catalog::AwaitTurn takes.
inline std::string TurnLockOf(int64_t table_id) { return "table-" + std::to_string(table_id); }

}  // namespace ingot
