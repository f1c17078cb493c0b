#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/query/engine.h"

namespace ingot {

struct TextLine {
  std::string text;             // Valid UTF-8, without a carriage return.
  std::string_view eol = "\n";  // What a cell gets in which the line ends.
};

struct CsvDialect {
  char separator = ',';
  std::string quote = "\"";  // These two may be empty.
  std::string escape = "\"";
};

struct CsvRecord {
  int64_t line = 0;  // Both count from 1.
  int64_t last_line = 0;
  // None if the record has a quote that does not end its cell, or more cells than were allowed.
  std::vector<std::string> cells;
};

// Parses lines with DuckDB's reader. An empty line is a record of one empty cell.
void ReadCsvRecords(Engine& engine, std::span<const TextLine> lines, const CsvDialect& dialect, size_t cells_max,
                    const std::function<void(CsvRecord&)>& visit);

}  // namespace ingot
