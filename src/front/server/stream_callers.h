#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "storage/db/database.h"

namespace ingot {

// Who has sent to this server's streams, for the records of their runs. A request never waits for the catalog, so they
// are stored later. Thread-safe.
class StreamCallers {
 public:
  explicit StreamCallers(Database& database) : database_(database) {}

  void BeginStream(const std::string& tid);
  // After a request has been stored.
  void Note(const std::string& caller);
  void Flush();

 private:
  Database& database_;
  std::mutex storing_;  // Keeps an older list from replacing a newer one.
  std::mutex mutex_;    // Guards the rest.
  std::string tid_;
  std::set<std::string> callers_;
  std::map<std::string, std::string> unstored_;  // By tid.
};

}  // namespace ingot
