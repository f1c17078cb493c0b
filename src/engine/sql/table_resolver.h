#pragma once

#include <optional>
#include <string>

#include "engine/sql/plan_host.h"
#include "engine/sql/plan_options.h"
#include "engine/sql/shape.h"
#include "engine/sql/table_source.h"

namespace ingot {

// How a write's input table is read while bad rows are being found or retried.
struct InputHandling {
  int64_t table_id = 0;
  bool guarded = false;
  bool traced = false;      // Every table's rows have ids, and each row of the result lists those that it is made of.
  std::string replay_rows;  // See TableRead. They arrive at the end of the context's window.
  int64_t replay_beside_version = 0;  // The rows that the table has beside them are those up to this version.
  bool overwrites = false;            // So even under ALL VERSIONS, none of them may come after a later version.
  bool reads_replaced = false;        // The window's table has only the rows that the window's updates replace.
  bool carries_buckets = false;
  int64_t row_id_offset = 0;  // Lets a row be set aside in one reading of its table, and not in another.
};

// The moment and the rows that a table is read at.
struct ReadPoint {
  std::optional<int64_t> version;
  bool previous = false;
  bool is_named = false;  // By AS OF, even if it is CURRENT.
  bool all_versions = false;
  // The query will drop the rows up to this version, so the read need not look at them.
  std::optional<int64_t> needed_after;
  bool with_serials = false;   // Of a keyed table, as kSerialColumn.
  const Seal* seal = nullptr;  // In place of a version.
};

// Turns a table into the item of FROM that reads it, and notes the read in `facts`.
class TableResolver {
 public:
  TableResolver(PlanHost& host, const StatementContext& context, const InputHandling& input, PlanFacts& facts)
      : host_(host), context_(context), input_(input), facts_(facts) {}

  // The caller gives both results their alias.
  std::pair<TableRefPtr, Shape> Resolve(const Table& table, const ReadPoint& point);

  // The same rows as SQL that can stand in FROM. It notes nothing.
  std::string RowsSql(const Table& table, const ReadPoint& point, int64_t version);

 private:
  std::pair<TableRefPtr, Shape> ResolveSealed(const Table& table, const ReadPoint& point);
  const TaskWindow* WindowOn(const Table& table) const;
  bool IsGuarded(const Table& table) const { return input_.table_id == table.id && input_.guarded; }
  bool Replays(const Table& table) const { return input_.table_id == table.id && !input_.replay_rows.empty(); }
  int64_t PinnedVersion(const Table& table) const;
  // Up to which its stored rows count, for a read as of a version.
  int64_t StoredVersion(const Table& table, int64_t version) const;
  // As RowsSql.
  std::string RowsInHindsightSql(const Table& table, const ReadPoint& point, int64_t version);
  void ReadReplacementsInPlace(const TableState& state, VersionRange versions, TableRead& read);
  void WarnOfLosses(const Table& table, int64_t version);
  Shape ShapeOf(const Table& table, bool guarded) const;

  PlanHost& host_;
  const StatementContext& context_;
  const InputHandling& input_;
  PlanFacts& facts_;
};

// Parses what PlanHost returns for use in FROM.
TableRefPtr InternalTableRef(const std::string& from_sql);

}  // namespace ingot
