#pragma once

#include <array>
#include <string>
#include <string_view>

#include "refine/lineage/run_log.h"

namespace ingot {

enum class CostKey { kService, kTask, kVersion, kTable, kDay, kRun, kStep };
constexpr auto kCostKeyNames =
    std::to_array<std::string_view>({"service", "task", "version", "table", "day", "run", "step"});

// Of the runs that started in a time.
TextResult CostBy(RunLog& runs, CostKey key, int64_t since_ms, int64_t until_ms);

// The same dollars, by the interval in which their runs started. Intervals are counted from the epoch.
TextResult CostOverTime(RunLog& runs, CostKey key, int64_t since_ms, int64_t until_ms, int64_t interval_ms);

// What a table takes over of each table's own cost. These add up to its total.
TextResult CostUpstreamOf(RunLog& runs, const std::string& table, int64_t since_ms, int64_t until_ms);

}  // namespace ingot
