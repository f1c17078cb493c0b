#include "ingest/request_body.h"

#include <array>

#include "base/limits.h"

namespace ingot {

void RequestBody::CheckSize(size_t bytes) {
  if (bytes <= kRequestBytesMax) return;
  Fail(ErrorKind::kLimit, "the request is larger than {} MiB, which is the limit, also after decompression",
       kRequestBytesMax >> 20);
}

void RequestBody::Append(std::string_view bytes) {
  try {
    CheckSize(bytes_.size() + bytes.size());
    memory_.Grow(bytes.size());
  } catch (const Error&) {
    // At once, as the rest of the request may take long to arrive.
    std::string().swap(bytes_);
    memory_.Resize(0);
    throw;
  }
  bytes_ += bytes;
}

void RequestBody::Decompress(Compression compression) {
  if (compression == Compression::kNone) return;
  const std::string compressed = std::exchange(bytes_, {});
  const std::unique_ptr<ByteStream> content = OpenBytes(compressed, compression);
  std::array<char, 64 << 10> buffer;
  while (const size_t count = content->Read(buffer)) Append({buffer.data(), count});
}

}  // namespace ingot
