#include "segment/arrow_import.h"

#include <arrow/c/bridge.h>

#include "segment/arrow_errors.h"

namespace ingot {

Batch ImportBatch(ArrowArray& array, ArrowSchema& schema) { return OrFail(arrow::ImportRecordBatch(&array, &schema)); }

}  // namespace ingot
