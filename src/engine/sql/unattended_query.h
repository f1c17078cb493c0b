#pragma once

#include "engine/sql/tokenizer.h"
#include "storage/catalog/definitions.h"

namespace ingot {

// For the query of an alert, which runs for no caller. Fails if it, or a view below it, reads a file or the query log.
// Returns whether only a change to the lake's tables can change its answer.
bool CheckUnattendedQuery(const Definitions& definitions, SqlText query);

}  // namespace ingot
