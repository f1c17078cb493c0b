#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "storage/catalog/segments.h"
#include "storage/catalog/table.h"

// The catalog's record of erasures. One is asked for, then takes its rows out in a commit, is swept once their objects
// are deleted, and finishes when the caches and the catalog itself have nothing left of them.
namespace ingot {

// What the catalog knows of it only until then.
struct ErasureSecret {
  std::string condition;
  bool is_forced = false;  // Totals may lose the amounts that they cannot keep.
  // These are set by the commit.
  std::vector<std::string> values;
  std::set<int64_t> table_ids;  // Whose older objects may hold the rows.
};

struct Erasure {
  int64_t id = 0;
  int64_t table_id = 0;
  int64_t started_ms = 0;
  int64_t asked_version = 0;
  std::optional<ErasureSecret> secret;
  std::optional<int64_t> version;  // Of the last commit that retired a segment for it.
  std::optional<int64_t> swept_version;
};

// Its commit.
struct ErasedRows {
  // The new segments take the old one's place in the past too, as kept generations and seals read it there.
  struct Substitution {
    int64_t old_id = 0;
    std::vector<int64_t> new_ids;  // Pending. Several substitutions may have the same.
    int64_t removed_rows = 0;
  };
  struct OfTable {
    std::map<int64_t, int64_t> rows;  // By their version.
    bool has_lost_live_rows = false;
    std::set<int64_t> tombstones;
  };
  struct ChangedSeal {
    std::string condition;
    std::string filter;
  };

  int64_t erasure_id = 0;
  std::vector<Substitution> substitutions;
  // The rest are empty for the archive of runs, which is rewritten in commits of its own.
  std::optional<ErasureSecret> secret;
  int64_t row_count = 0;  // Of the tables as they are now.
  std::map<int64_t, OfTable> tables;
  std::set<std::pair<std::string, int64_t>> origins;  // Whose rejects go.
  std::map<int64_t, ChangedSeal> seals;               // By id, those whose own rows change.
  // It relies on these.
  std::map<int64_t, int64_t> table_versions;
  std::set<int64_t> seal_ids;
};

Erasure RecordErasure(Database& database, const Table& table, const ErasureSecret& secret, const std::string& caller);
// For one that has been refused.
void ForgetErasure(Database& database, int64_t id);

// Oldest first.
std::vector<Erasure> UnfinishedErasures(Database& database);

// Condemns what some tables had retired by a version, whatever its grace, and ends the time of their Iceberg objects.
void CondemnOlderObjects(Database& database, const std::set<int64_t>& table_ids, int64_t version);
void NoteSwept(Database& database, int64_t id);
// Zero if none has been.
int64_t LastSweptVersion(Database& database);
// Forgets its secret, and then compacts the catalog. False if that has to be tried again.
bool FinishErasure(Database& database, int64_t id);

// How many rows of some versions of a table were erased, by commits after `since_version`.
int64_t CountErasedRows(Database& database, Generation generation, VersionRange versions, int64_t since_version = 0);

// Of the last erasure that removed or changed rows of a table, or zero.
int64_t ErasedVersionOf(Database& database, int64_t table_id);

// The tids of their commits, which the rows that they blanked in a seal have as `last_tid`.
std::vector<std::string> TidsOfErasures(Database& database);

// What is known of a table's erased rows: a hash of each line, or of each key.
class Tombstones {
 public:
  Tombstones(Database& database, int64_t table_id);

  static int64_t OfLine(std::string_view entry);
  // Given its cells as a query's result has them.
  static int64_t OfKey(std::span<const std::optional<std::string_view>> key);

  bool empty() const { return hashes_.empty(); }
  bool Has(int64_t hash) const { return hashes_.contains(hash); }

 private:
  std::unordered_set<int64_t> hashes_;
};

// Takes a text of the catalog's, and gives what is to stand in its place.
using TextScrub = std::function<std::string(const std::string& text)>;

// For rejects, the names of sources, the log of queries, and what seals were made in spite of.
void ScrubPlainTexts(Database& database, const TextScrub& scrub);
// For the SQL of runs and of definitions, each with its hash.
void ScrubCode(Database& database,
               const std::function<std::string(const std::string& hash, const std::string& sql)>& scrub);
// Stores a run's error, instance and messages, given in the columns of RunColumn.
void StoreScrubbedRun(Database& database, const Row& run);

// The tids of the runs that set rows of these origins aside.
std::set<std::string> RunsRejecting(Database& database, const std::set<std::pair<std::string, int64_t>>& origins);

}  // namespace ingot
