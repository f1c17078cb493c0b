#pragma once

#include <map>
#include <vector>

#include "refine/lineage/run_log.h"
#include "storage/catalog/kept_generations.h"
#include "storage/catalog/losses.h"

namespace ingot {

// Shows the generations that rebuilds have replaced, and that are kept for the rows which were made of them.
class PastGenerations {
 public:
  PastGenerations(Database& database, const Snapshot& snapshot);

  bool empty() const { return kept_.empty(); }

  // The one that now has what a run read. Nothing if that has been replaced, and not kept.
  std::optional<Generation> Holding(const TableInput& input);

  std::vector<Generation> Of(int64_t table_id) const;
  Generation OfRow(int64_t row_id);

  // Makes a snapshot read a table from one.
  void Show(Generation generation, Snapshot& snapshot) const;

 private:
  Database& database_;
  const Snapshot& snapshot_;
  std::vector<KeptGeneration> kept_;
  std::map<int64_t, std::vector<Loss>> losses_;  // By table id.
  std::map<int64_t, Generation> of_segments_;
};

}  // namespace ingot
