#pragma once

#include <memory>

#include "front/server/ingest_routes.h"

namespace ingot {

// Takes syslog on one port, by TCP and by UDP. Its destructor stores what has arrived.
class SyslogServer {
 public:
  virtual ~SyslogServer() = default;

  virtual int port() const = 0;
};

// Null unless the options ask for one. `ingest` is null in a server without that role.
std::unique_ptr<SyslogServer> StartSyslogServer(Lake& lake, IngestFront* ingest, const ServerOptions& options);

}  // namespace ingot
