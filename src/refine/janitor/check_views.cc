#include "refine/janitor/check_views.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "base/core/text.h"
#include "engine/sql/names.h"
#include "engine/view/materialized_view.h"

namespace ingot {

ViewTotals CheckViews(Engine& engine, Reporter& reporter) {
  const Snapshot snapshot = engine.catalog().Pin();
  ViewTotals totals;
  for (const Task& view : std::views::values(snapshot.definitions->tasks)) {
    if (!view.is_view) continue;
    ++totals.views;
    const bool is_right = Attempt(reporter, "checking " + view.name, [&] {
      if (!snapshot.IsFilled(view)) Fail(ErrorKind::kInvalid, "it has not been filled yet; ingot status tells why");
      const ViewProof proof = ProveView(engine, snapshot, view);
      const auto is_behind = [&](const auto& input) { return input.second < snapshot.StateOf(input.first).version; };
      if (std::ranges::any_of(VersionsReadBy(snapshot, view), is_behind))
        reporter.Note(std::format("{} is behind, and is checked against the versions that it has read", view.name));
      if (proof.is_partial)
        reporter.Note(
            std::format("{} is checked as far as its rows and its input have not expired or been erased", view.name));
      if (proof.missing_rows == 0 && proof.surplus_rows == 0) return;
      Fail(ErrorKind::kCorrupt,
           "it lacks {} of its query's, and has {} that its query does not give; ingot rebuild {} derives it again",
           Count(proof.missing_rows, "row"), proof.surplus_rows, NameInSql(view.name));
    });
    if (!is_right) ++totals.faults;
  }
  return totals;
}

}  // namespace ingot
