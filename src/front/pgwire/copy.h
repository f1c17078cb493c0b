#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/query/sheet.h"
#include "engine/sql/tokenizer.h"

// COPY … FROM STDIN. Unlike a load it takes nothing by its looks: the data means what it does to PostgreSQL.
namespace ingot::pgwire {

struct CopyFrom {
  std::string table;
  std::vector<std::string> columns;  // All, if it is empty.
  bool is_csv = false;
  bool has_header = false;
  bool matches_header = false;
  std::string delimiter;
  std::string null;
  std::string quote;
  std::string escape;
};

// For a statement that begins with COPY. It refuses the forms that Ingot lacks.
CopyFrom ParseCopy(std::span<const Token> tokens);

std::vector<Column> ColumnsToCopy(const CopyFrom& copy, const Table& table);

Sheet ReadCopyData(const CopyFrom& copy, Engine& engine, const Table& table, std::string_view data);

}  // namespace ingot::pgwire
