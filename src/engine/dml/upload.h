#pragma once

#include <functional>
#include <set>
#include <string>

#include "engine/dml/write.h"
#include "engine/query/sheet.h"

namespace ingot {

// Rows that a program sends, with their columns by name.
struct Upload {
  enum class OnConflict { kFail, kSkip, kUpdate };

  std::string table;
  std::string body;
  bool is_arrow = false;  // An IPC stream, or else a JSON object on each line.
  OnConflict on_conflict = OnConflict::kFail;
  // If it is set, the body is neither, and this reads it.
  std::function<Sheet(Engine&, const Table&, std::string_view body)> read_sheet;
};

// For Upload::read_sheet: as `ingot load` reads a file, but the table must have all its columns.
Sheet ReadPostedCsv(const SheetOptions& options, Engine& engine, const Table& table, std::string_view body);

// As ExecuteWrite. `check_origins` is given the tids that the rows name as their origin, and may fail.
WriteResult ExecuteUpload(Engine& engine, const Snapshot& snapshot, const Upload& upload, Run& run,
                          const std::function<void(const std::set<std::string>&)>& check_origins);

}  // namespace ingot
