#pragma once

#include "engine/sql/duck.h"

// What a syntax tree needs so that DuckDB rounds no number unasked. The rest is in engine/query/unrounded_decimals.h.
namespace ingot {

// Of two values: the first, in a type that also has the places of the second.
constexpr auto kWithPlacesOfFunction = "__ingot_with_places_of";

// For the query of a WITH RECURSIVE, once it is planned.
void AvoidRecursionFaults(QueryPtr& query);

}  // namespace ingot
