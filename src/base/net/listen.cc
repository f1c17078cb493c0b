#include "base/net/listen.h"

#include <cerrno>
#include <system_error>

#include "base/core/error.h"
#include "base/net/http.h"

namespace ingot {

int ListenAt(const std::string& host, int port, int type, int (*open)(const addrinfo&)) {
  const addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = type};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
    Fail(ErrorKind::kUnavailable, "cannot listen on {}: no such address", HostAndPort(host, port));
  int descriptor = -1;
  int code = 0;
  for (const addrinfo* address = found; address != nullptr && descriptor < 0 && code != EADDRINUSE;
       address = address->ai_next) {
    descriptor = open(*address);
    code = descriptor < 0 ? errno : 0;
  }
  freeaddrinfo(found);
  if (descriptor >= 0) return descriptor;
  Fail(code == EADDRINUSE ? ErrorKind::kAlreadyExists : ErrorKind::kUnavailable, "cannot listen {}on {}: {}",
       type == SOCK_DGRAM ? "for UDP " : "", HostAndPort(host, port), std::generic_category().message(code));
}

}  // namespace ingot
