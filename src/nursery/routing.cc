#include "nursery/routing.h"

#include "auth/rights.h"
#include "base/text.h"

namespace ingot {

Route RouteFor(const Definitions& definitions, const Sender& sender, std::string_view named_table, bool are_lines) {
  const auto suitable = [&](const std::string& name) -> const Table* {
    const Table* table = definitions.FindTable(name);
    // A table made later takes nothing, so that every reader of a stream routes its rows alike.
    if (table == nullptr || (table->id >= sender.next_definition_id && name != kDefaultTelemetryTable)) return nullptr;
    return table->kind == TableKind::kTelemetry || (are_lines && table->kind == TableKind::kBronze) ? table : nullptr;
  };
  const std::string named = Lower(named_table);
  const Table* table = !sender.allowed || MatchesAny(*sender.allowed, named) ? suitable(named) : nullptr;
  if (table == nullptr) table = suitable(sender.table);
  if (table == nullptr) table = suitable(kDefaultTelemetryTable);
  const std::string& asked = named.empty() ? sender.table : named;
  return {table, !asked.empty() && asked != (table != nullptr ? table->name : kDefaultTelemetryTable)};
}

}  // namespace ingot
