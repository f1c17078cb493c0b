#pragma once

#include <memory>

#include "engine/dml/write.h"
#include "engine/query/result.h"
#include "engine/query/sheet.h"

namespace ingot {

struct LoadMode {
  bool syncs = false;    // A keyed table loses the keys that the sheet lacks.
  bool appends = false;  // A plain table takes new rows although it has some that the sheet lacks.
};

// Fails unless it is a table that can be loaded in that way.
const Table& TableToLoad(const Definitions& definitions, const std::string& name, LoadMode mode);

// How a table would have to change to have a sheet's rows. All that could be wrong with them is found in making this,
// before there is a run, so that no run's record comes to quote a cell.
class LoadPlan {
 public:
  // `sheet` must outlive it. Its `erased_records` are left out, and so are the keys that have been erased.
  LoadPlan(Engine& engine, const Snapshot& snapshot, const Table& table, const Sheet& sheet, LoadMode mode,
           std::set<int64_t> erased_records);
  LoadPlan(const LoadPlan&) = delete;
  LoadPlan& operator=(const LoadPlan&) = delete;
  ~LoadPlan();

  const RowCounts& counts() const { return counts_; }
  // With those of the erased keys.
  const std::set<int64_t>& erased_records() const { return erased_records_; }
  // Of a plain table's rows, those that the sheet does not have.
  int64_t other_rows() const { return other_rows_; }
  // The table's columns that the sheet does not have.
  std::vector<std::string> MissingColumns() const;

  // The first changes, for people to read.
  TextResult Changes(int64_t count_max);

  // Adds the changes to the run's commit. Each row's origin is its record in the landing `origin_tid`.
  void Write(Run& run, const std::string& origin_tid);

 private:
  void CheckColumns() const;
  RowSet GivenRows();
  std::string AddStoredRows(const RowSet* only_keys_of);
  std::string WithoutErasedRows(const std::string& given);
  std::string KeyedChangesSql(const std::string& given, const std::string& all_given, const std::string& stored) const;
  std::string PlainChangesSql(const std::string& given, const std::string& stored);
  void FindRepeatedKeys(const std::string& given, SheetFaults& faults);
  void FindViolations(SheetFaults& faults);
  void ForEachRow(const std::string& sql, const std::function<void(const TextResult::Cells&)>& visit);
  bool IsGiven(const std::string& column) const;

  std::unique_ptr<Session> session_;
  const Table& table_;
  const Sheet& sheet_;
  LoadMode mode_;
  std::set<int64_t> erased_records_;
  std::string changes_;  // SQL that can stand in FROM.
  RowCounts counts_;
  int64_t other_rows_ = 0;
};

}  // namespace ingot
