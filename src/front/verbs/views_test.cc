// Random views are compared with their queries in plain DuckDB, through random changes, backlogs, merges and kills.
// INGOT_VIEW_SEEDS asks for more of them.
#include <gtest/gtest.h>

#include <duckdb.hpp>

#include "base/core/text.h"
#include "refine/janitor/archive.h"
#include "refine/janitor/check_views.h"
#include "refine/janitor/janitor.h"
#include "refine/task/task_runner.h"
#include "testing/support/chance.h"
#include "testing/support/test_lake.h"

namespace ingot {
namespace {

// A line is bad unless its fourth field is a number.
constexpr auto kParsedLines = R"(SELECT TRY_CAST(split_part(entry, ',', 1) AS BIGINT) AS k,
    nullif(split_part(entry, ',', 2), '') AS g, TRY_CAST(split_part(entry, ',', 3) AS BIGINT) AS v
    FROM raw WHERE CAST(split_part(entry, ',', 4) AS BIGINT) >= 0)";

// In each form, A and B stand for tables or queries with the columns k, g and v, which it has too.
const std::vector<std::string> kIncrementalForms = {
    "SELECT k, g, v + 1 AS v FROM A WHERE v % 3 <> 1",
    "SELECT v % 3 AS k, upper(g) AS g, k AS v FROM A WHERE g IS NULL OR k > 0",
    "SELECT k, g, unnest([v, k, 1]) AS v FROM A",
    "SELECT a.k, a.g, u.n AS v FROM A a, unnest(range(a.k)) AS u(n)",
    "SELECT k, g, v FROM A UNION ALL SELECT k, g, -v FROM B",
    "SELECT k, g, v FROM A UNION SELECT k, g, v FROM B",
    "WITH c AS (SELECT k, g, v FROM A) SELECT x.k, y.g, x.v - y.v AS v FROM c x JOIN c y ON x.k = y.k AND x.v > y.v",
    "SELECT k, a.g, a.v + b.v AS v FROM A a JOIN B b USING (k)",
    "SELECT a.k, b.g, a.v FROM A a, B b WHERE a.g = b.g AND a.k < b.k",
    "SELECT a.k, b.g, a.v + coalesce(b.v, 100) AS v FROM A a LEFT JOIN B b ON a.k = b.k AND b.v > 1",
    "SELECT k, a.g, b.v FROM A a RIGHT JOIN B b USING (k)",
    "SELECT k, a.g, b.v FROM A a FULL JOIN B b USING (k)",
    "SELECT a.k, b.g, coalesce(a.v, b.v) AS v FROM A a FULL JOIN B b ON a.k = b.k AND a.g = b.g",
    "SELECT a.k, c.g, b.v FROM A a LEFT JOIN B b ON a.k = b.k LEFT JOIN keyed c ON c.id = b.v",
    "SELECT k, g, v FROM A a SEMI JOIN B b USING (k)",
    "SELECT k, g, v FROM A a ANTI JOIN B b ON a.k = b.k AND a.v <= b.v",
    // Plain DuckDB would give a partner to a NULL v, unless the key is NULL too.
    "SELECT a.k, a.g, b.v FROM A a ASOF LEFT JOIN (SELECT DISTINCT k, v FROM B) b ON a.k + 0*a.v = b.k AND a.v >= b.v",
    "SELECT k, g, v FROM A a WHERE EXISTS (FROM B b WHERE b.k = a.k AND b.v > 2)",
    "SELECT k, g, v FROM A a WHERE NOT EXISTS (FROM B b WHERE b.g = a.g)",
    "SELECT k, g, v FROM A WHERE k IN (SELECT v FROM B) OR v NOT IN (SELECT k FROM B)",
    "SELECT k, g, v FROM A WHERE k IN (SELECT k FROM B GROUP BY k HAVING count(*) > 1)",
    "SELECT k, g, (SELECT max(b.v) FROM B b WHERE b.k = a.k) AS v FROM A a",
    "SELECT k, g, v FROM A WHERE v > (SELECT avg(v) FROM B)",
    "SELECT k, g, CAST(sum(v) AS BIGINT) AS v FROM A GROUP BY k, g",
    "SELECT k % 2 AS k, min(g) AS g, count(v) AS v FROM A GROUP BY 1 HAVING count(*) > 1",
    "SELECT max(k) AS k, g, min(v) FILTER (k > 0) AS v FROM A GROUP BY ALL",
    "SELECT count(*) AS k, max(g) AS g, CAST(sum(v) AS BIGINT) AS v FROM A",
    "SELECT k, CAST(avg(v) AS VARCHAR) AS g, CAST(count_if(v > 2) AS BIGINT) AS v FROM A GROUP BY k",
    "SELECT k, CAST(sum(v / 4) AS VARCHAR) AS g, CAST(avg(v * 0.25) * 1000 // 1 AS BIGINT) AS v FROM A GROUP BY k",
    "SELECT k, CAST(bool_or(v > 3) AS VARCHAR) AS g, count(DISTINCT v) AS v FROM A GROUP BY k",
    "SELECT count(DISTINCT k) FILTER (v > 1) AS k, g, count(*) AS v FROM A GROUP BY g",
    "SELECT count(DISTINCT k) AS k, 'all' AS g, count(DISTINCT g) AS v FROM A",
    "SELECT count(DISTINCT v) AS k, min(g) AS g, CAST(sum(k) AS BIGINT) AS v FROM A",
    "SELECT CAST(median(k) * 2 AS BIGINT) AS k, string_agg(g, '' ORDER BY g) AS g, max(v) AS v FROM A WHERE v > 2",
    "SELECT arg_min(k, v * 10 + k) AS k, CAST(sum(v / 4) AS VARCHAR) AS g, min(v) AS v FROM A WHERE g = 'a'",
    "SELECT k, CAST(avg(DISTINCT v) AS VARCHAR) AS g, CAST(sum(DISTINCT v) AS BIGINT) AS v FROM A GROUP BY k",
    "SELECT k, string_agg(g, '' ORDER BY v, g) AS g, CAST(median(v) * 2 AS BIGINT) AS v FROM A GROUP BY k",
    "SELECT k, arg_max(g, concat(v, g)) AS g, max(v) - min(v) AS v FROM A GROUP BY k",
    "SELECT k + 1 AS k, g, count(*) AS v FROM A GROUP BY k, g HAVING v < 3",
    "SELECT DISTINCT k, g, v % 2 AS v FROM A",
    "SELECT DISTINCT ON (k) k, g, v FROM A ORDER BY k, v DESC, g",
    "SELECT k, g, v FROM A QUALIFY row_number() OVER (PARTITION BY k, g ORDER BY v) = 1",
    "SELECT k, g, v FROM (SELECT *, row_number() OVER (PARTITION BY g ORDER BY v, k) n FROM A) WHERE n = 1 AND v > 0",
    "SELECT k, g, v FROM A QUALIFY rank() OVER (PARTITION BY g ORDER BY v DESC) <= 2",
    "SELECT k, g, CAST(sum(v) OVER (PARTITION BY k ORDER BY g) AS BIGINT) AS v FROM A",
    "SELECT k, lag(g) OVER w AS g, v - lead(v) OVER w AS v FROM A WINDOW w AS (PARTITION BY k ORDER BY v, g)",
    "SELECT k, g, count(*) OVER (PARTITION BY k, g) + max(v) OVER (PARTITION BY k) AS v FROM A",
    "SELECT k, g, rank() OVER (PARTITION BY k ORDER BY sum(v)) AS v FROM A GROUP BY k, g",
};

const std::vector<std::string> kRecomputedForms = {
    "SELECT k, g, v FROM A ORDER BY v DESC, k, g LIMIT 3",
    "SELECT k, g, dense_rank() OVER (ORDER BY v) AS v FROM A",
    "SELECT k, g, count(*) AS v FROM A GROUP BY ROLLUP (k, g)",
    "SELECT k, g, v FROM A EXCEPT SELECT k, g, v FROM B",
    "SELECT k, g, v % 2 AS v FROM A INTERSECT ALL SELECT k, g, v % 2 FROM B",
    "SELECT a.k, a.g, b.v FROM A a, LATERAL (SELECT v FROM B b WHERE b.k = a.k ORDER BY v LIMIT 1) b",
};

struct RandomView {
  std::string name;
  size_t source_count = 0;  // That it may read.
  std::string query;
  bool is_incremental = true;
  std::vector<std::vector<std::string>> past;  // What its query gave after each change.
};

class ViewLake {
 public:
  explicit ViewLake(int seed) : chance_(seed) {}

