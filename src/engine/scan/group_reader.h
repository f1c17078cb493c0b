#pragma once

#include <duckdb/planner/table_filter_state.hpp>
#include <memory>
#include <vector>

#include "engine/scan/open_group.h"

namespace ingot {

class ReplacedRows;

// What DuckDB wants of a scan.
struct ScanRequest {
  std::vector<duckdb::column_t> columns;
  duckdb::vector<duckdb::LogicalType> types;
  std::vector<size_t> outputs;                                         // Places in `columns`.
  std::vector<std::pair<size_t, const duckdb::TableFilter*>> filters;  // Likewise.
  bool latest_first = false;                                           // The order of the rows is then free.
  const WordCondition* words = nullptr;  // That the filters on a bronze table's lines need, if any do.

  // Of a keyed table, each unless it is null: the keys that are wanted, and the rows that are not, beside deletions.
  const KeySet* keys = nullptr;
  const ReplacedRows* replaced = nullptr;
  // The places in `columns` of what those need.
  std::vector<size_t> key_places;
  size_t serial_place = 0;
  size_t deleted_place = 0;
};

// One thread's reading of one row group after another. It applies the filters, and decodes a column only once a row
// that has passed so far needs it.
class GroupReader {
 public:
  GroupReader(const ScanRequest& request, duckdb::ClientContext& context);

  // `segment` must last until the next call.
  void Start(OpenSegment& segment, int group);

  // False at the group's end.
  bool Next(duckdb::DataChunk& output);

 private:
  struct Filter {
    size_t place;
    const duckdb::TableFilter* condition;
    std::unique_ptr<duckdb::TableFilterState> state;
    bool is_needed = true;        // In this group.
    std::vector<uint8_t> passes;  // For each distinct value of this group, once they have been tried.
  };

  void TakeSlice();
  size_t Choose(duckdb::SelectionVector& chosen);
  std::vector<uint64_t> HashKeysOfGroup();
  size_t KeepWantedKeys(duckdb::SelectionVector& chosen);
  size_t KeepCurrent(duckdb::SelectionVector& chosen, size_t count);
  size_t KeepWithWords(duckdb::SelectionVector& chosen, size_t count);
  size_t Apply(Filter& filter, duckdb::SelectionVector& chosen, size_t count);
  void TryDistinctValues(Filter& filter, const GroupColumn& column);
  const GroupColumn& ColumnAt(size_t place);
  duckdb::Vector& ValuesAt(size_t place);
  // The same, but only the chosen rows are sure to have their values.
  duckdb::Vector& ValuesAt(size_t place, const duckdb::SelectionVector& chosen, size_t count);
  bool IsBuiltRowByRow(size_t place, size_t count) const;

  const ScanRequest& request_;
  duckdb::ClientContext& context_;
  std::vector<Filter> filters_;
  size_t plain_filters_ = 0;  // The first ones, which call no function.

  OpenSegment* segment_ = nullptr;
  int group_ = 0;
  std::optional<OpenGroup> open_;
  std::vector<std::shared_ptr<const GroupColumn>> columns_;
  size_t unread_begin_ = 0;
  size_t unread_end_ = 0;
  size_t slice_rows_ = 0;
  std::span<const uint32_t> rows_with_keys_;
  std::vector<uint8_t> rows_with_words_;
  bool has_replaced_rows_ = false;
  bool has_deletions_ = false;

  size_t first_row_ = 0;
  size_t rows_ = 0;
  duckdb::DataChunk slice_;
  std::vector<bool> is_shown_;
};

}  // namespace ingot
