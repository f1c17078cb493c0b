#include "base/allocator.h"

#include <malloc.h>
// Replaces operator new for every library: planning and encoding make many small objects.
#include <mimalloc-new-delete.h>

#include <cstdlib>

namespace ingot {

void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // One heap for all buffers, so that what one frees another can use.
  setenv("ARROW_DEFAULT_MEMORY_POOL", "system", /*overwrite=*/0);
}

}  // namespace ingot
