#pragma once
// Materialized views, for the parts that do not see DuckDB.

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "engine/dml/trace.h"
#include "engine/dml/write.h"

namespace ingot {

// From the least work to the most.
enum class Strategy { kAppend, kCombine, kRecomputeKeys, kRecomputeAll };

constexpr auto kStrategyNames =
    std::to_array<std::string_view>({"append", "combine", "recompute keys", "recompute all"});

inline std::string NameOf(Strategy strategy) { return std::string(kStrategyNames.at(std::to_underlying(strategy))); }

// How one part of a view follows one of its sources.
struct ViewStep {
  std::string part;
  std::string source;
  Strategy on_insert = Strategy::kAppend;
  std::optional<Strategy> on_change;  // Nothing if the source only grows.
  std::string reason;
};

// What follows from a view's query.
struct ViewDesign {
  Table table;                  // Without ids and names, for it and its states.
  std::vector<int64_t> inputs;  // In the order that it names them.
  // The inputs whose rows must not expire, each with the reason.
  std::map<int64_t, std::string> kept_inputs;
  // The ids of the inputs, and the places of the states, from whose old rows it computes totals again when a row comes.
  std::set<int64_t> totaled_inputs;
  std::set<size_t> totaled_states;
  std::vector<ViewStep> steps;
  PlanFacts facts;
};

// Fails unless the query is deterministic and a table can hold its result. `revision` is as a task's.
ViewDesign DesignView(Engine& engine, const Snapshot& snapshot, SqlText query, int64_t revision);

// It holds for as long as the definitions do.
struct ViewPlan;
std::shared_ptr<const ViewPlan> PlanView(Engine& engine, const Snapshot& snapshot, const Task& view);

// By table id, the version of each input.
using InputVersions = std::map<int64_t, int64_t>;

// Those that the view equals its query over.
InputVersions VersionsReadBy(const Snapshot& snapshot, const Task& view);

struct InputChange {
  VersionRange versions;
  int64_t rows = 0;
  bool has_replacements = false;
};

struct RefreshRequest {
  std::map<int64_t, InputChange> inputs;  // By table id, all of them.
  bool recomputes_all = false;            // As the first refresh does.
  bool has_rejects = false;               // Open ones.
};

struct RefreshResult {
  WriteResult write;
  Strategy strategy = Strategy::kAppend;
  // The rows that were bad before and are not now, or are gone. If it has seen all rows, that is any which is not
  // among its rejects.
  std::vector<Reject> mended;
  bool has_seen_all = false;
};

// Writes the run's segments and adds them, with what was read, to its commit. The rejects are the caller's to add.
RefreshResult RefreshView(Engine& engine, const Snapshot& snapshot, const Task& view, const ViewPlan& plan,
                          const RefreshRequest& request, Run& run);

struct ViewProof {
  int64_t missing_rows = 0;  // That its query gives.
  int64_t surplus_rows = 0;
  bool is_partial = false;  // Some of its rows or of its input have expired, so only the rest is compared.
};

// Computes a view afresh, and compares.
ViewProof ProveView(Engine& engine, const Snapshot& snapshot, const Task& view);

// As PlanTrace and TraceRows, for rows that a view had at some versions of its inputs. `by_group` finds what is
// left of a group whose input has partly expired, and so no longer gives its row.
TraceFacts PlanViewTrace(Engine& engine, const Snapshot& snapshot, const Task& view, const ViewPlan& plan);
MadeOf TraceViewRows(Engine& engine, const Snapshot& snapshot, const Task& view, const ViewPlan& plan,
                     const InputVersions& versions, std::span<const StoredRow> rows, bool by_group = false);

}  // namespace ingot
