#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "engine/dml/rewrite.h"
#include "engine/query/stored_rows.h"
#include "storage/catalog/seals.h"

namespace ingot {

struct FoundRow : StoredRow {
  TextResult::Cells cells;  // Of the table's own columns.
  bool is_deletion = false;
};

using FoundRows = std::map<int64_t, FoundRow>;  // By id.

// One place in which a table's rows are stored: its present generation, one that is kept for `why`, or a seal's copy of
// either. All of them count here, be they old versions, retracted lines or rows of a deleted table.
struct Holding {
  Table table;  // With the columns that have been dropped, which older segments still have.
  Generation generation;
  Snapshot snapshot;  // It reads the table from here.
  std::map<int64_t, Segment> segments;
  const Seal* seal = nullptr;
  bool is_present = false;  // The generation that the lake, or that seal, reads.

  bool is_live() const { return is_present && seal == nullptr; }
  bool has_sealed_rows() const { return is_present && seal != nullptr && seal->table_id == table.id; }

  // The ids of the rows for which a condition holds, and at most `count_max` of them.
  std::vector<int64_t> Match(Engine& engine, const std::string& condition, size_t count_max) const;
  // Nothing if the table lacks the condition's columns, or its rows make that fail.
  std::optional<std::vector<int64_t>> MatchIfBinds(Engine& engine, const std::string& condition,
                                                   size_t count_max) const;
  // As Match, for those that have one of some values in their text.
  std::vector<int64_t> MatchValues(Engine& engine, std::span<const std::string> values, size_t count_max) const;

  // Those of some texts that a column has.
  std::vector<std::string> TextsAmong(Engine& engine, const Column& column,
                                      const std::unordered_set<std::string>& texts) const;

  FoundRows Read(Engine& engine, const RowChoice& choice) const;

  // Of its rows, the cells that say which key one has. For a table without a key, something that no other row has.
  TextResult::Cells IdentityOf(const FoundRow& row) const;

  // For people.
  std::string Title() const;
};

// The live ones come first. They refer to `seals`.
std::deque<Holding> AllHoldings(Database& database, const Snapshot& snapshot, const std::vector<Seal>& seals);

// Whether its values have text, at any depth.
bool HoldsText(const Table& table, const Column& column);

// Whether a table holds the files that have been loaded into another.
bool KeepsLoadedFiles(const Table& table);

// A test of whether a row has one of some values, as a Scrubber finds them.
std::function<bool(const FoundRow&)> HasOneOf(const std::vector<std::string>& values);

// A condition: a row has one of some origins.
std::string HasOriginSql(const std::set<Origin>& origins);

// A row's place in its segment.
int64_t PlaceOfRow(int64_t row_id);

// Fails with kLimit if an erasure would hold that many.
void RequireErasable(size_t rows);

}  // namespace ingot
