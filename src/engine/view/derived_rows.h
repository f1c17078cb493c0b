#pragma once
// Rows of a view or of a state, held between the queries of a refresh. They have the table's own columns and its
// bucket, then `tid` and `origin_row`. Those that are stored have their id and their serial after these.

#include "engine/dml/write.h"
#include "engine/query/session.h"
#include "storage/writer/table_writer.h"

namespace ingot {

// A session's, for as long as that lasts.
struct HeldRows {
  std::string sql;  // It can stand in FROM.
  const RowSet* set = nullptr;

  size_t size() const { return set == nullptr ? 0 : set->data->Count(); }
};

HeldRows Hold(Session& session, RowSet rows);

// Without its key.
inline std::span<const Column> OwnColumnsOf(const Table& table) {
  return std::span(table.columns).first(table.columns.size() - 2);
}

class DerivedRows {
 public:
  // The rows of a state go into buckets by their first `key_count` columns. Those of a view go by what they stem from.
  DerivedRows(Session& session, const Table& table, size_t key_count)
      : session_(session), table_(table), key_count_(key_count), width_(OwnColumnsOf(table).size()) {}

  const Table& table() const { return table_; }
  ResultHeader Header(bool is_stored) const;

  // For a planned query that gives the table's own columns, and then the carried ones of a refresh.
  void ForEachChunk(QueryPtr planned, const ChunkVisitor& visit);
  HeldRows Collect(QueryPtr planned);

  // For Ingot's own SQL. It gives the table's own columns, `tid` and `origin_row`.
  HeldRows Collect(const std::string& sql);

  HeldRows AllStored();
  // At least those with the keys of some others, and no part of a key's rows without the rest.
  HeldRows StoredLike(std::span<const HeldRows> others);

  struct Difference {
    HeldRows rest;          // In the columns that they had.
    int64_t unmatched = 0;  // Of the rows that were to be taken away.
  };

  // Floating-point numbers match if they are close, as a sum depends on the order of adding.
  Difference Without(const HeldRows& rows, const HeldRows& taken);

  // For each of `rows`, the place of its partner among `others`, which begin with the same columns. -1 if it has none.
  std::vector<int64_t> Partners(const HeldRows& rows, const HeldRows& others, bool by_bucket);

  // A query for the columns of both that all held rows have.
  std::string Both(const HeldRows& first, const HeldRows& second) const;

  // These write what it takes to have `wanted` in place of `stored`, and no more.
  void WriteTo(Run& run) { run_ = &run; }
  void Replace(const HeldRows& stored, std::span<const HeldRows> wanted);
  void Insert(duckdb::DataChunk& rows);

  TableWrite Finish();
  const RowCounts& counts() const { return counts_; }

 private:
  // What some stored rows hand down to those that replace them.
  struct Predecessors;

  HeldRows ReadStored(const RowSet* like);
  // Each row has the place of its predecessor among `old`, or -1.
  void Write(duckdb::DataChunk& rows, const Predecessors* old, std::span<const int64_t> places, bool deletes);

  Session& session_;
  const Table& table_;
  size_t key_count_;
  size_t width_;
  Run* run_ = nullptr;
  std::optional<TableWriter> writer_;
  int64_t next_id_ = 0;
  RowCounts counts_;
};

// A condition on unqualified names: each of some columns lies between the least and the greatest of some rows.
// It leaves out those with a NULL, and may be null.
ExpressionPtr RangeOf(Session& session, const Table& table, const RowSet& rows, std::span<const size_t> columns);

}  // namespace ingot
