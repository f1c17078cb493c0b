#pragma once

#include "query/result.h"
#include "query/session.h"

namespace ingot {

// Executes a planned statement, and gives its result to `sink` in the form that it asks for.
void FeedResult(Session& session, duckdb::unique_ptr<duckdb::SQLStatement> statement, ResultSink& sink);

}  // namespace ingot
