#include "intake/protocols/request_body.h"

#include <snappy-c.h>

#include <array>

#include "base/core/limits.h"

namespace ingot {

void RequestBody::Expect(size_t bytes) {
  if (bytes <= charged_) return;
  try {
    if (bytes > kRequestBytesMax) {
      Fail(ErrorKind::kLimit, "the request is larger than {} MiB, which is the limit, also after decompression",
           kRequestBytesMax >> 20);
    }
    memory_.Grow(bytes - charged_);
  } catch (const Error&) {
    // At once, as the rest of the request may take long to arrive.
    std::string().swap(bytes_);
    memory_.Resize(0);
    throw;
  }
  // Room that is not written to takes no memory, whereas doubling would leave a trail of copies.
  constexpr size_t kSmallBytes = 1 << 20;
  const bool is_growing = std::exchange(charged_, bytes) > 0;
  if (bytes > bytes_.capacity()) bytes_.reserve(is_growing && bytes > kSmallBytes ? kRequestBytesMax : bytes);
}

void RequestBody::Append(std::string_view bytes) {
  Expect(bytes_.size() + bytes.size());
  bytes_ += bytes;
}

void RequestBody::Decompress(Compression compression) {
  if (compression == Compression::kNone) return;
  const std::string compressed = std::exchange(bytes_, {});
  charged_ = 0;
  const std::unique_ptr<ByteStream> content = OpenBytes(compressed, compression);
  std::array<char, 64 << 10> buffer;
  while (const size_t count = content->Read(buffer)) Append({buffer.data(), count});
}

void RequestBody::UndoSnappy() {
  // Three bytes stand for at most 64.
  constexpr size_t kGrowthMax = 22;
  const std::string compressed = std::exchange(bytes_, {});
  charged_ = 0;
  size_t size = 0;
  bool is_valid = snappy_uncompressed_length(compressed.data(), compressed.size(), &size) == SNAPPY_OK &&
                  size <= kGrowthMax * compressed.size();
  if (is_valid) {
    Expect(size);
    bytes_.resize(size);
    is_valid = snappy_uncompress(compressed.data(), compressed.size(), bytes_.data(), &size) == SNAPPY_OK;
  }
  if (!is_valid) Fail(ErrorKind::kInvalid, "the body is damaged, or is not compressed in Snappy's block format");
}

}  // namespace ingot
