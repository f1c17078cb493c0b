#pragma once

#include "refine/task/rebuild.h"

namespace ingot {

// Each takes rows out of a bronze or telemetry table, and out of all below it, or brings them back.

std::vector<TableChange> RetractSource(const RunServices& services, Engine& engine, Reporter& reporter,
                                       const Table& table, const Source& source, bool undo,
                                       const RebuildOptions& options);

// The published rows for which a condition holds.
std::vector<TableChange> RetractRows(const RunServices& services, Engine& engine, Reporter& reporter,
                                     const Table& table, const std::string& condition, bool undo,
                                     const RebuildOptions& options);

// Puts other rows in the place of a source's. See Lander::replace.
std::vector<TableChange> ReplaceSource(const RunServices& services, Engine& engine, Reporter& reporter,
                                       const Table& table, const Source& source,
                                       const std::function<std::optional<SourceMove>()>& land_hidden);

}  // namespace ingot
