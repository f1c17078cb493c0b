#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/query/engine.h"
#include "engine/query/result.h"
#include "engine/sql/plan_options.h"

namespace ingot {

// The run that first made a row, and its place in that run.
using Origin = std::pair<std::string, int64_t>;

struct StoredRow {
  int64_t id = 0;  // Tells it from all others of any table, within one snapshot.
  int64_t table_id = 0;
  int64_t version = 0;
  Origin origin;
  std::string last_tid;
};

int64_t SegmentOfRow(int64_t row_id);

// All of these must hold.
struct RowChoice {
  VersionRange versions = kAllVersions;
  std::optional<std::vector<int64_t>> ids;
  std::optional<std::vector<Origin>> origins;
  std::vector<int64_t> commits;  // Unless it is empty, the row's version is one of these.
};

// Visits a table's rows as they are stored, with old versions of keys and retracted lines. If it is `with_values`, each
// comes with its columns, system ones too.
void ForEachStoredRow(Engine& engine, const Snapshot& snapshot, const Table& table, const RowChoice& choice,
                      bool with_values,
                      const std::function<void(StoredRow, std::span<const ResultColumn>, ResultRow)>& visit);

struct TracedResult {
  TextResult result;
  std::vector<std::vector<int64_t>> row_ids;  // Of the stored rows that each row is made of.
  TraceFacts facts;
  std::set<std::string> warnings;
};

// Runs a query on published rows, and holds its result.
TracedResult RunTracedQuery(Engine& engine, const Snapshot& snapshot, const std::string& sql);

}  // namespace ingot
