#include "refine/lineage/run_story.h"

#include <algorithm>
#include <ranges>

#include "base/core/text.h"
#include "base/core/time.h"
#include "engine/query/query.h"
#include "engine/query/result.h"
#include "engine/sql/names.h"
#include "storage/catalog/query_log.h"

namespace ingot {
namespace {

// Adds the rows of any number of results to one, which keeps its own columns if it has any.
class ResultCollector final : public ResultSink {
 public:
  explicit ResultCollector(TextResult& result) : result_(result) {}

  void Begin(std::span<const ResultColumn> columns) override {
    if (result_.columns.empty()) result_.columns.assign(columns.begin(), columns.end());
  }
  void Row(ResultRow row) override { result_.rows.emplace_back(row.begin(), row.end()); }

 private:
  TextResult& result_;
};

constexpr size_t kNamedRunsMax = 20;
constexpr int64_t kTelemetryRowsMax = 100'000;

std::vector<RunMessage> OwnMessages(RunLog& runs, const RunRecord& run) {
  const auto pair = [](const auto& variable) { return std::format("{}={}", variable.first, variable.second); };
  const int64_t start_ms = run.started_ms();
  std::map<std::string, std::string> variables = run.instance();
  const auto caller = variables.extract(kCallerVariable);
  std::vector<RunMessage> messages = {
      {start_ms, "info",
       std::format("started {}, version {}{}{}{}", run.service(), run.version(), variables.empty() ? "" : ", with ",
                   Join(variables | std::views::transform(pair), " "), caller ? ", by " + caller.mapped() : "")}};
  for (const auto& [table_id, generation, versions] : run.inputs().tables) {
    messages.push_back(
        {start_ms, "info",
         std::format("read {}, versions after {} up to {}", runs.TableName(table_id), versions.after, versions.up_to)});
  }
  const std::vector<std::string> previous = run.Previous();
  if (previous.size() > kNamedRunsMax)
    messages.push_back(
        {start_ms, "info", std::format("follows {}; the last are:", Count(std::ssize(previous), "run"))});
  for (const std::string& tid : std::span(previous).last(std::min(previous.size(), kNamedRunsMax))) {
    messages.push_back({start_ms, "info", std::format("follows {} ({})", tid, ServiceAndVersion(runs.Get(tid)))});
  }
  std::ranges::move(run.Messages(), std::back_inserter(messages));

  const int64_t end_ms =
      std::max(run.finished_ms().value_or(0), std::ranges::max(messages, {}, &RunMessage::time_ms).time_ms);
  const std::string& error = run.Text(RunColumn::kError);
  if (run.status() == "succeeded") {
    const std::string tables = Join(Split(run.Text(RunColumn::kOutputTables), '\n'), ", ");
    messages.push_back({end_ms, "info",
                        std::format("succeeded: {} in, {} out{}{}", Count(run.Integer(RunColumn::kRowsIn), "row"),
                                    run.Integer(RunColumn::kRowsOut), tables.empty() ? "" : " to ", tables)});
  } else if (run.status() != "running") {
    messages.push_back({end_ms, run.has_failed() ? "error" : "warning",
                        error.empty() ? run.status() : std::format("{}: {}", run.status(), error)});
  }
  return messages;
}

}  // namespace

TextResult StoryOf(RunLog& runs, const std::string& tid, const TailReader& read_tail) {
  TextResult story = {.columns = {{"time"}, {"origin"}, {"level"}, {"message"}}};
  for (RunMessage& message : OwnMessages(runs, runs.Get(tid)))
    story.rows.push_back({TimestampText(message.time_ms), "run", message.level, message.text});

  ResultCollector collector(story);
  for (const Table& table : std::views::values(runs.snapshot().definitions->tables)) {
    if (!table.holds_telemetry()) continue;
    const std::string sql = std::format(
        R"(SELECT coalesce(timestamp, received), {0}, CASE WHEN signal = 'log' THEN lower(severity_text) ELSE signal END,
                  CASE WHEN signal = 'log' THEN body ELSE concat_ws(' ', name, value, duration_ns / 1e6 || ' ms') END
             FROM {1} WHERE attributes->>'ingot.tid' = {2} OR resource->>'ingot.tid' = {2} ORDER BY 1, tid, origin_row LIMIT {3})",
        QuoteString(table.name), NameInSql(table.name), QuoteString(tid), kTelemetryRowsMax);
    RunQuery(runs.engine(), runs.snapshot(), {sql}, collector, {}, read_tail);
  }
  std::ranges::stable_sort(story.rows, {}, [](const TextResult::Cells& row) { return row.front(); });
  return story;
}

std::string ServiceAndVersion(const RunRecord& run) {
  // A hash of SQL is told apart by its start.
  return std::format("{}, version {}", run.service(),
                     run.Text(RunColumn::kSql).empty() ? run.version() : run.version().substr(0, 8));
}

}  // namespace ingot
