#include "server/grpc_server.h"

#include <dlfcn.h>

namespace ingot {

std::unique_ptr<GrpcServer> StartGrpcServer(IngestFront& front, const ServerOptions& options) {
  // Found beside the program, or where it was built.
  void* module = dlopen("libingot_grpc.so", RTLD_NOW);
  void* entry = module != nullptr ? dlsym(module, "IngotNewGrpcServer") : nullptr;
  if (entry == nullptr)
    Fail(ErrorKind::kUnavailable, "cannot load the gRPC server, which belongs beside the program: {}", dlerror());
  return std::unique_ptr<GrpcServer>(reinterpret_cast<decltype(&IngotNewGrpcServer)>(entry)(front, options));
}

}  // namespace ingot
