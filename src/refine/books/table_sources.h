#pragma once

#include <map>
#include <set>

#include "refine/lineage/run_log.h"

namespace ingot {

// Which tables have been made from which, by any run on record, or will be by a task. Tables are named by id, and a
// materialized view's states count as made from it.
class TableSources {
 public:
  explicit TableSources(RunLog& runs);

  // Both include `table_ids`.
  std::set<int64_t> Above(std::set<int64_t> table_ids) const { return Reached(sources_, std::move(table_ids)); }
  std::set<int64_t> Below(std::set<int64_t> table_ids) const { return Reached(targets_, std::move(table_ids)); }

  bool Accumulates(int64_t table_id) const { return accumulating_ids_.contains(table_id); }
  // The names of the tasks, other than views, that compute totals again from the table's old rows.
  std::set<std::string> TasksTotaling(int64_t table_id) const {
    return totaling_tasks_.contains(table_id) ? totaling_tasks_.at(table_id) : std::set<std::string>();
  }
  // The hashes of the SQL that has written some tables, with the views that it named.
  std::set<std::string> CodeOf(const std::set<int64_t>& table_ids) const;
  bool HasSeveralSources(int64_t table_id) const {
    return IsMadeFromOthers(table_id) && sources_.at(table_id).size() > 1;
  }
  bool IsMadeFromOthers(int64_t table_id) const { return sources_.contains(table_id); }
  bool IsMadeFrom(int64_t table_id, int64_t source_id) const {
    return IsMadeFromOthers(table_id) && sources_.at(table_id).contains(source_id);
  }

 private:
  using Edges = std::map<int64_t, std::set<int64_t>>;

  static std::set<int64_t> Reached(const Edges& edges, std::set<int64_t> table_ids);
  void Add(int64_t source_id, int64_t target_id);

  Edges sources_;
  Edges targets_;
  std::set<int64_t> accumulating_ids_;  // Whose tasks add to the rows that they have.
  std::map<int64_t, std::set<std::string>> totaling_tasks_;
  std::map<int64_t, std::set<std::string>> code_;
};

}  // namespace ingot
