#pragma once

#include <memory>

#include "server/ingest_routes.h"

namespace ingot {

// OTLP's three Export services.
class GrpcServer {
 public:
  GrpcServer(IngestFront& front, const ServerOptions& options);
  GrpcServer(const GrpcServer&) = delete;
  GrpcServer& operator=(const GrpcServer&) = delete;
  // Gives the calls under way a moment to end.
  ~GrpcServer();

  int port() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
