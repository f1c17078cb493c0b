#include "front/verbs/lineage_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

#include "base/core/text.h"
#include "base/core/time.h"
#include "refine/lineage/run_story.h"
#include "storage/catalog/query_log.h"

namespace ingot {

constexpr int64_t kLatestTimeMs = 250'000'000'000'000;  // Within the year 9999.

std::string Dollars(double usd) {
  if (usd <= 0) return "$0";
  return std::format("${:.{}f}", usd, std::clamp(2 - static_cast<int>(std::floor(std::log10(usd))), 2, 12));
}

std::string Seconds(double seconds) {
  if (seconds < 1) return std::format("{:.0f}ms", seconds * 1000);
  return seconds < 120 ? std::format("{:.1f}s", seconds) : FormatDuration(static_cast<int64_t>(seconds * 1000));
}

std::string RunLine(const RunRecord& run) {
  std::string line = std::format("{}  {}  {}", run.tid(), ServiceAndVersion(run), FormatTime(run.started_ms()));
  if (run.finished_ms())
    line +=
        ", took " + Seconds(static_cast<double>(std::max<int64_t>(0, *run.finished_ms() - run.started_ms())) / 1000);
  if (run.status() != "succeeded") line += ", " + run.status();
  // That of a task or of upkeep is only whoever happened to run it.
  const bool has_chosen = run.kind() == RunKind::kSql || run.kind() == RunKind::kUpload || run.is_job() ||
                          run.kind() == RunKind::kLand || run.kind() == RunKind::kIngest;
  if (const std::string caller = run.Variable(kCallerVariable); has_chosen && !caller.empty()) line += ", by " + caller;
  line += "  " + Dollars(run.cost_usd());
  return run.kind() == RunKind::kLand ? std::format("{}  {}", line, run.Variable("source")) : line;
}

std::string RowLine(const TextResult& result, size_t row) {
  std::vector<std::string> parts;
  for (const auto& [column, value] : std::views::zip(result.columns, result.rows.at(row))) {
    if (value && !std::ranges::contains(kSystemColumnNames, column.name))
      parts.push_back(std::format("{}={}", column.name, Abbreviate(*value, 60)));
  }
  return Join(parts, "  ");
}

std::optional<int64_t> AsOf(const std::optional<std::string>& as_of) {
  return as_of.transform([](const std::string& text) {
    int64_t version = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), version);
    const std::optional<int64_t> point =
        error == std::errc() && end == text.data() + text.size() ? version : TimeNamed(text);
    if (!point) Fail(ErrorKind::kUsage, "'{}' is not a version or a time such as 10m or 2026-03-01T12:00:00Z", text);
    return std::clamp<int64_t>(*point, 0, kLatestTimeMs);
  });
}

PointInPast PointNamed(Database& database, const std::string& text) {
  if (FindSeal(database, text)) return {.seal = text};
  try {
    return {AsOf(text)};
  } catch (const Error&) {
    Fail(ErrorKind::kUsage,
         "'{}' is not a seal's name, a version or a time such as 10m or 2026-03-01T12:00:00Z; ingot seal list shows "
         "the seals",
         text);
  }
}

void WriteLine(const Command& command, std::string_view line) { command.terminal.Write(Printable(line, false) + "\n"); }

}  // namespace ingot
