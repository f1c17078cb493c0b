// A byte that chooses JSON, protobuf, or protobuf that is yet to be compressed, and a push.
#include <snappy-c.h>

#include "testing/support/fuzzed_protocol.h"

namespace ingot {

void Fuzz(std::string_view input) {
  const size_t choice = TakeChoice(input, 3);
  std::string body(input);
  if (choice == 2) {
    size_t bytes = snappy_max_compressed_length(input.size());
    body.resize(bytes);
    snappy_compress(input.data(), input.size(), body.data(), &bytes);
    body.resize(bytes);
  }
  FuzzRequest(LokiPush(), {.headers = {{"content-type", choice == 0 ? kJsonType : kProtobufType}}}, body);
}

}  // namespace ingot
