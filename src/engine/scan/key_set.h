#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "engine/scan/scans.h"
#include "storage/columnar/footer.h"

namespace ingot {

// The hash of each row's key, given its columns in the key's order and types. Indexes store it, so it never changes.
std::vector<uint64_t> HashKeys(std::span<duckdb::Vector* const> columns, size_t rows);

// What a scan looks for: keys, by their hashes, or else rows, by their ids. Thread-safe.
class KeySet {
 public:
  explicit KeySet(std::vector<uint64_t> hashes);
  static std::shared_ptr<const KeySet> OfRowIds(std::span<const int64_t> ids);

  bool is_of_row_ids() const { return is_of_row_ids_; }

  size_t size() const { return sorted_.size(); }
  bool Includes(const KeySet& other) const {
    return is_of_row_ids_ == other.is_of_row_ids_ && std::ranges::includes(sorted_, other.sorted_);
  }

  // The rows of a group that have one of the keys, in order. `hash_rows` is called once for each group at most.
  const std::vector<uint32_t>& RowsIn(int64_t segment_id, const RowGroup& group,
                                      const std::function<std::vector<uint64_t>()>& hash_rows) const;

  // See GroupsThatMayHoldKeys. Each segment's index is read once.
  std::vector<bool> GroupsIn(const Segment& segment, const ObjectStore& store) const;

 private:
  bool is_of_row_ids_ = false;
  std::vector<uint64_t> sorted_;
  std::vector<uint64_t> marks_;  // A bit for the low end of each hash, which spares nearly all others the search.
  mutable std::mutex mutex_;     // Guards the rest.
  mutable std::map<int64_t, std::vector<bool>> groups_;                        // By segment id.
  mutable std::map<std::pair<int64_t, int64_t>, std::vector<uint32_t>> rows_;  // And by a group's first row.
};

// Whether the table is large enough for so many keys to be worth looking up, and they are few enough to hold.
bool IsWorthLookingUp(size_t keys, const TableState& state);

// Those that the scan was given, or else those that its filters allow, if they list the values of every column of the
// key. Null if it must read all.
std::shared_ptr<const KeySet> KeysWantedBy(const TableScan& scan, const ScanFilters& filters);

}  // namespace ingot
