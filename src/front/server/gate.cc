#include "front/server/gate.h"

#include <absl/strings/escaping.h>
#include <arpa/inet.h>

#include <algorithm>

#include <unistd.h>

#include "base/core/text.h"
#include "storage/auth/callers.h"

namespace ingot {
namespace {

bool IsIpv4(const std::string& host) {
  in_addr address = {};
  return inet_pton(AF_INET, host.c_str(), &address) == 1;
}

// Whether nobody on the internet can make this name lead here.
bool IsLocalName(const std::string& host_and_port) {
  const std::string host = host_and_port.substr(0, host_and_port.find(':'));
  return host.starts_with('[') || !host.contains('.') || host.ends_with(".localhost") || IsIpv4(host);
}

bool IsOwners(const Endpoints& connection) {
  const std::optional<uid_t> user = UserOfClient(connection);
  return user == geteuid() || user == 0U;
}

// Where the kernel does not tell, nobody is trusted, but those who need no trust are still served.
std::optional<uid_t> UserIfKnown(const Endpoints& connection) {
  const std::string& address = connection.client.address;
  if (address != connection.server.address && !IsLoopback(address)) return std::nullopt;
  try {
    return UserOfClient(connection);
  } catch (const Error&) {
    return std::nullopt;
  }
}

// What follows the scheme, if the header has that one.
std::optional<std::string_view> CredentialsOf(std::string_view scheme, std::string_view authorization) {
  if (!EqualsIgnoringCase(authorization.substr(0, authorization.find(' ')), scheme)) return std::nullopt;
  return StripBlanks(authorization.substr(scheme.size()));
}

// For shippers that have only a user and a password to set. The user is ignored.
std::optional<std::string> BasicPasswordOf(std::string_view authorization) {
  const std::optional<std::string_view> encoded = CredentialsOf("basic", authorization);
  std::string pair;
  if (!encoded || !absl::Base64Unescape(*encoded, &pair) || !pair.contains(':')) return std::nullopt;
  return pair.substr(pair.find(':') + 1);
}

bool IsForOtherSite(const HttpRequest& request) {
  const std::string host = Lower(request.Header("host").value_or(""));
  const std::optional<std::string> origin = request.Header("origin").transform(Lower);
  const std::string site = request.Header("sec-fetch-site").value_or("none");
  return (origin && origin != "http://" + host && origin != "https://" + host) ||
         (site != "none" && site != "same-origin");
}

}  // namespace

Gate::Gate(std::unique_ptr<Database> database, const ServerOptions& options)
    : catalog_(std::move(database)),
      options_(options),
      needs_token_(options.needs_token.value_or(!IsLoopback(options.listen))) {}

bool Gate::Trusts(const Endpoints& connection) const {
  if (needs_token_ || options_.needs_token) return !needs_token_;
  return IsOwners(connection);
}

bool Gate::IsFromOwner(const HttpRequest& request) const {
  return IsOwners(request.endpoints) && IsLocalName(Lower(request.Header("host").value_or("")));
}

AccessToken Gate::Identify(const std::optional<std::string>& authorization) {
  if (!authorization && !needs_token_) return {.name = "no token"};
  const std::string header = authorization.value_or("");
  if (const std::optional<std::string_view> secret = CredentialsOf("bearer", header))
    return catalog_.TokenWith(*secret);
  if (const std::optional<std::string> secret = BasicPasswordOf(header)) return catalog_.TokenWith(*secret);
  Fail(ErrorKind::kUnknownCaller,
       "send a token as 'Authorization: Bearer TOKEN', as the Basic password, or with --token; ingot token create "
       "makes one");
}

AccessToken Gate::Identify(const HttpRequest& request) {
  const std::optional<std::string> authorization = request.Header("authorization");
  // A browser that was once given a password sends it for any site's pages.
  if (authorization && BasicPasswordOf(*authorization) && IsForOtherSite(request))
    Fail(ErrorKind::kDenied, "a page of another site must send its token as 'Authorization: Bearer TOKEN'");
  if (authorization || needs_token_) return Identify(authorization);
  RefuseOtherSites(request);
  return {.name = CallerWithoutToken(request.endpoints)};
}

AccessToken Gate::Admit(const HttpRequest& request) {
  AccessToken token = Identify(request);
  if (token.id.empty() && token.name != LocalCaller() && !Trusts(request.endpoints)) {
    Fail(ErrorKind::kUnknownCaller,
         "without a token, another user than the server's may only send data; the server's user makes a token with "
         "ingot token create, and it goes in --token or 'Authorization: Bearer TOKEN'");
  }
  return token;
}

std::string Gate::CallerWithoutToken(const Endpoints& connection) {
  return UserIfKnown(connection).transform(CallerOfUser).value_or("no token");
}

Rights Gate::RightsOf(const AccessToken& token) const {
  return {token.scope >= TokenScope::kWrite, token.Confinement(), options_.readable_folders,
          token.scope == TokenScope::kAdmin, CallerOfToken(token)};
}

void Gate::RefuseOtherSites(const HttpRequest& request) const {
  const std::string host = Lower(request.Header("host").value_or(""));
  const std::string name = host.substr(0, host.find(':'));
  const auto is_it = [&](const std::string& allowed) { return EqualsIgnoringCase(allowed, name); };
  // A site can point its own name at this address, and its pages then count as the server's.
  if (!IsLocalName(host) && !is_it(options_.listen) && std::ranges::none_of(options_.host_names, is_it)) {
    Fail(ErrorKind::kDenied, "without a token, the server answers to the name {} only if it is given with --allow-host",
         name);
  }
  if (IsForOtherSite(request))
    Fail(ErrorKind::kDenied, "a page of another site may not use this server without a token");
}

bool IsLoopback(const std::string& host) {
  return host == "localhost" || host == "::1" || (IsIpv4(host) && host.starts_with("127."));
}

}  // namespace ingot
