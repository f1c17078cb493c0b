#pragma once

#include <optional>
#include <string>

#include "base/net/http.h"
#include "front/server/options.h"
#include "storage/auth/catalog_copy.h"

namespace ingot {

// Decides who a request is from. Thread-safe.
class Gate {
 public:
  Gate(std::unique_ptr<Database> database, const ServerOptions& options);

  bool needs_token() const { return needs_token_; }
  CatalogCopy& catalog() { return catalog_; }

  // Whether a client without a token may do more than send data. Unless --auth says otherwise, that is for those who
  // could open the lake's files: the server's own user, and root.
  bool Trusts(const Endpoints& connection) const;

  // Whether the request is from the server's own user or root, on this machine and by a local name.
  bool IsFromOwner(const HttpRequest& request) const;

  // These fail with kUnknownCaller or kDenied. A caller that is admitted without a token may do anything, so the first
  // two are only for sending data, and for a caller that is known to be trusted.
  AccessToken Identify(const std::optional<std::string>& authorization);
  AccessToken Identify(const HttpRequest& request);
  AccessToken Admit(const HttpRequest& request);

  // Who is behind a connection that has no token.
  static std::string CallerWithoutToken(const Endpoints& connection);

  Rights RightsOf(const AccessToken& token) const;

 private:
  void RefuseOtherSites(const HttpRequest& request) const;

  CatalogCopy catalog_;
  const ServerOptions& options_;
  bool needs_token_;
};

bool IsLoopback(const std::string& host);

}  // namespace ingot
