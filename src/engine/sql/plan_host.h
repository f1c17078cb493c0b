#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/json/path.h"
#include "engine/sql/duck.h"
#include "engine/sql/plan_options.h"
#include "storage/auth/rights.h"
#include "storage/catalog/catalog.h"
#include "storage/catalog/seals.h"
#include "storage/catalog/segments.h"

namespace ingot {

// The functions that a planned query calls, which the engine provides.
//
// __ingot_json(document, group, path, as_text): the value at a path given by PlanHost::AddJsonPath.
// __ingot_json_at(document, key, as_text): likewise, for a key that differs from row to row.
// __ingot_is_json(document, group, kind): kind is "", "OBJECT", "ARRAY" or "SCALAR".
// __ingot_guard(expression, row_ids): the expression; where it fails, NULL, and the error is noted against the rows.
// __ingot_passes(expression, row_ids): likewise, but whether it did not fail.
// __ingot_rejected(row_id): whether the row has been set aside.
// __ingot_average(sum, count): as avg() gives it, for a sum that is a DECIMAL of 38 digits.
constexpr auto kJsonFunction = "__ingot_json";
constexpr auto kJsonAtFunction = "__ingot_json_at";
constexpr auto kIsJsonFunction = "__ingot_is_json";
constexpr auto kGuardFunction = "__ingot_guard";
constexpr auto kPassesFunction = "__ingot_passes";
constexpr auto kRejectedFunction = "__ingot_rejected";
constexpr auto kAverageFunction = "__ingot_average";

constexpr auto kHasTokenFunction = "has_token";
constexpr auto kHasTermFunction = "has_term";
constexpr auto kLineTimeFunction = "line_time";

// A scan has these two columns beside the stored ones, outside `*`. Together they tell any row from all others.
constexpr auto kSegmentColumn = "__ingot_segment";
constexpr auto kSegmentRowColumn = "__ingot_segment_row";
constexpr int kSegmentRowBits = 32;

// What the Planner needs from whatever will execute its plan.
class PlanHost {
 public:
  virtual ~PlanHost() = default;

  virtual const Snapshot& snapshot() const = 0;
  virtual Database& database() = 0;
  virtual const Rights& rights() const = 0;

  // It lasts as long as the host. Fails with kNotFound.
  virtual const Seal& SealNamed(const std::string& name) = 0;

  // These six return SQL that can stand in FROM.

  // The table's stored columns in the segments that have rows up to a version.
  virtual std::string AddScan(const Table& table, int64_t up_to_version) = 0;
  // Of a keyed table, without the rows that had been replaced by then, and without deletions. Nothing if only ranking
  // each key's rows can tell.
  virtual std::optional<std::string> AddCurrentScan(const Table& table, int64_t up_to_version) = 0;
  // All the stored rows of one of a seal's tables.
  virtual std::string AddSealedScan(const Seal& seal, const Table& table) = 0;
  // The rows of AddScan from memory, if those after `versions.after` are there and no others are wanted. It lacks the
  // two columns above.
  virtual std::optional<std::string> AddFreshScan(const Table& table, VersionRange versions) = 0;
  // Its rows that are not yet published, if the statement is to see them and there are any.
  virtual std::optional<std::string> AddTailScan(const Table& table) = 0;
  // Fails if there is no such table in `system`.
  virtual std::string AddSystemTable(const std::string& name) = 0;

  // All calls in one group share one pass over each document. Groups affect speed only.
  virtual int64_t JsonGroupNamed(const std::string& name) = 0;
  virtual int64_t AddJsonPath(int64_t group, const JsonPath& path) = 0;

  virtual bool IsAggregate(const std::string& function) = 0;

  // Milliseconds since the epoch, for anything that casts to TIMESTAMP.
  virtual std::optional<int64_t> ParseTimeMs(const std::string& text) = 0;

  // Offered each SELECT, not yet planned, whose FROM is just a table's name. The host may have other nodes do part of
  // it: then it changes `select` into the rest, and returns SQL for that to read in place of its table.
  virtual std::optional<std::string> Scatter(duckdb::SelectNode& select, const Table& table,
                                             const Arguments& parameters) = 0;
};

}  // namespace ingot
