#pragma once

#include "query/engine.h"
#include "query/result.h"
#include "sql/statement.h"

// SHOW and DESCRIBE.
namespace ingot {

void Show(Engine& engine, const Snapshot& snapshot, const ShowAll& statement, ResultSink& sink);
void Show(Engine& engine, const Snapshot& snapshot, const ShowCreate& statement, ResultSink& sink);
void Show(Engine& engine, const Snapshot& snapshot, const Describe& statement, ResultSink& sink);

}  // namespace ingot
