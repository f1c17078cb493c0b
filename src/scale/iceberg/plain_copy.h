#pragma once

#include <string>

#include "storage/catalog/segments.h"
#include "storage/catalog/table.h"
#include "storage/store/object_store.h"

namespace ingot {

// A shredded segment as a Parquet file that has its lines as a column, with the rows in the same places.
std::string PlainCopyOf(const ObjectStore& store, const Table& table, const Segment& segment);

}  // namespace ingot
