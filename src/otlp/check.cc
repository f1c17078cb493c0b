#include "otlp/check.h"

#include <utility>

#include "base/limits.h"

namespace ingot {
namespace {

// The offsets and numbers of a row, however empty.
constexpr int64_t kBytesOfAnyRow = 200;

RequestSize CheckMessage(const MessageSchema& schema, std::string_view message, int depth) {
  if (depth > kOtlpDepthMax) Fail(ErrorKind::kInvalid, "it is nested more than {} messages deep", kOtlpDepthMax);
  RequestSize size;
  int64_t own_bytes = std::ssize(message);
  WireField field;
  for (WireReader reader(message); reader.Next(field);) {
    const FieldSchema* known = schema.Find(field.number);
    if (known == nullptr) continue;
    if (known->repeated && known->IsPacked(field)) {
      for (WireReader items(field.bytes); !items.AtEnd();) items.TakeNumber(known->wire_type);
    } else if (field.type != known->wire_type) {
      Fail(ErrorKind::kInvalid, "{}.{} has the wrong wire type", schema.name, known->name);
    } else if (known->message != nullptr) {
      RequestSize part = CheckMessage(*known->message, field.bytes, depth + 1);
      if (!known->holds_records) continue;
      if (known->message->is_record) part = {1, std::ssize(field.bytes) + kBytesOfAnyRow};
      size.records += part.records;
      size.row_bytes += part.row_bytes;
      own_bytes -= std::ssize(field.whole);
    }
  }
  size.row_bytes += size.records * own_bytes;
  return size;
}

}  // namespace

RequestSize CheckRequest(Signal signal, std::string_view request) {
  try {
    return CheckMessage(RequestSchema(signal), request, 0);
  } catch (const Error& error) {
    Fail(error.kind(), "this is not a valid OTLP request for {}s: {}", kSignalNames.at(std::to_underlying(signal)),
         error.what());
  }
}

}  // namespace ingot
