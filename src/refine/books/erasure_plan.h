#pragma once

#include "refine/books/erased_records.h"
#include "refine/books/erased_values.h"

namespace ingot {

struct ErasedCounts {
  std::string place;
  int64_t removed = 0;
  int64_t changed = 0;  // They stay, without the values.
};

// What one erasure changes, as of one snapshot.
class ErasurePlan {
 public:
  // The arguments must outlive it. Fails as FindDoomedRows does, with kNotFound if there is nothing to erase, and
  // with kInvalid if amounts would be lost and it is not forced.
  ErasurePlan(RunLog& runs, const TableSources& sources, const Erasure& erasure);

  // How the marks begin that stand in for its values.
  static std::string MarkOf(int64_t erasure_id) { return std::format("erased-{}-", erasure_id); }

  std::vector<ErasedCounts> Counts() const;
  std::vector<std::string> Warnings() const;
  // Those that it replaces in rows.
  std::vector<std::string> ReplacedValues() const;
  RecordClues Clues() const;

  // Writes the new segments, and gives what is to be committed. `table_ids` are those that may get copies meanwhile.
  ErasedRows Write(const std::set<int64_t>& table_ids, Run& run) const;

 private:
  struct Changes {
    FoundRows scrubbed;
    FoundRows blanked;                  // Sealed rows that would have gone, and keep their amounts.
    std::string longer_name;            // A text that stays although a value is a part of it.
    std::map<int64_t, RowEdits> edits;  // By segment.
  };

  // Those that are to go from a table.
  std::vector<std::string> ValuesFor(const Table& table) const;
  void FindValuesIn(const Holding& holding, FoundRows& doomed, Changes& changes);
  bool KeepsNumbers(const Holding& holding, const FoundRows& doomed, const Changes& changes) const;
  bool WasTypedIn(const FoundRow& row) const;
  void Blank(const Holding& holding, Changes& changes);
  ErasedRows::ChangedSeal ChangeOfSeal(const Holding& holding, const Changes& changes, const Scrubber& values) const;

  RunLog& runs_;
  Engine& engine_ = runs_.engine();
  const TableSources& sources_;
  const Erasure& erasure_;
  std::vector<Seal> seals_;
  std::deque<Holding> holdings_;
  ErasureScope scope_{runs_, holdings_, sources_, erasure_};
  DoomedRows doomed_;
  std::vector<std::string> lost_amounts_;
  ErasedValues values_;
  Scrubber scrubber_;
  std::vector<Changes> changes_;              // For each holding.
  std::map<std::string, std::string> marks_;  // Of the cells that are blanked.
};

}  // namespace ingot
