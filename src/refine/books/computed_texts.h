#pragma once

#include "refine/books/doomed_rows.h"

namespace ingot {

// The texts that the SQL below the doomed rows computes from single rows, as `split_part(email, '@', 1)` does. Each
// call of a function or of || in that SQL is tried on each table that has its columns.
class ComputedTexts {
 public:
  // Both must outlive it.
  ComputedTexts(const ErasureScope& scope, const DoomedRows& doomed);

  // What the doomed rows give, by the calls that read one of some columns or keys.
  std::set<std::string> OfDoomedRows(const std::set<std::string>& names) const;

  // Those of some texts that a row gives which stays, and has neither that text nor one of `values`. Each is in lower
  // case, with its call.
  std::map<std::string, std::string> OfOtherRows(const std::set<std::string>& texts,
                                                 std::vector<std::string> values) const;

 private:
  struct Call {
    std::string sql;
    std::set<std::string> names;
    size_t place;  // Of the holding.
  };

  const ErasureScope& scope_;
  const DoomedRows& doomed_;
  std::vector<Call> calls_;
};

// What an expression may refer to columns and keys by, in lower case.
std::set<std::string> NamesIn(const std::string& expression);

}  // namespace ingot
