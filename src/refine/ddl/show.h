#pragma once

#include "engine/query/engine.h"
#include "engine/query/result.h"
#include "engine/sql/statement.h"

// SHOW, DESCRIBE and EXPLAIN MATERIALIZED VIEW.
namespace ingot {

void Show(Engine& engine, const Snapshot& snapshot, const ShowAll& statement, ResultSink& sink);
void Show(Engine& engine, const Snapshot& snapshot, const ShowCreate& statement, ResultSink& sink);
void Show(Engine& engine, const Snapshot& snapshot, const ExplainView& statement, ResultSink& sink);
void Show(Engine& engine, const Snapshot& snapshot, const Describe& statement, ResultSink& sink);

}  // namespace ingot
