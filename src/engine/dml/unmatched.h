#pragma once

#include "engine/dml/write.h"
#include "engine/query/session.h"
#include "engine/sql/table_resolver.h"

namespace ingot {

// Finds the rows of a task's window that an inner join would drop for lack of a partner in another table.
class UnmatchedRows {
 public:
  // All must outlive it. Fails if the statement has such a join, and they cannot be told.
  UnmatchedRows(Session& session, const WriteRequest& request);

  // False only if there is none.
  bool MayExist(const InputHandling& input);

  // Notes them among the session's failures. `input` is guarded.
  void Note(const InputHandling& input);

  // Whether a failure is one of those.
  bool IsOwn(const std::string& error) const;

 private:
  // A query for the rows that one join drops.
  struct Probe {
    QueryPtr query;
    std::string error;
  };

  Session& session_;
  const StatementContext& context_;
  std::vector<Probe> probes_;
};

}  // namespace ingot
