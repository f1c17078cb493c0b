#pragma once

#include <set>
#include <string>

#include "engine/query/engine.h"
#include "refine/books/scrubber.h"

namespace ingot {

// Tells one customer from the others in a table, given a condition for some of that one's rows. Of the columns that the
// condition names, the one with the most values says whose a row is.
class OtherCustomers {
 public:
  OtherCustomers(Engine& engine, const Snapshot& lake, const Table& table, const std::string& condition);

  // For the rows of any table that has that column.
  const std::string& own_condition() const { return own_condition_; }

  // Another's name that a line or a path has, if any.
  std::optional<std::string> NameIn(const std::string& text) const;

  // Without others' names and numbers, and without comments.
  std::string Anonymous(const std::string& sql) const;

 private:
  std::string column_;
  std::string own_condition_;
  std::set<std::string> ids_;    // What the others have in that column.
  std::set<std::string> names_;  // Their texts in it, and in each column in which no two customers have the same.
  std::optional<Scrubber> scrubber_;
};

}  // namespace ingot