  void Begin() {
    // Its optimiser gets some lateral joins wrong, and its plan for small ASOF joins mixes up columns.
    InDuckDb("SET threads = 1; PRAGMA disable_optimizer; SET asof_loop_join_threshold = 0");
    Both(
        "CREATE TABLE keyed (id BIGINT PRIMARY KEY, k BIGINT, g VARCHAR, v BIGINT);"
        "CREATE TABLE plain (k BIGINT, g VARCHAR, v BIGINT)");
    process_.Sql("CREATE BRONZE TABLE raw");
    InDuckDb("CREATE TABLE raw (entry VARCHAR, file VARCHAR)");
    if (has_task_) {
      process_.Sql(std::format(
          "CREATE TABLE silver (k BIGINT, g VARCHAR, v BIGINT); CREATE TASK load AS INSERT INTO silver {} AND "
          "ingest_ms > :parent_version; CREATE TRIGGER on_raw ON raw EXECUTE load",
          kParsedLines));
      InDuckDb(std::format("CREATE VIEW silver AS {}", kParsedLines));
      sources_.emplace_back("silver");
    }
    for (int changes = chance_.Below(5); changes > 0; --changes) Change();
    for (int count = 2 + chance_.Below(2); count > 0; --count) {
      Define(views_.emplace_back(std::format("view{}", views_.size()), sources_.size()));
      sources_.insert(sources_.end(), 2, views_.back().name);
    }
  }

