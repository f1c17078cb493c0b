#include "storage/catalog/visibility.h"

#include <algorithm>

#include "storage/catalog/sources.h"

namespace ingot {

int64_t VisibleVersion(const Snapshot& snapshot, int64_t table_id) {
  return std::min(snapshot.StateOf(table_id).version, snapshot.rewound_version);
}

Visibility VisibilityOf(Database& database, const Snapshot& snapshot, const Table& table, int64_t version,
                        std::optional<VersionRange> window, std::optional<int64_t> stored_version,
                        int64_t after_version) {
  const TableState state = snapshot.StateOf(table.id);
  const int64_t latest = VisibleVersion(snapshot, table.id);
  const int64_t stored = std::min(version, stored_version.value_or(latest));
  Visibility visibility = {.hides_old_versions = state.first_replacement.value_or(INT64_MAX) <= stored};
  // A run pays for what was retracted from its window alone.
  const auto is_read = [&](int64_t landing) { return landing > after_version; };
  std::ranges::copy_if(state.retractions->versions, std::back_inserter(visibility.retracted), is_read);
  std::ranges::copy_if(state.retractions->rows, std::back_inserter(visibility.retracted_rows), is_read,
                       &RetractedRow::version);
  if (stored < state.version) visibility.up_to_version = stored;
  if (!table.holds_lines()) return visibility;
  for (const Supersession& supersession : SupersessionsInForce(database, table.id, *state.retractions)) {
    // A task that has read a fragment sees it until its window reaches the whole line. One that is behind has no use
    // for a fragment that is already known to be superseded.
    const bool is_unread = window && supersession.fragment_version > window->after;
    if (supersession.version <= (is_unread ? latest : version))
      visibility.superseded_fragments.push_back(supersession.fragment_version);
  }
  std::ranges::sort(visibility.superseded_fragments);
  return visibility;
}

}  // namespace ingot
