#pragma once

#include "refine/books/doomed_rows.h"

namespace ingot {

// The texts of the erased rows that stand for the person, and so must also go from what stays. Such a value is one that
// the condition names or looks at, a cell of a table that is kept by hand, one that SQL has computed from those, one
// that has been copied beside another's key, or one that a statement on record quotes. And no original row that stays
// has it, nor any definition.
struct ErasedValues {
  std::vector<std::string> all;
  // The first so many are to go from all tables that are made from others, and these from those below the erased rows.
  size_t named = 0;
  size_t of_tables = 0;
  std::vector<std::string> warnings;  // Of the values that stay.
};

// Whether a table's lines are only copies of the rows of the one that is erased from.
bool HasOnlyCopies(const ErasureScope& scope, const Table& table);

ErasedValues FindErasedValues(const ErasureScope& scope, const DoomedRows& doomed);

}  // namespace ingot
