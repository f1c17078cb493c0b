#pragma once

#include <map>
#include <set>
#include <string>

#include "engine/query/engine.h"
#include "refine/books/scrubber.h"
#include "storage/writer/run.h"

// What an erasure does to the lake's own records: of runs, rejects, sources and queries.
namespace ingot {

struct RecordClues {
  const Scrubber& values;
  // By the tid of a statement: the cells of the erased rows that it brought as constants.
  std::map<std::string, std::set<std::string>> inserted_cells;
  // An error may quote any part of a row. These are the runs that set an erased row aside, and the tables whose failed
  // runs may have met one.
  std::set<std::string> rejecting_tids;
  std::set<int64_t> table_ids;
};

// Calls `visit` with each piece in quotes of the SQL and the errors that the catalog has.
void ForEachQuotedPiece(Database& database, const std::function<void(const std::string&)>& visit);

// Returns how many records change. The caller keeps the janitor from archiving meanwhile.
int64_t ScrubRecords(const RunServices& services, Engine& engine, int64_t erasure_id, const RecordClues& clues,
                     bool dry_run);

}  // namespace ingot
