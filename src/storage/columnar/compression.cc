#include "storage/columnar/compression.h"

#define ZSTD_STATIC_LINKING_ONLY  // For the name of ZSTD_c_literalCompressionMode.
#include <zstd.h>

#include <mutex>
#include <vector>

namespace ingot {
namespace {

// Making a context asks the processor what it can do, which in a virtual machine takes longer than the work on a small
// page. Threads come and go, so the contexts are kept for all of them.
template <typename Context, Context* (*kCreate)(), size_t (*kFree)(Context*)>
class Borrowed {
 public:
  Borrowed() {
    std::unique_lock lock(Spare().mutex);
    if (!Spare().contexts.empty()) {
      context_ = std::move(Spare().contexts.back());
      Spare().contexts.pop_back();
      return;
    }
    lock.unlock();
    context_.reset(kCreate());
    if (!context_) throw std::bad_alloc();
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;

  ~Borrowed() {
    constexpr size_t kSpareMax = 16;
    const std::scoped_lock lock(Spare().mutex);
    if (Spare().contexts.size() < kSpareMax) Spare().contexts.push_back(std::move(context_));
  }

  Context* get() const { return context_.get(); }

 private:
  using Owned = std::unique_ptr<Context, std::integral_constant<size_t (*)(Context*), kFree>>;

  struct Pool {
    std::mutex mutex;
    std::vector<Owned> contexts;
  };

  // Never destroyed, as a thread may outlast main.
  static Pool& Spare() {
    static auto* const kPool = new Pool();
    return *kPool;
  }

  Owned context_;
};

// For what is too short to gain: a frame of one segment and one raw block.
void AppendRawFrame(std::string_view bytes, ByteWriter& out) {
  out.AppendFixed(uint32_t{ZSTD_MAGICNUMBER});
  out.AppendFixed(uint8_t{0x20});
  out.AppendFixed(static_cast<uint32_t>(bytes.size() | (bytes.size() << 3 | 1) << 8));
  out.Append(bytes);
}

}  // namespace

void Compress(std::string_view bytes, Effort effort, ByteWriter& out) {
  if (bytes.size() < (effort == Effort::kThorough ? 48 : 256)) return AppendRawFrame(bytes, out);
  const Borrowed<ZSTD_CCtx, ZSTD_createCCtx, ZSTD_freeCCtx> context;
  const auto set = [&](ZSTD_cParameter parameter, int value) {
    ZSTD_CCtx_setParameter(context.get(), parameter, value);
  };
  ZSTD_CCtx_reset(context.get(), ZSTD_reset_session_and_parameters);
  if (effort == Effort::kEntropy) {
    set(ZSTD_c_compressionLevel, 1);
    set(ZSTD_c_targetLength, 64);
    set(ZSTD_c_hashLog, 8);
    set(ZSTD_c_minMatch, 7);
    set(ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
  } else if (effort == Effort::kQuick) {
    // Level 1, in longer strides over the ids and hashes in which there is nothing to match. Unlike the negative levels
    // it keeps Huffman coding, which halves those.
    set(ZSTD_c_compressionLevel, 1);
    set(ZSTD_c_targetLength, 6);
    set(ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
  } else {
    set(ZSTD_c_compressionLevel, effort == Effort::kLeast ? -10 : 6);
  }
  const size_t start = out.size();
  const size_t room = ZSTD_compressBound(bytes.size());
  const size_t size = ZSTD_compress2(context.get(), out.Extend(room), room, bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  out.Truncate(start + size);
}

void Decompress(std::string_view frames, std::span<char> room) {
  const Borrowed<ZSTD_DCtx, ZSTD_createDCtx, ZSTD_freeDCtx> context;
  const size_t size = ZSTD_decompressDCtx(context.get(), room.data(), room.size(), frames.data(), frames.size());
  if (size != room.size())
    RequireIntact(false, ZSTD_isError(size) != 0 ? ZSTD_getErrorName(size) : "a part is too short");
}

}  // namespace ingot
