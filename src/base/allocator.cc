#include "base/allocator.h"

#include <malloc.h>
#include <mimalloc.h>

#include <cstdlib>

// Replaces operator new for every library: planning and encoding make many small objects. A sanitizer needs its own.
#ifndef INGOT_SANITIZED
#include <mimalloc-new-delete.h>
#endif

namespace ingot {

void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  mi_option_set(mi_option_purge_delay, 5000);
  // Arrow's own allocator crashes once the thread that loaded it has ended.
  setenv("ARROW_DEFAULT_MEMORY_POOL", "system", /*overwrite=*/1);
}

}  // namespace ingot
