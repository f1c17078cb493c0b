#pragma once

#include <cstdint>
#include <vector>

#include "storage/catalog/sources.h"

namespace ingot {

// Those that hide their fragments, of which each has at most one. A message that began in another file is cut back to
// its fragment there when the file that completed it is retracted.
std::vector<Supersession> SupersessionsInForce(Database& database, int64_t table_id, const Retractions& retractions);

}  // namespace ingot
