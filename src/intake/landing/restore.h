#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

#include "engine/query/engine.h"
#include "storage/catalog/sources.h"

namespace ingot {

// By the name it was landed under, or by a path to the same place. Fails with kNotFound.
Source GetSourceNamed(Database& database, const Table& table, const std::string& name,
                      std::optional<int64_t> source_version);

// Gives `write` the source's first bytes, in bounded pieces. Fails with kNotFound if the table no longer has them all.
void ReadLanded(Engine& engine, const Table& table, const Source& source, int64_t bytes_max,
                const std::function<void(std::string_view)>& write);

int64_t CountErasedLines(Database& database, const Source& source);

// As ReadLanded, for all its bytes but the lines that have been erased. If there are none, it fails with kCorrupt, at
// the end, unless they have the size and the hash of what was landed.
void RestoreSource(Engine& engine, const Table& table, const Source& source,
                   const std::function<void(std::string_view)>& write);

// Restores to the source's own path below `folder`, with `.~N~` added for a version N that is not the latest. Leaves a
// file that is already there alone, and fails if it differs. Returns the path.
std::filesystem::path RestoreInto(Engine& engine, const Table& table, const Source& source,
                                  const std::filesystem::path& folder);

}  // namespace ingot
