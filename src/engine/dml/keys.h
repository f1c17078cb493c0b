#pragma once

#include "engine/query/session.h"

namespace ingot {

struct KeyColumnMatch {
  std::string key_column;
  std::string rows_column;  // Has the key column's type.
};

// A condition on a keyed table that holds for every row whose key columns equal those of some row in `rows_sql`: each
// lies between the least and the greatest there. Null if `matches` is empty.
ExpressionPtr KeyRange(Session& session, const std::string& rows_sql, std::span<const KeyColumnMatch> matches);

enum class KeyConflict : int32_t { kNone, kExists, kRepeated };

// Runs a planned query for changes to a keyed table. Returns a planned query for the same rows in the same order, with
// a KeyConflict as its last column. Of the rows with one key that break no constraint, the first has none: by
// their origin if it `goes_by_origin`, and otherwise as they come.
QueryPtr WithKeyConflicts(Session& session, const Table& target, QueryPtr changes, bool goes_by_origin);

}  // namespace ingot
