#pragma once

#include <set>
#include <string>

#include "storage/catalog/erasures.h"
#include "storage/writer/run.h"

namespace ingot {

// A file in memory, as rows of a bronze table. A row's number is that of its first record, and becomes its
// `origin_row`.
struct FileToKeep {
  std::string name;
  std::string_view bytes;
  Layout layout;
  std::set<int64_t> continuing_lines;  // Each goes into the row of the line before it.
};

// The numbers of the rows that have been erased before.
std::set<int64_t> ErasedRowsOf(const FileToKeep& file, const Tombstones& tombstones);

// Adds all its rows but `left_out` to the run's commit, as the next version of its name.
void KeepFile(Database& database, Run& run, const Snapshot& snapshot, const Table& table, const FileToKeep& file,
              const std::set<int64_t>& left_out);

}  // namespace ingot
