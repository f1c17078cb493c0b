#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "auth/tokens.h"
#include "catalog/definitions.h"

namespace ingot {

// The tokens and tables that a server needs to take a request. It has a connection of its own, so that no commit holds
// it up, and while the catalog cannot be read it answers from its last copy. Thread-safe.
class CatalogCopy {
 public:
  explicit CatalogCopy(std::unique_ptr<Database> database);

  // Fails with kUnknownCaller.
  AccessToken TokenWith(std::string_view secret);

  std::shared_ptr<const Definitions> definitions();

 private:
  void Read();
  void Refresh();

  std::mutex mutex_;  // Guards the rest.
  std::unique_ptr<Database> database_;
  int64_t tokens_revision_ = -1;
  std::map<std::string, AccessToken> tokens_;  // By the hash of the secret.
  std::shared_ptr<const Definitions> definitions_;
};

}  // namespace ingot
