#pragma once

#include <netdb.h>

#include <string>

namespace ingot {

// The socket of `type` that `open` gives for the first of the host's addresses that it can. `open` fails with -1 and
// errno. Fails with kAlreadyExists if the port is taken, and else with kUnavailable.
int ListenAt(const std::string& host, int port, int type, int (*open)(const addrinfo&));

}  // namespace ingot
