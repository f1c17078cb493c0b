#pragma once

#include <string>

#include "front/verbs/command.h"
#include "refine/lineage/run_log.h"

// What the verbs of provenance share.
namespace ingot {

// As in "$0.0000123", with three digits that count.
std::string Dollars(double usd);
std::string Seconds(double seconds);

// A run on one line: its tid, service, version, time and cost.
std::string RunLine(const RunRecord& run);

// A row on one line, without its system columns.
std::string RowLine(const TextResult& result, size_t row);

// The version or the time in --as-of. A version is the time of its commit.
std::optional<int64_t> AsOf(const std::optional<std::string>& as_of);

struct PointInPast {
  std::optional<int64_t> version;
  std::optional<std::string> seal;
};

// The same, or else a seal's name.
PointInPast PointNamed(Database& database, const std::string& text);

// With control characters escaped.
void WriteLine(const Command& command, std::string_view line);

}  // namespace ingot
