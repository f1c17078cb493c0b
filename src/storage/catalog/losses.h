#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "storage/catalog/segments.h"

namespace ingot {

// What has been taken out of a table's past: a read as of a version between the two here lacks rows that it once had.
struct Loss {
  std::string cause;       // One of those below.
  int64_t generation = 0;  // That the rebuild made, which a retraction goes with. Zero for retention.
  int64_t intact_version = 0;
  int64_t version = 0;

  bool Affects(int64_t read_version) const { return intact_version < read_version && read_version < version; }
};

constexpr auto kRetention = "retention";
constexpr auto kRetraction = "retraction";
constexpr auto kRebuild = "rebuild";
constexpr auto kRepair = "repair";
constexpr auto kErasure = "erasure";

std::vector<Loss> LossesOf(Database& database, int64_t table_id);

// The rebuild that replaced a generation's rows of some version. Null if the table still has them.
const Loss* ReplacementOf(std::span<const Loss> losses, int64_t generation, int64_t version);

// The one that was live.
int64_t GenerationAt(std::span<const Loss> losses, int64_t version);

// For a commit. One loss by retention takes in all others.
void RecordLoss(Database& database, int64_t table_id, const Loss& loss);

// For the commit of `version`, which takes rows of some versions out of a table for good.
void RecordRemoval(Database& database, int64_t table_id, const char* cause, VersionRange versions, int64_t version);

}  // namespace ingot
