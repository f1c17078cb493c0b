#pragma once

#include <optional>
#include <vector>

#include "storage/catalog/commit.h"

// A transaction's statements are runs that commit together. Each is in a *step*, and each step takes a version: a
// statement that reads or writes a table which its step has written begins the next. So a key has one row in a version,
// and a row is made of older ones only. All the steps have one arrival, and no snapshot lies between them.
namespace ingot {

// In a statement's commit, stands for the version that a step will take.
constexpr int64_t VersionOfStep(int64_t step) { return (int64_t{1} << 60) + step; }

struct TransactionCommit {
  struct Statement {
    int64_t step = 0;
    Commit commit;
  };

  std::optional<Redefine> definitions;  // Stored first.
  std::vector<Statement> statements;
};

// As ApplyCommit, for all of them or none. `last` is called when all is done but to commit.
void ApplyTransaction(Database& database, const TransactionCommit& transaction, const std::function<void()>& last);

// The versions of the transaction that a version would cut in two, if there is one.
std::optional<VersionRange> TransactionAround(Database& database, int64_t version);

// Notes that the commit of `step.up_to` is of the same transaction as its table's commit before it.
void JoinTransactionPart(Database& database, Generation generation, int64_t arrival, VersionRange step);

// Of a table's commits of one arrival, those within these go on from the commit before them.
std::vector<VersionRange> TransactionPartsOf(Database& database, int64_t table_id, int64_t arrival);

}  // namespace ingot
