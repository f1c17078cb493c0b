#pragma once

#include <optional>
#include <string>

#include "storage/catalog/alerts.h"
#include "storage/catalog/definitions.h"

// Definitions as the statements that would make them.
namespace ingot {

std::string TableSql(const Table& table);
std::string ViewSql(const std::string& name, const std::string& query);
std::string MaterializedViewSql(const Task& view, const Table& table, int64_t minimum_interval_ms);
std::string TaskSql(const Task& task);
std::string AlertSql(const Alert& alert);
std::string TriggerSql(const Trigger& trigger, const Definitions& definitions);

// Also of the view that comes with a table. Nothing if there is no such view.
std::optional<std::string> QueryOfView(const Definitions& definitions, const std::string& name);

// The lines that differ, marked - and +, each on a line of its own after a line break.
std::string Difference(const std::string& existing, const std::string& wanted);

}  // namespace ingot