  void Live() {
    CatchUp();
    for (int step = 0; step < 6 && !testing::Test::HasFailure(); ++step) {
      const int kind = chance_.Below(12);
      if (kind == 0) Rewrite();
      for (int changes = kind == 0 ? 0 : kind < 4 ? 3 : 1; changes > 0; --changes) {
        Change();
        if (kind < 4) Disturb();
      }
      if (chance_.Below(8) == 0) Tidy();
      CatchUp();
    }
    if (chance_.Below(4) == 0) CheckViews(process_.lake().engine(), process_.lake().reporter());
    EXPECT_EQ(Join(process_.failures(), "\n"), "");
    for (const RandomView& view : views_) {
      if (!view.is_incremental || has_rewritten_) continue;
      const auto afresh =
          process_.Sql(std::format("SELECT count(*) FROM system.service_tracker WHERE service = '{}' AND "
                                   "instance->>'strategy' = 'recompute all'",
                                   view.name));
      EXPECT_EQ(afresh.front(), "1") << view.name << " was computed afresh after it was filled";
    }
  }

  const std::string& story() const { return story_; }

 private:
  std::string RandomQuery(int depth, size_t source_count, bool& is_incremental) {
    const bool is_recomputed = chance_.Below(14) == 0;
    is_incremental &= !is_recomputed;
    const std::string& form = chance_.Among(is_recomputed ? kRecomputedForms : kIncrementalForms);
    std::map<char, std::string> items;
    std::string query;
    for (size_t at = 0; at < form.size(); ++at) {
      const bool is_item =
          (form[at] == 'A' || form[at] == 'B') && form[at - 1] == ' ' && std::isalpha(form[at + 1]) == 0;
      if (is_item && !items.contains(form[at])) {
        items[form[at]] = depth > 0 && chance_.Below(3) == 0
                              ? "(" + RandomQuery(depth - 1, source_count, is_incremental) + ")"
                              : sources_[chance_.Below(source_count)];
      }
      query += is_item ? items.at(form[at]) : std::string(1, form[at]);
    }
    return query;
  }

