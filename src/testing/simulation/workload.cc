#include "testing/simulation/workload.h"

#include <algorithm>
#include <format>
#include <fstream>

#include "base/core/text.h"
#include "refine/janitor/janitor.h"
#include "refine/task/task_runner.h"

namespace ingot::simulation {
namespace {

constexpr auto kPipeline = R"(
    CREATE BRONZE TABLE raw;
    CREATE TABLE silver (n BIGINT);
    CREATE TASK load AS INSERT INTO silver SELECT CAST(entry AS BIGINT) FROM raw WHERE ingest_ms > :parent_version;
    CREATE TRIGGER on_raw ON raw EXECUTE load;
    CREATE TABLE totals (digit BIGINT PRIMARY KEY, total BIGINT);
    CREATE TASK add_up AS
        MERGE INTO totals
        USING (SELECT n % 10 AS d, sum(n) AS more FROM silver WHERE ingest_ms > :parent_version GROUP BY d) AS fresh
           ON digit = d
         WHEN MATCHED THEN UPDATE SET total = total + more
         WHEN NOT MATCHED THEN INSERT VALUES (d, more);
    CREATE TRIGGER on_silver ON silver EXECUTE add_up;
    CREATE TABLE latest (digit BIGINT PRIMARY KEY, n BIGINT);
    CREATE TASK keep_latest AS
        MERGE INTO latest
        USING (SELECT TRY_CAST(entry AS BIGINT) % 10 AS d, max(TRY_CAST(entry AS BIGINT)) AS newer FROM raw
                WHERE ingest_ms > :parent_version AND d IS NOT NULL GROUP BY d) AS fresh
           ON digit = d
         WHEN MATCHED THEN UPDATE SET n = newer
         WHEN NOT MATCHED THEN INSERT VALUES (d, newer);
    CREATE TRIGGER beside_load ON raw EXECUTE keep_latest;
    CREATE MATERIALIZED VIEW sums AS SELECT n % 10 AS digit, sum(n) AS total, count(DISTINCT n) AS lines FROM silver GROUP BY 1;
    CREATE MATERIALIZED VIEW greatest AS SELECT DISTINCT ON (n % 10) n FROM silver ORDER BY n % 10, n DESC;
    CREATE MATERIALIZED VIEW report AS SELECT digit, total, lines, n FROM sums FULL JOIN greatest ON digit = n % 10;
    CREATE TABLE counter (id BIGINT PRIMARY KEY, n BIGINT);
    INSERT INTO counter VALUES (1, 0))";

std::string TextOf(const Lines& lines) { return Join(lines, "\n") + '\n'; }

Sighting ReadRaw(Process& process, std::string_view modifier) {
  Sighting seen;
  for (const auto& row : process.Sql(std::format("SELECT entry, ingest_ms FROM raw {}", modifier)))
    seen.emplace_back(row[0].value(), row[1].transform([](const std::string& text) { return std::stoll(text); }));
  return seen;
}

void Land(Process& process, const std::string& name) {
  // A file that has not been touched for some real seconds is recognised by other calls, which no seed decides.
  const std::filesystem::path path = process.site().log_folder / name;
  std::filesystem::last_write_time(path, std::filesystem::last_write_time(path));
  History& history = process.site().history;
  const Lines lines = history.files[name];
  LandFiles(process.lake(), "raw", {}, {{process.site().log_folder / name}}, {}, TaskTiming::kNone);
  if (process.is_trusted()) history.Promise(lines);
}

void SendLines(Process& process) {
  process.Attempt("send", [&] {
    const Lines lines = process.site().history.NewRequest();
    process.Send("raw", TextOf(lines));
    process.site().history.Promise(lines);
  });
}

void GrowFile(Process& process) {
  Site& site = process.site();
  const std::string name = std::format("{}.log", site.world.dice().Below(2));
  const Lines lines = site.history.NewRequest();
  std::ofstream(site.log_folder / name, std::ios::app) << TextOf(lines);
  std::ranges::copy(lines, std::back_inserter(site.history.files[name]));
  process.Attempt("land " + name, [&] { Land(process, name); });
}

void PublishStreams(Process& process) {
  const int64_t interval_ms = process.site().world.dice().Among({0, 0, 0, 60'000});
  process.Attempt("publish", [&] { process.lake().streams().PublishIfDue(interval_ms); });
}

void RunTasks(Process& process) {
  process.Attempt("run tasks", [&] {
    Lake& parts = process.lake();
    TaskRunner(parts.Tasks(), parts.reporter()).RunAllDue(TaskRunner::Present(parts.catalog().Pin()));
  });
}

// As one of a server's workers does, while other actors are at other tasks.
void RunOneTask(Process& process) {
  const std::string name = std::array{"load", "load", "add_up", "keep_latest", "sums", "greatest", "report"}.at(
      process.site().world.dice().Below(7));
  process.Attempt("run " + name, [&] {
    Lake& parts = process.lake();
    const int64_t task_id = parts.catalog().Pin().definitions->GetTask(name).id;
    const TaskRunner::Goal goal = TaskRunner::Present(parts.catalog().Pin());
    TaskRunner(parts.Tasks(), parts.reporter()).RunOne(task_id, goal);
  });
}

void TidyUp(Process& process) {
  const bool is_eager = !process.site().world.dice().OneIn(3);
  process.Attempt("tidy up", [&] {
    Lake& parts = process.lake();
    parts.streams().DeleteObjects(process.site().grace_ms);
    Janitor janitor(parts.services(), parts.engine(), parts.reporter(), process.site().grace_ms);
    is_eager ? janitor.RunToTheEnd() : janitor.RunWhatIsDue();
  });
}

void Increment(Process& process) {
  process.Attempt("increment", [&] {
    ++process.site().history.increments_begun;
    process.Sql("UPDATE counter SET n = n + 1");
    ++process.site().history.increments_acknowledged;
  });
}

void RebuildSilver(Process& process) {
  process.Attempt("rebuild", [&] { RebuildTable(process.lake(), "silver", {}); });
}

// Both sides of the diamond must be of one version of silver.
void ReadReport(Process& process) {
  process.Attempt("read the report", [&] {
    // A fault may have cut its first refresh short.
    if (const Snapshot snapshot = process.lake().catalog().Pin();
        !snapshot.IsFilled(snapshot.definitions->GetTask("report")))
      return;
    const Process::Rows rows = process.Sql(R"(
        WITH past AS (SELECT version, n % 10 AS digit, sum(n) AS total, count(*) AS lines, max(n) AS n
                        FROM (SELECT DISTINCT ingest_ms AS version FROM silver) JOIN silver ON ingest_ms <= version GROUP BY ALL)
        SELECT shown IS NULL OR shown IN (SELECT list((digit, total, lines, n) ORDER BY digit) FROM past GROUP BY version)
          FROM (SELECT list((digit, total, lines, n) ORDER BY digit) AS shown FROM report))");
    if (process.is_trusted() && rows.at(0).at(0) != "true")
      process.site().world.Violate("a view equals its query", "the report is not that of any version of silver");
  });
}

void ReadPast(Process& process) {
  History& history = process.site().history;
  const int64_t version = std::max<int64_t>(1, history.version() - process.site().world.dice().Among({0, 1, 20, 100}));
  process.Attempt("read the past", [&] {
    const Sighting seen = ReadRaw(process, std::format("VERSION AS OF {}", version));
    if (process.is_trusted()) history.CheckPast(seen, version);
  });
}

}  // namespace

void CreatePipeline(Process& process) {
  process.Attempt("create the pipeline", [&] { process.Sql(kPipeline); });
}

std::vector<Step> PickSteps(Dice& dice) {
  constexpr auto kWeights = std::to_array<std::pair<Step, int64_t>>({{SendLines, 8},
                                                                     {GrowFile, 4},
                                                                     {PublishStreams, 6},
                                                                     {RunTasks, 1},
                                                                     {RunOneTask, 5},
                                                                     {TidyUp, 3},
                                                                     {ReadLines, 3},
                                                                     {ReadPast, 1},
                                                                     {ReadTotals, 1},
                                                                     {ReadReport, 1},
                                                                     {Increment, 2},
                                                                     {RebuildSilver, 1}});
  std::vector<Step> steps = {SendLines};
  for (const auto& [step, weight] : kWeights) steps.insert(steps.end(), weight * dice.Among({0, 1, 1, 1, 3}), step);
  return steps;
}

void ReadLines(Process& process) {
  History& history = process.site().history;
  const std::set<std::string> owed = history.promised();
  process.Attempt("read", [&] {
    const Sighting seen = ReadRaw(process, "");
    if (process.is_trusted()) history.CheckPresent(seen, owed);
  });
}

void ReadTotals(Process& process) {
  constexpr std::string_view kInvariant = "a task reads each row once";
  World& world = process.site().world;
  process.Attempt("read the totals", [&] {
    const Process::Rows rows = process.Sql("SELECT n, ingest_ms FROM silver UNION ALL SELECT total, NULL FROM totals");
    if (!process.is_trusted()) return;
    std::set<int64_t> numbers;
    std::map<int64_t, int64_t> sums;  // By version.
    int64_t total = 0;
    for (const auto& row : rows) {
      const int64_t number = std::stoll(row[0].value());
      (row[1] ? sums[std::stoll(*row[1])] : total) += number;
      if (row[1] && !numbers.insert(number).second)
        world.Violate(kInvariant, std::format("silver has {} twice", number));
    }
    for (auto sum = sums.begin(); total > 0 && sum != sums.end(); ++sum) total -= sum->second;
    if (total != 0) world.Violate(kInvariant, "the totals are not those of any version of silver");
  });
}

void LandFiles(Process& process) {
  for (const auto& [name, lines] : process.site().history.files)
    process.Attempt("land " + name, [&] { Land(process, name); });
}

}  // namespace ingot::simulation
