#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "engine/sql/duck.h"

namespace ingot {

// The input rows on which a guarded statement has failed, by row id, each with its first error.
class RowFailures {
 public:
  // Thread-safe. Fails with kLimit past kRejectsPerRunMax.
  void Note(int64_t row_id, const std::string& error);

  // Notes each row in a value of kRowIds. False if it holds none.
  bool Note(const duckdb::Value& row_ids, const std::string& error);

  // Whether a row has been noted since the last SetAside. Thread-safe.
  bool HasNew() const;

  // Whether another row would be one too many.
  bool IsFull() const;

  // Between queries: from now on, guarded scans leave out the rows noted so far.
  void SetAside();

  const std::map<int64_t, std::string>& set_aside() const { return set_aside_; }

 private:
  std::map<int64_t, std::string> set_aside_;
  mutable std::mutex mutex_;
  std::map<int64_t, std::string> new_;  // Guarded by mutex_.
};

}  // namespace ingot
