#pragma once

#include "segment/encoder.h"

struct ArrowArray;
struct ArrowSchema;

namespace ingot {

// Takes over both structs of Arrow's C interface. Apart, so that no file needs both DuckDB's headers and Arrow's.
Batch ImportBatch(ArrowArray& array, ArrowSchema& schema);

}  // namespace ingot
