#pragma once

#include <optional>
#include <string>

#include "auth/catalog_copy.h"
#include "ingest/stream_object.h"
#include "net/http.h"
#include "server/options.h"

namespace ingot {

// Decides who a request is from. Thread-safe.
class Gate {
 public:
  Gate(std::unique_ptr<Database> database, const ServerOptions& options);

  bool needs_token() const { return needs_token_; }
  CatalogCopy& catalog() { return catalog_; }

  // Where no token is needed, a caller without one may do anything. These fail with kUnknownCaller or kDenied.
  AccessToken Admit(const std::optional<std::string>& authorization);
  AccessToken Admit(const HttpRequest& request);

  Rights RightsOf(const AccessToken& token) const;
  // Fails with kDenied.
  Sender SenderOf(const AccessToken& token);

 private:
  void RefuseOtherSites(const HttpRequest& request) const;

  CatalogCopy catalog_;
  const ServerOptions& options_;
  bool needs_token_;
};

bool IsLoopback(const std::string& host);

}  // namespace ingot
