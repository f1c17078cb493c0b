#include "storage/catalog/nodes.h"
#include <algorithm>

#include "base/core/hash.h"
#include "base/core/text.h"

namespace ingot {
namespace {

int64_t SilenceMsMax(const Database& database) { return 5 * HeartbeatMs(database); }

}  // namespace

void RecordHeartbeat(Database& database, const Node& node) {
  database.Transaction(Access::kNote, [&] {
    const int64_t now_ms = database.NowMs();
    database.Query("DELETE FROM nodes WHERE id = $1 OR heartbeat_ms < $2", {node.id, now_ms - SilenceMsMax(database)});
    database.Query("INSERT INTO nodes VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
                   {node.id, node.host, node.pid, node.roles, node.address, node.version, node.started_ms, now_ms,
                    node.swept_version});
  });
}

void RemoveNode(Database& database, const std::string& id) {
  database.Transaction(Access::kNote, [&] { database.Query("DELETE FROM nodes WHERE id = $1", {id}); });
}

std::vector<Node> LiveNodes(Database& database) {
  std::vector<Node> nodes;
  for (const Row& row :
       database.Query(R"(SELECT id, host, pid, roles, address, version, started_ms, heartbeat_ms, swept_version
                                            FROM nodes WHERE heartbeat_ms >= $1 ORDER BY started_ms)",
                      {database.NowMs() - SilenceMsMax(database)})) {
    nodes.push_back({row.Text(0), row.Text(1), row.Int(2), row.Text(3), row.Text(4), row.Text(5), row.Int(6),
                     row.Int(7), row.Int(8)});
  }
  return nodes;
}

std::string NodeSecret(Database& database, const std::function<std::string()>& make) {
  const auto read = [&] { return database.Query("SELECT node_secret FROM lake", {}).at(0).Text(0); };
  if (std::string secret = read(); !secret.empty()) return secret;
  database.Transaction(Access::kWrite,
                       [&] { database.Query("UPDATE lake SET node_secret = $1 WHERE node_secret = ''", {make()}); });
  return read();
}

std::vector<Node> NodesWithRole(std::span<const Node> nodes, std::string_view role) {
  std::vector<Node> found;
  std::ranges::copy_if(nodes, std::back_inserter(found),
                       [&](const Node& node) { return std::ranges::contains(Split(node.roles, '\n'), role); });
  return found;
}

const Node* OwnerOf(std::string_view name, std::span<const Node> nodes) {
  // By address rather than id, so that a node which starts again finds its cache of use.
  const auto weight = [&](const Node& node) {
    return std::pair(ShortHashOf(std::string(name) + node.address), node.started_ms);
  };
  return nodes.empty() ? nullptr : &*std::ranges::max_element(nodes, {}, weight);
}

}  // namespace ingot
