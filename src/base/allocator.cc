#include "base/allocator.h"

#include <dlfcn.h>
#include <malloc.h>
// Replaces operator new for every library: planning and encoding make many small objects.
#include <mimalloc-new-delete.h>
#include <zstd.h>

#include <cstdlib>
#include <memory>

// Arrow makes a zstd context for each Parquet page, and making one asks the processor what it can do, which in a
// virtual machine takes longer than compressing a small page. These two stand in for the library's own, and keep one
// context for each thread.
namespace {

template <typename Function>
Function* OfLibrary(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

struct FreeContext {
  void operator()(ZSTD_CCtx* context) const {
    static auto* const kFree = OfLibrary<decltype(ZSTD_freeCCtx)>("ZSTD_freeCCtx");
    kFree(context);
  }
};

thread_local std::unique_ptr<ZSTD_CCtx, FreeContext> spare_context;

}  // namespace

ZSTD_CCtx* ZSTD_createCCtx() {
  static auto* const kCreate = OfLibrary<decltype(ZSTD_createCCtx)>("ZSTD_createCCtx");
  return spare_context ? spare_context.release() : kCreate();
}

size_t ZSTD_freeCCtx(ZSTD_CCtx* cctx) {
  if (cctx == nullptr) return 0;
  spare_context.reset(cctx);
  return ZSTD_CCtx_reset(cctx, ZSTD_reset_session_and_parameters);
}

namespace ingot {

void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // One heap for all buffers, so that what one frees another can use.
  setenv("ARROW_DEFAULT_MEMORY_POOL", "system", /*overwrite=*/0);
}

}  // namespace ingot
