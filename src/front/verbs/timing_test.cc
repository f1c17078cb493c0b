// Random pipelines are given the same commits under different timings. INGOT_TIMING_SEEDS asks for more of them.
#include <gtest/gtest.h>

#include "base/core/text.h"
#include "refine/janitor/archive.h"
#include "refine/janitor/janitor.h"
#include "refine/task/task_runner.h"
#include "testing/support/chance.h"
#include "testing/support/test_lake.h"

namespace ingot {
namespace {

// Each table has the numbers k and v. `a` and `b` take files, and `prices` is kept by hand.
class RandomPipeline {
 public:
  explicit RandomPipeline(Chance& chance) : chance_(chance) {
    for (const char* raw : {"a", "b"}) {
      const std::string table = AddTable(/*has_key=*/false);
      AddTask(raw, std::format("INSERT INTO {} SELECT entry->>0, entry->>1 FROM {} WHERE {}", table, raw, kWindow));
    }
    for (int count = 3 + chance.Below(4); count > 0; --count) AddStage();
  }

  const std::string& sql() const { return sql_; }
  const std::vector<std::string>& tables() const { return tables_; }
  const std::vector<std::string>& keyed() const { return keyed_; }

 private:
  static constexpr auto kWindow = "ingest_ms > :parent_version";

  std::string AddTable(bool has_key) {
    const std::string name = std::format("t{}", tables_.size());
    sql_ += std::format("CREATE TABLE {} (k BIGINT{}, v BIGINT);\n", name, has_key ? " PRIMARY KEY" : "");
    tables_.push_back(name);
    (has_key ? keyed_ : plain_).push_back(name);
    return name;
  }

  void AddTask(const std::string& on, const std::string& statement) {
    sql_ += std::format("CREATE TASK task{0} AS {1};\nCREATE TRIGGER on{0} ON {2} EXECUTE task{0};\n", tasks_++,
                        statement, on);
  }

  void AddMerge(const std::string& table, const std::string& input, std::string_view columns, std::string_view value) {
    AddTask(
        input,
        std::format(
            "MERGE INTO {} t USING (SELECT {} FROM {} WHERE {}{}) s ON t.k = s.k WHEN MATCHED THEN UPDATE SET v = {} "
            "WHEN NOT MATCHED THEN INSERT VALUES (s.k, s.v)",
            table, columns, input, kWindow, columns.contains('(') ? " GROUP BY k" : "", value));
  }

  void AddStage() {
    const std::string input = chance_.Among(plain_);
    const std::string other = chance_.Among(plain_);
    const std::string lookup = chance_.Among(keyed_);
    const auto insert = [&](bool has_key, const std::string& on, const std::string& query) {
      AddTask(on, std::format("INSERT INTO {} {}", AddTable(has_key), query));
    };
    const std::string joined = std::format("JOIN {} l ON l.k = r.k WHERE r.{}", lookup, kWindow);
    switch (chance_.Below(12)) {
      case 0:
        return insert(false, input, std::format("SELECT k, v + 1 FROM {} WHERE {} AND v % 5 > 0", input, kWindow));
      case 1:
        return AddMerge(AddTable(true), input, "k, max(v) AS v", "s.v");
      case 2:
        return insert(true, input, std::format("SELECT k, v FROM {} WHERE {} ON CONFLICT DO NOTHING", input, kWindow));
      case 3:
        return AddMerge(AddTable(true), input, "k, sum(nullif(v % 7, 0)) AS v", "t.v + s.v");
      case 4:
        return insert(false, input, std::format("SELECT r.k, r.v + l.v FROM {} r {}", input, joined));
      case 5:
        return insert(false, input,
                      std::format("SELECT r.k, r.v + coalesce(l.v, -1) FROM {} r LEFT {}", input, joined));
      case 6: {
        const std::string table = AddTable(true);
        AddMerge(table, input, "k, min(v) AS v", "s.v");
        return AddMerge(table, other, "k, count(*) AS v", "2 * t.v + s.v");
      }
      case 7: {
        const std::string table = AddTable(false);
        AddTask(input, std::format("INSERT INTO {} SELECT k, v FROM {} WHERE {}", table, input, kWindow));
        return AddTask(
            other, std::format("INSERT INTO {} SELECT k, sum(v) FROM {} WHERE {} GROUP BY k", table, other, kWindow));
      }
      case 8:
        return insert(
            false, "SCHEDULE '* * * * *'",
            std::format("SELECT minute(:scheduled_time), sum(v) FROM {} WHERE k % 2 = minute(:scheduled_time) % 2",
                        input));
      case 9:
        return insert(false, "SCHEDULE '* * * * *' OVER " + input,
                      std::format("SELECT count(DISTINCT k), max(v) FROM {} WHERE {}", input, kWindow));
      case 10:
        return insert(false, input,
                      std::format("SELECT k, epoch_ms(now()) // 1000 % 1000 FROM {} WHERE {}", input, kWindow));
      default:
        return AddMerge(AddTable(true), lookup, "k, v", "s.v");
    }
  }

