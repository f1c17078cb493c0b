#include "storage/catalog/transactions.h"

#include <chrono>
#include <ranges>
#include <thread>

#include "storage/catalog/definition_rows.h"

namespace ingot {
namespace {

Commit WithVersions(Commit commit, int64_t first_version) {
  const auto settle = [&](int64_t& version) {
    if (version >= VersionOfStep(0)) version += first_version - VersionOfStep(0);
  };
  RunInputs& inputs = commit.totals.inputs;
  inputs.transaction_version = first_version;
  for (TableInput input : std::exchange(inputs.tables, {})) {
    settle(input.versions.after);
    settle(input.versions.up_to);
    inputs.tables.insert(input);
  }
  std::ranges::for_each(std::views::values(inputs.lookups), settle);
  for (TableWrite& write : commit.writes) {
    if (write.read_version) settle(*write.read_version);
  }
  return commit;
}

// An earlier attempt may have gone through although its reply was lost.
bool IsApplied(Database& database, const TransactionCommit& transaction) {
  if (!transaction.statements.empty())
    return CommitOfRun(database, transaction.statements.front().commit.tid).has_value();
  return !transaction.definitions || ReadDefinitions(database) == *transaction.definitions->after.definitions;
}

void ApplyStatements(Database& database, std::span<const TransactionCommit::Statement> statements) {
  const int64_t first = AllocateVersion(database);
  if (const int64_t last = first + statements.back().step; last > first) {
    database.Query("UPDATE lake SET version = $1", {last});
    database.Query("INSERT INTO transactions VALUES ($1, $2)", {last, first});
  }
  const auto began = std::chrono::steady_clock::now();
  for (const auto& [step, commit] : statements) {
    // Versions are times. If the steps outran the clock, the writes that follow would lie in the future.
    std::this_thread::sleep_until(began + std::chrono::milliseconds(step));
    ApplyAt(database, WithVersions(commit, first), first + step, [] {});
  }
}

}  // namespace

void ApplyTransaction(Database& database, const TransactionCommit& transaction, const std::function<void()>& last) {
  database.Transaction(Access::kWrite, [&] {
    if (IsApplied(database, transaction)) return;
    if (transaction.definitions)
      StoreDefinitions(database, transaction.definitions->before, transaction.definitions->after);
    if (!transaction.statements.empty()) ApplyStatements(database, transaction.statements);
    last();
  });
}

std::optional<VersionRange> TransactionAround(Database& database, int64_t version) {
  const std::vector<Row> next = database.Query(
      "SELECT first_version, last_version FROM transactions WHERE last_version > $1 ORDER BY last_version LIMIT 1",
      {version});
  if (next.empty() || next.front().Int(0) > version) return std::nullopt;
  return VersionRange{next.front().Int(0) - 1, next.front().Int(1)};
}

void JoinTransactionPart(Database& database, Generation generation, int64_t arrival, VersionRange step) {
  database.Query(R"(INSERT INTO transaction_parts VALUES ($1, $2, $3, $4, $5)
                        ON CONFLICT (table_id, arrival, generation) DO UPDATE SET last_version = $5)",
                 {generation.table_id, arrival, generation.number, step.after, step.up_to});
}

std::vector<VersionRange> TransactionPartsOf(Database& database, int64_t table_id, int64_t arrival) {
  std::vector<VersionRange> parts;
  for (const Row& row :
       database.Query("SELECT first_version, last_version FROM transaction_parts WHERE table_id = $1 AND arrival = $2",
                      {table_id, arrival}))
    parts.push_back({row.Int(0), row.Int(1)});
  return parts;
}

}  // namespace ingot
