#pragma once

#include "engine/query/session.h"
#include "engine/query/sheet.h"

namespace ingot {

// A sheet's rows with the given columns, of which those that it lacks are NULL. Fails with kInvalid, and names the
// cells, if any does not fit its type exactly or could mean two values, or if a row is the total of others.
RowSet ValuesOf(Session& session, const Sheet& sheet, const ResultHeader& header);

// Where no table gives them: the sheets' columns by name, each with the narrowest type that holds all its cells.
ResultHeader ColumnsOf(std::span<const Sheet> sheets);

}  // namespace ingot
