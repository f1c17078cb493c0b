#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/core/reporter.h"
#include "engine/query/engine.h"
#include "storage/writer/run.h"

namespace ingot {

struct RebuildOptions {
  int64_t since_version = 0;  // The rows that the tables had then are kept.
  bool dry_run = false;
  bool force = false;                 // Also if rows would be lost.
  bool uses_present_lookups = false;  // Or else each replay reads them as its original did.
  std::vector<std::string> kept_tables;
};

struct RebuildRequest {
  std::string root;
  RebuildOptions options;
  // If set, the cause is a change to this table's rows after `since_version`. Then only the runs that have read those
  // are made again, each with the SQL that it had. Otherwise all are, with today's.
  std::optional<int64_t> changed_table_id;
  std::optional<Retraction> retraction;  // From that table. It takes effect with the swap.
  // Lands the retraction's replacement, hidden, and adds it to that. See Lander::replace.
  std::function<std::optional<SourceMove>(Retraction&)> land_hidden;
  bool reports = true;
  // If set, the tables are derived with these definitions, which take effect with the swap.
  std::optional<Redefine> redefinition;
  // The tasks and views that it brings or changes. Their targets are roots too, and they read all of their input.
  std::set<int64_t> fresh_task_ids;
};

struct TableChange {
  std::string table;
  std::string measure;
  std::optional<std::string> before;
  std::optional<std::string> after;
};

// Derives the tables below the root again, and itself if tasks write it, beside the live ones, and swaps them all in
// one commit. Whatever fails changes nothing. A task's backlog stays one.
std::vector<TableChange> Rebuild(const RunServices& services, Engine& engine, Reporter& reporter,
                                 RebuildRequest request);

}  // namespace ingot
