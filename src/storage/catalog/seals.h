#pragma once

#include <optional>
#include <string>
#include <vector>

#include "storage/catalog/catalog.h"

// A seal is a snapshot that is kept under a name: of one table, and of all that its rows were made from. It has its own
// records of their segments, so nothing that happens to the tables reaches it.
namespace ingot {

struct Seal {
  int64_t id = 0;
  std::string name;
  int64_t table_id = 0;
  std::string condition;  // As it was given. Empty for all rows.
  // Picks its rows. It is the condition, unless an erasure has changed values that this looks at.
  std::string filter;
  std::string caller;
  int64_t rows = 0;
  std::string digest;
  std::string present_digest;  // Another once an erasure has changed its rows, and empty until that has finished.
  std::string evidence_digest;
  std::vector<std::string> open_items;  // That it was made in spite of.
  Snapshot lake;  // Without a hold. Any hold that is older than the seal's drop keeps its objects.

  const Table& table() const { return lake.definitions->GetTable(table_id); }
};

// Names ignore case.
std::optional<Seal> FindSeal(Database& database, const std::string& name);
// Fails with kNotFound.
Seal GetSeal(Database& database, const std::string& name);
std::vector<Seal> AllSeals(Database& database);

// The table that had a name when the seal was made, or else the one that has it now. Fails unless the seal holds it.
const Table& SealedTableNamed(const Seal& seal, const Definitions& present, const std::string& name);

// Whether any seal holds rows of a table.
bool IsSealed(Database& database, int64_t table_id);

// Each generation of a table that a seal holds, with its segments.
std::vector<std::pair<Generation, std::vector<Segment>>> SegmentsOfSeal(Database& database, const Seal& seal);

// Of the checksums of those, and of the seal's definitions.
std::string EvidenceDigestOf(Database& database, int64_t seal_id);

void SetPresentDigest(Database& database, int64_t seal_id, const std::string& digest);

}  // namespace ingot
