#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/query/engine.h"
#include "engine/query/result.h"
#include "engine/scan/scan_stats.h"
#include "engine/sql/plan_options.h"
#include "engine/sql/tokenizer.h"

// Queries, for the parts that do not see DuckDB. Positions in errors are offsets from that of the SqlText.
namespace ingot {

// A SELECT, or EXPLAIN of one.
ScanStats RunQuery(Engine& engine, const Snapshot& snapshot, SqlText sql, ResultSink& sink,
                   const Arguments& parameters = {}, const TailReader& read_tail = nullptr);

// For Ingot's own queries. BLOBs come as their bytes.
void ForEachRow(Engine& engine, const Snapshot& snapshot, const std::string& sql,
                const std::function<void(ResultRow)>& visit);
int64_t QueryInteger(Engine& engine, const Snapshot& snapshot, const std::string& sql);

// Fails as the query would before it reads a row.
std::vector<ResultColumn> CheckQuery(Engine& engine, const Snapshot& snapshot, SqlText sql,
                                     const Arguments& parameters = {});

// Whether it aggregates with neither groups nor HAVING, and so gives one row whatever it reads.
bool IsOneTotal(Engine& engine, const Snapshot& snapshot, SqlText sql);

// Those of a table that is to hold its result, without the system columns that a `*` brings.
std::vector<Column> ColumnsToHold(Engine& engine, const Snapshot& snapshot, SqlText sql, const Arguments& parameters);

// By id, through views.
std::vector<int64_t> TablesReadBy(Engine& engine, const Snapshot& snapshot, SqlText sql, const Arguments& parameters);

// Fails unless `condition` is a BOOLEAN made of the table's own columns alone.
void CheckCondition(Engine& engine, const Snapshot& snapshot, const Table& table, SqlText condition);

// The catalog's spelling of a column's type. Fails if a segment cannot hold it exactly.
std::string StorableType(Engine& engine, SqlText type);

}  // namespace ingot
