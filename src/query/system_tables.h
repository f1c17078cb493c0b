#pragma once

#include <string>
#include <vector>

#include "catalog/catalog.h"

namespace ingot {

// A table of the `system` namespace as it is now.
struct SystemTable {
  struct Field {
    std::string name;
    // A TIMESTAMP's cells are epoch milliseconds, a BOOLEAN's 0 or 1, and a list's text with a line for each item.
    std::string type;
  };

  std::vector<Field> columns;
  std::vector<Row> rows;
};

// Fails with kNotFound.
SystemTable ReadSystemTable(const std::string& name, const Snapshot& snapshot, Database& database);

}  // namespace ingot
