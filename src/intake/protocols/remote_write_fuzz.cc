// A byte that chooses the version, and a request without its compression, which the fuzzer of Loki's push tries.
#include "testing/support/fuzzed_protocol.h"

namespace ingot {

void Fuzz(std::string_view input) {
  const char* proto = TakeChoice(input, 2) == 0 ? "" : ";proto=io.prometheus.write.v2.Request";
  const HttpRequest request = {
      .headers = {{"content-type", std::string(kProtobufType) + proto}, {"content-encoding", "identity"}}};
  FuzzRequest(RemoteWrite(), request, input);
}

}  // namespace ingot
