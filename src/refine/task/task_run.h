#pragma once

#include <optional>
#include <string_view>

#include "engine/dml/row_wise_insert.h"
#include "engine/view/materialized_view.h"
#include "refine/task/pipeline.h"
#include "refine/task/run_watch.h"
#include "refine/task/task_request.h"

namespace ingot {

// A run's arguments stand among its instance variables under their name with this before it.
constexpr std::string_view kArgumentMark = ":";
// These are there if it was given its window, and if it is a rebuild's.
constexpr auto kByHandVariable = "by_hand";
constexpr auto kGenerationVariable = "generation";

// One run, ready to be made.
struct TaskRun {
  WriteRequest request;
  TaskOutcome outcome;
  Moment moment;
  bool is_by_hand = false;                // It was given its window.
  bool is_empty = false;                  // Its commits have no row that counts, so it only moves its window.
  bool may_split = false;                 // It has joined commits that could be taken apart.
  std::optional<RefreshRequest> refresh;  // For a materialized view, in place of `request`.
  std::string refusal;                    // If set, the run is recorded as having failed for this reason.
};

// What a run that may be split fails with if it has any trouble which smaller ones may not have.
struct WindowTooWide : Error {
  explicit WindowTooWide(std::string_view cause)
      : Error(ErrorKind::kConflict, std::format("its commits are taken in smaller runs: {}", cause)) {}
};

// What the runs of one task keep between them.
struct KeptPlan {
  Cancellation cancellation;
  RowWiseInsert insert;
  std::shared_ptr<const ViewPlan> view;
  std::shared_ptr<const Definitions> view_definitions;  // That it was made for.
  std::optional<RunWatch> watch;
};

// Commits the run's outcome with its rows and rejects. `kept` is made or dropped as needed. `stop` may be null.
WriteResult RunTask(const RunServices& services, Engine& engine, const Snapshot& snapshot, const TaskNode& node,
                    TaskRun planned, std::unique_ptr<KeptPlan>& kept, const Cancellation* stop);

// "FILE line N: the error".
std::string Described(Database& database, const Reject& reject);

}  // namespace ingot
