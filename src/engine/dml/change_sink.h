#pragma once

#include "engine/dml/changes.h"
#include "engine/dml/write.h"
#include "storage/catalog/erasures.h"
#include "storage/writer/table_writer.h"

namespace ingot {

// Takes the result of a query for changes, enforces the constraints that it reports on, and writes the rows.
class ChangeSink {
 public:
  // Unless the plan is `guarded`, a row that breaks a constraint fails the write with kData. Without a run, nothing is
  // written.
  ChangeSink(Session& session, const Table& target, Run* run, bool skips_conflicts, bool guarded);

  void Add(duckdb::DataChunk& chunk);

  // The same as a ChunkPreparer, for a plan that is not guarded and a target without a key. Its first part is
  // thread-safe.
  std::function<void()> Prepare(duckdb::DataChunk& chunk);

  // The rows, ready to commit; or nothing, if the session now has new failures and the query must run without them.
  std::optional<TableWrite> Finish();

  const RowCounts& counts() const { return counts_; }

 private:
  bool Accept(duckdb::DataChunk& chunk, size_t row);
  bool HasErasedKey(duckdb::DataChunk& chunk, size_t row) const;
  void Refuse(duckdb::DataChunk& chunk, size_t row, const std::string& violation);
  std::string Show(duckdb::DataChunk& chunk, size_t row, bool key_only) const;
  std::function<void()> PrepareWriting(duckdb::DataChunk& chunk);

  Session& session_;
  const Table& target_;
  ChangeColumns columns_;
  std::optional<TableWriter> writer_;
  bool skips_conflicts_;
  bool guarded_;
  std::optional<Tombstones> erased_keys_;  // If it skips conflicts: the resend of an erased row is still a repeat.
  RowFailures violations_;
  RowCounts counts_;
};

}  // namespace ingot
