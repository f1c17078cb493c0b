#pragma once

#include "engine/query/session.h"

namespace ingot {

struct KeyColumnMatch {
  std::string key_column;
  size_t place;  // Of a column of some rows, which has the key column's type.
};

// Narrows a read of a keyed table to the rows whose key columns may equal those of some other rows.
class KeyLookup {
 public:
  KeyLookup(Session& session, const Table& table, const RowSet& rows, std::span<const KeyColumnMatch> matches);

  // A condition for the read: each column lies between the least and the greatest of those rows. May be null.
  ExpressionPtr Range() const { return range_ ? range_->Copy() : nullptr; }

  // For the scan that the session has added last, which must be the read's. It then finds the keys by the index.
  void ConfineLastScan() const;

 private:
  Session& session_;
  int64_t table_id_;
  ExpressionPtr range_;
  std::shared_ptr<const KeySet> keys_;  // May be null.
};

enum class KeyConflict : int32_t { kNone, kExists, kRepeated };

// Runs a planned query for changes to a keyed table. Returns a planned query for the same rows in the same order, with
// two more columns: the serial of the key's current row, if it has one, and a KeyConflict. Of the rows with one key
// that break no constraint, the first has none: by their origin if it `goes_by_origin`, and otherwise as they come.
QueryPtr WithKeyConflicts(Session& session, const Table& target, QueryPtr changes, bool goes_by_origin);

// The hashes of the keys of rows that begin with the table's own columns.
duckdb::Vector KeyHashesOf(const Table& table, duckdb::DataChunk& rows);

}  // namespace ingot