  Chance& chance_;
  std::string sql_ =
      "CREATE BRONZE TABLE a; CREATE BRONZE TABLE b; CREATE TABLE prices (k BIGINT PRIMARY KEY, v BIGINT);\n";
  std::vector<std::string> tables_;
  std::vector<std::string> plain_;
  std::vector<std::string> keyed_ = {"prices"};
  int tasks_ = 0;
};

// A file for a table, or else a statement.
struct Happening {
  std::string table;
  std::string text;
};

std::vector<Happening> RandomHappenings(Chance& chance, const RandomPipeline& pipeline) {
  std::vector<Happening> all;
  for (int number = 0; number < 14; ++number) {
    const int kind = chance.Below(7);
    if (kind == 0) {
      all.push_back({"", std::format("UPDATE {} SET v = v + 1000 WHERE k = {}", chance.Among(pipeline.keyed()),
                                     chance.Below(4))});
    } else if (kind < 3 && number > 0) {
      all.push_back(
          {"",
           std::format(
               "MERGE INTO prices t USING (VALUES ({}, {})) s(k, v) ON t.k = s.k WHEN MATCHED THEN UPDATE SET v = s.v "
               "WHEN NOT MATCHED THEN INSERT VALUES (s.k, s.v)",
               chance.Below(4), 100 * chance.Below(9))});
    } else {
      std::string lines;
      for (int line = chance.Below(3); line >= 0; --line)
        lines += std::format("[{},{},{}]\n", chance.Below(4), chance.Below(50), number);
      all.push_back({chance.Below(3) == 0 ? "b" : "a", lines});
    }
  }
  all.push_back({"a", "[0,1]\n[1,\"bad\"]\n"});
  return all;
}

// One lake, through which the happenings pass.
class TimedLake {
 public:
  TimedLake(const RandomPipeline& pipeline, std::span<const Happening> happenings, std::optional<uint64_t> delays,
            std::optional<size_t> left_out = std::nullopt)
      : pipeline_(pipeline) {
    process_.Sql(pipeline.sql());
    std::optional<Chance> chance = delays.transform([](uint64_t seed) { return Chance(seed); });
    for (size_t number = 0; number < happenings.size(); ++number) {
      // Off the minutes, so that no commit falls together with a tick.
      clock_.Advance(23'000);
      const auto& [table, text] = happenings[number];
      if (number != left_out && table.empty()) process_.Sql(text, TaskTiming::kNone);
      if (number != left_out && !table.empty()) process_.Land(table, std::to_string(number), text, TaskTiming::kNone);
      chance ? Disturb(*chance) : CatchUp();
    }
    CatchUp();
    EXPECT_EQ(Join(process_.failures(), "\n"), "");
  }

  std::string Contents() {
    std::string all;
    for (const std::string& table : pipeline_.tables())
      all += std::format("{}: {}\n", table,
                         Join(process_.Sql(std::format("SELECT k, v FROM {} ORDER BY ALL", table)), ", "));
    return all + Join(process_.Sql("SELECT task, coalesce(input->>'entry', concat(input->>'k', ' ', input->>'v')), "
                                   "waiting FROM system.rejects ORDER BY ALL"),
                      "\n");
  }

  void Rebuild(Chance& chance) {
    clock_.Advance(1000);
    const int64_t since = chance.Below(2) == 0 ? 0 : clock_.NowMs() - (int64_t{1000} * chance.Below(350));
    const std::string table = chance.Among(pipeline_.tables());
    SCOPED_TRACE(std::format("rebuild {} since {}", table, since));
    RebuildTable(process_.lake(), table, {.since_version = since});
    if (chance.Below(2) == 0) Tidy(chance);
  }

  void Retract(const std::string& table, size_t number, bool undo) {
    RetractFile(process_.lake(), {table, folder_.path() / "logs" / std::to_string(number)}, undo, {});
  }

 private:
  void CatchUp() {
    TaskRunner(process_.lake().Tasks(), process_.lake().reporter())
        .RunAllDue(TaskRunner::Present(process_.lake().catalog().Pin()));
  }

  void Tidy(Chance& chance) {
    Lake& lake = process_.lake();
    if (chance.Below(2) == 0) Janitor(lake.services(), lake.engine(), lake.reporter(), 0).RunToTheEnd();
    if (chance.Below(2) == 0) ArchiveHistory(lake.services(), lake.engine(), /*recent_rows=*/4);
  }

  // Lets a few tasks get on, and kills one.
  void Disturb(Chance& chance) {
    struct Killed {};
    if (chance.Below(4) == 0) Tidy(chance);
    const std::shared_ptr<const Definitions> definitions = process_.lake().catalog().Pin().definitions;
    for (const Task& task : std::views::values(definitions->tasks)) {
      if (chance.Below(5) != 0) continue;
      Faults& faults = process_.faults();
      faults.commits_before_hook = chance.Below(6);
      (chance.Below(2) == 0 ? faults.before_commit : faults.after_commit) = [] {
        // Nothing can be thrown through the recording of a run's failure.
        if (!std::current_exception()) throw Killed();  // NOLINT(bugprone-std-exception-baseclass)
      };
      try {
        TaskRunner(process_.lake().Tasks(), process_.lake().reporter())
            .RunOne(task.id, TaskRunner::Present(process_.lake().catalog().Pin()));
      } catch (const Killed&) {  // NOLINT(bugprone-empty-catch)
      }
      faults = {};
    }
  }

  const RandomPipeline& pipeline_;
  ScratchFolder folder_;
  ManualClock clock_;
  TestProcess process_{folder_, clock_, /*seed=*/1};
};

class Timing : public testing::TestWithParam<int> {};

TEST_P(Timing, NeverChangesAResult) {
  Chance chance(GetParam());
  const RandomPipeline pipeline(chance);
  const std::vector<Happening> happenings = RandomHappenings(chance, pipeline);
  SCOPED_TRACE(
      pipeline.sql() +
      Join(happenings | std::views::transform([](const Happening& one) { return one.table + ": " + one.text; }), "\n"));
  const std::string expected = TimedLake(pipeline, happenings, std::nullopt).Contents();

  TimedLake delayed(pipeline, happenings, GetParam());
  ASSERT_EQ(delayed.Contents(), expected) << "with backlogs";
  for (int round = 0; round < 2; ++round) {
    delayed.Rebuild(chance);
    ASSERT_EQ(delayed.Contents(), expected) << "after rebuild " << round;
  }
  size_t file = chance.Below(happenings.size());
  while (happenings[file].table.empty()) ++file;
  delayed.Retract(happenings[file].table, file, /*undo=*/false);
  ASSERT_EQ(delayed.Contents(), TimedLake(pipeline, happenings, std::nullopt, file).Contents())
      << "without file " << file;
  delayed.Retract(happenings[file].table, file, /*undo=*/true);
  ASSERT_EQ(delayed.Contents(), expected) << "with file " << file << " again";
}

INSTANTIATE_TEST_SUITE_P(Seeds, Timing, testing::Range(0, SeedsAskedBy("INGOT_TIMING_SEEDS", 12)));
INSTANTIATE_TEST_SUITE_P(AfterCutArchive, Timing, testing::Values(111));

}  // namespace
}  // namespace ingot