  void Define(RandomView& view) {
    view.query = RandomQuery(2, view.source_count, view.is_incremental);
    Tell(std::format("CREATE OR REPLACE MATERIALIZED VIEW {} AS {}", view.name, view.query));
    process_.Sql(std::format("CREATE OR REPLACE MATERIALIZED VIEW {} AS {}", view.name, view.query));
    InDuckDb(std::format("CREATE OR REPLACE VIEW {} AS {}", view.name, view.query));
  }

  std::string Number(int limit) { return chance_.Below(7) == 0 ? "NULL" : std::to_string(chance_.Below(limit)); }
  std::string Text() { return chance_.Among({"NULL", "'a'", "'a'", "'b'", "'c'"}); }

  std::string Rows(bool has_id) {
    std::vector<std::string> rows;
    for (int count = 1 + chance_.Below(3); count > 0; --count) {
      const std::string k = Number(4);
      const std::string g = Text();
      rows.push_back(std::format("({}{}, {}, {})", has_id ? std::format("{}, ", next_id_++) : "", k, g, Number(6)));
      if (!has_id && chance_.Below(4) == 0) rows.push_back(rows.back());
    }
    return Join(rows, ", ");
  }

  void Change() {
    clock_.Advance(1000);
    const int kind = chance_.Below(9);
    const std::string some = std::format("id % 3 = {} AND id % 2 >= {}", chance_.Below(3), kind % 2);
    if (kind < 2) Both("INSERT INTO keyed VALUES " + Rows(true));
    if (kind == 2) Both(std::format("UPDATE keyed SET k = {} WHERE {}", Number(4), some));
    if (kind == 3) Both(std::format("UPDATE keyed SET v = {} WHERE {}", Number(6), some));
    if (kind == 4) Both("DELETE FROM keyed WHERE " + (chance_.Below(4) == 0 ? "true" : some));
    if (kind == 5 || kind == 6) Both("INSERT INTO plain VALUES " + Rows(false));
    if (kind > 6) Land();
  }

  void Land() {
    const std::string& file = files_.emplace_back(std::format("{}.log", files_.size()));
    std::string lines;
    for (int line = chance_.Below(3); line >= 0; --line) {
      const std::string k = Number(4);
      const std::string g = chance_.Among({"", "a", "b"});
      const bool is_bad = chance_.Below(8) == 0;
      const std::string entry = std::format("{},{},{},{}{}", k, g, Number(6), is_bad ? "x" : "", files_.size());
      if (!is_bad) InDuckDb(std::format("INSERT INTO raw VALUES ('{}', '{}')", entry, file));
      lines += entry + "\n";
    }
    Tell("land " + lines);
    process_.Land("raw", file, lines, TaskTiming::kNone);
  }

  // Changes the past.
  void Rewrite() {
    clock_.Advance(1000);
    has_rewritten_ = true;
    const int kind = chance_.Below(3);
    const size_t place = chance_.Below(views_.size());
    if (kind == 0 && !files_.empty() && !has_retracted_) {
      const std::string file = chance_.Among(files_);
      Tell("retract " + file);
      RetractFile(process_.lake(), {"raw", folder_.path() / "logs" / file}, /*undo=*/false, {});
      InDuckDb(std::format("DELETE FROM raw WHERE file = '{}'", file));
      has_retracted_ = true;
    } else if (kind == 1) {
      const int64_t since = chance_.Below(3) == 0 ? 0 : clock_.NowMs() - (int64_t{700} * chance_.Below(12));
      Tell(std::format("rebuild {} since {}", views_[place].name, since));
      RebuildTable(process_.lake(), views_[place].name, {.since_version = since});
    } else {
      Define(views_[place]);
    }
  }

  void Tidy() {
    Tell("tidy");
    Lake& lake = process_.lake();
    Janitor(lake.services(), lake.engine(), lake.reporter(), 0).RunToTheEnd();
    if (chance_.Below(2) == 0) ArchiveHistory(lake.services(), lake.engine(), /*recent_rows=*/4);
  }

