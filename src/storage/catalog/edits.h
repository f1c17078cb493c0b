#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "storage/catalog/catalog.h"

namespace ingot {

// The rarer changes that a commit can make. Each fails with kConflict unless the lake is still as it says.

// Goes with a rewrite that takes the rows out.
struct ExpireRows {
  int64_t table_id = 0;
  VersionRange versions;  // Of those rows.
  int64_t retention_ms = 0;
  int64_t definitions_revision = 0;  // Which gave the time column.
};

// Retires all segments of a deleted table, which can then not be brought back.
struct PurgeTable {
  int64_t table_id = 0;
};

// Reads of the past and rebuilds then know that rows are gone, as after an expiry.
struct GiveUpSegment {
  int64_t table_id = 0;
  Segment segment;
};

// These two go with a write that puts the same rows in the archive.
struct ForgetRuns {
  std::vector<std::string> tids;
};

struct ForgetCommits {
  std::vector<std::pair<Generation, int64_t>> up_to_versions;
};

// Begins a table's next generation with the rows that it had at `kept_version`. It shares the segments that are
// `kept`; the rest of those rows are the commit's to add.
struct StageTable {
  Generation live;
  int64_t generation = 0;
  int64_t kept_version = 0;
  int64_t kept_arrival = 0;  // Of its last commit up to that.
  std::vector<Segment> kept;
};

// Goes before a swap of tables that were derived with other definitions.
struct Redefine {
  Snapshot before;
  Snapshot after;
};

// Makes a rebuild's staged generation of each table the live one.
struct SwapTables {
  struct Replaced {
    Generation live;
    int64_t version = 0;
    int64_t kept_version = 0;
    std::vector<int64_t> task_ids;  // Whose staged rejects take the place of the open ones.
    std::set<int64_t> reader_ids;   // The tables that go on having rows which were made of its old ones.
  };
  struct HandedWindow {
    WindowKey key;
    std::optional<int64_t> version;  // Nothing stands for the swap's own.
    int64_t start_version = 0;
    int64_t hindsight_ms = 0;
  };

  int64_t definitions_revision = 0;
  int64_t generation = 0;
  std::vector<Replaced> tables;
  std::vector<HandedWindow> windows;
};

struct RetractLandings {
  int64_t table_id = 0;
  Retraction change;
  std::vector<int64_t> rebuilt_ids;  // The tables that have been derived again with it.
};

// Goes with the landing of a file's new content, which a later RetractLandings puts in the place of the old.
struct HideLanding {
  int64_t table_id = 0;
};

struct SetRates {
  std::map<std::string, double> usd;  // By resource.
};

// See seals.h and erasures.h.
struct Seal;
struct ErasedRows;

struct CreateSeal {
  std::shared_ptr<const Seal> seal;
  std::vector<int64_t> segment_ids;  // That it holds.
};

struct DropSeal {
  int64_t seal_id = 0;
};

struct EraseRows {
  std::shared_ptr<const ErasedRows> rows;
};

// Goes with a landing that has left out lines which had been erased.
struct LeaveOutErased {
  int64_t table_id = 0;
  int64_t lines = 0;
};

using Edit =
    std::variant<ExpireRows, PurgeTable, GiveUpSegment, ForgetRuns, ForgetCommits, StageTable, Redefine, SwapTables,
                 RetractLandings, HideLanding, SetRates, CreateSeal, DropSeal, EraseRows, LeaveOutErased>;

// The commit that an edit is part of, inside its transaction.
struct EditScope {
  Database& database;
  const std::string& tid;
  int64_t version;
};

// Each is defined beside the other code for the tables that it changes.
void Apply(const ExpireRows& edit, const EditScope& in);
void Apply(const PurgeTable& edit, const EditScope& in);
void Apply(const GiveUpSegment& edit, const EditScope& in);
void Apply(const ForgetRuns& edit, const EditScope& in);
void Apply(const ForgetCommits& edit, const EditScope& in);
void Apply(const StageTable& edit, const EditScope& in);
void Apply(const Redefine& edit, const EditScope& in);
void Apply(const SwapTables& edit, const EditScope& in);
void Apply(const RetractLandings& edit, const EditScope& in);
void Apply(const HideLanding& edit, const EditScope& in);
void Apply(const SetRates& edit, const EditScope& in);
void Apply(const CreateSeal& edit, const EditScope& in);
void Apply(const DropSeal& edit, const EditScope& in);
void Apply(const EraseRows& edit, const EditScope& in);
void Apply(const LeaveOutErased& edit, const EditScope& in);

}  // namespace ingot
