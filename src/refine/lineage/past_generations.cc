#include "refine/lineage/past_generations.h"

#include <algorithm>

#include "engine/query/stored_rows.h"

namespace ingot {

PastGenerations::PastGenerations(Database& database, const Snapshot& snapshot)
    : database_(database), snapshot_(snapshot) {
  const int64_t seal_id = snapshot.tables.empty() ? 0 : snapshot.tables.begin()->second.seal_id;
  kept_ = seal_id != 0 ? KeptGenerationsOfSeal(database, seal_id) : KeptGenerations(database);
}

std::optional<Generation> PastGenerations::Holding(const TableInput& input) {
  const auto [losses, is_new] = losses_.try_emplace(input.table_id);
  if (is_new) losses->second = LossesOf(database_, input.table_id);
  const Loss* replacement = ReplacementOf(losses->second, input.generation, input.versions.up_to);
  if (replacement == nullptr || replacement->version > snapshot_.version) return snapshot_.GenerationOf(input.table_id);
  const auto kept = std::ranges::find_if(kept_, [&](const KeptGeneration& one) {
    return one.generation.table_id == input.table_id && one.replaced_version == replacement->version;
  });
  return kept != kept_.end() ? std::optional(kept->generation) : std::nullopt;
}

std::vector<Generation> PastGenerations::Of(int64_t table_id) const {
  std::vector<Generation> generations;
  for (const KeptGeneration& kept : kept_) {
    if (kept.generation.table_id == table_id) generations.push_back(kept.generation);
  }
  return generations;
}

Generation PastGenerations::OfRow(int64_t row_id) {
  const auto [known, is_new] = of_segments_.try_emplace(SegmentOfRow(row_id));
  if (is_new) known->second = GenerationOfSegment(database_, known->first);
  return known->second;
}

void PastGenerations::Show(Generation generation, Snapshot& snapshot) const {
  const auto kept = std::ranges::find(kept_, generation, &KeptGeneration::generation);
  if (kept == kept_.end()) return;
  const int64_t last_version = kept->replaced_version - 1;
  TableState& state = snapshot.tables[generation.table_id];
  const Table* table = snapshot.definitions->FindTable(generation.table_id);
  // When its first key was replaced is no longer known.
  state = {.generation = generation.number,
           .version = last_version,
           .rows = state.rows,
           .first_replacement = table != nullptr && table->has_key() ? std::optional<int64_t>(1) : std::nullopt,
           .last_lake_version = last_version,
           .seal_id = generation.seal_id};
}

}  // namespace ingot