  // Lets a few views get on, and kills some of them. Each must then be as its query was after some change.
  void Disturb() {
    struct Killed {};
    for (RandomView& view : views_) view.past.push_back(InDuckDb(RowsOf(view)));
    for (const RandomView& view : views_) {
      if (chance_.Below(2) == 0) continue;
      Tell("run " + view.name);
      Faults& faults = process_.faults();
      faults.commits_before_hook = chance_.Below(5);
      (chance_.Below(2) == 0 ? faults.before_commit : faults.after_commit) = [] {
        // Nothing can be thrown through the recording of a run's failure.
        if (!std::current_exception()) throw Killed();  // NOLINT(bugprone-std-exception-baseclass)
      };
      try {
        const Snapshot snapshot = process_.lake().catalog().Pin();
        TaskRunner(process_.lake().Tasks(), process_.lake().reporter())
            .RunOne(snapshot.definitions->GetTask(view.name).id, TaskRunner::Present(snapshot));
      } catch (const Killed&) {  // NOLINT(bugprone-empty-catch)
      }
      faults = {};
      // A task's table is an input in its own right, and may be behind the others.
      EXPECT_TRUE(has_task_ || std::ranges::contains(view.past, process_.Sql(RowsOf(view), TaskTiming::kNone)))
          << view.name << " is of no one moment";
    }
  }

  void CatchUp() {
    Tell("catch up");
    TaskRunner(process_.lake().Tasks(), process_.lake().reporter())
        .RunAllDue(TaskRunner::Present(process_.lake().catalog().Pin()));
    ASSERT_EQ(Join(process_.failures(), "\n"), "");
    for (RandomView& view : views_) {
      view.past = {InDuckDb(RowsOf(view))};
      ASSERT_EQ(process_.Sql(RowsOf(view)), view.past.front()) << view.name;
    }
  }

  static std::string RowsOf(const RandomView& view) {
    return std::format("SELECT k, g, v FROM {} ORDER BY ALL", view.name);
  }

  void Tell(const std::string& step) { story_ += step + ";\n"; }

  void Both(const std::string& sql) {
    Tell(sql);
    process_.Sql(sql, TaskTiming::kNone);
    InDuckDb(sql);
  }

  std::vector<std::string> InDuckDb(const std::string& sql) {
    const auto result = connection_.Query(sql);
    EXPECT_FALSE(result->HasError()) << result->GetError();
    std::vector<std::string> rows;
    for (size_t row = 0; !result->HasError() && row < result->RowCount(); ++row) {
      std::vector<std::string> cells(result->ColumnCount());
      for (size_t column = 0; std::string& cell : cells) cell = result->GetValue(column++, row).ToString();
      rows.push_back(Join(cells, " "));
    }
    return rows;
  }

  Chance chance_;
  bool has_task_ = chance_.Below(5) == 0;
  std::vector<std::string> sources_ = {"keyed", "keyed", "plain", std::format("({})", kParsedLines)};
  std::vector<RandomView> views_;
  std::vector<std::string> files_;
  int next_id_ = 0;
  bool has_rewritten_ = false;
  bool has_retracted_ = false;
  std::string story_;
  ScratchFolder folder_;
  ManualClock clock_;
  TestProcess process_{folder_, clock_, /*seed=*/1};
  duckdb::DuckDB plain_{nullptr};
  duckdb::Connection connection_{plain_};
};

class Views : public testing::TestWithParam<int> {};

TEST_P(Views, EqualTheirQueries) {
  ViewLake lake(GetParam());
  try {
    lake.Begin();
    lake.Live();
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
  EXPECT_FALSE(HasFailure()) << lake.story();
}

INSTANTIATE_TEST_SUITE_P(Seeds, Views, testing::Range(0, SeedsAskedBy("INGOT_VIEW_SEEDS", 50)));

}  // namespace
}  // namespace ingot
