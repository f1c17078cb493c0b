// A byte that chooses the signal and protobuf or JSON, and a request.
#include "testing/support/fuzzed_protocol.h"

namespace ingot {

void Fuzz(std::string_view input) {
  const std::array signals = {&OtlpLogs(), &OtlpTraces(), &OtlpMetrics()};
  const size_t choice = TakeChoice(input, 2 * signals.size());
  FuzzRequest(*signals.at(choice / 2), {.headers = {{"content-type", choice % 2 == 1 ? kJsonType : kProtobufType}}},
              input);
}

}  // namespace ingot
